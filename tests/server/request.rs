//! HTTP requests and JSON-RPC messages to send.

use std::net::IpAddr;

use mcp_sansio::http::{self, HeaderMap, HeaderValue};
use mcp_sansio::protocol::meta;
use serde_json::{Value, json};

pub(crate) const MODERN: &str = "2026-07-28";
pub(crate) const NOVEMBER: &str = "2025-11-25";
pub(crate) const JUNE: &str = "2025-06-18";
pub(crate) const MARCH: &str = "2025-03-26";
pub(crate) const VERSION: &str = "mcp-protocol-version";
pub(crate) const SESSION: &str = "mcp-session-id";
pub(crate) const JSON: &str = "application/json";
pub(crate) const STREAM: &str = "text/event-stream";

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub verb: &'static str,
    pub target: String,
    pub headers: HeaderMap,
    /// `None` never comes.
    pub body: Option<String>,
    pub peer: IpAddr,
}

impl Request {
    pub(crate) fn new(verb: &'static str, target: &str) -> Self {
        let (headers, peer) = (HeaderMap::new(), [192, 0, 2, 1].into());
        let request = Self { verb, target: target.into(), headers, body: None, peer };
        request.with("host", "localhost").with("content-type", JSON)
    }

    pub(crate) fn post(body: impl ToString) -> Self {
        Self::new("POST", "/mcp").body(body)
    }

    /// A modern request, with its `_meta` and its mirrored headers.
    pub(crate) fn modern(message: Value) -> Self {
        let method = message["method"].as_str().unwrap();
        Self::post(in_modern_era(message.clone())).with(VERSION, MODERN).with("mcp-method", method)
    }

    pub(crate) fn body(self, body: impl ToString) -> Self {
        Self { body: Some(body.to_string()), ..self }
    }

    pub(crate) fn by(self, peer: &str) -> Self {
        Self { peer: peer.parse().unwrap(), ..self }
    }

    pub(crate) fn with(self, name: &'static str, value: &str) -> Self {
        self.without(name).also(name, value)
    }

    pub(crate) fn also(mut self, name: &'static str, value: &str) -> Self {
        self.headers.append(name, HeaderValue::from_str(value).unwrap());
        self
    }

    pub(crate) fn without(mut self, name: &'static str) -> Self {
        self.headers.remove(name);
        self
    }

    pub(crate) fn bearer(self, token: &str) -> Self {
        self.with("authorization", &format!("Bearer {token}"))
    }

    pub(crate) fn head(&self) -> http::request::Parts {
        let request = http::Request::builder().method(self.verb).uri(&self.target).body(()).unwrap();
        let (mut head, ()) = request.into_parts();
        head.headers = self.headers.clone();
        head
    }
}

pub(crate) fn in_modern_era(mut message: Value) -> Value {
    message["params"]["_meta"][meta::PROTOCOL_VERSION] = MODERN.into();
    let declared = &mut message["params"]["_meta"][meta::CLIENT_CAPABILITIES];
    *declared = if declared.is_null() { capabilities() } else { declared.take() };
    message
}

fn capabilities() -> Value {
    json!({ "roots": {}, "elicitation": { "form": {}, "url": {} }, "sampling": { "tools": {} } })
}

pub(crate) fn call(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id.into(), "method": method, "params": params })
}

/// Is answered at once, with who asked.
pub(crate) fn who(id: i32) -> Value {
    call(id, "who", json!({}))
}

/// Runs until the test ends it.
pub(crate) fn work(id: impl Into<Value>) -> Value {
    call(id, "work", json!({ "_meta": { "progressToken": "p" } }))
}

pub(crate) fn hello(version: &str) -> Value {
    call(0, "initialize", json!({ "protocolVersion": version, "capabilities": capabilities() }))
}

/// Asks the client these lists of questions, one list after the other.
pub(crate) fn interview(id: i32, rounds: Value) -> Value {
    call(id, "tools/call", json!({ "ask": rounds }))
}

pub(crate) fn form(message: &str) -> Value {
    json!({ "method": "elicitation/create", "params": { "message": message } })
}

pub(crate) fn answer(request: &Value, said: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": request["id"], "result": { "said": said } })
}

pub(crate) fn cancel(id: impl Into<Value>) -> Value {
    json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id.into() } })
}

pub(crate) fn listen() -> Request {
    let filter = json!({ "toolsListChanged": true, "resourcesListChanged": true });
    Request::modern(call(9, "subscriptions/listen", json!({ "notifications": filter })))
}
