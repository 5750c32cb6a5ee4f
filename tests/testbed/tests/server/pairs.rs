//! Each of our clients against each of our servers, in every generation.

use std::sync::{Arc, Mutex};

use hyper_util::client::legacy::Client as Hyper;
use hyper_util::rt::TokioExecutor;
use mcp_sansio_blocking::model::CallToolResult;
use mcp_sansio_blocking::{Cancel, Config, Error, ErrorKind, Options, Progress, json};

use crate::support::{Adapter, GENERATIONS, probe, runtime};

on!(all: the_tokio_client, the_blocking_client, the_tower_client);

type Call = Box<dyn Fn(&str, Options) -> Result<CallToolResult, Error>>;

fn the_tokio_client(adapter: Adapter) {
    converse(adapter, |config| awaited(runtime().block_on(mcp_sansio_tokio::connect(config)).unwrap()));
}

fn the_blocking_client(adapter: Adapter) {
    converse(adapter, |config| {
        let client = mcp_sansio_blocking::connect(config).unwrap();
        Box::new(move |tool, options| client.with(options).call_tool(tool, json!({ "to": "é" })))
    });
}

fn the_tower_client(adapter: Adapter) {
    converse(adapter, |config| over_hyper(config, false));
}

#[test]
fn http2_through_tower() {
    converse(Adapter::Tower, |config| over_hyper(config, true));
}

fn over_hyper(config: Config, is_http2: bool) -> Call {
    let _runtime = runtime().enter();
    let http = Hyper::builder(TokioExecutor::new()).http2_only(is_http2).build_http();
    awaited(mcp_sansio_tower::client(config, http).unwrap())
}

fn awaited(client: mcp_sansio_tokio::Client) -> Call {
    Box::new(move |tool, options| {
        runtime().block_on(client.with(options).call_tool(tool, json!({ "to": "é" })))
    })
}

fn converse(adapter: Adapter, connect: fn(Config) -> Call) {
    let router = probe().tool("count", "", async |(), cx| {
        for step in 1..=100 {
            cx.progress(Progress::new(step)).await;
        }
        Ok(cx.generation().to_string())
    });
    let server = adapter.serve(router.clone());
    for generation in GENERATIONS {
        let call = connect(server.config(generation));

        let reports = Arc::new(Mutex::new(Vec::new()));
        let seen = Arc::clone(&reports);
        let options = Options::new().on_progress(move |report| seen.lock().unwrap().push(report.progress));
        assert_eq!(call("count", options).unwrap().text().unwrap(), generation.to_string());
        assert_eq!(*reports.lock().unwrap(), Vec::from_iter((1..=100).map(f64::from)));

        for tool in ["hold", "hold_blocking"] {
            let cancel = Cancel::new();
            let error = call(tool, Options::new().cancel_by(&cancel).on_progress(move |_| cancel.cancel()));
            assert!(matches!(error.unwrap_err().kind(), ErrorKind::Cancelled), "{generation}");
            router.state().wait_for_running(0);
        }
        assert_eq!(call("echo_blocking", Options::new()).unwrap().text(), Some(r#"{"to":"é"}"#));
    }
}
