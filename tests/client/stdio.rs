//! Lines to and from a process.

use mcp_sansio::client::Client;
use mcp_sansio::jsonrpc::Json;

use crate::rig::*;

fn probing() -> (Rig, CallId, Sent) {
    let mut rig = Rig::new(config_for((Modern, true)));
    let (call, probe) = (rig.call(), rig.take("server/discover"));
    (rig, call, probe)
}

#[test]
fn a_process_that_dies_of_the_probe_is_started_again_once() {
    for silence in [Duration::ZERO, 5 * SECOND] {
        let (mut rig, call, probe) = probing();
        rig.wait(silence);
        rig.sent.clear();
        rig.cut(&probe);
        let initialize = rig.take("initialize");
        rig.cut(&initialize);
        rig.assert_failed(call, Outcome::NotRun, "then initialize");
        assert_eq!(rig.processes, [probe.exchange, initialize.exchange]);
    }
}

#[test]
fn a_slow_modern_process_is_found_in_whichever_order_it_answers() {
    for is_in_order in [true, false] {
        let (mut rig, _, probe) = probing();
        rig.wait(5 * SECOND);
        let refusal = rig.take("initialize").error(-32601, "Method not found");
        let mut lines = [probe.result(json!({ "supportedVersions": [MODERN] })), refusal];
        lines.rotate_left(usize::from(!is_in_order));
        lines.iter().for_each(|line| rig.tell(&probe, line));
        assert_eq!(rig.pending(), ["tools/call"]);
        assert_eq!(rig.server.unwrap().generation, Modern);
    }
}

#[test]
fn a_pretty_request_is_one_line_and_junk_around_its_answer_is_skipped() {
    let mut rig = Rig::of((Legacy, true));
    let params = "{\r\n  \"a\": \"b\\n\"\n}".parse::<Json>().unwrap().try_into().unwrap();
    let call = rig.input(|client, now| client.request("x", params, CallOptions::default(), now));
    let sent = rig.take("x");
    assert_eq!(sent.message["params"], json!({ "a": "b\n" }));
    let (log, answer) =
        (json!({ "id": sent.message["id"], "level": "info" }), sent.result(json!({ "n": 1 })));
    format!("Starting…\n\n[1]\n{log}\n{answer}\r\n").chars().for_each(|piece| rig.body(&sent, piece));
    assert_eq!(rig.result(call), json!({ "n": 1 }));
    rig.assert_quiet();
}

#[test]
fn nobody_waits_in_vain_for_an_overlong_line() {
    let mut config = config_for((Legacy, true));
    config.limits.max_message = 300;
    let mut rig = Rig::ready_with(config, Legacy);
    let ((large, sent), (small, other)) = (rig.post(), rig.post());
    let padding = json!({ "text": "x".repeat(2000) });
    rig.tell(
        &sent,
        json!({ "jsonrpc": "2.0", "id": other.message["id"], "method": "ping", "params": padding }),
    );
    assert!(rig.take("response").text.contains("max_message"));
    rig.tell(&sent, sent.result(padding));
    rig.assert_failed(large, Outcome::Unknown, "max_message");
    rig.tell(&other, other.result(json!({})));
    assert_eq!(rig.result(small), json!({}));
}

#[test]
fn a_last_line_counts_if_it_is_whole_and_else_the_exit_is_the_cause() {
    for missing in [0, 3] {
        let mut rig = Rig::of((Modern, true));
        let (call, sent) = rig.post();
        let line = sent.result(json!({ "n": 1 })).to_string();
        rig.body(&sent, &line[..line.len() - missing]);
        rig.cut(&sent);
        match missing {
            0 => assert_eq!(rig.result(call), json!({ "n": 1 })),
            _ => rig.assert_failed(call, Outcome::Unknown, "reset"),
        }
    }
}

#[test]
fn only_what_reads_is_sent_to_the_next_process() {
    let mut rig = Rig::of((Modern, true));
    let (call, sent) = rig.post();
    let listing = rig.request("tools/list", json!({}), CallOptions::default());
    rig.take("tools/list");
    rig.cut(&sent);
    rig.assert_failed(call, Outcome::Unknown, "reset");
    rig.handshake(Legacy);
    rig.answer("tools/list", json!({}));
    assert_eq!(rig.result(listing), json!({}));
    rig.input(Client::close);
    assert!(rig.is_closed && rig.aborted == rig.processes[1..]);
}

#[test]
fn what_a_process_quotes_of_its_variables_is_masked_in_errors() {
    let program = mcp_sansio::host::Program::new("server").env("KEY", "sk-123456");
    let mut rig = Rig::ready_with(Config::from(program).generation(Modern), Modern);
    let ((refused, first), (garbled, second)) = (rig.post(), rig.post());
    rig.tell(&first, first.error(1, "bad key sk-123456"));
    rig.tell(&second, second.result(json!("bad key sk-123456")));
    for call in [refused, garbled] {
        assert!(format!("{:?}", rig.error(call).kind()).contains("bad key ***"));
    }
}
