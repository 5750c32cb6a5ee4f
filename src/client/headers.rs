//! The user's headers: `${NAME}` replaced, checked, and kept apart from the protocol's own.

use std::collections::BTreeSet;

use http::{HeaderMap, HeaderName, HeaderValue};

use super::ConfigError;
use crate::protocol::header::PARAM_PREFIX;

const RESERVED: [&str; 16] = [
    "accept",
    "accept-encoding",
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "expect",
    "keep-alive",
    "last-event-id",
    "mcp-method",
    "mcp-name",
    "mcp-protocol-version",
    "mcp-session-id",
    "te",
    "transfer-encoding",
    "upgrade",
];

/// The value of a configured header.
#[derive(Clone)]
pub(super) enum Value {
    Template(String),
    Verbatim(String),
}

/// The headers that a user may set, each marked so that `Debug` hides its value.
pub(super) fn admit(headers: &HeaderMap) -> HeaderMap {
    let is_free = |name: &str| !RESERVED.contains(&name) && !name.starts_with(PARAM_PREFIX);
    let free = headers.iter().filter(|(name, _)| is_free(name.as_str()));
    free.map(|(name, value)| (name.clone(), sensitive(value.clone()))).collect()
}

pub(super) fn sensitive(mut value: HeaderValue) -> HeaderValue {
    value.set_sensitive(true);
    value
}

/// Turns the configured headers into what is sent.
pub(super) fn resolve(
    configured: &[(String, Value)],
    environment: &dyn Fn(&str) -> Option<String>,
) -> Result<HeaderMap, ConfigError> {
    let mut unset = BTreeSet::new();
    let values = Vec::from_iter(configured.iter().map(|(_, value)| match value {
        Value::Template(text) => expand(text, environment, &mut unset),
        Value::Verbatim(text) => text.clone(),
    }));
    if !unset.is_empty() {
        return Err(ConfigError::UnsetVariables(unset.into_iter().collect()));
    }
    let mut headers = HeaderMap::new();
    for ((name, _), value) in configured.iter().zip(values) {
        let name = HeaderName::try_from(name.trim()).map_err(|_| {
            // What follows the fault may be a secret that was meant as the value.
            ConfigError::HeaderName(
                name.chars().take_while(|&c| c.is_ascii_alphanumeric() || c == '-').collect(),
            )
        })?;
        let value = HeaderValue::try_from(value.trim_matches([' ', '\t']));
        let value = value.map_err(|_| ConfigError::HeaderValue(name.clone()))?;
        headers.append(name, value);
    }
    Ok(admit(&headers))
}

fn expand(
    mut text: &str,
    environment: &dyn Fn(&str) -> Option<String>,
    unset: &mut BTreeSet<String>,
) -> String {
    let mut expanded = String::new();
    while let Some((before, rest)) = text.split_once("${")
        && let Some((name, after)) = rest.split_once('}')
    {
        expanded.push_str(before);
        match environment(name) {
            Some(value) => expanded.push_str(&value),
            // What follows the name may be a default, which is not supported and may be a secret.
            None => drop(unset.insert(name.split(":-").next().unwrap_or(name).to_owned())),
        }
        text = after;
    }
    expanded + text
}
