//! Reads from a tool's schema which type a `name=value` is meant as. Checking the rest is the server's job.

use std::collections::BTreeSet;

use mcp_sansio_tokio::{Json, json};
use serde_json::Value;

use crate::terminal::report;

#[derive(Default)]
pub(crate) struct Schema(Value);

impl Schema {
    pub(crate) fn new(schema: &Json) -> Self {
        Self(schema.decode().unwrap_or_default())
    }

    /// The value for the texts that `name` was given. Several make a list.
    pub(crate) fn value_of(&self, name: &str, texts: &[String]) -> Result<Json, String> {
        let shapes = self.shapes_of(name)?;
        let lists = Vec::from_iter(shapes.iter().filter(|shape| types(shape).contains(&"array")));
        let whole = if let [text] = texts { fit(&shapes, text) } else { None };
        let items = Vec::from_iter(lists.iter().flat_map(|list| self.shapes(&list["items"])));
        let misfit =
            |shapes: &[&Value], text: &str| format!("{name}: {text:?} does not fit {}", describe(shapes));
        match (whole, texts) {
            (Some(value), _) => Ok(value),
            // What starts like a list was not meant as its one item.
            (None, [text]) if lists.is_empty() || text.starts_with('[') => Err(misfit(&shapes, text)),
            _ if lists.is_empty() => Err(format!("{name} is given more than once, and is no array")),
            _ => {
                let values = texts.iter().map(|text| fit(&items, text).ok_or_else(|| misfit(&items, text)));
                Ok(Json::array(&values.collect::<Result<Vec<_>, _>>()?))
            }
        }
    }

    /// The types of a property, such as `string|null`. Empty if it can be anything.
    pub(crate) fn types_of(&self, name: &str) -> String {
        let shapes = self.shapes(&self.0["properties"][name]);
        joined(shapes.iter().flat_map(|shape| types(shape)).map(str::to_owned))
    }

    fn shapes_of(&self, name: &str) -> Result<Vec<&Value>, String> {
        let parts = self.parts(&self.0);
        let listed = parts.iter().filter_map(|part| part["properties"].get(name));
        let shapes = Vec::from_iter(listed.flat_map(|property| self.shapes(property)));
        if !shapes.is_empty() {
            return Ok(shapes);
        }
        let others = parts.iter().find_map(|part| part.get("additionalProperties")).unwrap_or(&Value::Null);
        let known = parts.iter().filter_map(|part| part["properties"].as_object()).flat_map(|all| all.keys());
        let known = Vec::from_iter(known.map(String::as_str)).join(", ");
        let problem = format!("the tool has no argument {name:?}. It has: {known}");
        match others {
            _ if self.0.get("patternProperties").is_some() => return Ok(vec![&Value::Null]),
            Value::Bool(false) => return Err(problem),
            Value::Null if !known.is_empty() => report(&format!("note: {problem}")),
            _ => {}
        }
        Ok(self.shapes(others))
    }

    /// The alternatives that a schema allows. One that names no type allows anything.
    fn shapes<'a>(&'a self, schema: &'a Value) -> Vec<&'a Value> {
        let parts = self.parts(schema);
        let says_something =
            |part: &&Value| ["type", "enum", "const"].iter().any(|key| part.get(key).is_some());
        let is_open = |option: &&Value| !self.parts(option).iter().any(says_something);
        let options = parts.iter().flat_map(|part| members(part, &["anyOf", "oneOf"]));
        let shapes = match says_something(&schema) {
            true => vec![schema],
            false => {
                Vec::from_iter(parts.iter().copied().filter(says_something).chain(options.filter(is_open)))
            }
        };
        if shapes.is_empty() { vec![schema] } else { shapes }
    }

    /// A schema and all that it is made of, each once, since references may go in circles.
    fn parts<'a>(&'a self, schema: &'a Value) -> Vec<&'a Value> {
        const MAX_PARTS: usize = 256;
        let (mut parts, mut followed, mut at) = (vec![schema], BTreeSet::new(), 0);
        while let Some(&part) = parts.get(at).filter(|_| at < MAX_PARTS) {
            let pointer =
                part["$ref"].as_str().and_then(|it| it.strip_prefix('#')).filter(|it| followed.insert(*it));
            parts.extend(pointer.and_then(|pointer| self.0.pointer(pointer)));
            parts.extend(members(part, &["allOf", "anyOf", "oneOf"]));
            at += 1;
        }
        parts
    }
}

fn members<'a>(schema: &'a Value, keys: &'static [&str]) -> impl Iterator<Item = &'a Value> {
    keys.iter().filter_map(|key| schema[key].as_array()).flatten()
}

fn types(shape: &Value) -> Vec<&str> {
    let nullable = (shape["nullable"] == true).then_some("null");
    members(shape, &["type"]).chain([&shape["type"]]).filter_map(Value::as_str).chain(nullable).collect()
}

fn choices(shape: &Value) -> Vec<&Value> {
    members(shape, &["enum"]).chain(shape.get("const")).collect()
}

/// The text as JSON of another type if that is allowed, or else as a string. It is never decoded, so no digit is lost.
fn fit(shapes: &[&Value], text: &str) -> Option<Json> {
    let as_json = text.parse::<Json>().ok().filter(|json| json.to_text().is_none());
    as_json
        .into_iter()
        .chain([json!(text).into()])
        .find(|value| shapes.iter().any(|shape| allows(shape, value)))
}

fn allows(shape: &Value, value: &Json) -> bool {
    let kinds: &[&str] = match value.as_bytes()[0] {
        b'"' => &["string"],
        b'{' => &["object"],
        b'[' => &["array"],
        b't' | b'f' => &["boolean"],
        b'n' => &["null"],
        _ if value.as_str().contains(['.', 'e', 'E']) => &["number"],
        _ => &["number", "integer"],
    };
    let (types, choices) = (types(shape), choices(shape));
    let is_same = |value: &Value, choice: &Value| {
        value == choice || value.is_number() && value.as_f64() == choice.as_f64()
    };
    (types.is_empty() || types.iter().any(|kind| kinds.contains(kind)))
        && (choices.is_empty()
            || value.decode().is_ok_and(|value| choices.iter().any(|it| is_same(&value, it))))
}

fn describe(shapes: &[&Value]) -> String {
    joined(shapes.iter().flat_map(|shape| match choices(shape) {
        choices if choices.is_empty() => Vec::from_iter(types(shape).into_iter().map(str::to_owned)),
        choices => choices.into_iter().map(Value::to_string).collect(),
    }))
}

fn joined(words: impl Iterator<Item = String>) -> String {
    let mut seen = BTreeSet::new();
    Vec::from_iter(words.filter(|word| seen.insert(word.clone()))).join("|")
}
