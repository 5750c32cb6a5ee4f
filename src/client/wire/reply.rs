//! Reads the meaning of a response that holds no result.

use std::time::{Duration, UNIX_EPOCH};

use http::header::{LOCATION, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{StatusCode, response};

use super::{Failure, Nature, Outgoing};
use crate::client::{ErrorKind, Reply};
use crate::jsonrpc::RpcError;
use crate::protocol::header::media_type;

/// How many characters of a server's text an error quotes.
const EXCERPT: usize = 200;

/// How much of a body is looked at.
const READ: usize = 8 << 10;

impl Reply {
    pub(super) fn new(head: &response::Parts, body: &[u8], outgoing: &Outgoing, wall: Duration) -> Self {
        // Masking comes before cutting, or the start of a secret could be left.
        let quote = |text: &[u8]| {
            let text = outgoing.mask(&String::from_utf8_lossy(&text[..text.len().min(READ)]));
            let words = text.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
            words.chars().take(EXCERPT).collect::<String>()
        };
        let challenges: Vec<_> =
            head.headers.get_all(WWW_AUTHENTICATE).iter().map(|line| line.as_bytes()).collect();
        let challenge = || outgoing.mask(&String::from_utf8_lossy(&challenges.join(&b", "[..])));
        Self {
            status: head.status,
            media_type: media_type(&head.headers).map(|label| quote(label.as_bytes())),
            excerpt: quote(body),
            retry_after: head
                .headers
                .get(RETRY_AFTER)
                .and_then(|value| retry_after(value.to_str().ok()?, wall)),
            challenge: (!challenges.is_empty()).then(challenge),
        }
    }

    pub(super) fn is_about_access(&self) -> bool {
        let names_a_scope = self.challenge.as_ref().is_some_and(|text| text.contains("insufficient_scope"));
        matches!(self.status.as_u16(), 401 | 429) || self.status == StatusCode::FORBIDDEN && names_a_scope
    }

    /// Judges a status that is no success, given the JSON-RPC error in its body and whether that has the request's id.
    pub(super) fn into_refusal(
        self,
        error: Option<RpcError>,
        has_own_id: bool,
        had_session: bool,
    ) -> Box<Failure> {
        let status = self.status;
        let text = error.as_ref().map_or(&self.excerpt, |error| &error.message);
        // An error with the request's own id may be a tool's word about some other session.
        let is_lost = status == StatusCode::NOT_FOUND
            || status == StatusCode::BAD_REQUEST && !has_own_id && says_session_is_unknown(text);
        let nature =
            if had_session && is_lost { Nature::SessionLost } else { Nature::Refused { status, has_own_id } };
        match error {
            Some(error) if !self.is_about_access() => {
                Failure::new(ErrorKind::Rpc { error, status: Some(status) }, nature)
            }
            _ => Failure::new(ErrorKind::Status(self), nature),
        }
    }
}

fn retry_after(value: &str, wall: Duration) -> Option<Duration> {
    let until = |date| httpdate::parse_http_date(date).ok()?.duration_since(UNIX_EPOCH).ok();
    value.parse().ok().map(Duration::from_secs).or_else(|| Some(until(value)?.saturating_sub(wall)))
}

/// Servers word this in many ways, such as "No valid session ID provided" and "Session abc not found". All
/// have a denial close to the word "session", in the same sentence.
fn says_session_is_unknown(text: &str) -> bool {
    const BEFORE: [&str; 6] = ["invalid", "unknown", "expired", "no valid", "no such", "not find"];
    const AFTER: [&str; 7] =
        ["invalid", "unknown", "expired", "not found", "not valid", "not exist", "terminated"];
    const FILLERS: [&str; 12] =
        ["id", "mcp", "or", "missing", "is", "has", "was", "been", "does", "the", "a", ""];
    let text = text.to_ascii_lowercase().replace("sessionid", "session");
    // What is left when fillers and ids are gone must stand right beside it.
    let is_telling = |word: &&str| !FILLERS.contains(word) && word.chars().all(|c| c.is_ascii_alphabetic());
    let words: Vec<_> = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(is_telling).collect();
    let text = format!(" {} ", words.join(" "));
    BEFORE.iter().any(|denial| text.contains(&format!(" {denial} session ")))
        || AFTER.iter().any(|denial| text.contains(&format!(" session {denial} ")))
}

/// The request to send in answer to a redirect, or why there is none. `None` if `head` is no redirect.
pub(super) fn follow(
    head: &response::Parts,
    outgoing: &Outgoing,
    most: u8,
) -> Option<Result<Box<Outgoing>, Box<Failure>>> {
    let status = head.status;
    let location = status.is_redirection().then(|| head.headers.get(LOCATION))??;
    let count = outgoing.redirected.as_ref().map_or(0, |(_, count)| *count);
    let (target, reason) = match outgoing.target().join(location.as_bytes()) {
        Err(elsewhere) => (elsewhere.0, "it leads to another origin"),
        Ok(target) if !matches!(status.as_u16(), 307 | 308) => {
            (target.shown(), "only 307 and 308 keep a request whole")
        }
        Ok(target) if count >= most => (target.shown(), "there were too many redirects"),
        Ok(target) => {
            let mut again = Box::new(outgoing.clone());
            again.redirected = Some((Box::new(target), count + 1));
            return Some(Ok(again));
        }
    };
    let nature = Nature::Refused { status, has_own_id: false };
    Some(Err(Failure::new(ErrorKind::Redirect { status, target, reason }, nature)))
}
