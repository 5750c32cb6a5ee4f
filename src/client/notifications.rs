//! Gives each of the server's notifications to the part of the client that it concerns.

use super::calls::Goal;
use super::{CallId, Client, Event, Timer};
use crate::jsonrpc::{Id, Notification, Object};
use crate::model::ListenParams;
use crate::protocol::{Change, meta, method};

impl Client {
    /// Hands on a notification, which came on the stream of `carrier` if that is a call.
    pub(super) fn notified(&mut self, carrier: Option<CallId>, notification: Notification) {
        if notification.method == method::PROGRESS {
            return self.progressed(&notification.params).unwrap_or_default();
        }
        // On stdio, where all share one stream, a listen's notifications name it.
        let named =
            || Id::new(notification.params.object(meta::KEY)?.get(meta::SUBSCRIPTION_ID)?)?.to_number();
        let carrier = carrier.or_else(|| self.attempts.get(&named()?).copied());
        let (call, goal) =
            carrier.and_then(|id| self.calls.get(&id).map(|call| (call.owner(id), call.goal))).unzip();
        let subscription =
            if let Some(Goal::Listen(subscription)) = goal { Some(subscription) } else { None };
        if notification.method == method::LISTEN_ACKNOWLEDGED
            && carrier.is_some_and(|id| self.acknowledged(id))
            && let Some(subscription) = subscription
        {
            let granted = ListenParams::of(&notification.params).unwrap_or_default().filter;
            return self.go_live(subscription, granted);
        } else if notification.method == method::CANCELLED
            && let Some(id) = notification.params.get("requestId").and_then(Id::new)
        {
            // This may end the call, and nothing names a call after its `Done`.
            self.emit(Event::Notification { call: call.flatten(), notification });
            return self.cancelled(&id);
        }
        Change::announced_by(&notification)
            .into_iter()
            .for_each(|change| self.changed(&change, subscription));
        self.emit(Event::Notification { call: call.flatten(), notification });
    }

    /// From here on, silence is what a listen expects. False if that is no news.
    fn acknowledged(&mut self, id: CallId) -> bool {
        let attempt = self
            .calls
            .get_mut(&id)
            .filter(|call| call.method == method::LISTEN)
            .and_then(|call| call.attempt());
        let is_news = attempt.is_some_and(|attempt| !std::mem::replace(&mut attempt.is_listening, true));
        if is_news {
            self.timers.clear(Timer::Call(id));
        }
        is_news
    }

    /// A modern server can only end a listen this way, and a legacy one only take back a request of its own.
    fn cancelled(&mut self, request: &Id) {
        let listen = request.to_number().and_then(|number| self.attempts.get(&number).copied());
        match listen.filter(|id| self.is_modern() && self.calls[id].method == method::LISTEN) {
            Some(id) => self.finish(id, Ok(Object::builder().text("resultType", "complete").finish())),
            None => self.request_withdrawn(request),
        }
    }

    fn progressed(&mut self, params: &Object) -> Option<()> {
        let token = Id::new(params.get(meta::PROGRESS_TOKEN)?)?.to_number()?;
        let id = *self.attempts.get(&token)?;
        let call = self.calls.get(&id).filter(|call| call.options.wants_progress)?.owner(id)?;
        if self.timers.clear(Timer::Call(id)) {
            self.restart_clock(id);
        }
        self.emit(Event::Progress { call, progress: params.as_json().decode().ok()? });
        Some(())
    }
}
