//! The token endpoint.

use std::collections::BTreeSet;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Method, Response};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use url::form_urlencoded::{Serializer, byte_serialize};

use super::credentials::{Grant, Registration, Secret};
use super::discovery::Found;
use super::flow::Flow;
use super::settings::Proof;
use crate::client::headers::sensitive;
use crate::jsonrpc::{Json, Object};
use crate::oauth::Challenge;
use crate::oauth::metadata::decode;

pub(super) struct Refused {
    pub problem: String,
    /// The authorization server has said no, as opposed to being out of order.
    pub is_final: bool,
    pub is_client_unknown: bool,
}

impl<T: Into<String>> From<T> for Refused {
    fn from(problem: T) -> Self {
        Self { problem: problem.into(), is_final: false, is_client_unknown: false }
    }
}

#[derive(Deserialize)]
struct Tokens {
    access_token: Secret,
    token_type: Option<String>,
    refresh_token: Option<Secret>,
    /// Some servers send a string.
    expires_in: Option<Json>,
    scope: Option<String>,
}

impl Grant {
    pub(super) fn has_expired(&self, now: Duration) -> bool {
        self.expiry.is_some_and(|expiry| expiry <= now.as_secs())
    }

    pub(super) fn lacks(&self, challenge: &Challenge) -> bool {
        challenge.wants_scopes() && !challenge.scopes.iter().all(|scope| self.scopes.contains(scope))
    }

    pub(super) fn header(&self) -> Option<HeaderValue> {
        HeaderValue::try_from(format!("Bearer {}", self.access_token.0)).ok().map(sensitive)
    }
}

impl Flow {
    pub(super) async fn refresh(&mut self, found: &Found, old: &Grant) -> Result<Grant, Refused> {
        let token = old.refresh_token.as_ref().map_or("", |token| &token.0);
        let form = [("grant_type", "refresh_token"), ("refresh_token", token)];
        let new = self.exchange(found, old.client.clone(), &form, old.scopes.clone()).await?;
        Ok(Grant { refresh_token: new.refresh_token.or_else(|| old.refresh_token.clone()), ..new })
    }

    pub(super) async fn client_credentials(
        &mut self,
        found: &Found,
        scopes: BTreeSet<String>,
    ) -> Result<Grant, String> {
        let client_id =
            self.setting.oauth.client.as_ref().map(|client| client.id.clone()).unwrap_or_default();
        let scope = joined(&scopes);
        let form = Vec::from_iter(
            [("grant_type", "client_credentials")]
                .into_iter()
                .chain(scope.as_deref().map(|it| ("scope", it))),
        );
        let granted =
            self.exchange(found, Registration { client_id, ..Registration::default() }, &form, scopes).await;
        granted.map_err(|refused| refused.problem)
    }

    /// `scopes` are those that the grant has unless the answer says otherwise.
    pub(super) async fn exchange(
        &mut self,
        found: &Found,
        client: Registration,
        form: &[(&str, &str)],
        scopes: BTreeSet<String>,
    ) -> Result<Grant, Refused> {
        let endpoint =
            found.issuer.token_endpoint.as_ref().ok_or("the authorization server has no token_endpoint")?;
        let (proof, basic) = self.prove(found, &client)?;
        let proof = proof.iter().map(|(key, value)| (*key, &**value));
        let form: Vec<_> =
            form.iter().copied().chain(proof).chain([("resource", &*found.resource)]).collect();
        let body = Serializer::new(String::new()).extend_pairs(&form).finish();
        let mut request = self.request(Method::POST, endpoint, body.into())?;
        request
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
        let header = basic.as_ref().and_then(|(pair, _)| HeaderValue::try_from(format!("Basic {pair}")).ok());
        request.headers_mut().extend(header.map(|header| (AUTHORIZATION, sensitive(header))));

        let asked_at = self.world.shared().now;
        let response = self.fetch(request).await?;
        let is_secret = |key: &str| {
            ["code", "code_verifier", "refresh_token", "client_secret", "client_assertion"].contains(&key)
        };
        let secrets = form.iter().filter(|(key, _)| is_secret(key)).map(|(_, value)| *value);
        let secrets: Vec<_> =
            secrets.chain(basic.iter().flat_map(|(pair, secret)| [&**pair, secret])).collect();
        let Tokens { access_token, token_type, refresh_token, expires_in, scope } =
            read("token", &response, &secrets)?;
        let life = expires_in
            .and_then(|life| life.as_str().trim_matches('"').parse::<f64>().ok())
            .filter(|&life| life >= 1.0);
        let grant = Grant {
            client,
            resource: found.resource.clone(),
            access_token,
            refresh_token: refresh_token.filter(|token| !token.0.is_empty()),
            expiry: life.map(|life| (asked_at.as_secs_f64() + life).ceil() as u64),
            scopes: scope.map_or(scopes, |scope| scope.split_ascii_whitespace().map(Into::into).collect()),
        };
        let is_bearer = token_type.is_none_or(|kind| kind.eq_ignore_ascii_case("bearer"))
            && !grant.access_token.0.is_empty();
        if is_bearer && grant.header().is_some() {
            Ok(grant)
        } else {
            Err("the token is no bearer token".into())
        }
    }

    /// How the client proves itself: members of the form, and for Basic authentication its value and the secret in it.
    #[expect(clippy::type_complexity, reason = "it has one caller")]
    fn prove(
        &mut self,
        found: &Found,
        client: &Registration,
    ) -> Result<(Vec<(&'static str, String)>, Option<(String, String)>), String> {
        let own = self.setting.oauth.client.clone().filter(|own| own.id == client.client_id);
        let (id, method) =
            (("client_id", client.client_id.clone()), client.token_endpoint_auth_method.as_deref());
        let registered = client
            .client_secret
            .clone()
            .filter(|_| method != Some("none"))
            .map_or(Proof::None, Proof::Secret);
        let offered = &found.issuer.token_endpoint_auth_methods_supported;
        let in_form = method
            .map_or(offers(offered, "client_secret_post") && !offers(offered, "client_secret_basic"), |it| {
                it == "client_secret_post"
            });
        Ok(match own.as_ref().map_or(&registered, |own| &own.proof) {
            Proof::None | Proof::Key(None) => (vec![id], None),
            Proof::Secret(Secret(secret)) if in_form => (vec![id, ("client_secret", secret.clone())], None),
            Proof::Secret(Secret(secret)) => {
                let pair =
                    [&id.1, secret].map(|part| byte_serialize(part.as_bytes()).collect::<String>()).join(":");
                // The Python SDK's server wants the id in the form as well.
                (vec![id], Some((BASE64_STANDARD.encode(pair), secret.clone())))
            }
            Proof::Key(Some(key)) => {
                // The audience is the issuer: an endpoint is whatever its metadata says, even another server's.
                let (now, issuer) = (self.world.shared().now.as_secs(), &found.issuer.issuer);
                let claims = json!({ "iss": id.1, "sub": id.1, "aud": issuer, "iat": now, "exp": now + 120, "jti": self.random() });
                let assertion = key
                    .sign(own.as_ref().and_then(|own| own.key_id.as_deref()), &claims)
                    .ok_or("the key cannot sign")?;
                let kind = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer".to_owned();
                (vec![id, ("client_assertion_type", kind), ("client_assertion", assertion)], None)
            }
        })
    }
}

/// Reads the answer of an endpoint. Of a refusal, only its own two members are quoted, without the `secrets` sent.
pub(super) fn read<T: DeserializeOwned>(
    endpoint: &str,
    response: &Response<Bytes>,
    secrets: &[&str],
) -> Result<T, Refused> {
    let said =
        decode::<Json>(response.body()).ok().and_then(|json| Object::try_from(json).ok()).unwrap_or_default();
    let error = said.text("error");
    if response.status().is_success() && error.is_none() {
        return decode(response.body())
            .map_err(|problem| format!("the {endpoint} endpoint's answer is unusable: {problem}").into());
    }
    let words = [&error, &said.text("error_description")]
        .into_iter()
        .flatten()
        .map(|text| format!(": {text}"))
        .collect();
    let words = secrets
        .iter()
        .filter(|secret| !secret.is_empty())
        .fold(words, |words: String, secret| words.replace(secret, "***"));
    let is_passing =
        matches!(error.as_deref(), None | Some("temporarily_unavailable" | "server_error" | "slow_down"));
    Err(Refused {
        problem: format!("the {endpoint} endpoint answered HTTP {}{words:.300}", response.status()),
        is_final: !is_passing && !matches!(response.status().as_u16(), 408 | 429 | 500..),
        is_client_unknown: matches!(error.as_deref(), Some("invalid_client" | "unauthorized_client")),
    })
}

pub(super) fn offers(list: &Option<Vec<String>>, item: &str) -> bool {
    list.iter().flatten().any(|listed| listed == item)
}

pub(super) fn joined(scopes: &BTreeSet<String>) -> Option<String> {
    Some(Vec::from_iter(scopes.iter().map(String::as_str)).join(" ")).filter(|scope| !scope.is_empty())
}
