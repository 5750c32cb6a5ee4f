//! Which proxy, if any, a request goes through.

use std::net::IpAddr;
use std::{fmt, io};

use http::Uri;
use ipnet::IpNet;

use super::dial::{address, is_secure};
use crate::client::Target;

/// The choice of HTTP proxies. The default is none, and loopback is never proxied.
#[derive(Clone, Default)]
pub struct Proxies {
    http: Option<String>,
    https: Option<String>,
    bypass: String,
}

impl Proxies {
    /// Follows `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`. Their lower-case forms come first.
    ///
    /// `NO_PROXY` lists `*`, domains (which cover their subdomains), addresses and networks. A domain or an
    /// address may have a port.
    pub fn from_environment(environment: impl Fn(&str) -> Option<String>) -> Self {
        let read = |name: &str| {
            let values = [name.to_ascii_lowercase(), name.to_owned()]
                .into_iter()
                .filter_map(|name| environment(&name));
            values.map(|value| value.trim().to_owned()).find(|value| !value.is_empty())
        };
        Self {
            http: read("HTTP_PROXY"),
            https: read("HTTPS_PROXY"),
            bypass: read("NO_PROXY").unwrap_or_default(),
        }
    }

    /// Sends everything through the proxy at `url`, which may hold a user name and password.
    pub fn all(url: impl Into<String>) -> Self {
        let url = Some(url.into());
        Self { http: url.clone(), https: url, bypass: String::new() }
    }

    /// A bad setting is an error only where it would be used: it may be meant for other programs.
    pub(super) fn for_uri(&self, uri: &Uri) -> io::Result<Option<Target>> {
        let (name, port) = address(uri);
        let name = name.trim_end_matches('.');
        let mut rules = self.bypass.split([',', ' ']).filter(|rule| !rule.is_empty());
        let is_direct = is_local(name) || rules.any(|rule| covers(&rule.to_ascii_lowercase(), name, port));
        let chosen = if is_secure(uri) { &self.https } else { &self.http };
        let Some(url) = chosen.as_ref().filter(|_| !is_direct) else { return Ok(None) };
        let url = if url.contains("://") { url.clone() } else { format!("http://{url}") };
        Target::parse(&url).map(Some).map_err(|error| io::Error::other(format!("the proxy has an {error}")))
    }
}

/// Leaves out the URLs, which may hold passwords.
impl fmt::Debug for Proxies {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Proxies").field("bypass", &self.bypass).finish_non_exhaustive()
    }
}

fn is_local(name: &str) -> bool {
    match name.parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => is_within(name, "localhost"),
    }
}

fn covers(rule: &str, name: &str, port: u16) -> bool {
    let host =
        rule.strip_suffix(&format!(":{port}")).filter(|_| rule.parse::<IpAddr>().is_err()).unwrap_or(rule);
    let host = host.trim_matches(['[', ']']);
    match name.parse::<IpAddr>() {
        _ if host == "*" => true,
        Ok(address) => {
            host.parse() == Ok(address) || host.parse::<IpNet>().is_ok_and(|net| net.contains(&address))
        }
        Err(_) => is_within(name, host.trim_start_matches('*').trim_matches('.')),
    }
}

fn is_within(name: &str, domain: &str) -> bool {
    name.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy_for(url: &str, no_proxy: &str) -> Option<String> {
        let proxies = Proxies::from_environment(|name| match name {
            "HTTP_PROXY" => Some("plain.test:3128".into()),
            "https_proxy" => Some("http://user:secret@secure.test".into()),
            "HTTPS_PROXY" => Some("http://ignored.test".into()),
            "NO_PROXY" => Some(no_proxy.into()),
            _ => None,
        });
        proxies.for_uri(&url.parse().unwrap()).unwrap().map(|proxy| proxy.shown())
    }

    #[test]
    fn each_scheme_has_its_own_proxy() {
        assert_eq!(proxy_for("http://a.test/", "").unwrap(), "http://plain.test:3128/");
        assert_eq!(proxy_for("https://a.test/", "").unwrap(), "http://secure.test/");
    }

    #[test]
    fn loopback_is_never_proxied() {
        for host in ["localhost", "app.localhost", "127.0.0.1", "127.9.9.9", "[::1]", "[::ffff:127.0.0.1]"] {
            assert_eq!(proxy_for(&format!("http://{host}:8080/"), ""), None, "{host}");
        }
        assert!(proxy_for("http://notlocalhost/", "").is_some());
    }

    #[test]
    fn no_proxy_covers_domains_addresses_networks_and_ports() {
        let rules = "Corp.test, .dot.test,*.star.test,port.test:8080,192.0.2.0/25,198.51.100.7,2001:db8::80";
        let direct = [
            "corp.test",
            "a.corp.test",
            "dot.test",
            "a.star.test",
            "port.test:8080",
            "192.0.2.9",
            "198.51.100.7",
            "[2001:db8::80]",
        ];
        for host in direct {
            assert_eq!(proxy_for(&format!("http://{host}/"), rules), None, "{host}");
        }
        for host in ["notcorp.test", "port.test", "192.0.2.200", "198.51.100.70"] {
            assert!(proxy_for(&format!("http://{host}/"), rules).is_some(), "{host}");
        }
        assert_eq!(proxy_for("http://any.test/", "*"), None);
    }

    #[test]
    fn a_bad_proxy_is_named_without_its_password() {
        let error = Proxies::all("socks5://u:hunter2@p.test")
            .for_uri(&"http://a.test".parse().unwrap())
            .err()
            .unwrap();
        assert_eq!(error.to_string(), "the proxy has an invalid URL: it must start with http:// or https://");
    }
}
