//! The documents in which a resource (RFC 9728) and an authorization server (RFC 8414) describe themselves.

use bytes::Bytes;
use http::header::{ACCEPT, ACCEPT_ENCODING, USER_AGENT};
use http::{HeaderValue, Method};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::{Position, Url};

use super::Reach;
use crate::buffer::Body;
use crate::jsonrpc::Json;

pub(crate) const RESOURCE_PATH: &str = "/.well-known/oauth-protected-resource";

#[derive(Deserialize, Serialize)]
pub(crate) struct ResourceMetadata {
    pub resource: String,
    pub authorization_servers: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scopes_supported: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
pub(crate) struct IssuerMetadata {
    pub issuer: String,
    pub authorization_endpoint: Option<String>,
    pub token_endpoint: Option<String>,
    pub registration_endpoint: Option<String>,
    #[cfg(feature = "server")]
    pub jwks_uri: Option<String>,
    pub scopes_supported: Option<Vec<String>>,
    pub code_challenge_methods_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub client_id_metadata_document_supported: Option<bool>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
}

impl IssuerMetadata {
    /// Where an issuer's metadata may be, in the order to look.
    pub(crate) fn places(issuer: &Url) -> Vec<String> {
        let (origin, path) = (&issuer[..Position::BeforePath], issuer.path().trim_end_matches('/'));
        let mut places = vec![
            format!("{origin}/.well-known/oauth-authorization-server{path}"),
            format!("{origin}/.well-known/openid-configuration{path}"),
            format!("{origin}{path}/.well-known/openid-configuration"),
        ];
        places.dedup();
        places
    }

    /// Refuses a document that speaks for another issuer than the one whose it should be.
    pub(crate) fn confirm(self, issuer: &str) -> Result<Self, String> {
        match is_same(&self.issuer, issuer) {
            true => Ok(self),
            false => Err(format!("the metadata of {issuer:?} names the issuer {:?}", self.issuer)),
        }
    }
}

/// Libraries add or drop a final slash, which leads to the same metadata either way.
pub(crate) fn is_same(one: &str, other: &str) -> bool {
    one.strip_suffix('/').unwrap_or(one) == other.strip_suffix('/').unwrap_or(other)
}

/// A request for JSON to a URL that a peer has named.
pub(crate) fn request(
    reach: &Reach,
    verb: Method,
    url: &str,
    body: Bytes,
) -> Result<http::Request<Body>, String> {
    let url = reach.check(url)?;
    let request =
        http::Request::builder().method(verb).uri(&url[..Position::AfterQuery]).extension(reach.clone());
    let request = request
        .header(ACCEPT, "application/json")
        .header(ACCEPT_ENCODING, "identity")
        .header(USER_AGENT, HeaderValue::from_static(crate::protocol::header::AGENT));
    request.body(body.into()).map_err(|error| format!("{}: {error}", super::shown(url.as_str())))
}

/// The error never quotes the text, which may hold a token.
pub(crate) fn decode<T: DeserializeOwned>(body: &Bytes) -> Result<T, String> {
    let body = body.slice_ref(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body));
    let json = Json::parse(body).map_err(|error| error.to_string())?;
    serde_path_to_error::deserialize(&mut json.decoder()).map_err(|error| match error.inner().to_string() {
        text if text.starts_with("missing field") => text,
        _ => format!("the member {:.100} has the wrong type", error.path().to_string()),
    })
}
