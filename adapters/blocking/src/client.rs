use std::sync::Arc;

use mcp_sansio::driver;
use mcp_sansio::model::{self, Server};
use serde::Serialize;

use crate::host::Blocking;
use crate::park::block_on;
use crate::{
    Change, Config, Error, Json, Level, Missed, Network, Notification, Options, TransportError, Update,
};

/// Connects to the server at a URL, in a [`Program`](crate::Program) or in a [`Config`], and finds out what it speaks.
pub fn connect(config: impl Into<Config>) -> Result<Client, Error> {
    let client = client(config, Network::new())?;
    client.server()?;
    Ok(client)
}

/// Makes a client that connects on its first call, so the server need not be up yet.
pub fn client(config: impl Into<Config>, network: Network) -> Result<Client, Error> {
    let inner = mcp_sansio_system::client(config.into(), network, Arc::new(Blocking))?;
    Ok(Client { _closer: Arc::new(Closer(inner.clone())), inner })
}

/// Stands in for the server of `client` on stdin and stdout, towards a host of either era, until stdin is closed.
///
/// On Unix it takes both for good: from then on, the rest of the program and its children read nothing, and print to
/// stderr. Elsewhere they must leave both alone.
pub fn bridge_stdio(client: &Client) -> std::io::Result<()> {
    block_on(mcp_sansio_system::bridge_stdio(&client.inner))?
}

/// A connection to one MCP server, of any generation.
///
/// Clones are cheap and share the session. Each call does its own I/O on the thread that makes it, and any
/// number of threads may call at once. Dropping the last clone does what [`close`](Self::close) does.
#[derive(Clone, Debug)]
pub struct Client {
    inner: driver::Client,
    _closer: Arc<Closer>,
}

/// Waits for the close, or a program that ends would leave its session behind.
#[derive(Debug)]
struct Closer(driver::Client);

impl Drop for Closer {
    fn drop(&mut self) {
        // If this thread cannot wait, the close still goes on in the background.
        let _ = block_on(self.0.close());
    }
}

/// Methods that wait for the async client's methods of the same names.
macro_rules! waiting {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self, $($argument: $type),*) -> Result<$result, Error> {
            wait(self.inner.$name($($argument),*))
        }
    )*};
}

impl Client {
    /// A handle on the same session whose calls have these options, in place of any that this one has.
    #[must_use]
    pub fn with(&self, options: Options) -> Self {
        Self { inner: self.inner.with(options), _closer: Arc::clone(&self._closer) }
    }

    waiting! {
        /// What the server speaks and offers. If there is no session, this negotiates one.
        fn server() -> Arc<Server>;
        /// Lists the server's tools, through all of their pages.
        fn list_tools() -> Vec<model::Tool>;
        /// Calls a tool with arguments that encode as a JSON object, or with `()` for none.
        ///
        /// A tool that runs and fails is no `Err`: see [`model::CallToolResult::failed`].
        fn call_tool(name: &str, arguments: impl Serialize) -> model::CallToolResult;
        /// Lists the server's prompts, through all of their pages.
        fn list_prompts() -> Vec<model::Prompt>;
        /// Fills in a prompt with arguments that encode as a JSON object, or with `()` for none. The protocol has
        /// only text for them, so any other value is sent as its JSON, and `null` is left out.
        fn get_prompt(name: &str, arguments: impl Serialize) -> model::GetPromptResult;
        /// Lists the server's resources, through all of their pages.
        fn list_resources() -> Vec<model::Resource>;
        /// Lists the server's resource templates, through all of their pages.
        fn list_resource_templates() -> Vec<model::ResourceTemplate>;
        /// Lists anything through all of its pages, and gives the items under `member` as they came.
        fn list_json(method: &'static str, member: &str) -> Vec<Json>;
        /// Reads a resource.
        fn read_resource(uri: &str) -> model::ReadResourceResult;
        /// Asks for values of a prompt's or a template's argument.
        fn complete(params: &model::CompleteParams) -> model::Completion;
        /// Asks for log messages of this level or graver, which come as [`notifications`](Self::notifications).
        fn set_log_level(level: Level) -> ();
        /// Makes sure that the server answers. A modern one has no `ping`, and is asked to describe itself.
        fn ping() -> ();
        /// Tells a legacy server that the roots have changed. A modern one asks each time that it needs them.
        fn roots_changed() -> ();
        /// Sends any request, with parameters that encode as a JSON object or with `()`, and returns its result
        /// as it came.
        fn request(method: &str, params: impl Serialize) -> Json;
        /// Sends any notification, with parameters like those of a [`request`](Self::request). Nothing confirms it.
        fn notify(method: &str, params: impl Serialize) -> ();
    }

    /// Subscribes to these changes, on a server of any generation. Once this has returned, nothing is missed
    /// without a word, so fetch what is to be watched afterwards.
    pub fn subscribe(&self, changes: impl IntoIterator<Item = Change>) -> Result<Subscription, Error> {
        wait(self.inner.subscribe(changes)).map(Subscription)
    }

    /// The notifications that the server sends from now on, other than progress.
    pub fn notifications(&self) -> Notifications {
        Notifications(self.inner.notifications())
    }

    /// Ends the calls of every clone and the session, and waits briefly for the server to take note. A server's
    /// process has been reaped by the time that this returns.
    pub fn close(&self) {
        let _ = block_on(self.inner.close());
    }
}

fn wait<T>(call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    block_on(call).map_err(TransportError::unsent)?
}

/// The notifications that a server has sent since this was made. It waits for each, ends when the client
/// closes, and does not keep the client open.
#[derive(Debug)]
pub struct Notifications(driver::Notifications);

impl Iterator for Notifications {
    type Item = Result<Notification, Missed>;

    fn next(&mut self) -> Option<Self::Item> {
        block_on(self.0.next()).ok()?
    }
}

/// A subscription to a server's changes. It waits for each update, and connects again by itself. An error is the
/// server's refusal to go on. It ends after that, when it is cancelled, and when the client closes.
#[derive(Debug)]
pub struct Subscription(driver::Subscription);

impl Subscription {
    /// What the server has promised to announce, of all that was asked for.
    pub fn granted(&self) -> Vec<Change> {
        self.0.granted()
    }
}

impl Iterator for Subscription {
    type Item = Result<Update, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        wait(async { self.0.next().await.transpose() }).transpose()
    }
}
