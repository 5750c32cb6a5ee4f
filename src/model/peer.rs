use super::{CacheScope, ServerCapabilities};
use crate::protocol::{Generation, Version};

open_struct! {
    /// The software at one end, as it describes itself.
    pub struct Implementation {
        /// Its name.
        defaulted name: String = "name",
        /// Its version.
        defaulted version: String = "version",
        /// A name to show to people.
        optional title: String = "title",
        /// What it is for.
        lenient description: String = "description",
        /// Its home page.
        lenient website_url: String = "websiteUrl",
        /// Pictures to show for it.
        lenient icons: Vec<Icon> = "icons",
    }
}

open_struct! {
    /// A picture to show for a program, a tool, a prompt or a resource. It comes from the peer, so fetch it
    /// without credentials, and only if it is `https:` or `data:`.
    pub struct Icon {
        /// Its URL.
        required src: String = "src",
        /// Its media type.
        optional mime_type: String = "mimeType",
        /// The sizes that it suits, such as `48x48` or `any`.
        optional sizes: Vec<String> = "sizes",
        /// The background that it suits: `light` or `dark`.
        optional theme: String = "theme",
    }
}

impl<S: AsRef<str>> From<S> for Icon {
    fn from(src: S) -> Self {
        Self { src: src.as_ref().to_owned(), ..Self::default() }
    }
}

open_struct! {
    /// The result of `server/discover`.
    pub struct DiscoverResult {
        /// The revisions that the server speaks.
        defaulted supported_versions: Vec<String> = "supportedVersions",
        /// What it offers.
        defaulted capabilities: ServerCapabilities = "capabilities",
        /// Its advice to a model on how to use it.
        optional instructions: String = "instructions",
        /// How long this may be cached, in milliseconds.
        lenient ttl_ms: u64 = "ttlMs",
        /// Who may be given a cached copy.
        lenient cache_scope: CacheScope = "cacheScope",
    }
}

impl Implementation {
    /// Describes a program by its name and version.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        Self { name: name.into(), version: version.into(), ..Self::default() }
    }
}

/// What negotiation found out about a server, in any generation.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Server {
    /// How messages travel.
    pub generation: Generation,
    /// The revision that was agreed on.
    pub version: Version,
    /// The server's name and version, if it gave them.
    pub info: Option<Implementation>,
    /// What it offers.
    pub capabilities: ServerCapabilities,
    /// Its advice to a model on how to use it.
    pub instructions: Option<String>,
}
