//! Large results, from the server's handler to the client's typed value. Ten times the size should cost about ten
//! times the time.

use std::io;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use bytes::Bytes;
use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use mcp_sansio::buffer::Body;
use mcp_sansio::client::{self, Config};
use mcp_sansio::driver::{Client, Part, Served, Service, Transfer, Transport};
use mcp_sansio::host::{BoxFuture, Host, Socket};
use mcp_sansio::router::Router;
use mcp_sansio::server::{ResponsePart, ServerConfig};
use mcp_sansio::time::Now;

/// What one read from a socket gives at most.
const READ: usize = 64 << 10;

/// An executor on the benchmark's own thread, whose clock stands still.
#[derive(Default)]
struct Inline(Mutex<Vec<BoxFuture<()>>>);

impl Inline {
    fn run<T>(&self, future: impl Future<Output = T>) -> T {
        let (mut future, mut cx) = (pin!(future), Context::from_waker(Waker::noop()));
        loop {
            if let Poll::Ready(value) = future.as_mut().poll(&mut cx) {
                return value;
            }
            let mut tasks = std::mem::take(&mut *self.0.lock().unwrap());
            tasks.retain_mut(|task| task.as_mut().poll(&mut cx).is_pending());
            self.0.lock().unwrap().append(&mut tasks);
        }
    }
}

impl Host for Inline {
    fn now(&self) -> Now {
        Now::default()
    }

    fn sleep(&self, _: Duration) -> BoxFuture<()> {
        Box::pin(std::future::pending())
    }

    fn spawn(&self, task: BoxFuture<()>) {
        self.0.lock().unwrap().push(task);
    }

    fn spawn_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        job();
    }

    fn block_on(&self, future: Pin<&mut dyn Future<Output = ()>>) {
        self.run(future);
    }

    fn resolve(&self, _: &str, _: u16) -> BoxFuture<io::Result<Vec<SocketAddr>>> {
        unreachable!("there is no network")
    }

    fn connect(&self, _: SocketAddr) -> BoxFuture<io::Result<Box<dyn Socket>>> {
        unreachable!("there is no network")
    }
}

/// Hands each request straight to a service.
struct Direct(Service);

struct Exchange {
    served: Served,
    request: Option<Bytes>,
    unread: Bytes,
    has_ended: bool,
}

impl Transport for Direct {
    fn send(self: Arc<Self>, request: http::Request<Body>) -> Box<dyn Transfer> {
        let (head, body) = request.into_parts();
        let (served, request) = (self.0.serve(head, None), Some(body.into_bytes()));
        Box::new(Exchange { served, request, unread: Bytes::new(), has_ended: false })
    }
}

impl Transfer for Exchange {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Part> {
        if let Some(body) = self.request.take_if(|_| self.served.wants_body()) {
            self.served.body(body);
            self.served.end_body(Ok(()));
        }
        if !self.unread.is_empty() {
            return Poll::Ready(Part::Body(self.unread.split_to(READ.min(self.unread.len()))));
        } else if self.has_ended {
            return Poll::Ready(Part::End(Ok(())));
        }
        match ready!(self.served.poll_part(cx)) {
            Some(ResponsePart::Whole(response)) => {
                let (head, body) = response.into_parts();
                (self.unread, self.has_ended) = (body.into_bytes(), true);
                Poll::Ready(Part::Head(head))
            }
            _ => unreachable!("a result alone opens no stream"),
        }
    }
}

fn connect(router: Router) -> (Arc<Inline>, Client) {
    let host = Arc::new(Inline::default());
    let service = Service::new(router, &ServerConfig::new(), [0; 32], host.clone()).unwrap();
    let machine = client::Client::new(Config::new("http://127.0.0.1/mcp"), [0; 32], |_| None).unwrap();
    (host.clone(), Client::new(machine, host, Arc::new(Direct(service))))
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Search {
    /// What to look for
    query: String,
    /// How many results to give at most
    limit: Option<usize>,
}

fn list_tools(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("list_tools");
    for count in [500, 5_000] {
        let router = (0..count).fold(Router::new("bench", "1"), |router, n| {
            let search = async |Search { query, limit }, _cx| Ok(query.repeat(limit.unwrap_or(1)));
            router.tool(&format!("search_{n}"), "Searches one of many indexes", search)
        });
        let (host, client) = connect(router);
        group.throughput(Throughput::Elements(count as u64));
        group.bench_function(BenchmarkId::from_parameter(count), |bencher| {
            bencher.iter(|| assert_eq!(host.run(client.list_tools()).unwrap().len(), count));
        });
    }
}

fn read_blob(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("read_blob");
    for mebibytes in [1, 10] {
        let size = mebibytes << 20;
        let blob = Bytes::from_iter((0..=u8::MAX).cycle().take(size));
        let read = move |(), _cx| std::future::ready(Ok(blob.clone()));
        let (host, client) = connect(Router::new("bench", "1").resource("bench:blob", "blob", read));
        group.throughput(Throughput::Bytes(size as u64));
        group.bench_function(format!("{mebibytes}MiB"), |bencher| {
            bencher.iter(|| {
                let result = host.run(client.read_resource("bench:blob")).unwrap();
                assert_eq!(result.contents[0].bytes().unwrap().len(), size);
            });
        });
    }
}

criterion_group!(benches, list_tools, read_blob);
criterion_main!(benches);
