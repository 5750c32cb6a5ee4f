//! The schemas that are derived from a tool's arguments.
#![expect(dead_code, reason = "these types are only described")]

use mcp_sansio_blocking::{Bind, Generation, Router, ServerConfig};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::support::{Adapter, assert_says};

fn taking<A: DeserializeOwned + JsonSchema>() -> Router {
    Router::new("test", "1").tool_blocking("it", "", |_: A, _cx| Ok(()))
}

fn schema<A: DeserializeOwned + JsonSchema>() -> Value {
    let server = Adapter::Tokio.serve(taking::<A>());
    server.client(Generation::Modern).list_tools().unwrap()[0].input_schema.decode().unwrap()
}

#[test]
fn nested_and_optional_fields_are_inline_with_no_unknown_format() {
    #[derive(Deserialize, JsonSchema)]
    struct Outer {
        /// Where to.
        inner: Inner,
        title: Option<String>,
        anything: Value,
    }
    #[derive(Deserialize, JsonSchema)]
    struct Inner {
        size: u32,
        colour: Colour,
    }
    #[derive(Deserialize, JsonSchema)]
    enum Colour {
        Red,
        Blue,
    }
    let inner = json!({
        "description": "Where to.",
        "type": "object",
        "properties": {
            "size": { "type": "integer", "minimum": 0 },
            "colour": { "type": "string", "enum": ["Red", "Blue"] },
        },
        "required": ["size", "colour"],
    });
    let properties = json!({ "inner": inner, "title": { "type": ["string", "null"] }, "anything": {} });
    assert_eq!(
        schema::<Outer>(),
        json!({ "type": "object", "properties": properties, "required": ["inner", "anything"] })
    );
}

#[test]
fn an_enum_of_structs_is_an_object() {
    #[derive(Deserialize, JsonSchema)]
    #[serde(tag = "shape")]
    enum Shape {
        Circle { radius: f64 },
        Point,
    }
    let schema = schema::<Shape>();
    assert_eq!((&schema["type"], &schema["properties"]), (&json!("object"), &json!({})));
    assert_eq!(schema["oneOf"][0]["required"], json!(["shape", "radius"]));
}

#[test]
fn a_recursive_type_refers_only_within_its_schema() {
    #[derive(Deserialize, JsonSchema)]
    struct Tree {
        children: Vec<Tree>,
    }
    #[derive(Deserialize, JsonSchema)]
    struct Garden {
        tree: Tree,
    }
    for (schema, tree) in [(schema::<Tree>(), ""), (schema::<Garden>(), "/properties/tree")] {
        let reference = schema.pointer(&format!("{tree}/properties/children/items/$ref")).unwrap();
        let target = schema.pointer(reference.as_str().unwrap().strip_prefix('#').unwrap()).unwrap();
        assert_eq!((&schema["type"], &target["required"]), (&json!("object"), &json!(["children"])));
    }
}

#[test]
fn no_arguments_are_an_object_with_no_properties() {
    #[derive(Deserialize, JsonSchema)]
    struct Unit;
    #[derive(Deserialize, JsonSchema)]
    struct Empty {}
    for schema in [schema::<()>(), schema::<Unit>(), schema::<Empty>(), schema::<Value>()] {
        assert_eq!(schema, json!({ "type": "object", "properties": {} }));
    }
}

#[test]
fn arguments_that_are_no_object_fail_at_start() {
    let started = Adapter::Tokio.start(Bind::new("127.0.0.1:0"), taking::<String>(), &ServerConfig::new());
    assert_says(started.err().unwrap(), "\"it\" must take a struct");
}
