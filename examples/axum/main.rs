//! The server inside an axum app. Its web routes and its MCP handlers share one list of notes.
//!
//! `cargo run -p examples --bin axum`, and then `curl -d 'buy milk' http://127.0.0.1:8080/notes`.

use std::net::SocketAddr;
use std::time::Duration;

use axum::extract::{ConnectInfo, State};
use axum::routing::get;
use clap::Parser;
use mcp_sansio_tower::{Change, McpService, Router, ServerConfig};
use tokio::net::TcpListener;

/// Keeps notes, which both web clients and MCP clients read and add to.
#[derive(Parser)]
struct Args {
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    serve: SocketAddr,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Note {
    text: String,
}

/// A router is cheap to clone and holds the state, so it is axum's state too.
type App = Router<std::sync::Mutex<Vec<String>>>;

const ALL: &str = "notes://all";

fn read(app: &App) -> String {
    app.state().lock().unwrap().join("\n")
}

fn add(app: &App, text: String) {
    app.state().lock().unwrap().push(text);
    app.notify(Change::resource(ALL));
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let app = App::with_state("notes", "1.0", Vec::new().into())
        .resource(ALL, "notes", async |(), cx| Ok(read(cx.router())))
        .tool("add", "Adds a note", async |Note { text }, cx| {
            add(cx.router(), text);
            Ok("Added")
        });
    let mcp = McpService::new(app.clone(), &ServerConfig::new())?
        .with_peer(|extensions| extensions.get::<ConnectInfo<SocketAddr>>().map(|peer| peer.ip()));

    // The checks of `Host`, `Origin` and credentials in `ServerConfig` guard only what is under /api.
    let notes = get(async |State(app)| read(&app)).post(async |State(app), text: String| add(&app, text));
    let site = axum::Router::new().route("/notes", notes).nest_service("/api", mcp.clone()).with_state(app);

    let listener = TcpListener::bind(Args::parse().serve).await?;
    println!("serving http://{}/api/mcp", listener.local_addr()?);
    axum::serve(listener, site.into_make_service_with_connect_info::<SocketAddr>())
        .with_graceful_shutdown(async move {
            tokio::signal::ctrl_c().await.expect("Ctrl-C can be caught");
            // Otherwise axum would wait for ever on the streams of listening clients.
            mcp.shutdown(Duration::from_secs(10)).await;
        })
        .await?;
    Ok(())
}
