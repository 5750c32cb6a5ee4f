use std::time::Duration;

use super::SettingError;
use crate::http1::MAX_HEAD;
use crate::jsonrpc::MAX_DEPTH;

/// A server's bounds on time and size. Past one comes a quick refusal, and all else goes on working.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ServerLimits {
    /// A request's body, or a line on stdio, in bytes. 4 MiB.
    pub max_body: usize,
    /// A request's head, in bytes. 64 KiB.
    pub max_head: usize,
    /// How deep a request's JSON may nest. 128.
    pub max_depth: u8,
    /// Members of a batch. 100.
    pub max_batch: usize,
    /// Connections, and so also long-lived streams. 16,384.
    pub max_connections: usize,
    /// Running calls. 16,384.
    pub max_calls: usize,
    /// Sessions. When there are so many, whoever holds most loses the one idle for longest. 100,000.
    pub max_sessions: usize,
    /// Resources that one session or listener subscribes to. 1,000.
    pub max_subscriptions: usize,
    /// The capabilities that a session keeps of its client, in bytes. 8 KiB.
    pub max_capabilities: usize,
    /// Rounds of input in one call. 16.
    pub max_input_rounds: u32,
    /// One session's replay log, in bytes, and no more than a sixteenth of `max_total_log`. 4 MiB.
    pub max_session_log: usize,
    /// All replay logs together, in bytes. Each sixteenth of the sessions shares a sixteenth of it. 256 MiB.
    pub max_total_log: usize,
    /// Broadcasts that a stream has not yet sent, in bytes. Past it, the stream is closed. 1 MiB.
    pub max_unsent_broadcasts: usize,
    /// Answers that an HTTP+SSE stream has not yet sent, in bytes. Past it, its session takes no new calls. 64 MiB.
    pub max_unsent_answers: usize,
    /// The time to send a request's head. 10 s.
    pub head_timeout: Duration,
    /// The time from its head until it has been admitted and its body has come. 60 s.
    pub body_timeout: Duration,
    /// How long a connection may be idle, or take nothing of what is written to it. 120 s.
    pub idle_timeout: Duration,
    /// How long a session lives with no call running and no stream open. 1 hour.
    pub session_life: Duration,
    /// How long a client has for one round of input, which is also the life of a `requestState`. 10 minutes.
    pub input_timeout: Duration,
    /// How long calls may go on once a stdio client has closed its end. 5 s.
    pub stdio_grace: Duration,
    /// How long an event can be replayed. 5 minutes.
    pub log_life: Duration,
    /// How long a call may be silent before its answer becomes a stream. 1 s.
    pub stream_after: Duration,
    /// How often a quiet stream gets a comment, so that proxies keep it. 15 s.
    pub keep_alive: Duration,
    /// How long clients are told to wait before they resume a stream. 1 s.
    pub retry: Duration,
}

impl Default for ServerLimits {
    fn default() -> Self {
        let seconds = Duration::from_secs;
        Self {
            max_body: 4 << 20,
            max_head: MAX_HEAD,
            max_depth: MAX_DEPTH,
            max_batch: 100,
            max_connections: 16_384,
            max_calls: 16_384,
            max_sessions: 100_000,
            max_subscriptions: 1_000,
            max_capabilities: 8 << 10,
            max_input_rounds: 16,
            max_session_log: 4 << 20,
            max_total_log: 256 << 20,
            max_unsent_broadcasts: 1 << 20,
            max_unsent_answers: 64 << 20,
            head_timeout: seconds(10),
            body_timeout: seconds(60),
            idle_timeout: seconds(120),
            session_life: seconds(3600),
            input_timeout: seconds(600),
            stdio_grace: seconds(5),
            log_life: seconds(300),
            stream_after: seconds(1),
            keep_alive: seconds(15),
            retry: seconds(1),
        }
    }
}

impl ServerLimits {
    /// Refuses the zeros with which nothing could be served.
    pub(super) fn check(&self) -> Result<(), SettingError> {
        let zeros = [
            ("limits.max_body", self.max_body == 0),
            ("limits.max_head", self.max_head == 0),
            ("limits.max_depth", self.max_depth == 0),
            ("limits.max_connections", self.max_connections == 0),
            ("limits.max_calls", self.max_calls == 0),
            ("limits.max_sessions", self.max_sessions == 0),
            ("limits.max_unsent_broadcasts", self.max_unsent_broadcasts == 0),
            ("limits.head_timeout", self.head_timeout.is_zero()),
            ("limits.body_timeout", self.body_timeout.is_zero()),
            ("limits.idle_timeout", self.idle_timeout.is_zero()),
            ("limits.session_life", self.session_life.is_zero()),
            ("limits.input_timeout", self.input_timeout.is_zero()),
            ("limits.keep_alive", self.keep_alive.is_zero()),
        ];
        let zero = zeros.into_iter().find(|&(_, is_zero)| is_zero);
        zero.map_or(Ok(()), |(setting, _)| Err(SettingError::new(setting, "it must be more than zero")))
    }
}
