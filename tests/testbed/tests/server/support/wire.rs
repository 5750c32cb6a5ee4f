//! HTTP/1.x by hand, so that a test decides every byte that is sent and when any is read.

use std::fmt;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use serde_json::{Value, json};

use super::{PATIENCE, Server};

/// A JSON-RPC message in a POST. It displays as the whole request.
pub(crate) struct Post {
    pub target: String,
    pub headers: String,
    pub message: Value,
}

impl Post {
    pub(crate) fn header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    pub(crate) fn head(&self, framing: &str) -> String {
        let Self { target, headers, .. } = self;
        format!(
            "POST {target} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n{headers}{framing}\r\n\r\n"
        )
    }
}

impl fmt::Display for Post {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let body = self.message.to_string();
        write!(out, "{}{body}", self.head(&format!("content-length: {}", body.len())))
    }
}

impl Server {
    pub(crate) fn connect(&self) -> Wire {
        let stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Wire {
            stream: BufReader::new(stream),
            head: String::new(),
            events: String::new(),
            last_id: String::new(),
        }
    }

    /// Sends this on a new connection.
    pub(crate) fn send(&self, request: impl fmt::Display) -> Wire {
        let mut wire = self.connect();
        wire.send(request);
        wire
    }

    pub(crate) fn get(&self, path: &str, headers: &str) -> String {
        format!("GET {}{path} HTTP/1.1\r\nhost: localhost\r\n{headers}\r\n", self.prefix)
    }

    /// A legacy message, which has the id 1 unless it is a notification.
    pub(crate) fn legacy(&self, method: &str, params: Value) -> Post {
        let mut message = json!({ "jsonrpc": "2.0", "method": method, "params": params });
        if !method.starts_with("notifications/") {
            message["id"] = json!(1);
        }
        Post { target: format!("{}/mcp", self.prefix), headers: String::new(), message }
    }

    pub(crate) fn modern(&self, method: &str, mut params: Value) -> Post {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
        self.legacy(method, params).header("mcp-protocol-version", "2026-07-28").header("mcp-method", method)
    }

    /// A modern call that asks for progress.
    pub(crate) fn call(&self, tool: &str, arguments: Value) -> Post {
        let params = json!({ "name": tool, "arguments": arguments, "_meta": { "progressToken": 1 } });
        self.modern("tools/call", params).header("mcp-name", tool)
    }

    /// Opens a legacy session, and gives what makes its messages.
    pub(crate) fn session(&self) -> impl Fn(&str, Value) -> Post {
        self.session_from(self.initialize())
    }

    /// Each message has the headers of `initialize`.
    pub(crate) fn session_from(&self, initialize: Post) -> impl Fn(&str, Value) -> Post {
        let mut wire = self.send(&initialize);
        assert_eq!(wire.answer().0, 200);
        let headers = initialize.header("mcp-session-id", wire.header("mcp-session-id").unwrap()).headers;
        move |method, params| Post { headers: headers.clone(), ..self.legacy(method, params) }
    }

    pub(crate) fn initialize(&self) -> Post {
        let info = json!({ "name": "test", "version": "1" });
        self.legacy(
            "initialize",
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": info }),
        )
    }

    /// A modern listener that has been acknowledged.
    pub(crate) fn listen(&self) -> Wire {
        self.listen_as(json!(1))
    }

    pub(crate) fn listen_as(&self, id: Value) -> Wire {
        let filter = json!({ "notifications": { "toolsListChanged": true } });
        let mut request = self.modern("subscriptions/listen", filter);
        request.message["id"] = id;
        let mut wire = self.send(request).stream();
        assert_eq!(wire.message()["method"], "notifications/subscriptions/acknowledged");
        wire
    }
}

pub(crate) struct Wire {
    stream: BufReader<TcpStream>,
    head: String,
    events: String,
    pub last_id: String,
}

impl Wire {
    pub(crate) fn send(&mut self, text: impl fmt::Display) {
        self.try_send(text).unwrap();
    }

    pub(crate) fn try_send(&mut self, text: impl fmt::Display) -> std::io::Result<()> {
        self.stream.get_mut().write_all(text.to_string().as_bytes())
    }

    /// Reads the next head.
    pub(crate) fn status(&mut self) -> u16 {
        self.head.clear();
        while !self.head.ends_with("\r\n\r\n") {
            assert!(self.stream.read_line(&mut self.head).unwrap() > 0, "closed after {:?}", self.head);
        }
        self.head[9..12].parse().unwrap()
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    /// Reads a response, and gives its last message. A slow machine can turn any answer into a stream.
    pub(crate) fn answer(&mut self) -> (u16, Value) {
        let (status, mut messages) = self.messages();
        (status, messages.pop().unwrap_or_default())
    }

    pub(crate) fn messages(&mut self) -> (u16, Vec<Value>) {
        let status = self.status();
        let messages = match self.header("content-length").map(|length| length.parse().unwrap()) {
            Some(length) => serde_json::from_slice(&self.take(length)).into_iter().collect(),
            None => std::iter::from_fn(|| self.data()).map(|data| data.parse().unwrap()).collect(),
        };
        (status, messages)
    }

    /// Reads the head of a stream.
    pub(crate) fn stream(mut self) -> Self {
        assert_eq!((self.status(), self.header("content-type")), (200, Some("text/event-stream")));
        self
    }

    pub(crate) fn message(&mut self) -> Value {
        self.data().expect("the stream has ended").parse().unwrap()
    }

    /// The data of the next event. `None` is the stream's proper end.
    pub(crate) fn data(&mut self) -> Option<String> {
        let start = Instant::now();
        loop {
            assert!(start.elapsed() < PATIENCE, "only keep-alives have come");
            while let Some(end) = self.events.find('\n') {
                let line: String = self.events.drain(..=end).collect();
                if let Some(id) = line.strip_prefix("id:") {
                    self.last_id = id.trim().to_owned();
                } else if let Some(data) = line.strip_prefix("data:") {
                    return Some(data.trim().to_owned());
                }
            }
            let mut more = String::new();
            self.stream.read_line(&mut more).unwrap();
            if self.header("transfer-encoding").is_some() {
                let size = usize::from_str_radix(more.trim(), 16).unwrap();
                more = String::from_utf8(self.take(size)).unwrap();
                assert_eq!(self.take(2), b"\r\n");
            }
            if more.is_empty() {
                return None;
            }
            self.events += &more;
        }
    }

    /// Whatever comes until the server closes the connection.
    pub(crate) fn rest(mut self) -> String {
        let mut rest = String::new();
        self.stream.read_to_string(&mut rest).unwrap();
        rest
    }

    fn take(&mut self, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        self.stream.read_exact(&mut bytes).unwrap();
        bytes
    }
}
