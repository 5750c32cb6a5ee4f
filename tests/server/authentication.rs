//! Who a request comes from, and for how long.

use std::time::Duration;

use mcp_sansio::http::request::Parts;
use mcp_sansio::server::{AuthError, Principal, ServerConfig};
use serde_json::json;

use crate::client::GENERATIONS;
use crate::request::*;
use crate::rig::Rig;

fn check(head: &Parts) -> Result<Principal, AuthError> {
    match head.headers.get("x-user").map(|name| name.to_str().unwrap()) {
        Some("down") => Err(AuthError::Unavailable),
        Some("expired") => Ok(Principal::new("old").with_expiry(Duration::ZERO)),
        Some(name) => Ok(Principal::new(name)),
        None => Err(AuthError::Denied),
    }
}

#[test]
fn each_kind_of_credential_yields_its_principal() {
    let rows = [
        ("authorization", "bEARER hush-a", 200, Some("ana")),
        ("x-key", "hush-b", 200, Some("ben")),
        ("x-user", "cy", 200, Some("cy")),
        ("authorization", "Bearer hush-b", 401, None),
        ("authorization", "Basic hush-a", 401, None),
        ("x-key", "hush-a", 401, None),
        ("x-key", "", 401, None),
        ("x-user", "expired", 401, None),
        ("x-user", "down", 503, None),
    ];
    let listed = ServerConfig::new().bearer_token("hush-a\n", Principal::new("ana")).api_key(
        "X-Key",
        "hush-b",
        Principal::new("ben"),
    );
    let awaited = listed.clone().authenticate(|head| async move { check(&head) });
    for rig in [awaited, listed.authenticate_blocking(check)].map(Rig::with) {
        for (header, value, status, name) in rows {
            let reply = rig.send(Request::modern(who(1)).with(header, value));
            assert_eq!((reply.status(), reply.json()["result"]["name"].as_str()), (status, name), "{value}");
            assert_eq!(reply.was_read(), status == 200, "{value}");
            assert_eq!(reply.header("www-authenticate").starts_with("Bearer"), status == 401, "{value}");
            assert!(!(reply.outputs() + &reply.text()).contains("hush"), "{value}");
        }
    }
}

#[test]
fn an_authenticator_that_never_answers_is_503() {
    let rig = Rig::with(ServerConfig::new().authenticate(|_| std::future::pending()));
    let reply = rig.send(Request::modern(who(1)));
    rig.wait(60);
    assert_eq!((reply.status(), reply.was_read()), (503, false));
}

#[test]
fn a_stream_ends_when_its_token_expires() {
    for generation in GENERATIONS {
        let ana = Principal::new("ana").with_expiry(Duration::from_secs(20));
        let rig = Rig::with(ServerConfig::new().bearer_token("a", ana));
        rig.wait(3);
        let client = rig.client_as(generation, NOVEMBER, |request| request.bearer("a"));
        let stream = client.listen();
        rig.wait(16);
        assert!(!stream.has_ended(), "{generation}");
        rig.wait(1);
        assert!(stream.has_ended(), "{generation}");
        assert_eq!(client.post(who(1)).status(), 401);
    }
}

#[test]
fn scopes_let_their_holder_in_and_a_handler_can_ask_for_more() {
    let rig = Rig::with(ServerConfig::new().bearer_token("a", Principal::new("ana").with_scopes(["read"])));
    let send = |message| rig.send(Request::modern(message).bearer("a"));
    assert_eq!(send(call(1, "who", json!({ "scope": "read" }))).status(), 200);
    let refused = send(call(1, "forbid", json!({})));
    assert_eq!((refused.status(), &refused.json()["id"]), (403, &json!(1)));
    assert_eq!(refused.header("www-authenticate"), r#"Bearer error="insufficient_scope", scope="more""#);
}
