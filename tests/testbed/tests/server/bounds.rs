//! Bounds that a tool's schema states and its type does not.
#![expect(dead_code, reason = "these types are only decoded")]

use std::collections::BTreeMap;

use mcp_sansio_blocking::{Generation, Router, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::support::{Adapter, assert_says};

#[derive(Deserialize, JsonSchema)]
struct Order {
    #[schemars(range(min = 0))]
    count: Option<i32>,
    #[schemars(range(max = 9_007_199_254_740_992u64))]
    cents: Option<u64>,
    #[schemars(length(min = 2, max = 3))]
    name: Option<String>,
    #[schemars(length(max = 2), inner(regex(pattern = "^[a-z]+$")))]
    tags: Option<Vec<String>>,
    shapes: Option<BTreeMap<String, Shape>>,
    next: Option<Box<Order>>,
    parts: Option<BTreeMap<u8, Order>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind")]
enum Shape {
    Small {
        #[schemars(range(max = 1.5))]
        size: f64,
    },
    Large {
        size: f64,
    },
}

#[test]
fn arguments_past_a_bound_never_reach_the_handler() {
    let server =
        Adapter::Tokio.serve(Router::new("test", "1").tool("it", "", async |_: Order, _cx| Ok("ran")));
    let client = server.client(Generation::Modern);
    for (arguments, problem) in [
        (json!({}), None),
        (json!({ "count": 0, "name": "東京都", "tags": ["a", "b"], "next": null }), None),
        (
            json!({ "shapes": { "a": { "kind": "Large", "size": 2 }, "b": { "kind": "Small", "size": 1.5 } } }),
            None,
        ),
        (json!({ "count": -1 }), Some("count: must be at least 0")),
        (json!({ "cents": 9_007_199_254_740_993u64 }), Some("cents: must be at most 9007199254740992")),
        (json!({ "name": "é" }), Some("name: must be at least 2 characters")),
        (json!({ "tags": ["a", "b", "c"] }), Some("tags: must be at most 2 items")),
        (json!({ "tags": ["a", "B"] }), Some("tags[1]: must match ^[a-z]+$")),
        (
            json!({ "shapes": { "a": { "kind": "Small", "size": 2 } } }),
            Some("shapes.a.size: must be at most 1.5"),
        ),
        (json!({ "next": { "next": { "count": -1 } } }), Some("next.next.count: must be at least 0")),
        (json!({ "parts": { "7": { "count": -1 } } }), Some("parts.7.count: must be at least 0")),
        (
            json!({ "shapes": { "$serde_json::private::RawValue": { "kind": "Small", "size": 2 } } }),
            Some("shapes.$serde_json::private::RawValue.size: must be at most 1.5"),
        ),
        (json!({ "next": [-1, null, null, null, null, null] }), Some("next: must not be a list")),
        (json!({ "shapes": { "a": ["Small", 2] } }), Some("shapes.a: must not be a list")),
    ] {
        let result = client.call_tool("it", &arguments).unwrap();
        let expected = problem.map_or("ran".to_owned(), |problem| format!("Invalid arguments: {problem}"));
        assert_eq!((result.text(), result.failed()), (Some(&*expected), problem.is_some()), "{arguments}");
    }
}

#[test]
fn a_pattern_that_cannot_be_enforced_is_refused() {
    #[derive(Deserialize, JsonSchema)]
    struct Lookahead {
        #[schemars(regex(pattern = "^(?!x)"))]
        name: String,
    }
    let tool = Tool::new("it", "", async |_: Lookahead, _cx| Ok(()));
    assert_says(Router::new("test", "1").add(tool).unwrap_err(), "pattern that is not supported");
}
