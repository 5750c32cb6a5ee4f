//! A handler's arguments: their schema, their checks, and their decoding.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::{self, DeserializeOwned, Visitor};
use serde_json::{Value, json};

use super::bounds::Bounds;
use super::schema::{Root, generate, is_type, kinds};
use crate::jsonrpc::{Json, Object};

/// What the type of a handler's arguments says of them.
pub(super) struct Signature {
    pub schema: Value,
    /// The names of its fields, in the order that they were declared in.
    order: &'static [&'static str],
    bounds: Result<Option<Bounds>, String>,
}

impl Signature {
    pub(super) fn of<A: DeserializeOwned + JsonSchema>() -> Self {
        let mut order = &[][..];
        drop(A::deserialize(FieldNames(&mut order)));
        Self::new(SchemaGenerator::into_root_schema_for::<A>, order)
    }

    fn new(root: Root, order: &'static [&'static str]) -> Self {
        let schema = generate(SchemaSettings::draft2020_12(), root);
        let is_open =
            is_type(&schema, "null") || schema.as_object().is_none_or(|keywords| keywords.is_empty());
        let schema = if is_open { json!({ "type": "object", "properties": {} }) } else { schema.to_value() };
        Self { schema, order, bounds: Bounds::of(root) }
    }

    /// What is wrong with the type, if anything.
    pub(super) fn check_type(&self) -> Result<(), String> {
        if self.schema["type"] != "object" {
            return Err("must take a struct or `()`: its input schema is not of type \"object\"".into());
        }
        self.bounds
            .as_ref()
            .map(drop)
            .map_err(|error| format!("has a pattern that is not supported: {error}"))
    }

    /// Enforces what decoding does not.
    pub(super) fn check(&self, arguments: &Json) -> Result<(), String> {
        self.bounds.iter().flatten().try_for_each(|bounds| bounds.check(arguments))
    }

    /// Each field with its schema, in order.
    pub(super) fn fields(&self) -> Vec<(&str, &Value)> {
        let properties = self.schema["properties"].as_object().into_iter().flatten();
        let mut fields: Vec<_> = properties.map(|(name, schema)| (&**name, schema)).collect();
        fields.sort_by_key(|(name, _)| self.order.iter().position(|declared| declared == name));
        fields
    }

    pub(super) fn requires(&self, name: &str) -> bool {
        self.schema["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name))
    }

    /// Prompts and URIs have only text, which a field of another type reads as JSON. There, a field that
    /// has been left empty counts as absent.
    pub(super) fn read_texts<K: AsRef<str>>(
        &self,
        texts: impl IntoIterator<Item = (K, Json)>,
    ) -> Result<Json, String> {
        let mut arguments = Object::builder();
        for (name, value) in texts {
            let field = &self.schema["properties"][name.as_ref()];
            let is_other = kinds(field).next().is_some() && kinds(field).all(|kind| kind != "string");
            let typed = match value.to_text() {
                Some(text) if text.is_empty() && !self.requires(name.as_ref()) && !field.is_null() => {
                    continue;
                }
                Some(text) if is_other => text.parse().ok(),
                _ => None,
            };
            arguments = arguments.raw(name.as_ref(), typed.as_ref().unwrap_or(&value));
        }
        let arguments = arguments.finish().into();
        self.check(&arguments).map(|()| arguments)
    }
}

/// The `arguments` of a request.
pub(super) fn given(params: &Object) -> Result<Json, String> {
    let arguments = params.get("arguments").filter(|arguments| !arguments.is_null()).unwrap_or_default();
    if arguments.as_bytes().starts_with(b"{") { Ok(arguments) } else { Err("they must be an object".into()) }
}

/// An error names the field. The type `()` takes any arguments.
pub(super) fn decode<A: DeserializeOwned>(arguments: &Json) -> Result<A, String> {
    if size_of::<A>() == 0
        && let Ok(nothing) = serde_json::from_str("null")
    {
        return Ok(nothing);
    }
    // Keeping track of the path is slow, so it is done only to explain a failure.
    arguments.decode().map_err(|error| {
        let traced = serde_path_to_error::deserialize::<_, A>(&mut arguments.decoder()).err();
        let path = traced.map(|traced| traced.path().to_string());
        let path = path.filter(|path| path != ".").map(|path| format!("{path:.200}: ")).unwrap_or_default();
        format!("{path}{:.500}", error.to_string())
    })
}

/// Learns the names of a struct's fields, whose order a schema does not keep.
struct FieldNames<'a>(&'a mut &'static [&'static str]);

impl<'de> de::Deserializer<'de> for FieldNames<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("there is no value"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
