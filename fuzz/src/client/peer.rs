//! What the server and its authorization server say: sound messages about real requests, which the script may damage.

use std::io;

use mcp_sansio::bytes::Bytes;
use mcp_sansio::client::oauth::{Redirect, SignIn};
use mcp_sansio::host::BoxFuture;
use mcp_sansio::protocol::Generation::{self, HttpSse, Legacy, Modern};
use mcp_sansio::protocol::{Version, meta};
use serde_json::{Value, json};

use super::host::{Host, ORIGIN, Sent};
use crate::script::Script;

const ISSUER: &str = "https://login.test";
const JSON: (&str, &str) = ("content-type", "application/json");
const EVENTS: (&str, &str) = ("content-type", "text/event-stream");
const CHALLENGE: (&str, &str) = ("www-authenticate", "Bearer scope=a");
const EXTRAS: &[(&str, &str)] = &[
    ("location", "/on"),
    ("location", "https://other.test/mcp"),
    ("retry-after", "2"),
    ("retry-after", "Thu, 01 Jan 1970 00:00:09 GMT"),
    ("set-cookie", "a=b; Max-Age=9; Path=/; Secure"),
    ("mcp-session-id", "other"),
    ("content-type", "text/html"),
    ("content-encoding", "gzip"),
    ("content-length", "99999"),
    (
        "www-authenticate",
        r#"Bearer error="insufficient_scope", scope="b", resource_metadata="/m/oauth-protected-resource""#,
    ),
    CHALLENGE,
    EVENTS,
];

pub struct Peer {
    pub generation: Generation,
    pub wants_token: bool,
}

impl Peer {
    /// What a server that works would do.
    pub fn oblige(&self, host: &mut Host, to: &Sent, script: &mut Script<'_>) {
        host.answered.insert(to.number);
        let (method, path) = (to.message["method"].as_str().unwrap_or_default(), to.head.uri.path());
        let is_request = !method.is_empty() && !to.message["id"].is_null();
        if let Some(document) = oauth_document(path) {
            return reply(host, to, 200, &[JSON], script.json(document), script);
        }
        let status = match (self.generation, to.head.method.as_str()) {
            _ if to.is_line => 0,
            _ if self.wants_token && !to.head.headers.contains_key("authorization") => 401,
            (_, "GET") => {
                host.head(to, 200, script.headers(&[EVENTS], EXTRAS));
                let first = if self.generation == HttpSse {
                    "event: endpoint\ndata: /in\n\n"
                } else {
                    "id: 0\ndata:\n\n"
                };
                return host.body(to, script.text(first).into());
            }
            (HttpSse, _) if path != "/in" => 405,
            (Legacy, _) if method == "server/discover" => 400,
            (Modern | Legacy, _) if is_request => 0,
            _ => 202,
        };
        if status != 0 {
            reply(host, to, status, &[CHALLENGE], Bytes::new(), script);
        }
        if !is_request || status > 202 {
            return;
        }
        let mut message = match method {
            "server/discover" if self.generation != Modern => error(to, -32601),
            "subscriptions/listen" => {
                let granted = json!({ "notifications": to.message["params"]["notifications"] });
                let message = notification(to, "subscriptions/acknowledged", granted);
                return self.tell(host, to, script.json(message), script);
            }
            _ => json!({ "jsonrpc": "2.0", "id": to.message["id"], "result": result(method, script) }),
        };
        let mut text = script.json(message.clone());
        // An answer that is undamaged names its call, so that the host can see where it ends up.
        if let (Some(call), true) = (to.message["params"].get("call"), text == message.to_string())
            && method == "tools/call"
        {
            message["result"]["answers"] = call.clone();
            text = message.to_string().into();
        }
        if status == 0 && !to.is_line && !script.one_in(3) {
            reply(host, to, 200, &[JSON, ("mcp-session-id", "s")], text, script);
        } else {
            self.tell(host, to, text, script);
        }
    }

    pub fn refuse(&self, host: &mut Host, to: &Sent, script: &mut Script<'_>) {
        let status = script.pick(&[404, 400, 401, 403, 200, 202, 307, 302, 405, 429, 500, 503, 100, 409]);
        let code = script.pick(&[-32000, -32020, -32022, -32021, -32601, -32602, -32600]);
        let body = match script.below(4) {
            0 => Bytes::new(),
            1 => script.json(json!({ "error": "invalid_grant", "error_description": "no" })),
            _ => script.json(error(to, code)),
        };
        if to.is_line || self.generation == HttpSse && status == 200 {
            self.tell(host, to, body, script);
        } else {
            let usual = [JSON, script.pick(EXTRAS)];
            reply(host, to, status, &usual, body, script);
        }
    }

    /// Sends a notification or a request.
    pub fn remark(&self, host: &mut Host, about: &Sent, script: &mut Script<'_>) {
        let token = &about.message["params"]["_meta"]["progressToken"];
        let message = match script.below(10) {
            0 => {
                notification(about, "progress", json!({ "progressToken": token, "progress": 1, "total": 2 }))
            }
            1 => {
                notification(about, script.pick(&["tools/list_changed", "resources/list_changed"]), json!({}))
            }
            2 => notification(about, "resources/updated", json!({ "uri": "a:" })),
            3 => notification(
                about,
                "cancelled",
                json!({ "requestId": script.pick(&[&about.message["id"], &json!(1)]) }),
            ),
            4 => notification(about, "message", json!({ "level": "info", "data": 1 })),
            5 => json!({ "jsonrpc": "2.0", "id": "p", "method": "ping" }),
            6 => return host.body(about, script.text("id: 2\nretry: 10\ndata:\n\n").into()),
            _ => {
                let mut request = question(script);
                (request["jsonrpc"], request["id"]) = ("2.0".into(), script.below(4).into());
                request
            }
        };
        self.tell(host, about, script.json(message), script);
    }

    /// Sends a message on the request's own stream, or else on the one that all requests share.
    fn tell(&self, host: &mut Host, about: &Sent, message: Bytes, script: &mut Script<'_>) {
        if about.is_line {
            return host.body(about, [&message[..], b"\n"].concat().into());
        }
        let shared = host.sent.iter().rfind(|sent| sent.head.method == "GET" && host.is_open(sent)).cloned();
        let to =
            shared.as_deref().filter(|_| self.generation == HttpSse || !host.is_open(about)).unwrap_or(about);
        host.head(to, 200, script.headers(&[EVENTS], EXTRAS));
        host.body(
            to,
            [script.pick(&["data: ", "id: 1\ndata: "]).as_bytes(), &message, b"\n\n"].concat().into(),
        );
    }
}

fn reply(
    host: &mut Host,
    to: &Sent,
    status: u16,
    headers: &[(&str, &str)],
    body: Bytes,
    script: &mut Script<'_>,
) {
    host.head(to, status, script.headers(headers, EXTRAS));
    host.body(to, body);
    if !script.one_in(16) {
        host.end(to.exchange, Ok(()));
    }
}

fn result(method: &str, script: &mut Script<'_>) -> Value {
    let changes = json!({ "listChanged": true, "subscribe": true });
    let capabilities = json!({ "tools": changes, "prompts": changes, "resources": changes, "logging": {} });
    match method {
        "server/discover" => {
            json!({ "supportedVersions": [Version::NEWEST.as_str()], "capabilities": capabilities })
        }
        "initialize" => json!({
            "protocolVersion": script.pick(&["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", "2026-07-28"]),
            "capabilities": capabilities,
            "serverInfo": { "name": "peer", "version": "1" },
        }),
        "tools/list" => {
            let schema =
                json!({ "properties": { "region": { "type": "string", "x-mcp-header": "Region" } } });
            let cursor = script.pick(&[None, Some("c"), Some("")]);
            json!({ "tools": [{ "name": "echo", "inputSchema": schema }], "ttlMs": 5000, "nextCursor": cursor })
        }
        _ if script.one_in(3) => {
            let asked = Value::from_iter((0..script.below(4)).map(|key| (key.to_string(), question(script))));
            json!({ "resultType": "input_required", "requestState": "s", "inputRequests": asked })
        }
        _ => json!({ "content": [{ "type": "text", "text": "hi" }], "ttlMs": 5000, "cacheScope": "public" }),
    }
}

fn question(script: &mut Script<'_>) -> Value {
    let form = json!({ "type": "object", "properties": { "a": { "type": "string", "default": "x" } } });
    let said = json!({ "role": "user", "content": { "type": "text", "text": "hi" } });
    let (method, params) = match script.below(4) {
        0 => ("roots/list", json!({})),
        1 => ("elicitation/create", json!({ "message": "m", "requestedSchema": form })),
        2 => ("elicitation/create", json!({ "message": "m", "mode": "url", "url": ISSUER })),
        _ => ("sampling/createMessage", json!({ "messages": [said], "maxTokens": 9 })),
    };
    json!({ "method": method, "params": params })
}

fn notification(about: &Sent, name: &str, mut params: Value) -> Value {
    if about.message["method"] == "subscriptions/listen" {
        params["_meta"] = json!({ meta::SUBSCRIPTION_ID: about.message["id"] });
    }
    json!({ "jsonrpc": "2.0", "method": format!("notifications/{name}"), "params": params })
}

fn error(to: &Sent, code: i64) -> Value {
    let data = json!({ "supported": ["2026-07-28", "2025-11-25"] });
    json!({ "jsonrpc": "2.0", "id": to.message["id"], "error": { "code": code, "message": "no", "data": data } })
}

fn oauth_document(path: &str) -> Option<Value> {
    Some(match path {
        "/token" => {
            json!({ "access_token": "a", "token_type": "Bearer", "refresh_token": "r", "expires_in": 60 })
        }
        "/register" => json!({ "client_id": "c", "client_secret": "s" }),
        _ if path.contains("oauth-protected-resource") => {
            json!({ "resource": format!("{ORIGIN}/mcp"), "authorization_servers": [ISSUER], "scopes_supported": ["a"] })
        }
        _ if path.contains(".well-known") => json!({
            "issuer": ISSUER,
            "authorization_endpoint": format!("{ISSUER}/authorize"),
            "token_endpoint": format!("{ISSUER}/token"),
            "registration_endpoint": format!("{ISSUER}/register"),
            "code_challenge_methods_supported": ["S256"],
            "client_id_metadata_document_supported": true,
        }),
        _ => return None,
    })
}

/// Signs in at once.
pub struct Person;

impl SignIn for Person {
    fn prepare(&self, _: Option<&str>) -> io::Result<Box<dyn Redirect>> {
        Ok(Box::new(Person))
    }
}

impl Redirect for Person {
    fn uri(&self) -> String {
        "http://127.0.0.1/back".into()
    }

    fn follow(self: Box<Self>, url: String) -> BoxFuture<io::Result<String>> {
        let state = url.split(['?', '&']).rfind(|pair| pair.starts_with("state=")).unwrap();
        Box::pin(std::future::ready(Ok(format!("code=c&{state}"))))
    }
}
