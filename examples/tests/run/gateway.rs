//! The gateway, between clients of every generation and a modern and a legacy server.

use examples::counter;
use mcp_sansio_tokio::model::ElicitResult;
use mcp_sansio_tokio::{Answer, ErrorKind, Form, Generation, Json, Progress, Router, connect, json};
use tokio::net::TcpSocket;
use tokio::sync::mpsc::unbounded_channel;

use crate::support::{Example, GENERATIONS, assert_counts, endless_count, peer, soon};

const GATEWAY: &str = env!("CARGO_BIN_EXE_gateway");

async fn before<S: Send + Sync + 'static>(router: Router<S>) -> Example {
    let (new, old) = (peer(router.clone(), Generation::Modern).await, peer(router, Generation::Legacy).await);
    Example::serve(GATEWAY, &[format!("new={new}"), format!("old={old}")]).await
}

#[tokio::test]
async fn it_lists_both_servers_and_passes_on_concurrent_calls_with_their_progress() {
    for gateway in [Example::serve(GATEWAY, &[]).await, before(counter()).await] {
        for generation in GENERATIONS {
            let client = gateway.client(generation).await;
            let names: Vec<_> =
                client.list_tools().await.unwrap().into_iter().map(|tool| tool.name).collect();
            assert_eq!(names, ["new.count", "old.count"]);
            let long = [endless_count(&client, "new.count").await, endless_count(&client, "old.count").await];
            tokio::join!(assert_counts(&client, "new.count"), assert_counts(&client, "old.count"));
            assert!(!long.iter().any(|call| call.is_finished()));
        }
    }
}

#[tokio::test]
async fn arguments_and_errors_pass_as_they_came() {
    let router = Router::new("peer", "1")
        .tool("show", "", async |given: Json, cx| Ok(format!("{:?} {given}", cx.generation())));
    let gateway = before(router).await;
    let exact: Json = r#"{"z": 0.1000000000000000055,"a":123456789012345678901234567890}"#.parse().unwrap();
    for generation in GENERATIONS {
        let client = gateway.client(generation).await;
        for (name, speaks) in [("new", "Modern"), ("old", "Legacy")] {
            let shown = client.call_tool(&format!("{name}.show"), &exact).await.unwrap();
            assert_eq!(shown.text().unwrap(), format!("{speaks} {exact}"));
            let failure = client.call_tool(&format!("{name}.absent"), ()).await.unwrap_err();
            let ErrorKind::Rpc { error, .. } = failure.kind() else { panic!("{failure}") };
            assert!(error.code == -32602 && error.message.contains("absent"), "{error}");
        }
    }
}

#[tokio::test]
async fn a_cancellation_reaches_the_server() {
    let (sender, mut cancelled) = unbounded_channel();
    let router = Router::with_state("peer", "1", sender).tool("wait", "", async |_: Json, cx| {
        cx.progress(Progress::new(1)).await;
        cx.cancelled().await;
        Ok(cx.state().send(cx.generation())?)
    });
    let gateway = before(router).await;
    for generation in GENERATIONS {
        let client = gateway.client(generation).await;
        for (tool, speaks) in [("new.wait", Generation::Modern), ("old.wait", Generation::Legacy)] {
            endless_count(&client, tool).await.abort();
            assert_eq!(soon(cancelled.recv()).await, Some(speaks));
        }
    }
}

#[tokio::test]
async fn a_modern_servers_question_reaches_a_modern_client() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Who {
        name: String,
    }
    let router = Router::new("peer", "1").tool("greet", "", async |(), cx| {
        Ok(match cx.input("who", Form::new("Who is there?"))? {
            Answer::Accept(Who { name }) => Some(format!("Hello, {name}")),
            _ => None,
        })
    });
    let gateway = before(router).await;
    let config = gateway
        .config(Generation::Modern)
        .on_form(async |_| Ok(ElicitResult::accept(json!({ "name": "Ada" }))));
    let greeting = connect(config).await.unwrap().call_tool("new.greet", ()).await.unwrap();
    assert_eq!(greeting.text(), Some("Hello, Ada"));
}

#[tokio::test]
async fn a_server_that_is_down_fails_only_its_own_calls_and_its_address_stays_private() {
    let deaf = TcpSocket::new_v4().unwrap();
    deaf.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (up, down) = (peer(counter(), Generation::Modern).await, deaf.local_addr().unwrap());
    let gateway = Example::serve(GATEWAY, &[format!("up={up}"), format!("down=http://{down}/mcp")]).await;
    let client = gateway.client(Generation::Modern).await;
    let failure = client.call_tool("down.count", ()).await.unwrap_err();
    assert_eq!(failure.to_string(), "The upstream server failed, and the call did not run (error -32603)");
    assert_eq!(client.list_tools().await.unwrap().len(), 1);
    assert_counts(&client, "up.count").await;
}

#[tokio::test]
async fn a_server_that_hangs_costs_the_list_only_its_own_tools() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (up, hung) = (peer(counter(), Generation::Modern).await, silent.local_addr().unwrap());
    let gateway = Example::serve(GATEWAY, &[format!("up={up}"), format!("hung=http://{hung}/mcp")]).await;
    assert_eq!(soon(gateway.client(Generation::Modern).await.list_tools()).await.unwrap().len(), 1);
}
