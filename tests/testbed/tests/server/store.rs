//! A store that answers late, and what is left in it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcp_sansio_blocking::{Cancel, ErrorKind, Options, Progress, Rate};

use crate::support::{Adapter, GENERATIONS, Late, NEVER, probe, wait_until};

on!(all: a_late_store_loses_and_reorders_nothing, a_late_store_still_counts, a_stream_that_closes_leaves_the_store);

const LAG: Duration = Duration::from_millis(2);

fn a_late_store_loses_and_reorders_nothing(adapter: Adapter) {
    let (config, store) = Late::config(|_| LAG);
    let router = probe().tool_blocking("count", "", |(), cx| {
        (1..=50).for_each(|step| cx.progress(Progress::new(step)));
        Ok("counted")
    });
    let server = adapter.serve_with(router.clone(), &config);
    for generation in GENERATIONS {
        let (client, reports) = (server.client(generation), Arc::new(Mutex::new(Vec::new())));
        let seen = Arc::clone(&reports);
        let options = Options::new().on_progress(move |report| seen.lock().unwrap().push(report.progress));
        assert_eq!(client.with(options).call_tool("count", ()).unwrap().text(), Some("counted"));
        assert_eq!(*reports.lock().unwrap(), Vec::from_iter((1..=50).map(f64::from)), "{generation}");

        let cancel = Cancel::new();
        let client = client.with(Options::new().cancel_by(&cancel).on_progress(move |_| cancel.cancel()));
        assert!(matches!(client.call_tool("hold", ()).unwrap_err().kind(), ErrorKind::Cancelled));
        router.state().wait_for_running(0);
    }
    wait_until(|| store.memory.entries() == 0);
}

fn a_late_store_still_counts(adapter: Adapter) {
    let config = Late::config(|_| LAG).0.request_limit(Rate { count: 2, period: NEVER });
    let server = adapter.serve_with(probe(), &config);
    assert_eq!([(); 3].map(|()| server.send(server.initialize()).status()), [200, 200, 429]);
}

/// A reverse proxy often asks for one connection a request.
fn a_stream_that_closes_leaves_the_store(adapter: Adapter) {
    let (mut config, store) = Late::config(|_| LAG);
    config.limits.keep_alive = NEVER;
    let server = adapter.serve_with(probe(), &config);
    let get = server.get("/sse", "");
    for request in [server.get("/sse", "connection: close\r\n"), get.replace("HTTP/1.1", "HTTP/1.0"), get] {
        let mut channel = server.send(request).stream();
        channel.data().unwrap();
        assert!(store.memory.entries() > 0);
        drop(channel);
        wait_until(|| store.memory.entries() == 0);
    }
}
