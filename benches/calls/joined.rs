//! A client and a server joined in memory, on the benchmark's own thread.

use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use bytes::{Buf, Bytes};
use mcp_sansio::buffer::Body;
use mcp_sansio::client::{self, Config};
use mcp_sansio::driver::{Client, Part, Served, Service, Transfer, Transport};
use mcp_sansio::host::{BoxFuture, Host};
use mcp_sansio::router::Router;
use mcp_sansio::server::{ResponsePart, ServerConfig};
use mcp_sansio::time::Now;

/// What one read from a socket gives at most.
const READ: usize = 64 << 10;

/// An executor on the benchmark's own thread, whose clock stands still.
#[derive(Default)]
pub(crate) struct Inline(Mutex<Vec<BoxFuture<()>>>);

impl Inline {
    pub(crate) fn run<T>(&self, future: impl Future<Output = T>) -> T {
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
}

/// Hands each request straight to a service.
struct Direct(Service);

struct Exchange {
    served: Served,
    request: Option<Bytes>,
    unread: Body,
    has_ended: bool,
}

impl Transport for Direct {
    fn send(self: Arc<Self>, request: http::Request<Body>) -> Box<dyn Transfer> {
        let (head, body) = request.into_parts();
        let (served, request) = (self.0.serve(head, None), Some(body.into_bytes()));
        Box::new(Exchange { served, request, unread: Body::default(), has_ended: false })
    }
}

impl Transfer for Exchange {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Part> {
        if let Some(body) = self.request.take_if(|_| self.served.wants_body()) {
            self.served.body(body);
            self.served.end_body(Ok(()));
        }
        if self.unread.has_remaining() {
            return Poll::Ready(Part::Body(self.unread.copy_to_bytes(READ.min(self.unread.chunk().len()))));
        } else if self.has_ended {
            return Poll::Ready(Part::End(Ok(())));
        }
        Poll::Ready(match ready!(self.served.poll_part(cx)) {
            Some(ResponsePart::Whole(response)) => {
                let (head, body) = response.into_parts();
                (self.unread, self.has_ended) = (body, true);
                Part::Head(head)
            }
            Some(ResponsePart::Head(head)) => Part::Head(head),
            Some(ResponsePart::Chunk(events)) => Part::Body(events),
            Some(ResponsePart::End) | None => Part::End(Ok(())),
        })
    }
}

pub(crate) struct Joined(pub Service);

impl Joined {
    pub(crate) fn new(router: Router) -> Self {
        Self(Service::new(router, &ServerConfig::new(), [0; 32], Arc::new(Inline::default())).unwrap())
    }

    /// A new client, with an executor of its own.
    pub(crate) fn client(&self, set: impl FnOnce(Config) -> Config) -> (Arc<Inline>, Client) {
        let host = Arc::new(Inline::default());
        let machine =
            client::Client::new(set(Config::new("http://127.0.0.1/mcp")), [0; 32], |_| None).unwrap();
        (host.clone(), Client::new(machine, host, Arc::new(Direct(self.0.clone()))))
    }
}

pub(crate) fn connect(router: Router) -> (Arc<Inline>, Client) {
    Joined::new(router).client(|config| config)
}
