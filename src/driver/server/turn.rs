//! One request on a connection, from its head to the last byte of its response.

use std::cell::RefCell;
use std::task::{Context, Poll};
use std::time::{Duration, UNIX_EPOCH};

use bytes::Buf;
use http::header::DATE;
use http::{HeaderValue, request, response};

use super::Served;
use super::connection::Connection;
use crate::buffer::Body;
use crate::driver::read::poll_bytes;
use crate::http1::{Part, ResponseEncoder};
use crate::server::{ResponsePart, Shutdown};
use crate::time::Instant;

/// How much is gathered for one write, and how much of later requests is read ahead.
const BATCH: usize = 64 << 10;

pub(super) struct Turn {
    served: Served,
    encoder: ResponseEncoder,
    is_read: bool,
    is_answered: bool,
    /// While the socket takes nothing: how much it had taken, and when to give up on it.
    stall: Option<(u64, Instant)>,
}

/// What becomes of the connection.
pub(super) enum Fate {
    Keep,
    Close { is_unread: bool },
    Cut,
}

impl Turn {
    pub(super) fn new(connection: &Connection, head: request::Parts) -> Self {
        Self {
            encoder: ResponseEncoder::new(&head, connection.decoder.keeps_alive()),
            is_read: false,
            is_answered: false,
            stall: None,
            served: Served::new(&connection.service, head, Some(connection.peer), None),
        }
    }

    pub(super) fn poll(&mut self, connection: &mut Connection, cx: &mut Context<'_>) -> Poll<Fate> {
        loop {
            let wanted_body = self.served.wants_body();
            if connection.watch.phase(cx.waker()) == Some(Shutdown::Now)
                || self.read_body(connection, cx).is_none()
            {
                return Poll::Ready(Fate::Cut);
            }
            // Nothing is taken while earlier bytes wait, which is how a slow reader slows its own calls.
            let mut is_waiting = false;
            let has_room =
                |connection: &Connection| connection.output.takes_more() && connection.output.len() < BATCH;
            while !is_waiting && !self.is_answered && self.stall.is_none() && has_room(connection) {
                match self.served.poll_part(cx) {
                    Poll::Ready(Some(part)) => self.queue(part, connection),
                    Poll::Ready(None) => return Poll::Ready(Fate::Cut),
                    Poll::Pending => is_waiting = true,
                }
            }
            match connection.output.poll_write(&mut *connection.socket, cx) {
                Poll::Ready(Ok(())) if self.is_answered && self.encoder.keeps_alive() => {
                    return Poll::Ready(Fate::Keep);
                }
                Poll::Ready(Ok(())) if self.is_answered => {
                    return Poll::Ready(Fate::Close {
                        is_unread: !self.is_read || !connection.input.is_empty(),
                    });
                }
                Poll::Ready(Ok(())) => self.stall = None,
                Poll::Pending if self.poll_stall(connection, cx).is_pending() => is_waiting = true,
                _ => return Poll::Ready(Fate::Cut),
            }
            if is_waiting && (wanted_body || !self.served.wants_body()) {
                return if self.has_left(connection, cx) { Poll::Ready(Fate::Cut) } else { Poll::Pending };
            }
        }
    }

    /// Passes on as much of the body as there is and is wanted. `None` means that the client has gone.
    fn read_body(&mut self, connection: &mut Connection, cx: &mut Context<'_>) -> Option<()> {
        while self.served.wants_body() {
            match connection.decoder.decode(&mut connection.input) {
                Ok(Some(Part::Body(chunk))) => self.served.body(chunk),
                Ok(Some(_)) => {
                    self.is_read = true;
                    self.served.end_body(Ok(()));
                }
                Err(error) => {
                    self.encoder.close();
                    self.served.end_body(Err(error.to_string()));
                }
                Ok(None) => match self.encoder.take_continue() {
                    Some(line) => connection.output.push(|out| out.extend_from_slice(line), Body::default()),
                    None => match poll_bytes(&mut *connection.socket, cx) {
                        Poll::Ready(read) => {
                            connection.input = read.ok().filter(|input| !input.is_empty())?
                        }
                        Poll::Pending => break,
                    },
                },
            }
        }
        Some(())
    }

    /// Reads on while the answer is awaited, since only that shows a close. What comes is a later request.
    fn has_left(&self, connection: &mut Connection, cx: &mut Context<'_>) -> bool {
        while self.is_read && !self.is_answered && connection.input.len() < BATCH {
            match poll_bytes(&mut *connection.socket, cx) {
                Poll::Ready(Ok(more)) if !more.is_empty() => {
                    connection.input = [&connection.input[..], &more].concat().into()
                }
                Poll::Ready(_) => return true,
                Poll::Pending => break,
            }
        }
        false
    }

    /// `Ready` means that the client has taken nothing for too long, or has fallen too far behind.
    fn poll_stall(&mut self, connection: &mut Connection, cx: &mut Context<'_>) -> Poll<()> {
        let written = connection.output.written;
        self.stall.take_if(|(before, _)| *before != written);
        let patience = connection.service.0.server.limits().idle_timeout;
        let (_, deadline) = *self.stall.get_or_insert_with(|| (written, connection.now() + patience));
        match self.served.poll_stalled(cx) {
            Poll::Pending => connection.alarm.poll_until(deadline, &*connection.service.0.host, cx),
            cut => cut,
        }
    }

    fn queue(&mut self, part: ResponsePart, connection: &mut Connection) {
        match part {
            ResponsePart::Whole(response) => {
                let (mut head, body) = response.into_parts();
                self.finish_head(&mut head, connection);
                connection.output.push_with(body.remaining(), |out| self.encoder.whole(out, head, body));
                self.is_answered = true;
            }
            ResponsePart::Head(mut head) => {
                self.finish_head(&mut head, connection);
                connection.output.push(|out| self.encoder.stream(out, head), Body::default());
            }
            ResponsePart::Chunk(events) => {
                connection
                    .output
                    .push_with(events.len() + b"\r\n".len(), |out| self.encoder.chunk(out, events));
            }
            ResponsePart::End => {
                connection.output.push(|out| self.encoder.end(out), Body::default());
                self.is_answered = true;
            }
        }
    }

    fn finish_head(&mut self, head: &mut response::Parts, connection: &mut Connection) {
        // A body that was not wanted is skipped if it is here already. Otherwise it is not waited for.
        while !self.is_read
            && let Ok(Some(part)) = connection.decoder.decode(&mut connection.input)
        {
            self.is_read = matches!(part, Part::End);
        }
        if !self.is_read || connection.service.0.lifecycle.phase().is_some() {
            self.encoder.close();
        }
        head.headers.insert(DATE, date(connection.service.0.host.now().wall));
    }
}

fn date(wall: Duration) -> HeaderValue {
    thread_local!(static LAST: RefCell<Option<(u64, HeaderValue)>> = const { RefCell::new(None) });
    LAST.with_borrow_mut(|last| {
        last.take_if(|(second, _)| *second != wall.as_secs());
        let format =
            || HeaderValue::try_from(httpdate::fmt_http_date(UNIX_EPOCH + wall)).expect("a date is ASCII");
        last.get_or_insert_with(|| (wall.as_secs(), format())).1.clone()
    })
}
