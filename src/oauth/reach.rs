//! Which URLs a peer may send us to. A public server must not be able to aim a client at its own network.

use std::net::{IpAddr, Ipv4Addr};

use url::{Host, Url};

/// The kind of place that the URLs which a server names may be: no nearer to this machine than the server is,
/// and plain `http` only if the server is.
///
/// A URL shows only so much, since any name can resolve to any address. So each request to such a URL has this
/// among its extensions, for its host to check the addresses with [`admits`](Self::admits).
#[derive(Clone, Debug)]
pub struct Reach {
    server: Url,
}

/// From far to near.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Public,
    Private,
    Loopback,
    /// Where a cloud keeps a machine's own credentials.
    LinkLocal,
}

impl Reach {
    pub(crate) fn of(server: &Url) -> Self {
        Self { server: server.clone() }
    }

    /// The name or address of the server itself.
    pub fn server(&self) -> &str {
        self.server.host_str().unwrap_or_default().trim_matches(['[', ']'])
    }

    /// Whether `address` may be connected to, given the addresses of the [`server`](Self::server).
    pub fn admits(address: IpAddr, servers: &[IpAddr]) -> bool {
        // The farthest counts, or a public server could list a loopback address beside its own.
        place(address) <= servers.iter().map(|&own| place(own)).min().unwrap_or(Place::Public)
    }

    /// An error says what is wrong with the URL, and quotes it without its query.
    pub(crate) fn check(&self, text: &str) -> Result<Url, String> {
        let url = Url::parse(text).map_err(|error| {
            format!("\"{:.100}\" is no URL: {error}", text.split('?').next().unwrap_or(text))
        })?;
        let problem = match url.scheme() {
            scheme if scheme != "https" && scheme != self.server.scheme() => "is not https",
            _ if !url.username().is_empty() || url.password().is_some() => "holds credentials",
            _ if evident_place(&url) > evident_place(&self.server) => {
                "is a loopback or private address, and the server is not"
            }
            _ => return Ok(url),
        };
        Err(format!("{} {problem}", shown(text)))
    }

    #[cfg(feature = "server")]
    pub(crate) fn is_local(&self) -> bool {
        evident_place(&self.server) != Place::Public
    }
}

/// A URL without what may be a secret.
pub(crate) fn shown(url: &str) -> String {
    let Ok(url) = Url::parse(url) else { return "(an invalid URL)".into() };
    format!("{}://{:.200}", url.scheme(), &url[url::Position::BeforeHost..url::Position::AfterPath])
}

fn evident_place(url: &Url) -> Place {
    match url.host() {
        Some(Host::Ipv4(address)) => place(address.into()),
        Some(Host::Ipv6(address)) => place(address.into()),
        Some(Host::Domain(name)) if name.trim_end_matches('.').rsplit('.').next() == Some("localhost") => {
            Place::Loopback
        }
        _ => Place::Public,
    }
}

fn place(address: IpAddr) -> Place {
    match address.to_canonical() {
        address if address.is_loopback() || address.is_unspecified() => Place::Loopback,
        IpAddr::V4(address) if address.is_link_local() => Place::LinkLocal,
        // "This network", carriers' shared space, and multicast with all that is above it.
        IpAddr::V4(address)
            if address.is_private() || matches!(address.octets(), [0 | 224.., ..] | [100, 64..128, ..]) =>
        {
            Place::Private
        }
        IpAddr::V6(address) if address.is_unicast_link_local() => Place::LinkLocal,
        IpAddr::V6(address) if address.is_unique_local() || address.is_multicast() => Place::Private,
        // NAT64 carries an IPv4 address in its last bits.
        IpAddr::V6(address) if matches!(address.segments(), [0x64, 0xff9b, ..]) => {
            place(Ipv4Addr::from_bits(address.to_bits() as u32).into())
        }
        _ => Place::Public,
    }
}
