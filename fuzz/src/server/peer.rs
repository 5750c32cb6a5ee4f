//! What clients send: sound messages in real sessions, which the script may damage.

use std::rc::Rc;

use mcp_sansio::bytes::Bytes;
use mcp_sansio::http::{Request, Uri};
use mcp_sansio::protocol::meta;
use mcp_sansio::server::Pipe;
use mcp_sansio::stdio;
use serde_json::{Value, json};

use super::host::Host;
use super::issuer::TOKEN;
use super::turn::Turn;
use crate::script::Script;

const MODERN: &str = "2026-07-28";
const EXTRAS: &[(&str, &str)] = &[
    ("authorization", "Bearer b"),
    ("origin", "https://app.test"),
    ("origin", "http://localhost:3000"),
    ("host", "[::1]:80"),
    ("accept", "application/json;q=0.5, */*;q=0"),
    ("accept", "text/event-stream"),
    ("x-forwarded-for", "198.51.100.1, [2001:db8::1]:80"),
    ("content-length", "99999"),
    ("content-encoding", "gzip"),
    ("access-control-request-headers", "mcp-name"),
    ("mcp-protocol-version", "2025-03-26"),
    ("mcp-name", "=?base64?ZWNobw==?="),
];

#[derive(Clone, Default)]
struct Client {
    number: usize,
    version: &'static str,
    token: &'static str,
    session: Option<String>,
    /// Only in HTTP+SSE.
    endpoint: Option<String>,
    pipe: Option<Rc<Pipe>>,
}

#[derive(Default)]
pub struct Peer {
    clients: Vec<Client>,
}

impl Peer {
    /// A new client connects.
    pub fn arrive(&mut self, host: &mut Host, script: &mut Script<'_>) {
        let version = script.pick(&["2025-11-25", MODERN, "2025-03-26", MODERN, "2025-06-18", "2024-11-05"]);
        let (number, token) = (self.clients.len(), script.pick(&["Bearer a", "Bearer b", TOKEN]));
        let mut client = Client { number, version, token, ..Client::default() };
        match script.below(4) {
            2 => {
                let (pipe, channel) = host.server.pipe(host.now());
                host.adopt(Turn::new(channel, number, None, true), script);
                client.pipe = Some(Rc::new(pipe));
            }
            3 if version != MODERN => {
                client.http(host, ("GET", "/sse"), &[], None, script);
                client.endpoint = host.heard.endpoint.take();
            }
            _ => {}
        }
        if version != MODERN {
            let info = json!({ "name": "peer", "version": "1" });
            let hello =
                json!({ "protocolVersion": version, "capabilities": capabilities(), "clientInfo": info });
            client.send(host, call(0, "initialize", hello), script);
            client.session = host.heard.session.take();
        }
        self.clients.push(client);
    }

    pub fn request(&mut self, host: &mut Host, script: &mut Script<'_>) {
        let Some(client) = script.recall(&self.clients) else { return self.arrive(host, script) };
        let message = match script.one_in(8) {
            true => (0..script.below(5)).map(|_| request(host, script)).collect(),
            false => request(host, script),
        };
        client.send(host, message, script);
    }

    /// Answers a question of the server's.
    pub fn respond(&mut self, host: &mut Host, script: &mut Script<'_>) {
        let Some((number, id)) = script.recall(&host.heard.questions) else { return };
        let message = match script.one_in(8) {
            true => json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -1, "message": "no" } }),
            false => json!({ "jsonrpc": "2.0", "id": id, "result": answer(script.one_in(2)) }),
        };
        self.clients.get(number).into_iter().for_each(|client| client.send(host, message.clone(), script));
    }

    pub fn notify(&mut self, host: &mut Host, script: &mut Script<'_>) {
        let Some(client) = script.recall(&self.clients) else { return };
        let method =
            format!("notifications/{}", script.pick(&["cancelled", "cancelled", "initialized", "x"]));
        let params = json!({ "requestId": script.below(8) });
        client.send(host, json!({ "jsonrpc": "2.0", "method": method, "params": params }), script);
    }

    /// Listens, resumes, ends a session, or asks for something that is not MCP.
    pub fn bodiless(&mut self, host: &mut Host, script: &mut Script<'_>) {
        let Some(client) = script.recall(&self.clients) else { return };
        if script.one_in(2)
            && let Some((number, id)) = script.recall(&host.heard.event_ids)
        {
            let client = self.clients.get(number).unwrap_or(&client);
            return client.http(host, ("GET", "/mcp"), &[("last-event-id", &id)], None, script);
        }
        let verb = script.pick(&["GET", "GET", "GET", "DELETE", "OPTIONS", "POST", "HEAD"]);
        let path =
            script.pick(&["/mcp", "/mcp", "/mcp/", "/health", "/.well-known/oauth-protected-resource/mcp"]);
        client.http(host, (verb, path), &[], None, script);
    }
}

impl Client {
    fn send(&self, host: &mut Host, mut message: Value, script: &mut Script<'_>) {
        if self.version == MODERN && message.get("method").is_some() {
            let own = &mut message["params"]["_meta"];
            (own[meta::PROTOCOL_VERSION], own[meta::LOG_LEVEL]) = (MODERN.into(), "info".into());
            own[meta::CLIENT_CAPABILITIES] = capabilities();
        }
        let body = script.json(message.clone());
        if let Some(pipe) = &self.pipe {
            host.trace.note(format!("< {}", String::from_utf8_lossy(&body)));
            let mut decoder = stdio::Decoder::new(host.server.limits().max_body);
            for mut piece in host.trace.pieces([&body[..], b"\n"].concat().into()) {
                while let Some(line) = decoder.decode(&mut piece) {
                    let turn =
                        Turn::new(pipe.exchange(line.clone(), host.now()), self.number, line.ok(), true);
                    host.adopt(turn, script);
                }
            }
            return;
        }
        let params = &message["params"];
        let mirrored = [
            ("mcp-method", message["method"].as_str()),
            ("mcp-name", params["name"].as_str().or(params["uri"].as_str())),
            ("mcp-param-region", params["arguments"]["region"].as_str()),
        ];
        let mirrored = mirrored.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let mirrored = Vec::from_iter(mirrored.filter(|_| self.version == MODERN));
        self.http(host, ("POST", self.endpoint.as_deref().unwrap_or("/mcp")), &mirrored, Some(body), script);
    }

    fn http(
        &self,
        host: &mut Host,
        (verb, target): (&str, &str),
        more: &[(&str, &str)],
        body: Option<Bytes>,
        script: &mut Script<'_>,
    ) {
        let mut usual = vec![
            ("host", "localhost"),
            ("content-type", "application/json"),
            ("accept", "application/json, text/event-stream"),
            ("authorization", self.token),
            ("mcp-protocol-version", self.version),
        ];
        usual.extend(self.session.as_deref().map(|id| ("mcp-session-id", id)).iter().chain(more));
        let Ok(target) = Uri::try_from(script.text(target)) else { return };
        let (mut head, ()) = Request::builder().method(verb).uri(target).body(()).unwrap().into_parts();
        head.headers = script.headers(&usual, EXTRAS);
        host.trace.note(format!("< {head:?} {:?}", body.as_deref().map(String::from_utf8_lossy)));
        host.heard.rate_counters += 2 * usize::from(head.headers.contains_key("x-forwarded-for"));
        let exchange = host.server.exchange(head, Some([192, 0, 2, 1].into()), host.now());
        host.adopt(Turn::new(exchange, self.number, body, false), script);
    }
}

fn request(host: &Host, script: &mut Script<'_>) -> Value {
    let order = json!({ "id": script.pick(&[1, 90]), "region": "eu" });
    let uri = json!({ "uri": script.pick(&["a:", "orders://x/7?region=e%75", "orders://x/8"]) });
    let (method, mut params) = match script.below(16) {
        0..3 => ("tools/call", json!({ "name": "work", "arguments": order })),
        3 => ("tools/call", json!({ "name": "echo", "arguments": order })),
        4 | 5 => ("tools/call", json!({ "name": script.pick(&["ask", "slow", "secret"]) })),
        6 | 7 => {
            let answers = json!({ "roots": answer(false), "form": answer(false), "model": answer(true), "visit": answer(false) });
            (
                "tools/call",
                json!({ "name": "ask", "inputResponses": answers, "requestState": host.heard.state }),
            )
        }
        8 => {
            let lists = ["tools/list", "prompts/list", "resources/list", "resources/templates/list"];
            (script.pick(&lists), json!({ "cursor": host.heard.cursor }))
        }
        9 => ("resources/read", uri),
        10 => (script.pick(&["resources/subscribe", "resources/unsubscribe"]), uri),
        11 => {
            let filter = json!({ "toolsListChanged": true, "resourceSubscriptions": [uri["uri"]] });
            ("subscriptions/listen", json!({ "notifications": filter }))
        }
        12 => ("prompts/get", json!({ "name": "review", "arguments": { "id": "7" } })),
        13 => {
            let prompt = json!({ "type": "ref/prompt", "name": "review" });
            let reference =
                script.pick(&[prompt, json!({ "type": "ref/resource", "uri": "orders://x/{id}{?region}" })]);
            ("completion/complete", json!({ "ref": reference, "argument": { "name": "id", "value": "1" } }))
        }
        14 => ("logging/setLevel", json!({ "level": script.pick(&["debug", "error"]) })),
        _ => (script.pick(&["server/discover", "ping", "custom", "initialize"]), order),
    };
    params.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    params["_meta"] = json!({ "progressToken": "p" });
    call(script.below(8), method, params)
}

fn call(id: usize, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

fn capabilities() -> Value {
    json!({ "roots": {}, "elicitation": { "form": {}, "url": {} }, "sampling": {} })
}

/// The second kind fits every question but the one for a model.
fn answer(is_from_model: bool) -> Value {
    match is_from_model {
        true => json!({ "role": "assistant", "model": "m", "content": { "type": "text", "text": "hi" } }),
        false => {
            json!({ "action": "accept", "content": { "sure": true }, "roots": [{ "uri": "file:///a" }] })
        }
    }
}
