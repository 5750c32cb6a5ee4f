use std::fmt;
use std::sync::{Arc, Weak};

use super::CallContext;
use crate::host::BoxFuture;
use crate::jsonrpc::{Notification, Object};
use crate::protocol::Change;
use crate::server::{CallError, Offer};

/// Whatever answers a server's requests: a [`Router`](super::Router), or a gateway that takes them raw.
///
/// The server itself answers `server/discover`, `initialize`, `ping`, `logging/setLevel` and
/// subscriptions of both eras, and acts on cancellations.
pub trait Handler: Offer {
    /// Answers one request. The future is dropped if the request is cancelled.
    fn call(&self, call: CallContext) -> BoxFuture<Result<Object, CallError>>;

    /// Takes a notification from a client.
    fn notified(&self, _notification: Notification) {}

    /// Is given the way to a server's listeners, when that server starts.
    fn attach(&self, _notifier: Notifier) {}
}

type Broadcast = dyn Fn(Change) + Send + Sync;

/// Tells a server's listening clients of changes, for as long as that server exists.
#[derive(Clone)]
pub struct Notifier(Weak<Broadcast>);

impl Notifier {
    /// A notifier that calls `broadcast`, which the server keeps.
    pub fn new(broadcast: &Arc<Broadcast>) -> Self {
        Self(Arc::downgrade(broadcast))
    }

    /// Tells every listening client, in every generation. It waits for none of them.
    pub fn notify(&self, change: Change) {
        if let Some(broadcast) = self.0.upgrade() {
            broadcast(change);
        }
    }

    pub(super) fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }
}

impl fmt::Debug for Notifier {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Notifier")
    }
}
