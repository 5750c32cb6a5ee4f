//! Stage 5: authentication, before the body is read.

use std::sync::Arc;

use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};

use super::route::Route;
use crate::server::refusal::Refusal;
use crate::server::{AuthError, Authenticator, Exchange, Principal, ServerConfig, SettingError};

/// Only digests are kept and compared, so the time that a lookup takes says nothing about any secret.
type Secrets = FxHashMap<[u8; 32], Arc<Principal>>;

pub(in crate::server) struct Credentials {
    tokens: Secrets,
    api_keys: Vec<(HeaderName, Secrets)>,
    pub authenticator: Option<Authenticator>,
    #[cfg(feature = "oauth")]
    pub oauth: Option<crate::server::oauth::Guard>,
}

impl Credentials {
    pub(in crate::server) fn new(config: &ServerConfig) -> Result<Self, SettingError> {
        let (mut tokens, mut api_keys) = (Secrets::default(), Vec::<(HeaderName, Secrets)>::new());
        for (secret, principal) in &config.tokens {
            add(&mut tokens, "bearer_token", secret, principal)?;
        }
        for (header, secret, principal) in &config.api_keys {
            // It is not quoted, in case the secret was given in its place.
            let header =
                header.parse().map_err(|_| SettingError::new("api_key", "its header's name is invalid"))?;
            let at = api_keys.iter().position(|(name, _)| *name == header).unwrap_or_else(|| {
                api_keys.push((header, Secrets::default()));
                api_keys.len() - 1
            });
            add(&mut api_keys[at].1, "api_key", secret, principal)?;
        }
        Ok(Self {
            tokens,
            api_keys,
            authenticator: config.authenticator.clone(),
            #[cfg(feature = "oauth")]
            oauth: config
                .oauth
                .as_ref()
                .map(|oauth| crate::server::oauth::Guard::new(oauth, config))
                .transpose()?,
        })
    }

    pub(in crate::server) fn are_required(&self) -> bool {
        !self.tokens.is_empty()
            || !self.api_keys.is_empty()
            || self.authenticator.is_some()
            || self.host().is_some()
    }

    pub(super) fn is_key_header(&self, name: &HeaderName) -> bool {
        self.api_keys.iter().any(|(known, _)| known == name)
    }

    /// Looks for a listed token or key. `Ok(None)` means that none is required.
    pub(in crate::server) fn check(&self, headers: &HeaderMap) -> Result<Option<Arc<Principal>>, AuthError> {
        if !self.are_required() {
            return Ok(None);
        }
        let token =
            bearer_token(headers).filter(|_| !self.tokens.is_empty()).map(|token| (token, &self.tokens));
        let keys =
            self.api_keys.iter().filter_map(|(name, keys)| Some((headers.get(name)?.as_bytes(), keys)));
        let found = token.into_iter().chain(keys).find_map(|(secret, known)| known.get(&digest(secret)));
        found.cloned().map(Some).ok_or(AuthError::Denied)
    }

    /// The name that OAuth's settings give the server.
    pub(in crate::server) fn host(&self) -> Option<&String> {
        #[cfg(feature = "oauth")]
        return self.oauth.as_ref().map(|guard| &guard.places.host);
        #[cfg(not(feature = "oauth"))]
        None
    }

    /// The scopes that every request needs, and where the metadata for this route is.
    #[cfg_attr(not(feature = "oauth"), expect(unused_variables))]
    pub(in crate::server) fn terms(&self, route: Route) -> (&[String], Option<&str>) {
        #[cfg(feature = "oauth")]
        if let Some(guard) = &self.oauth {
            return (guard.scopes(), Some(guard.places.metadata_url(route)));
        }
        (&[], None)
    }
}

impl Exchange {
    pub(in crate::server) fn unauthenticated(&self, error: AuthError) -> Box<Refusal> {
        if error == AuthError::Unavailable {
            return Refusal::unavailable("Credentials cannot be checked just now");
        }
        let keys = &self.server.0.credentials.api_keys;
        let places: Vec<_> = keys.iter().map(|(name, _)| format!(" (a key goes in {name})")).collect();
        // RFC 6750 names an error only to a request that brought a token.
        let challenge = self.challenge(bearer_token(&self.head.headers).map(|_| "invalid_token"), &[]);
        Refusal::new(StatusCode::UNAUTHORIZED, format!("Valid credentials are required{}", places.concat()))
            .with(WWW_AUTHENTICATE, challenge)
    }

    pub(in crate::server) fn lacks_scopes(&self, scopes: &[String]) -> Box<Refusal> {
        Refusal::new(StatusCode::FORBIDDEN, format!("Insufficient scope: this needs {}", scopes.join(" ")))
            .with(WWW_AUTHENTICATE, self.challenge(Some("insufficient_scope"), scopes))
    }

    /// It names the scopes that every request needs too, since some clients ask for no others than these.
    fn challenge(&self, error: Option<&str>, scopes: &[String]) -> HeaderValue {
        let (basic, metadata) = self.server.0.credentials.terms(self.route);
        let all = basic
            .iter()
            .filter(|scope| !scopes.contains(scope))
            .chain(scopes)
            .filter(|scope| Principal::is_scope(scope));
        let scope = Some(Vec::from_iter(all.map(String::as_str)).join(" ")).filter(|scope| !scope.is_empty());
        let parts = [("error", error), ("scope", scope.as_deref()), ("resource_metadata", metadata)];
        let parts: Vec<_> =
            parts.iter().filter_map(|(name, value)| Some(format!(" {name}=\"{}\"", (*value)?))).collect();
        HeaderValue::try_from(format!("Bearer{}", parts.join(",")))
            .expect("scopes and URLs are printable ASCII")
    }
}

pub(in crate::server) fn bearer_token(headers: &HeaderMap) -> Option<&[u8]> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.as_bytes().split_at_checked("Bearer ".len())?;
    scheme.eq_ignore_ascii_case(b"Bearer ").then(|| token.trim_ascii())
}

fn digest(secret: &[u8]) -> [u8; 32] {
    Sha256::digest(secret).into()
}

fn add(
    known: &mut Secrets,
    setting: &'static str,
    secret: &str,
    principal: &Principal,
) -> Result<(), SettingError> {
    // A secret read from a file ends in a line break, which no header could carry.
    let problem = match secret.trim() {
        "" => "is empty",
        secret if HeaderValue::from_str(secret).is_err() => "holds a control character",
        secret if known.insert(digest(secret.as_bytes()), Arc::new(principal.clone())).is_some() => {
            "is listed twice"
        }
        _ => return Ok(()),
    };
    Err(SettingError::new(setting, format!("the secret of {:?} {problem}", principal.name)))
}
