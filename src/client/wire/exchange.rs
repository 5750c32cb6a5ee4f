//! One request and its response, turned into what they mean for the client.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, StatusCode, response};

use super::reader::{Read, Reader};
use super::{Failure, Link, Nature, Outgoing, Purpose, Target, reply};
use crate::client::headers::sensitive;
use crate::client::{CallId, ErrorKind, Limits, Reply, TransportError};
use crate::jsonrpc::{Id, Message, Notification, Object, ParseError, Request, Response, RpcError};
use crate::protocol::Generation;
use crate::protocol::header::SESSION_ID;

/// What an exchange has to say.
pub(in crate::client) enum Heard {
    /// A success has begun, for a purpose that needs to know before the body comes.
    Opened {
        session_id: Option<HeaderValue>,
    },
    /// The server's own request, and the link that it came by.
    Request(Request, Arc<Link>),
    /// A request of the server's that cannot be read beyond its id.
    InvalidRequest(Id, RpcError, Arc<Link>),
    Notification(Notification),
    /// Where an HTTP+SSE server wants its messages.
    Endpoint(Result<Target, ErrorKind>),
    /// The answer to the request with this id, on a stream that serves the whole session.
    Relayed(u64, Answer),
    /// The last word for the exchange's purpose: its result, or why there is none.
    Answer(Answer),
}

pub(in crate::client) type Answer = Result<Object, Box<Failure>>;

pub(super) struct Exchange {
    /// `None` once nobody waits for it.
    pub purpose: Option<Purpose>,
    pub outgoing: Box<Outgoing>,
    reader: Option<Reader>,
    /// What the head had to say.
    news: Option<Heard>,
    has_ended: bool,
    broke: Option<TransportError>,
    is_stalling: bool,
    /// The last thing that was wrong with the body, in case no answer follows.
    problem: Option<String>,
    /// Something in the body had the request's own id, which shows that the server took the request.
    has_own_id: bool,
    /// When the head came, to read its `Retry-After` by.
    wall: Duration,
}

impl Exchange {
    pub(super) fn new(purpose: Purpose, outgoing: Box<Outgoing>) -> Self {
        Self {
            purpose: Some(purpose),
            outgoing,
            reader: None,
            news: None,
            has_ended: false,
            broke: None,
            is_stalling: false,
            problem: None,
            has_own_id: false,
            wall: Duration::ZERO,
        }
    }

    pub(super) fn owner(&self) -> Option<CallId> {
        self.outgoing.owner
    }

    pub(super) fn awaits_head(&self) -> bool {
        self.reader.is_none()
    }

    pub(super) fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub(super) fn is_unreadable(&self) -> bool {
        self.reader.as_ref().is_some_and(Reader::is_unreadable)
    }

    /// True once, when it is clear that the rest of the body could do no more than explain a failure.
    pub(super) fn begins_to_stall(&mut self) -> bool {
        let Some(reader) = self.reader.as_ref().filter(|_| !self.is_stalling) else { return false };
        let status = reader.head.status;
        self.is_stalling = !status.is_success()
            || reader.is_foreign()
            || status == StatusCode::ACCEPTED && !reader.is_stream();
        self.is_stalling
    }

    /// Takes the head. If it is a redirect to follow, returns the request to send next.
    pub(super) fn head(
        &mut self,
        head: response::Parts,
        limits: &Limits,
        wall: Duration,
    ) -> Option<Box<Outgoing>> {
        let redirect = reply::follow(&head, &self.outgoing, limits.max_redirects);
        let reader = self.reader.insert(Reader::new(head, limits));
        self.wall = wall;
        if let Some(redirect) = redirect {
            reader.discard_the_rest();
            return redirect.map_err(|failure| self.news = Some(Heard::Answer(Err(failure)))).ok();
        }
        let is_news = match self.purpose {
            Some(Purpose::Listener) => reader.is_stream(),
            Some(Purpose::Call(_)) => self.outgoing.link.generation == Generation::HttpSse,
            _ => true,
        };
        if is_news && reader.head.status.is_success() {
            // The copy lets go of the buffer that the head was read from.
            let id = reader.head.headers.get(SESSION_ID).filter(|id| !id.is_empty());
            let session_id = id.and_then(|id| HeaderValue::from_bytes(id.as_bytes()).ok()).map(sensitive);
            self.news = Some(Heard::Opened { session_id });
        }
        None
    }

    pub(super) fn body(&mut self, chunk: Bytes) {
        if let Some(reader) = &mut self.reader {
            reader.push(chunk);
        }
    }

    pub(super) fn end(&mut self, broke: Option<TransportError>) {
        // Whatever the host says, a request that has been answered was sent.
        let is_plausible = |error: &TransportError| error.was_sent() || self.reader.is_none();
        self.broke =
            broke.map(|error| if is_plausible(&error) { error } else { TransportError::broken(error) });
        self.has_ended = true;
    }

    pub(super) fn next(&mut self) -> Option<Heard> {
        if self.news.is_some() {
            return self.news.take();
        }
        while let Some(read) = self.reader.as_mut().and_then(|reader| reader.next(self.has_ended)) {
            let heard = match read {
                Read::Message(Message::Response(response)) => self.response(response),
                Read::Message(Message::Notification(note)) => Some(Heard::Notification(note)),
                Read::Message(Message::Request(request)) => {
                    Some(Heard::Request(request, Arc::clone(&self.outgoing.link)))
                }
                Read::Malformed(error) => self.malformed(&error),
                Read::Scrap(error) => {
                    self.problem = Some(error.to_string());
                    None
                }
                Read::Endpoint(reference) => {
                    let target = self.outgoing.target().join(&reference);
                    Some(Heard::Endpoint(target.map_err(|elsewhere| ErrorKind::ForeignEndpoint(elsewhere.0))))
                }
                Read::TooLarge(limit) => {
                    Some(Heard::Answer(Err(Failure::new(ErrorKind::TooLarge(limit), Nature::Unusable))))
                }
                Read::Foreign => Some(Heard::Answer(Err(self.without_answer()))),
            };
            if heard.is_some() {
                return heard;
            }
        }
        (self.has_ended && self.purpose.is_some()).then(|| Heard::Answer(Err(self.without_answer())))
    }

    fn response(&mut self, Response { id, outcome }: Response) -> Option<Heard> {
        let number = id.as_ref().and_then(Id::to_number);
        let is_own = number.is_some() && number == self.outgoing.request_id;
        self.has_own_id |= is_own;
        let outcome = outcome.map_err(|error| self.outgoing.mask_error(error));
        if !self.reader.as_ref()?.head.status.is_success() {
            let error = outcome.err()?;
            let refusal = self.reply()?.into_refusal(Some(error), self.has_own_id, self.had_session());
            return Some(Heard::Answer(Err(refusal)));
        }
        let answer = outcome.map_err(Failure::answered);
        match self.outgoing.request_id {
            None => Some(Heard::Relayed(number?, answer)),
            Some(_) if is_own || id.is_none() => Some(Heard::Answer(answer)),
            Some(_) => {
                self.problem = Some("the answer has the id of another request".to_owned());
                None
            }
        }
    }

    /// If this seems to be the answer, no other will follow on its stream, and waiting would only hide the
    /// cause. If it seems to be a request, the server waits in the same way.
    fn malformed(&mut self, error: &ParseError) -> Option<Heard> {
        self.problem = Some(error.to_string());
        let number = error.id().and_then(Id::to_number);
        self.has_own_id |= !error.has_method() && number.is_some() && number == self.outgoing.request_id;
        self.reader.as_ref().filter(|reader| reader.is_stream() && reader.head.status.is_success())?;
        if error.has_method() {
            let refusal = RpcError::new(error.code(), error.to_string());
            return Some(Heard::InvalidRequest(
                error.id()?.clone(),
                refusal,
                Arc::clone(&self.outgoing.link),
            ));
        }
        let kind = ErrorKind::NoAnswer { problem: error.to_string(), reply: self.reply()? };
        let answer = Err(Failure::new(kind, Nature::Unusable));
        match self.outgoing.request_id {
            None => Some(Heard::Relayed(number?, answer)),
            Some(_) => Some(Heard::Answer(answer)),
        }
    }

    fn without_answer(&mut self) -> Box<Failure> {
        let (Some(reader), Some(mut reply)) = (&self.reader, self.reply()) else {
            return Failure::transport(
                self.broke.take().unwrap_or_else(|| TransportError::broken("no response")),
            );
        };
        let coding = reader.coding().filter(|_| !reader.is_stream() && !reader.last_text.is_empty());
        if let Some(coding) = coding {
            reply.excerpt = format!("(Content-Encoding: {coding})");
        }
        if !reply.status.is_success() {
            return reply.into_refusal(None, self.has_own_id, self.had_session());
        }
        let (problem, nature) = match (self.problem.take(), coding) {
            (_, Some(_)) => {
                ("the body is compressed, although the client asked for identity".into(), Nature::Unusable)
            }
            (None, _) if reader.is_stream() => ("the stream ended without a result".into(), Nature::Cut),
            (Some(problem), _) if reader.is_stream() => {
                (format!("the stream ended without a result; {problem}"), Nature::Cut)
            }
            (Some(problem), _) => (problem, Nature::Accepted),
            (None, _) if reply.excerpt.starts_with('<') => {
                ("the answer is a web page".into(), Nature::Unusable)
            }
            (None, _) => ("the server accepted the request, but sent no answer".into(), Nature::Accepted),
        };
        let mut failure = match self.broke.take() {
            Some(error) => Failure::transport(error),
            None => Failure::new(ErrorKind::NoAnswer { problem, reply }, nature),
        };
        failure.position = reader.position();
        failure
    }

    fn reply(&self) -> Option<Reply> {
        let reader = self.reader.as_ref()?;
        Some(Reply::new(&reader.head, &reader.last_text, &self.outgoing, self.wall))
    }

    fn had_session(&self) -> bool {
        let link = &self.outgoing.link;
        link.session_id.is_some() || link.generation == Generation::HttpSse && link.version.is_some()
    }
}
