//! Turns what a tool returns into its result.

use std::any::Any;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;

use super::error::unencodable;
use super::schema::{generate, is_type};
use crate::jsonrpc::{Json, Object, ObjectBuilder};
use crate::model::{CallToolResult, Content};
use crate::server::CallError;

/// What a tool may return.
///
/// | Value | Result |
/// |---|---|
/// | A string, a number, a list | One item of text |
/// | A struct or a map | Structured output with an `outputSchema`, and the same as text |
/// | `()` or `None` | No content |
/// | A [`Content`] or a [`CallToolResult`] | Itself |
pub trait ToolOutput: sealed::ToolOutput {}

impl<T: sealed::ToolOutput> ToolOutput for T {}

pub(super) mod sealed {
    use super::{CallError, Json, Object};

    pub trait ToolOutput: Sized + 'static {
        fn schema() -> Option<Json> {
            None
        }

        fn into_result(self) -> Result<Object, CallError>;
    }
}

impl<T: Serialize + JsonSchema + 'static> sealed::ToolOutput for T {
    fn schema() -> Option<Json> {
        let schema = generate(
            SchemaSettings::draft2020_12().for_serialize(),
            SchemaGenerator::into_root_schema_for::<T>,
        );
        is_type(&schema, "object").then(|| schema.to_value().into())
    }

    fn into_result(self) -> Result<Object, CallError> {
        // The common case, and the one that can be large, is encoded once and straight into its place.
        if let Some(text) = (&self as &dyn Any).downcast_ref::<String>() {
            return Ok(with_text(Object::builder(), text));
        }
        let json = Json::encode(&self).map_err(unencodable)?;
        Ok(match json.as_bytes().first() {
            Some(b'n') => Object::builder().member("content", &[(); 0]).map_err(unencodable)?.finish(),
            Some(b'{') => with_text(Object::builder().raw("structuredContent", &json), json.as_str()),
            _ => with_text(Object::builder(), &json.to_text().unwrap_or(json.as_str().into())),
        })
    }
}

/// The result of a tool that has failed.
pub(super) fn failure(text: &str) -> Object {
    with_text(Object::builder().raw("isError", &serde_json::Value::Bool(true).into()), text)
}

fn with_text(result: ObjectBuilder, text: &str) -> Object {
    result.text_within("content", r#"[{"type":"text","text":"#, text, "}]").finish()
}

impl sealed::ToolOutput for CallToolResult {
    fn into_result(self) -> Result<Object, CallError> {
        Object::encode(&self).map_err(unencodable)
    }
}

impl sealed::ToolOutput for Content {
    fn into_result(self) -> Result<Object, CallError> {
        CallToolResult::new([self]).into_result()
    }
}
