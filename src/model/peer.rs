use crate::jsonrpc::Json;
use crate::protocol::{Generation, Version};

open_struct! {
    /// The software at one end, as it describes itself.
    pub struct Implementation {
        /// Its name.
        defaulted name: String = "name",
        /// Its version.
        defaulted version: String = "version",
        /// A name to show to people.
        optional title: String = "title",
    }
}

impl Implementation {
    /// Describes a program by its name and version.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        Self { name: name.into(), version: version.into(), ..Self::default() }
    }
}

/// What negotiation found out about a server, in any generation.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Server {
    /// How messages travel.
    pub generation: Generation,
    /// The revision that was agreed on.
    pub version: Version,
    /// The server's name and version, if it gave them.
    pub info: Option<Implementation>,
    /// What it offers.
    pub capabilities: Json,
    /// Its advice to a model on how to use it.
    pub instructions: Option<String>,
}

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
