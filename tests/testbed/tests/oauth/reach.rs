//! Where a server may send a client. Every address here is made up, and nothing connects to any.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use mcp_sansio::client::Output;
use mcp_sansio::driver::{Connections, Part, Transport};
use mcp_sansio::host::{Host, Socket};
use mcp_sansio_blocking::{BoxFuture, ConnectionLimits, Generation, Now, Proxies};
use serde_json::json;

use crate::support::assert_says;
use crate::support::rig::Rig;

#[test]
fn a_public_server_can_name_no_plain_or_near_url() {
    let near = ["localhost", "a.localhost.", "127.0.0.9", "0x7f.9", "0.0.0.0", "[::1]", "[::ffff:10.9.9.9]"];
    let near =
        near.into_iter().chain(["10.9.9.9", "100.64.9.9", "169.254.9.9", "[fd00::9]", "[64:ff9b::a09:909]"]);
    let others = ["http://login.test", "file:///x", "https://user:hush@login.test"].map(String::from);
    for url in near.map(|host| format!("https://{host}/")).chain(others) {
        let (mut as_issuer, mut as_metadata) = (Rig::new(Generation::Modern), Rig::new(Generation::Modern));
        as_issuer.metadata["authorization_servers"] = json!([url]);
        as_metadata.challenge = format!(r#"Bearer resource_metadata="{url}""#);
        for mut rig in [as_issuer, as_metadata] {
            assert!(!rig.call("mcp").unwrap_err().to_string().contains("hush"));
            assert!(rig.sent.iter().all(|(url, _)| url.starts_with("https://mcp.test/")), "{:?}", rig.sent);
        }
    }
}

/// Resolves the server's name and any other to these addresses, and only notes what it is to connect to.
struct Fake([&'static str; 2], Mutex<Vec<String>>);

impl Host for Fake {
    fn now(&self) -> Now {
        Now::default()
    }

    fn sleep(&self, _: Duration) -> BoxFuture<()> {
        Box::pin(std::future::pending())
    }

    fn spawn(&self, _: BoxFuture<()>) {}
    fn spawn_blocking(&self, _: Box<dyn FnOnce() + Send>) {}
    fn block_on(&self, _: Pin<&mut dyn Future<Output = ()>>) {}

    fn resolve(&self, name: &str, port: u16) -> BoxFuture<io::Result<Vec<SocketAddr>>> {
        let addresses = self.0[usize::from(name != "mcp.test")].split(' ');
        let addresses = addresses.map(|it| SocketAddr::new(it.parse::<IpAddr>().unwrap(), port)).collect();
        Box::pin(async { Ok(addresses) })
    }

    fn connect(&self, address: SocketAddr) -> BoxFuture<io::Result<Box<dyn Socket>>> {
        self.1.lock().unwrap().push(address.ip().to_string());
        Box::pin(async { Err(io::Error::other("this host has no network")) })
    }
}

#[test]
fn a_name_is_followed_no_nearer_than_the_server_is() {
    for (server, named, tried) in [
        ("192.0.2.1", "10.9.9.9 192.0.2.2 127.0.0.9", "192.0.2.2"),
        ("192.0.2.1", "10.9.9.9", ""),
        ("192.0.2.1 127.0.0.9", "127.0.0.9", ""),
        ("10.9.9.1", "10.9.9.9 127.0.0.9", "10.9.9.9"),
        ("127.0.0.9", "127.0.0.8 169.254.9.9 10.9.9.9", "127.0.0.8 10.9.9.9"),
    ] {
        let mut rig = Rig::new(Generation::Modern);
        rig.challenge = r#"Bearer resource_metadata="https://named.test/""#.into();
        rig.begin("mcp");
        while rig.sent.is_empty() {
            assert!(rig.step());
        }
        let Some(Output::Send { request, .. }) = rig.client.poll() else { panic!("nothing is fetched") };
        let host = Arc::new(Fake([server, named], Mutex::default()));
        let proxies = Proxies::from_environment(|_| None);
        let connections =
            Arc::new(Connections::new(host.clone(), None, proxies, ConnectionLimits::default()));
        let end = connections.send(*request).poll_next(&mut Context::from_waker(Waker::noop()));
        let Poll::Ready(Part::End(Err(error))) = end else { panic!("{end:?}") };
        assert_says(error, if tried.is_empty() { "private address" } else { "no network" });
        assert_eq!(host.1.lock().unwrap().join(" "), tried);
    }
}
