//! Puts a server's answers into text. None of it can send a control code to the terminal.

use mcp_sansio_blocking::model::{CallToolResult, Content, Progress, Tool};
use mcp_sansio_blocking::{Json, Object, Printable};

/// A line for each tool with its arguments, the optional ones marked `?`, and its description below.
pub(crate) fn tools(tools: &[Tool]) -> String {
    let mut out = String::new();
    for tool in tools {
        out += &format!("{}\n", Printable(&format!("{}({})", tool.name, arguments(&tool.input_schema))));
        for line in lines(tool.description.as_deref().unwrap_or_default().trim()).lines() {
            out += format!("    {line}").trim_end();
            out += "\n";
        }
    }
    out
}

fn arguments(schema: &Json) -> String {
    let schema = Object::try_from(schema.clone()).unwrap_or_default();
    let required: Vec<String> =
        schema.get("required").and_then(|names| names.decode().ok()).unwrap_or_default();
    let properties = schema.object("properties").unwrap_or_default();
    let describe = |name: &str, property: Json| {
        let mark = if required.iter().any(|it| it == name) { "" } else { "?" };
        let kind = Object::try_from(property).unwrap_or_default().get("type").unwrap_or_default();
        match kind.decode::<String>().or_else(|_| kind.decode::<Vec<String>>().map(|kinds| kinds.join("|"))) {
            Ok(kind) => format!("{name}{mark}: {kind}"),
            Err(_) => format!("{name}{mark}"),
        }
    };
    properties.iter().map(|(name, property)| describe(&name, property)).collect::<Vec<_>>().join(", ")
}

pub(crate) fn result(result: &CallToolResult) -> String {
    match &result.structured_content {
        Some(structured) if result.content.is_empty() => json(structured),
        _ => result.content.iter().map(content).collect(),
    }
}

fn content(item: &Content) -> String {
    let omitted = |what: &str, base64: &str| {
        lines(&format!("[{what}, {} bytes: see --json]", base64.trim_end_matches('=').len() * 3 / 4))
    };
    match item {
        Content::Text(item) => lines(&item.text),
        Content::Image(media) | Content::Audio(media) => omitted(&media.mime_type, &media.data),
        Content::ResourceLink(link) => lines(&format!("[{}: {}]", link.name, link.uri)),
        Content::Resource(item) => match &item.resource.text {
            Some(text) => lines(text),
            None => omitted(&item.resource.uri, item.resource.blob.as_deref().unwrap_or_default()),
        },
        other => json(&Json::encode(other).unwrap_or_default()),
    }
}

pub(crate) fn progress(progress: &Progress) -> String {
    let total = progress.total.map(|total| format!("/{total}")).unwrap_or_default();
    format!("progress {}{total} {}", progress.progress, progress.message.as_deref().unwrap_or_default())
        .trim_end()
        .to_owned()
}

/// One line of the same JSON. It may hold C1 and bidirectional controls unescaped, which terminals obey.
pub(crate) fn json(json: &Json) -> String {
    let mut out = String::new();
    for c in json.as_str().chars() {
        match c {
            '\n' | '\r' | '\t' => out.push(' '),
            ' '..='~' => out.push(c),
            _ if Printable(c.encode_utf8(&mut [0; 4])).to_string().starts_with(c) => out.push(c),
            _ => out += &format!("\\u{:04x}", u32::from(c)),
        }
    }
    out + "\n"
}

/// Keeps line breaks and tabs, and ends every line.
fn lines(text: &str) -> String {
    let safe = |line: &str| {
        line.split('\t').map(|cell| Printable(cell).to_string()).collect::<Vec<_>>().join("\t") + "\n"
    };
    text.lines().map(safe).collect()
}
