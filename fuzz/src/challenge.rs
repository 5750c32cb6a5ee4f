//! `WWW-Authenticate`: whatever is found survives being written out, and quoted text is never taken for syntax.

use mcp_sansio::http::header::WWW_AUTHENTICATE;
use mcp_sansio::http::{HeaderMap, HeaderValue};
use mcp_sansio::oauth::Challenge;

pub fn challenge(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let found = Challenge::parse(&text);
    if let Ok(value) = HeaderValue::from_bytes(data) {
        let lines = [HeaderValue::from_static("Basic scope=other"), value];
        assert_eq!(Challenge::find(&HeaderMap::from_iter(lines.map(|line| (WWW_AUTHENTICATE, line)))), found);
    }
    assert!(found.is_none() || text.to_ascii_lowercase().contains("bearer"));

    let found = found.unwrap_or_default();
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    let (noise, scope) = (quoted(&text), Some(found.scopes.join(" ")));
    let mut written = format!("Basic realm={noise}, Bearer error_description={noise}");
    for (name, value) in
        [("error", &found.error), ("scope", &scope), ("resource_metadata", &found.resource_metadata)]
    {
        written.extend(value.as_ref().map(|value| format!(", {name}={}", quoted(value))));
    }
    assert_eq!(Challenge::parse(&format!("{written}, DPoP error={noise}")), Some(found));
}
