//! The store is down, or a replica is cut off from it.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use mcp_sansio_blocking::store::{Address, Event, Push, StoreOp};
use mcp_sansio_blocking::{Change, Rate, ServerConfig};
use mcp_sansio_valkey::Valkey;
use serde_json::json;

use crate::support::{Engine, NEVER, Server, User, assert_says, free_port, wait_until};

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn what_needs_the_store_waits_for_it_and_the_rest_goes_on() {
    let mut engine = Engine::new();
    let [a, b] = Server::pair(&engine);
    let limited =
        Server::new(engine.url(), ServerConfig::new().request_limit(Rate { count: 2, period: NEVER }));
    let (session, (channel, target)) = (a.open(), a.channel());
    let (streams, mut call) = ([a.listen(), a.follow(&session, "").stream(), channel], a.hold(&session));
    engine.kill();
    // Each is cut off, without the chunk that ends a stream properly.
    streams.into_iter().for_each(|stream| assert!(!stream.rest().ends_with("0\r\n\r\n")));
    let listen = a.modern("subscriptions/listen", json!({ "notifications": {} }));
    for mut wire in [a.ping(&session), a.send(a.initialize()), a.follow(&session, ""), a.send(listen)] {
        assert_eq!((wire.status(), wire.header("retry-after").is_some()), (503, true));
    }
    assert_eq!(b.post_to(&target, b.initialize()), 503);
    assert_eq!([(); 3].map(|()| limited.send(limited.call("echo", json!({}))).status()), [200, 200, 429]);
    a.router.state().is_released.store(true, SeqCst);
    call.message();
    assert_says(call.message(), "released");

    engine.start("");
    for replica in [&a, &b] {
        wait_until(|| {
            let status = replica.ping(&session).status();
            assert_ne!(status, 404);
            status == 200
        });
    }
    wait_until(|| engine.ask::<Vec<String>>("KEYS mcp:session:*").len() == 1);
    let mut listener = a.listen();
    b.router.notify(Change::Tools);
    assert_eq!(listener.message()["method"], "notifications/tools/list_changed");
}

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn a_replica_catches_up_on_what_it_has_missed() {
    let engine = Engine::new();
    engine.ask::<()>("ACL SETUSER a on >secret ~* &* +@all");
    let [a, b] = [engine.url().replace("//", "//a:secret@"), engine.url()]
        .map(|url| Server::new(url, ServerConfig::new()));
    let [asked, cancelled, ended] = [(); 3].map(|()| a.open());
    let mut calls = [a.send(a.call_in(&asked, "ask")).stream(), a.hold(&cancelled), a.hold(&ended)];
    let question = calls[0].message();
    engine.ask::<()>("ACL SETUSER a off");
    engine.ask::<u32>("CLIENT KILL USER a");
    b.reply(&asked, &question);
    b.cancel(&cancelled);
    b.end(&ended);
    engine.ask::<()>("ACL SETUSER a on");
    assert_says(calls[0].message(), "said");
    assert_eq!(calls[1].data(), None);
    assert_says(calls[2].message(), "The session ended");
}

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn a_demoted_primary_is_left_for_the_next_url() {
    let (old, new) = (Engine::new(), Engine::new());
    let server = Server::new(mcp_sansio_valkey::Settings::new(old.url()).or(new.url()), ServerConfig::new());
    old.ask::<()>(&format!("REPLICAOF 127.0.0.1 {}", free_port()));
    wait_until(|| server.send(server.initialize()).status() == 200);
    assert!(!new.ask::<Vec<String>>("KEYS mcp:session:*").is_empty());
}

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn a_store_that_is_out_of_memory_still_serves_its_sessions() {
    let engine = Engine::new();
    let early = Server::new(engine.url(), ServerConfig::new());
    let session = early.open();
    engine.ask::<()>("CONFIG SET maxmemory 1");
    let late = Server::new(engine.url(), ServerConfig::new());
    assert_eq!([late.ping(&session).status(), late.send(late.initialize()).status()], [200, 503]);
    let mut call = early.hold(&session);
    late.cancel(&session);
    assert_eq!(call.data(), None);
}

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn a_store_that_hangs_counts_as_down() {
    let mut engine = Engine::new();
    let server = Server::new(engine.url(), ServerConfig::new());
    let (session, listener) = (server.open(), server.listen());
    engine.ask::<()>("CLIENT PAUSE 3000000");
    assert_eq!(server.ping(&session).status(), 503);
    listener.rest();
    engine.kill();
    engine.start("");
    wait_until(|| server.ping(&session).status() == 200);
}

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn a_cluster_loses_nothing_when_a_node_restarts() {
    let mut nodes = Engine::cluster();
    let replicas = [0, 1].map(|node| Server::new(nodes[node].url(), ServerConfig::new()));
    let sessions = [(); 12].map(|()| replicas[0].open());
    let all_are_served = || {
        let statuses =
            replicas.iter().flat_map(|replica| sessions.iter().map(|session| replica.ping(session).status()));
        statuses
            .inspect(|&status| assert!(matches!(status, 200 | 503), "{status}"))
            .all(|status| status == 200)
    };
    for node in &mut nodes {
        let options = format!(
            "--cluster-enabled yes --cluster-port {}",
            node.ask::<[String; 2]>("CONFIG GET cluster-port")[1]
        );
        node.kill();
        all_are_served();
        node.start(&options);
        wait_until(all_are_served);
    }
}

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn a_change_whose_reply_is_late_is_sent_once() {
    let engine = Engine::stopped().with("--enable-debug-command local");
    let user = User::new(Arc::new(Valkey::connect(engine.url()).unwrap()));
    let scripts_run = || {
        let statistics = engine.ask::<String>("INFO commandstats");
        statistics
            .split("cmdstat_setbit:calls=")
            .nth(1)
            .unwrap()
            .split(',')
            .next()
            .unwrap()
            .parse::<u32>()
            .unwrap()
    };
    user.done(StoreOp::Broadcast(Change::Tools));
    std::thread::scope(|scope| {
        scope.spawn(|| engine.ask::<()>("DEBUG SLEEP 5"));
        std::thread::sleep(Duration::from_secs(1));
        user.done(StoreOp::Broadcast(Change::Prompts));
    });
    // It runs when the store wakes, and again since no reply came in time.
    wait_until(|| scripts_run() == 3);
    assert_eq!(engine.ask::<u32>("GET mcp:changes:1"), 2);
}

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn an_event_that_is_published_twice_is_read_once() {
    let engine = Engine::new();
    let mut user = User::new(Arc::new(Valkey::connect(engine.url()).unwrap()));
    let (session, to) = (user.create(1, "a"), Address::Reader(7));
    let event = |seq| {
        Push::Event(Event { stream: 8, seq, message: "{}".into(), is_last: false, wants_receipt: false })
    };
    user.subscribe(session, to);
    [0, 0, 1].into_iter().for_each(|seq| user.done(StoreOp::Send { session, to, push: event(seq) }));
    assert_eq!([user.next(), user.next()], [event(0), event(1)]);
}
