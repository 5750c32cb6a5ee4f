//! One HTTP request, from its head to the last thing that follows from it.

use std::collections::VecDeque;
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use bytes::Bytes;
use http::{StatusCode, request};
use smallvec::SmallVec;

use super::answers::Answers;
use super::follow::Follow;
use super::pipe::refuse_each;
use super::pipeline::Then;
use super::refusal::{Checked, Refusal};
use super::response::Responder;
use super::stages::accept::Accept;
use super::stages::route::Route;
use super::stages::{era, rate};
use super::store::{Address, Push, Session, SessionId, StoreOp, StoreReply};
use super::{AuthError, Authenticator, Call, CallKey, Message, Principal, ResponsePart, Server};
use crate::buffer::Gather;
use crate::jsonrpc::{Batch, Notification, encode_error};
use crate::text::Printable;
use crate::time::{Instant, Now};

/// What [`Exchange::poll`] gives.
#[non_exhaustive]
pub enum Output {
    /// Run this check on this head, and report with [`Exchange::handle_authenticated`].
    Authenticate(Authenticator, Arc<request::Parts>),
    /// Fetch the issuer's keys in the background, whatever becomes of this exchange.
    #[cfg(feature = "oauth")]
    FetchKeys(Box<super::oauth::KeyFetch>),
    /// Wait for this, and report with [`Exchange::handle_keys`].
    #[cfg(feature = "oauth")]
    AwaitKeys(super::oauth::KeyWait),
    /// Have the store do this, and report with [`Exchange::handle_store`]. No other comes until then.
    Store(StoreOp),
    /// Handle this call, beside any others. One that has needed input from a legacy client comes again.
    Call(Box<Call>),
    /// Stop this call. Whatever it still says is ignored.
    Cancel(CallKey),
    /// The client has sent a notification that the pipeline does not handle itself.
    Notification(Box<Notification>),
}

/// Leaves out heads and parameters, which may hold secrets.
impl fmt::Debug for Output {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Authenticate(..) => out.write_str("Authenticate"),
            #[cfg(feature = "oauth")]
            Self::FetchKeys(fetch) => fetch.fmt(out),
            #[cfg(feature = "oauth")]
            Self::AwaitKeys(wait) => wait.fmt(out),
            Self::Store(op) => op.fmt(out),
            Self::Call(call) => call.fmt(out),
            Self::Cancel(key) => write!(out, "Cancel({key:?})"),
            Self::Notification(notification) => write!(out, "Notification({:?})", notification.method),
        }
    }
}

/// How far a server has come in shutting down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shutdown {
    /// Running calls may finish. Streams that carry no answers close, and no new call starts.
    Draining,
    /// No call is running any more, so every stream closes.
    Drained,
    /// The time is up, or the host cannot run the exchange: it is cut off, and its calls end with an error.
    Now,
}

/// One HTTP request on its way through the pipeline.
///
/// After each input, take outputs with [`poll`](Self::poll) until there are none. Take the response with
/// [`poll_response`](Self::poll_response) only as fast as the client reads it, since that is how a slow reader
/// slows its own calls. A legacy call outlives its connection, so go on until [`is_done`](Self::is_done).
pub struct Exchange {
    pub(super) server: Server,
    pub(super) now: Now,
    pub(super) head: Arc<request::Parts>,
    pub(super) address: Option<IpAddr>,
    pub(super) principal: Option<Arc<Principal>>,
    pub(super) route: Route,
    pub(super) accept: Accept,
    pub(super) stage: Stage,
    pub(super) response: Responder,
    /// What the stage waits for, or the next keep-alive.
    pub(super) timer: Option<Instant>,
    pub(super) membership: Option<Box<Membership>>,
    /// A batch on a pipe, until it is admitted. There, no status can refuse it as a whole.
    pub(super) batch: Option<Box<Batch>>,
    pub(super) outputs: VecDeque<Output>,
    is_draining: bool,
    /// Set once a legacy message has come whole, however long the store then takes to admit it.
    pub(super) outlives_connection: bool,
    /// What is to be asked of the store, in order, and what follows from each answer.
    errands: VecDeque<(StoreOp, Then)>,
    awaited: Option<Box<Then>>,
}

pub(super) enum Stage {
    Authenticating,
    /// Waiting for the store to let the request go on.
    Asking,
    Reading(Gather),
    Answering(Answers),
    Following(Box<Follow>),
    Over,
}

/// The exchange's place in a session.
pub(super) struct Membership {
    pub id: SessionId,
    /// `None` until the store has confirmed it.
    pub session: Option<Session>,
    pub addresses: SmallVec<[Address; 2]>,
}

impl Exchange {
    pub(super) fn new(server: Server, head: request::Parts, peer: Option<IpAddr>, now: Now) -> Self {
        let address = rate::client_address(&server.0.rates, &head.headers, peer);
        let response = Responder::new(era::default_version(&head.headers));
        let mut exchange = Self::blank(server, Arc::new(head), response, now);
        exchange.address = address;
        exchange.step(now, Self::enter);
        exchange
    }

    pub(super) fn on_pipe(server: Server, head: Arc<request::Parts>, now: Now) -> Self {
        let (route, accept) = (Route::Pipe, Accept { json: true, stream: true });
        Self { route, accept, ..Self::blank(server, head, Responder::of_lines(), now) }
    }

    fn blank(server: Server, head: Arc<request::Parts>, response: Responder, now: Now) -> Self {
        Self {
            address: None,
            response,
            timer: Some(now.monotonic + server.0.limits.body_timeout),
            server,
            now,
            head,
            principal: None,
            route: Route::Post,
            accept: Accept::default(),
            stage: Stage::Asking,
            membership: None,
            batch: None,
            outputs: VecDeque::new(),
            is_draining: false,
            outlives_connection: false,
            errands: VecDeque::new(),
            awaited: None,
        }
    }

    /// Whether the request's body is wanted now. Read none of it before, and send `100 Continue` only then.
    pub fn wants_body(&self) -> bool {
        matches!(self.stage, Stage::Reading(_))
    }

    /// Reports some of the body.
    pub fn handle_body(&mut self, chunk: Bytes, now: Now) {
        self.step(now, |exchange| exchange.read(chunk));
    }

    /// Reports the end of the body, or why it cannot be read.
    pub fn handle_end(&mut self, end: Result<(), String>, now: Now) {
        self.step(now, |exchange| match &mut exchange.stage {
            Stage::Reading(body) => {
                let body = end.map(|()| body.take()).map_err(Refusal::invalid)?;
                exchange.received(&body, None)
            }
            _ => Ok(()),
        });
    }

    /// Answers [`Output::Authenticate`].
    pub fn handle_authenticated(&mut self, verdict: Result<Principal, AuthError>, now: Now) {
        if matches!(self.stage, Stage::Authenticating) {
            self.step(now, |exchange| exchange.authenticated(verdict.map(Arc::new).map(Some)));
        }
    }

    /// Answers [`Output::Store`].
    pub fn handle_store(&mut self, reply: StoreReply, now: Now) {
        if let Some(then) = self.awaited.take() {
            self.step(now, |exchange| exchange.stored(*then, reply));
        }
    }

    /// Whether to take pushes from the inbox now. It is false until the store has answered whatever they
    /// could be about.
    pub fn wants_pushes(&self) -> bool {
        match self.stage {
            Stage::Answering(_) => true,
            Stage::Following(_) => !self.response.is_held(),
            _ => false,
        }
    }

    /// Reports what the store has pushed to this exchange's [`Inbox`](super::store::Inbox), while it
    /// [wants that](Self::wants_pushes).
    pub fn handle_push(&mut self, push: Push, now: Now) {
        self.step(now, |exchange| match exchange.stage {
            Stage::Answering(_) => exchange.signalled(push),
            Stage::Following(_) => exchange.follow(push),
            _ => Ok(()),
        });
    }

    /// Whether calls may go on sending notifications. It is false while their reader is behind.
    pub fn wants_messages(&self) -> bool {
        const ENOUGH: usize = 64 << 10;
        let is_waiting = matches!(&self.stage, Stage::Answering(answers) if answers.awaits_reader());
        // What is left on a stream that another has taken over holds nobody up.
        let is_behind = self.response.takes_events() && self.response.unsent() >= ENOUGH;
        !is_waiting && !is_behind && self.errands.len() < 256
    }

    /// Reports what a call has said.
    pub fn handle_message(&mut self, message: Message, now: Now) {
        self.step(now, |exchange| exchange.said(message));
    }

    /// Reports that the client has gone.
    pub fn handle_disconnect(&mut self, now: Now) {
        self.response.abandon();
        if !self.outlives_connection {
            self.step(now, |exchange| exchange.finish());
        }
    }

    /// Reports each phase of the server's shutdown.
    pub fn handle_shutdown(&mut self, phase: Shutdown, now: Now) {
        self.is_draining = true;
        if phase == Shutdown::Now && self.route != Route::Pipe {
            self.response.abandon();
        }
        self.step(now, |exchange| match &exchange.stage {
            Stage::Following(_) if exchange.route == Route::Pipe && phase == Shutdown::Now => {
                exchange.stop_following()
            }
            _ if phase == Shutdown::Now => {
                // Where answers do not travel on the request's own connection, its end tells the client nothing.
                exchange.fail_running("The server has cut the call off while it was running")?;
                exchange.finish()
            }
            Stage::Following(_) if exchange.response.is_held() => exchange.stop_following(),
            Stage::Following(follow) if phase == Shutdown::Drained || !follow.carries_answers() => {
                exchange.stop_following()
            }
            _ => {
                exchange.hasten_rounds();
                Ok(())
            }
        });
    }

    /// Does whatever is due. Calling it early does no harm.
    pub fn handle_timeout(&mut self, now: Now) {
        self.step(now, |exchange| {
            exchange.expire_rounds()?;
            let is_due = |deadline: Option<Instant>| deadline.is_some_and(|at| at <= now.monotonic);
            match &exchange.stage {
                Stage::Following(follow) if is_due(follow.expiry) => exchange.stop_following(),
                _ if !is_due(exchange.timer) => Ok(()),
                Stage::Reading(_) => {
                    Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "The body did not come in time"))
                }
                Stage::Authenticating | Stage::Asking => {
                    Err(Refusal::unavailable("The request could not be checked in time"))
                }
                Stage::Following(_) if exchange.response.is_held() => exchange.stop_following(),
                Stage::Answering(_) | Stage::Following(_) | Stage::Over => {
                    exchange.tick();
                    Ok(())
                }
            }
        });
    }

    /// When [`handle_timeout`](Self::handle_timeout) must be called next.
    pub fn deadline(&self) -> Option<Instant> {
        let expiry = match &self.stage {
            Stage::Following(follow) => follow.expiry,
            Stage::Answering(answers) => answers.rounds.iter().map(|round| round.deadline).min(),
            _ => None,
        };
        self.timer.into_iter().chain(expiry).min()
    }

    /// Takes the next output.
    pub fn poll(&mut self) -> Option<Output> {
        self.outputs.pop_front().or_else(|| {
            let (op, then) = self.errands.pop_front_if(|_| self.awaited.is_none())?;
            self.awaited = Some(Box::new(then));
            Some(Output::Store(op))
        })
    }

    /// Takes the next part of the response. It may lead to outputs.
    pub fn poll_response(&mut self) -> Option<ResponsePart> {
        let part = self.response.take()?;
        if let ResponsePart::Chunk(_) = part {
            self.events_taken();
        }
        Some(part)
    }

    /// Whether the response will never be complete, so that its connection or stream must be cut.
    pub fn is_abandoned(&self) -> bool {
        self.response.is_abandoned()
    }

    /// Whether nothing is left to do, but for taking the rest of the response.
    pub fn is_done(&self) -> bool {
        matches!(self.stage, Stage::Over)
            && self.outputs.is_empty()
            && self.errands.is_empty()
            && self.awaited.is_none()
    }

    pub(super) fn ask(&mut self, op: StoreOp, then: Then) {
        self.errands.push_back((op, then));
    }

    pub(super) fn refuse_if_draining(&self) -> Checked {
        if self.is_draining { Err(Refusal::unavailable("The server is shutting down")) } else { Ok(()) }
    }

    /// Opens the response as a stream, and starts its keep-alives.
    pub(super) fn open_stream(&mut self) {
        self.response.open_stream();
        self.timer = Some(self.now.monotonic + self.server.0.limits.keep_alive);
    }

    /// Every input goes through here, so a refusal at any stage ends the request in the same way.
    pub(super) fn step(&mut self, now: Now, step: impl FnOnce(&mut Self) -> Checked) {
        self.now = now;
        let Err(refusal) = step(self) else { return };
        let Refusal { status, error, id, header } = *refusal;
        let answer = match self.batch.take() {
            Some(batch) => refuse_each(*batch, &error),
            None => (self.route != Route::Pipe || id.is_some()).then(|| encode_error(id.as_ref(), &error)),
        };
        if let Some(answer) = answer {
            let (verb, path) = (self.head.method.as_str(), Printable(self.head.uri.path()));
            tracing::info!(status = status.as_u16(), verb, %path, address = ?self.address, %error, "refused");
            if let Some((name, value)) = header {
                self.response.headers.insert(name, value);
            }
            self.response.json(status, answer);
        } else {
            tracing::warn!(%error, "a line is skipped");
        }
        let _ = self.finish();
    }

    /// Ends the exchange: stops its calls, leaves the store, and ends its stream after what is still due on it.
    pub(super) fn finish(&mut self) -> Checked {
        self.timer = None;
        match std::mem::replace(&mut self.stage, Stage::Over) {
            Stage::Answering(answers) => self.outputs.extend(answers.running().map(Output::Cancel)),
            Stage::Following(follow) => self.unfollow(&follow),
            Stage::Over => return Ok(()),
            _ => {}
        }
        match self.membership.take().filter(|membership| !membership.addresses.is_empty()) {
            Some(left) => {
                self.ask(StoreOp::Leave { session: left.id, addresses: left.addresses }, Then::EndStream)
            }
            None => self.response.end(),
        }
        Ok(())
    }
}

impl fmt::Debug for Exchange {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Exchange({} {})", self.head.method, self.head.uri.path())
    }
}
