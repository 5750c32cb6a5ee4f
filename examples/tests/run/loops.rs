//! The client and the server on smol and on mio, which behave alike.

use std::process::Output;

use examples::Count;
use futures_util::future::join_all;
use mcp_sansio_tokio::{Generation, Progress, Router, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::process::Command;
use tokio::sync::Barrier;

use crate::support::{Example, GENERATIONS, assert_counts, endless_count, peer, soon};

const MIO: &str = env!("CARGO_BIN_EXE_mio");
const BOTH: [&str; 2] = [env!("CARGO_BIN_EXE_smol"), MIO];

async fn run(program: &str, args: &[&str]) -> Output {
    soon(Command::new(program).args(args).kill_on_drop(true).output()).await.unwrap()
}

fn assert_three_counts(output: &Output, generation: Generation) {
    assert!(output.status.success(), "{output:?}");
    let lines: Vec<_> = str::from_utf8(&output.stdout).unwrap().lines().collect();
    assert!(lines.contains(&&*format!("speaking {generation:?}")), "{lines:?}");
    for to in 1..=3 {
        let wanted = (1..=to).map(|step| format!("{step} of {to}")).chain([format!("counted to {to}")]);
        let own = lines.iter().copied().filter(|line| line.ends_with(&format!(" {to}")));
        assert_eq!(own.collect::<Vec<_>>(), wanted.collect::<Vec<_>>());
    }
}

#[tokio::test]
async fn each_calls_itself() {
    for program in BOTH {
        assert_three_counts(&run(program, &[]).await, Generation::Modern);
    }
}

#[tokio::test]
async fn each_client_makes_its_calls_at_once_to_a_server_of_any_generation() {
    let router =
        Router::with_state("peer", "1", Barrier::new(3)).tool("count", "", async |Count { to }, cx| {
            cx.state().wait().await;
            for step in 1..=to {
                cx.progress(Progress::new(step)).await;
            }
            Ok(format!("counted to {to}"))
        });
    for generation in GENERATIONS {
        let url = peer(router.clone(), generation).await;
        for program in BOTH {
            assert_three_counts(&run(program, &["--call", &url]).await, generation);
        }
    }
}

#[tokio::test]
async fn each_client_says_when_nothing_listens() {
    let deaf = TcpSocket::new_v4().unwrap();
    deaf.bind(([127, 0, 0, 1], 0).into()).unwrap();
    for program in BOTH {
        let output = run(program, &["--call", &format!("http://{}/mcp", deaf.local_addr().unwrap())]).await;
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.contains("cannot connect"), "{output:?}");
    }
}

#[tokio::test]
async fn each_server_answers_clients_of_any_generation_while_a_long_call_runs() {
    for program in BOTH {
        let server = Example::serve(program, &[]).await;
        for generation in GENERATIONS {
            let client = server.client(generation).await;
            assert_eq!(client.list_tools().await.unwrap()[0].name, "count");
            let long = endless_count(&client, "count").await;
            join_all((0..8).map(|_| assert_counts(&client, "count"))).await;
            let large = json!({ "to": 0, "padding": "x".repeat(1 << 20) });
            assert_eq!(client.call_tool("count", large).await.unwrap().text(), Some("counted to 0"));
            assert!(client.call_tool("count", json!({ "to": "far" })).await.unwrap().failed());
            assert!(!long.is_finished());
        }
    }
}

#[tokio::test]
async fn the_mio_server_stops_a_cancelled_call() {
    let mut server = Example::serve(MIO, &[]).await;
    for generation in GENERATIONS {
        let client = server.client(generation).await;
        endless_count(&client, "count").await.abort();
        assert_eq!(server.line().await, "cancelled the count to 1000000");
    }
}

#[tokio::test]
async fn each_server_takes_pipelined_requests_and_refuses_a_foreign_host() {
    let ping = |host| {
        let body = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
        let head =
            format!("host: {host}\r\ncontent-type: application/json\r\ncontent-length: {}", body.len());
        format!("POST /mcp HTTP/1.1\r\n{head}\r\n\r\n{body}")
    };
    let last = "HEAD /health HTTP/1.0\r\nhost: localhost\r\n\r\n";
    for program in BOTH {
        let server = Example::serve(program, &[]).await;
        for (requests, wanted) in [
            (ping("localhost") + last, &["400", "200"][..]),
            (ping("elsewhere.example").replace("host:", "connection: close\r\nhost:"), &["403"]),
        ] {
            let mut stream = TcpStream::connect(server.address()).await.unwrap();
            stream.write_all(requests.as_bytes()).await.unwrap();
            let mut answers = String::new();
            soon(stream.read_to_string(&mut answers)).await.unwrap();
            let statuses: Vec<_> = answers.split("HTTP/1.1 ").skip(1).map(|answer| &answer[..3]).collect();
            assert_eq!(statuses, wanted, "{answers}");
        }
    }
}
