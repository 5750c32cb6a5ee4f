//! The server as an OAuth resource server: its metadata, and the check of its access tokens.

mod key_set;
mod keys;
mod places;
mod settings;

use std::sync::Arc;
use std::time::Duration;

use self::key_set::KeySet;
pub use self::keys::{KeyFetch, KeyWait};
use self::keys::{Keys, Source, Unknown};
pub(super) use self::places::Places;
use self::settings::KeySource;
pub use self::settings::ResourceServer;
use super::exchange::Stage;
use super::refusal::Checked;
use super::stages::auth::bearer_token;
use super::{AuthError, Exchange, Output, Principal, ServerConfig, SettingError};
use crate::jsonrpc::Object;
use crate::oauth::jwt::Unverified;
use crate::oauth::metadata::is_same;
use crate::time::Now;

/// How far the issuer's clock may be ahead of ours. A token that seems to have expired gets no such grace, since
/// its client can get another.
const LEEWAY: Duration = Duration::from_secs(60);

pub(super) struct Guard {
    pub places: Places,
    settings: ResourceServer,
    /// `None` if all tokens are opaque.
    keys: Option<Arc<Keys>>,
}

fn mistake(problem: impl Into<String>) -> SettingError {
    SettingError::new("oauth", problem)
}

impl Guard {
    pub(super) fn new(settings: &ResourceServer, config: &ServerConfig) -> Result<Self, SettingError> {
        let (places, base) =
            (Places::new(settings, config)?, places::checked_url("the issuer", &settings.issuer)?);
        let implied = settings.implied.iter().flat_map(|(broader, narrower)| [broader, narrower]);
        if let Some(scope) = settings.scopes.iter().chain(implied).find(|scope| !Principal::is_scope(scope)) {
            return Err(mistake(format!("the scope {scope:?} is empty, or holds a space or a quote")));
        } else if settings.audiences.iter().any(|audience| audience.trim().is_empty()) {
            return Err(mistake("an audience is empty"));
        } else if base.query().is_some() {
            return Err(mistake("the issuer has a query"));
        }
        let fetched = |base, jwks_url| {
            Keys::new(Some(Source { issuer: settings.issuer.clone(), base, jwks_url }), None)
        };
        let keys = match &settings.keys {
            KeySource::Issuer => Some(fetched(base, None)),
            KeySource::Url(url) => Some(fetched(places::checked_url("the JWKS", url)?, Some(url.clone()))),
            KeySource::Fixed(jwks) => {
                let set = KeySet::new(jwks).map_err(mistake)?;
                set.check_usable().map_err(mistake)?;
                Some(Keys::new(None, Some(set)))
            }
            KeySource::None if config.authenticator.is_some() => None,
            KeySource::None => {
                return Err(mistake("opaque tokens need a function to check them: see `authenticate`"));
            }
        };
        Ok(Self { places, settings: settings.clone(), keys })
    }

    pub(super) fn scopes(&self) -> &[String] {
        &self.settings.scopes
    }

    /// Who the claims speak of, or what is wrong with them. Nothing here says that they are true.
    fn principal(
        &self,
        Unverified { header, claims, .. }: &Unverified<'_>,
        now: Duration,
    ) -> Result<Principal, &'static str> {
        let time = |name| {
            claims.get(name).map(|it| it.decode().ok().and_then(|it| Duration::try_from_secs_f64(it).ok()))
        };
        let mut accepted = self.places.resources().chain(self.settings.audiences.iter().map(String::as_str));
        let audiences = texts(claims, "aud");
        let expiry = time("exp").flatten().ok_or("it has no expiry")?;
        let name = ["sub", "client_id", "azp"]
            .into_iter()
            .find_map(|name| claims.text(name))
            .ok_or("it has no subject")?;
        let problem = match () {
            () if !claims.text("iss").is_some_and(|issuer| is_same(&issuer, &self.settings.issuer)) => {
                "it is another issuer's"
            }
            () if !accepted.any(|ours| audiences.iter().any(|audience| is_same(audience, ours))) => {
                "it is for another audience"
            }
            () if expiry <= now => "it has expired",
            () if time("nbf").is_some_and(|start| start.is_none_or(|start| start > now + LEEWAY)) => {
                "it is not valid yet"
            }
            () if header.count("crit") + claims.count("cnf") > 0 => {
                "it is bound to a key, or needs an extension"
            }
            () => {
                let listed = [texts(claims, "scope"), texts(claims, "scp")].concat();
                let mut principal = Principal::new(name)
                    .with_scopes(listed.iter().flat_map(|it| it.split_ascii_whitespace()));
                while let Some((_, narrower)) = self.settings.implied.iter().find(|(broader, narrower)| {
                    principal.scopes.contains(broader) && !principal.scopes.contains(narrower)
                }) {
                    principal.scopes.push(narrower.clone());
                }
                return Ok(Principal { claims: Some(claims.clone()), ..principal.with_expiry(expiry) });
            }
        };
        Err(problem)
    }
}

/// A claim that is a string, or a list of them.
fn texts(claims: &Object, name: &str) -> Vec<String> {
    claims
        .text(name)
        .map(|one| vec![one.into_owned()])
        .or_else(|| claims.get(name)?.decode().ok())
        .unwrap_or_default()
}

impl Exchange {
    /// Answers [`Output::AwaitKeys`].
    pub fn handle_keys(&mut self, now: Now) {
        if matches!(self.stage, Stage::Authenticating) {
            self.step(now, |exchange| exchange.check_jwt(false).unwrap_or(Ok(())));
        }
    }

    /// Goes on from stage 5, unless the request has no JWT for this to check.
    pub(super) fn check_jwt(&mut self, may_wait: bool) -> Option<Checked> {
        let guard = self.server.0.credentials.oauth.as_ref()?;
        let (keys, token, now) = (guard.keys.as_ref()?, bearer_token(&self.head.headers)?, self.now);
        let (set, fetch) = keys.current(now.monotonic);
        self.outputs.extend(fetch.map(Box::new).map(Output::FetchKeys));
        if let Some(principal) = set.as_ref().and_then(|set| set.recall(token)) {
            return Some(self.authenticated(Ok(Some(principal))));
        }
        let jwt = Unverified::parse(token)?;
        let algorithm = jwt
            .header
            .text("alg")
            .and_then(|name| key_set::algorithm(&name))
            .ok_or("its algorithm is not allowed");
        let problem = match algorithm.and_then(|algorithm| Ok((algorithm, guard.principal(&jwt, now.wall)?)))
        {
            Err(problem) => problem,
            Ok((algorithm, principal)) => match set
                .as_ref()
                .and_then(|set| Some((set, set.has_signed(&jwt, algorithm)?)))
            {
                Some((set, true)) => {
                    let principal = Arc::new(principal);
                    set.remember(token, &principal, now.wall);
                    return Some(self.authenticated(Ok(Some(principal))));
                }
                Some((_, false)) => "its signature is wrong",
                None => {
                    let (unknown, fetch) = keys.lacking(set.as_ref(), may_wait, now.monotonic);
                    self.outputs.extend(fetch.map(Box::new).map(Output::FetchKeys));
                    match unknown {
                        Unknown::Denied => "its key is unknown",
                        Unknown::Unavailable => return Some(self.authenticated(Err(AuthError::Unavailable))),
                        Unknown::Wait(wait) => {
                            self.outputs.push_back(Output::AwaitKeys(wait));
                            self.stage = Stage::Authenticating;
                            return Some(Ok(()));
                        }
                    }
                }
            },
        };
        tracing::info!(address = ?self.address, problem, "a token is refused");
        Some(self.authenticated(Err(AuthError::Denied)))
    }
}
