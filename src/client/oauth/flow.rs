//! From a challenge to a token, by the least that will do: one that another process has stored, a refresh, or a
//! new grant.

use std::collections::BTreeSet;
use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use chacha20::ChaCha12Rng;
use chacha20::rand_core::Rng;
use http::HeaderMap;
use url::Url;

use super::credentials::{Grant, key};
use super::discovery::Found;
use super::settings::Mode;
use super::token::Refused;
use super::world::{Need, World};
use super::{Credentials, OAuth};
use crate::client::Seen;
use crate::oauth::metadata::is_same;
use crate::oauth::{Challenge, Reach};

/// What is the same for every flow of one client.
pub(super) struct Setting {
    pub oauth: OAuth,
    pub server: Url,
    pub reach: Reach,
    /// The user's own, which go to the server's origin only.
    pub headers: Arc<HeaderMap>,
    /// What the client calls itself when it registers.
    pub name: String,
}

#[derive(Clone)]
pub(super) struct Held {
    pub issuer: String,
    pub grant: Grant,
    /// False if the store has failed to take it, so that what the store has is older.
    is_saved: bool,
}

/// Where a flow has found its token.
pub(super) enum Source {
    Store,
    Issuer,
}

pub(super) struct Flow {
    pub setting: Arc<Setting>,
    pub world: World,
    pub rng: ChaCha12Rng,
}

impl Flow {
    /// Takes up the grant of an earlier run, which spares the server's first refusal.
    pub(super) async fn resume(self) -> Result<Source, String> {
        let store = Arc::clone(&self.setting.oauth.store);
        let stored = self.world.block(Need::Store, move || store.load()).await.map_err(about_store)?;
        self.world.shared().held = self.usable(&stored);
        Ok(Source::Store)
    }

    pub(super) async fn authorize(mut self, challenge: Challenge) -> Result<Source, String> {
        let found = self.discover(&challenge).await?;
        let issuer = Seen::Issuer {
            url: found.issuer.issuer.clone(),
            scopes: self.scopes_to_ask(&found, &challenge, None).into_iter().collect(),
            registers_clients: found.issuer.registration_endpoint.is_some(),
        };
        self.world.shared().seen = Some(if found.is_guess { Seen::NoIssuer } else { issuer });
        let refused = self.world.shared().held.clone();
        let (guard, stored) = self.lock().await?;
        self.check_binding(&stored, &found)?;
        let known = refused.clone().filter(|held| !held.is_saved).or_else(|| self.usable(&stored));
        let known =
            known.filter(|held| held.issuer == found.issuer.issuer && held.grant.resource == found.resource);
        let known = known.map(|held| held.grant);
        let is_news =
            |grant: &Grant| refused.as_ref().is_none_or(|held| held.grant.access_token != grant.access_token);
        let mut client = known.as_ref().map(|grant| grant.client.clone());
        let mut current = known.clone().filter(|grant| !grant.lacks(&challenge));
        match &current {
            Some(grant) if is_news(grant) && !grant.has_expired(self.world.shared().now) => {
                self.world.shared().held =
                    Some(Held { issuer: found.issuer.issuer, grant: grant.clone(), is_saved: true });
                return Ok(Source::Store);
            }
            Some(grant) if grant.refresh_token.is_some() => {
                self.world.shared().must_finish = true;
                match self.refresh(&found, grant).await {
                    Ok(fresh) => return self.keep(Some(guard), &found, fresh).await,
                    Err(Refused { problem, is_final: false, .. }) => return Err(problem),
                    Err(Refused { problem, is_client_unknown, .. }) => {
                        tracing::debug!(problem, "the grant cannot be refreshed");
                        // The grant may be good yet, to a run that has the client's secret.
                        if is_client_unknown {
                            (client, current) = (None, None);
                        }
                    }
                }
                self.world.shared().must_finish = false;
            }
            _ => {}
        }
        // Nobody is kept waiting while a person signs in.
        drop(guard);
        let scopes = self.scopes_to_ask(&found, &challenge, known.as_ref());
        let granted = match self.setting.oauth.mode.clone() {
            Mode::Person(sign_in) => self.sign_in(sign_in, &found, client, scopes).await,
            Mode::ClientCredentials => self.client_credentials(&found, scopes).await,
        };
        match (granted, current) {
            (Ok(grant), _) => {
                self.world.shared().must_finish = true;
                self.keep(None, &found, grant).await
            }
            (Err(problem), _) if found.is_guess => Err(format!(
                "the server has no OAuth metadata, and may want a key or token of its own: {problem}"
            )),
            // The issuer may have forgotten its registration, which would fail every sign-in from now on.
            (Err(problem), Some(dead)) => self.discard(dead).await.and(Err(problem)),
            (Err(problem), None) => Err(problem),
        }
    }

    /// What was granted before is asked for again, or a step up for one tool would be a step down for another.
    fn scopes_to_ask(&self, found: &Found, challenge: &Challenge, known: Option<&Grant>) -> BTreeSet<String> {
        let named = challenge.scopes.iter().chain(&self.setting.oauth.scopes);
        let mut scopes: BTreeSet<_> =
            named.chain(known.iter().flat_map(|grant| &grant.scopes)).cloned().collect();
        if scopes.is_empty() {
            scopes.extend(found.scopes.iter().cloned());
        }
        scopes
    }

    /// The stored grant for this server, unless these settings would not have led to it.
    fn usable(&self, stored: &Credentials) -> Option<Held> {
        let (oauth, (issuer, grant)) =
            (&self.setting.oauth, stored.grant(&key(self.setting.server.as_str()))?);
        let fits = oauth.client.iter().all(|client| client.id == grant.client.client_id)
            && oauth.issuer.iter().all(|wanted| is_same(wanted, issuer));
        fits.then(|| Held { issuer: issuer.to_owned(), grant: grant.clone(), is_saved: true })
    }

    fn check_binding(&self, stored: &Credentials, found: &Found) -> Result<(), String> {
        let oauth = &self.setting.oauth;
        let Some(client) = oauth.client.as_ref().filter(|_| oauth.issuer.is_none()) else { return Ok(()) };
        let bound: Vec<_> = stored.issuers_of(&client.id).collect();
        if bound.is_empty() || bound.contains(&&*found.issuer.issuer) {
            return Ok(());
        }
        Err(format!(
            "the client {:?} belongs to {bound:?}, and the server names {:?}: if that is right, set it as the issuer",
            client.id, found.issuer.issuer
        ))
    }

    async fn lock(&self) -> Result<(Box<dyn Send>, Credentials), String> {
        let store = Arc::clone(&self.setting.oauth.store);
        self.world.block(Need::Store, move || Ok((store.lock()?, store.load()?))).await.map_err(about_store)
    }

    /// Changes what is stored, and lets go of the store.
    async fn change(
        &self,
        guard: Box<dyn Send>,
        change: impl FnOnce(&mut Credentials, &str) + Send + 'static,
    ) -> Result<(), String> {
        let (store, server) = (Arc::clone(&self.setting.oauth.store), key(self.setting.server.as_str()));
        let job = move || {
            let (_guard, mut stored) = (guard, store.load()?);
            change(&mut stored, &server);
            store.save(&stored)
        };
        self.world.block(Need::Store, job).await.map_err(about_store)
    }

    /// The grant serves this run even if the store fails.
    async fn keep(
        &self,
        guard: Option<Box<dyn Send>>,
        found: &Found,
        grant: Grant,
    ) -> Result<Source, String> {
        let held = Held { issuer: found.issuer.issuer.clone(), grant, is_saved: false };
        self.world.shared().held = Some(held.clone());
        let client = self.setting.oauth.client.as_ref().map(|client| client.id.clone());
        let guard = if let Some(guard) = guard { guard } else { self.lock().await?.0 };
        self.change(guard, move |stored, server| {
            client.into_iter().for_each(|client| stored.bind(&client, &held.issuer));
            stored.set(server, Some((&held.issuer, held.grant)));
        })
        .await?;
        self.world.shared().held.iter_mut().for_each(|held| held.is_saved = true);
        Ok(Source::Issuer)
    }

    /// Only that very grant: another client may have stored a newer one by now.
    async fn discard(&self, dead: Grant) -> Result<(), String> {
        self.world.shared().held = None;
        self.change(self.lock().await?.0, move |stored, server| {
            if stored.grant(server).is_some_and(|(_, grant)| *grant == dead) {
                stored.set(server, None);
            }
        })
        .await
    }

    /// 256 bits, in letters that need no escaping.
    pub(super) fn random(&mut self) -> String {
        let mut bytes = [0; 32];
        self.rng.fill_bytes(&mut bytes);
        BASE64_URL_SAFE_NO_PAD.encode(bytes)
    }
}

fn about_store(problem: String) -> String {
    format!("the credential store failed: {problem}")
}
