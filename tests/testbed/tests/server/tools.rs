//! A tool's arguments and results, and changes to the list.

use std::collections::BTreeMap;

use mcp_sansio_blocking::model::{CallToolResult, Content};
use mcp_sansio_blocking::{CallError, Generation, Json, Router, Tool, ToolOutput};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::{Adapter, assert_says};

on!(all: changes_at_run_time_reach_listeners_of_every_generation);

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
struct Item {
    count: u8,
}

#[derive(Deserialize, JsonSchema)]
struct Order {
    items: Vec<Item>,
}

/// The result and the `outputSchema` of a tool that returns `value`.
fn returning(value: impl ToolOutput + Clone + Send + Sync + 'static) -> (Value, Value) {
    let server = Adapter::Tokio
        .serve(Router::new("test", "1").tool_blocking("it", "", move |(), _cx| Ok(value.clone())));
    let session = server.session();
    let result = |method, params| server.send(session(method, params)).answer().1["result"].take();
    (
        result("tools/call", json!({ "name": "it" })),
        result("tools/list", json!({}))["tools"][0]["outputSchema"].take(),
    )
}

fn text(text: &str) -> Value {
    json!([{ "type": "text", "text": text }])
}

#[test]
fn plain_values_are_one_text_or_nothing() {
    let plain = |content| (json!({ "content": content }), Value::Null);
    assert_eq!(returning("a \"b\"\n"), plain(text("a \"b\"\n")));
    assert_eq!(returning(Some("null")), plain(text("null")));
    assert_eq!(returning(-1.5), plain(text("-1.5")));
    assert_eq!(returning(vec![true]), plain(text("[true]")));
    assert_eq!(returning(()), plain(json!([])));
    assert_eq!(returning(None::<Item>), plain(json!([])));
    assert_eq!(returning(Content::text("as it is")), plain(text("as it is")));
    assert_eq!(returning(CallToolResult::failure("no")).0, json!({ "content": text("no"), "isError": true }));
}

#[test]
fn structs_and_maps_are_structured_and_text_too() {
    let structured = json!({ "structuredContent": { "count": 2 }, "content": text(r#"{"count":2}"#) });
    let (result, schema) = returning(Item { count: 2 });
    assert_eq!((&result, &schema["required"]), (&structured, &json!(["count"])));
    let (result, schema) = returning(BTreeMap::from([("count", 2)]));
    assert_eq!((&result, &schema["additionalProperties"]), (&structured, &json!({ "type": "integer" })));
}

#[test]
fn errors_go_to_the_model_and_name_the_field() {
    fn first(Order { items }: Order) -> Result<u8, mcp_sansio_blocking::HandlerError> {
        match items.first().ok_or("the order is empty")?.count {
            0 => Err(CallError::invalid_params("not for the model").into()),
            count => Ok(count),
        }
    }
    let router = Router::new("test", "1").tool("async", "", async |order, _cx| first(order)).tool_blocking(
        "blocking",
        "",
        |order, _cx| first(order),
    );
    let server = Adapter::Tokio.serve(router);
    let call = |tool, arguments| server.send(server.call(tool, arguments)).answer().1;
    for tool in ["async", "blocking"] {
        for (arguments, cause) in [
            (json!({}), "missing field `items`"),
            (json!({ "items": [{ "count": 1 }, { "count": 256 }] }), "items[1].count: invalid value"),
            (json!({ "items": "all" }), "items: invalid type"),
            (json!([[]]), "must be an object"),
            (json!({ "items": [] }), "the order is empty"),
        ] {
            let result = &call(tool, arguments)["result"];
            assert_eq!(result["isError"], true);
            assert_says(&result["content"][0]["text"], cause);
        }
        assert_eq!(call(tool, json!({ "items": [{ "count": 0 }] }))["error"]["code"], -32602);
    }
    assert_eq!(call("unknown", json!({}))["error"]["code"], -32602);
}

fn changes_at_run_time_reach_listeners_of_every_generation(adapter: Adapter) {
    let router = Router::new("test", "1");
    let server = adapter.serve(router.clone());
    let get = server.send(server.get("/mcp", &server.session()("ping", json!({})).headers)).stream();
    let mut channel = server.send(server.get("/sse", "")).stream();
    channel.data().unwrap();
    let mut listeners = [server.listen(), get, channel];
    let mut assert_told = || {
        listeners
            .iter_mut()
            .for_each(|wire| assert_eq!(wire.message()["method"], "notifications/tools/list_changed"));
    };
    let client = server.client(Generation::Modern);

    let schema = json!({ "type": "object", "required": ["n"] });
    let tool = Tool::new("new", "", async |arguments: Json, _cx| Ok(arguments));
    router.add(tool.input_schema(schema.clone()).read_only()).unwrap();
    assert_told();
    let [listed] = &client.list_tools().unwrap()[..] else { panic!("one tool is listed") };
    assert_eq!(listed.input_schema.decode::<Value>().unwrap(), schema);
    assert_eq!(listed.annotations.as_ref().unwrap().read_only, Some(true));
    assert_eq!(client.call_tool("new", json!({ "n": 1 })).unwrap().text(), Some(r#"{"n":1}"#));

    assert!(router.remove_tool("new") && !router.remove_tool("new"));
    assert_told();
    assert!(client.list_tools().unwrap().is_empty());
    assert_says(client.call_tool("new", ()).unwrap_err(), "Unknown tool");
}
