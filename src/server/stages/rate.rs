//! Stages 6 and 9: the limits on requests and on messages, and whose they are.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, StatusCode};
use ipnet::IpNet;
use sha2::{Digest, Sha256};

use super::body::Posted;
use crate::server::config::KeyFunction;
use crate::server::refusal::{Checked, Refusal};
use crate::server::store::{StoreOp, StoreReply};
use crate::server::{Exchange, Rate, ServerConfig, SettingError};

pub(in crate::server) struct Policy {
    requests: Option<Rate>,
    messages: Option<Rate>,
    exempt_methods: Vec<String>,
    key: Option<Arc<KeyFunction>>,
    proxies: Vec<IpNet>,
}

impl Policy {
    pub(in crate::server) fn new(config: &ServerConfig) -> Result<Self, SettingError> {
        for (setting, rate) in
            [("request_limit", config.request_limit), ("message_limit", config.message_limit)]
        {
            if rate.is_some_and(|rate| rate.count == 0 || rate.period.is_zero()) {
                return Err(SettingError::new(setting, "its count and its period must be more than zero"));
            }
        }
        let network = |text: &String| {
            let parsed = text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
            parsed.map_err(|_| {
                SettingError::new("trust_proxy", format!("{text:?} is no IP address or network"))
            })
        };
        Ok(Self {
            requests: config.request_limit,
            messages: config.message_limit,
            exempt_methods: config.exempt_methods.clone(),
            key: config.limit_key.clone(),
            proxies: config.proxies.iter().map(network).collect::<Result<_, _>>()?,
        })
    }
}

/// Each proxy adds the address that it heard from. So the list is true from its end back to the first address
/// that is no trusted proxy, and anything before that may be made up.
pub(in crate::server) fn client_address(
    policy: &Policy,
    headers: &HeaderMap,
    peer: Option<IpAddr>,
) -> Option<IpAddr> {
    let mut address = peer?.to_canonical();
    if policy.proxies.is_empty() {
        return Some(address);
    }
    let lines = headers.get_all("x-forwarded-for").into_iter().rev();
    let mut hops = lines.flat_map(|line| line.as_bytes().rsplit(|&byte| byte == b',')).map(|hop| {
        let hop = str::from_utf8(hop).ok()?.trim();
        hop.parse::<IpAddr>().or_else(|_| hop.parse::<SocketAddr>().map(|with_port| with_port.ip())).ok()
    });
    while policy.proxies.iter().any(|proxy| proxy.contains(&address))
        && let Some(Some(hop)) = hops.next()
    {
        address = hop.to_canonical();
    }
    Some(address)
}

/// A store that is down limits nobody.
pub(in crate::server) fn check(reply: &StoreReply) -> Checked {
    match reply {
        StoreReply::RetryAfter(wait) => {
            Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, "Too many requests").retry_after(*wait))
        }
        _ => Ok(()),
    }
}

impl Exchange {
    pub(in crate::server) fn count_request(&self) -> Option<StoreOp> {
        let rate = self.server.0.rates.requests?;
        Some(StoreOp::Count { key: format!("requests {}", self.limit_key()), rate, amount: 1 })
    }

    /// Never by the user's key, which a guesser could change with each try.
    pub(in crate::server) fn count_failure(&self) -> Option<StoreOp> {
        let rate = self.server.0.rates.requests?;
        Some(StoreOp::Count { key: format!("requests {}", self.holder()), rate, amount: 1 })
    }

    pub(in crate::server) fn count_messages(&self, posted: &Posted) -> Option<StoreOp> {
        let Policy { messages, exempt_methods, .. } = &self.server.0.rates;
        let rate = (*messages)?;
        let amount = posted.requests().filter(|request| !exempt_methods.contains(&request.method)).count();
        let amount = u32::try_from(amount).ok().filter(|&amount| amount > 0)?;
        Some(StoreOp::Count { key: format!("messages {}", self.limit_key()), rate, amount })
    }

    /// Whose share this request uses up: the principal's, else the address's.
    pub(in crate::server) fn holder(&self) -> String {
        match (&self.principal, self.address) {
            (Some(principal), _) => format!("principal {}", principal.name),
            // One subscriber has a whole /64.
            (None, Some(IpAddr::V6(address))) => {
                format!("address {}", Ipv6Addr::from_bits(address.to_bits() >> 64 << 64))
            }
            (None, Some(address)) => format!("address {address}"),
            (None, None) => "anyone".to_owned(),
        }
    }

    fn limit_key(&self) -> String {
        let own = self.server.0.rates.key.as_ref().and_then(|key| key(&self.head, self.principal.as_deref()));
        // It may well be a credential, which must not reach a store or its logs.
        own.map_or_else(
            || self.holder(),
            |own| format!("key {}", BASE64_STANDARD.encode(Sha256::digest(own))),
        )
    }
}
