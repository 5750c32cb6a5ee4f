//! Resumption, the optional GET stream, and streams that outlive their results.

use crate::rig::*;

fn broken(generation: Generation) -> (Rig, CallId, Sent) {
    let mut rig = Rig::ready(generation);
    let (call, sent) = rig.post();
    rig.head(&sent, 200, EVENTS);
    rig.body(&sent, "id: 1\nretry: 700\ndata:\n\nid: 2\ndata: {");
    rig.cut(&sent);
    (rig, call, sent)
}

#[test]
fn a_legacy_stream_is_resumed_after_retry_from_its_last_whole_event() {
    let (mut rig, call, post) = broken(Legacy);
    for (cursor, body) in [
        ("1", "id: 3\ndata:\n\n".into()),
        ("3", String::new()),
        ("3", format!("data: {}\n\n", post.result(json!({})))),
    ] {
        assert!((700 * MS..SECOND).contains(&rig.wait_for_request()));
        let get = rig.take("GET");
        assert_eq!([get.header("last-event-id"), get.header("mcp-session-id")], [Some(cursor), Some("s1")]);
        rig.reply(&get, 200, EVENTS, body);
    }
    assert_eq!(rig.result(call), json!({}));
    assert_eq!(rig.client.deadline(), None);
}

#[test]
fn a_modern_stream_is_not_resumed() {
    let (rig, call, _) = broken(Modern);
    rig.assert_failed(call, Outcome::Unknown, "broke");
}

#[test]
fn a_refused_resumption_fails_the_call_and_never_repeats_it() {
    for status in [400, 404, 405] {
        let (mut rig, call, _) = broken(Legacy);
        rig.wait_for_request();
        rig.dismiss("GET", status);
        rig.assert_failed(call, Outcome::Unknown, "could not be resumed");
        rig.assert_quiet();
    }
}

#[test]
fn resumption_gives_up_on_a_server_that_stays_out_of_reach() {
    let (mut rig, call, _) = broken(Legacy);
    for _ in 0..3 {
        rig.wait_for_request();
        let get = rig.take("GET");
        rig.unreachable(&get);
    }
    rig.assert_failed(call, Outcome::Unknown, "cannot connect");
}

#[test]
fn notifications_name_the_call_that_carried_them() {
    let mut rig = Rig::ready(Legacy);
    let (stream, (call, post)) = (rig.stream.clone().unwrap(), rig.post());
    for (to, method) in [(&stream, "a"), (&post, "b")] {
        rig.head(to, 200, EVENTS);
        rig.event(to, notification(method, json!({})));
    }
    assert_eq!(rig.notifications, [(None, "a".into()), (Some(call), "b".into())]);
}

#[test]
fn empty_get_streams_back_off_with_jitter_until_one_carries_a_message() {
    let mut rig = Rig::ready(Legacy);
    let mut get = rig.stream.clone().unwrap();
    let mut pauses = Vec::new();
    for round in 1..=12 {
        rig.reply(&get, 200, EVENTS, "retry: 0\n\n");
        let (pause, least) = (rig.wait_for_request(), (50 * MS * (1 << round)).min(30 * SECOND));
        assert!((least..least * 3 / 2).contains(&pause), "{pause:?} in round {round}");
        pauses.push(pause);
        get = rig.take("GET");
    }
    assert_ne!(pauses[10], pauses[11]);
    rig.reply(&get, 200, EVENTS, format!("id: 9\ndata: {}\n\n", notification("a", json!({}))));
    assert!(rig.wait_for_request() < 100 * MS);
    assert_eq!(rig.take("GET").header("last-event-id"), Some("9"));
}

#[test]
fn a_refused_get_stream_costs_the_session_nothing() {
    for (status, is_retried) in
        [(400, false), (404, false), (405, false), (200, false), (409, true), (503, true)]
    {
        let mut rig = Rig::ready(Legacy);
        rig.status(&rig.stream.clone().unwrap(), status);
        assert_eq!(rig.client.deadline().is_some(), is_retried, "{status}");
        assert_eq!(rig.post().1.header("mcp-session-id"), Some("s1"));
    }
}

#[test]
fn a_404_for_a_get_stream_that_worked_is_a_lost_session() {
    let mut rig = Rig::ready(Legacy);
    rig.reply(&rig.stream.clone().unwrap(), 200, EVENTS, "id: 1\ndata:\n\n");
    rig.wait_for_request();
    rig.dismiss("GET", 404);
    rig.handshake(Legacy);
    let get = rig.stream.unwrap();
    assert_eq!([get.header("mcp-session-id"), get.header("last-event-id")], [Some("s2"), None]);
}

#[test]
fn a_stream_gets_a_moment_to_end_after_its_result() {
    let mut rig = Rig::ready(Modern);
    let [(_, ending), (_, endless)] = [rig.post(), rig.post()];
    for sent in [&ending, &endless] {
        rig.head(sent, 200, EVENTS);
        rig.event(sent, sent.result(json!({})));
    }
    rig.wait(999 * MS);
    rig.end(&ending);
    assert_eq!(rig.aborted, []);
    rig.wait(MS);
    assert_eq!(rig.aborted, [endless.exchange]);
}
