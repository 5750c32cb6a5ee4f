//! Makes a connection: TCP, then a proxy's tunnel, then TLS.

use std::future::poll_fn;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use http::header::PROXY_AUTHORIZATION;
use http::uri::Scheme;
use http::{Extensions, HeaderValue, Method, Uri};

use super::Connections;
use super::dialogue::Dialogue;
use crate::buffer::Body;
use crate::client::Target;
use crate::host::{Host, Socket, nap};
use crate::http1::{Part, RequestTarget};

/// How long one address gets before the next is tried beside it (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);

pub(super) struct Connection {
    pub socket: Box<dyn Socket>,
    /// `Absolute` if the peer is a proxy that forwards each request.
    pub target: RequestTarget,
    pub proxy_credentials: Option<HeaderValue>,
    origin: Uri,
}

impl Connection {
    pub(super) fn reaches(&self, uri: &Uri) -> bool {
        let spelling = |uri| Uri::authority(uri).map(http::uri::Authority::as_str);
        uri.scheme() == self.origin.scheme() && spelling(uri) == spelling(&self.origin)
    }
}

/// The host, without an IPv6 address's brackets, and the port.
pub(super) fn address(uri: &Uri) -> (&str, u16) {
    let name = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    (name, uri.port_u16().unwrap_or(if is_secure(uri) { 443 } else { 80 }))
}

pub(super) fn is_secure(uri: &Uri) -> bool {
    uri.scheme() == Some(&Scheme::HTTPS)
}

pub(super) async fn dial(
    connections: Arc<Connections>,
    uri: Uri,
    extensions: Extensions,
) -> io::Result<Box<Connection>> {
    let limit = connections.limits.connect_timeout;
    let (mut dialing, mut timeout) =
        (pin!(route(&connections, &uri, &extensions)), nap(&*connections.host, limit));
    let dialed = poll_fn(|cx| match dialing.as_mut().poll(cx) {
        Poll::Pending => timeout
            .as_mut()
            .poll(cx)
            .map(|()| Err(io::Error::new(io::ErrorKind::TimedOut, format!("timed out after {limit:?}")))),
        dialed => dialed,
    });
    dialed.await.map(Box::new).map_err(|error| within(host_and_port(&uri), &error))
}

async fn route(connections: &Connections, uri: &Uri, extensions: &Extensions) -> io::Result<Connection> {
    let direct = |socket| Connection {
        socket,
        target: RequestTarget::Origin,
        proxy_credentials: None,
        origin: uri.clone(),
    };
    let Some(proxy) = connections.proxies.for_uri(uri)? else {
        return open(connections, uri, extensions).await.map(direct);
    };
    let via = |error| within(format!("through the proxy {}", host_and_port(proxy.uri())), &error);
    let mut socket = open(connections, proxy.uri(), &Extensions::new()).await.map_err(via)?;
    if !is_secure(uri) {
        return Ok(Connection {
            target: RequestTarget::Absolute,
            proxy_credentials: proxy.credentials(),
            ..direct(socket)
        });
    }
    tunnel(&mut *socket, &proxy, uri, connections.limits.max_head).await.map_err(via)?;
    secure(connections, uri, socket).await.map(direct)
}

#[cfg_attr(not(feature = "oauth"), expect(unused_variables))]
async fn open(connections: &Connections, uri: &Uri, extensions: &Extensions) -> io::Result<Box<dyn Socket>> {
    let (host, (name, port)) = (&*connections.host, address(uri));
    let addresses = look_up(host, name, port).await?;
    #[cfg(feature = "oauth")]
    let addresses = within_reach(host, name, addresses, extensions).await?;
    let socket = race(host, addresses).await?;
    if is_secure(uri) { secure(connections, uri, socket).await } else { Ok(socket) }
}

async fn look_up(host: &dyn Host, name: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    match name.parse::<IpAddr>() {
        Ok(address) => Ok(vec![SocketAddr::new(address, port)]),
        Err(_) => host.resolve(name, port).await,
    }
}

/// Keeps a server that has named a URL from aiming the request at this machine or its network.
#[cfg(feature = "oauth")]
async fn within_reach(
    host: &dyn Host,
    name: &str,
    mut addresses: Vec<SocketAddr>,
    extensions: &Extensions,
) -> io::Result<Vec<SocketAddr>> {
    use crate::oauth::Reach;
    let is_far = addresses.iter().all(|address| Reach::admits(address.ip(), &[]));
    if let Some(reach) = extensions.get::<Reach>().filter(|reach| !is_far && reach.server() != name) {
        let servers: Vec<_> = look_up(host, reach.server(), 0).await?.iter().map(SocketAddr::ip).collect();
        addresses.retain(|address| Reach::admits(address.ip(), &servers));
        addresses
            .first()
            .ok_or_else(|| io::Error::other("it is a loopback or private address, and the server is not"))?;
    }
    Ok(addresses)
}

/// The two families take turns, each in its own order, and the best address stays first (RFC 8305, section 4).
fn by_turns(addresses: Vec<SocketAddr>) -> Vec<SocketAddr> {
    let is_of_best = |address: &SocketAddr| address.is_ipv6() == addresses[0].is_ipv6();
    let (best, other): (Vec<_>, Vec<_>) = addresses.iter().copied().partition(is_of_best);
    (0..addresses.len()).flat_map(|at| [best.get(at), other.get(at)]).flatten().copied().collect()
}

/// Tries the addresses in overlapping turns, so that a network that swallows IPv6 costs only a moment.
async fn race(host: &dyn Host, addresses: Vec<SocketAddr>) -> io::Result<Box<dyn Socket>> {
    let mut untried = by_turns(addresses).into_iter();
    let (mut attempts, mut head_start) = (Vec::new(), None);
    let mut first_error = None;
    poll_fn(|cx| {
        loop {
            if head_start.is_none()
                && let Some(address) = untried.next()
            {
                attempts.push(host.connect(address));
                head_start = Some(host.sleep(HEAD_START));
            }
            for index in (0..attempts.len()).rev() {
                match attempts[index].as_mut().poll(cx) {
                    Poll::Pending => {}
                    Poll::Ready(Ok(socket)) => return Poll::Ready(Ok(socket)),
                    Poll::Ready(Err(error)) => {
                        drop(attempts.remove(index));
                        first_error.get_or_insert(error);
                        head_start = None;
                    }
                }
            }
            head_start.take_if(|pause| pause.as_mut().poll(cx).is_ready());
            match untried.len() {
                0 if attempts.is_empty() => {
                    return Poll::Ready(Err(first_error
                        .take()
                        .unwrap_or_else(|| io::Error::other("the name has no address"))));
                }
                1.. if head_start.is_none() => {}
                _ => return Poll::Pending,
            }
        }
    })
    .await
}

async fn tunnel(socket: &mut dyn Socket, proxy: &Target, uri: &Uri, max_head: usize) -> io::Result<()> {
    let (mut head, ()) = http::Request::new(()).into_parts();
    head.method = Method::CONNECT;
    head.uri = host_and_port(uri).parse().map_err(io::Error::other)?;
    head.headers.extend(proxy.credentials().map(|credentials| (PROXY_AUTHORIZATION, credentials)));
    let mut dialogue = Dialogue::new(&head, RequestTarget::Authority, Body::default(), max_head);
    poll_fn(|cx| dialogue.request.poll_write(socket, cx)).await?;
    match poll_fn(|cx| dialogue.poll_read(socket, cx)).await? {
        Part::Head(head) if !head.status.is_success() => {
            Err(io::Error::other(format!("HTTP {}", head.status)))
        }
        _ => Ok(()),
    }
}

async fn secure(
    connections: &Connections,
    uri: &Uri,
    socket: Box<dyn Socket>,
) -> io::Result<Box<dyn Socket>> {
    let tls = connections.tls.as_ref().ok_or_else(|| io::Error::other("https needs the `tls` feature"))?;
    tls.connect(address(uri).0, socket).await.map_err(|error| within("TLS", &error))
}

fn host_and_port(uri: &Uri) -> String {
    format!("{}:{}", uri.host().unwrap_or_default(), address(uri).1)
}

fn within(context: impl std::fmt::Display, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{context}: {error}"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_second_address_is_of_the_other_family() {
        let [a, b, c, d] = ["[::1]:1", "[::1]:2", "[::1]:3", "127.0.0.1:4"].map(|it| it.parse().unwrap());
        assert_eq!(super::by_turns(vec![a, b, c, d]), [a, d, b, c]);
    }
}
