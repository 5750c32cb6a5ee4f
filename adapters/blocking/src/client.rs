use std::sync::Arc;

use mcp_sansio::driver;
use mcp_sansio::model::{CallToolResult, Server, Tool};
use serde::Serialize;

use crate::host::Blocking;
use crate::park::block_on;
use crate::{Config, Error, Json, Missed, Network, Notification, Options, TransportError};

/// Connects to the server at a URL or in a [`Config`], and finds out what it speaks.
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

impl Client {
    /// A handle on the same session whose calls have these options, in place of any that this one has.
    #[must_use]
    pub fn with(&self, options: Options) -> Self {
        Self { inner: self.inner.with(options), _closer: Arc::clone(&self._closer) }
    }

    /// What the server speaks and offers. If there is no session, this negotiates one.
    pub fn server(&self) -> Result<Arc<Server>, Error> {
        wait(self.inner.server())
    }

    /// Lists the server's tools, through all of their pages.
    pub fn list_tools(&self) -> Result<Vec<Tool>, Error> {
        wait(self.inner.list_tools())
    }

    /// Calls a tool with arguments that encode as a JSON object, or with `()` for none.
    ///
    /// A tool that runs and fails is no `Err`: see [`CallToolResult::failed`].
    pub fn call_tool(&self, name: &str, arguments: impl Serialize) -> Result<CallToolResult, Error> {
        wait(self.inner.call_tool(name, arguments))
    }

    /// Sends any request, with parameters that encode as a JSON object or with `()`, and returns its result
    /// as it came.
    pub fn request(&self, method: &str, params: impl Serialize) -> Result<Json, Error> {
        wait(self.inner.request(method, params))
    }

    /// The notifications that the server sends from now on, other than progress.
    pub fn notifications(&self) -> Notifications {
        Notifications(self.inner.notifications())
    }

    /// Ends the calls of every clone and the session, and waits briefly for the server to take note.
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
