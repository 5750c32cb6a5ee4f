//! What an adapter re-exports, so that its users name only one crate.

pub use mcp_sansio::host::BoxFuture;
pub use mcp_sansio::jsonrpc::{Json, Notification, Object, Request, RpcError, code};
pub use mcp_sansio::model::Progress;
pub use mcp_sansio::protocol::{Change, Generation, Level, Version, method};
#[cfg(all(feature = "oauth", feature = "server"))]
pub use mcp_sansio::server::oauth::ResourceServer;
#[cfg(feature = "testing")]
pub use mcp_sansio::testing;
pub use mcp_sansio::text::Printable;
pub use mcp_sansio::time::Now;
pub use mcp_sansio::{http, json, model};
#[cfg(feature = "client")]
pub use {
    crate::Network,
    mcp_sansio::client::{
        Config, ConfigError, Error, ErrorKind, InputError, Limits, Outcome, Reply, Seen, Step,
        TransportError, decode_result,
    },
    mcp_sansio::driver::{Cancel, ConnectionLimits, Missed, Options, Proxies, Update},
    mcp_sansio::host::{Exit, Program},
};
#[cfg(feature = "oauth")]
pub use {
    crate::oauth::{Browser, CredentialFile},
    mcp_sansio::client::oauth::{
        ClientId, CredentialStore, Credentials, MemoryCredentials, OAuth, Redirect, SignIn,
    },
};
#[cfg(feature = "server")]
pub use {
    crate::{Bind, StartError},
    mcp_sansio::router::{
        Answer, BlockingContext, CallContext, Cancelled, Context, Form, Handler, HandlerError, Item,
        Notifier, Prompt, Question, Resource, ResourceOutput, Roots, Router, Tool, ToolOutput, Visit,
    },
    mcp_sansio::server::{
        AuthError, Cache, Call, CallError, Identity, Offer, Principal, Rate, ServerConfig, ServerLimits,
        SettingError, store,
    },
};
