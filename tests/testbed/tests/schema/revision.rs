//! The schema of one revision.

use std::collections::BTreeMap;

use serde_json::{Value, json};

pub(crate) struct Revision {
    open: Value,
    /// The same, allowing no member that it does not name.
    closed: Value,
    definitions: &'static str,
}

impl Revision {
    pub(crate) fn load(version: &str) -> Self {
        let open: Value = crate::read(&crate::folder().join(version).join("schema.json")).parse().unwrap();
        let definitions = if open.get("$defs").is_some() { "$defs" } else { "definitions" };
        let mut closed = open.clone();
        for (name, schema) in closed[definitions].as_object_mut().unwrap() {
            if !name.ends_with("MetaObject") {
                close(schema);
            }
            if schema["properties"].get("method").is_some() {
                allow(schema, &["jsonrpc", "id"]);
            } else if name.ends_with("Capabilities") {
                allow(schema, &["extensions"]);
            }
        }
        Self { open, closed, definitions }
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.open[self.definitions].get(name).is_some()
    }

    /// The name of each method's definition.
    pub(crate) fn methods(&self) -> BTreeMap<&str, &str> {
        let all =
            self.open[self.definitions].as_object().unwrap().iter().filter(|it| !it.0.starts_with("Client"));
        all.filter_map(|(name, schema)| Some((schema["properties"]["method"]["const"].as_str()?, &**name)))
            .collect()
    }

    pub(crate) fn problems(&self, name: &str, value: &Value, is_closed: bool) -> Vec<String> {
        let mut schema = if is_closed { &self.closed } else { &self.open }.clone();
        schema["$ref"] = json!(format!("#/{}/{name}", self.definitions));
        let validator = jsonschema::validator_for(&schema).unwrap();
        validator
            .iter_errors(value)
            .map(|error| format!("{name}{}: {error}", error.instance_path()))
            .collect()
    }

    /// A value with every member that the definition names.
    pub(crate) fn full_example(&self, name: &str) -> Value {
        self.fill(&self.open[self.definitions][name])
    }

    fn fill(&self, schema: &Value) -> Value {
        let given = [&schema["const"], &schema["enum"][0]].into_iter().find(|value| !value.is_null());
        match schema["type"].as_str() {
            _ if let Some(value) = given => value.clone(),
            _ if let Some(path) = schema["$ref"].as_str() => {
                self.fill(self.open.pointer(&path[1..]).unwrap())
            }
            _ if let Some(first) = schema["anyOf"].get(0) => self.fill(first),
            Some("array") => json!([self.fill(&schema["items"])]),
            Some("string") => json!("a"),
            Some("boolean") => json!(true),
            Some("integer" | "number") => json!(1),
            _ => {
                let members = schema["properties"].as_object().into_iter().flatten();
                members.map(|(key, member)| (key, self.fill(member))).collect()
            }
        }
    }
}

/// `_meta` is for extensions in every revision, and a tool's schemas may hold any keyword.
fn close(schema: &mut Value) {
    if let Some(members) =
        schema.get_mut("properties").and_then(Value::as_object_mut).filter(|it| !it.is_empty())
    {
        let is_open = |key: &str| ["_meta", "inputSchema", "outputSchema"].contains(&key);
        members.iter_mut().filter(|(key, _)| !is_open(key)).for_each(|(_, member)| close(member));
        allow(schema, &["_meta"]);
        schema["additionalProperties"] = json!(false);
    }
    for keyword in ["items", "additionalProperties"] {
        schema.get_mut(keyword).into_iter().for_each(close);
    }
    schema.get_mut("anyOf").and_then(Value::as_array_mut).into_iter().flatten().for_each(close);
}

fn allow(schema: &mut Value, keys: &[&str]) {
    for &key in keys {
        schema["properties"].as_object_mut().unwrap().entry(key).or_insert(json!({}));
    }
}
