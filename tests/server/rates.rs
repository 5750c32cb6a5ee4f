//! The limits on requests and on messages, and whose they are.

use mcp_sansio::server::{Principal, Rate, ServerConfig};
use serde_json::json;

use crate::client::WITH_SESSIONS;
use crate::request::*;
use crate::rig::{Rig, Store};

fn ask() -> Request {
    Request::modern(who(1))
}

/// Each of the two limits, at one a minute.
fn rigs(config: ServerConfig) -> [Rig; 2] {
    let rate = Rate::per_minute(1);
    [config.clone().request_limit(rate), config.message_limit(rate)].map(Rig::with)
}

#[test]
fn whoever_waits_as_told_gets_in() {
    for rig in rigs(ServerConfig::new()) {
        assert_eq!(rig.send(ask()).status(), 200);
        rig.wait(20);
        assert_eq!(rig.send(ask()).header("retry-after"), "40");
        rig.wait(39);
        assert_eq!(rig.send(ask()).status(), 429);
        rig.wait(1);
        assert_eq!(rig.send(ask()).status(), 200);
    }
}

#[test]
fn two_requests_share_a_limit_by_key_else_principal_else_address() {
    let open = ServerConfig::new;
    let closed = || open().bearer_token("a", Principal::new("ana")).bearer_token("b", Principal::new("ben"));
    let keyed = || closed().limit_key(|head, _| Some(head.headers.get("x-team")?.to_str().ok()?.into()));
    let (ana, ben) = (|| ask().bearer("a"), || ask().bearer("b"));
    let rows = [
        (open(), ask(), ask().by("192.0.2.2"), false),
        (open(), ask(), ask().by("::ffff:192.0.2.1"), true),
        (open(), ask().by("2001:db8::1"), ask().by("2001:db8::2"), true),
        (open(), ask(), ask().with("x-forwarded-for", "198.51.100.1"), true),
        (open().trust_proxy("192.0.2.1"), ask(), ask().with("x-forwarded-for", "198.51.100.1"), false),
        (closed(), ana(), ana().by("192.0.2.2"), true),
        (closed(), ana(), ben(), false),
        (keyed(), ana().with("x-team", "hush"), ben().with("x-team", "hush"), true),
        (keyed(), ana().with("x-team", "hush"), ana().with("x-team", "other"), false),
        (keyed(), ana(), ben(), false),
    ];
    for (config, first, second, is_shared) in rows {
        for rig in rigs(config) {
            let first = rig.send(first.clone());
            assert_eq!(first.status(), 200);
            assert!(!first.outputs().contains("hush"), "the store is told the user's key");
            assert_eq!(rig.send(second.clone()).status() == 429, is_shared, "{second:?}");
        }
    }
}

#[test]
fn forwarded_addresses_are_believed_back_to_the_first_stranger() {
    let rig = Rig::with(ServerConfig::new().trust_proxy("192.0.2.0/24"));
    let rows: [(_, &[_], _); 5] = [
        ("203.0.113.1", &["198.51.100.1"], "203.0.113.1"),
        ("192.0.2.1", &["203.0.113.9, 198.51.100.1, 192.0.2.7"], "198.51.100.1"),
        ("192.0.2.1", &["203.0.113.9", "198.51.100.1:4000"], "198.51.100.1"),
        ("192.0.2.1", &["198.51.100.1, unknown"], "192.0.2.1"),
        ("192.0.2.1", &[], "192.0.2.1"),
    ];
    for (peer, lines, address) in rows {
        let request =
            lines.iter().fold(ask().by(peer), |request, line| request.also("x-forwarded-for", line));
        assert_eq!(rig.send(request).json()["result"]["address"], address, "{lines:?}");
    }
}

#[test]
fn failures_to_authenticate_count_against_the_address_whatever_the_key() {
    let config = ServerConfig::new().bearer_token("a", Principal::new("ana"));
    let config = config.limit_key(|head, _| Some(format!("{:?}", head.headers.get("authorization"))));
    let rig = Rig::with(config.request_limit(Rate::per_minute(1)));
    let tries = [ask().bearer("x"), ask().bearer("y"), ask().bearer("z").by("192.0.2.2"), ask().bearer("a")];
    assert_eq!(tries.map(|request| rig.send(request).status()), [401, 429, 401, 200]);
}

#[test]
fn each_member_of_a_batch_counts_unless_it_is_exempt() {
    for generation in WITH_SESSIONS {
        let rig = Rig::with(ServerConfig::new().message_limit(Rate::per_minute(4)).exempt_method("ping"));
        let (client, ping) =
            (rig.client_as(generation, MARCH, |request| request), call(3, "ping", json!({})));
        let posts = [json!([who(1), who(2), ping, cancel(8)]), json!([who(4), who(5)]), who(6), who(7), ping];
        let ok = client.accepted();
        assert_eq!(posts.map(|message| client.post(message).status()), [ok, 429, ok, 429, ok]);
    }
}

#[test]
fn a_store_that_is_down_limits_nobody() {
    for rig in rigs(ServerConfig::new()) {
        rig.set_store(Store::Down);
        assert_eq!([ask(), ask()].map(|request| rig.send(request).status()), [200, 200]);
    }
}
