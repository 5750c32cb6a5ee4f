//! Stage 10: the session, in the legacy era. Another principal's session does not exist.

use http::HeaderValue;
use smallvec::SmallVec;

use super::body::Posted;
use super::route::{Route, sessions_in};
use crate::protocol::Generation;
use crate::protocol::header::SESSION_ID;
use crate::server::Exchange;
use crate::server::exchange::Membership;
use crate::server::pipeline::Then;
use crate::server::refusal::{Checked, Refusal};
use crate::server::store::{Address, Session, SessionId, StoreOp, StoreReply, Topics, Update};

impl Exchange {
    /// Looks the session up, and in the same trip starts to listen for the cancellation of these requests.
    pub(in crate::server) fn join(&mut self, posted: Option<Box<Posted>>) -> Checked {
        let about = |refusal: Box<Refusal>| refusal.about(posted.as_ref().and_then(|posted| posted.id()));
        let (id, generation) = match posted.as_ref().and_then(|posted| posted.pipe) {
            // A pipe has one session for both eras, since that is how a cancellation finds its call. Like
            // that of HTTP+SSE, it lives as long as its stream.
            Some(id) => (id, Generation::HttpSse),
            None => self.named_session().map_err(about)?,
        };
        let requests = posted.iter().flat_map(|posted| posted.requests());
        let addresses: SmallVec<_> = requests.map(|request| Address::of_request(&request.id)).collect();
        let principal = self.principal.as_ref().map(|principal| principal.name.clone());
        self.membership = Some(Box::new(Membership { id, session: None, addresses: addresses.clone() }));
        self.ask(StoreOp::Join { session: id, principal, generation, addresses }, Then::Joined(posted));
        Ok(())
    }

    fn named_session(&self) -> Checked<(SessionId, Generation)> {
        let (named, generation) = match self.route {
            Route::SsePost => (sessions_in(&self.head.uri).next().map(str::as_bytes), Generation::HttpSse),
            _ => (self.head.headers.get(SESSION_ID).map(HeaderValue::as_bytes), Generation::Legacy),
        };
        let named = named
            .ok_or_else(|| Refusal::invalid("The Mcp-Session-Id header is missing: send initialize first"))?;
        Ok((SessionId::parse(named).ok_or_else(Refusal::no_session)?, generation))
    }

    pub(in crate::server) fn joined(&mut self, reply: StoreReply, posted: Option<Box<Posted>>) -> Checked {
        let id = posted.as_ref().and_then(|posted| posted.id());
        let (StoreReply::Session(session), Some(membership)) = (&reply, &mut self.membership) else {
            self.membership.take_if(|_| matches!(reply, StoreReply::NotFound));
            return Self::require(&reply)
                .and(Err(Refusal::no_session()))
                .map_err(|refusal| refusal.about(id));
        };
        if let Some(version) = session.version {
            self.response.version = HeaderValue::from_static(version.as_str());
        }
        membership.session = Some(session.clone());
        let session_id = membership.id;
        match posted {
            Some(posted) => self.dispatch(*posted),
            None if self.route == Route::Get => self.open_get_stream(session.stream),
            None => {
                tracing::debug!(session = session.stream, "the client ends its session");
                self.ask(StoreOp::End { session: session_id }, Then::SessionEnded);
                Ok(())
            }
        }
    }

    /// Makes up a new session for this request's principal, and returns the operation that stores it.
    pub(in crate::server) fn mint(&mut self, generation: Generation, initialized: Option<Update>) -> StoreOp {
        let id = SessionId(u128::from(self.server.random()) << 64 | u128::from(self.server.random()));
        let principal = self.principal.as_ref().map(|principal| principal.name.clone());
        let mut session = Session {
            principal,
            generation,
            version: None,
            capabilities: None,
            topics: Topics::default(),
            log_level: None,
            is_congested: false,
            stream: self.server.random(),
        };
        initialized.into_iter().for_each(|change| session.update(change));
        // The id is a secret, so logs call a session by the number of its stream.
        tracing::debug!(session = session.stream, %generation, principal = ?session.principal, "a session begins");
        self.membership =
            Some(Box::new(Membership { id, session: Some(session.clone()), addresses: SmallVec::new() }));
        StoreOp::Create { session: id, record: session, holder: self.holder() }
    }

    pub(in crate::server) fn session(&self) -> Option<(SessionId, &Session)> {
        self.membership.as_ref().and_then(|membership| Some((membership.id, membership.session.as_ref()?)))
    }

    /// Has the store push here whatever is sent to `address`, until the exchange ends.
    pub(in crate::server) fn subscribe(&mut self, address: Address, then: Then) {
        if let Some(membership) = &mut self.membership {
            membership.addresses.push(address);
            let session = membership.id;
            self.ask(StoreOp::Subscribe { session, address }, then);
        }
    }

    /// A store that is down must not look like a lost session, or every client would start a new one.
    pub(in crate::server) fn require(reply: &StoreReply) -> Checked {
        match reply {
            StoreReply::NotFound => Err(Refusal::no_session()),
            StoreReply::Full => Err(Refusal::unavailable("The server has too many sessions (max_sessions)")),
            StoreReply::Unavailable => Err(Refusal::unavailable("The server's store is unavailable")),
            StoreReply::NoSuchEvent => {
                Err(Refusal::invalid("The stream cannot be resumed from this Last-Event-ID"))
            }
            _ => Ok(()),
        }
    }
}
