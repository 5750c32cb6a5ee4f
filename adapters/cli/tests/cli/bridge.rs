//! The bridge, between a host of either era and a server of each generation.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcp_sansio_blocking::model::{Action, CreateMessageResult, ElicitResult, LogMessage, Root};
use mcp_sansio_blocking::{
    Cancel, Change, Client, Config, ErrorKind, Generation, Level, Options, Program, Update, code, connect,
    json,
};
use serde_json::Value;

use crate::canned::serve_with;
use crate::support::{CREDENTIALS, GENERATIONS, PROGRAM, Site, command, free_address, run, url, wait_until};

/// Runs `test` with our own client as the host, on every pair.
fn on_every_pair(test: impl Fn(&Site, &Client)) {
    for (host, server) in
        [Generation::Modern, Generation::Legacy].into_iter().flat_map(|it| GENERATIONS.map(|to| (it, to)))
    {
        println!("a host of {host:?}, and a server of {server}");
        let site = Site::start();
        let bridge = Program::new(PROGRAM).args(["bridge", &site.url(server), "--generation", server]);
        let config = Config::from(bridge.env("MCP_SANSIO_CREDENTIALS", CREDENTIALS))
            .generation(host)
            .timeout(Duration::from_secs(20))
            .on_roots_blocking(|| Ok(vec![Root::new("file:///home")]))
            .on_sampling_blocking(|_| Ok(CreateMessageResult::new("model", "hello")))
            .on_url_blocking(|_| Ok(Action::Accept.into()))
            .on_form_blocking(|_| Ok(ElicitResult::accept(json!({ "text": "ana" }))));
        test(&site, &connect(config).unwrap());
    }
}

#[test]
fn the_host_sees_the_servers_name_results_and_errors() {
    on_every_pair(|_, host| {
        let server = host.server().unwrap();
        assert_eq!(
            (&*server.info.as_ref().unwrap().name, server.instructions.as_deref()),
            ("site", Some("Be brief."))
        );
        assert!(server.capabilities.announces(&Change::resource("any")));
        assert_eq!(host.list_tools().unwrap()[0].name, "echo");
        assert_eq!(host.read_resource("notes://today").unwrap().text(), Some("a\r\nb"));
        let missing =
            if server.version.is_modern() { code::INVALID_PARAMS } else { code::RESOURCE_NOT_FOUND };
        let error = host.read_resource("notes://day/never").unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::Rpc { error, .. } if error.code == missing), "{error}");
        let listing = host.request("tools/list", ()).unwrap().decode::<Value>().unwrap();
        for key in ["resultType", "ttlMs", "cacheScope"] {
            assert_eq!(listing.get(key).is_some(), server.version.is_modern(), "{key}");
        }
    });
}

#[test]
fn progress_and_logs_of_the_wanted_level_come_through() {
    on_every_pair(|_, host| {
        let (mut notifications, reports) = (host.notifications(), Arc::new(Mutex::new(Vec::new())));
        let keep = Arc::clone(&reports);
        let host = host
            .with(Options::new().on_progress(move |it| keep.lock().unwrap().push((it.progress, it.total))));
        for (level, first) in [(Level::Warning, Level::Warning), (Level::Debug, Level::Debug)] {
            host.set_log_level(level).unwrap();
            assert_eq!(host.call_tool("work", ()).unwrap().text(), Some("worked"));
            assert_eq!(
                LogMessage::carried_by(&notifications.next().unwrap().unwrap()).unwrap().level,
                Some(first)
            );
        }
        assert_eq!(*reports.lock().unwrap(), [(1.0, Some(2.0)); 2]);
    });
}

#[test]
fn questions_of_calls_that_run_at_once_all_reach_the_host() {
    on_every_pair(|_, host| {
        assert_eq!(host.call_tool("pay", ()).unwrap().text(), Some("got Accept"));
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    assert_eq!(
                        host.call_tool("interview", ()).unwrap().text(),
                        Some("file:///home hello ana")
                    )
                });
            }
        });
    });
}

#[test]
fn a_slow_call_holds_up_no_other_and_can_be_cancelled() {
    on_every_pair(|site, host| {
        let cancel = Cancel::new();
        std::thread::scope(|scope| {
            scope.spawn(|| host.with(Options::new().cancel_by(&cancel)).call_tool("wait", ()).unwrap_err());
            wait_until(|| site.waits() == (1, 0));
            assert_eq!(host.call_tool("echo", json!({ "text": "x" })).unwrap().text(), Some("x"));
            cancel.cancel();
            wait_until(|| site.waits() == (1, 1));
        });
    });
}

#[test]
fn changes_of_lists_and_resources_come_through() {
    on_every_pair(|site, host| {
        let changes = [Change::Tools, Change::resource("notes://today")];
        let updates = host.subscribe(changes.clone()).unwrap();
        site.change();
        // They may travel on two streams, and so come in either order.
        let heard = Vec::from_iter(updates.take(2).map(Result::unwrap));
        assert!(changes.map(Update::Changed).iter().all(|update| heard.contains(update)), "{heard:?}");
    });
}

#[test]
fn a_timeout_that_is_given_ends_a_silent_tool() {
    let site = Site::start();
    let (code, _, error) =
        run(&["call", "wait", "--", PROGRAM, "bridge", &site.url("modern"), "--timeout", "1"]);
    assert!(code == 4 && error.contains("The bridge got no result: timed out after 1s"), "{error}");
    wait_until(|| site.waits() == (1, 1));
}

/// A host that writes its own lines. Every line that it reads must be JSON-RPC.
struct Host {
    bridge: Child,
    lines: Receiver<String>,
}

impl Host {
    fn new(url: &str, generation: &str) -> Self {
        let mut bridge = command(&["bridge", url, "--generation", generation, "-v"]);
        let mut bridge =
            bridge.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (stdout, (sender, lines)) = (BufReader::new(bridge.stdout.take().unwrap()), channel());
        std::thread::spawn(move || stdout.lines().try_for_each(|line| sender.send(line.unwrap())));
        Self { bridge, lines }
    }

    fn say(&mut self, line: impl std::fmt::Display) {
        writeln!(self.bridge.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    fn hear(&self) -> Value {
        let message: Value = self.lines.recv_timeout(Duration::from_secs(20)).unwrap().parse().unwrap();
        assert_eq!(message.get(0).unwrap_or(&message)["jsonrpc"], "2.0");
        message
    }

    /// Passes over anything else that comes.
    fn answer(&self) -> Value {
        std::iter::repeat_with(|| self.hear()).find(|message| message.get("method").is_none()).unwrap()
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.say(request(1, method, params));
        self.answer()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = (self.bridge.kill(), self.bridge.wait());
    }
}

fn request(id: u32, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

fn hello(version: &str) -> Value {
    json!({ "protocolVersion": version, "capabilities": { "elicitation": {} }, "clientInfo": { "name": "h", "version": "1" } })
}

fn modern(mut params: Value, capabilities: Value) -> Value {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": capabilities,
    });
    params
}

fn problem(answer: Value) -> String {
    answer["error"]["message"].as_str().unwrap_or_else(|| panic!("{answer}")).to_owned()
}

#[test]
fn a_server_that_is_down_gives_answers_and_is_found_again_and_no_call_is_repeated() {
    for (generation, is_modern) in GENERATIONS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let address = free_address();
        let mut host = Host::new(&url(address, generation), generation);
        let params = |params| if is_modern { modern(params, json!({})) } else { params };
        let (greeting, with) = if is_modern {
            ("server/discover", params(json!({})))
        } else {
            ("initialize", hello("2025-11-25"))
        };
        assert!(problem(host.ask(greeting, with.clone())).contains("cannot connect"));
        let site = Site::at(address);
        assert_eq!(host.ask(greeting, with)["result"]["instructions"], "Be brief.");
        host.say(request(2, "tools/call", params(json!({ "name": "wait" }))));
        wait_until(|| site.waits() == (1, 0));
        site.stop();
        let lost = host.answer();
        assert!(lost["id"] == 2 && lost["error"]["code"] == code::INTERNAL_ERROR, "{lost}");
        assert!(problem(host.ask("tools/list", params(json!({})))).starts_with("The bridge got no result"));
        let site = Site::at(address);
        assert_eq!(host.ask("tools/list", params(json!({})))["result"]["tools"][0]["name"], "echo");
        assert_eq!(site.waits(), (0, 0));
    }
}

#[test]
fn a_legacy_host_is_told_that_lists_may_have_changed_while_the_server_was_away() {
    let address = free_address();
    let (site, mut host) = (Site::at(address), Host::new(&url(address, "modern"), "modern"));
    host.ask("initialize", hello("2025-06-18"));
    site.stop();
    let _site = Site::at(address);
    assert_eq!(host.hear()["method"], "notifications/tools/list_changed");
}

#[test]
fn a_round_of_the_bridges_own_is_asked_again_if_unanswered_and_good_only_once() {
    let site = Site::start();
    let mut host = Host::new(&site.url("legacy"), "legacy");
    // The session that this begins lacks what the call declares.
    host.ask("server/discover", modern(json!({}), json!({})));
    let mut order = |mut params: Value| {
        params["name"] = "order".into();
        host.ask("tools/call", modern(params, json!({ "elicitation": {} })))
    };
    let first = order(json!({}))["result"].take();
    let second = order(json!({ "requestState": first["requestState"] }))["result"].take();
    assert_eq!(
        (&second["resultType"], &second["inputRequests"]),
        (&"input_required".into(), &first["inputRequests"])
    );
    let key = first["inputRequests"].as_object().unwrap().keys().next().unwrap();
    let retry =
        json!({ "requestState": second["requestState"], "inputResponses": { key: { "action": "decline" } } });
    assert_eq!(order(retry.clone())["result"]["content"][0]["text"], "got a no");
    for stale in [retry, json!({ "requestState": "another server's" })] {
        assert!(problem(order(stale)).contains("not made again"));
    }
}

#[test]
fn cancelling_a_call_takes_back_its_question() {
    for generation in ["modern", "legacy"] {
        let site = Site::start();
        let mut host = Host::new(&site.url(generation), generation);
        host.ask("initialize", hello("2025-06-18"));
        host.say(request(2, "tools/call", json!({ "name": "order" })));
        let question = host.hear();
        assert_eq!(question["method"], "elicitation/create");
        host.say(
            json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 2 } }),
        );
        assert_eq!(host.hear()["params"]["requestId"], question["id"]);
        assert_eq!(host.ask("ping", json!({}))["id"], 1);
    }
}

#[test]
fn bad_lines_are_refused_and_a_batch_is_answered_as_one() {
    let site = Site::start();
    let mut host = Host::new(&site.url("modern"), "modern");
    host.say("{oops");
    assert_eq!(host.hear()["error"]["code"], code::PARSE_ERROR);
    let mut future = modern(json!({}), json!({}));
    future["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2099-01-01".into();
    assert_eq!(host.ask("tools/list", future)["error"]["data"]["supported"][0], "2026-07-28");
    assert_eq!(host.ask("tools/list", modern(json!({}), Value::Null))["error"]["code"], code::INVALID_PARAMS);
    assert_eq!(host.ask("ping", modern(json!({}), json!({})))["error"]["code"], code::METHOD_NOT_FOUND);
    assert_eq!(host.ask("initialize", hello("2025-03-26"))["result"]["protocolVersion"], "2025-03-26");
    assert_eq!(problem(host.ask("logging/setLevel", json!({ "level": "loud" }))), "level is no log level");
    host.say(json!([request(2, "prompts/list", json!({})), 7, request(3, "ping", json!({}))]));
    assert_eq!(
        Vec::from_iter(host.hear().as_array().unwrap().iter().map(|it| it["id"].as_u64())),
        [None, Some(3), Some(2)]
    );
}

#[test]
fn what_was_asked_before_stdin_closed_is_answered_in_order() {
    let site = Site::start();
    let mut host = Host::new(&site.url("modern"), "modern");
    host.say(request(1, "initialize", hello("2024-11-05")));
    host.say(request(2, "tools/call", json!({ "name": "echo", "arguments": { "text": "x" } })));
    host.bridge.stdin.take();
    assert_eq!([host.hear()["id"].as_u64(), host.hear()["id"].as_u64()], [Some(1), Some(2)]);
    assert!(host.bridge.wait().unwrap().success());
}

#[test]
fn a_subscription_that_has_failed_is_renewed_with_the_next_request() {
    // The first listen for the lists is refused, and the second for the resource.
    let mut refusals = [[true, false], [false, true]].map(Vec::from).map(Vec::into_iter);
    let url = serve_with(move |request| {
        let (id, params) = (request.get("id"), request.object("params").unwrap());
        let Some(filter) = params.object("notifications") else {
            return format!("200 OK\r\n\r\n{}", json!({ "jsonrpc": "2.0", "id": id, "result": {} }));
        };
        if refusals[filter.count("resourceSubscriptions")].next() == Some(true) {
            return "401 Unauthorized\r\n\r\n".into();
        }
        let params = json!({ "notifications": filter.as_json(), "_meta": { "io.modelcontextprotocol/subscriptionId": id } });
        let granted = json!({ "jsonrpc": "2.0", "method": "notifications/subscriptions/acknowledged", "params": params });
        format!("200 OK\r\ncontent-type: text/event-stream\r\n\r\ndata: {granted}\n\n")
    });
    let mut host = Host::new(&url.replace("//", "//user:password@"), "modern");
    host.ask("initialize", hello("2025-06-18"));
    assert_eq!(host.ask("resources/subscribe", json!({ "uri": "a:b" }))["result"], json!({}));
    for change in ["notifications/tools/list_changed", "notifications/resources/updated"] {
        wait_until(|| {
            host.say(request(2, "tools/list", json!({})));
            host.lines.try_iter().any(|line| line.contains(change))
        });
    }
}

#[test]
fn a_new_part_of_a_capability_reaches_a_legacy_server() {
    let site = Site::start();
    let mut host = Host::new(&site.url("legacy"), "legacy");
    host.ask("server/discover", modern(json!({}), json!({ "elicitation": { "form": {} } })));
    let paid =
        host.ask("tools/call", modern(json!({ "name": "pay" }), json!({ "elicitation": { "url": {} } })));
    assert_eq!(paid["result"]["resultType"], "input_required", "{paid}");
}

#[test]
fn capabilities_that_stay_the_same_keep_a_legacy_session() {
    let (site, mut bridge) = (Site::start(), command(&["bridge", "--generation", "legacy", "-v"]));
    let bridge = bridge.arg(site.url("legacy")).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut bridge = bridge.stderr(Stdio::piped()).spawn().unwrap();
    let mut answers = BufReader::new(bridge.stdout.take().unwrap()).lines();
    let params = modern(json!({}), json!({ "elicitation": { "form": {}, "url": null }, "odd": true }));
    for id in 0..3 {
        writeln!(bridge.stdin.as_mut().unwrap(), "{}", request(id, "prompts/list", params.clone())).unwrap();
        answers.next().unwrap().unwrap();
    }
    let wire = String::from_utf8(bridge.wait_with_output().unwrap().stderr).unwrap();
    assert_eq!(wire.matches(r#""method":"initialize""#).count(), 1, "{wire}");
}
