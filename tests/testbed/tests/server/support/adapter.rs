//! One face for the three adapters.

use std::net::SocketAddr;
use std::sync::LazyLock;
use std::time::Duration;

use axum::Extension;
use axum::extract::ConnectInfo;
use mcp_sansio_blocking::{Bind, Client, Config, Generation, Handler, ServerConfig, StartError};
use mcp_sansio_tower::McpService;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

use super::PATIENCE;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Adapter {
    Tokio,
    Blocking,
    /// An axum app that nests the service under `/api`, and gives each request its `Adapter` as an extension.
    Tower,
}

pub(crate) struct Server {
    pub address: SocketAddr,
    pub prefix: &'static str,
    running: Running,
}

enum Running {
    Tokio(mcp_sansio_tokio::RunningServer),
    Blocking(mcp_sansio_blocking::RunningServer),
    Tower(McpService, App),
}

struct App(JoinHandle<()>);

impl Drop for App {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// It has one worker, so whatever holds that up shows as a hang.
pub(crate) fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());
    &RUNTIME
}

impl Adapter {
    pub(crate) fn serve(self, handler: impl Handler) -> Server {
        self.serve_with(handler, &ServerConfig::new())
    }

    pub(crate) fn serve_with(self, handler: impl Handler, config: &ServerConfig) -> Server {
        self.start(Bind::new("127.0.0.1:0"), handler, config).unwrap()
    }

    /// Tower has no use for `bind`.
    pub(crate) fn start(
        self,
        bind: Bind,
        handler: impl Handler,
        config: &ServerConfig,
    ) -> Result<Server, StartError> {
        let _runtime = runtime().enter();
        let (address, prefix, running) = match self {
            Self::Tokio => {
                let server = mcp_sansio_tokio::start(bind, handler, config)?;
                (server.address(), "", Running::Tokio(server))
            }
            Self::Blocking => {
                let server = mcp_sansio_blocking::start(bind, handler, config)?;
                (server.address(), "", Running::Blocking(server))
            }
            Self::Tower => {
                let service = McpService::new(handler, config)?.with_peer(|extensions| {
                    extensions.get::<ConnectInfo<SocketAddr>>().map(|peer| peer.ip())
                });
                let app = axum::Router::new().nest_service("/api", service.clone()).layer(Extension(self));
                let listener = runtime().block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
                let address = listener.local_addr().unwrap();
                let app = axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>());
                (address, "/api", Running::Tower(service, App(tokio::spawn(async { app.await.unwrap() }))))
            }
        };
        Ok(Server { address, prefix, running })
    }
}

impl Server {
    pub(crate) fn config(&self, generation: Generation) -> Config {
        let path = if generation == Generation::HttpSse { "sse" } else { "mcp" };
        let url = format!("http://{}{}/{path}", self.address, self.prefix);
        let mut config = Config::new(url).generation(generation).timeout(PATIENCE);
        config.limits.close_wait = PATIENCE;
        config
    }

    pub(crate) fn client(&self, generation: Generation) -> Client {
        mcp_sansio_blocking::connect(self.config(generation)).unwrap()
    }

    pub(crate) fn shutdown(self, grace: Duration) {
        match self.running {
            Running::Tokio(server) => runtime().block_on(server.shutdown(grace)),
            Running::Blocking(server) => server.shutdown(grace),
            Running::Tower(service, _app) => runtime().block_on(service.shutdown(grace)),
        }
    }
}
