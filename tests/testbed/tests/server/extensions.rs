//! Methods of one's own, `_meta`, mirrored arguments and run-time schemas.

use std::collections::BTreeMap;
use std::sync::Mutex;

use mcp_sansio_blocking::model::CallToolResult;
use mcp_sansio_blocking::{Bind, Generation, Json, Options, Router, ServerConfig, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{Adapter, GENERATIONS, assert_says, wait_until};

#[test]
fn methods_notifications_and_meta_of_ones_own_pass_in_every_generation() {
    let router = Router::with_state("test", "1", Mutex::new(Vec::new()))
        .extension("com.example/sums", json!({ "max": 9 }))
        .method("sums/add", async |terms: BTreeMap<String, u8>, _cx| {
            Ok(json!({ "sum": terms.values().sum::<u8>() }))
        })
        .method_blocking("sums/reset", |(), _cx| Ok(()))
        .on_notification("sums/seen", |params, router| router.state().lock().unwrap().push(params.get("n")))
        .tool("trace", "", async |(), cx| {
            let mut result = CallToolResult::new([]);
            result.meta = Some(json!({ "traceparent": cx.meta().text("traceparent") }).into());
            Ok(result)
        });
    let server = Adapter::Tokio.serve(router.clone());
    for generation in GENERATIONS {
        let client = server.client(generation).with(Options::new().meta("traceparent", json!("00-1")));
        assert_eq!(
            json!(client.server().unwrap().capabilities.extensions),
            json!({ "com.example/sums": { "max": 9 } })
        );
        assert_eq!(json!(client.request("sums/add", json!({ "a": 1, "b": 2 })).unwrap())["sum"], 3);
        assert_says(client.request("sums/add", json!({ "a": "1" })).unwrap_err(), "-32602");
        client.request("sums/reset", ()).unwrap();
        assert_says(client.request("sums/other", ()).unwrap_err(), "-32601");
        let meta = json!(client.call_tool("trace", ()).unwrap().meta);
        let is_signed = meta["io.modelcontextprotocol/serverInfo"]["name"] == "test";
        assert_eq!((&meta["traceparent"], is_signed), (&json!("00-1"), generation == Generation::Modern));
        client.notify("sums/seen", json!({ "n": 1 })).unwrap();
        wait_until(|| router.state().lock().unwrap().pop() == Some(Some(1.into())));
    }
}

#[test]
fn a_handler_that_would_never_run_is_a_mistake() {
    let serving = |router: Router, name| router.method(name, async |(), _cx| Ok(()));
    let hearing = |router: Router, name| router.on_notification(name, |_, _| {});
    let new = || Router::new("test", "1");
    for router in [
        serving(new(), "ping"),
        serving(serving(new(), "a"), "a"),
        hearing(new(), "notifications/cancelled"),
        hearing(hearing(new(), "a"), "a"),
    ] {
        let started = Adapter::Tokio.start(Bind::new("127.0.0.1:0"), router, &ServerConfig::new());
        assert_says(started.err().unwrap(), "already");
    }
}

#[test]
fn a_mirrored_argument_must_agree_with_its_header() {
    #[derive(Deserialize, JsonSchema)]
    struct Query {
        place: Place,
    }
    #[derive(Deserialize, JsonSchema)]
    struct Place {
        #[schemars(extend("x-mcp-header" = "Region"))]
        region: Option<String>,
    }
    let router = Router::new("test", "1").tool("it", "", async |query: Query, _cx| Ok(query.place.region));
    let server = Adapter::Tokio.serve(router);
    for (place, header, status) in [
        (json!({ "region": "eu" }), Some("eu"), 200),
        (json!({ "region": null }), None, 200),
        (json!({ "region": "eu" }), Some("us"), 400),
        (json!({ "region": "eu" }), None, 400),
        (json!({}), Some("eu"), 400),
        (json!(["eu"]), None, 400),
    ] {
        let post = server.call("it", json!({ "place": place }));
        let post = header.into_iter().fold(post, |post, value| post.header("mcp-param-region", value));
        assert_eq!(server.send(post).status(), status, "{place} with {header:?}");
    }
    for generation in GENERATIONS {
        let result = server.client(generation).call_tool("it", json!({ "place": { "region": "東" } }));
        assert_eq!(result.unwrap().text(), Some("東"));
    }
}

#[test]
fn a_run_time_schema_is_checked_and_then_enforced() {
    let tool = |schema: Value| Tool::new("it", "", async |_: Json, _cx| Ok("ran")).input_schema(schema);
    let object =
        |n| json!({ "type": "object", "properties": { "n": n }, "$defs": { "small": { "maximum": 9 } } });
    let router = Router::new("test", "1").with(tool(object(json!({ "$ref": "#/$defs/small" }))));
    for bad in [json!({ "type": 7 }), json!({ "$ref": "urn:elsewhere" }), json!({ "x-mcp-header": "N" })] {
        assert_says(router.add(tool(object(bad))).unwrap_err(), "invalid schema");
    }
    assert_says(router.add(tool(json!({ "type": "array" }))).unwrap_err(), "not of type");
    let server = Adapter::Tokio.serve(router);
    let call = |n| server.client(Generation::Modern).call_tool("it", json!({ "n": n })).unwrap();
    assert_eq!((call(9).text(), call(10).failed()), (Some("ran"), true));
    assert_says(call(10).text().unwrap(), "n: the value is greater than");
}
