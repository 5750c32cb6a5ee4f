//! What `#[schemars(range, length, regex)]` add to a derived schema, and decoding does not enforce.
//!
//! This is no general validator: shapes and types are left to `serde`. Those on offer add megabytes to every
//! server, and `jsonschema` also changes how the user's whole program parses floats.

use std::cmp::Ordering;

use regex_lite::Regex;
use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use serde_json::{Number, Value};

use super::schema::{Root, kinds};
use crate::jsonrpc::Json;

/// The keywords for the least and the most of a number, a string and a list, and what each counts.
const RANGE: [&str; 3] = ["minimum", "maximum", ""];
const LENGTH: [&str; 3] = ["minLength", "maxLength", " characters"];
const ITEMS: [&str; 3] = ["minItems", "maxItems", " items"];

/// How many references and branches are followed for one value, in case they go round in a loop.
const MAX_HOPS: u8 = 16;

pub(super) struct Bounds {
    schema: Value,
    patterns: Vec<Regex>,
}

impl Bounds {
    /// `None` if the type says all that its schema does, as most do. An error is a pattern that is not supported.
    pub(super) fn of(root: Root) -> Result<Option<Self>, String> {
        let mut schema = root(SchemaSettings::draft2020_12().into_generator());
        let (mut has_any, mut patterns) = (false, Vec::new());
        RecursiveTransform(|part: &mut schemars::Schema| {
            let format = part.get("format").and_then(Value::as_str).unwrap_or_default();
            let is_stated =
                |keyword: &&str| part.get(*keyword).is_some_and(|bound| !is_implied(format, keyword, bound));
            has_any |= [RANGE, LENGTH, ITEMS].iter().flat_map(|keywords| &keywords[..2]).any(is_stated);
            patterns.extend(part.get("pattern").and_then(Value::as_str).map(String::from));
        })
        .transform(&mut schema);
        let patterns = patterns.iter().map(|text| Regex::new(text)).collect::<Result<Vec<_>, _>>();
        let patterns = patterns.map_err(|error| error.to_string())?;
        Ok((has_any || !patterns.is_empty()).then(|| Self { schema: schema.to_value(), patterns }))
    }

    /// An error names the field and its bound.
    pub(super) fn check(&self, arguments: &Json) -> Result<(), String> {
        let arguments = arguments.decoder().tree().map_err(|error| error.to_string())?;
        self.walk(&self.schema, &arguments, MAX_HOPS)
            .map_err(|problem| problem.trim_start_matches('.').to_owned())
    }

    fn walk(&self, schema: &Value, value: &Value, hops: u8) -> Result<(), String> {
        let Some(hops) = hops.checked_sub(1).filter(|_| schema.is_object()) else { return Ok(()) };
        match value {
            Value::Number(number) => within(schema, RANGE, number)?,
            Value::String(text) => {
                within(schema, LENGTH, &text.chars().count().into())?;
                let pattern = schema["pattern"]
                    .as_str()
                    .and_then(|pattern| self.patterns.iter().find(|it| it.as_str() == pattern));
                if let Some(pattern) = pattern.filter(|pattern| !pattern.is_match(text)) {
                    return Err(format!(": must match {pattern}"));
                }
            }
            // `serde` also reads a struct from a list, whose values no bound would be found for.
            Value::Array(_) if !self.allows_list(schema, MAX_HOPS) => {
                return Err(": must not be a list".into());
            }
            Value::Array(items) => {
                within(schema, ITEMS, &items.len().into())?;
                for (index, item) in items.iter().enumerate() {
                    let part = schema["prefixItems"].get(index).unwrap_or(&schema["items"]);
                    self.walk(part, item, MAX_HOPS).map_err(|problem| format!("[{index}]{problem}"))?;
                }
            }
            Value::Object(members) => {
                // A map whose keys are numbers has one pattern for them, which decoding enforces.
                let by_pattern = schema["patternProperties"].as_object().and_then(|all| all.values().next());
                let others = by_pattern.unwrap_or(&schema["additionalProperties"]);
                for (key, member) in members {
                    let part = schema["properties"].get(key).unwrap_or(others);
                    self.walk(part, member, MAX_HOPS).map_err(|problem| format!(".{key:.100}{problem}"))?;
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
        let listed = |keyword| schema.get(keyword).and_then(Value::as_array).into_iter().flatten();
        // If several variants of an enum could be meant, refusing for the bounds of one might be wrong.
        let meant = ["oneOf", "anyOf"].into_iter().filter_map(|keyword| {
            let mut fitting =
                listed(keyword).filter(|branch| may_be(self.target(branch).unwrap_or(branch), value));
            fitting.next().filter(|_| fitting.next().is_none())
        });
        self.target(schema)
            .into_iter()
            .chain(listed("allOf"))
            .chain(meant)
            .try_for_each(|also| self.walk(also, value, hops))
    }

    fn allows_list(&self, schema: &Value, hops: u8) -> bool {
        let (schema, Some(hops)) = (self.target(schema).unwrap_or(schema), hops.checked_sub(1)) else {
            return true;
        };
        match ["oneOf", "anyOf"].into_iter().find_map(|keyword| schema[keyword].as_array()) {
            Some(branches) => branches.iter().any(|branch| self.allows_list(branch, hops)),
            None => schema["type"].is_null() || kinds(schema).any(|kind| kind == "array"),
        }
    }

    fn target(&self, schema: &Value) -> Option<&Value> {
        self.schema.pointer(schema.get("$ref")?.as_str()?.strip_prefix('#')?)
    }
}

/// Whether a bound is only that of the integer type, which decoding enforces for much less.
fn is_implied(format: &str, keyword: &str, bound: &Value) -> bool {
    match (keyword, format, bound.as_i64()) {
        ("minimum", _, Some(0)) => format.starts_with("uint"),
        ("minimum", "int8", Some(-128)) | ("minimum", "int16", Some(-32_768)) => true,
        ("maximum", "int8", Some(127)) | ("maximum", "int16", Some(32_767)) => true,
        ("maximum", "uint8", Some(255)) | ("maximum", "uint16", Some(65_535)) => true,
        _ => false,
    }
}

fn within(schema: &Value, [least, most, unit]: [&str; 3], measure: &Number) -> Result<(), String> {
    let compare = |bound: &Number| match (measure.as_i128(), bound.as_i128()) {
        (Some(measure), Some(bound)) => Some(measure.cmp(&bound)),
        _ => measure.as_f64().partial_cmp(&bound.as_f64()),
    };
    for (keyword, beyond, wording) in [(least, Ordering::Less, "least"), (most, Ordering::Greater, "most")] {
        if let Some(bound) = schema[keyword].as_number().filter(|bound| compare(bound) == Some(beyond)) {
            return Err(format!(": must be at {wording} {bound}{unit}"));
        }
    }
    Ok(())
}

/// Tells the variants of an enum apart, by their types, required members and tags.
fn may_be(branch: &Value, value: &Value) -> bool {
    let has_type = match branch["type"].as_str() {
        Some("null") => value.is_null(),
        Some("boolean") => value.is_boolean(),
        Some("integer" | "number") => value.is_number(),
        Some("string") => value.is_string(),
        Some("array") => value.is_array(),
        Some("object") => value.is_object(),
        _ => true,
    };
    let has_member = |key: &str| {
        value
            .get(key)
            .is_some_and(|member| branch["properties"][key].get("const").is_none_or(|tag| tag == member))
    };
    has_type && branch["required"].as_array().into_iter().flatten().filter_map(Value::as_str).all(has_member)
}
