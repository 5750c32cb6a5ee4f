//! The client's end.

use mcp_sansio::client::Client;

use crate::rig::*;

#[test]
fn a_session_is_deleted_and_the_answer_awaited_for_two_seconds_at_most() {
    let treatments: [Treatment; 4] = [
        |rig, to| rig.status(to, 204),
        |rig, to| rig.status(to, 405),
        |rig, to| rig.unreachable(to),
        |rig, _| rig.wait(MS),
    ];
    for treat in treatments {
        let mut rig = Rig::ready(Legacy);
        let (call, _) = rig.post();
        rig.input(Client::close);
        rig.input(Client::close);
        rig.assert_failed(call, Outcome::Unknown, "closed");
        let delete = rig.take("DELETE");
        assert_eq!(delete.header("mcp-session-id"), Some("s1"));
        rig.wait(2 * SECOND - MS);
        assert!(!rig.is_closed);
        treat(&mut rig, &delete);
        assert!(rig.is_closed);
        rig.assert_quiet();
    }
}

#[test]
fn without_a_session_id_closing_is_immediate_and_final() {
    for generation in [Modern, HttpSse] {
        let mut rig = Rig::ready(generation);
        let (_, sent) = rig.post();
        rig.input(Client::close);
        assert!(rig.is_closed && rig.aborted.contains(&sent.exchange));
        let late = rig.call();
        rig.assert_failed(late, Outcome::NotRun, "closed");
        rig.assert_quiet();
    }
}

#[test]
fn a_sessionless_legacy_server_is_told_of_each_call() {
    let mut rig = Rig::new(Config::new(URL).generation(Legacy));
    rig.call();
    rig.serve("initialize", json!({ "protocolVersion": LEGACY }));
    rig.dismiss("notifications/initialized", 202);
    rig.input(Client::close);
    assert_eq!(rig.pending(), ["GET", "tools/call", "notifications/cancelled"]);
}

#[test]
fn a_session_that_is_half_made_is_deleted_too() {
    let mut rig = Rig::new(Config::new(URL).generation(Legacy));
    let (call, initialize) = (rig.call(), rig.take("initialize"));
    rig.head(&initialize, 200, &[("mcp-session-id", "half")]);
    rig.input(Client::close);
    rig.assert_failed(call, Outcome::NotRun, "closed");
    assert_eq!(rig.take("DELETE").header("mcp-session-id"), Some("half"));
}
