//! The `Bearer` challenge of a 401 or a 403 (RFC 6750, RFC 9728).

use http::HeaderMap;
use http::header::WWW_AUTHENTICATE;

/// What a server's challenge asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Challenge {
    /// Such as `invalid_token` or `insufficient_scope`.
    pub error: Option<String>,
    /// The scopes that the request needs.
    pub scopes: Vec<String>,
    /// Where the server describes itself as a protected resource.
    pub resource_metadata: Option<String>,
}

impl Challenge {
    /// The first `Bearer` challenge in a response's headers.
    pub fn find(headers: &HeaderMap) -> Option<Self> {
        headers
            .get_all(WWW_AUTHENTICATE)
            .iter()
            .find_map(|line| Self::parse(&String::from_utf8_lossy(line.as_bytes())))
    }

    /// The first `Bearer` challenge in a header's value.
    ///
    /// Servers leave URLs unquoted, drop commas, and put any text in a description, so this reads all that it
    /// can where a parser of RFC 9110's grammar would give up.
    pub fn parse(mut text: &str) -> Option<Self> {
        let is_gap = |c: char| c == ',' || c.is_ascii_whitespace();
        let mut found: Option<Self> = None;
        loop {
            text = text.trim_start_matches(is_gap);
            let (word, rest) = text.split_at(text.find(|c| c == '=' || is_gap(c)).unwrap_or(text.len()));
            let Some(rest) = rest.trim_ascii_start().strip_prefix('=') else {
                // A word without a value begins the next challenge.
                if word.is_empty() || found.is_some() {
                    return found;
                }
                (found, text) = (word.eq_ignore_ascii_case("bearer").then(Self::default), rest);
                continue;
            };
            let rest = rest.trim_ascii_start();
            let value;
            (value, text) = match rest.strip_prefix('"') {
                Some(quoted) => unquote(quoted),
                None => rest
                    .find(is_gap)
                    .map_or((rest.to_owned(), ""), |end| (rest[..end].to_owned(), &rest[end..])),
            };
            match (&mut found, &*word.to_ascii_lowercase()) {
                (Some(found), "error") => found.error = Some(value),
                (Some(found), "scope") => {
                    found.scopes = value.split_ascii_whitespace().map(Into::into).collect()
                }
                (Some(found), "resource_metadata") => found.resource_metadata = Some(value),
                _ => {}
            }
        }
    }

    /// Whether the token is good, but lacks scopes.
    pub(crate) fn wants_scopes(&self) -> bool {
        self.error.as_deref() == Some("insufficient_scope")
    }
}

/// The content of a string whose opening quote has been read, and what follows it.
fn unquote(text: &str) -> (String, &str) {
    let (mut content, mut rest) = (String::new(), text.chars());
    while let Some(c) = rest.next().filter(|&c| c != '"') {
        content.extend(if c == '\\' { rest.next() } else { Some(c) });
    }
    (content, rest.as_str())
}
