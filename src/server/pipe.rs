//! The stdio transport. Each line is an exchange that joins the pipeline where HTTP's own stages end.

use std::sync::Arc;

use bytes::Bytes;
use http::request;

use super::answers::array;
use super::refusal::{Checked, Refusal};
use super::stages::body::too_large;
use super::store::SessionId;
use super::{Exchange, Server};
use crate::buffer::Body;
use crate::jsonrpc::{self, Batch, Message, Packet, RpcError, encode_error};
use crate::stdio::TooLong;
use crate::time::Now;

/// One client at the other end of a stream of lines, such as a process's stdin and stdout.
///
/// Its exchanges have no head and no body to read. Their responses are only chunks, of whole lines.
#[derive(Debug)]
pub struct Pipe {
    server: Server,
    head: Arc<request::Parts>,
    session: Option<SessionId>,
}

impl Server {
    /// Starts on a pipe. The exchange carries the changes that a legacy client is told of. Run it for as long
    /// as the pipe is open, and give the pipe no line before it has done all that it can at the start.
    pub fn pipe(&self, now: Now) -> (Pipe, Exchange) {
        let head = Arc::new(http::Request::new(()).into_parts().0);
        let mut channel = Exchange::on_pipe(self.clone(), Arc::clone(&head), now);
        channel.step(now, Exchange::open_channel);
        let session = channel.session().map(|(id, _)| id);
        (Pipe { server: self.clone(), head, session }, channel)
    }
}

impl Pipe {
    /// Starts on a line, as [`stdio::Decoder`](crate::stdio::Decoder) gives it. Let each exchange do all that
    /// it can before the next starts, so that a cancellation cannot overtake its request.
    pub fn exchange(&self, line: Result<Bytes, TooLong>, now: Now) -> Exchange {
        let mut exchange = Exchange::on_pipe(self.server.clone(), Arc::clone(&self.head), now);
        exchange.step(now, |exchange| self.receive(exchange, line));
        exchange
    }

    /// No status can tell of a line that cannot be read, so whoever waits for it is found by its id.
    fn receive(&self, exchange: &mut Exchange, line: Result<Bytes, TooLong>) -> Checked {
        let (limits, session) = (self.server.limits(), Some(self.session.ok_or_else(Refusal::no_session)?));
        let (refusal, id, has_method) = match line {
            Err(TooLong { id, has_method }) => (too_large(limits.max_body), id, has_method),
            Ok(line) => {
                if line.trim_ascii_start().starts_with(b"[")
                    && let Ok(Packet::Batch(batch)) = jsonrpc::parse(&line, limits.max_depth)
                {
                    exchange.batch = Some(Box::new(batch));
                }
                let Err(refusal) = exchange.received(&line, session) else { return Ok(()) };
                let Err(fault) = jsonrpc::parse(&line, limits.max_depth) else { return Err(refusal) };
                (refusal, fault.id().cloned(), fault.has_method())
            }
        };
        if has_method || id.is_none() {
            return Err(refusal.about(id.as_ref()));
        }
        tracing::warn!(error = %refusal.error, "an answer cannot be read, and counts as an error");
        exchange.received(&encode_error(id.as_ref(), &refusal.error).into_bytes(), session)
    }
}

/// `None` if the batch has no request.
pub(super) fn refuse_each(batch: Batch, error: &RpcError) -> Option<Body> {
    let refusals = Vec::from_iter(batch.filter_map(|member| match member {
        Ok(Message::Request(request)) => Some(encode_error(Some(&request.id), error)),
        _ => None,
    }));
    (!refusals.is_empty()).then(|| array(refusals))
}
