//! Modern requests by hand, so that a check decides what is read and when.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};

use serde_json::{Value, json};

use super::{PATIENCE, ensure};
use crate::Failure;

/// The start of a head.
pub(super) const POST: &str = "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n";

pub(super) struct Raw(pub BufReader<TcpStream>);

impl Raw {
    pub(super) fn connect(address: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect_timeout(&address, PATIENCE)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(Self(BufReader::new(stream)))
    }

    /// A listener that has been acknowledged. Each of its notifications repeats `id`.
    pub(super) fn listen(address: SocketAddr, id: &str) -> Result<Self, Failure> {
        let mut raw = Self::connect(address)?;
        raw.send(id, "subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } }))?;
        raw.read_until("notifications/subscriptions/acknowledged")?;
        Ok(raw)
    }

    pub(super) fn send(&mut self, id: &str, method: &str, mut params: Value) -> io::Result<()> {
        let name = params["name"].as_str().map(|name| format!("mcp-name: {name}\r\n")).unwrap_or_default();
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
        let body = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).to_string();
        let headers = format!("mcp-protocol-version: 2026-07-28\r\nmcp-method: {method}\r\n{name}");
        let request = format!("{POST}{headers}content-length: {}\r\n\r\n{body}", body.len());
        self.0.get_mut().write_all(request.as_bytes())
    }

    /// Skips to the end of the first line that holds `part`, and gives that line.
    pub(super) fn read_until(&mut self, part: &str) -> Result<String, Failure> {
        let (start, mut line) = (std::time::Instant::now(), String::new());
        while !line.contains(part) {
            line.clear();
            let count = self.0.read_line(&mut line).map_err(|error| format!("no {part:?} came: {error}"))?;
            ensure(count > 0 && start.elapsed() < PATIENCE, format!("no {part:?} came"))?;
        }
        Ok(line)
    }
}
