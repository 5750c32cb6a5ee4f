//! Our server on loopback, behind an issuer.

use std::net::TcpListener;
use std::path::PathBuf;

use mcp_sansio_blocking::{
    Browser, Config, Generation, OAuth, Prompt, Resource, ResourceServer, Router, RunningServer,
    ServerConfig, Tool, start,
};

use super::PATIENCE;
use super::issuer::Issuer;

pub(crate) const GENERATIONS: [Generation; 3] = [Generation::Modern, Generation::Legacy, Generation::HttpSse];

pub(crate) fn router() -> Router {
    Router::new("test", "1")
        .tool("who", "", async |(), cx| Ok(cx.principal().unwrap().name.to_string()))
        .tool("token", "", async |(), cx| Ok(cx.headers()["authorization"].to_str()?.replace("Bearer ", "")))
        .tool("debug", "", async |(), cx| Ok(format!("{cx:?} {:?}", cx.principal())))
        .with(Tool::new("write", "", async |(), _cx| Ok("written")).scopes(["write"]))
        .with(Prompt::new("draft", "", async |(), _cx| Ok("drafted")).scopes(["draft"]))
        .with(Resource::new("test://file", "file", async |(), _cx| Ok("read")).scopes(["read"]))
}

/// Starts a server whose settings must name its own port, and gives its origin too.
pub(crate) fn on_free_port<T, E: std::fmt::Debug>(
    start: impl Fn(&str, String) -> Result<T, E>,
) -> (T, String) {
    let attempt = || {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        start(&address, format!("http://{address}/mcp")).map(|server| (server, format!("http://{address}")))
    };
    // Another test may take the port in between.
    attempt().or_else(|_| attempt()).unwrap()
}

pub(crate) struct Site {
    pub issuer: Issuer,
    pub origin: String,
    _server: RunningServer,
}

impl Site {
    pub(crate) fn new() -> Self {
        Self::with(|oauth| ServerConfig::new().oauth(oauth))
    }

    pub(crate) fn with(config: impl Fn(ResourceServer) -> ServerConfig) -> Self {
        let issuer = Issuer::start();
        let (_server, origin) = on_free_port(|address, resource| {
            start(address, router(), &config(ResourceServer::new(resource, issuer.url()).scopes(["mcp"])))
        });
        Self { issuer, origin, _server }
    }

    pub(crate) fn config(&self, generation: Generation) -> Config {
        let path = if generation == Generation::HttpSse { "sse" } else { "mcp" };
        Config::new(format!("{}/{path}", self.origin)).generation(generation).timeout(PATIENCE)
    }

    pub(crate) fn browser(&self) -> Browser {
        let issuer = self.issuer.clone();
        Browser::with(move |url| issuer.visit(url))
    }

    pub(crate) fn oauth(&self) -> OAuth {
        OAuth::sign_in(self.browser())
    }
}

/// An empty directory for one test.
pub(crate) fn directory(name: &str) -> PathBuf {
    let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("oauth").join(name);
    let _ = std::fs::remove_dir_all(&path);
    std::fs::create_dir_all(&path).unwrap();
    path
}
