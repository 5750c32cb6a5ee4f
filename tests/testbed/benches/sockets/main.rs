//! What each transport and each setting costs on tokio, from end to end, and how large calls delay small ones.
//! Arguments pick the rows by name. It needs Unix, for the CPU time of a process.

mod setup;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;
use std::{env, thread};

use mcp_sansio_tokio::Client;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;

use self::setup::{STORE, Server, Setup, Text};

const ROUNDS: usize = 7;
/// The size of a message, how many callers send it, and how often each does in a round.
const LOADS: [(usize, usize, usize); 2] = [(64, 32, 200), (1 << 20, 2, 20)];

fn cpu_micros() -> f64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    time.tv_sec as f64 * 1e6 + time.tv_nsec as f64 / 1e3
}

fn one_thread() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

fn message(size: usize) -> Arc<str> {
    "Each of these \"lines\" is 64 bytes long, with its break: café 42\n".repeat(size / 64).into()
}

async fn echo(client: &Client, message: &str) {
    assert!(client.call_tool("echo", Text { message }).await.unwrap().text() == Some(message));
}

/// The CPU time of one call at the server and at the client, in microseconds.
async fn cost(client: &Client, (size, callers, calls): (usize, usize, usize)) -> [f64; 2] {
    let clocks =
        async || [client.call_tool("cpu", ()).await.unwrap().text().unwrap().parse().unwrap(), cpu_micros()];
    let (message, before) = (message(size), clocks().await);
    let caller = |_| {
        let (client, message) = (client.clone(), Arc::clone(&message));
        async move {
            for _ in 0..calls {
                echo(&client, &message).await;
            }
        }
    };
    JoinSet::from_iter((0..callers).map(caller)).join_all().await;
    let after = clocks().await;
    [0, 1].map(|side| (after[side] - before[side]) / (callers * calls) as f64)
}

fn percentile(mut values: Vec<f64>, percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() * percent / 100]
}

/// The setups take turns, so that a busy moment of the machine's does not fall on one.
async fn costs(setups: &[Setup]) {
    let servers = Vec::from_iter(setups.iter().copied().map(Server::start));
    let (clients, mut rounds) = (Vec::from_iter(servers.iter().map(Server::client)), Vec::new());
    for client in clients.iter().cycle().take(ROUNDS * clients.len()) {
        rounds.push([cost(client, LOADS[0]).await, cost(client, LOADS[1]).await].concat());
    }
    println!(
        "{:16}{:>14}{:>14}{:>14}{:>14}",
        "µs of CPU a call", "server, 64 B", "client, 64 B", "server, 1 MiB", "client, 1 MiB"
    );
    for (row, setup) in setups.iter().enumerate() {
        let median = |column| {
            percentile(rounds[row..].iter().step_by(setups.len()).map(|it| it[column]).collect(), 50)
        };
        println!(
            "{:16}{}",
            format!("{setup:?}"),
            [0, 1, 2, 3].map(|column| format!("{:14.1}", median(column))).concat()
        );
    }
}

/// Small calls, one at a time, while another client does or does not keep a large one under way.
fn latency(setup: Setup, beside: Option<usize>) {
    let (server, is_done) = (&Server::start(setup), &AtomicBool::new(false));
    let repeat = |size, goes_on: &mut dyn FnMut(Instant) -> bool| {
        one_thread().block_on(async {
            let (client, message) = (server.client(), message(size));
            while {
                let start = Instant::now();
                echo(&client, &message).await;
                goes_on(start)
            } {}
        });
    };
    let mut times = Vec::<f64>::new();
    thread::scope(|scope| {
        beside.map(|size| scope.spawn(move || repeat(size, &mut |_| !is_done.load(Ordering::Relaxed))));
        repeat(64, &mut |start| {
            times.push(start.elapsed().as_secs_f64() * 1e6);
            times.len() < 5_000
        });
        is_done.store(true, Ordering::Relaxed);
    });
    let [median, tail] = [50, 99].map(|percent| percentile(times.clone(), percent));
    println!(
        "{setup:?}, beside calls of {} bytes: median {median:.0} µs, 99th percentile {tail:.0} µs",
        beside.unwrap_or(0)
    );
}

fn main() {
    use Setup::*;
    let words = Vec::from_iter(env::args().skip(1).filter(|word| word != "--bench"));
    if let [verb, setup] = &words[..]
        && verb == "serve"
    {
        let setup: Setup = serde_json::from_str(setup).unwrap();
        let two_threads = || Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
        return if setup == TwoThreads { two_threads() } else { one_thread() }.block_on(setup.serve());
    }
    let is_picked = |name: &str| words.is_empty() || words.iter().any(|word| word == name);
    let mut setups = vec![Modern, Legacy, HttpSse, Stdio, Tls, RateLimits, OAuth, TwoThreads];
    setups.extend(env::var_os(STORE).map(|_| LegacyWithStore));
    setups.retain(|setup| is_picked(&format!("{setup:?}")));
    one_thread().block_on(costs(&setups));
    if is_picked("Latency") {
        [(Modern, None), (Modern, Some(1 << 20)), (TwoThreads, Some(1 << 20))]
            .into_iter()
            .for_each(|(setup, beside)| latency(setup, beside));
    }
}
