//! HTTPS.

use mcp_sansio_blocking::{Bind, Client, Config, Network, ServerConfig, json};
use rcgen::{KeyPair, generate_simple_self_signed};

use crate::support::{Adapter, NEVER, PATIENCE, Server, assert_says, probe, wait_until};

on!(our_sockets:
    small_and_large_calls_pass_a_handshake_that_stalls,
    a_connection_past_the_limit_is_told_so,
    a_bad_key_or_chain_fails_at_start,
);

fn start(adapter: Adapter, config: &ServerConfig) -> (Server, Client) {
    let identity = generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let bind = Bind::new("127.0.0.1:0").tls(identity.cert.pem(), identity.signing_key.serialize_pem());
    let server = adapter.start(bind, probe(), config).unwrap();
    let config = Config::new(format!("https://{}/mcp", server.address)).timeout(PATIENCE);
    (server, mcp_sansio_blocking::client(config, Network::new().trust(identity.cert.pem())).unwrap())
}

fn small_and_large_calls_pass_a_handshake_that_stalls(adapter: Adapter) {
    let mut config = ServerConfig::new();
    config.limits.head_timeout = NEVER;
    let (server, client) = start(adapter, &config);
    let _stalled = server.send("\x16\x03");
    for (tool, size) in [("echo", 1), ("echo_blocking", 1 << 20), ("echo", 1)] {
        let arguments = json!({ "text": "x".repeat(size) });
        assert!(client.call_tool(tool, &arguments).unwrap().text() == Some(&arguments.to_string()));
    }
}

fn a_connection_past_the_limit_is_told_so(adapter: Adapter) {
    let mut config = ServerConfig::new();
    (config.limits.max_connections, config.limits.head_timeout) = (1, NEVER);
    let (server, client) = start(adapter, &config);
    let _first = server.connect();
    // A refusal waits only so long for its handshake, which a busy machine can miss.
    wait_until(|| client.server().unwrap_err().to_string().contains("max_connections"));
}

fn a_bad_key_or_chain_fails_at_start(adapter: Adapter) {
    let identity = generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (chain, key) = (identity.cert.pem(), identity.signing_key.serialize_pem());
    let another = KeyPair::generate().unwrap().serialize_pem();
    for (chain, key, cause) in
        [(&*chain, "no PEM", "the key"), (&chain, &another, "KeyMismatch"), ("", &key, "the chain")]
    {
        let bind = Bind::new("127.0.0.1:0").tls(chain, key);
        let error = adapter.start(bind, probe(), &ServerConfig::new()).err().unwrap();
        assert_says(&error, "`tls`");
        assert_says(&error, cause);
    }
}
