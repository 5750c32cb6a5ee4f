//! One face for our tokio client and our blocking one.

use std::net::SocketAddr;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use mcp_sansio_blocking::{Change, Config, Error, Generation, Network, Options, Update, json};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use super::{PATIENCE, ensure, median};
use crate::Failure;

pub(super) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a runtime can be made")
});

pub(super) enum Caller {
    Tokio(mcp_sansio_tokio::Client),
    Blocking(mcp_sansio_blocking::Client),
}

type Updates = Box<dyn Iterator<Item = Result<Update, Error>> + Send>;

impl Caller {
    pub(super) fn new(adapter: &str, address: SocketAddr, generation: Generation) -> Result<Self, Failure> {
        let path = if generation == Generation::HttpSse { "sse" } else { "mcp" };
        let config = Config::new(format!("http://{address}/{path}")).generation(generation).timeout(PATIENCE);
        let _runtime = RUNTIME.enter();
        match adapter {
            "tokio" => Ok(Self::Tokio(mcp_sansio_tokio::client(config, Network::new())?)),
            "blocking" => Ok(Self::Blocking(mcp_sansio_blocking::client(config, Network::new())?)),
            _ => Err("a client is tokio or blocking".into()),
        }
    }

    pub(super) fn modern(address: SocketAddr) -> Result<Self, Failure> {
        Self::new("blocking", address, Generation::Modern)
    }

    /// Gives the text of the answer.
    pub(super) fn call(&self, tool: &str, arguments: Value, options: Options) -> Result<String, Error> {
        let result = match self {
            Self::Tokio(client) => RUNTIME.block_on(client.with(options).call_tool(tool, arguments)),
            Self::Blocking(client) => client.with(options).call_tool(tool, arguments),
        };
        Ok(result?.text().unwrap_or_default().to_owned())
    }

    pub(super) fn announce(&self) -> Result<(), Error> {
        self.call("announce", json!({}), Options::new()).map(drop)
    }

    /// Makes one small call, and says how long it took.
    pub(super) fn echo(&self) -> Result<Duration, Failure> {
        let start = Instant::now();
        ensure(self.call("echo", json!({ "message": "hi" }), Options::new())? == "hi", "a wrong answer")?;
        Ok(start.elapsed())
    }

    pub(super) fn latency(&self) -> Result<String, Failure> {
        let times = (0..1000).map(|_| self.echo()).collect::<Result<Vec<_>, _>>()?;
        Ok(format!("{:.0?}, at worst {:.0?}", median(&times), times.iter().max().expect("there are some")))
    }

    pub(super) fn subscribe(&self) -> Result<Updates, Error> {
        Ok(match self {
            Self::Tokio(client) => {
                let mut updates = RUNTIME.block_on(client.subscribe([Change::Tools]))?;
                Box::new(std::iter::from_fn(move || RUNTIME.block_on(updates.next())))
            }
            Self::Blocking(client) => Box::new(client.subscribe([Change::Tools])?),
        })
    }

    pub(super) fn close(&self) {
        match self {
            Self::Tokio(client) => RUNTIME.block_on(client.close()),
            Self::Blocking(client) => client.close(),
        }
    }
}
