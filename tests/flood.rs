//! A gateway between a server that never pauses and a client that does.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Waker};

use mcp_sansio::buffer::Body;
use mcp_sansio::client::Config;
use mcp_sansio::driver::{Client, Part, Transfer, Transport};
use mcp_sansio::host::BoxFuture;
use mcp_sansio::jsonrpc::Object;
use mcp_sansio::model::Implementation;
use mcp_sansio::router::{CallContext, Handler};
use mcp_sansio::server::{CallError, Identity, Offer, ResponsePart, ServerConfig};
use mcp_sansio::testing::Simulation;
use mcp_sansio::{http, json};

const REPORTS: usize = 10_000;

/// It never has to wait.
struct Flood(Box<dyn Iterator<Item = Part> + Send>);

impl Transfer for Flood {
    fn poll_next(&mut self, _: &mut Context<'_>) -> Poll<Part> {
        Poll::Ready(self.0.next().unwrap_or(Part::End(Ok(()))))
    }
}

/// It counts the reports that have been taken from it.
struct Server(Arc<AtomicUsize>);

impl Transport for Server {
    fn send(self: Arc<Self>, request: http::Request<Body>) -> Box<dyn Transfer> {
        let asked: serde_json::Value = serde_json::from_slice(&request.into_body().into_bytes()).unwrap();
        let (id, count) = (asked["id"].clone(), if asked["method"] == "tools/call" { REPORTS } else { 0 });
        let answer = json!({ "jsonrpc": "2.0", "id": id, "result": { "supportedVersions": ["2026-07-28"] } });
        let reports = (1..=count).map(move |step| {
            self.0.store(step, Ordering::Relaxed);
            let params = json!({ "progressToken": id, "progress": step });
            json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": params })
        });
        let events = reports.chain([answer]).map(|message| Part::Body(format!("data: {message}\n\n").into()));
        let head = http::Response::builder().header("content-type", "text/event-stream").body(()).unwrap();
        Box::new(Flood(Box::new([Part::Head(head.into_parts().0)].into_iter().chain(events))))
    }
}

struct Gateway(Client);

impl Offer for Gateway {
    fn identity(&self) -> Identity {
        Identity::new(Implementation::new("gateway", "1"), json!({ "tools": {} }))
    }
}

impl Handler for Gateway {
    fn call(&self, call: CallContext) -> BoxFuture<Result<Object, CallError>> {
        let upstream = self.0.clone();
        Box::pin(async move { Ok(upstream.forward(&call, call.params().clone()).await?) })
    }
}

#[test]
fn a_gateway_takes_progress_only_as_fast_as_its_client_and_loses_none() {
    let (simulation, taken) = (Simulation::new(0), Arc::new(AtomicUsize::new(0)));
    let server = Arc::new(Server(Arc::clone(&taken)));
    let upstream = simulation.client_over(Config::new("http://localhost/mcp"), server).unwrap();
    simulation.run(upstream.server()).unwrap();
    let gateway = simulation.service(Gateway(upstream), &ServerConfig::new().without_sessions()).unwrap();

    let head = http::Request::post("http://localhost/mcp").header("content-type", "application/json");
    let mut served = gateway.serve(head.body(()).unwrap().into_parts().0, None);
    let params = json!({ "name": "flood", "_meta": { "progressToken": "mine" } });
    served.body(
        json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }).to_string().into(),
    );
    served.end_body(Ok(()));
    for _ in 0..REPORTS {
        assert!(served.poll_stalled(&mut Context::from_waker(Waker::noop())).is_pending());
    }
    assert!((1..REPORTS / 4).contains(&taken.load(Ordering::Relaxed)), "{taken:?}");

    let mut events = String::new();
    loop {
        match simulation.run(poll_fn(|cx| served.poll_part(cx))).unwrap() {
            ResponsePart::Chunk(chunk) => events += str::from_utf8(&chunk).unwrap(),
            ResponsePart::Head(_) => {}
            _ => break,
        }
    }
    assert_eq!((events.matches(r#""mine""#).count(), events.matches(r#""result""#).count()), (REPORTS, 1));
}
