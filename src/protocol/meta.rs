//! The keys that MCP reserves in `_meta`.

/// The member of `params` or of a result that holds the other keys.
pub const KEY: &str = "_meta";
/// Asks for progress, and names it.
pub const PROGRESS_TOKEN: &str = "progressToken";
/// A modern request's version.
pub const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
/// Who sends a modern request.
pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
/// What the sender of a modern request can do.
pub const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
/// The lowest level of log message that a modern request wants.
pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
/// Names the `subscriptions/listen` request that a notification belongs to.
pub const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
/// Who sends a modern result.
pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
