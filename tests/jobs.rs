//! A handler at work, without a driver.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::task::{Context, Wake, Waker};

use mcp_sansio::http::Request;
use mcp_sansio::model::Progress;
use mcp_sansio::router::{Job, Router};
use mcp_sansio::server::{Output, Server, ServerConfig};
use mcp_sansio::testing::{Simulation, World};
use mcp_sansio::time::Now;

/// Starts the tool `it`, and gives it one turn while its client reads nothing.
fn stalled<S: Send + Sync + 'static>(router: &Router<S>) -> Job {
    let config = ServerConfig::new().without_sessions();
    let server = Server::new(&config, Arc::new(router.clone()), [7; 32]).unwrap();
    let head = Request::post("/mcp").header("host", "localhost").header("content-type", "application/json");
    let mut exchange = server.exchange(head.body(()).unwrap().into_parts().0, None, Now::default());
    let call = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"it","_meta":{"progressToken":1}}}"#;
    exchange.handle_body(call.into(), Now::default());
    exchange.handle_end(Ok(()), Now::default());
    let Some(Output::Call(call)) = exchange.poll() else { panic!("the call is refused") };
    let mut job = Job::start(router, call, Arc::new(World::clone(&Simulation::new(0))));
    assert!(job.poll(&mut Context::from_waker(Waker::noop()), false, drop).is_pending());
    job
}

#[test]
fn a_handler_that_is_cancelled_while_it_waits_for_its_reader_does_no_more() {
    let router = Router::with_state("test", "1", AtomicU32::new(0)).tool("it", "", async |(), cx| {
        for _ in 0..100_000 {
            cx.progress(Progress::new(cx.state().fetch_add(1, SeqCst))).await;
        }
        Ok(())
    });
    let job = stalled(&router);
    let done = router.state().load(SeqCst);
    drop(job);
    assert_eq!(router.state().load(SeqCst), done);
}

#[test]
fn a_wait_that_is_given_up_keeps_no_task_alive() {
    struct Task;
    impl Wake for Task {
        fn wake(self: Arc<Self>) {}
    }
    let router = Router::with_state("test", "1", Arc::new(Task)).tool("it", "", async |(), cx| {
        let waker = Waker::from(Arc::clone(cx.state()));
        assert!(pin!(cx.cancelled()).poll(&mut Context::from_waker(&waker)).is_pending());
        drop(waker);
        cx.cancelled().await;
        Ok(())
    });
    let _job = stalled(&router);
    assert_eq!(Arc::strong_count(router.state()), 1);
}
