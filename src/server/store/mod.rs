//! Whatever requests share: sessions, replay logs, rate counters, and the messages between exchanges.
//!
//! An exchange asks with a [`StoreOp`], one at a time, and gets a [`StoreReply`], at once or later. Some
//! operations subscribe it, and the store then puts a [`Push`] into its [`Inbox`] when something happens.

mod broadcasts;
mod inbox;
mod memory;
mod topics;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderValue;
use smallvec::SmallVec;

pub use self::broadcasts::Broadcasts;
pub use self::inbox::Inbox;
pub use self::memory::MemoryStore;
pub use self::topics::{Topic, Topics};
use super::{Rate, ServerLimits};
use crate::host::BoxFuture;
use crate::jsonrpc::{Id, Response};
use crate::protocol::{Change, Generation, Level, Version};
use crate::time::Now;

/// Where a server keeps what its requests share.
pub trait Store: Send + Sync + 'static {
    /// Does `op` for the exchange that owns `inbox`.
    fn execute(&self, op: StoreOp, inbox: &Inbox, now: Now) -> Answer;

    /// Is told the limits of the server that it serves, before any operation.
    fn configure(&self, _limits: &ServerLimits) {}

    /// A random secret that all replicas on this store have, to seal `requestState` with unless they are given a key.
    fn secret(&self) -> Option<[u8; 32]> {
        None
    }
}

/// A store's reply, now or later.
pub enum Answer {
    /// On the spot.
    Now(StoreReply),
    /// When this future ends. It must end, with [`StoreReply::Unavailable`] if need be. A server that is cut off drops
    /// it unpolled, so the operation should not depend on it.
    Later(BoxFuture<StoreReply>),
}

impl fmt::Debug for Answer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::Now(reply) = self { reply.fmt(out) } else { out.write_str("Later") }
    }
}

/// The secret name of a session.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionId(pub u128);

impl SessionId {
    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        let is_ours = text.len() == 32 && text.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        let digit = |byte: u8| u128::from(if byte <= b'9' { byte - b'0' } else { byte - b'a' + 10 });
        is_ours.then(|| Self(text.iter().fold(0, |id, &byte| id << 4 | digit(byte))))
    }

    /// The id as clients see it.
    pub fn to_hex(self) -> String {
        format!("{:032x}", self.0)
    }

    pub(super) fn to_header(self) -> HeaderValue {
        let mut value = HeaderValue::try_from(self.to_hex()).expect("hex is a valid header value");
        value.set_sensitive(true);
        value
    }
}

impl fmt::Debug for SessionId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("SessionId")
    }
}

/// What is kept of a legacy session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Session {
    /// The name of the principal that it belongs to.
    pub principal: Option<Arc<str>>,
    /// The transport that it belongs to.
    pub generation: Generation,
    /// `None` until an HTTP+SSE client has sent `initialize`.
    pub version: Option<Version>,
    /// What the client declared in `initialize`, as JSON, unless that was nothing.
    pub capabilities: Option<Arc<str>>,
    /// The resources whose updates it has subscribed to.
    pub topics: Topics,
    /// The lowest level of log message that the client has asked for.
    pub log_level: Option<Level>,
    /// The reader of its HTTP+SSE stream is too far behind for it to take new calls.
    pub is_congested: bool,
    /// The number of its GET stream.
    pub stream: u64,
}

impl Session {
    /// Makes a change.
    pub fn update(&mut self, change: Update) {
        match change {
            Update::Initialized(version, capabilities) => {
                (self.version, self.capabilities) = (Some(version), capabilities);
            }
            Update::Subscribed(topic) => self.topics.insert(topic),
            Update::Unsubscribed(topic) => self.topics.remove(topic),
            Update::LogLevel(level) => self.log_level = Some(level),
            Update::Congested(is_congested) => self.is_congested = is_congested,
        }
    }
}

/// A change to a [`Session`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Update {
    /// [`Session::version`] and [`Session::capabilities`].
    Initialized(Version, Option<Arc<str>>),
    /// One more of [`Session::topics`].
    Subscribed(Topic),
    /// One fewer.
    Unsubscribed(Topic),
    /// [`Session::log_level`].
    LogLevel(Level),
    /// [`Session::is_congested`].
    Congested(bool),
}

/// A place within a session that pushes are sent to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Address {
    /// Whoever runs a request with an id of this hash.
    Request(u64),
    /// Whoever writes the stream with this number.
    Writer(u64),
    /// Whoever reads it. A new subscriber gets it to itself: the one before is pushed [`Push::Displaced`], and
    /// the writer [`Push::Resumed`]. When the subscriber leaves, the writer is pushed [`Push::ReaderLeft`].
    Reader(u64),
}

impl Address {
    /// The first and the last of all addresses, in their order.
    pub const ALL: (Self, Self) = (Self::Request(0), Self::Reader(u64::MAX));

    /// The hash is FNV-1a, which is the same in every build, as replicas need it to be.
    pub(super) fn of_request(id: &Id) -> Self {
        let (is_text, value) = id.value();
        let bytes = [u8::from(is_text)].into_iter().chain(value.bytes());
        Self::Request(
            bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
                (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
            }),
        )
    }
}

/// One message on the stream of a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The stream's number.
    pub stream: u64,
    /// Its place in the stream, counted from 0.
    pub seq: u64,
    /// The JSON-RPC message, or nothing if the event only marks a place.
    pub message: Bytes,
    /// The stream ends with it.
    pub is_last: bool,
    /// Its writer waits for a [`Push::Receipt`].
    pub wants_receipt: bool,
}

/// What an exchange asks of the store. The reply is [`StoreReply::Done`] unless it says otherwise here. For a
/// session that does not exist it is [`StoreReply::NotFound`], though a store need not look before it
/// subscribes a request or a writer, or lets anyone leave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoreOp {
    /// Keeps a new session, or replies [`StoreReply::Full`].
    Create {
        /// Its id.
        session: SessionId,
        /// What to keep.
        record: Session,
        /// The principal or address whose share of the sessions it counts against.
        holder: String,
    },
    /// Replies with [`StoreReply::Session`], starts its idle time anew, and subscribes. A session with any
    /// subscriber is not idle.
    ///
    /// An HTTP+SSE session lives as long as its stream. A store that outlives processes must end one whose reader's
    /// process has died, and push [`Push::Lagged`] to a reader if a process dies that runs one of its requests.
    Join {
        /// The session.
        session: SessionId,
        /// It is not found unless it belongs to this principal.
        principal: Option<Arc<str>>,
        /// Nor unless it belongs to this transport.
        generation: Generation,
        /// The requests to subscribe to. The exchange leaves them unless the session is not found.
        addresses: SmallVec<[Address; 2]>,
    },
    /// Changes a session, and pushes [`Push::Updated`] to the reader of its own stream, or else replies
    /// [`StoreReply::TooManyTopics`].
    Update {
        /// The session.
        session: SessionId,
        /// What changes.
        change: Update,
    },
    /// Forgets a session and its log, and pushes [`Push::SessionEnded`] to its subscribers.
    End {
        /// The session.
        session: SessionId,
    },
    /// Subscribes to one more address. A reader's reply is [`StoreReply::Session`], as it is then.
    Subscribe {
        /// The session.
        session: SessionId,
        /// The address.
        address: Address,
    },
    /// Ends subscriptions.
    Leave {
        /// The session.
        session: SessionId,
        /// The addresses.
        addresses: SmallVec<[Address; 2]>,
    },
    /// Pushes to the subscribers of an address, if there are any. A [`Push::Event`] must come once and in order: a
    /// store that cannot ensure that ends the session.
    Send {
        /// The session.
        session: SessionId,
        /// The address.
        to: Address,
        /// What to push.
        push: Push,
    },
    /// Adds an event to the session's replay log, and pushes it to its stream's reader.
    Append {
        /// The session.
        session: SessionId,
        /// The event.
        event: Event,
    },
    /// Replies with [`StoreReply::Events`], and in the same step subscribes as the stream's reader. If any
    /// event after the cursor is gone, it does neither and replies [`StoreReply::NoSuchEvent`].
    Resume {
        /// The session.
        session: SessionId,
        /// The stream's number.
        stream: u64,
        /// The last event that the client has.
        after: u64,
    },
    /// Replies with [`StoreReply::Changes`], and in the same step subscribes to broadcasts. It can fail as
    /// `Resume` does.
    Listen {
        /// The last broadcast that the client has, if it resumes.
        after: Option<u64>,
    },
    /// Ends that subscription.
    Unlisten,
    /// Numbers and logs a change, and pushes it to every listener.
    Broadcast(Change),
    /// Counts against a rate, or counts nothing and replies [`StoreReply::RetryAfter`].
    Count {
        /// Whose rate it is.
        key: String,
        /// The rate.
        rate: Rate,
        /// How much to count.
        amount: u32,
    },
}

/// The store's reply to a [`StoreOp`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoreReply {
    /// It is done.
    Done,
    /// The session that was joined or subscribed to.
    Session(Session),
    /// What a stream has had since the cursor.
    Events {
        /// The events, in order.
        events: Vec<Event>,
        /// No more will come.
        is_complete: bool,
    },
    /// Where a listener starts.
    Changes {
        /// The number of the last broadcast before those in `missed`.
        after: u64,
        /// The broadcasts since the cursor, in order.
        missed: Vec<Change>,
    },
    /// The rate is used up for this long.
    RetryAfter(Duration),
    /// There is no such session.
    NotFound,
    /// The cursor is unknown, or an event after it is gone.
    NoSuchEvent,
    /// There is no room for another session.
    Full,
    /// The session has [`max_subscriptions`](ServerLimits::max_subscriptions) topics already.
    TooManyTopics,
    /// The store cannot be reached.
    Unavailable,
}

/// What the store tells a subscriber.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Push {
    /// To a request: the client has cancelled this id.
    Cancel(Id),
    /// To a reader: the next event.
    Event(Event),
    /// To a reader: another has taken over.
    Displaced,
    /// To the reader of a session's own stream: the session has changed.
    Updated(Update),
    /// To a writer: the client has answered a request on its stream.
    Answer(Box<Response>),
    /// To a writer: a reader has taken over.
    Resumed,
    /// To a writer: the reader has taken the event that asked for this.
    Receipt,
    /// To a writer: the reader has gone.
    ReaderLeft,
    /// To every subscriber of a session.
    SessionEnded,
    /// To every listener.
    Change {
        /// The number of the broadcast.
        seq: u64,
        /// What has changed.
        change: Change,
    },
    /// To any subscriber: something may have been missed.
    Lagged,
}
