//! The authorization code flow, with the registration that it may need first.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method};
use serde_json::json;
use sha2::{Digest, Sha256};
use url::form_urlencoded;

use super::SignIn;
use super::credentials::{Grant, Registration};
use super::discovery::Found;
use super::flow::Flow;
use super::token::{joined, offers, read};
use super::world::Need;
use crate::oauth::metadata::IssuerMetadata;

const OFFLINE: &str = "offline_access";

impl Flow {
    /// `known` is the client that the last grant for this server was made to.
    pub(super) async fn sign_in(
        &mut self,
        sign_in: Arc<dyn SignIn>,
        found: &Found,
        known: Option<Registration>,
        mut scopes: BTreeSet<String>,
    ) -> Result<Grant, String> {
        let issuer = &found.issuer;
        if !offers(&issuer.code_challenge_methods_supported, "S256") {
            return Err("the authorization server does not offer PKCE with S256".into());
        }
        let page = issuer
            .authorization_endpoint
            .as_ref()
            .ok_or("the authorization server has no authorization_endpoint")?;
        let mut page = self.setting.reach.check(page)?;
        // Alone, it would take the place of the scopes that are granted by default.
        if !scopes.is_empty() && offers(&issuer.scopes_supported, OFFLINE) {
            scopes.insert(OFFLINE.to_owned());
        }
        let earlier = known.as_ref().and_then(|client| client.redirect_uris.first().cloned());
        let prepare = move || sign_in.prepare(earlier.as_deref()).map(|redirect| (redirect.uri(), redirect));
        let (back, redirect) = self.world.block(Need::Person, prepare).await.map_err(about_person)?;
        let client = self.client_for(issuer, known, &back, &scopes).await?;

        let (state, verifier, scope) = (self.random(), self.random(), joined(&scopes));
        page.query_pairs_mut()
            .extend_pairs([
                ("response_type", "code"),
                ("client_id", &client.client_id),
                ("redirect_uri", &back),
            ])
            .append_pair("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier)))
            .extend_pairs([
                ("code_challenge_method", "S256"),
                ("state", &state),
                ("resource", &found.resource),
            ])
            .extend_pairs(scope.iter().map(|scope| ("scope", scope)))
            // OpenID Connect grants offline access only then.
            .extend_pairs(scopes.contains(OFFLINE).then_some(("prompt", "consent")));
        let query =
            self.world.wait_for_person(move || redirect.follow(page.into())).await.map_err(about_person)?;
        let code = code_in(&query, &state, issuer)?;

        let form = [
            ("grant_type", "authorization_code"),
            ("code", &code),
            ("redirect_uri", &back),
            ("code_verifier", &verifier),
        ];
        self.exchange(found, client, &form, scopes).await.map_err(|refused| refused.problem)
    }

    async fn client_for(
        &self,
        issuer: &IssuerMetadata,
        known: Option<Registration>,
        back: &str,
        scopes: &BTreeSet<String>,
    ) -> Result<Registration, String> {
        let oauth = &self.setting.oauth;
        let document =
            oauth.document.as_ref().filter(|_| issuer.client_id_metadata_document_supported == Some(true));
        if let Some(id) = oauth.client.as_ref().map(|client| &client.id).or(document) {
            return Ok(Registration { client_id: id.clone(), ..Registration::default() });
        }
        let may_ask =
            |limit: &String| scopes.iter().all(|scope| limit.split(' ').any(|allowed| allowed == scope));
        if let Some(known) =
            known.filter(|it| it.redirect_uris.iter().any(|uri| uri == back) && it.scope.iter().all(may_ask))
        {
            return Ok(known);
        }
        let endpoint = issuer.registration_endpoint.as_ref();
        let endpoint = endpoint
            .ok_or("the authorization server registers no clients, so this one needs an id from its owner")?;
        let methods = ["none", "client_secret_basic", "client_secret_post"];
        let method =
            methods.into_iter().find(|method| offers(&issuer.token_endpoint_auth_methods_supported, method));
        let mut description = json!({
            "client_name": self.setting.name,
            "application_type": if back.starts_with("https:") { "web" } else { "native" },
            "redirect_uris": [back],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": method.unwrap_or("none"),
        });
        joined(scopes).into_iter().for_each(|scope| description["scope"] = scope.into());
        let mut request = self.request(Method::POST, endpoint, description.to_string().into())?;
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let registered: Registration =
            read("registration", &self.fetch(request).await?, &[]).map_err(|refused| refused.problem)?;
        Ok(Registration { redirect_uris: vec![back.to_owned()], ..registered })
    }
}

/// Nothing in the answer is believed, not even an error, before it is known to be this request's and this issuer's.
fn code_in(query: &str, state: &str, issuer: &IssuerMetadata) -> Result<String, String> {
    let pairs: Vec<_> = form_urlencoded::parse(query.as_bytes()).collect();
    let all = |name: &'static str| pairs.iter().filter(move |(key, _)| key == name).map(|(_, value)| value);
    let is_just = |name, expected: &str| all(name).eq([&Cow::from(expected)]);
    let needs_issuer =
        issuer.authorization_response_iss_parameter_supported == Some(true) || all("iss").next().is_some();
    if !is_just("state", state) {
        Err("the answer to the sign-in has the wrong state".into())
    } else if needs_issuer && !is_just("iss", &issuer.issuer) {
        Err(format!("the answer to the sign-in does not name {:?} as its issuer", issuer.issuer))
    } else if let Some(error) = all("error").next() {
        let description =
            all("error_description").next().map(|text| format!(": {text:.200}")).unwrap_or_default();
        Err(format!("the sign-in was refused: {error:.100}{description}"))
    } else {
        all("code")
            .next()
            .map(|code| code.to_string())
            .ok_or_else(|| "the answer to the sign-in has no code".into())
    }
}

fn about_person(problem: String) -> String {
    format!("nobody was signed in: {problem}")
}
