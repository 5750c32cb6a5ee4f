//! The cookies of the server's origin, which load balancers route by.

use std::time::Duration;

use http::header::{COOKIE, SET_COOKIE};
use http::{HeaderMap, HeaderValue};

use crate::client::headers::sensitive;

/// The most bytes of cookies that are kept. Past it, the oldest go.
const MAX_SIZE: usize = 16 << 10;

/// Every request goes to one origin, so `Domain` and `Secure` have nothing to decide.
#[derive(Default)]
pub(super) struct CookieJar(Vec<Cookie>);

struct Cookie {
    name: String,
    value: String,
    path: String,
    /// Since the Unix epoch.
    expiry: Duration,
}

impl CookieJar {
    pub(super) fn store(&mut self, headers: &HeaderMap, wall: Duration) {
        let lines = headers.get_all(SET_COOKIE).into_iter().filter_map(|line| line.to_str().ok());
        for new in lines.filter_map(|line| Cookie::parse(line, wall)).filter(|new| new.size() <= MAX_SIZE) {
            self.0.retain(|old| old.expiry > wall && (&old.name, &old.path) != (&new.name, &new.path));
            self.0.push(new);
            while self.0.iter().map(Cookie::size).sum::<usize>() > MAX_SIZE {
                self.0.remove(0);
            }
        }
    }

    /// The `Cookie` header for `path`, with any of the user's own from `headers` first.
    pub(super) fn header(&self, path: &str, wall: Duration, headers: &HeaderMap) -> Option<HeaderValue> {
        let mut due = self.0.iter().filter(|cookie| cookie.expiry > wall && cookie.covers(path)).peekable();
        due.peek()?;
        let own = headers.get_all(COOKIE).into_iter().map(|line| line.as_bytes().to_vec());
        let pairs: Vec<_> =
            own.chain(due.map(|cookie| format!("{}={}", cookie.name, cookie.value).into())).collect();
        HeaderValue::from_bytes(&pairs.join(&b"; "[..])).ok().map(sensitive)
    }
}

impl Cookie {
    fn parse(line: &str, wall: Duration) -> Option<Self> {
        let parsed = cookie::Cookie::parse(line).ok()?;
        let seconds = |signed: i64| Duration::from_secs(signed.try_into().unwrap_or(0));
        let expiry = match (parsed.max_age(), parsed.expires_datetime()) {
            (Some(age), _) => wall.saturating_add(seconds(age.whole_seconds())),
            (None, Some(date)) => seconds(date.unix_timestamp()),
            (None, None) => Duration::MAX,
        };
        // Without a path it covers the origin, where a browser would keep it to one directory: an HTTP+SSE
        // server's stream and endpoint often lie in two.
        let path = parsed.path().filter(|path| path.starts_with('/')).unwrap_or("/").to_owned();
        Some(Self { name: parsed.name().to_owned(), value: parsed.value().to_owned(), path, expiry })
    }

    fn covers(&self, path: &str) -> bool {
        let rest = path.strip_prefix(&self.path);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || self.path.ends_with('/'))
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.name.len() + self.value.len() + self.path.len()
    }
}
