//! `x-mcp-header`: the arguments of a tool that a modern call mirrors in headers.

use std::borrow::Cow;

use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value};

use super::header::{PARAM_PREFIX, decode_value, encode_value};
use crate::jsonrpc::{Json, Object};

const ANNOTATION: &str = "x-mcp-header";

/// The most arguments that one tool may mirror. No HTTP server takes many more headers than this.
const MAX_HEADERS: usize = 200;

/// Why a tool's `x-mcp-header` annotations make its definition invalid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidAnnotation {
    /// The value is not a token that can be part of a header's name.
    #[error("an x-mcp-header is no valid header name")]
    Name,
    /// Two properties name the same header.
    #[error("two x-mcp-headers have the same name")]
    Repeated,
    /// The property is not a string, an integer or a boolean.
    #[error("an x-mcp-header is on a property that is no string, integer or boolean")]
    Type,
    /// Something other than `properties` lies between the schema's root and the annotation.
    #[error("an x-mcp-header is not reached through `properties` alone")]
    Unreachable,
    /// The schema cannot be read, or has more annotations than a request has room for.
    #[error("the schema is too complex to mirror its x-mcp-headers")]
    TooComplex,
}

/// Which arguments of one tool are mirrored, and in which headers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ParamHeaders {
    header: Option<HeaderName>,
    properties: Vec<(String, ParamHeaders)>,
}

impl ParamHeaders {
    /// Whether this text can hold an annotation at all, which is much cheaper to tell than where.
    pub(crate) fn are_mentioned_in(json: &Json) -> bool {
        memchr::memmem::find(json.as_bytes(), ANNOTATION.as_bytes()).is_some()
    }

    /// Finds and checks the annotations in a tool's input schema.
    pub fn from_schema(schema: &Json) -> Result<Self, InvalidAnnotation> {
        if !Self::are_mentioned_in(schema) {
            return Ok(Self::default());
        }
        let schema = schema.decode().map_err(|_| InvalidAnnotation::TooComplex)?;
        let found = Self::walk(&schema, &mut Vec::new())?;
        if found.header.is_some() { Err(InvalidAnnotation::Unreachable) } else { Ok(found) }
    }

    /// Whether nothing is mirrored.
    pub fn is_empty(&self) -> bool {
        self.header.is_none() && self.properties.is_empty()
    }

    /// Gives `each` the headers of a call with these arguments. An absent or null argument has none.
    pub fn mirror(&self, arguments: Json, each: &mut impl FnMut(HeaderName, HeaderValue)) {
        if let Some(name) = &self.header {
            if let Some(text) = header_text(&arguments) {
                each(name.clone(), encode_value(&text));
            }
        } else if let Ok(object) = Object::try_from(arguments) {
            for (key, property) in &self.properties {
                object.get(key).into_iter().for_each(|value| property.mirror(value, each));
            }
        }
    }

    /// The first header that does not say what these arguments do, if there is one.
    pub fn mismatch(&self, arguments: Option<Json>, headers: &HeaderMap) -> Option<&HeaderName> {
        let Some(name) = &self.header else {
            // `serde` also reads a struct from a list, which would get its values past their headers.
            if arguments.as_ref().is_some_and(|given| given.as_bytes().starts_with(b"[")) {
                return self.first();
            }
            let object = arguments.and_then(|given| Object::try_from(given).ok()).unwrap_or_default();
            return self
                .properties
                .iter()
                .find_map(|(key, property)| property.mismatch(object.get(key), headers));
        };
        let agrees = match (arguments.as_ref().and_then(header_text), headers.get(name).map(decode_value)) {
            (None, None) => true,
            (Some(expected), Some(Some(sent))) => {
                // A client may write 42 as 42.0, and text is only ever itself.
                let is_text = arguments.as_ref().is_some_and(|value| value.as_bytes().starts_with(b"\""));
                let as_number =
                    || sent.parse::<Json>().ok().filter(|json| !is_text && json.to_text().is_none());
                sent == expected || as_number().is_some_and(|json| header_text(&json) == Some(expected))
            }
            _ => false,
        };
        (!agrees).then_some(name)
    }

    fn first(&self) -> Option<&HeaderName> {
        self.header.as_ref().or_else(|| self.properties.iter().find_map(|(_, property)| property.first()))
    }

    fn walk(schema: &Value, names: &mut Vec<HeaderName>) -> Result<Self, InvalidAnnotation> {
        let mut found = Self::default();
        let Value::Object(keywords) = schema else { return Ok(found) };
        for (keyword, value) in keywords {
            let elsewhere: Vec<&Value> = match (keyword.as_str(), value) {
                (ANNOTATION, name) => {
                    found.header = Some(header_name(name, keywords, names)?);
                    continue;
                }
                ("properties", Value::Object(properties)) => {
                    for (key, property) in properties {
                        let below = Self::walk(property, names)?;
                        if !below.is_empty() {
                            found.properties.push((key.clone(), below));
                        }
                    }
                    continue;
                }
                // These hold data, in which the annotation's name means nothing.
                ("const" | "default" | "enum" | "examples", _) => continue,
                (
                    "$defs" | "definitions" | "dependentSchemas" | "patternProperties",
                    Value::Object(named),
                ) => named.values().collect(),
                (_, Value::Array(schemas)) => schemas.iter().collect(),
                (_, schema) => vec![schema],
            };
            for schema in elsewhere {
                if !Self::walk(schema, names)?.is_empty() {
                    return Err(InvalidAnnotation::Unreachable);
                }
            }
        }
        Ok(found)
    }
}

fn header_name(
    name: &Value,
    property: &Map<String, Value>,
    names: &mut Vec<HeaderName>,
) -> Result<HeaderName, InvalidAnnotation> {
    let name = name.as_str().filter(|name| !name.is_empty()).ok_or(InvalidAnnotation::Name)?;
    let name = HeaderName::try_from(format!("{PARAM_PREFIX}{name}")).map_err(|_| InvalidAnnotation::Name)?;
    let is_primitive = |kind: &Value| matches!(kind.as_str(), Some("string" | "integer" | "boolean"));
    let fits = match property.get("type") {
        Some(Value::Array(kinds)) => {
            kinds.iter().any(is_primitive) && kinds.iter().all(|kind| is_primitive(kind) || kind == "null")
        }
        kind => kind.is_some_and(is_primitive),
    };
    match () {
        () if !fits => Err(InvalidAnnotation::Type),
        () if names.contains(&name) => Err(InvalidAnnotation::Repeated),
        () if names.len() == MAX_HEADERS => Err(InvalidAnnotation::TooComplex),
        () => {
            names.push(name.clone());
            Ok(name)
        }
    }
}

fn header_text(value: &Json) -> Option<Cow<'_, str>> {
    let text = value.as_str();
    match text.as_bytes().first()? {
        b'"' => value.to_text(),
        b'n' | b'[' | b'{' => None,
        b't' | b'f' => Some(text.into()),
        // JSON Schema counts 42.0 and 4.2e1 as integers, and the header wants 42.
        _ if text.contains(['.', 'e', 'E']) => {
            text.parse::<f64>().ok().map(|number| number.to_string().into())
        }
        _ => Some(text.into()),
    }
}
