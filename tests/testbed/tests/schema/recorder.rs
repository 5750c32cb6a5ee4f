//! A relay between a client and a server that keeps what they say.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

/// One direction of one connection.
type Tape = Arc<Mutex<String>>;

pub(crate) struct Recorder {
    pub address: SocketAddr,
    tapes: Arc<Mutex<Vec<Tape>>>,
}

impl Recorder {
    /// The server is told that `initialize` asks for `version`, so that both ends agree on it.
    pub(crate) fn start(server: SocketAddr, version: &'static str) -> Self {
        let (listener, tapes) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::default());
        let recorder = Self { address: listener.local_addr().unwrap(), tapes: Arc::clone(&tapes) };
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(server) else { return };
                for ends in [[&near, &far], [&far, &near]] {
                    let ([from, to], tape) = (ends.map(|end| end.try_clone().unwrap()), Tape::default());
                    tapes.lock().unwrap().push(Arc::clone(&tape));
                    std::thread::spawn(move || relay(from, to, &tape, version));
                }
            }
        });
        recorder
    }

    pub(crate) fn messages(&self) -> Vec<Value> {
        let mut messages = Vec::new();
        for tape in &*self.tapes.lock().unwrap() {
            let text = tape.lock().unwrap();
            let first =
                |at| serde_json::Deserializer::from_str(&text[at..]).into_iter::<Value>().next().unwrap();
            // The last one may be on its way.
            let whole = text.match_indices(r#"{"jsonrpc":"#).map(|(at, _)| first(at));
            messages.extend(whole.filter(|it| !it.as_ref().is_err_and(|it| it.is_eof())).map(Result::unwrap));
        }
        messages
    }
}

fn relay(mut from: TcpStream, mut to: TcpStream, tape: &Tape, version: &str) {
    let (mut buffer, asking) = (vec![0; 64 << 10], |version| format!(r#""protocolVersion":"{version}""#));
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        let text = str::from_utf8(&buffer[..count]).unwrap();
        *tape.lock().unwrap() += text;
        if to.write_all(text.replace(&asking("2025-11-25"), &asking(version)).as_bytes()).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Both);
}
