use std::fmt;

use serde::de::{self, MapAccess};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::binary::{from_base64, to_base64};
use super::open::Key;
use super::{Resource, ResourceContents};
use crate::jsonrpc::{Json, Object};

/// One item of a tool's answer or of a message. A string converts into one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Content {
    /// Text.
    Text(Text),
    /// An image.
    Image(Media),
    /// Sound.
    Audio(Media),
    /// A pointer to a resource.
    ResourceLink(Box<Resource>),
    /// A resource with its contents.
    Resource(Box<EmbeddedResource>),
    /// A model's wish to call a tool. Only sampling has these.
    ToolUse(ToolUse),
    /// What came of that.
    ToolResult(ToolResult),
    /// An item of an unknown kind, or a binary one or a link that lacks what its kind requires, as it came.
    Other(Json),
}

open_struct! {
    /// An item of text.
    pub struct Text {
        /// The text. Some servers leave it out when it is empty.
        defaulted text: String = "text",
        /// Hints on how to use it.
        lenient annotations: Annotations = "annotations",
    }
}

open_struct! {
    /// An image or a sound.
    pub struct Media {
        /// The bytes, in Base64.
        required data: String = "data",
        /// Their media type.
        required mime_type: String = "mimeType",
        /// Hints on how to use it.
        lenient annotations: Annotations = "annotations",
    }
}

open_struct! {
    /// A resource that comes with its contents.
    pub struct EmbeddedResource {
        /// The contents.
        required resource: ResourceContents = "resource",
        /// Hints on how to use it.
        lenient annotations: Annotations = "annotations",
    }
}

open_struct! {
    /// A model's wish to call a tool, in sampling.
    pub struct ToolUse {
        /// What its [`ToolResult`] must carry.
        required id: String = "id",
        /// The tool.
        required name: String = "name",
        /// Its arguments.
        defaulted input: Json = "input",
    }
}

open_struct! {
    /// What came of a [`ToolUse`].
    pub struct ToolResult {
        /// The id of that use.
        required tool_use_id: String = "toolUseId",
        /// The tool's answer.
        defaulted content: Vec<Content> = "content",
        /// The same, for a program.
        optional structured_content: Json = "structuredContent" or null,
        /// Whether the tool failed.
        optional is_error: bool = "isError",
    }
}

open_struct! {
    /// Hints on how to use an item or a resource.
    pub struct Annotations {
        /// Whom it is meant for.
        optional audience: Vec<Role> = "audience",
        /// How much it matters, from 0 to 1.
        optional priority: f64 = "priority",
        /// When it last changed, in ISO 8601.
        optional last_modified: String = "lastModified",
    }
}

/// A side of a conversation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// The person.
    #[default]
    User,
    /// The model.
    Assistant,
}

impl Media {
    fn new(bytes: &[u8], mime_type: String) -> Self {
        Self { data: to_base64(bytes), mime_type, ..Self::default() }
    }

    /// The bytes. `None` if they are not Base64.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        from_base64(&self.data)
    }
}

impl Content {
    /// An item of text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(Text { text: text.into(), ..Text::default() })
    }

    /// An image of this media type.
    pub fn image(bytes: &[u8], mime_type: impl Into<String>) -> Self {
        Self::Image(Media::new(bytes, mime_type.into()))
    }

    /// A sound of this media type.
    pub fn audio(bytes: &[u8], mime_type: impl Into<String>) -> Self {
        Self::Audio(Media::new(bytes, mime_type.into()))
    }

    /// A pointer to a resource that the client can read.
    pub fn link(resource: Resource) -> Self {
        Self::ResourceLink(Box::new(resource))
    }

    /// A resource with its contents.
    pub fn resource(resource: ResourceContents) -> Self {
        Self::Resource(Box::new(EmbeddedResource { resource, ..EmbeddedResource::default() }))
    }

    /// The text of a [`Content::Text`].
    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(item) = self { Some(&item.text) } else { None }
    }

    fn from_object(item: &Object) -> Self {
        let members = Json::from(item.without(|key| key == "type").finish());
        let known = match item.text("type").as_deref() {
            Some("text") => members.decode().map(Self::Text).ok(),
            Some("image") => members.decode().map(Self::Image).ok(),
            Some("audio") => members.decode().map(Self::Audio).ok(),
            Some("resource_link") => members.decode().map(Self::ResourceLink).ok(),
            Some("resource") => members.decode().map(Self::Resource).ok(),
            Some("tool_use") => members.decode().map(Self::ToolUse).ok(),
            Some("tool_result") if !holds_tool_result(item) => members.decode().map(Self::ToolResult).ok(),
            _ => None,
        };
        known.unwrap_or_else(|| Self::Other(item.as_json().clone()))
    }
}

/// The protocol has no such nesting, and each level of it would cost another copy of all that is within.
fn holds_tool_result(item: &Object) -> bool {
    let lists = item.iter().filter(|(key, _)| key == "content").filter_map(|(_, list)| list.elements());
    let mut inner = lists.flatten().filter_map(|inner| Object::try_from(inner).ok());
    inner.any(|inner| inner.says("type", "tool_result"))
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl Default for Content {
    fn default() -> Self {
        Self::text("")
    }
}

impl Serialize for Content {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let tagged = |serializer: S, kind: &str| {
            let mut map = serializer.serialize_map(None)?;
            map.serialize_entry("type", kind).map(|()| map)
        };
        match self {
            Self::Text(item) => item.write(tagged(serializer, "text")?),
            Self::Image(item) => item.write(tagged(serializer, "image")?),
            Self::Audio(item) => item.write(tagged(serializer, "audio")?),
            Self::ResourceLink(item) => item.write(tagged(serializer, "resource_link")?),
            Self::Resource(item) => item.write(tagged(serializer, "resource")?),
            Self::ToolUse(item) => item.write(tagged(serializer, "tool_use")?),
            Self::ToolResult(item) => item.write(tagged(serializer, "tool_result")?),
            Self::Other(item) => item.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ContentVisitor)
    }
}

struct ContentVisitor;

impl<'de> de::Visitor<'de> for ContentVisitor {
    type Value = Content;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object (Content)")
    }

    /// Text that names its kind first, as the SDKs write it, is decoded in one pass. Anything else is put
    /// aside until its kind is known.
    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Content, M::Error> {
        let mut aside = None;
        while let Some(Key(key)) = map.next_key()? {
            let item = match &*key {
                "type" => match map.next_value()? {
                    Key(kind) if kind == "text" && aside.is_none() => {
                        return Text::read(map).map(Content::Text);
                    }
                    Key(kind) => aside.unwrap_or_else(Object::builder).text("type", &kind),
                },
                _ => aside.unwrap_or_else(Object::builder).raw(&key, &map.next_value()?),
            };
            aside = Some(item);
        }
        Ok(Content::from_object(&aside.unwrap_or_else(Object::builder).finish()))
    }
}
