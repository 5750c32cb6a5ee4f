//! Starts the examples, and the peers that they talk to.

use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use mcp_sansio_tokio::{Client, Config, Generation, Handler, Options, ServerConfig, connect, json};
use mcp_sansio_tower::McpService;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use tokio::task::JoinHandle;

pub(crate) const GENERATIONS: [Generation; 3] = [Generation::Modern, Generation::Legacy, Generation::HttpSse];

pub(crate) async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(30), future).await.expect("it did not happen in time")
}

/// An example that serves on a free port.
pub(crate) struct Example {
    pub url: String,
    lines: Lines<BufReader<ChildStdout>>,
    _process: Child,
}

impl Example {
    pub(crate) async fn serve(program: &str, args: &[String]) -> Self {
        let mut command = Command::new(program);
        command.args(["--serve", "127.0.0.1:0"]).args(args).stdout(Stdio::piped()).kill_on_drop(true);
        let mut process = command.spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut example = Self { url: String::new(), lines, _process: process };
        example.url = example.line().await.replace("serving ", "");
        example
    }

    pub(crate) async fn line(&mut self) -> String {
        soon(self.lines.next_line()).await.unwrap().unwrap()
    }

    pub(crate) fn address(&self) -> &str {
        self.url.split('/').nth(2).unwrap()
    }

    pub(crate) fn config(&self, generation: Generation) -> Config {
        Config::new(url_for(&self.url, generation)).generation(generation)
    }

    pub(crate) async fn client(&self, generation: Generation) -> Client {
        connect(self.config(generation)).await.unwrap()
    }
}

fn url_for(url: &str, generation: Generation) -> String {
    if generation == Generation::HttpSse { url.replace("/mcp", "/sse") } else { url.to_owned() }
}

/// Starts a server in which a client that negotiates finds just this generation, and gives its URL.
pub(crate) async fn peer(handler: impl Handler, generation: Generation) -> String {
    let refuse_modern = move |request: Request, next: Next| async move {
        if generation != Generation::Modern && request.headers().contains_key("mcp-method") {
            return Err(StatusCode::BAD_REQUEST);
        }
        Ok(next.run(request).await)
    };
    let service = McpService::new(handler, &ServerConfig::new()).unwrap();
    let site = axum::Router::new().fallback_service(service).layer(from_fn(refuse_modern));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, site).into_future());
    url_for(&url, generation)
}

/// Checks a short count, and each step of its progress.
pub(crate) async fn assert_counts(client: &Client, tool: &str) {
    let steps = Arc::new(Mutex::new(Vec::new()));
    let heard = Arc::clone(&steps);
    let options =
        Options::new().on_progress(move |step| heard.lock().unwrap().push((step.progress, step.total)));
    let result = soon(client.with(options).call_tool(tool, json!({ "to": 3 }))).await.unwrap();
    assert_eq!(result.text(), Some("counted to 3"));
    assert_eq!(*steps.lock().unwrap(), [1.0, 2.0, 3.0].map(|step| (step, Some(3.0))));
}

/// Starts a count that goes on until its task is aborted, and waits for its first progress.
pub(crate) async fn endless_count(client: &Client, tool: &str) -> JoinHandle<()> {
    let (sender, mut steps) = tokio::sync::mpsc::unbounded_channel();
    let (client, tool) =
        (client.with(Options::new().on_progress(move |_| _ = sender.send(()))), tool.to_owned());
    let task = tokio::spawn(async move { drop(client.call_tool(&tool, json!({ "to": 1_000_000 })).await) });
    soon(steps.recv()).await.expect("the count ended without progress");
    task
}
