//! What begins on one replica goes on at another.

use std::sync::atomic::Ordering::SeqCst;

use mcp_sansio_blocking::model::ElicitResult;
use mcp_sansio_blocking::{Change, connect};
use serde_json::json;

use crate::support::{Balancer, Engine, GENERATIONS, PATIENCE, Server, assert_says, wait_until};

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn a_change_reaches_listeners_of_every_generation() {
    let engine = Engine::new();
    let [a, b] = Server::pair(&engine);
    let (mut channel, target) = a.channel();
    assert_eq!(b.post_to(&target, b.initialize()), 202);
    assert_eq!(channel.message()["result"]["serverInfo"]["name"], "replica");
    let listeners = [a.listen(), a.follow(&b.open(), "").stream(), channel];
    b.router.notify(Change::Tools);
    for mut listener in listeners {
        assert_eq!(listener.message()["method"], "notifications/tools/list_changed");
    }
}

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn a_cancellation_reaches_the_call() {
    let engine = Engine::new();
    let [a, b] = Server::pair(&engine);
    let session = b.open();
    let mut call = a.hold(&session);
    b.cancel(&session);
    assert_eq!(call.data(), None);
    wait_until(|| a.router.state().cancelled.load(SeqCst) == 1);
}

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn an_elicitation_crosses_in_every_generation() {
    let engine = Engine::new();
    let [a, b] = Server::pair(&engine);
    let balancer = Balancer::new(&[a.address, b.address]);
    for generation in GENERATIONS {
        let config = balancer.config(generation).timeout(PATIENCE);
        let config = config.on_form_blocking(|_| Ok(ElicitResult::accept(json!({ "message": "said" }))));
        assert_eq!(
            connect(config).unwrap().call_tool("ask", ()).unwrap().text(),
            Some("said"),
            "{generation}"
        );
    }
}

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn the_end_of_a_session_reaches_its_calls_and_streams() {
    let engine = Engine::new();
    let [a, b] = Server::pair(&engine);
    let session = a.open();
    let (mut call, mut own) = (a.hold(&session), a.follow(&session, "").stream());
    b.end(&session);
    assert_says(call.message(), "The session ended");
    assert_eq!((own.data(), a.ping(&session).status()), (None, 404));

    let (channel, target) = a.channel();
    drop(channel);
    wait_until(|| b.post_to(&target, b.initialize()) == 404);
}

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn a_stream_resumes_elsewhere_during_its_call_and_after_it() {
    let engine = Engine::new();
    let [a, b] = Server::pair(&engine);
    let session = a.open();
    let cursor = a.hold(&session).last_id;
    let during = b.follow(&session, &cursor).stream();
    a.router.state().is_released.store(true, SeqCst);
    for mut wire in
        std::iter::once(during).chain(std::iter::once_with(|| b.follow(&session, &cursor).stream()))
    {
        assert_eq!(wire.message()["params"]["progress"].as_f64(), Some(2.0));
        assert_says(wire.message(), "released");
        assert_eq!(wire.data(), None);
    }
    assert_eq!(b.follow(&a.open(), &cursor).status(), 400);
}
