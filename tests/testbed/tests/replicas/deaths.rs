//! A replica, in a process of its own, is killed.

use std::collections::BTreeSet;
use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use mcp_sansio_blocking::{Generation, Options, ServerConfig, connect};
use serde_json::json;

use crate::support::{Balancer, Engine, GENERATIONS, PATIENCE, Process, Server, free_port, wait_until};

fn doomed(engine: &Engine) -> (Process, SocketAddr) {
    let address = SocketAddr::from(([127, 0, 0, 1], free_port()));
    let arguments = format!("server --adapter tokio --port {} --store {}", address.port(), engine.url());
    let process =
        Process(Command::new(env!("CARGO_BIN_EXE_testbed")).args(arguments.split(' ')).spawn().unwrap());
    wait_until(|| TcpStream::connect(address).is_ok());
    (process, address)
}

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn the_caller_gets_an_error_and_the_tool_is_not_run_again() {
    let engine = Engine::new();
    let (mut survivor, (process, address)) =
        (Server::new(engine.url(), ServerConfig::new()), doomed(&engine));
    // This stream waits for nothing from it, and so must stay.
    let ((mut channel, target), own) =
        (survivor.channel(), std::mem::replace(&mut survivor.address, address));
    assert_eq!(survivor.post_to(&target, survivor.initialize()), 202);
    channel.message();
    survivor.address = own;
    let calls = GENERATIONS.map(|generation| {
        let (balancer, (report, reports)) = (Balancer::new(&[survivor.address]), mpsc::channel());
        let client = connect(balancer.config(generation)).unwrap();
        client.call_tool("echo", ()).unwrap();
        balancer.aim_at(address);
        let client = client.with(Options::new().on_progress(move |_| _ = report.send(())));
        let call =
            thread::spawn(move || client.call_tool("count", json!({ "to": 1, "ms": 3_000_000 })).is_err());
        reports.recv_timeout(PATIENCE).unwrap();
        balancer.aim_at(survivor.address);
        call
    });
    drop(process);
    for call in calls {
        wait_until(|| call.is_finished());
        assert!(call.join().unwrap());
    }
    assert!(survivor.router.state().runs.lock().unwrap().is_empty());
    assert_eq!(survivor.post_to(&target, survivor.legacy("ping", json!({}))), 202);
    assert_eq!(channel.message()["result"], json!({}));
}

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn its_streams_keep_no_session() {
    let (engine, mut config) = (Engine::new(), ServerConfig::new());
    config.limits.max_sessions = 2;
    let (mut survivor, (process, address)) = (Server::new(engine.url(), config), doomed(&engine));
    let (session, own) = (survivor.open(), std::mem::replace(&mut survivor.address, address));
    let (_stream, (_channel, target)) = (survivor.follow(&session, "").stream(), survivor.channel());
    survivor.address = own;
    assert_eq!(survivor.send(survivor.initialize()).status(), 503);
    drop(process);
    wait_until(|| survivor.post_to(&target, survivor.legacy("ping", json!({}))) == 404);
    let _busy = survivor.channel();
    survivor.open();
    assert_eq!(survivor.ping(&session).status(), 404);
}

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn load_outlasts_a_replica_and_then_the_store() {
    let mut engine = Engine::new();
    let ([a, b], (process, address)) = (Server::pair(&engine), doomed(&engine));
    let (balancer, stop) =
        (Balancer::new(&[a.address, b.address, address]), Arc::new(AtomicBool::new(false)));
    let workers = Vec::from_iter((0..6).map(|worker| {
        let client = connect(
            balancer.config([Generation::Legacy, Generation::Legacy, Generation::Modern][worker % 3]),
        )
        .unwrap();
        let answered = Arc::new(AtomicU32::new(0));
        let (count, stop) = (Arc::clone(&answered), Arc::clone(&stop));
        let work = move || {
            for call in (0..).take_while(|_| !stop.load(SeqCst)) {
                let (message, options) = (format!("{worker}-{call}"), Options::new().on_progress(|_| {}));
                match client.with(options).call_tool("wait", json!({ "ms": 20, "message": message })) {
                    Ok(result) => assert_eq!(result.text(), Some(&*message)),
                    Err(_) => {
                        thread::sleep(Duration::from_millis(20));
                        continue;
                    }
                }
                count.fetch_add(1, SeqCst);
            }
            client
        };
        (thread::spawn(work), answered)
    }));
    let go_on = || {
        let goals = Vec::from_iter(workers.iter().map(|(_, answered)| answered.load(SeqCst) + 10));
        wait_until(|| workers.iter().zip(&goals).all(|((_, answered), &goal)| answered.load(SeqCst) >= goal));
    };
    let sessions = |engine: &Engine| engine.ask::<BTreeSet<String>>("KEYS mcp:session:*");
    go_on();
    let before = sessions(&engine);
    drop(process);
    go_on();
    engine.kill();
    engine.start("");
    go_on();
    stop.store(true, SeqCst);
    wait_until(|| workers.iter().all(|(worker, _)| worker.is_finished()));
    let _clients = Vec::from_iter(workers.into_iter().map(|(worker, _)| worker.join().unwrap()));
    assert_eq!((before.len(), &before), (4, &sessions(&engine)));

    let mut runs: Vec<String> = engine.ask("SMEMBERS testbed:finished");
    assert!(!runs.is_empty());
    runs.extend([a, b].iter().flat_map(|replica| replica.router.state().runs.lock().unwrap().clone()));
    assert_eq!(BTreeSet::from_iter(&runs).len(), runs.len());
}
