//! Whom the client trusts, and that large messages survive the encryption.

use mcp_sansio_blocking::{ConfigError, ErrorKind, Outcome};

use crate::support::{Adapter, Authority, Server, assert_says, config, echo, network};

on_both_adapters!(
    a_trusted_server_gets_small_and_large_calls_on_one_connection,
    an_untrusted_or_misnamed_server_is_sent_nothing,
    the_system_store_decides_by_default,
    a_bad_pem_is_a_config_error,
);

fn a_trusted_server_gets_small_and_large_calls_on_one_connection(adapter: Adapter) {
    let authority = Authority::new("ours");
    let server = Server::start_tls(authority.certify("127.0.0.1"), echo);
    let client = adapter.build(config(&server.url), network().trust(authority.pem())).unwrap();
    let large: String = (0..1_000_000).map(|number| number.to_string()).collect();
    for text in ["small", &large, "small again"] {
        assert!(client.call("echo", text).unwrap() == text);
    }
    assert_eq!(server.connections(), [0, 0, 0]);
}

fn an_untrusted_or_misnamed_server_is_sent_nothing(adapter: Adapter) {
    let ours = Authority::new("ours");
    let untrusted = (Authority::new("theirs").certify("127.0.0.1"), "UnknownIssuer");
    for (tls, cause) in [untrusted, (ours.certify("mcp.test"), "not valid for name")] {
        let server = Server::start_tls(tls, echo);
        let error =
            adapter.build(config(&server.url), network().trust(ours.pem())).unwrap().echo().unwrap_err();
        assert_says(&error, cause);
        assert_eq!(error.outcome(), Outcome::NotRun);
        server.wait_until_all_closed();
        assert!(server.requests().is_empty());
    }
}

fn the_system_store_decides_by_default(adapter: Adapter) {
    let authority = Authority::new("ours");
    let store = format!("{}/ca-{}-{}.pem", env!("CARGO_TARGET_TMPDIR"), std::process::id(), adapter.name());
    std::fs::write(&store, authority.pem()).unwrap();
    let [trusted, untrusted] = [authority, Authority::new("theirs")].map(|authority| {
        let server = Server::start_tls(authority.certify("127.0.0.1"), echo);
        adapter.echo_in_child(&server.url, &[("SSL_CERT_FILE", &store)])
    });
    std::fs::remove_file(store).unwrap();
    assert_eq!(trusted.unwrap(), "hi");
    assert_says(untrusted.unwrap_err(), "UnknownIssuer");
}

fn a_bad_pem_is_a_config_error(adapter: Adapter) {
    let server = Server::start(echo);
    let wrapped = |text| format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n");
    for pem in [String::new(), "no PEM".to_owned(), wrapped("!!!!"), wrapped("AAAA")] {
        let error = adapter.build(config(&server.url), network().trust(pem)).unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::Config(ConfigError::Network(_))), "{error}");
    }
}
