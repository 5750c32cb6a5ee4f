//! Turns what a tool returns into its result.

use std::error::Error;
use std::fmt;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;

use super::schema::{generate, is_type};
use crate::jsonrpc::{Json, Object};
use crate::model::{CallToolResult, Content};
use crate::server::CallError;

/// Why a tool failed. Any error or string converts into one, so `?` works.
///
/// Its message goes to the client as a result with `isError`, for the model to read. Only a [`CallError`]
/// goes as what it is.
pub struct ToolError(Box<dyn Error + Send + Sync>);

impl<E: Into<Box<dyn Error + Send + Sync>>> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl ToolError {
    pub(super) fn into_outcome(self) -> Result<Object, CallError> {
        match self.0.downcast::<CallError>() {
            Ok(error) => Err(*error),
            Err(error) => CallToolResult::failure(error.to_string()).into_result(Form::Other),
        }
    }
}

impl fmt::Debug for ToolError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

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

pub(super) use sealed::Form;
use sealed::ToolOutput as _;

pub(super) mod sealed {
    use super::{CallError, Json, Object};

    /// What the type's schema has shown of all its values.
    #[derive(Clone, Copy, Debug)]
    pub enum Form {
        Text,
        Other,
    }

    pub trait ToolOutput: Sized {
        /// The form, and the `outputSchema`.
        fn describe() -> (Form, Option<Json>) {
            (Form::Other, None)
        }

        fn into_result(self, form: Form) -> Result<Object, CallError>;
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "text")]
struct TextItem<T> {
    text: T,
}

impl<T: Serialize + JsonSchema> sealed::ToolOutput for T {
    fn describe() -> (Form, Option<Json>) {
        let schema = generate::<T>(SchemaSettings::draft2020_12().for_serialize());
        let form = if is_type(&schema, "string") { Form::Text } else { Form::Other };
        (form, is_type(&schema, "object").then(|| schema.to_value().into()))
    }

    fn into_result(self, form: Form) -> Result<Object, CallError> {
        let result = Object::builder();
        let result = match form {
            // Text is encoded once, straight into its place.
            Form::Text => result.member("content", &[TextItem { text: self }]),
            Form::Other => Json::encode(&self).and_then(|json| match json.as_bytes().first() {
                Some(b'"') => result.member("content", &[TextItem { text: json }]),
                Some(b'n') => result.member("content", &[(); 0]),
                Some(b'{') => result
                    .raw("structuredContent", &json)
                    .member("content", &[TextItem { text: json.as_str() }]),
                _ => result.member("content", &[TextItem { text: json.as_str() }]),
            }),
        };
        result.map(|result| result.finish()).map_err(unencodable)
    }
}

impl sealed::ToolOutput for CallToolResult {
    fn into_result(self, _: Form) -> Result<Object, CallError> {
        Json::encode(&self).map_err(unencodable)?.try_into().map_err(unencodable)
    }
}

impl sealed::ToolOutput for Content {
    fn into_result(self, form: Form) -> Result<Object, CallError> {
        CallToolResult::new([self]).into_result(form)
    }
}

fn unencodable(error: impl fmt::Display) -> CallError {
    tracing::error!(%error, "a tool's result does not encode");
    CallError::internal()
}
