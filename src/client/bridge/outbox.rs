//! The lines that wait for the host.

use std::sync::{Arc, Mutex};

use bytes::Bytes;

use crate::buffer::Body;
use crate::jsonrpc::{Id, Json, Object, RpcError, encode_notification, encode_response};
use crate::protocol::result::Encoder;
use crate::protocol::{Version, method};
use crate::stdio::encode;
use crate::sync::lock;

/// The answers to a batch so far. Whoever lets go of it last sends them.
pub(super) type Batch = Arc<Mutex<Vec<Bytes>>>;

/// A request of the host's. Answering it uses this up, so that none is answered twice.
pub(super) struct Reply {
    pub id: Id,
    pub method: String,
    pub meta: Object,
    pub version: Version,
    pub batch: Option<Batch>,
}

pub(super) struct Outbox {
    lines: Vec<u8>,
    /// What must not overtake the answer to `initialize`, while that is owed.
    held: Option<Vec<u8>>,
    room: usize,
}

impl Outbox {
    pub(super) fn new(room: usize) -> Self {
        Self { lines: Vec::new(), held: None, room }
    }

    pub(super) fn take(&mut self) -> Bytes {
        std::mem::take(&mut self.lines).into()
    }

    pub(super) fn has_room(&self) -> bool {
        self.lines.len() + self.held.as_ref().map_or(0, Vec::len) < self.room
    }

    pub(super) fn hold(&mut self) {
        self.held.get_or_insert_default();
    }

    pub(super) fn send(&mut self, message: Body) {
        encode(self.held.as_mut().unwrap_or(&mut self.lines), message);
    }

    /// A host that has stopped reading loses notifications, but no answers.
    pub(super) fn notify(&mut self, method: &str, params: &Object) {
        if self.has_room() {
            self.send(encode_notification(method, params));
        }
    }

    pub(super) fn answer(&mut self, reply: Reply, outcome: Result<Object, RpcError>) {
        let answer = encode_response(&reply.id, outcome.as_ref());
        self.end(reply, Some(answer));
    }

    /// Answers with a result of the server's, put into the host's revision.
    pub(super) fn pass_on(&mut self, reply: Reply, result: Object, server_info: Json) {
        let answer = Encoder::new(server_info).encode(&reply.id, &reply.method, reply.version, result);
        self.end(reply, Some(answer));
    }

    /// Ends a request that has been cancelled.
    pub(super) fn forget(&mut self, reply: Reply) {
        self.end(reply, None);
    }

    pub(super) fn add(&mut self, batch: Batch, answer: Option<Body>) {
        lock(&batch).extend(answer.map(Body::into_bytes));
        if let Some(answers) =
            Arc::into_inner(batch).map(|all| lock(&all).join(&b',')).filter(|it| !it.is_empty())
        {
            self.send(Bytes::from([b"[", &*answers, b"]"].concat()).into());
        }
    }

    fn end(&mut self, Reply { method, batch, .. }: Reply, answer: Option<Body>) {
        let released = self.held.take_if(|_| method == method::INITIALIZE);
        match (batch, answer) {
            (Some(batch), answer) => self.add(batch, answer),
            // A sign-in can hold up `initialize` for minutes.
            (None, Some(answer)) if method == method::PING => encode(&mut self.lines, answer),
            (None, answer) => answer.into_iter().for_each(|answer| self.send(answer)),
        }
        self.lines.extend(released.unwrap_or_default());
    }
}
