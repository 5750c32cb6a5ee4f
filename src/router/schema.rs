//! JSON Schemas from Rust types, in the plain form that the strictest clients accept.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, ReplaceBoolSchemas, RestrictFormats};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

use crate::jsonrpc::Json;

/// Gives the schema of one type. With this in place of a type parameter, what is done with it is compiled once.
pub(super) type Root = fn(SchemaGenerator) -> Schema;

/// Only a type that contains itself needs a `$ref`, and that points within the schema.
pub(super) fn generate(settings: SchemaSettings, root: Root) -> Schema {
    let mut booleans = ReplaceBoolSchemas::default();
    booleans.skip_additional_properties = true;
    // Some clients refuse a format that they do not know, such as `uint32`, or an object without properties.
    let with_properties = |schema: &mut Schema| {
        if is_type(schema, "object") && schema.get("additionalProperties").is_none_or(Value::is_boolean) {
            schema.ensure_object().entry("properties").or_insert(json!({}));
        }
    };
    let settings = settings.with(|settings| settings.inline_subschemas = true).with_transform(booleans);
    let settings = settings
        .with_transform(RestrictFormats::default())
        .with_transform(RecursiveTransform(with_properties));
    let mut schema = root(settings.into_generator());
    // The title would be the name of the Rust type, and the dialect is MCP's default.
    schema.remove("title");
    schema.remove("$schema");
    if only_allows_objects(schema.as_value()) {
        schema.insert("type".into(), json!("object"));
        with_properties(&mut schema);
    }
    schema
}

pub(super) fn is_type(schema: &Schema, name: &str) -> bool {
    schema.get("type").is_some_and(|kind| kind == name)
}

/// The types that a schema names, but for `null`.
pub(super) fn kinds(schema: &Value) -> impl Iterator<Item = &str> {
    let named = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), |kinds| kinds);
    named.iter().filter_map(Value::as_str).filter(|&kind| kind != "null")
}

/// An enum of structs has no type of its own.
fn only_allows_objects(schema: &Value) -> bool {
    let branches = ["oneOf", "anyOf"].into_iter().find_map(|keyword| schema.get(keyword)?.as_array());
    schema.get("type").is_some_and(|kind| kind == "object")
        || branches.is_some_and(|all| all.iter().all(only_allows_objects))
}

/// Any value. As a tool's arguments, it takes them as they came.
impl JsonSchema for Json {
    fn schema_name() -> Cow<'static, str> {
        "Json".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        true.into()
    }
}
