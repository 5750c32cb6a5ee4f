//! Puts a server's answers into text. What ends in a line break is safe to print; the rest is for `report`.

use mcp_sansio_tokio::model::{
    CallToolResult, Content, GetPromptResult, LogMessage, Progress, ReadResourceResult, ResourceContents,
    Role,
};
use mcp_sansio_tokio::{Change, Json, Notification, Object, Printable};

use crate::save::Files;

pub(crate) fn result(result: &CallToolResult, files: Option<&Files<'_>>) -> String {
    match &result.structured_content {
        Some(structured) if result.content.is_empty() => json(structured),
        _ => result.content.iter().map(|item| content(item, files)).collect(),
    }
}

pub(crate) fn messages(result: &GetPromptResult, files: Option<&Files<'_>>) -> String {
    let role = |role| if role == Role::User { "user" } else { "assistant" };
    result.messages.iter().map(|it| format!("{}: {}", role(it.role), content(&it.content, files))).collect()
}

pub(crate) fn contents(result: &ReadResourceResult, files: Option<&Files<'_>>) -> String {
    result.contents.iter().map(|it| resource(it, files)).collect()
}

fn content(item: &Content, files: Option<&Files<'_>>) -> String {
    match item {
        Content::Text(item) => lines(&item.text),
        Content::Image(media) | Content::Audio(media) => {
            file(None, Some(&media.mime_type), media.bytes().as_deref(), files)
        }
        Content::ResourceLink(link) => lines(&format!("[{}: {}]", link.name, link.uri)),
        Content::Resource(item) => resource(&item.resource, files),
        other => json(&Json::encode(other).unwrap_or_default()),
    }
}

fn resource(resource: &ResourceContents, files: Option<&Files<'_>>) -> String {
    let media_type = resource.mime_type.as_deref().or(resource.text.as_ref().map(|_| "text/plain"));
    match &resource.text {
        Some(text) if files.is_none() => lines(text),
        _ => file(Some(&resource.uri), media_type, resource.bytes().as_deref(), files),
    }
}

/// Saves it, or else says what is there.
fn file(
    uri: Option<&str>,
    media_type: Option<&str>,
    bytes: Option<&[u8]>,
    files: Option<&Files<'_>>,
) -> String {
    let what = Vec::from_iter(uri.into_iter().chain(media_type)).join(", ");
    match (bytes, files) {
        (_, Some(files)) => {
            files.save(uri, media_type, bytes);
            String::new()
        }
        (Some(bytes), None) => lines(&format!("[{what}, {} bytes: see --save]", bytes.len())),
        (None, None) => lines(&format!("[{what}, not valid base64: see --json]")),
    }
}

pub(crate) fn notification(notification: &Notification, as_json: bool) -> String {
    let Notification { method, params } = notification;
    if as_json {
        return json(
            Object::builder().text("method", method).raw("params", params.as_json()).finish().as_json(),
        );
    }
    let change = Change::announced_by(notification).map(|change| format!("changed: {}", subject(&change)));
    line(&change.or_else(|| log(notification)).unwrap_or_else(|| format!("{method} {}", params.as_json())))
        + "\n"
}

pub(crate) fn subject(change: &Change) -> &str {
    match change {
        Change::Tools => "tools",
        Change::Prompts => "prompts",
        Change::Resources => "resources",
        Change::Resource(uri) => uri,
        other => other.method(),
    }
}

pub(crate) fn log(notification: &Notification) -> Option<String> {
    let LogMessage { logger, data, .. } = LogMessage::carried_by(notification)?;
    let (level, logger) =
        (notification.params.text("level"), logger.map(|name| name + ": ").unwrap_or_default());
    Some(format!(
        "[{}] {logger}{}",
        level.as_deref().unwrap_or("log"),
        data.to_text().unwrap_or(data.as_str().into())
    ))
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
pub(crate) fn lines(text: &str) -> String {
    text.lines().map(|text| line(text) + "\n").collect()
}

/// Keeps tabs.
pub(crate) fn line(text: &str) -> String {
    Vec::from_iter(text.split('\t').map(|cell| Printable(cell).to_string())).join("\t")
}
