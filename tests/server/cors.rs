//! What a web page may do.

use mcp_sansio::server::{Principal, ServerConfig};

use crate::request::*;
use crate::rig::Rig;

const APP: &str = "https://app.test";

#[test]
fn only_listed_origins_get_cors_headers() {
    let rows = [
        ("HTTPS://App.test:443/", APP, 204, APP),
        (APP, "https://app.test:8443", 403, ""),
        (APP, "http://app.test", 403, ""),
        (APP, "http://localhost:3000", 204, ""),
        ("*", "https://other.test", 204, "https://other.test"),
    ];
    for (listed, origin, status, allowed) in rows {
        let rig = Rig::with(ServerConfig::new().allow_origin(listed));
        for path in ["/mcp", "/sse"] {
            let reply = rig.send(Request::new("OPTIONS", path).with("origin", origin));
            assert_eq!((reply.status(), &*reply.header("access-control-allow-origin")), (status, allowed));
        }
    }
}

#[test]
fn a_preflight_allows_the_mcp_headers_and_those_asked_for() {
    let rig = Rig::with(ServerConfig::new().allow_origin(APP));
    let request = Request::new("OPTIONS", "/mcp").with("origin", APP);
    let reply = rig.send(request.with("access-control-request-headers", "mcp-param-region"));
    for name in [SESSION, VERSION, "mcp-method", "mcp-name", "last-event-id", "mcp-param-region"] {
        assert!(reply.header("access-control-allow-headers").contains(name), "{name}");
    }
    assert_eq!(reply.header("access-control-allow-methods"), "GET, POST, DELETE");
}

#[test]
fn a_page_can_read_answers_streams_and_refusals() {
    let rig = Rig::with(ServerConfig::new().allow_origin(APP).bearer_token("a", Principal::new("ana")));
    let rows = [
        (Request::post(hello(JUNE)).bearer("a"), 200),
        (Request::new("GET", "/sse").bearer("a"), 200),
        (Request::post(hello(JUNE)), 401),
    ];
    for (request, status) in rows {
        let reply = rig.send(request.with("origin", APP));
        assert_eq!((reply.status(), &*reply.header("access-control-allow-origin")), (status, APP));
        assert_eq!(reply.header("vary"), "origin");
        for name in [SESSION, VERSION, "www-authenticate", "retry-after"] {
            assert!(reply.header("access-control-expose-headers").contains(name), "{name}");
        }
    }
}
