//! One face for both adapters.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use hyper_util::client::legacy::Client as Hyper;
use hyper_util::rt::TokioExecutor;
use mcp_sansio_blocking::model::Tool;
use mcp_sansio_blocking::{
    Change, Config, Error, Generation, Json, Network, Notification, Options, Update, json,
};
use serde::Serialize;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use super::{NEVER, PATIENCE, Server};

#[derive(Clone, Copy)]
pub(crate) enum Adapter {
    Tokio,
    Blocking,
    /// Over hyper, which has the connections, so it takes no `Network`.
    Tower,
}

#[derive(Clone, Debug)]
pub(crate) enum Client {
    Tokio(mcp_sansio_tokio::Client),
    Blocking(mcp_sansio_blocking::Client),
}

pub(crate) fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap());
    &RUNTIME
}

/// No short timer is left in it, so a slow machine changes no outcome.
pub(crate) fn config(url: &str) -> Config {
    let mut config = Config::new(url).generation(Generation::Modern).timeout(PATIENCE);
    (config.limits.linger, config.limits.close_wait) = (PATIENCE, PATIENCE);
    config
}

pub(crate) fn network() -> Network {
    let mut network = Network::new();
    network.limits.idle_timeout = NEVER;
    network
}

impl Adapter {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Tokio => "tokio",
            Self::Blocking => "blocking",
            Self::Tower => "tower",
        }
    }

    pub(crate) fn client(self, server: &Server) -> Client {
        self.build(config(&server.url), network()).unwrap()
    }

    pub(crate) fn build(self, config: Config, network: Network) -> Result<Client, Error> {
        match self {
            Self::Tokio => {
                let _runtime = runtime().enter();
                mcp_sansio_tokio::client(config, network).map(Client::Tokio)
            }
            Self::Blocking => mcp_sansio_blocking::client(config, network).map(Client::Blocking),
            Self::Tower => {
                let _runtime = runtime().enter();
                let http = Hyper::builder(TokioExecutor::new()).build_http();
                mcp_sansio_tower::client(config, http).map(Client::Tokio)
            }
        }
    }

    /// Like [`Client::echo`], in a process that has only these environment variables.
    pub(crate) fn echo_in_child(self, url: &str, variables: &[(&str, &str)]) -> Result<String, String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_testbed"));
        command.args(["client", "--adapter", self.name(), url]).env_clear().envs(variables.iter().copied());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let order = json!({ "tag": "c", "tool": "echo", "arguments": { "text": "hi" } });
        writeln!(child.stdin.as_ref().unwrap(), "{order}").unwrap();
        let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().nth(1).unwrap().unwrap();
        assert!(child.wait().unwrap().success());
        let end: Value = serde_json::from_str(&line).unwrap();
        end["result"]["content"][0]["text"].as_str().map(str::to_owned).ok_or(line)
    }
}

macro_rules! either {
    ($self:ident.$($call:tt)*) => {
        match &$self {
            $crate::support::Client::Tokio(client) => $crate::support::runtime().block_on(client.$($call)*),
            $crate::support::Client::Blocking(client) => client.$($call)*,
        }
    };
}
pub(crate) use either;

impl Client {
    pub(crate) fn with(&self, options: Options) -> Self {
        match self {
            Self::Tokio(client) => Self::Tokio(client.with(options)),
            Self::Blocking(client) => Self::Blocking(client.with(options)),
        }
    }

    /// Gives a tool a text, and returns the text of its answer.
    pub(crate) fn call(&self, tool: &str, text: &str) -> Result<String, Error> {
        either!(self.call_tool(tool, json!({ "text": text }))).map(|result| result.text().unwrap().to_owned())
    }

    pub(crate) fn echo(&self) -> Result<String, Error> {
        self.call("echo", "hi")
    }

    pub(crate) fn list_tools(&self) -> Result<Vec<Tool>, Error> {
        either!(self.list_tools())
    }

    pub(crate) fn request(&self, method: &str, params: impl Serialize) -> Result<Json, Error> {
        either!(self.request(method, params))
    }

    pub(crate) fn notifications(&self) -> Box<dyn Iterator<Item = Notification> + Send> {
        match self {
            Self::Tokio(client) => {
                let mut inbox = client.notifications();
                Box::new(std::iter::from_fn(move || runtime().block_on(inbox.next())).map(Result::unwrap))
            }
            Self::Blocking(client) => Box::new(client.notifications().map(Result::unwrap)),
        }
    }

    pub(crate) fn subscribe(&self, change: Change) -> Result<Box<dyn Iterator<Item = Update> + Send>, Error> {
        Ok(match self {
            Self::Tokio(client) => {
                let mut updates = runtime().block_on(client.subscribe([change]))?;
                Box::new(std::iter::from_fn(move || runtime().block_on(updates.next())).map(Result::unwrap))
            }
            Self::Blocking(client) => Box::new(client.subscribe([change])?.map(Result::unwrap)),
        })
    }

    pub(crate) fn close(&self) {
        either!(self.close());
    }
}
