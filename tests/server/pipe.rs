//! The stdio transport, on which both eras share one stream of lines.

use mcp_sansio::protocol::Change;
use mcp_sansio::server::{Principal, ServerConfig, Shutdown};
use serde_json::{Value, json};

use crate::request::*;
use crate::rig::Rig;

fn listen_for_tools(id: i32) -> Value {
    in_modern_era(call(id, "subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } })))
}

#[test]
fn calls_of_both_eras_report_and_are_cancelled_without_a_word() {
    let rig = Rig::new();
    let (_, send) = rig.pipe();
    for message in [work(1), in_modern_era(work(1))] {
        assert_eq!(send(&message).progress(1).finish().story(), ["1", "#1"]);
        let running = send(&message);
        rig.wait(20);
        assert_eq!([send(&cancel(1)).text(), running.text()], ["", ""]);
        assert_eq!((running.running(), running.has_ended()), (0, true));
    }
}

#[test]
fn changes_go_to_each_listen_and_to_a_client_that_has_initialized() {
    let rig = Rig::new();
    let (channel, send) = rig.pipe();
    let (cancelled, kept) = (send(&listen_for_tools(1)), send(&listen_for_tools(2)));
    rig.broadcast(Change::Tools);
    send(&cancel(1));
    send(&hello(JUNE));
    rig.broadcast(Change::Tools);
    rig.shut_down(Shutdown::Draining);
    assert_eq!(channel.story(), ["tools"]);
    assert_eq!(cancelled.story(), ["subscriptions", "tools"]);
    assert_eq!(kept.story(), ["subscriptions", "tools", "tools", "#2", "cancelled"]);
}

#[test]
fn a_listen_that_falls_behind_is_ended_and_the_pipe_goes_on() {
    let rig = Rig::limited(|limits| limits.max_unsent_broadcasts = 1);
    let (_, send) = rig.pipe();
    let slow = send(&listen_for_tools(1)).set_reading(false);
    (0..3).for_each(|_| rig.broadcast(Change::Tools));
    assert_eq!(slow.set_reading(true).story(), ["subscriptions", "tools", "#1", "cancelled"]);
    assert_eq!(send(&who(2)).story(), ["#2"]);
}

#[test]
fn of_the_lines_that_cannot_be_read_only_a_request_is_answered() {
    let rig = Rig::limited(|limits| (limits.max_body, limits.max_depth) = (200, 3));
    let (_, send) = rig.pipe();
    for junk in
        ["starting up", "{", "[]", r#"{"id":1,"level":"info"}"#, r#"{"jsonrpc":"2.0","id":1,"result":5}"#]
    {
        assert_eq!(send(&junk).text(), "", "{junk}");
    }
    assert_eq!(send(&call(1, "who", json!([]))).story(), ["#1 -32600"]);
    assert_eq!(send(&call(1, "who", json!({ "a": [[[]]] }))).story(), ["#1 -32700"]);
    assert_eq!(send(&call(1, "who", json!({ "a": "x".repeat(200) }))).story(), ["#1 -32600"]);
}

#[test]
fn a_round_does_not_wait_for_an_answer_that_cannot_come() {
    let rig = Rig::limited(|limits| limits.max_body = 300);
    let (_, send) = rig.pipe();
    send(&hello(JUNE));
    let [answered, overlong, left] = [1, 2, 3].map(|id| send(&interview(id, json!([[form("a")]]))));
    send(&answer(&answered.last(), "yes"));
    send(&answer(&overlong.last(), &"x".repeat(300)));
    rig.shut_down(Shutdown::Draining);
    rig.wait(1);
    assert_eq!(answered.story(), ["create", "#1"]);
    assert_eq!(overlong.story(), ["create", "#2 -32603"]);
    assert_eq!(left.story(), ["create", "cancelled", "#3 -32603"]);
}

#[test]
fn a_pipe_needs_no_credentials_and_has_no_scopes() {
    let rig = Rig::with(ServerConfig::new().bearer_token("secret", Principal::new("ana")));
    let (_, send) = rig.pipe();
    assert_eq!(send(&who(1)).story(), ["#1"]);
    assert_eq!(send(&call(2, "who", json!({ "scope": "admin" }))).story(), ["#2 -32600"]);
}

#[test]
fn each_request_of_a_batch_that_is_refused_is_answered() {
    let rig = Rig::limited(|limits| limits.max_batch = 3);
    let (_, send) = rig.pipe();
    let (few, many) = (json!([who(1), cancel(9), who(2)]), Value::from_iter((1..=4).map(who)));
    assert_eq!(send(&few).story(), ["#1", "#2"]);
    assert_eq!(send(&many).story(), ["#1 -32600", "#2 -32600", "#3 -32600", "#4 -32600"]);
    send(&hello(JUNE));
    assert_eq!(send(&few).story(), ["#1 -32600", "#2 -32600"]);
    assert_eq!(send(&json!([cancel(9)])).text(), "");
}

#[test]
fn a_call_and_a_listen_that_are_cut_off_are_told() {
    let rig = Rig::new();
    let (_, send) = rig.pipe();
    let (call, listen) = (send(&work(1)), send(&listen_for_tools(2)));
    rig.shut_down(Shutdown::Now);
    assert_eq!([call.story(), listen.story()].concat(), ["#1 -32603", "subscriptions", "#2", "cancelled"]);
}
