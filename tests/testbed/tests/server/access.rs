//! The user's own authenticators, and the scopes of tools.

use mcp_sansio_blocking::http::request::Parts;
use mcp_sansio_blocking::{AuthError, Bind, Principal, Router, ServerConfig, Tool, json};

use crate::support::{Adapter, Probe, SOON, assert_says, probe, runtime};

on!(all: an_authenticator_decides, a_tool_needs_its_scopes, scopes_without_authentication_fail_at_start);

fn check(head: &Parts) -> Result<Principal, AuthError> {
    match head.headers["x-user"].to_str().unwrap() {
        "ana" => Ok(Principal::new("ana")),
        "down" => Err(AuthError::Unavailable),
        "panic" => panic!("the secret"),
        _ => Err(AuthError::Denied),
    }
}

fn an_authenticator_decides(adapter: Adapter) {
    let awaiting = ServerConfig::new().authenticate(async |head| {
        runtime().spawn(async { tokio::time::sleep(SOON / 10).await }).await.unwrap();
        check(&head)
    });
    let blocking = ServerConfig::new().authenticate_blocking(|head| {
        std::thread::sleep(SOON / 10);
        check(head)
    });
    for config in [awaiting, blocking] {
        let router = Router::new("test", "1")
            .tool("who", "", async |(), cx| Ok(cx.principal().unwrap().name.to_string()));
        let server = adapter.serve_with(router, &config);
        let call = |user| server.send(server.call("who", json!({})).header("x-user", user)).answer();
        assert_eq!(["eve", "down", "panic"].map(|user| call(user).0), [401, 503, 503]);
        assert_eq!(call("ana").1["result"]["content"][0]["text"], "ana");
    }
}

fn guarded() -> Tool<Probe> {
    Tool::new("refund", "", async |(), _cx| Ok("refunded")).scopes(["orders:read", "orders:write"])
}

fn a_tool_needs_its_scopes(adapter: Adapter) {
    let config = ServerConfig::new()
        .bearer_token("clerk", Principal::new("ana").with_scopes(["orders:read"]))
        .bearer_token("owner", Principal::new("bo").with_scopes(["orders:read", "orders:write"]));
    let server = adapter.serve_with(probe().with(guarded()), &config);
    let call = |tool, token| server.send(server.call(tool, json!({})).header("authorization", token));
    let mut refused = call("refund", "Bearer clerk");
    assert_eq!(refused.status(), 403);
    assert_says(refused.header("www-authenticate").unwrap(), "insufficient_scope");
    assert_says(refused.header("www-authenticate").unwrap(), "orders:write");
    assert_eq!(call("echo", "Bearer clerk").status(), 200);
    assert_eq!(call("refund", "Bearer owner").answer().1["result"]["content"][0]["text"], "refunded");
}

fn scopes_without_authentication_fail_at_start(adapter: Adapter) {
    let started = adapter.start(Bind::new("127.0.0.1:0"), probe().with(guarded()), &ServerConfig::new());
    assert_says(started.err().unwrap(), "\"refund\" needs scopes");
}
