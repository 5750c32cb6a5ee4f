use crate::jsonrpc::{Json, Notification, Object};
use crate::protocol::{Change, Level, method};

open_struct! {
    /// How far a call has come.
    pub struct Progress {
        /// The work done, in any unit.
        required progress: f64 = "progress",
        /// All the work, if that is known.
        optional total: f64 = "total",
        /// What is going on.
        optional message: String = "message",
        /// What the request asked its progress to be called.
        optional token: Json = "progressToken",
    }
}

impl Progress {
    /// A report of this much work done.
    pub fn new(progress: impl Into<f64>) -> Self {
        Self { progress: progress.into(), ..Self::default() }
    }

    /// Says how much work there is in all.
    #[must_use]
    pub fn of(self, total: impl Into<f64>) -> Self {
        Self { total: Some(total.into()), ..self }
    }

    /// Says what is going on.
    #[must_use]
    pub fn saying(self, message: impl Into<String>) -> Self {
        Self { message: Some(message.into()), ..self }
    }
}

open_struct! {
    /// A message of the server's log.
    pub struct LogMessage {
        /// How severe it is.
        lenient level: Level = "level",
        /// The part of the server that wrote it.
        optional logger: String = "logger",
        /// The message: a string, or any other value.
        defaulted data: Json = "data" or null,
    }
}

impl LogMessage {
    /// The log message that a notification carries, if it does.
    pub fn carried_by(notification: &Notification) -> Option<Self> {
        (notification.method == method::LOG).then(|| notification.params.as_json().decode().ok())?
    }
}

open_struct! {
    /// The parameters of `notifications/cancelled`.
    pub struct Cancellation {
        /// The request that is withdrawn.
        optional request_id: Json = "requestId",
        /// Why.
        optional reason: String = "reason",
    }
}

open_struct! {
    /// Which changes a listener wants, or has been granted. A list of [`Change`]s collects into one.
    pub struct Filter {
        /// [`Change::Tools`].
        lenient tools: bool = "toolsListChanged",
        /// [`Change::Prompts`].
        lenient prompts: bool = "promptsListChanged",
        /// [`Change::Resources`].
        lenient resources: bool = "resourcesListChanged",
        /// The URI of each [`Change::Resource`].
        optional uris: Vec<String> = "resourceSubscriptions",
    }
}

impl Filter {
    /// Every change that it names.
    pub fn changes(&self) -> impl Iterator<Item = Change> {
        let lists = Change::LISTS.into_iter().zip([self.tools, self.prompts, self.resources]);
        let lists = lists.filter(|(_, is_wanted)| *is_wanted == Some(true)).map(|(list, _)| list);
        lists.chain(self.uris.iter().flatten().map(Change::resource))
    }
}

impl FromIterator<Change> for Filter {
    fn from_iter<I: IntoIterator<Item = Change>>(changes: I) -> Self {
        let mut filter = Self::default();
        for change in changes {
            match change {
                Change::Tools => filter.tools = Some(true),
                Change::Prompts => filter.prompts = Some(true),
                Change::Resources => filter.resources = Some(true),
                Change::Resource(uri) => filter.uris.get_or_insert_default().push(uri.to_string()),
            }
        }
        filter
    }
}

open_struct! {
    /// The parameters of `subscriptions/listen`, and of its acknowledgement.
    pub struct ListenParams {
        /// What is wanted, or granted.
        required filter: Filter = "notifications",
    }
}

impl ListenParams {
    /// Its decoder is large, and this way it is compiled once.
    #[inline(never)]
    pub(crate) fn of(params: &Object) -> serde_json::Result<Self> {
        params.as_json().decode()
    }
}
