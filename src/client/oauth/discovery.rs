//! Finds a server's authorization server, and what that offers.

use bytes::Bytes;
use http::header::LOCATION;
use http::{Method, Response};
use serde::de::DeserializeOwned;
use url::Url;

use super::credentials::key;
use super::flow::Flow;
use super::world::Need;
use crate::buffer::Body;
use crate::oauth::metadata::{self, IssuerMetadata, RESOURCE_PATH, ResourceMetadata, is_same};
use crate::oauth::{Challenge, shown};

const MAX_REDIRECTS: usize = 5;

pub(super) struct Found {
    /// What tokens are asked for, and the scopes that it lists.
    pub resource: String,
    pub scopes: Vec<String>,
    pub issuer: IssuerMetadata,
    /// Nothing has said that the server speaks OAuth.
    pub is_guess: bool,
}

impl Flow {
    pub(super) async fn discover(&self, challenge: &Challenge) -> Result<Found, String> {
        let (server, wanted) = (&self.setting.server, self.setting.oauth.issuer.as_deref());
        let (origin, own) = (server.origin().ascii_serialization(), key(server.as_str()));
        let mut places = match &challenge.resource_metadata {
            Some(named) => vec![server.join(named).map_or_else(|_| named.clone(), String::from)],
            None => vec![
                format!("{origin}{RESOURCE_PATH}{}", &own[origin.len()..]),
                format!("{origin}{RESOURCE_PATH}"),
            ],
        };
        places.dedup();
        let Some(described) = self.first_document::<ResourceMetadata>(&places).await? else {
            if challenge.resource_metadata.is_some() {
                return Err("the server's resource metadata is not where its challenge says".into());
            }
            return self.undescribed(own, wanted.unwrap_or(&origin)).await;
        };
        // Or a server could have us fetch a token that is good at another, and hand it over.
        let resource = key(&described.resource);
        if !own.strip_prefix(&resource).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            || !resource.starts_with(&origin)
        {
            return Err(format!(
                "the server's metadata is for the resource {:?}, and not for {own}",
                described.resource
            ));
        }
        let issuers = &described.authorization_servers;
        let issuer = issuers.iter().find(|issuer| wanted.is_none_or(|wanted| is_same(wanted, issuer)));
        let issuer = issuer
            .ok_or_else(|| format!("the server names the issuers {issuers:?}, and none can be used"))?;
        let found = self
            .issuer_metadata(issuer)
            .await?
            .ok_or_else(|| format!("the issuer {issuer:?} has no metadata"))?;
        Ok(Found {
            resource: described.resource,
            scopes: described.scopes_supported.unwrap_or_default(),
            issuer: found,
            is_guess: false,
        })
    }

    /// In 2025-03-26 a server had no metadata of its own. It was its own issuer, at fixed paths if it said nothing.
    async fn undescribed(&self, resource: String, issuer: &str) -> Result<Found, String> {
        let at = |path| Some(format!("{}/{path}", issuer.trim_end_matches('/')));
        let described = self.issuer_metadata(issuer).await?;
        let is_guess = described.is_none();
        let issuer = described.unwrap_or_else(|| IssuerMetadata {
            issuer: issuer.to_owned(),
            authorization_endpoint: at("authorize"),
            token_endpoint: at("token"),
            registration_endpoint: at("register"),
            code_challenge_methods_supported: Some(vec!["S256".into()]),
            ..IssuerMetadata::default()
        });
        Ok(Found { resource, scopes: Vec::new(), issuer, is_guess })
    }

    async fn issuer_metadata(&self, issuer: &str) -> Result<Option<IssuerMetadata>, String> {
        let places = IssuerMetadata::places(&self.setting.reach.check(issuer)?);
        self.first_document::<IssuerMetadata>(&places).await?.map(|found| found.confirm(issuer)).transpose()
    }

    /// `None` if it is in none of the places. Many sites answer any path with a web page.
    async fn first_document<T: DeserializeOwned>(&self, places: &[String]) -> Result<Option<T>, String> {
        let mut trouble = None;
        for place in places {
            let response = self.get(place).await?;
            let problem = match metadata::decode(response.body()) {
                Ok(document) if response.status().is_success() => return Ok(Some(document)),
                Err(problem) if response.status().is_success() && response.body().starts_with(b"{") => {
                    problem
                }
                _ if matches!(response.status().as_u16(), 429 | 500..) => {
                    format!("HTTP {}", response.status())
                }
                _ => continue,
            };
            trouble.get_or_insert(format!("{}: {problem}", shown(place)));
        }
        trouble.map_or(Ok(None), Err)
    }

    async fn get(&self, url: &str) -> Result<Response<Bytes>, String> {
        let mut url = url.to_owned();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.fetch(self.request(Method::GET, &url, Bytes::new())?).await?;
            let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
            match location.and_then(|location| Url::parse(&url).ok()?.join(location.to_str().ok()?).ok()) {
                Some(next) => url = next.into(),
                None => return Ok(response),
            }
        }
        Err(format!("{}: there were too many redirects", shown(&url)))
    }

    pub(super) fn request(
        &self,
        verb: Method,
        url: &str,
        body: Bytes,
    ) -> Result<http::Request<Body>, String> {
        let mut request = metadata::request(&self.setting.reach, verb, url, body)?;
        if Url::parse(url).is_ok_and(|url| url.origin() == self.setting.server.origin()) {
            request.headers_mut().extend(http::HeaderMap::clone(&self.setting.headers));
        }
        Ok(request)
    }

    pub(super) async fn fetch(&self, request: http::Request<Body>) -> Result<Response<Bytes>, String> {
        let place = shown(&request.uri().to_string());
        tracing::debug!(verb = %request.method(), url = place, "fetching for OAuth");
        self.world.meet(Need::Fetch(request)).await.map_err(|problem| format!("{place}: {problem}"))
    }
}
