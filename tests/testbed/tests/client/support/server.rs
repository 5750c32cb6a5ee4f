//! An HTTP server that answers `server/discover` itself, and leaves every other request to a script.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::wait_until;

/// The script gets a call of this tool before its body has been read.
pub(crate) const UNREAD: &str = "unread";

pub(crate) struct Server {
    pub url: String,
    pub address: SocketAddr,
    log: Arc<Mutex<Log>>,
}

#[derive(Default)]
struct Log {
    requests: Vec<Request>,
    open: Vec<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Request {
    /// Connections are numbered from 0.
    pub connection: usize,
    /// The verb and the target.
    pub line: String,
    headers: HashMap<String, String>,
    pub body: String,
    pub json: Value,
}

/// The client's end, as a script sees it.
pub(crate) struct Peer {
    stream: BufReader<Box<dyn Stream>>,
    pub tcp: TcpStream,
}

trait Stream: Read + Write {}
impl<S: Read + Write> Stream for S {}

pub(crate) trait Script: Fn(&Request, &mut Peer) + Send + Sync + 'static {}
impl<F: Fn(&Request, &mut Peer) + Send + Sync + 'static> Script for F {}

/// Answers a call with the text that it was given, except that the tool `hang` never answers.
pub(crate) fn echo(request: &Request, peer: &mut Peer) {
    if request.method() == "tools/call" && request.tool() != "hang" {
        peer.respond("200 OK", &request.echo());
    }
}

impl Server {
    pub(crate) fn start(script: impl Fn(&Request, &mut Peer) + Send + Sync + 'static) -> Self {
        Self::listen(None, Arc::new(script))
    }

    pub(crate) fn start_tls(tls: ServerConfig, script: impl Script) -> Self {
        Self::listen(Some(Arc::new(tls)), Arc::new(script))
    }

    fn listen(tls: Option<Arc<ServerConfig>>, script: Arc<dyn Script>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, log) = (listener.local_addr().unwrap(), Arc::<Mutex<Log>>::default());
        let url = format!("{}://{address}/mcp", if tls.is_some() { "https" } else { "http" });
        let server = Self { url, address, log: Arc::clone(&log) };
        thread::spawn(move || {
            for (connection, tcp) in listener.incoming().enumerate() {
                let (tls, script, log) = (tls.clone(), Arc::clone(&script), Arc::clone(&log));
                log.lock().unwrap().open.push(connection);
                thread::spawn(move || {
                    Peer::new(tcp.unwrap(), tls).serve(connection, &*script, &log);
                    log.lock().unwrap().open.retain(|&open| open != connection);
                });
            }
        });
        server
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.log.lock().unwrap().requests.clone()
    }

    pub(crate) fn calls(&self) -> Vec<Request> {
        self.requests().into_iter().filter(|request| request.method() == "tools/call").collect()
    }

    /// The connection that each tool call came on.
    pub(crate) fn connections(&self) -> Vec<usize> {
        self.calls().iter().map(|call| call.connection).collect()
    }

    #[track_caller]
    pub(crate) fn wait_for_calls(&self, count: usize) {
        wait_until(|| self.calls().len() >= count);
    }

    #[track_caller]
    pub(crate) fn wait_until_all_closed(&self) {
        wait_until(|| self.log.lock().unwrap().open.is_empty());
    }
}

impl Request {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub(crate) fn method(&self) -> &str {
        self.header("mcp-method").or(self.json["method"].as_str()).unwrap_or_default()
    }

    pub(crate) fn tool(&self) -> &str {
        self.header("mcp-name").or(self.json["params"]["name"].as_str()).unwrap_or_default()
    }

    pub(crate) fn answer(&self, result: impl std::fmt::Display) -> String {
        format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, self.json["id"])
    }

    pub(crate) fn echo(&self) -> String {
        let text = &self.json["params"]["arguments"]["text"];
        self.answer(json!({ "content": [{ "type": "text", "text": text }] }))
    }
}

impl Peer {
    fn new(tcp: TcpStream, tls: Option<Arc<ServerConfig>>) -> Self {
        tcp.set_nodelay(true).unwrap();
        let plain = tcp.try_clone().unwrap();
        let stream: Box<dyn Stream> = match tls {
            Some(tls) => Box::new(StreamOwned::new(ServerConnection::new(tls).unwrap(), plain)),
            None => Box::new(plain),
        };
        Self { stream: BufReader::new(stream), tcp }
    }

    fn serve(mut self, connection: usize, script: &dyn Script, log: &Mutex<Log>) {
        while let Some(request) = self.read(connection) {
            log.lock().unwrap().requests.push(request.clone());
            match request.method() {
                "server/discover" => {
                    self.respond("200 OK", &request.answer(json!({ "supportedVersions": ["2026-07-28"] })));
                }
                _ => script(&request, &mut self),
            }
            if request.tool() == UNREAD {
                return;
            }
        }
    }

    fn read(&mut self, connection: usize) -> Option<Request> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            self.stream.read_until(b'\n', &mut head).ok().filter(|&count| count > 0)?;
        }
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head).unwrap();
        let pair = |it: &httparse::Header| (it.name.to_owned(), String::from_utf8_lossy(it.value).into());
        let line = format!("{} {}", parsed.method?, parsed.path?);
        let headers = parsed.headers.iter().map(pair).collect();
        let mut request = Request { connection, line, headers, body: String::new(), json: Value::Null };
        if let Some(length) = request.header("content-length").filter(|_| request.tool() != UNREAD) {
            (&mut self.stream).take(length.parse().unwrap()).read_to_string(&mut request.body).ok()?;
            request.json = serde_json::from_str(&request.body).ok()?;
        }
        Some(request)
    }

    pub(crate) fn try_send(&mut self, text: &str) -> io::Result<()> {
        self.stream.get_mut().write_all(text.as_bytes())?;
        self.stream.get_mut().flush()
    }

    /// A client may leave at any time, which is for its test to judge.
    pub(crate) fn send(&mut self, text: &str) {
        let _ = self.try_send(text);
    }

    /// Header lines may follow the status.
    pub(crate) fn respond(&mut self, status: &str, body: &str) {
        let headers = format!("content-type: application/json\r\ncontent-length: {}", body.len());
        self.send(&format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}"));
    }

    pub(crate) fn begin_stream(&mut self) {
        self.send("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n");
    }

    pub(crate) fn event(&mut self, message: &str) {
        let event = format!("data: {message}\n\n");
        self.send(&format!("{:x}\r\n{event}\r\n", event.len()));
    }

    pub(crate) fn notify(&mut self, method: &str, params: Value) {
        self.event(&json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string());
    }

    pub(crate) fn progress(&mut self, call: &Request, progress: u32) {
        let token = &call.json["params"]["_meta"]["progressToken"];
        self.notify("notifications/progress", json!({ "progressToken": token, "progress": progress }));
    }

    pub(crate) fn close(&mut self) {
        let _ = self.tcp.shutdown(Shutdown::Both);
    }
}
