//! Does what an exchange asks for: its calls, its trips to the store and its timers.

use std::net::IpAddr;
use std::sync::Arc;
use std::task::{Context, Poll};

use smallvec::SmallVec;
use tracing::Span;

use super::Service;
use super::lifecycle::Watch;
use crate::driver::alarm::Alarm;
use crate::host::BoxFuture;
use crate::router::Job;
use crate::server::permit::Permit;
use crate::server::store::{Answer, Inbox, StoreReply};
use crate::server::{AuthError, Authenticator, Exchange, Output, Principal, Shutdown};
use crate::text::Printable;
use crate::time::Now;
use crate::unblock::{caught, unblock};

pub(super) struct Work {
    pub service: Service,
    pub exchange: Box<Exchange>,
    pub span: Span,
    /// `None` while its connection keeps watch for it.
    pub watch: Option<Watch>,
    jobs: SmallVec<[Job; 1]>,
    verdict: Option<BoxFuture<Option<Result<Principal, AuthError>>>>,
    #[cfg(feature = "oauth")]
    keys: Option<crate::server::oauth::KeyWait>,
    reply: Option<BoxFuture<StoreReply>>,
    inbox: Option<Inbox>,
    alarm: Alarm,
    phase: Option<Shutdown>,
    /// The exchange has yet to hear of [`Shutdown::Drained`]. The last answers may still be in its inbox.
    owes_drained: bool,
    busy: Option<Permit>,
}

impl Work {
    pub(super) fn new(service: &Service, head: http::request::Parts, peer: Option<IpAddr>) -> Self {
        let (verb, path, empty) = (head.method.as_str(), Printable(head.uri.path()), tracing::field::Empty);
        let span = tracing::info_span!("request", verb, %path, ?peer, method = empty, principal = empty);
        let exchange =
            span.in_scope(|| Box::new(service.0.server.exchange(head, peer, service.0.host.now())));
        Self::of(service, exchange, span)
    }

    pub(super) fn of(service: &Service, exchange: Box<Exchange>, span: Span) -> Self {
        let (jobs, alarm, service) = (SmallVec::new(), Alarm::default(), service.clone());
        Self {
            service,
            exchange,
            span,
            watch: None,
            jobs,
            verdict: None,
            #[cfg(feature = "oauth")]
            keys: None,
            reply: None,
            inbox: None,
            alarm,
            phase: None,
            owes_drained: false,
            busy: None,
        }
    }

    /// Gives the exchange an input, which comes after any news of a shutdown.
    pub(super) fn input(&mut self, input: impl FnOnce(&mut Exchange, Now)) -> Now {
        let (now, _span) = (self.service.0.host.now(), self.span.enter());
        if let Some(phase) = self.service.0.lifecycle.phase().filter(|&phase| Some(phase) > self.phase) {
            (self.phase, self.owes_drained) = (Some(phase), phase == Shutdown::Drained);
            self.exchange.handle_shutdown(if self.owes_drained { Shutdown::Draining } else { phase }, now);
        }
        input(&mut self.exchange, now);
        now
    }

    /// Does all that can be done now.
    pub(super) fn advance(&mut self, cx: &mut Context<'_>) {
        let span = self.span.clone();
        let (now, _span) = (self.input(|_, _| {}), span.enter());
        // Whether there was room for notifications when the jobs last had a turn.
        let mut had_room = None;
        loop {
            if self.obey(now) {
                had_room = None;
            }
            #[cfg(feature = "oauth")]
            if self.keys.take_if(|wait| std::pin::Pin::new(wait).poll(cx).is_ready()).is_some() {
                self.exchange.handle_keys(now);
                continue;
            }
            let has_room = self.exchange.wants_messages();
            if let Some(verdict) = &mut self.verdict
                && let Poll::Ready(verdict) =
                    caught(|| verdict.as_mut().poll(cx)).unwrap_or(Poll::Ready(None))
            {
                self.verdict = None;
                self.exchange.handle_authenticated(verdict.unwrap_or(Err(AuthError::Unavailable)), now);
            } else if let Some(reply) = &mut self.reply
                && let Poll::Ready(reply) = reply.as_mut().poll(cx)
            {
                self.reply = None;
                self.exchange.handle_store(reply, now);
            } else if let Some(inbox) = self.inbox.as_ref().filter(|_| self.exchange.wants_pushes())
                && let pushes = inbox.take(cx.waker())
                && !pushes.is_empty()
            {
                pushes.into_iter().for_each(|push| self.exchange.handle_push(push, now));
            } else if self.reply.is_none() && std::mem::take(&mut self.owes_drained) {
                self.exchange.handle_shutdown(Shutdown::Drained, now);
            } else if had_room < Some(has_room) && !self.jobs.is_empty() {
                had_room = Some(has_room);
                let exchange = &mut self.exchange;
                self.jobs.retain(|job| {
                    job.poll(cx, has_room, |message| exchange.handle_message(message, now)).is_pending()
                });
            } else {
                return;
            }
        }
    }

    /// Carries out the exchange's outputs, and says whether a call was among them.
    pub(super) fn obey(&mut self, now: Now) -> bool {
        let shared = &*self.service.0;
        let mut has_new_call = false;
        while let Some(output) = self.exchange.poll() {
            match output {
                Output::Call(call) => {
                    self.span.record("method", call.method());
                    self.span.record("principal", call.principal().map(|principal| &*principal.name));
                    tracing::debug!(id = ?call.id(), tool = call.params().text("name").as_deref(), "a call begins");
                    self.busy = self.busy.take().or_else(|| shared.busy.take());
                    self.jobs.push(Job::start(&*shared.handler, call, Arc::clone(&shared.host)));
                    has_new_call = true;
                }
                #[cfg(feature = "oauth")]
                Output::FetchKeys(fetch) => self.service.fetch_keys(fetch),
                #[cfg(feature = "oauth")]
                Output::AwaitKeys(wait) => self.keys = Some(wait),
                Output::Cancel(key) => self.jobs.retain(|job| job.key() != key),
                Output::Notification(notification) => drop(caught(|| shared.handler.notified(*notification))),
                Output::Store(op) => {
                    match shared.store.execute(op, self.inbox.get_or_insert_default(), now) {
                        Answer::Now(reply) => self.exchange.handle_store(reply, now),
                        Answer::Later(reply) => self.reply = Some(reply),
                    }
                }
                Output::Authenticate(Authenticator::Async(check), head) => {
                    self.verdict = Some(Box::pin(async move { Some(check(head).await) }));
                }
                Output::Authenticate(Authenticator::Blocking(check), head) => {
                    self.verdict = Some(Box::pin(unblock(&*shared.host, move || check(&head))));
                }
            }
        }
        has_new_call
    }

    /// Arranges to be woken by a deadline or a shutdown. `Ready` means that one has come already.
    pub(super) fn poll_news(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.watch.as_mut().is_some_and(|watch| watch.phase(cx.waker()) > self.phase) {
            return Poll::Ready(());
        }
        let Some(deadline) = self.exchange.deadline() else { return Poll::Pending };
        self.alarm.poll_until(deadline, &*self.service.0.host, cx).map(|()| {
            self.input(Exchange::handle_timeout);
        })
    }

    /// A host drops a task that it cannot run. Its calls must still end, and the store must hear that it has left.
    pub(super) fn cut_off(&mut self) {
        if self.exchange.is_done() {
            return;
        }
        let now = self.input(|exchange, now| exchange.handle_shutdown(Shutdown::Now, now));
        self.obey(now);
        while self.reply.take().is_some() {
            self.exchange.handle_store(StoreReply::Unavailable, now);
            self.obey(now);
        }
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        self.cut_off();
    }
}
