//! The server's machines, with the input playing their clients, their store and their clock.

mod host;
mod issuer;
mod peer;
mod router;
mod turn;

use mcp_sansio::server::oauth::ResourceServer;
use mcp_sansio::server::{AuthError, Principal, Rate, ServerConfig, Shutdown};

use self::host::{Host, Store};
use self::peer::Peer;
use crate::script::Script;
use crate::trace::play_twice;

pub fn server(data: &[u8]) {
    play_twice(|trace| {
        let script = &mut Script(data);
        let (mut host, mut peer) = (Host::new(&config(script), trace), Peer::default());
        while !script.0.is_empty() {
            step(&mut host, &mut peer, script);
            host.settle(script);
        }
        host.finish()
    });
}

fn config(script: &mut Script<'_>) -> ServerConfig {
    let mut config = ServerConfig::new().allow_origin("https://app.test").trust_proxy("192.0.2.0/24");
    let limits = &mut config.limits;
    (limits.max_body, limits.max_depth, limits.max_batch, limits.max_capabilities) = (2000, 16, 3, 500);
    (limits.max_calls, limits.max_connections, limits.max_sessions) = (6, 6, 4);
    (limits.max_subscriptions, limits.max_input_rounds) = (2, 3);
    (limits.max_session_log, limits.max_total_log) = (2000, 4000);
    (limits.max_unsent_broadcasts, limits.max_unsent_answers) = (300, 1000);
    let with_tokens = |config: ServerConfig| {
        config.bearer_token("a", Principal::new("a").with_scopes(["admin"])).authenticate_blocking(|head| {
            match head.headers.get("authorization") {
                Some(value) if value == "Bearer b" => Ok(Principal::new("b")),
                _ => Err(AuthError::Denied),
            }
        })
    };
    match script.below(8) {
        3 | 4 => with_tokens(config),
        5 => with_tokens(config).oauth(ResourceServer::new("http://localhost/mcp", issuer::ISSUER)),
        6 => config.request_limit(Rate::per_minute(12)).message_limit(Rate::per_second(5)),
        7 => config.without_sessions(),
        _ => config,
    }
}

fn step(host: &mut Host, peer: &mut Peer, script: &mut Script<'_>) {
    match script.below(32) {
        0..3 => peer.arrive(host, script),
        3..15 => peer.request(host, script),
        15..18 => peer.respond(host, script),
        18..20 => peer.notify(host, script),
        20..23 => peer.bodiless(host, script),
        23..26 => host.wait(script.pause()),
        26 => host.broadcast(script.change()),
        27 => host.store_is = script.pick(&[Store::Up, Store::Late, Store::Up, Store::Down]),
        31 if script.one_in(4) => {
            host.shut_down(script.pick(&[Shutdown::Draining, Shutdown::Drained, Shutdown::Now]))
        }
        choice => {
            let (now, Some(at)) = (host.now(), script.recent(host.turns.len())) else { return };
            match (choice, &mut host.turns[at]) {
                (28, turn) => turn.is_reading ^= true,
                (29, turn) => turn.exchange.handle_disconnect(now),
                (30, turn) => turn.exchange.handle_end(Err("reset".into()), now),
                _ => host.serve(at),
            }
        }
    }
}
