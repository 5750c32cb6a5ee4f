use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::method;
use crate::jsonrpc::Notification;

/// How severe a log message is. Graver ones compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Detail for finding faults.
    Debug,
    /// Normal operation.
    Info,
    /// Normal, but worth noticing.
    Notice,
    /// Something may go wrong.
    Warning,
    /// An operation has failed.
    Error,
    /// A component has failed.
    Critical,
    /// Someone must act now.
    Alert,
    /// The system is unusable.
    Emergency,
}

/// Something of the server's that has changed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Change {
    /// The list of its tools.
    Tools,
    /// The list of its prompts.
    Prompts,
    /// The list of its resources, or of their templates.
    Resources,
    /// The contents of the resource with this URI.
    Resource(Arc<str>),
}

impl Change {
    /// The changes of lists.
    pub const LISTS: [Self; 3] = [Self::Tools, Self::Prompts, Self::Resources];

    /// An update of the resource with this URI.
    pub fn resource(uri: impl AsRef<str>) -> Self {
        Self::Resource(uri.as_ref().into())
    }

    /// The change that a notification announces, if it does.
    pub fn announced_by(Notification { method, params }: &Notification) -> Option<Self> {
        match &**method {
            method::RESOURCE_UPDATED => params.text("uri").map(Self::resource),
            _ => Self::LISTS.into_iter().find(|list| list.method() == method),
        }
    }

    /// The method of the notification that announces it.
    pub fn method(&self) -> &'static str {
        match self {
            Self::Tools => "notifications/tools/list_changed",
            Self::Prompts => "notifications/prompts/list_changed",
            Self::Resources => "notifications/resources/list_changed",
            Self::Resource(_) => method::RESOURCE_UPDATED,
        }
    }
}
