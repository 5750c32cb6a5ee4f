//! Many `echo` calls through one client, for measuring its CPU per call.

use std::sync::Arc;
use std::thread;

use mcp_sansio_blocking::json;
use mcp_sansio_blocking::model::CallToolResult;

use crate::{Adapter, Failure};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[arg(long)]
    adapter: Adapter,
    url: String,
    #[arg(long)]
    calls: usize,
    #[arg(long)]
    concurrency: usize,
    #[arg(long)]
    bytes: usize,
}

/// The text that the benchmark's other clients send: prose with quotes, line breaks and non-ASCII.
const PARAGRAPH: &str = "The café's \"daily report\" lists 42 open orders — see notes.\n\
    Each order is checked against the stock table before it is sent to the warehouse.\n\
    \tif order.status == \"late\" { notify(&order.owner, \"C:\\reports\"); }\n\
    Totals are given in € and rounded to two places; 東京 and Zürich are counted separately.\n\
    Nothing else changed since the last run, and no action is needed from the reader today.\n\n";

fn message(bytes: usize) -> Arc<str> {
    let text = PARAGRAPH.repeat(bytes / PARAGRAPH.len() + 1);
    let whole = &text[..text.floor_char_boundary(bytes)];
    format!("{whole}{}", ".".repeat(bytes - whole.len())).into()
}

fn check(result: &CallToolResult, message: &str) -> Result<(), Failure> {
    if result.text() == Some(message) && !result.failed() { Ok(()) } else { Err("a wrong answer".into()) }
}

pub(crate) fn run(
    &Arguments { adapter, ref url, calls, concurrency, bytes }: &Arguments,
) -> Result<(), Failure> {
    let message = message(bytes);
    let shares = (0..concurrency).map(|worker| (worker..calls).step_by(concurrency).len());
    let made = match adapter {
        Adapter::Tokio => crate::runtime()?.block_on(on_tokio(url, shares, &message)),
        Adapter::Blocking => on_threads(url, shares, &message),
    }?;
    println!("{}", json!({ "calls": made }));
    Ok(())
}

async fn on_tokio(
    url: &str,
    shares: impl Iterator<Item = usize>,
    message: &Arc<str>,
) -> Result<usize, Failure> {
    let client = mcp_sansio_tokio::connect(url).await?;
    let work = |share| {
        let (client, message) = (client.clone(), Arc::clone(message));
        async move {
            for _ in 0..share {
                check(&client.call_tool("echo", json!({ "message": *message })).await?, &message)?;
            }
            Ok(share)
        }
    };
    shares.map(work).collect::<tokio::task::JoinSet<_>>().join_all().await.into_iter().sum()
}

fn on_threads(url: &str, shares: impl Iterator<Item = usize>, message: &str) -> Result<usize, Failure> {
    let client = mcp_sansio_blocking::connect(url)?;
    let call = |_| check(&client.call_tool("echo", json!({ "message": message }))?, message);
    thread::scope(|scope| {
        let workers: Vec<_> =
            shares.map(|share| scope.spawn(move || (0..share).try_for_each(call).map(|()| share))).collect();
        workers.into_iter().map(|worker| worker.join().expect("a worker panicked")).sum()
    })
}
