//! What the clients of one server share.
#![expect(clippy::disallowed_methods, clippy::disallowed_types, reason = "it times its own threads")]

use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Instant;

use criterion::{BenchmarkId, Criterion};
use mcp_sansio::driver::Served;
use mcp_sansio::json;
use mcp_sansio::protocol::{Change, Generation, Version, header, meta, method};
use mcp_sansio::router::Router;
use mcp_sansio::server::ResponsePart;

use crate::joined::Joined;

/// From the announcement until every stream has its event ready to write.
pub(crate) fn broadcast(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("broadcast");
    for count in [500, 5_000] {
        let router = Router::new("bench", "1");
        let server = Joined::new(router.clone());
        let mut listeners = Vec::from_iter((0..count).map(|_| listen(&server)));
        group.bench_function(BenchmarkId::from_parameter(count), |it| {
            it.iter(|| {
                router.notify(Change::Tools);
                assert!(
                    listeners
                        .iter_mut()
                        .all(|listener| matches!(next(listener), Some(ResponsePart::Chunk(_))))
                );
            });
        });
    }
}

fn listen(server: &Joined) -> Served {
    let version = Version::NEWEST.as_str();
    let request = http::Request::post("http://127.0.0.1/mcp")
        .header("content-type", "application/json")
        .header(header::PROTOCOL_VERSION, version)
        .header(header::METHOD, method::LISTEN);
    let meta = json!({ meta::PROTOCOL_VERSION: version, meta::CLIENT_CAPABILITIES: {} });
    let params = json!({ "notifications": { "toolsListChanged": true }, "_meta": meta });
    let mut served = server.0.serve(request.body(()).unwrap().into_parts().0, None);
    served.body(
        json!({ "jsonrpc": "2.0", "id": 1, "method": method::LISTEN, "params": params }).to_string().into(),
    );
    served.end_body(Ok(()));
    while next(&mut served).is_some() {}
    served
}

fn next(served: &mut Served) -> Option<ResponsePart> {
    match served.poll_part(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(part) => part,
        Poll::Pending => None,
    }
}

/// Each thread makes the same calls with a client of its own, so with a core for each, any more time is contention.
pub(crate) fn threads(criterion: &mut Criterion) {
    let server = Joined::new(Router::new("bench", "1").tool("hello", "", async |(), _cx| Ok("hello")));
    let mut group = criterion.benchmark_group("threads");
    for (era, generation) in [("modern", Generation::Modern), ("legacy", Generation::Legacy)] {
        for count in [1, 2] {
            let clients =
                Vec::from_iter((0..count).map(|_| server.client(|config| config.generation(generation))));
            group.bench_function(BenchmarkId::new(era, count), |it| {
                it.iter_custom(|calls| {
                    let start = Instant::now();
                    thread::scope(|scope| {
                        for (host, client) in &clients {
                            let call =
                                move |_| assert!(!host.run(client.call_tool("hello", ())).unwrap().failed());
                            scope.spawn(move || (0..calls).for_each(call));
                        }
                    });
                    start.elapsed()
                });
            });
        }
    }
}
