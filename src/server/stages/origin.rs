//! Stage 2: `Host` and `Origin`, which keep web pages away from a server on the user's own machine.
//!
//! A page can make its own name resolve to any address (DNS rebinding), but then `Host` still carries that
//! name. An IP address in `Host` cannot have been rebound.

use std::net::IpAddr;

use http::header::{HOST, ORIGIN};
use http::{HeaderValue, StatusCode, Uri, Version, request};

use crate::server::refusal::{Checked, Refusal};
use crate::server::{ServerConfig, SettingError};

pub(in crate::server) struct Policy {
    /// In lower case. One that starts with `*` is a suffix.
    hosts: Vec<String>,
    /// As a browser writes them.
    origins: Vec<String>,
}

impl Policy {
    pub(in crate::server) fn new(config: &ServerConfig, own: Option<&String>) -> Result<Self, SettingError> {
        let hosts =
            config.hosts.iter().chain(own).map(|host| listed_host(host)).collect::<Result<Vec<_>, _>>()?;
        let origins =
            config.origins.iter().map(|origin| listed_origin(origin)).collect::<Result<Vec<_>, _>>()?;
        if hosts.is_empty() || origins.is_empty() {
            tracing::info!(
                ?hosts,
                ?origins,
                "beyond those listed, Host must be a loopback name or an IP address (see allow_host), \
                 and Origin must be loopback (see allow_origin)"
            );
        }
        Ok(Self { hosts, origins })
    }

    fn allows_host(&self, name: &str) -> bool {
        let is_listed = |listed: &String| match listed.strip_prefix('*') {
            Some(suffix) => ends_with(name, suffix),
            None => name.eq_ignore_ascii_case(listed),
        };
        name.parse::<IpAddr>().is_ok() || is_loopback(name) || self.hosts.iter().any(is_listed)
    }
}

/// Returns the request's `Origin` if it is a listed one.
pub(in crate::server) fn check<'a>(
    policy: &Policy,
    head: &'a request::Parts,
) -> Checked<Option<&'a HeaderValue>> {
    let in_headers = head.headers.get_all(HOST).into_iter().map(|host| host.to_str().unwrap_or("?"));
    let mut hosts = in_headers.chain(head.uri.authority().map(|authority| authority.as_str())).peekable();
    if hosts.peek().is_none() && head.version == Version::HTTP_11 {
        return Err(Refusal::invalid("The Host header is missing"));
    }
    if let Some(name) = hosts.map(host_name).find(|name| !policy.allows_host(name)) {
        let message = format!("The host {name:.100?} is not allowed: the server can list it with allow_host");
        return Err(Refusal::new(StatusCode::FORBIDDEN, message));
    }
    let mut listed = None;
    for value in head.headers.get_all(ORIGIN) {
        let origin = value.to_str().unwrap_or("?");
        if policy.origins.iter().any(|listed| listed == "*" || listed.eq_ignore_ascii_case(origin)) {
            listed = Some(value);
        } else if !origin.split_once("://").is_some_and(|(_, authority)| is_loopback(host_name(authority))) {
            let message =
                format!("The origin {origin:.100?} is not allowed: the server can list it with allow_origin");
            return Err(Refusal::new(StatusCode::FORBIDDEN, message));
        }
    }
    Ok(listed)
}

/// Without the port, a final dot, or the brackets of an IPv6 address.
fn host_name(authority: &str) -> &str {
    let has_port = |(_, port): &(&str, &str)| port.bytes().all(|byte| byte.is_ascii_digit());
    let name = authority.rsplit_once(':').filter(has_port).map_or(authority, |(name, _)| name);
    name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name.trim_end_matches('.'))
}

fn is_loopback(name: &str) -> bool {
    name.eq_ignore_ascii_case("localhost")
        || ends_with(name, ".localhost") && is_name(name)
        || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn ends_with(name: &str, suffix: &str) -> bool {
    let start = name.len().checked_sub(suffix.len());
    start.is_some_and(|start| name.as_bytes()[start..].eq_ignore_ascii_case(suffix.as_bytes()))
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
}

fn listed_host(host: &str) -> Result<String, SettingError> {
    let name = host_name(host.trim());
    if name == "*" || is_name(name.strip_prefix("*.").unwrap_or(name)) || name.parse::<IpAddr>().is_ok() {
        return Ok(name.to_ascii_lowercase());
    }
    Err(SettingError::new("allow_host", format!("{host:?} is no host name, such as \"mcp.example.com\"")))
}

fn listed_origin(origin: &str) -> Result<String, SettingError> {
    let text = origin.trim().trim_end_matches('/').to_ascii_lowercase();
    let is_bare = |uri: Uri| uri.scheme().is_some() && uri.path_and_query().is_none_or(|rest| rest == "/");
    if text != "*" && (!text.parse().is_ok_and(is_bare) || text.contains(['*', '@', '#'])) {
        let problem = format!("{origin:?} is no origin, such as \"https://app.example.com\", nor \"*\"");
        return Err(SettingError::new("allow_origin", problem));
    }
    let default_port = if text.starts_with("https:") { ":443" } else { ":80" };
    Ok(text.strip_suffix(default_port).unwrap_or(&text).to_owned())
}
