use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{self, MapAccess};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::open::Key;
use crate::jsonrpc::{Json, Object};

/// One item of a tool's answer.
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
    ResourceLink(ResourceLink),
    /// A resource with its contents.
    Resource(EmbeddedResource),
    /// An item of an unknown kind, or a binary one or a link that lacks what its kind requires, as it came.
    Other(Json),
}

open_struct! {
    /// An item of text.
    pub struct Text {
        /// The text. Some servers leave it out when it is empty.
        defaulted text: String = "text",
    }
}

open_struct! {
    /// An image or a sound.
    pub struct Media {
        /// The bytes, in Base64.
        required data: String = "data",
        /// Their media type.
        required mime_type: String = "mimeType",
    }
}

open_struct! {
    /// A pointer to a resource that the server can read.
    pub struct ResourceLink {
        /// Where it is.
        required uri: String = "uri",
        /// What it is called.
        required name: String = "name",
        /// What it holds.
        optional description: String = "description",
        /// Its media type.
        optional mime_type: String = "mimeType",
    }
}

open_struct! {
    /// A resource that comes with its contents.
    pub struct EmbeddedResource {
        /// The contents.
        required resource: ResourceContents = "resource",
    }
}

open_struct! {
    /// The contents of a resource, as text or as bytes.
    pub struct ResourceContents {
        /// Where it is.
        required uri: String = "uri",
        /// Its media type.
        optional mime_type: String = "mimeType",
        /// The contents, if they are text.
        optional text: String = "text",
        /// The contents in Base64, if they are bytes.
        optional blob: String = "blob",
    }
}

impl Content {
    /// An item of text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(Text { text: text.into(), ..Text::default() })
    }

    /// An image of this media type.
    pub fn image(bytes: &[u8], mime_type: impl Into<String>) -> Self {
        Self::Image(Media {
            data: BASE64_STANDARD.encode(bytes),
            mime_type: mime_type.into(),
            ..Media::default()
        })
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
            _ => None,
        };
        known.unwrap_or_else(|| Self::Other(item.as_json().clone()))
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
