//! Requests through a proxy. Only the proxies here know where `mcp.test` is.

use std::net::{Shutdown, TcpStream};
use std::{io, thread};

use mcp_sansio_blocking::{Outcome, Proxies};

use crate::support::{Adapter, Authority, Client, Server, assert_says, config, echo, network};

on_both_adapters!(
    plain_requests_go_in_absolute_form_with_credentials,
    a_tunnel_hides_each_end_from_the_others_secrets,
    a_407_is_named_without_the_password,
    loopback_is_never_proxied,
    the_environment_names_a_proxy_for_each_scheme,
);

/// For `user:p@ss`.
const BASIC: &str = "Basic dXNlcjpwQHNz";

fn through(proxy: &Server, adapter: Adapter, url: &str, authority: &Authority) -> Client {
    let proxies = Proxies::all(format!("http://user:p%40ss@{}", proxy.address));
    let config = config(url).header("authorization", "Bearer token");
    adapter.build(config, network().proxies(proxies).trust(authority.pem())).unwrap()
}

/// A proxy whose every tunnel leads to `server`.
fn tunnel_to(server: &Server) -> Server {
    let address = server.address;
    Server::start(move |_, peer| {
        let far = TcpStream::connect(address).unwrap();
        peer.send("HTTP/1.1 200 Connection established\r\n\r\n");
        let pump = |mut from: &TcpStream, mut to: &TcpStream| {
            let _ = io::copy(&mut from, &mut to);
            let _ = to.shutdown(Shutdown::Both);
        };
        let near = &peer.tcp;
        thread::scope(|scope| {
            scope.spawn(|| pump(near, &far));
            pump(&far, near);
        });
    })
}

fn plain_requests_go_in_absolute_form_with_credentials(adapter: Adapter) {
    let proxy = Server::start(echo);
    let client = through(&proxy, adapter, "http://mcp.test:8080/mcp?a=1", &Authority::new("ours"));
    assert_eq!(client.echo().unwrap(), "hi");
    assert_eq!(proxy.connections(), [0]);
    for request in proxy.requests() {
        assert_eq!(request.line, "POST http://mcp.test:8080/mcp?a=1");
        assert_eq!(request.header("host"), Some("mcp.test:8080"));
        assert_eq!(request.header("proxy-authorization"), Some(BASIC));
    }
}

fn a_tunnel_hides_each_end_from_the_others_secrets(adapter: Adapter) {
    let authority = Authority::new("ours");
    let server = Server::start_tls(authority.certify("mcp.test"), echo);
    let proxy = tunnel_to(&server);
    assert_eq!(through(&proxy, adapter, "https://mcp.test/mcp", &authority).echo().unwrap(), "hi");
    let ([connect], [call]) = (&proxy.requests()[..], &server.calls()[..]) else { panic!("one of each") };
    assert_eq!((&*connect.line, &*call.line), ("CONNECT mcp.test:443", "POST /mcp"));
    let secrets = ["proxy-authorization", "authorization"];
    assert_eq!(secrets.map(|name| connect.header(name)), [Some(BASIC), None]);
    assert_eq!(secrets.map(|name| call.header(name)), [None, Some("Bearer token")]);
}

fn a_407_is_named_without_the_password(adapter: Adapter) {
    let proxy = Server::start(|_, peer| peer.respond("407 Proxy Authentication Required", ""));
    for url in ["http://mcp.test/mcp", "https://mcp.test/mcp"] {
        let client = through(&proxy, adapter, url, &Authority::new("ours"));
        let error = client.echo().unwrap_err();
        assert_says(&error, "HTTP 407");
        assert_eq!(error.outcome(), Outcome::NotRun);
        let shown = format!("{error} {error:?} {client:?}");
        assert!(!["p@ss", "p%40ss", &BASIC[6..]].iter().any(|secret| shown.contains(secret)), "{shown}");
    }
}

fn loopback_is_never_proxied(adapter: Adapter) {
    let (server, proxy) = (Server::start(echo), Server::start(echo));
    through(&proxy, adapter, &server.url, &Authority::new("ours")).echo().unwrap();
    assert_eq!((server.calls().len(), proxy.requests().len()), (1, 0));
}

fn the_environment_names_a_proxy_for_each_scheme(adapter: Adapter) {
    let (plain, secure) = (Server::start(echo), Server::start(|_, peer| peer.respond("403 Forbidden", "")));
    let (http, https) = (plain.address.to_string(), format!("http://{}", secure.address));
    let variables = [("HTTP_PROXY", &*http), ("HTTPS_PROXY", &https), ("NO_PROXY", "cp.test,a.mcp.test")];
    assert_eq!(adapter.echo_in_child("http://mcp.test/mcp", &variables).unwrap(), "hi");
    let refusal = adapter.echo_in_child("https://mcp.test/mcp", &variables).unwrap_err();
    assert_says(refusal, &format!("through the proxy {}: HTTP 403", secure.address));
    assert_eq!(plain.calls()[0].line, "POST http://mcp.test/mcp");
    assert_eq!(secure.requests()[0].line, "CONNECT mcp.test:443");
}
