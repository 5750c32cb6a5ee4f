//! Typed handlers for tools, and the seam where a gateway takes raw requests instead.
//!
//! ```
//! # use mcp_sansio::router::Router;
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Add { a: i64, b: i64 }
//!
//! let router = Router::new("calc", "1.0").tool("add", "Adds two numbers", async |Add { a, b }, _cx| Ok(a + b));
//! ```

mod bounds;
mod context;
mod handler;
mod job;
mod outbox;
mod output;
mod schema;
mod tool;
mod tools;
mod unblock;

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::json;

pub use self::context::{BlockingContext, CallContext, Cancelled, Context};
pub use self::handler::{Handler, Notifier};
pub use self::job::Job;
pub use self::output::{ToolError, ToolOutput};
pub use self::tool::Tool;
use self::tools::Tools;
#[cfg(feature = "driver")]
pub(crate) use self::{job::caught, unblock::unblock};
use crate::host::BoxFuture;
use crate::jsonrpc::{Object, Request};
use crate::model::Implementation;
use crate::protocol::{Change, method};
use crate::server::{CallError, Identity, Offer, SettingError};
use crate::sync::lock;

/// A server's tools, and the state that they share.
///
/// Clones are the same router, so one that is kept can add and remove tools while the server runs. A mistake
/// made while building it is reported when the server starts.
pub struct Router<S = ()>(Arc<Shared<S>>);

struct Shared<S> {
    state: S,
    tools: RwLock<Tools<S>>,
    setup: Mutex<Setup>,
}

struct Setup {
    identity: Identity,
    mistake: Option<SettingError>,
    /// One for each server that serves this router.
    notifiers: Vec<Notifier>,
}

impl Router {
    /// A router with no tools and no state. Clients are told this name and version.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        Self::with_state(name, version, ())
    }
}

impl<S: Send + Sync + 'static> Router<S> {
    /// A router whose handlers reach `state` through [`Context::state`].
    pub fn with_state(name: impl Into<String>, version: impl Into<String>, state: S) -> Self {
        let capabilities = json!({ "tools": { "listChanged": true }, "logging": {} });
        let identity = Identity::new(Implementation::new(name, version), capabilities);
        let setup = Mutex::new(Setup { identity, mistake: None, notifiers: Vec::new() });
        Self(Arc::new(Shared { state, tools: RwLock::default(), setup }))
    }

    /// Gives models advice on how to use the server.
    #[must_use]
    pub fn instructions(self, instructions: impl Into<String>) -> Self {
        lock(&self.0.setup).identity.instructions = Some(instructions.into());
        self
    }

    /// Adds a [`Tool::new`].
    #[must_use]
    pub fn tool<A, R, F>(
        self,
        name: &str,
        description: &str,
        handler: impl Fn(A, Context<S>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: ToolOutput,
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        self.with(Tool::new(name, description, handler))
    }

    /// Adds a [`Tool::blocking`].
    #[must_use]
    pub fn tool_blocking<A, R>(
        self,
        name: &str,
        description: &str,
        handler: impl Fn(A, BlockingContext<S>) -> Result<R, ToolError> + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: ToolOutput,
    {
        self.with(Tool::blocking(name, description, handler))
    }

    /// Adds a tool that has annotations or scopes, or a schema of its own.
    #[must_use]
    pub fn with(self, tool: Tool<S>) -> Self {
        let is_taken = self.tools().get(tool.name()).is_some();
        let added = if is_taken { Err(tool.mistake("is added twice")) } else { self.add_tool(tool) };
        if let Err(mistake) = added {
            lock(&self.0.setup).mistake.get_or_insert(mistake);
        }
        self
    }

    /// Adds a tool, in place of any of the same name, and tells every listening client.
    pub fn add_tool(&self, tool: Tool<S>) -> Result<(), SettingError> {
        tool.check()?;
        let replaced = self.0.tools.write().unwrap_or_else(PoisonError::into_inner).insert(tool);
        drop(replaced);
        self.notify(Change::Tools);
        Ok(())
    }

    /// Removes a tool and tells every listening client, or returns false. Its running calls go on.
    pub fn remove_tool(&self, name: &str) -> bool {
        let removed = self.0.tools.write().unwrap_or_else(PoisonError::into_inner).remove(name);
        removed.inspect(|_| self.notify(Change::Tools)).is_some()
    }

    /// Tells every listening client, in every generation, that a list has changed.
    pub fn notify(&self, change: Change) {
        let notifiers = lock(&self.0.setup).notifiers.clone();
        notifiers.iter().for_each(|notifier| notifier.notify(change));
    }

    /// The state that the router was made with.
    pub fn state(&self) -> &S {
        &self.0.state
    }

    fn tools(&self) -> RwLockReadGuard<'_, Tools<S>> {
        self.0.tools.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn tool_named_in(&self, params: &Object) -> Result<Arc<Tool<S>>, CallError> {
        let name = params.text("name").ok_or_else(|| CallError::invalid_params("name must be a string"))?;
        let tool = self.tools().get(&name).cloned();
        tool.ok_or_else(|| CallError::invalid_params(format!("Unknown tool: {name:.200}")))
    }
}

impl<S: Send + Sync + 'static> Offer for Router<S> {
    fn identity(&self) -> Identity {
        lock(&self.0.setup).identity.clone()
    }

    fn scopes(&self, request: &Request) -> Vec<String> {
        let tool = (request.method == method::CALL_TOOL).then(|| self.tool_named_in(&request.params).ok());
        tool.flatten().map(|tool| tool.scopes.clone()).unwrap_or_default()
    }

    fn check(&self, has_authentication: bool) -> Result<(), SettingError> {
        let tools = self.tools();
        let unreachable =
            tools.in_order().into_iter().find(|tool| !has_authentication && !tool.scopes.is_empty());
        let unreachable =
            unreachable.map(|tool| tool.mistake("needs scopes, but the server has no authentication"));
        lock(&self.0.setup).mistake.clone().or(unreachable).map_or(Ok(()), Err)
    }
}

impl<S: Send + Sync + 'static> Handler for Router<S> {
    fn call(&self, call: CallContext) -> BoxFuture<Result<Object, CallError>> {
        let outcome = match call.method() {
            method::CALL_TOOL => match self.tool_named_in(call.params()) {
                Ok(tool) => return tool.call(Context::new(call, self.clone())),
                Err(error) => Err(error),
            },
            method::LIST_TOOLS if call.params().text("cursor").is_some_and(|cursor| !cursor.is_empty()) => {
                Err(CallError::invalid_params("Invalid cursor"))
            }
            method::LIST_TOOLS => Ok(self.tools().listing()),
            _ => Err(CallError::method_not_found()),
        };
        Box::pin(std::future::ready(outcome))
    }

    fn attach(&self, notifier: Notifier) {
        let notifiers = &mut lock(&self.0.setup).notifiers;
        notifiers.retain(Notifier::is_alive);
        notifiers.push(notifier);
    }
}

impl<S> Clone for Router<S> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<S> fmt::Debug for Router<S> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Router").finish_non_exhaustive()
    }
}
