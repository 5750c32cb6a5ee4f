//! The user's headers, the mirrored ones, and the secrets in them.

use mcp_sansio::client::{Client, ConfigError};
use mcp_sansio::http::HeaderMap;

use crate::rig::*;

fn with_header(name: &'static str, value: &str) -> CallOptions {
    CallOptions::default().headers(HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]))
}

#[test]
fn mistakes_in_the_settings_are_named_without_their_secrets() {
    let refusal = |config| Client::new(config, [0; 32], |_| None).unwrap_err();
    let unset = refusal(Config::new(URL).header("a", "${B}${A}").header("b", "x${C}${A}"));
    assert_eq!(unset, ConfigError::UnsetVariables(["A", "B", "C"].map(String::from).into()));
    for (config, naming) in [
        (Config::new("ftp://me:hunter2@mcp.test"), "URL"),
        (Config::new("mcp.test/?key=hunter2"), "URL"),
        (Config::new("http://mcp.test:hunter2"), "URL"),
        (Config::new(URL).header("x-key", "hunter2\r\na: b"), "x-key"),
        (Config::new(URL).header("x-key: hunter2", ""), "x-key"),
    ] {
        let error = refusal(config);
        assert!(
            error.to_string().contains(naming) && !format!("{error} {error:?}").contains("hunter2"),
            "{error}"
        );
    }
}

#[test]
fn variables_are_expanded_once_and_only_in_configured_headers() {
    let mut rig = Rig::ready_with(Config::new(URL).header("x-key", "a ${TOKEN} $B ${"), Legacy);
    assert_eq!(rig.stream.as_ref().unwrap().header("x-key"), Some("a hunter2-${TOKEN} $B ${"));
    rig.request("ping", json!({}), with_header("x-key", "${TOKEN}"));
    assert_eq!(Vec::from_iter(rig.take("ping").headers.get_all("x-key")), ["${TOKEN}"]);
    assert_eq!(rig.post().1.header("x-key"), Some("a hunter2-${TOKEN} $B ${"));
}

#[test]
fn the_protocols_headers_cannot_be_replaced() {
    for (name, value) in [
        ("accept", Some("application/json, text/event-stream")),
        ("accept-encoding", Some("identity")),
        ("mcp-method", Some("ping")),
        ("mcp-session-id", None),
        ("mcp-param-a", None),
        ("content-length", None),
    ] {
        let mut rig = Rig::ready_with(Config::new(URL).header(name, "1"), Modern);
        rig.request("ping", json!({}), with_header(name, "2"));
        assert_eq!(rig.take("ping").header(name), value);
    }
}

#[test]
fn credentials_in_the_url_become_basic_authentication() {
    let (_, sent) = Rig::ready_with("http://me:p%40ss@mcp.test/mcp#part", Modern).post();
    assert_eq!((&*sent.url, sent.header("authorization")), (URL, Some("Basic bWU6cEBzcw==")));
}

#[test]
fn a_modern_request_mirrors_its_version_method_and_name() {
    let mut rig = Rig::ready(Modern);
    for (method, name) in
        [("tools/call", Some("=?base64?w6k=?=")), ("resources/read", Some("a:b")), ("tools/list", None)]
    {
        rig.request(method, json!({ "name": "é", "uri": "a:b" }), CallOptions::default());
        let sent = rig.take(method);
        let mirrored = ["mcp-protocol-version", "mcp-method", "mcp-name"].map(|name| sent.header(name));
        assert_eq!(mirrored, [Some(MODERN), Some(method), name]);
        assert_eq!(sent.message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"], MODERN);
    }
}

#[test]
fn a_modern_listing_teaches_parameter_headers_and_loses_invalid_tools() {
    let tool = |name, kind| json!({ "name": name, "inputSchema": { "properties": { "a": { "type": kind, "x-mcp-header": "A" } } } });
    let page = json!({ "tools": [tool("good", "string"), tool("bad", "object")] });
    for (generation, listed, header) in [(Modern, 1, Some("hunter2")), (Legacy, 2, None)] {
        let mut rig = Rig::ready(generation);
        let shown = rig.complete("tools/list", json!({}), page.clone());
        assert_eq!(shown["tools"].as_array().unwrap().len(), listed);
        let params = json!({ "name": "good", "arguments": { "a": "hunter2" } });
        rig.request("tools/call", params.clone(), CallOptions::default());
        assert_eq!(rig.take("tools/call").header("mcp-param-a"), header);
        assert!(!rig.log.concat().contains("hunter2"), "an argument is in Debug output");
        rig.complete("tools/list", json!({}), json!({ "tools": [{ "name": "good" }] }));
        rig.request("tools/call", params, CallOptions::default());
        assert_eq!(rig.take("tools/call").header("mcp-param-a"), None);
    }
}

#[test]
fn no_error_or_debug_output_holds_a_secret_that_the_server_quotes() {
    const QUOTE: &str = "bad hunter2-${TOKEN} hunter2-query hunter2-call";
    let treatments: [Treatment; 4] = [
        |rig, to| rig.reply(to, 401, &[("www-authenticate", QUOTE)], QUOTE),
        |rig, to| rig.reply(to, 500, &[], format!("bad {}hunter2-call", "x".repeat(188))),
        |rig, to| rig.reply(to, 200, JSON, json!({ "foreign": QUOTE })),
        |rig, to| {
            let mut answer = to.error(1, QUOTE);
            answer["error"]["data"] = json!([QUOTE]);
            rig.reply(to, 200, JSON, answer);
        },
    ];
    let config = Config::new(format!("{URL}?key=hunter2-query")).header("authorization", "Bearer ${TOKEN}");
    let options = with_header("x-key", "hunter2-call");
    let mut rig = Rig::ready_with(config.clone(), Legacy);
    let mut shown = format!("{config:?} {options:?} {:?}", rig.client);
    for treat in treatments {
        let (call, sent) = (rig.request("ping", json!({}), options.clone()), rig.take("ping"));
        treat(&mut rig, &sent);
        let error = rig.error(call).to_string();
        assert!(error.contains("bad ") && error.contains("***"), "{error}");
        shown += &error;
    }
    shown += &rig.log.concat();
    assert!(!shown.contains("hunter2"), "{shown}");
}

#[test]
fn a_verbatim_header_is_sent_as_it_is() {
    let mut rig = Rig::new(Config::new(URL).verbatim_header("X-Key", "${UNSET}"));
    rig.call();
    assert_eq!(rig.take("server/discover").header("x-key"), Some("${UNSET}"));
}
