use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::binary::{from_base64, to_base64};
use super::{Annotations, Icon};
use crate::jsonrpc::Json;

open_struct! {
    /// Something that a server can read.
    pub struct Resource {
        /// Where it is.
        required uri: String = "uri",
        /// What it is called.
        required name: String = "name",
        /// A name to show to people.
        optional title: String = "title",
        /// What it holds.
        optional description: String = "description",
        /// Its media type.
        optional mime_type: String = "mimeType",
        /// Its size in bytes.
        lenient size: u64 = "size",
        /// Hints on how to use it.
        lenient annotations: Annotations = "annotations",
        /// Pictures to show for it.
        lenient icons: Vec<Icon> = "icons",
        /// What extensions add.
        optional meta: Json = "_meta",
    }
}

impl Resource {
    /// Describes a resource by its URI and its name.
    pub fn new(uri: impl Into<String>, name: impl Into<String>) -> Self {
        Self { uri: uri.into(), name: name.into(), ..Self::default() }
    }
}

open_struct! {
    /// A family of resources.
    pub struct ResourceTemplate {
        /// The form of their URIs, by RFC 6570.
        required uri_template: String = "uriTemplate",
        /// What it is called.
        required name: String = "name",
        /// A name to show to people.
        optional title: String = "title",
        /// What they hold.
        optional description: String = "description",
        /// Their media type, if they all have the same.
        optional mime_type: String = "mimeType",
        /// Hints on how to use it.
        lenient annotations: Annotations = "annotations",
        /// Pictures to show for it.
        lenient icons: Vec<Icon> = "icons",
        /// What extensions add.
        optional meta: Json = "_meta",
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
        /// What extensions add.
        optional meta: Json = "_meta",
    }
}

impl ResourceContents {
    /// Contents that are text.
    pub fn text(uri: impl Into<String>, text: impl Into<String>) -> Self {
        Self { uri: uri.into(), text: Some(text.into()), ..Self::default() }
    }

    /// Contents that are bytes.
    pub fn blob(uri: impl Into<String>, bytes: &[u8]) -> Self {
        Self { uri: uri.into(), blob: Some(to_base64(bytes)), ..Self::default() }
    }

    /// Names their media type.
    #[must_use]
    pub fn of_type(self, mime_type: impl Into<String>) -> Self {
        Self { mime_type: Some(mime_type.into()), ..self }
    }

    /// The contents, of either kind. `None` if there are none, or the blob is not Base64.
    pub fn bytes(&self) -> Option<Cow<'_, [u8]>> {
        match &self.blob {
            Some(blob) => from_base64(blob).map(Cow::Owned),
            None => self.text.as_ref().map(|text| text.as_bytes().into()),
        }
    }
}

/// Who may be given a cached result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CacheScope {
    /// Only a caller with the same credentials.
    #[default]
    Private,
    /// Anyone.
    Public,
}

open_struct! {
    /// The parameters of any listing.
    pub struct PageParams {
        /// The `next_cursor` of the page before.
        optional cursor: String = "cursor",
    }
}

open_struct! {
    /// The parameters of `resources/read`, of a legacy subscription and of an update's notification.
    pub struct ResourceParams {
        /// The resource.
        required uri: String = "uri",
    }
}

open_struct! {
    /// One page of a server's resources.
    pub struct ListResourcesResult {
        /// The resources on this page.
        defaulted resources: Vec<Resource> = "resources",
        /// Asks for the next page, if there is one.
        optional next_cursor: String = "nextCursor",
        /// How long it may be cached, in milliseconds.
        lenient ttl_ms: u64 = "ttlMs",
        /// Who may be given a cached copy.
        lenient cache_scope: CacheScope = "cacheScope",
    }
}

open_struct! {
    /// One page of a server's resource templates.
    pub struct ListResourceTemplatesResult {
        /// The templates on this page.
        defaulted resource_templates: Vec<ResourceTemplate> = "resourceTemplates",
        /// Asks for the next page, if there is one.
        optional next_cursor: String = "nextCursor",
        /// How long it may be cached, in milliseconds.
        lenient ttl_ms: u64 = "ttlMs",
        /// Who may be given a cached copy.
        lenient cache_scope: CacheScope = "cacheScope",
    }
}

open_struct! {
    /// What a resource holds.
    pub struct ReadResourceResult {
        /// Most resources have one part, but a directory may have several.
        defaulted contents: Vec<ResourceContents> = "contents",
        /// How long it may be cached, in milliseconds.
        lenient ttl_ms: u64 = "ttlMs",
        /// Who may be given a cached copy.
        lenient cache_scope: CacheScope = "cacheScope",
        /// What extensions add.
        optional meta: Json = "_meta",
    }
}

impl ReadResourceResult {
    /// A result with these parts.
    pub fn new(contents: impl IntoIterator<Item = ResourceContents>) -> Self {
        Self { contents: contents.into_iter().collect(), ..Self::default() }
    }

    /// The first part that is text.
    pub fn text(&self) -> Option<&str> {
        self.contents.iter().find_map(|part| part.text.as_deref())
    }
}
