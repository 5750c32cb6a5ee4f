//! Derives a form from a Rust type, in the small part of JSON Schema that elicitation allows.

use serde_json::Value;

use super::arguments::Signature;
use super::schema::kinds;
use crate::model::{Choice, Field, FieldItems, Fields, FormSchema};

/// An error says what no form can show.
pub(super) fn schema(signature: &Signature) -> Result<FormSchema, String> {
    signature.check_type()?;
    let has = |keyword| signature.schema.get(keyword).is_some_and(|value| !value.is_boolean());
    if ["oneOf", "anyOf", "additionalProperties"].into_iter().any(has) {
        return Err("is or flattens an enum or a map, so its fields are not known".into());
    }
    let named = |(name, schema): (&str, &Value)| {
        let problem =
            || format!("has the field {name:?}, which is no text, number, bool, enum or list of an enum");
        field(schema).map(|field| (name.to_owned(), field)).ok_or_else(problem)
    };
    let properties = Fields(signature.fields().into_iter().map(named).collect::<Result<_, _>>()?);
    let required = properties.iter().map(|(name, _)| name.clone()).filter(|name| signature.requires(name));
    let required = Some(required.collect());
    Ok(FormSchema { required, ..FormSchema::new(properties) })
}

pub(super) fn field(schema: &Value) -> Option<Field> {
    let text = |key| schema.get(key)?.as_str().map(String::from);
    let (number, count) = (|key| schema.get(key)?.as_number().cloned(), |key| schema.get(key)?.as_u64());
    let labelled = Field {
        title: text("title"),
        description: text("description"),
        default: schema.get("default").filter(|default| !default.is_null()).cloned().map(Into::into),
        ..Field::default()
    };
    let of_kind = |kind: &str| Field { kind: Some(kind.to_owned()), ..labelled.clone() };
    if let Some(choices) = choices(schema) {
        return Some(match plain(&choices) {
            Some(values) => Field { values: Some(values), ..of_kind("string") },
            None => Field { one_of: Some(choices), ..of_kind("string") },
        });
    }
    // A form has no null: an `Option` is just not required.
    Some(match kinds(schema).next()? {
        "boolean" => of_kind("boolean"),
        kind @ ("number" | "integer") => {
            Field { minimum: number("minimum"), maximum: number("maximum"), ..of_kind(kind) }
        }
        "string" => Field {
            format: text("format")
                .filter(|format| ["email", "uri", "date", "date-time"].contains(&&**format)),
            min_length: count("minLength"),
            max_length: count("maxLength"),
            ..of_kind("string")
        },
        "array" => {
            let choices = choices(&schema["items"])?;
            let items = match plain(&choices) {
                Some(values) => {
                    FieldItems { kind: Some("string".into()), values: Some(values), ..FieldItems::default() }
                }
                None => FieldItems { any_of: Some(choices), ..FieldItems::default() },
            };
            let (min_items, max_items) = (count("minItems"), count("maxItems"));
            Field { items: Some(items), min_items, max_items, ..of_kind("array") }
        }
        _ => return None,
    })
}

/// The variants of an enum that holds no data. A variant's doc comment is its label.
fn choices(schema: &Value) -> Option<Vec<Choice>> {
    let choice = |value: &Value, label: Option<&str>| {
        let value = value.as_str()?.to_owned();
        Some(Choice { title: label.unwrap_or(&value).to_owned(), value, ..Choice::default() })
    };
    if let Some(branches) = ["oneOf", "anyOf"].into_iter().find_map(|keyword| schema.get(keyword)?.as_array())
    {
        let branches = branches.iter().filter(|branch| branch["type"] != "null");
        branches.map(choices).collect::<Option<Vec<_>>>().map(|lists| lists.concat())
    } else if let Some(values) = schema["enum"].as_array() {
        values.iter().filter(|value| !value.is_null()).map(|value| choice(value, None)).collect()
    } else {
        choice(&schema["const"], schema["title"].as_str().or(schema["description"].as_str()))
            .map(|only| vec![only])
    }
}

/// The values, if none has a label of its own.
fn plain(choices: &[Choice]) -> Option<Vec<String>> {
    choices.iter().map(|choice| (choice.title == choice.value).then(|| choice.value.clone())).collect()
}
