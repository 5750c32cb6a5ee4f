//! A service on a host that is out of threads, or with a store or a reader that is slow.

use std::io::{self, IoSlice, Read};
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use mcp_sansio::client::Config;
use mcp_sansio::driver::Service;
use mcp_sansio::host::{BoxFuture, Host, Socket};
use mcp_sansio::protocol::{Change, Generation};
use mcp_sansio::router::Router;
use mcp_sansio::server::store::{Answer, Inbox, MemoryStore, Store, StoreOp};
use mcp_sansio::server::{ServerConfig, ServerLimits};
use mcp_sansio::testing::{Simulation, World};
use mcp_sansio::time::Now;

const SECOND: Duration = Duration::from_secs(1);

/// It drops the tasks that it is given, once it has run the most that it can.
struct Scarce {
    world: World,
    most: AtomicUsize,
    spawned: AtomicUsize,
}

impl Host for Scarce {
    fn now(&self) -> Now {
        self.world.now()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<()> {
        self.world.sleep(duration)
    }

    fn spawn(&self, task: BoxFuture<()>) {
        if self.spawned.load(SeqCst) < self.most.load(SeqCst) {
            self.spawned.fetch_add(1, SeqCst);
            self.world.spawn(task);
        }
    }

    fn spawn_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        self.world.spawn_blocking(job);
    }

    fn block_on(&self, future: Pin<&mut dyn Future<Output = ()>>) {
        self.world.block_on(future);
    }
}

/// It acts at once, and replies a second later.
struct Slow(Arc<MemoryStore>, World);

impl Store for Slow {
    fn execute(&self, op: StoreOp, inbox: &Inbox, now: Now) -> Answer {
        let (reply, pause) = (self.0.answer(op, inbox, now), self.1.sleep(SECOND));
        Answer::Later(Box::pin(async {
            pause.await;
            reply
        }))
    }
}

/// A client that sends one line, closes its end, and reads ten bytes a second.
struct Trickle {
    line: &'static [u8],
    world: World,
    pause: BoxFuture<()>,
    read: Arc<Mutex<Vec<u8>>>,
}

impl Socket for Trickle {
    fn poll_read(&mut self, _: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(self.line.read(buffer))
    }

    fn poll_write(&mut self, cx: &mut Context<'_>, slices: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        ready!(self.pause.as_mut().poll(cx));
        self.pause = self.world.sleep(SECOND);
        let taken = &slices[0][..slices[0].len().min(10)];
        self.read.lock().unwrap().extend(taken);
        Poll::Ready(Ok(taken.len()))
    }

    fn shutdown(&mut self, _: &mut Context<'_>) {}

    fn is_quiet(&mut self) -> bool {
        true
    }
}

fn serve(world: &World, config: &ServerConfig) -> (Service, Arc<Scarce>, Router) {
    let router = Router::new("test", "1").tool("it", "", async |(), cx| {
        cx.sleep(3 * SECOND).await?;
        Ok("x".repeat(5000))
    });
    let host = Arc::new(Scarce { world: world.clone(), most: usize::MAX.into(), spawned: 0.into() });
    (Service::new(router.clone(), config, [7; 32], host.clone()).unwrap(), host, router)
}

fn with_slow_store(world: &World) -> (ServerConfig, Arc<MemoryStore>) {
    let store = Arc::new(MemoryStore::new(ServerLimits::default()));
    (ServerConfig::new().store(Slow(Arc::clone(&store), world.clone())), store)
}

/// How serving ends, and what the client has read by then. It begins to read after `delay`.
fn call_by_pipe(most_tasks: usize, delay: Duration) -> (io::Result<()>, String) {
    let simulation = Simulation::new(0);
    let ((service, host, _), read) = (serve(&simulation, &ServerConfig::new()), Arc::<Mutex<_>>::default());
    host.most.store(most_tasks, SeqCst);
    let line = br#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"it"}}"#;
    let client =
        Trickle { line, world: simulation.clone(), pause: simulation.sleep(delay), read: Arc::clone(&read) };
    let served = simulation.run(service.serve_lines(Box::new(client)));
    (served, String::from_utf8(read.lock().unwrap().clone()).unwrap())
}

#[test]
fn a_slow_reader_of_a_pipe_gets_all_and_a_deaf_one_is_an_error() {
    let (served, read) = call_by_pipe(usize::MAX, SECOND);
    assert!(served.is_ok() && read.len() > 5000 && read.ends_with("}\n"), "{served:?} {read}");
    assert_eq!(call_by_pipe(usize::MAX, 600 * SECOND).0.unwrap_err().kind(), io::ErrorKind::TimedOut);
}

#[test]
fn a_line_that_gets_no_task_is_answered() {
    // The store's sweeper and the pipe's own stream get one each.
    let (_, read) = call_by_pipe(2, SECOND);
    assert!(
        read.starts_with(r#"{"jsonrpc":"2.0","id":1,"error":"#) && read.contains("cut the call off"),
        "{read}"
    );
}

#[test]
fn an_http_sse_call_that_gets_no_task_is_answered_and_leaves_a_slow_store() {
    let simulation = Simulation::new(0);
    let (config, store) = with_slow_store(&simulation);
    let (service, host, _) = serve(&simulation, &config);
    service.listen(simulation.listen(80).unwrap());
    let client =
        simulation.client(Config::new("http://localhost/sse").generation(Generation::HttpSse)).unwrap();
    simulation.run(client.call_tool("it", ())).unwrap();
    simulation.run(async {
        // This leaves a connection for the next call.
        client.ping().await.unwrap();
        host.most.store(0, SeqCst);
        let error = client.call_tool("it", ()).await.unwrap_err();
        assert!(error.to_string().contains("cut the call off"), "{error}");
        client.close().await;
        simulation.sleep(60 * SECOND).await;
    });
    assert_eq!(store.entries(), 0);
}

#[test]
fn one_task_waits_for_all_the_changes_that_a_slow_store_is_given() {
    let simulation = Simulation::new(0);
    let (_service, host, router) = serve(&simulation, &with_slow_store(&simulation).0);
    for tasks in 1..=2 {
        (0..100).for_each(|_| router.notify(Change::Tools));
        simulation.run(simulation.sleep(2 * SECOND));
        assert_eq!((host.spawned.load(SeqCst), simulation.leftovers()), (tasks, 0));
    }
}
