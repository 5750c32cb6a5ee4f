//! A replica in this process, with tools that a test can watch and steer.

use std::net::SocketAddr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use mcp_sansio_blocking::{Form, Progress, Router, RunningServer, ServerConfig, start};
use mcp_sansio_valkey::{Settings, Valkey};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::wire::{Post, Wire};
use super::{Engine, NEVER};

#[derive(Default)]
pub(crate) struct State {
    pub is_released: AtomicBool,
    pub cancelled: AtomicU32,
    /// The message of each `wait`, and `count` for each `count`.
    pub runs: Mutex<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
struct Text {
    message: String,
}

pub(crate) struct Server {
    pub address: SocketAddr,
    pub prefix: &'static str,
    pub router: Router<State>,
    _running: RunningServer,
}

impl Server {
    pub(crate) fn pair(engine: &Engine) -> [Self; 2] {
        [(); 2].map(|()| Self::new(engine.url(), ServerConfig::new()))
    }

    pub(crate) fn new(store: impl Into<Settings>, mut config: ServerConfig) -> Self {
        config.limits.stream_after = NEVER;
        let router = Router::with_state("replica", "1", State::default())
            .tool("echo", "", async |(), _cx| Ok("echo"))
            .tool("wait", "", async |Text { message }, cx| {
                cx.state().runs.lock().unwrap().push(message.clone());
                cx.progress(Progress::new(1)).await;
                cx.sleep(Duration::from_millis(20)).await?;
                Ok(message)
            })
            .tool("count", "", async |_: serde_json::Map<_, _>, cx| {
                cx.state().runs.lock().unwrap().push("count".into());
                Ok("counted")
            })
            .tool("ask", "", async |(), cx| {
                Ok(cx.input("text", Form::<Text>::new("Say"))?.accepted().ok_or("declined")?.message)
            })
            .tool_blocking("hold", "", |(), cx| {
                cx.progress(Progress::new(1));
                while !cx.state().is_released.load(SeqCst) {
                    cx.sleep(Duration::from_millis(5))
                        .inspect_err(|_| _ = cx.state().cancelled.fetch_add(1, SeqCst))?;
                }
                cx.progress(Progress::new(2));
                Ok("released")
            });
        let config = config.store(Valkey::connect(store).unwrap());
        let running = start("127.0.0.1:0", router.clone(), &config).unwrap();
        Self { address: running.address(), prefix: "", router, _running: running }
    }

    /// Opens a legacy session that can give input, and gives its id.
    pub(crate) fn open(&self) -> String {
        let mut initialize = self.initialize();
        initialize.message["params"]["capabilities"] = json!({ "elicitation": {} });
        let mut wire = self.send(initialize);
        assert_eq!(wire.status(), 200);
        wire.header("mcp-session-id").unwrap().to_owned()
    }

    pub(crate) fn ping(&self, session: &str) -> Wire {
        self.send(self.legacy("ping", json!({})).header("mcp-session-id", session))
    }

    /// A legacy call that asks for progress.
    pub(crate) fn call_in(&self, session: &str, tool: &str) -> Post {
        let params = json!({ "name": tool, "_meta": { "progressToken": 1 } });
        self.legacy("tools/call", params).header("mcp-session-id", session)
    }

    /// Starts `hold`, and reads its first report.
    pub(crate) fn hold(&self, session: &str) -> Wire {
        let mut wire = self.send(self.call_in(session, "hold")).stream();
        assert_eq!(wire.message()["params"]["progress"].as_f64(), Some(1.0));
        wire
    }

    pub(crate) fn cancel(&self, session: &str) {
        let cancel = self.legacy("notifications/cancelled", json!({ "requestId": 1 }));
        assert_eq!(self.send(cancel.header("mcp-session-id", session)).status(), 202);
    }

    pub(crate) fn end(&self, session: &str) {
        let request =
            self.get("/mcp", &format!("mcp-session-id: {session}\r\n")).replacen("GET", "DELETE", 1);
        assert_eq!(self.send(request).status() / 100, 2);
    }

    /// Replies to the question of `ask`.
    pub(crate) fn reply(&self, session: &str, question: &serde_json::Value) {
        let mut post = self.call_in(session, "");
        let result = json!({ "action": "accept", "content": { "message": "said" } });
        post.message = json!({ "jsonrpc": "2.0", "id": question["id"], "result": result });
        assert_eq!(self.send(post).status(), 202);
    }

    /// The session's own stream, or with a cursor any that is resumed.
    pub(crate) fn follow(&self, session: &str, cursor: &str) -> Wire {
        let headers =
            format!("mcp-session-id: {session}\r\nlast-event-id: {cursor}\r\nconnection: close\r\n");
        self.send(self.get("/mcp", &headers))
    }

    /// An HTTP+SSE stream, and where to post for it.
    pub(crate) fn channel(&self) -> (Wire, String) {
        let mut wire = self.send(self.get("/sse", "")).stream();
        let target = format!("/sse{}", wire.data().unwrap());
        (wire, target)
    }

    pub(crate) fn post_to(&self, target: &str, post: Post) -> u16 {
        self.send(Post { target: target.into(), headers: String::new(), ..post }).status()
    }
}
