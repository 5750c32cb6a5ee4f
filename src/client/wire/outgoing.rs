//! A request before it is put into HTTP, kept so that a redirect can send it again.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use http::header::{ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_TYPE, COOKIE, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use smallvec::SmallVec;

use super::{CookieJar, Link, Target};
use crate::buffer::Body;
use crate::client::CallId;
use crate::client::masking::{mask, mask_error, secrets_in, values};
use crate::jsonrpc::{RpcError, code};
use crate::protocol::Version;
use crate::protocol::header::{AGENT, METHOD, NAME, PROTOCOL_VERSION, SESSION_ID};
use crate::sse;

#[derive(Clone)]
pub(in crate::client) struct Outgoing {
    pub link: Arc<Link>,
    pub owner: Option<CallId>,
    /// The JSON-RPC request whose answer the response should hold.
    pub request_id: Option<u64>,
    /// Mirrored values, or the place to resume from.
    pub protocol_headers: SmallVec<[(HeaderName, HeaderValue); 2]>,
    pub call_headers: Option<Arc<HeaderMap>>,
    pub bearer: Bearer,
    verb: Method,
    body: Body,
    /// Those that it was last sent with.
    cookies: Option<HeaderValue>,
    /// Where redirects have led, and how many there were.
    pub(super) redirected: Option<(Box<Target>, u8)>,
}

/// A request's dealings with OAuth.
#[derive(Clone, Default)]
pub(in crate::client) struct Bearer {
    /// False if the client has no OAuth, or the call has credentials of its own.
    pub is_managed: bool,
    pub token: Option<HeaderValue>,
    /// How often it has led to a new token: for a 401, and for more scopes.
    pub renewals: u8,
    pub step_ups: u8,
    /// The first token that it takes over from another client may be as dead as its own, and is not counted.
    pub has_tried_stored: bool,
    /// The refusal that it has been set aside for.
    #[cfg(feature = "oauth")]
    pub met: Option<Box<crate::oauth::Challenge>>,
}

impl Outgoing {
    pub(in crate::client) fn post(link: &Arc<Link>, body: Body) -> Box<Self> {
        let mut outgoing = Self::bare(link, Method::POST);
        outgoing.body = body;
        outgoing
    }

    /// In a box, since it is large and changes hands often.
    pub(in crate::client) fn bare(link: &Arc<Link>, verb: Method) -> Box<Self> {
        Box::new(Self {
            link: Arc::clone(link),
            owner: None,
            request_id: None,
            protocol_headers: SmallVec::new(),
            call_headers: None,
            bearer: Bearer::default(),
            verb,
            body: Body::default(),
            cookies: None,
            redirected: None,
        })
    }

    pub(in crate::client) fn body_len(&self) -> usize {
        bytes::Buf::remaining(&self.body)
    }

    pub(in crate::client) fn into_body(self) -> Body {
        self.body
    }

    pub(super) fn target(&self) -> &Target {
        self.redirected.as_ref().map_or(&self.link.target, |(target, _)| target)
    }

    pub(super) fn prepare(&mut self, jar: &CookieJar, wall: Duration) -> Box<http::Request<Body>> {
        /// What most requests have. A copy costs a third of a new map.
        static OF_MODERN_CALL: LazyLock<HeaderMap> = LazyLock::new(|| {
            let mut headers = common_headers(&Method::POST, Some(Version::NEWEST));
            headers.extend([METHOD, NAME].map(|name| (name, HeaderValue::from_static(""))));
            headers
        });
        let (link, uri) = (&self.link, self.target().uri());
        let mut request = Box::new(http::Request::new(self.body.clone()));
        (*request.method_mut(), *request.uri_mut()) = (self.verb.clone(), uri.clone());
        let headers = request.headers_mut();
        let is_named = self.protocol_headers.iter().any(|(name, _)| name == NAME);
        *headers = match is_named && link.version == Some(Version::NEWEST) {
            true => OF_MODERN_CALL.clone(),
            false => common_headers(&self.verb, link.version),
        };
        if let Some(id) = &link.session_id {
            headers.insert(SESSION_ID, id.clone());
        }
        if let Some(token) = &self.bearer.token {
            headers.insert(AUTHORIZATION, token.clone());
        }
        for (name, value) in &self.protocol_headers {
            headers.insert(name.clone(), value.clone());
        }
        for users in self.users_headers().filter(|users| !users.is_empty()) {
            headers.extend(users.clone());
        }
        self.cookies = jar.header(uri.path(), wall, headers);
        if let Some(cookies) = &self.cookies {
            headers.insert(COOKIE, cookies.clone());
        }
        request
    }

    /// Hides this request's secrets in a server's text.
    pub(super) fn mask(&self, text: &str) -> String {
        self.mask_but(text, None)
    }

    pub(super) fn mask_error(&self, error: RpcError) -> RpcError {
        // The links in this one often hold the session's id, and are of no use without it.
        let spared = self.link.session_id.as_ref().filter(|_| error.code == code::URL_ELICITATION_REQUIRED);
        RpcError {
            message: self.mask(&error.message),
            ..mask_error(error, |text| self.mask_but(text, spared))
        }
    }

    fn mask_but(&self, text: &str, spared: Option<&HeaderValue>) -> String {
        let headers = self
            .users_headers()
            .flat_map(HeaderMap::values)
            .chain(&self.link.session_id)
            .chain(&self.bearer.token);
        let in_headers = headers.filter_map(|value| value.to_str().ok()).flat_map(secrets_in);
        let cookies = self.users_headers().flat_map(|users| users.get_all(COOKIE)).chain(&self.cookies);
        let in_cookies = cookies.flat_map(|line| values(line.to_str().unwrap_or_default(), ';'));
        let in_url = self.link.target.secrets();
        let secrets = in_headers.chain(in_cookies).chain(in_url.iter().map(|it| &**it));
        mask(text, secrets.filter(|secret| spared.is_none_or(|spared| spared != secret)))
    }

    fn users_headers(&self) -> impl Iterator<Item = &HeaderMap> {
        std::iter::once(&*self.link.headers).chain(self.call_headers.as_deref())
    }
}

fn common_headers(verb: &Method, version: Option<Version>) -> HeaderMap {
    const fn fixed(value: &'static str) -> HeaderValue {
        HeaderValue::from_static(value)
    }
    let mut headers = HeaderMap::with_capacity(6);
    if verb == Method::POST {
        headers.insert(CONTENT_TYPE, const { fixed("application/json") });
    }
    let accept = match *verb {
        Method::GET => const { fixed(sse::MEDIA_TYPE) },
        _ => const { fixed("application/json, text/event-stream") },
    };
    headers.insert(ACCEPT, accept);
    headers.insert(ACCEPT_ENCODING, const { fixed("identity") });
    headers.insert(USER_AGENT, const { fixed(AGENT) });
    if let Some(version) = version {
        headers.insert(PROTOCOL_VERSION, fixed(version.as_str()));
    }
    headers
}
