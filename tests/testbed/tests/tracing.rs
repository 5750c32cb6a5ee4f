//! What both ends log. It is a program of its own, since a subscriber for every thread is set only once.

#[path = "common/log.rs"]
mod log;

use std::time::Duration;

use mcp_sansio_blocking::{
    Config, Generation, HandlerError, Principal, Router, ServerConfig, connect, start,
};

#[test]
fn requests_refusals_and_sessions_are_logged_without_secrets_or_forged_lines() {
    log::capture();
    let router = Router::new("test", "1")
        .tool_blocking("session", "", |(), cx| Ok(cx.headers()["mcp-session-id"].to_str()?.to_owned()))
        .tool_blocking("boom", "", |(), _cx| -> Result<(), HandlerError> { panic!("the boiler burst") });
    let config = ServerConfig::new().bearer_token("right-secret", Principal::new("ana"));
    let server = start("127.0.0.1:0", router, &config).unwrap();
    let url = format!("http://{}/mcp?key=query-secret", server.address());
    let config = |token| Config::new(&url).header("Authorization", token).generation(Generation::Legacy);

    connect(config("Bearer wrong-secret")).unwrap_err();
    let client = connect(config("Bearer right-secret")).unwrap();
    let session_id = client.call_tool("session", ()).unwrap().text().unwrap().to_owned();
    client.call_tool("boom", ()).unwrap_err();
    client.call_tool("a\nFORGED \u{1b}[2J", ()).unwrap_err();
    client.request("a\nFORGED \u{1b}[2J", ()).unwrap_err();
    client.close();
    server.shutdown(Duration::from_secs(5));
    #[cfg(unix)]
    {
        let program = mcp_sansio_blocking::Program::new("sh").args(["-c", "echo bad $KEY >&2"]);
        connect(program.env("KEY", "env-secret")).unwrap_err();
        assert!(log::text().contains("stderr=bad ***"));
    }

    let log = log::text();
    for words in [
        &["request{", "refused", "status=401"][..],
        &["negotiation failed", "401"],
        &["a session begins", "ana"],
        &["connected", "2025-11-25"],
        &["request{", r#"method="tools/call""#, r#"principal="ana""#, "the boiler burst"],
        &["call{", r#"name="boom""#, "the call failed", "-32603"],
        &["ends its session"],
    ] {
        assert!(log.lines().any(|line| words.iter().all(|word| line.contains(word))), "{words:?} in\n{log}");
    }
    for unwanted in ["-secret", &session_id, "\nFORGED", "\u{1b}"] {
        assert!(!log.contains(unwanted), "{unwanted:?} in\n{log}");
    }
}
