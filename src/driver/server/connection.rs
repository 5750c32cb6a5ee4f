//! One HTTP/1.1 connection: its heads, its timeouts and its close. `turn` has what lies between.

use std::future::poll_fn;
use std::net::IpAddr;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, Bytes};
use http::header::{CONNECTION, CONTENT_TYPE};
use http::{HeaderValue, StatusCode, request};

use super::Service;
use super::lifecycle::Watch;
use super::turn::{Fate, Turn};
use crate::driver::alarm::Alarm;
use crate::driver::read::poll_bytes;
use crate::driver::write::Unwritten;
use crate::host::Socket;
use crate::http1::{self, Decoder, Part, encode_response_head};
use crate::jsonrpc::encode_error;
use crate::server::Shutdown;
use crate::server::permit::Permit;
use crate::server::refusal::Refusal;
use crate::time::Instant;

/// How long a refused client may be silent before its connection is closed. Closing on one that is still sending
/// resets the connection, which can destroy the refusal.
const LINGER: Duration = Duration::from_secs(2);

pub(super) struct Connection {
    pub service: Service,
    pub socket: Box<dyn Socket>,
    pub peer: IpAddr,
    pub decoder: Decoder<request::Parts>,
    pub input: Bytes,
    pub output: Unwritten,
    pub alarm: Alarm,
    pub watch: Watch,
    _open: Option<Permit>,
}

/// Why no head came: `None` if there is nobody to tell.
type NoHead = Option<Box<Refusal>>;

impl Connection {
    pub(super) fn new(service: &Service, socket: Box<dyn Socket>, peer: IpAddr) -> Box<Self> {
        Box::new(Self {
            service: service.clone(),
            socket,
            peer,
            decoder: Decoder::new(service.0.server.limits().max_head),
            input: Bytes::new(),
            output: Unwritten::default(),
            alarm: Alarm::default(),
            watch: service.0.lifecycle.watch(),
            _open: service.0.open.take(),
        })
    }

    pub(super) async fn serve(mut self: Box<Self>, _permit: Permit) {
        let mut patience = self.service.0.server.limits().head_timeout;
        loop {
            let (mut deadline, mut has_begun) = (self.now() + patience, false);
            let mut turn = match poll_fn(|cx| self.poll_head(cx, &mut deadline, &mut has_begun)).await {
                Ok(head) => Turn::new(&self, head),
                Err(Some(refusal)) => return self.refuse(refusal).await,
                Err(None) => return self.close(false).await,
            };
            let fate = poll_fn(|cx| turn.poll(&mut self, cx)).await;
            drop(turn);
            match fate {
                Fate::Keep => {
                    patience = self.service.0.server.limits().idle_timeout;
                    // A pipelined request may be here already, and its handler must not wait for a read.
                    if self.input.is_empty() {
                        self.socket.expect_request();
                    }
                }
                Fate::Close { is_unread } => return self.close(is_unread).await,
                Fate::Cut => return,
            }
        }
    }

    pub(super) async fn turn_away(mut self: Box<Self>, _permit: Permit) {
        self.refuse(Refusal::unavailable("The server has too many connections (max_connections)")).await;
    }

    pub(super) fn now(&self) -> Instant {
        self.service.0.host.now().monotonic
    }

    fn poll_head(
        &mut self,
        cx: &mut Context<'_>,
        deadline: &mut Instant,
        has_begun: &mut bool,
    ) -> Poll<Result<request::Parts, NoHead>> {
        loop {
            // Some clients send a line break too many after a body.
            let is_begun = !self.input.trim_ascii_start().is_empty();
            match self.decoder.decode(&mut self.input) {
                Ok(Some(Part::Head(head))) => return Poll::Ready(Ok(head)),
                Err(error) => {
                    return Poll::Ready(Err(Some(Refusal::new(status_for(error), error.to_string()))));
                }
                Ok(_) if is_begun && !std::mem::replace(has_begun, true) => {
                    *deadline = self.now() + self.service.0.server.limits().head_timeout;
                }
                Ok(_) => {}
            }
            let Poll::Ready(read) = poll_bytes(&mut *self.socket, cx) else { break };
            self.input = read.ok().filter(|input| !input.is_empty()).ok_or(None)?;
        }
        if self.watch.phase(cx.waker()).is_none() {
            ready!(self.alarm.poll_until(*deadline, &*self.service.0.host, cx));
            return Poll::Ready(Err(
                has_begun.then(|| Refusal::new(StatusCode::REQUEST_TIMEOUT, "The head did not come in time"))
            ));
        }
        Poll::Ready(Err(None))
    }

    /// Refuses what never became a request.
    async fn refuse(&mut self, refusal: Box<Refusal>) {
        let Refusal { status, error, header, .. } = *refusal;
        tracing::info!(status = status.as_u16(), peer = %self.peer, %error, "refused");
        let (mut head, body) = http::Response::new(encode_error(None, &error)).into_parts();
        head.status = status;
        head.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        head.headers.insert(CONNECTION, HeaderValue::from_static("close"));
        if let Some((name, value)) = header {
            head.headers.insert(name, value);
        }
        let length = body.remaining();
        self.output.push(|out| encode_response_head(out, &head, Some(length)), body);
        drop(head);
        self.close(true).await;
    }

    async fn close(&mut self, is_unread: bool) {
        let (mut deadline, mut is_shut) = (self.now() + LINGER, false);
        let latest = deadline + self.service.0.server.limits().body_timeout;
        poll_fn(|cx| {
            if !is_shut && let Poll::Ready(written) = self.output.poll_write(&mut *self.socket, cx) {
                self.socket.shutdown(cx);
                is_shut = true;
                if written.is_err() || !is_unread {
                    return Poll::Ready(());
                }
            }
            while is_shut && let Poll::Ready(read) = poll_bytes(&mut *self.socket, cx) {
                deadline = latest.min(self.now() + LINGER);
                if !read.is_ok_and(|discarded| !discarded.is_empty()) || self.now() >= deadline {
                    return Poll::Ready(());
                }
            }
            if self.watch.phase(cx.waker()) == Some(Shutdown::Now) {
                return Poll::Ready(());
            }
            self.alarm.poll_until(deadline, &*self.service.0.host, cx)
        })
        .await;
    }
}

fn status_for(error: http1::Error) -> StatusCode {
    match error {
        http1::Error::HeadTooLarge => StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE,
        _ => StatusCode::BAD_REQUEST,
    }
}
