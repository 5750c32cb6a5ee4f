//! The names of MCP's methods, and what follows from each.

use super::Version;

/// Asks a modern server what it speaks.
pub const DISCOVER: &str = "server/discover";
/// Opens a legacy session.
pub const INITIALIZE: &str = "initialize";
/// Completes the legacy handshake.
pub const INITIALIZED: &str = "notifications/initialized";
/// Asks a legacy peer whether it is there.
pub const PING: &str = "ping";
/// Withdraws a request.
pub const CANCELLED: &str = "notifications/cancelled";
/// Reports how far a request has come.
pub const PROGRESS: &str = "notifications/progress";
/// Carries a log message to the client.
pub const LOG: &str = "notifications/message";
/// Lists tools.
pub const LIST_TOOLS: &str = "tools/list";
/// Runs a tool.
pub const CALL_TOOL: &str = "tools/call";
/// Lists prompts.
pub const LIST_PROMPTS: &str = "prompts/list";
/// Fills in a prompt.
pub const GET_PROMPT: &str = "prompts/get";
/// Lists resources.
pub const LIST_RESOURCES: &str = "resources/list";
/// Lists resource templates.
pub const LIST_RESOURCE_TEMPLATES: &str = "resources/templates/list";
/// Reads a resource.
pub const READ_RESOURCE: &str = "resources/read";
/// Asks a legacy server for a resource's updates.
pub const SUBSCRIBE: &str = "resources/subscribe";
/// Undoes [`SUBSCRIBE`].
pub const UNSUBSCRIBE: &str = "resources/unsubscribe";
/// Tells a subscriber that a resource has changed.
pub const RESOURCE_UPDATED: &str = "notifications/resources/updated";
/// Asks a client for something from its user.
pub const ELICIT: &str = "elicitation/create";
/// Asks a client for a message from its model.
pub const CREATE_MESSAGE: &str = "sampling/createMessage";
/// Asks a client for the directories that it works in.
pub const LIST_ROOTS: &str = "roots/list";
/// Tells a legacy server that those have changed.
pub const ROOTS_CHANGED: &str = "notifications/roots/list_changed";
/// Suggests values for an argument.
pub const COMPLETE: &str = "completion/complete";
/// Sets a legacy session's log level.
pub const SET_LOG_LEVEL: &str = "logging/setLevel";
/// Opens a modern stream of change notifications.
pub const LISTEN: &str = "subscriptions/listen";
/// The first message on the stream that [`LISTEN`] opens.
pub const LISTEN_ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";

/// Whether the method changes nothing, so that running it twice does no harm.
pub(crate) fn only_reads(method: &str) -> bool {
    is_cacheable(method) || matches!(method, PING | GET_PROMPT | COMPLETE)
}

/// Whether a modern result of the method says how long it may be cached.
pub(crate) fn is_cacheable(method: &str) -> bool {
    matches!(
        method,
        DISCOVER | LIST_TOOLS | LIST_PROMPTS | LIST_RESOURCES | LIST_RESOURCE_TEMPLATES | READ_RESOURCE
    )
}

/// Whether a server may need input from the client to answer the method.
pub(crate) fn may_need_input(method: &str) -> bool {
    matches!(method, CALL_TOOL | GET_PROMPT | READ_RESOURCE)
}

/// Whether the method exists only in revisions before 2026-07-28.
pub(crate) fn is_legacy_only(method: &str) -> bool {
    matches!(method, INITIALIZE | PING | SET_LOG_LEVEL | SUBSCRIBE | UNSUBSCRIBE)
}

/// Whether the method is none of the other era's own.
pub(crate) fn exists_in(method: &str, version: Version) -> bool {
    if version.is_modern() { !is_legacy_only(method) } else { !matches!(method, DISCOVER | LISTEN) }
}

/// The parameter that a modern request mirrors in `Mcp-Name`.
pub(crate) fn name_parameter(method: &str) -> Option<&'static str> {
    match method {
        CALL_TOOL | GET_PROMPT => Some("name"),
        READ_RESOURCE => Some("uri"),
        _ => None,
    }
}
