//! Typed handlers for tools, prompts and resources, and the seam where a gateway takes raw requests instead.
//!
//! ```
//! # use mcp_sansio::router::Router;
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Add { a: i64, b: i64 }
//!
//! let router = Router::new("calc", "1.0").tool("add", "Adds two numbers", async |Add { a, b }, _cx| Ok(a + b));
//! ```

mod action;
mod arguments;
mod bounds;
mod completion;
mod contents;
mod context;
mod custom;
mod dispatch;
mod error;
mod form;
mod handler;
mod item;
mod job;
mod outbox;
mod output;
mod prompt;
mod question;
mod resource;
mod schema;
mod shorthand;
mod table;
mod template;
mod tool;
#[cfg(feature = "runtime-schemas")]
mod validator;

use std::fmt;
use std::sync::{Arc, Mutex};

use self::action::Action;
pub use self::contents::ResourceOutput;
pub use self::context::{BlockingContext, CallContext, Cancelled, Context};
pub use self::error::HandlerError;
pub use self::handler::{Handler, Notifier};
pub use self::item::Item;
use self::item::Tables;
pub use self::job::Job;
pub use self::output::ToolOutput;
pub use self::prompt::Prompt;
pub use self::question::{Answer, Form, Question, Roots, Visit};
pub use self::resource::Resource;
use self::table::Table;
pub use self::tool::Tool;
use crate::jsonrpc::{Json, Object};
use crate::model::Implementation;
use crate::protocol::Change;
use crate::server::{Cache, Identity, SettingError};
use crate::sync::lock;

/// A server's tools, prompts and resources, and the state that they share.
///
/// Clones are the same router, so one that is kept can add and remove items while the server runs. For that
/// reason a router declares every capability, whatever it has at the start. A mistake made while building it is
/// reported when the server starts.
pub struct Router<S = ()>(Arc<Shared<S>>);

type Listener<S> = dyn Fn(Object, &Router<S>) + Send + Sync;

struct Shared<S> {
    state: S,
    tables: Tables<S>,
    methods: Table<Action<S>>,
    notifications: Table<Listener<S>>,
    setup: Mutex<Setup>,
}

struct Setup {
    identity: Identity,
    page_size: usize,
    mistake: Option<SettingError>,
    /// One for each server that serves this router.
    notifiers: Vec<Notifier>,
}

impl Router {
    /// An empty router with no state. Clients are told this name and version.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        Self::with_state(name, version, ())
    }
}

impl<S: Send + Sync + 'static> Router<S> {
    /// A router whose handlers reach `state` through [`Context::state`].
    pub fn with_state(name: impl Into<String>, version: impl Into<String>, state: S) -> Self {
        let identity = Identity::new(Implementation::new(name, version), capabilities());
        let setup = Mutex::new(Setup { identity, page_size: 1_000, mistake: None, notifiers: Vec::new() });
        let (tables, methods, notifications) = Default::default();
        Self(Arc::new(Shared { state, tables, methods, notifications, setup }))
    }

    /// Describes the server more fully, with a title, icons or a home page.
    #[must_use]
    pub fn info(self, describe: impl FnOnce(&mut Implementation)) -> Self {
        let mut info = lock(&self.0.setup).identity.info.clone();
        describe(&mut info);
        lock(&self.0.setup).identity.info = info;
        self
    }

    /// Gives models advice on how to use the server.
    #[must_use]
    pub fn instructions(self, instructions: impl Into<String>) -> Self {
        lock(&self.0.setup).identity.instructions = Some(instructions.into());
        self
    }

    /// Lets modern clients keep the listings, and what the server says of itself.
    #[must_use]
    pub fn cache_lists(self, cache: Cache) -> Self {
        lock(&self.0.setup).identity.cache = cache;
        self
    }

    /// Lists this many items on a page. The default is 1,000, since some clients never ask for a second.
    #[must_use]
    pub fn page_size(self, size: usize) -> Self {
        if size == 0 {
            self.note(SettingError::new("page_size", "it must be more than zero"));
        }
        lock(&self.0.setup).page_size = size;
        self
    }

    /// Adds a [`Tool`], a [`Prompt`] or a [`Resource`].
    #[must_use]
    pub fn with(self, item: impl Item<S>) -> Self {
        let is_taken = item.table(&self.0.tables).get(item.key()).is_some();
        if let Err(mistake) = if is_taken { Err(item.mistake("is added twice")) } else { self.add(item) } {
            self.note(mistake);
        }
        self
    }

    /// Adds an item, in place of any of the same name or URI, and tells every listening client.
    pub fn add(&self, item: impl Item<S>) -> Result<(), SettingError> {
        let list = item.list();
        item.table(&self.0.tables).insert(item.key().to_owned(), item.check()?, Arc::new(item));
        self.notify(list);
        Ok(())
    }

    /// Removes a tool and tells every listening client, or returns false. Its running calls go on.
    pub fn remove_tool(&self, name: &str) -> bool {
        self.0.tables.tools.remove(name).inspect(|_| self.notify(Change::Tools)).is_some()
    }

    /// The same for a prompt.
    pub fn remove_prompt(&self, name: &str) -> bool {
        self.0.tables.prompts.remove(name).inspect(|_| self.notify(Change::Prompts)).is_some()
    }

    /// The same for a resource or a template.
    pub fn remove_resource(&self, uri: &str) -> bool {
        let removed = self.0.tables.resources.remove(uri).or_else(|| self.0.tables.templates.remove(uri));
        removed.inspect(|_| self.notify(Change::Resources)).is_some()
    }

    /// Tells every client that listens for this change, in every generation.
    pub fn notify(&self, change: Change) {
        let notifiers = lock(&self.0.setup).notifiers.clone();
        notifiers.iter().for_each(|notifier| notifier.notify(change.clone()));
    }

    /// The state that the router was made with.
    pub fn state(&self) -> &S {
        &self.0.state
    }

    fn note(&self, mistake: SettingError) {
        lock(&self.0.setup).mistake.get_or_insert(mistake);
    }
}

fn capabilities() -> Json {
    const ALL: &str = r#"{"completions":{},"logging":{},"prompts":{"listChanged":true},"resources":{"listChanged":true,"subscribe":true},"tools":{"listChanged":true}}"#;
    ALL.parse().expect("it is JSON")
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
