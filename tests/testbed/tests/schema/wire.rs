//! What our client and our server say to each other is valid in each revision, and has nothing that it lacks.

use mcp_sansio_blocking::{Config, Generation, ServerConfig, Version, start};
use serde_json::{Value, json};

use crate::peers::{converse, router};
use crate::recorder::Recorder;
use crate::revision::Revision;

/// The methods of a revision that we can send, and that no message has.
fn unsent<'a>(revision: &'a Revision, version: Version, messages: &[Value]) -> Vec<&'a str> {
    let never = |method: &str| {
        method.contains("tasks/")
            || method == "notifications/elicitation/complete"
            || method == "notifications/cancelled" && version.is_modern()
    };
    let text = json!(messages).to_string();
    let is_sent = |method: &str| text.contains(&format!(r#""method":"{method}""#));
    revision.methods().into_keys().filter(|method| !never(method) && !is_sent(method)).collect()
}

fn problems(revision: &Revision, message: &Value, all: &[Value]) -> Vec<String> {
    let name_of = |request: &Value| revision.methods()[request["method"].as_str().unwrap()];
    let mut problems = revision.problems("JSONRPCMessage", message, false);
    if message.get("method").is_some() {
        // This is sent before any revision is agreed on.
        let newest =
            (message["method"] == "initialize").then(|| Revision::load(Version::NEWEST_LEGACY.as_str()));
        problems.extend(newest.as_ref().unwrap_or(revision).problems(name_of(message), message, true));
    } else if let Some(result) = message.get("result") {
        let request = all.iter().find(|it| it["id"] == message["id"] && it.get("method").is_some()).unwrap();
        let name = match name_of(request).replace("Request", "Result") {
            _ if result["resultType"] == "input_required" => "InputRequiredResult".to_owned(),
            name if revision.has(&name) => name,
            _ => "EmptyResult".to_owned(),
        };
        problems.extend(revision.problems(&name, result, true));
    }
    problems
}

#[test]
#[ignore = "needs the schemas in MCP_SCHEMAS"]
fn every_method_is_sent_as_each_revision_has_it() {
    let mut found = Vec::new();
    for version in Version::ALL {
        let (revision, router) = (Revision::load(version.as_str()), router());
        let server = start("127.0.0.1:0", router.clone(), &ServerConfig::new()).unwrap();
        let recorder = Recorder::start(server.address(), version.as_str());
        let (generation, path) = match version {
            Version::V2024_11_05 => (Generation::HttpSse, "sse"),
            _ if version.is_modern() => (Generation::Modern, "mcp"),
            _ => (Generation::Legacy, "mcp"),
        };
        let config = Config::new(format!("http://{}/{path}", recorder.address)).generation(generation);
        converse(config, &router, version, || unsent(&revision, version, &recorder.messages()).is_empty());

        let messages = recorder.messages();
        assert_eq!(unsent(&revision, version, &messages), [""; 0], "{version}");
        let all = messages.iter().flat_map(|message| problems(&revision, message, &messages));
        found.extend(all.map(|problem| format!("{version} {problem}")));
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
#[ignore = "needs the schemas in MCP_SCHEMAS"]
fn a_member_of_a_later_revision_is_found() {
    let tools = json!({ "tools": [{ "name": "a", "title": "A", "inputSchema": { "type": "object" } }] });
    let count = |version| Revision::load(version).problems("ListToolsResult", &tools, true).len();
    assert_eq!([count("2025-03-26"), count("2025-06-18")], [1, 0]);
}
