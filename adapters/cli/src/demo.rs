//! A server and three clients in one process, one for each generation.

use std::time::Duration;

use mcp_sansio_tokio::{Config, Generation, Options, Progress, Router, ServerConfig, connect, json, start};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::show;
use crate::terminal::print;

#[derive(Deserialize, JsonSchema)]
struct Add {
    a: i32,
    b: i32,
}

#[derive(Deserialize, JsonSchema)]
struct Brew {
    tea: String,
}

#[derive(Serialize, JsonSchema)]
struct Cup {
    tea: String,
    celsius: u8,
}

fn router() -> Router {
    Router::new("demo", env!("CARGO_PKG_VERSION"))
        .tool_blocking("add", "Adds two numbers", |Add { a, b }, _cx| Ok(i64::from(a) + i64::from(b)))
        .tool_blocking("brew", "Brews a cup of tea", |Brew { tea }, cx| {
            for (step, doing) in (1..).zip(["boiling", "steeping", "pouring"]) {
                cx.progress(Progress::new(step).of(3).saying(doing));
                cx.sleep(Duration::from_millis(100))?;
            }
            Ok(Cup { tea, celsius: 80 })
        })
}

pub(crate) async fn run() -> Result<(), Failure> {
    let server = start("127.0.0.1:0", router(), &ServerConfig::new());
    let server = server.map_err(|error| Failure::NoResult(error.to_string()))?;
    let origin = format!("http://{}", server.address());
    // The second is pinned, since a client picks the newest generation that a URL offers.
    let clients = [("/mcp", None), ("/mcp", Some(Generation::Legacy)), ("/sse", None)];
    for (path, pinned) in clients {
        let client =
            connect(pinned.into_iter().fold(Config::new(format!("{origin}{path}")), Config::generation))
                .await?;
        let found = client.server().await?;
        print(&format!("{origin}{path}: {}, version {}\n", found.generation, found.version))?;
        // A failure to print shows with the next result.
        let client = client.with(
            Options::new().on_progress(|report| drop(print(&format!("    {}\n", show::progress(&report))))),
        );
        for (tool, arguments) in [("add", json!({ "a": 1, "b": 2 })), ("brew", json!({ "tea": "sencha" }))] {
            print(&format!("  {tool} {arguments}\n"))?;
            print(&format!("    {}", show::result(&client.call_tool(tool, arguments).await?, None)))?;
        }
        client.close().await;
    }
    server.shutdown(Duration::from_secs(1)).await;
    Ok(())
}
