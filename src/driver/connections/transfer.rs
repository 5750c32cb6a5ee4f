//! One exchange, on an idle connection or a new one.

use std::io;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use http::header::PROXY_AUTHORIZATION;
use http::{HeaderMap, request};

use super::Connections;
use super::dial::{Connection, dial};
use super::dialogue::Dialogue;
use crate::buffer::Body;
use crate::client::TransportError;
use crate::driver::{Part, Transfer};
use crate::host::BoxFuture;
use crate::http1::{self, idle_life};

pub(super) struct Http1Transfer {
    connections: Arc<Connections>,
    head: request::Parts,
    body: Body,
    stage: Stage,
}

#[expect(clippy::large_enum_variant, reason = "the large variant is the common one")]
enum Stage {
    Dialing(BoxFuture<io::Result<Box<Connection>>>),
    Talking(Talk),
    Ended,
}

struct Talk {
    connection: Box<Connection>,
    is_reused: bool,
    dialogue: Dialogue,
    /// How writing ended, once it has.
    written: Option<io::Result<()>>,
    is_success: bool,
    is_answered: bool,
    idle_life: Duration,
}

impl Http1Transfer {
    pub(super) fn new(connections: Arc<Connections>, request: http::Request<Body>) -> Box<Self> {
        let (head, body) = request.into_parts();
        let mut transfer = Box::new(Self { connections, head, body, stage: Stage::Ended });
        match transfer.connections.take_idle(&transfer.head.uri) {
            Some(connection) => transfer.talk(connection, true),
            None => transfer.dial(),
        }
        transfer
    }

    fn dial(&mut self) {
        self.stage = Stage::Dialing(Box::pin(dial(
            Arc::clone(&self.connections),
            self.head.uri.clone(),
            self.head.extensions.clone(),
        )));
    }

    fn talk(&mut self, connection: Box<Connection>, is_reused: bool) {
        if let Some(credentials) = &connection.proxy_credentials {
            self.head.headers.insert(PROXY_AUTHORIZATION, credentials.clone());
        }
        let dialogue =
            Dialogue::new(&self.head, connection.target, self.body.clone(), self.connections.limits.max_head);
        let idle_life = Duration::ZERO;
        let talk = Talk {
            connection,
            is_reused,
            dialogue,
            written: None,
            is_success: false,
            is_answered: false,
            idle_life,
        };
        self.stage = Stage::Talking(talk);
    }

    fn end(&mut self, end: Result<(), TransportError>) -> Poll<Part> {
        if let Stage::Talking(talk) = std::mem::replace(&mut self.stage, Stage::Ended)
            && end.is_ok()
            && matches!(talk.written, Some(Ok(())))
            && talk.dialogue.left_it_clean()
            && !talk.idle_life.is_zero()
        {
            self.connections.keep_idle(talk.connection, talk.idle_life);
        }
        Poll::Ready(Part::End(end))
    }
}

impl Transfer for Http1Transfer {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Part> {
        loop {
            let talk = match &mut self.stage {
                Stage::Talking(talk) => talk,
                Stage::Ended => return Poll::Pending,
                Stage::Dialing(dialing) => {
                    match ready!(dialing.as_mut().poll(cx)) {
                        Ok(connection) => self.talk(connection, false),
                        Err(error) => return self.end(Err(TransportError::unsent(error))),
                    }
                    continue;
                }
            };
            let socket = &mut *talk.connection.socket;
            if talk.written.is_none()
                && let Poll::Ready(written) = talk.dialogue.request.poll_write(socket, cx)
            {
                match written {
                    // The server closed it a moment ago, and has seen nothing of this request.
                    Err(_) if talk.is_reused && talk.dialogue.request.written == 0 => self.dial(),
                    // It may have said why before it closed, so read on.
                    Err(error) => talk.written = Some(Err(error)),
                    Ok(()) => {
                        talk.written = Some(Ok(()));
                        // A call may wait for long, and has no more use for these.
                        self.head.headers = HeaderMap::new();
                        return Poll::Ready(Part::Sent);
                    }
                }
                continue;
            }
            if talk.is_answered {
                // A server that accepts a request early still wants the rest of it.
                return if talk.is_success && talk.written.is_none() {
                    Poll::Pending
                } else {
                    self.end(Ok(()))
                };
            }
            // Reading goes on beside writing, since a refusal need not wait for the whole request.
            match ready!(talk.dialogue.poll_read(socket, cx)) {
                Ok(http1::Part::Head(head)) => {
                    talk.is_success = head.status.is_success();
                    talk.idle_life = idle_life(&head.headers, self.connections.limits.idle_timeout);
                    return Poll::Ready(Part::Head(head));
                }
                Ok(http1::Part::Body(chunk)) => return Poll::Ready(Part::Body(chunk)),
                Ok(http1::Part::End) => talk.is_answered = true,
                Err(error) => {
                    let error = talk.written.take().and_then(Result::err).unwrap_or(error);
                    return self.end(Err(TransportError::broken(error)));
                }
            }
        }
    }
}
