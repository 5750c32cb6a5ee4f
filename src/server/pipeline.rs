//! The order of the stages. A request stops at the first that refuses it.
//!
//! All transports and every generation go through these same lines. Where a stage needs the store, the
//! pipeline breaks off, and [`Then`] says where it goes on.

use std::sync::Arc;

use bytes::Bytes;
use http::{Method, StatusCode};

use super::exchange::Stage;
use super::refusal::{Checked, Refusal};
use super::stages::accept::Accept;
use super::stages::body::Posted;
use super::stages::route::{Route, sessions_in};
use super::stages::{body, cors, era, health, origin, rate};
use super::store::{Address, Event, SessionId, StoreReply};
use super::{AuthError, Exchange, Message, Output, Principal};
use crate::buffer::Gather;

/// What follows from an answer of the store.
pub(super) enum Then {
    Nothing,
    /// A failure to authenticate has been counted.
    Refuse(Box<Refusal>),
    RequestCounted,
    MessagesCounted(Box<Posted>),
    /// The session has been looked up, for these messages or for a GET or DELETE.
    Joined(Option<Box<Posted>>),
    /// What this answer promises has been stored.
    Answer(Message),
    /// This event is in the replay log, so its id can be given out.
    Logged(Event),
    /// A long-lived stream has what it needs to begin.
    Follow,
    /// The cursor of this GET stream has been checked, so it may displace an older one.
    TakeOver(u64),
    /// It has, and begins with what that check replied.
    TakenOver(Box<StoreReply>),
    /// Any other step towards a long-lived stream.
    Prepared,
    SessionEnded,
    EndStream,
}

impl Exchange {
    /// Stages 1 to 5.
    pub(super) fn enter(&mut self) -> Checked {
        let (settings, head) = (&*self.server.0, &*self.head);
        if health::is_asked(head) {
            self.response.json(StatusCode::OK, health::answer());
            return self.finish();
        }
        if let Some(listed) = origin::check(&settings.origins, head)? {
            cors::allow(listed, head, &mut self.response.headers);
        }
        if head.method == Method::OPTIONS {
            self.response.empty(StatusCode::NO_CONTENT);
            return self.finish();
        }
        #[cfg(feature = "oauth")]
        if let Some(guard) = &settings.credentials.oauth
            && let Some(document) = guard.places.document_at(head.uri.path())
        {
            if head.method != Method::GET {
                let refusal = Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "Metadata is read with GET");
                return Err(refusal.with(http::header::ALLOW, http::HeaderValue::from_static("GET")));
            }
            self.response.json(StatusCode::OK, document.into());
            return self.finish();
        }
        self.route = settings.paths.route(head, settings.has_sessions)?;
        let verdict = settings.credentials.check(&head.headers);
        #[cfg(feature = "oauth")]
        if verdict.is_err()
            && let Some(checked) = self.check_jwt(true)
        {
            return checked;
        }
        match (verdict, &self.server.0.credentials.authenticator) {
            (Err(_), Some(authenticator)) => {
                self.outputs.push_back(Output::Authenticate(authenticator.clone(), Arc::clone(&self.head)));
                self.stage = Stage::Authenticating;
                Ok(())
            }
            (verdict, _) => self.authenticated(verdict),
        }
    }

    /// Stage 6.
    pub(super) fn authenticated(&mut self, verdict: Result<Option<Arc<Principal>>, AuthError>) -> Checked {
        self.stage = Stage::Asking;
        let has_expired =
            |principal: &Principal| principal.expiry.is_some_and(|expiry| expiry <= self.now.wall);
        let error = match verdict {
            Ok(principal) if !principal.as_deref().is_some_and(has_expired) => {
                self.principal = principal;
                let Some(count) = self.count_request() else { return self.admitted() };
                self.ask(count, Then::RequestCounted);
                return Ok(());
            }
            Ok(_) => AuthError::Denied,
            Err(error) => error,
        };
        let refusal = self.unauthenticated(error);
        let Some(count) = self.count_failure().filter(|_| error == AuthError::Denied) else {
            return Err(refusal);
        };
        self.ask(count, Then::Refuse(refusal));
        Ok(())
    }

    /// Stage 7, as far as the head goes. A request without a body goes straight on to stages 8 and 10.
    fn admitted(&mut self) -> Checked {
        let (basic, _) = self.server.0.credentials.terms(self.route);
        if self.principal.as_ref().is_some_and(|principal| !principal.has_scopes(basic)) {
            return Err(self.lacks_scopes(basic));
        }
        body::refuse_repeated_headers(&self.head.headers, &self.server.0.credentials)?;
        if self.route == Route::SsePost && sessions_in(&self.head.uri).nth(1).is_some() {
            return Err(Refusal::invalid("The parameter sessionId is repeated"));
        }
        self.accept = Accept::negotiate(&self.head.headers, self.route)?;
        if matches!(self.route, Route::Post | Route::SsePost) {
            body::check_head(&self.head.headers, self.server.0.limits.max_body)?;
            self.stage = Stage::Reading(Gather::default());
            return Ok(());
        }
        era::check_bodiless(&self.head.headers, self.route)?;
        self.outlives_connection = self.route == Route::Delete;
        if self.route == Route::SseStream { self.open_channel() } else { self.join(None) }
    }

    pub(super) fn read(&mut self, chunk: Bytes) -> Checked {
        let Stage::Reading(gathered) = &mut self.stage else { return Ok(()) };
        body::check_size(gathered.len() + chunk.len(), self.server.0.limits.max_body)?;
        gathered.push(chunk);
        Ok(())
    }

    /// Stages 7 to 9.
    pub(super) fn received(&mut self, text: &Bytes, pipe: Option<SessionId>) -> Checked {
        self.stage = Stage::Asking;
        let mut posted = Posted { pipe, ..body::parse(text, &self.server.0.limits)? };
        era::check(&mut posted, &self.head.headers, self.route, &mut self.response.version)?;
        self.outlives_connection = !posted.is_modern && pipe.is_none();
        let Some(count) = self.count_messages(&posted) else { return self.counted(posted) };
        self.ask(count, Then::MessagesCounted(Box::new(posted)));
        Ok(())
    }

    /// Stages 10 and 11.
    fn counted(&mut self, posted: Posted) -> Checked {
        let is_stateless = posted.is_modern || posted.initialize().is_some() || !self.server.0.has_sessions;
        if is_stateless && self.route == Route::Post {
            self.dispatch(posted)
        } else {
            self.join(Some(Box::new(posted)))
        }
    }

    pub(super) fn stored(&mut self, then: Then, reply: StoreReply) -> Checked {
        match then {
            Then::Nothing => {}
            Then::Logged(event) => self.write_event(&event),
            Then::EndStream => self.response.end(),
            _ if matches!(self.stage, Stage::Over) => {}
            Then::Refuse(refusal) => return rate::check(&reply).and(Err(refusal)),
            Then::RequestCounted => return rate::check(&reply).and_then(|()| self.admitted()),
            Then::MessagesCounted(posted) => {
                rate::check(&reply).map_err(|refusal| refusal.about(posted.id()))?;
                return self.counted(*posted);
            }
            Then::Joined(posted) => return self.joined(reply, posted),
            Then::Answer(message) => return self.answer_stored(&reply, message),
            Then::Prepared => return Self::require(&reply),
            Then::Follow => return self.begin_following(reply),
            Then::TakeOver(stream) => {
                Self::require(&reply)?;
                self.subscribe(Address::Reader(stream), Then::TakenOver(Box::new(reply)));
            }
            Then::TakenOver(start) => {
                Self::require(&reply)?;
                // It may have subscribed to a resource since this request looked it up.
                if let (StoreReply::Session(session), Some(membership)) = (reply, &mut self.membership) {
                    membership.session = Some(session);
                }
                return self.begin_following(*start);
            }
            Then::SessionEnded => {
                Self::require(&reply)?;
                self.response.empty(StatusCode::NO_CONTENT);
                return self.finish();
            }
        }
        Ok(())
    }
}
