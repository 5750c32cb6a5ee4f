//! How many trips each kind of call makes, as the store sees them. The deployment page has these numbers.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::Instant;

use mcp_sansio_blocking::{Change, Rate, ServerConfig};
use serde_json::json;

use crate::support::{Engine, NEVER, PATIENCE, Server, assert_says};

#[track_caller]
fn assert_trips<T>(engine: &Engine, count: usize, work: impl FnOnce() -> T) -> T {
    let mut monitor = TcpStream::connect(("127.0.0.1", engine.port)).unwrap();
    monitor.set_read_timeout(Some(PATIENCE)).unwrap();
    monitor.write_all(b"MONITOR\r\n").unwrap();
    let mut lines = BufReader::new(monitor).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "+OK");
    // What scripts do is no trip, and what a replica does each second belongs to no call.
    let others = [" lua] ", "1 heartbeat", "mcp:nothing", "\"due\"", "\"CLIENT\""];
    let start = Instant::now();
    let lines = lines.inspect(|_| assert!(start.elapsed() < PATIENCE, "there were fewer"));
    let mut trips = lines.filter(|line| !others.iter().any(|other| line.contains(other)));
    let result = work();
    // The last may come after the answer.
    let expected = Vec::from_iter(trips.by_ref().take(count));
    engine.ask::<String>("ECHO over");
    let more = Vec::from_iter(trips.take_while(|line| !line.contains("\"ECHO\"")));
    assert!(more.is_empty(), "{more:#?} after {expected:#?}");
    result
}

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn each_kind_of_call_makes_as_many_as_is_documented() {
    let engine = Engine::new();
    let [a, b] = Server::pair(&engine);
    let limited =
        Server::new(engine.url(), ServerConfig::new().request_limit(Rate { count: 9, period: NEVER }));
    let echo = |server: &Server| assert_says(server.send(server.call("echo", json!({}))).answer().1, "echo");
    // The first use of each script loads it.
    let (mut channel, target) = a.channel();
    assert_trips(&engine, 4, || (b.post_to(&target, b.initialize()), channel.message()));
    echo(&limited);
    a.router.notify(Change::Tools);
    channel.message();

    assert_trips(&engine, 0, || echo(&a));
    assert_trips(&engine, 0, || a.listen());
    assert_trips(&engine, 1, || echo(&limited));
    let session = assert_trips(&engine, 2, || a.open());
    assert_trips(&engine, 1, || assert_says(b.send(b.call_in(&session, "echo")).answer().1, "echo"));
    b.router.state().is_released.store(true, std::sync::atomic::Ordering::SeqCst);
    assert_trips(&engine, 4, || assert_eq!(b.send(b.call_in(&session, "hold")).messages().1.len(), 3));
    assert_trips(&engine, 5, || {
        let mut call = a.send(a.call_in(&session, "ask")).stream();
        b.reply(&session, &call.message());
        assert_says(call.message(), "said");
    });
    assert_trips(&engine, 2, || b.cancel(&session));
    assert_trips(&engine, 3, || (b.post_to(&target, b.call_in("", "echo")), channel.message()));
    assert_trips(&engine, 3, || a.end(&session));
    assert_trips(&engine, 1, || a.router.notify(Change::Tools));
}
