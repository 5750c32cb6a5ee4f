//! One call through the bare client and server machines, with no driver, router or socket, and its allocations.
#![expect(clippy::disallowed_macros, reason = "criterion reports only times")]

use std::sync::Arc;

use criterion::{BenchmarkId, Criterion};
use mcp_sansio::client::{self, CallOptions, Client, Config, Event};
use mcp_sansio::json;
use mcp_sansio::jsonrpc::Object;
use mcp_sansio::model::Implementation;
use mcp_sansio::server::{self, Identity, Offer, ResponsePart, Server, ServerConfig};
use mcp_sansio::time::Now;

struct Mirror;

impl Offer for Mirror {
    fn identity(&self) -> Identity {
        Identity::new(Implementation::new("mirror", "1"), json!({ "tools": {} }))
    }
}

/// The server answers with the parameters.
fn call(client: &mut Client, server: &Server, params: &Object) -> Object {
    let now = Now::default();
    client.request("tools/call", params.clone(), CallOptions::default(), now);
    loop {
        let (exchange, (head, body)) = match client.poll().expect("the server answers at once") {
            client::Output::Send { exchange, request, .. } => (exchange, request.into_parts()),
            client::Output::Event(Event::Done { result, .. }) => return result.unwrap(),
            _ => continue,
        };
        let mut served = server.exchange(head, None, now);
        served.handle_body(body.into_bytes(), now);
        served.handle_end(Ok(()), now);
        if let Some(server::Output::Call(call)) = served.poll() {
            served.handle_message(call.answer(Ok(params.clone()), now), now);
        }
        let Some(ResponsePart::Whole(response)) = served.poll_response() else {
            panic!("a result alone is JSON")
        };
        let (head, body) = response.into_parts();
        client.handle_head(exchange, head, now);
        client.handle_body(exchange, body.into_bytes(), now);
        client.handle_end(exchange, Ok(()), now);
    }
}

fn machines(criterion: &mut Criterion) {
    let server = Server::new(&ServerConfig::new(), Arc::new(Mirror), [0; 32]).unwrap();
    let mut client = Client::new(Config::new("http://127.0.0.1/mcp"), [0; 32], |_| None).unwrap();
    for size in [64, 100_000, 1_000_000] {
        let params =
            Object::encode(&json!({ "name": "echo", "arguments": { "message": "x".repeat(size) } })).unwrap();
        let mut checked =
            || assert!(call(&mut client, &server, &params).get("arguments") == params.get("arguments"));
        criterion
            .benchmark_group("machines")
            .bench_function(BenchmarkId::from_parameter(size), |it| it.iter(&mut checked));
        println!("machines/{size}: {} allocations in both", allocation_counter::measure(checked).count_total);
    }
}

criterion::criterion_group!(benches, machines);
criterion::criterion_main!(benches);
