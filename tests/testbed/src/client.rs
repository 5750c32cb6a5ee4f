//! A client that is told what to do in JSON lines.
//!
//! | Direction | Line | Meaning |
//! |---|---|---|
//! | out | `{"started":true}` | Always first |
//! | out | `{"error":"text"}` | The client could not be made |
//! | in | `{"tag":"c0","tool":"echo","arguments":{}}` | Start this call, beside any others |
//! | in | `{"cancel":"c0"}` | Cancel it |
//! | out | `{"tag":"c0","progress":1}` | Its progress |
//! | out | `{"tag":"c0","result":{}}` or `{"tag":"c0","error":"text"}` | Its end |
//! | out | `{"notification":"method"}` | Any other notification |
//! | in | The end of input | Close the client and exit |

use std::collections::HashMap;
use std::io::Write;
use std::time::Duration;
use std::{io, thread};

use mcp_sansio_blocking::model::CallToolResult;
use mcp_sansio_blocking::{Cancel, Config, Error, Json, Missed, Network, Notification, Options, json};
use serde::{Deserialize, Serialize};

use crate::{Adapter, Failure};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[arg(long)]
    adapter: Adapter,
    url: String,
    #[arg(long)]
    header: Vec<String>,
    #[arg(long)]
    timeout_ms: Option<u64>,
}

#[derive(Deserialize)]
struct Order {
    #[serde(default)]
    tag: String,
    #[serde(default)]
    tool: String,
    #[serde(default)]
    arguments: Json,
    cancel: Option<String>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    say(&json!({ "started": true }));
    let mut config = Config::new(&arguments.url);
    for header in &arguments.header {
        let (name, value) = header.split_once(':').ok_or("a header needs a colon")?;
        config = config.header(name, value);
    }
    if let Some(ms) = arguments.timeout_ms {
        config = config.timeout(Duration::from_millis(ms));
    }
    let ran = match arguments.adapter {
        Adapter::Tokio => on_tokio(config),
        Adapter::Blocking => on_threads(config),
    };
    ran.inspect_err(|error| say(&json!({ "error": error.to_string() })))
}

fn on_tokio(config: Config) -> Result<(), Failure> {
    crate::runtime()?.block_on(async {
        let client = mcp_sansio_tokio::client(config, Network::new())?;
        let mut notifications = client.notifications();
        let listener = tokio::spawn(async move {
            while let Some(notification) = notifications.next().await {
                say_notification(notification);
            }
        });
        let caller = client.clone();
        let reader = tokio::task::spawn_blocking(move || {
            obey(|Order { tag, tool, arguments, .. }, options| {
                let client = caller.with(options);
                tokio::spawn(async move { say_end(&tag, client.call_tool(&tool, arguments).await) });
            })
        });
        let read = reader.await?;
        client.close().await;
        listener.await?;
        read
    })
}

fn on_threads(config: Config) -> Result<(), Failure> {
    let client = mcp_sansio_blocking::client(config, Network::new())?;
    let notifications = client.notifications();
    thread::scope(|scope| {
        scope.spawn(|| notifications.for_each(say_notification));
        let read = obey(|Order { tag, tool, arguments, .. }, options| {
            let client = client.with(options);
            scope.spawn(move || say_end(&tag, client.call_tool(&tool, arguments)));
        });
        client.close();
        read
    })
}

/// Reads orders to the end of input, and has `start` make each call.
fn obey(mut start: impl FnMut(Order, Options)) -> Result<(), Failure> {
    let mut switches = HashMap::<String, Cancel>::new();
    for line in io::stdin().lines() {
        let order: Order = serde_json::from_str(&line?)?;
        if let Some(tag) = &order.cancel {
            switches.get(tag).ok_or("no such call")?.cancel();
            continue;
        }
        let (tag, cancel) = (order.tag.clone(), Cancel::new());
        switches.insert(tag.clone(), cancel.clone());
        let options = Options::new().cancel_by(&cancel);
        start(order, options.on_progress(move |it| say(&json!({ "tag": tag, "progress": it.progress }))));
    }
    Ok(())
}

fn say_end(tag: &str, ended: Result<CallToolResult, Error>) {
    #[derive(Serialize)]
    struct Success<'a> {
        tag: &'a str,
        result: CallToolResult,
    }
    match ended {
        Ok(result) => say(&Success { tag, result }),
        Err(error) => say(&json!({ "tag": tag, "error": error.to_string() })),
    }
}

fn say_notification(notification: Result<Notification, Missed>) {
    match notification {
        Ok(notification) => say(&json!({ "notification": notification.method })),
        Err(missed) => eprintln!("{missed}"),
    }
}

fn say(line: &impl Serialize) {
    // Parts of a result are as the server wrote them, which may be over several lines.
    let line = serde_json::to_string(line).expect("a line always encodes").replace(['\n', '\r'], " ");
    writeln!(io::stdout(), "{line}").expect("the runner reads to the end");
}
