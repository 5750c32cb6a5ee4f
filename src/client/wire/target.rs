//! A URL that requests are sent to.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, Uri};
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use crate::client::ConfigError;
use crate::client::headers::sensitive;
use crate::client::masking::values;

/// An http or https URL. It has no `Debug`, since its query may be a secret.
#[derive(Clone)]
pub(crate) struct Target {
    url: Url,
    /// Without the user name, the password and the fragment.
    uri: Uri,
}

/// A reference that leads off the origin or nowhere, in a form that is safe to show.
pub(in crate::client) struct Elsewhere(pub(in crate::client) String);

impl Target {
    pub(crate) fn parse(text: &str) -> Result<Self, ConfigError> {
        const SCHEME: &str = "it must start with http:// or https://";
        let problem = match Url::parse(text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => match Self::new(url) {
                Ok(target) => return Ok(target),
                Err(error) => error.to_string(),
            },
            Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => SCHEME.to_owned(),
            Err(error) => error.to_string(),
        };
        Err(ConfigError::Url(problem))
    }

    fn new(url: Url) -> Result<Self, http::uri::InvalidUri> {
        let uri =
            format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterQuery]).parse()?;
        Ok(Self { url, uri })
    }

    /// Resolves a reference from the server, which must stay on this origin.
    pub(in crate::client) fn join(&self, reference: &[u8]) -> Result<Self, Elsewhere> {
        let nowhere = || Elsewhere("(an invalid URL)".to_owned());
        let url = self.url.join(&String::from_utf8_lossy(reference)).map_err(|_| nowhere())?;
        if url.scheme() != self.url.scheme() || url.origin() != self.url.origin() {
            return Err(Elsewhere(shown(&url)));
        }
        Self::new(url).map_err(|_| nowhere())
    }

    #[cfg(feature = "oauth")]
    pub(in crate::client) fn url(&self) -> &Url {
        &self.url
    }

    pub(crate) fn uri(&self) -> &Uri {
        &self.uri
    }

    /// The URL without anything that may be a secret.
    pub(crate) fn shown(&self) -> String {
        shown(&self.url)
    }

    /// The URL's user name and password, for Basic authentication.
    pub(crate) fn credentials(&self) -> Option<HeaderValue> {
        let (name, password) = (self.url.username(), self.url.password());
        if name.is_empty() && password.is_none() {
            return None;
        }
        let pair: Vec<u8> = percent_decode_str(&format!("{name}:{}", password.unwrap_or_default())).collect();
        HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(pair))).ok().map(sensitive)
    }

    /// Its password and the values in its query, where some servers want their key: as written, and decoded.
    pub(super) fn secrets(&self) -> Vec<Cow<'_, str>> {
        let written = values(self.url.query().unwrap_or_default(), '&').chain(self.url.password());
        written.flat_map(|it| [it.into(), percent_decode_str(it).decode_utf8_lossy()]).collect()
    }
}

fn shown(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
}
