//! What a router does, with few items and with many.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use criterion::{BenchmarkId, Criterion};
use mcp_sansio::driver::Options;
use mcp_sansio::json;
use mcp_sansio::model::{ElicitResult, Progress};
use mcp_sansio::protocol::Generation;
use mcp_sansio::router::{Form, Router};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::joined::{Joined, connect};

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// What to look for
    query: String,
    /// How many results to give at most
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct Count {
    count: u32,
}

pub(crate) fn tools(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("tools");
    for count in [500, 5_000] {
        let (host, client) = connect((0..count).fold(Router::new("bench", "1"), |router, n| {
            let search = async |Search { query, limit }, _cx| Ok(query.repeat(limit.unwrap_or(1)));
            router.tool(&format!("search_{n}"), "Searches one of many indexes", search)
        }));
        group.bench_function(BenchmarkId::new("list", count), |it| {
            it.iter(|| assert_eq!(host.run(client.list_tools()).unwrap().len(), count));
        });
        let call = || host.run(client.call_tool("search_499", json!({ "query": "x" }))).unwrap();
        group.bench_function(BenchmarkId::new("call", count), |it| {
            it.iter(|| assert_eq!(call().text(), Some("x")))
        });
    }
}

/// They all start alike, and the last is the one that matches.
pub(crate) fn templates(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("templates");
    for count in [50, 500] {
        let (host, client) = connect((1..=count).fold(Router::new("bench", "1"), |router, n| {
            let read = async |Search { query, .. }, _cx| Ok(query);
            router.resource(&format!("shop://{{query}}/shelf-{n}{{?limit}}"), "shelf", read)
        }));
        let uri = format!("shop://tea%20pots/shelf-{count}?limit=3");
        group.bench_function(BenchmarkId::from_parameter(count), |it| {
            it.iter(|| assert_eq!(host.run(client.read_resource(&uri)).unwrap().text(), Some("tea pots")));
        });
    }
}

pub(crate) fn progress(criterion: &mut Criterion) {
    let server = Joined::new(Router::new("bench", "1").tool("count", "", async |Count { count }, cx| {
        for step in 1..=count {
            cx.progress(Progress::new(step)).await;
        }
        Ok(())
    }));
    let mut group = criterion.benchmark_group("progress");
    for (era, generation) in [("modern", Generation::Modern), ("legacy", Generation::Legacy)] {
        let (host, client) = server.client(|config| config.generation(generation));
        let heard = Arc::new(AtomicU32::new(0));
        let counter = Arc::clone(&heard);
        let client =
            client.with(Options::new().on_progress(move |_| _ = counter.fetch_add(1, Ordering::Relaxed)));
        for count in [100, 1_000] {
            group.bench_function(BenchmarkId::new(era, count), |it| {
                it.iter(|| {
                    host.run(client.call_tool("count", json!({ "count": count }))).unwrap();
                    assert_eq!(heard.swap(0, Ordering::Relaxed), count);
                });
            });
        }
    }
}

/// One round with this many forms.
pub(crate) fn input_round(criterion: &mut Criterion) {
    let server = Joined::new(Router::new("bench", "1").tool("ask", "", async |Count { count }, cx| {
        let answers =
            Vec::from_iter((0..count).map(|n| cx.input(&n.to_string(), Form::<Count>::new("How many?"))));
        answers.into_iter().try_fold(0, |sum, answer| Ok(sum + answer?.accepted().ok_or("declined")?.count))
    }));
    let mut group = criterion.benchmark_group("input_round");
    for (era, generation) in [("modern", Generation::Modern), ("legacy", Generation::Legacy)] {
        let answer = async |_| Ok(ElicitResult::accept(json!({ "count": 1 })));
        let (host, client) = server.client(|config| config.generation(generation).on_form(answer));
        for count in [1, 10] {
            let call = || host.run(client.call_tool("ask", json!({ "count": count }))).unwrap();
            group.bench_function(BenchmarkId::new(era, count), |it| {
                it.iter(|| assert_eq!(call().text(), Some(&*count.to_string())));
            });
        }
    }
}
