//! What OAuth adds to a server's CPU for a small call with a cached token. It needs Linux, for a thread's CPU time.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::mpsc;
use std::thread;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use mcp_sansio_tokio::{ResourceServer, Router, ServerConfig, json};
use rcgen::{KeyPair, PKCS_ED25519, SigningKey};

const RESOURCE: &str = "http://127.0.0.1/mcp";
const ISSUER: &str = "https://login.example.com";
const CONNECTIONS: usize = 32;
const CALLS: usize = 1_000 * CONNECTIONS;
const ROUNDS: usize = 21;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Text {
    message: String,
}

/// A server on a thread of its own, with the connections and the request that load it.
struct Loaded {
    statistics: std::path::PathBuf,
    connections: Vec<TcpStream>,
    request: String,
}

impl Loaded {
    fn start(config: ServerConfig, headers: &str) -> Self {
        let (report, reports) = mpsc::channel::<(SocketAddr, _)>();
        thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let router =
                    Router::new("bench", "1").tool("echo", "", async |Text { message }, _cx| Ok(message));
                let server = mcp_sansio_tokio::start("127.0.0.1:0", router, &config).unwrap();
                report
                    .send((server.address(), std::fs::canonicalize("/proc/thread-self/schedstat").unwrap()))
                    .unwrap();
                std::future::pending::<()>().await;
            });
        });
        let (address, statistics) = reports.recv().unwrap();
        let meta = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {} });
        let params = json!({ "name": "echo", "arguments": { "message": "x".repeat(64) }, "_meta": meta });
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }).to_string();
        let request = format!(
            "POST /mcp HTTP/1.1\r\nhost: 127.0.0.1\r\naccept: application/json, text/event-stream\r\n{headers}\
             content-type: application/json\r\nmcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call\r\n\
             mcp-name: echo\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        Self {
            statistics,
            connections: (0..CONNECTIONS).map(|_| TcpStream::connect(address).unwrap()).collect(),
            request,
        }
    }

    fn cpu_micros(&self) -> f64 {
        std::fs::read_to_string(&self.statistics).unwrap().split(' ').next().unwrap().parse::<f64>().unwrap()
            / 1e3
    }

    fn micros_per_call(&mut self) -> f64 {
        let (before, mut answer) = (self.cpu_micros(), [0; 2048]);
        for _ in 0..CALLS / CONNECTIONS {
            self.connections
                .iter_mut()
                .for_each(|connection| connection.write_all(self.request.as_bytes()).unwrap());
            for connection in &mut self.connections {
                let count = connection.read(&mut answer).unwrap();
                assert!(answer.starts_with(b"HTTP/1.1 200") && answer[..count].ends_with(b"xx\"}]}}"));
            }
        }
        (self.cpu_micros() - before) / CALLS as f64
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() {
    let key = KeyPair::generate_for(&PKCS_ED25519).unwrap();
    let keys =
        json!({ "keys": [{ "kty": "OKP", "crv": "Ed25519", "x": BASE64.encode(key.public_key_raw()) }] });
    // As long as a token with an RSA signature and the usual claims.
    let claims = json!({ "iss": ISSUER, "aud": RESOURCE, "sub": "ana", "scope": "mcp", "exp": u32::MAX, "more": "x".repeat(450) });
    let message = [json!({ "alg": "EdDSA" }), claims].map(|part| BASE64.encode(part.to_string())).join(".");
    let token = format!("{message}.{}", BASE64.encode(key.sign(message.as_bytes()).unwrap()));
    let guarded = ServerConfig::new().oauth(ResourceServer::new(RESOURCE, ISSUER).scopes(["mcp"]).keys(keys));

    let mut open = Loaded::start(ServerConfig::new(), "");
    let mut guarded = Loaded::start(guarded, &format!("authorization: Bearer {token}\r\n"));
    let rounds: Vec<_> = (0..ROUNDS).map(|_| (open.micros_per_call(), guarded.micros_per_call())).collect();
    println!("no authentication: {:.2} µs a call", median(rounds.iter().map(|round| round.0)));
    println!(
        "OAuth, with a token of {} bytes: {:.2} µs",
        token.len(),
        median(rounds.iter().map(|round| round.1))
    );
    println!("added: {:.1}%", median(rounds.iter().map(|(open, guarded)| 100.0 * (guarded / open - 1.0))));
}
