//! A mistake in the settings is an error at start.

use std::sync::Arc;
use std::time::Duration;

use mcp_sansio::server::{Principal, Rate, Server, ServerConfig, ServerLimits};

use crate::rig::TestOffer;

#[test]
fn each_bad_setting_is_named_and_no_secret_is() {
    let (new, ana) = (ServerConfig::new, || Principal::new("ana"));
    let limits = |change: fn(&mut ServerLimits)| {
        let mut config = new();
        change(&mut config.limits);
        config
    };
    let rows = [
        ("path", new().path("mcp")),
        ("path", new().path("/mcp?a")),
        ("path", new().path("/health")),
        ("sse_path", new().sse_path(Some("/mcp/"))),
        ("sse_path", new().sse_path(Some(""))),
        ("allow_host", new().allow_host("https://a.test")),
        ("allow_host", new().allow_host("")),
        ("allow_origin", new().allow_origin("a.test")),
        ("allow_origin", new().allow_origin("https://a.test/app")),
        ("allow_origin", new().allow_origin("https://*.a.test")),
        ("bearer_token", new().bearer_token(" ", ana())),
        ("bearer_token", new().bearer_token("hush\0", ana())),
        ("bearer_token", new().bearer_token("hush", ana()).bearer_token("hush", ana())),
        ("api_key", new().api_key("hush hush", "x-key", ana())),
        ("api_key", new().api_key("x-key", "", ana())),
        ("request_limit", new().request_limit(Rate::per_second(0))),
        ("message_limit", new().message_limit(Rate { count: 1, period: Duration::ZERO })),
        ("trust_proxy", new().trust_proxy("192.0.2.0/33")),
        ("limits.max_body", limits(|limits| limits.max_body = 0)),
        ("limits.max_head", limits(|limits| limits.max_head = 0)),
        ("limits.max_depth", limits(|limits| limits.max_depth = 0)),
        ("limits.max_connections", limits(|limits| limits.max_connections = 0)),
        ("limits.max_calls", limits(|limits| limits.max_calls = 0)),
        ("limits.max_sessions", limits(|limits| limits.max_sessions = 0)),
        ("limits.max_unsent_broadcasts", limits(|limits| limits.max_unsent_broadcasts = 0)),
        ("limits.head_timeout", limits(|limits| limits.head_timeout = Duration::ZERO)),
        ("limits.body_timeout", limits(|limits| limits.body_timeout = Duration::ZERO)),
        ("limits.idle_timeout", limits(|limits| limits.idle_timeout = Duration::ZERO)),
        ("limits.session_life", limits(|limits| limits.session_life = Duration::ZERO)),
        ("limits.keep_alive", limits(|limits| limits.keep_alive = Duration::ZERO)),
    ];
    for (setting, config) in rows {
        let error = Server::new(&config, Arc::new(TestOffer), [0; 32]).expect_err(setting);
        assert!(error.to_string().contains(&format!("`{setting}`")), "{setting}: {error}");
        assert!(!format!("{error:?} {config:?}").contains("hush"), "{error}");
    }
}
