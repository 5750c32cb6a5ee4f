//! One subscription, whatever the server's generation and whatever becomes of it.

use mcp_sansio::client::Client;

use crate::rig::*;

const TOOLS_CHANGED: &str = "notifications/tools/list_changed";
const UPDATED: &str = "notifications/resources/updated";

fn both() -> [Change; 2] {
    [Change::Tools, Change::resource("a:/b")]
}

/// Puts a subscription to `both` in place, and returns what its changes come on.
#[track_caller]
fn grant(rig: &mut Rig, kind: Kind) -> Sent {
    if kind.0 == Modern {
        let listen = rig.take("subscriptions/listen");
        let granted = json!({ "notifications": listen.message["params"]["notifications"] });
        rig.tell(&listen, listen.on_listen("notifications/subscriptions/acknowledged", granted));
        return listen;
    }
    assert_eq!(rig.answer("resources/subscribe", json!({})).message["params"]["uri"], "a:/b");
    let stream = rig.stream.clone().unwrap();
    rig.head(&stream, 200, EVENTS);
    stream
}

fn live(kind: Kind) -> (Rig, CallId, Sent) {
    let mut rig = Rig::of(kind);
    let id = rig.subscribe(&both());
    assert_eq!(rig.updates, []);
    let stream = grant(&mut rig, kind);
    assert_heard(&mut rig, &[(id, r#"live [Tools, Resource("a:/b")]"#)]);
    (rig, id, stream)
}

#[track_caller]
fn assert_heard(rig: &mut Rig, expected: &[(CallId, &str)]) {
    let heard = std::mem::take(&mut rig.updates);
    assert_eq!(Vec::from_iter(heard.iter().map(|(id, text)| (*id, &**text))), expected);
}

const AGAIN: &str = r#"again [Tools, Resource("a:/b")]"#;

#[test]
fn changes_come_until_the_close() {
    for kind in every_kind() {
        let (mut rig, id, stream) = live(kind);
        rig.wait(7200 * SECOND);
        rig.tell(&stream, stream.on_listen(TOOLS_CHANGED, json!({})));
        rig.tell(&stream, stream.on_listen(UPDATED, json!({ "uri": "a:/b/c" })));
        assert_heard(&mut rig, &[(id, "Tools"), (id, r#"Resource("a:/b/c")"#)]);
        rig.input(Client::close);
        rig.assert_failed(id, Outcome::NotRun, "closed");
    }
}

#[test]
fn listens_that_share_stdio_are_told_apart_and_cancelled_by_name() {
    let (mut rig, first, listen) = live((Modern, true));
    let second = rig.subscribe(&both());
    let other = grant(&mut rig, (Modern, true));
    rig.updates.clear();
    rig.tell(&other, other.on_listen(TOOLS_CHANGED, json!({})));
    assert_heard(&mut rig, &[(second, "Tools")]);
    rig.cancel(first);
    assert_eq!(rig.take("notifications/cancelled").message["params"]["requestId"], listen.message["id"]);
}

#[test]
fn the_notification_that_ends_a_listen_comes_before_its_end() {
    for kind in MODERN_KINDS {
        let mut rig = Rig::of(kind);
        let call = rig.request("subscriptions/listen", json!({}), CallOptions::default());
        let listen = rig.take("subscriptions/listen");
        let params = json!({ "requestId": listen.message["id"] });
        rig.tell(&listen, listen.on_listen("notifications/cancelled", params));
        assert_eq!(rig.notifications, [(Some(call), "notifications/cancelled".into())]);
        assert!(rig.log.iter().rfind(|line| !line.starts_with("Abort")).unwrap().starts_with("Done"));
    }
}

#[test]
fn a_question_on_the_stream_of_a_subscription_names_no_call() {
    let (mut rig, _, listen) = live((Modern, false));
    rig.tell(&listen, json!({ "jsonrpc": "2.0", "id": 1, "method": "roots/list" }));
    let asked = rig.log.iter().find(|line| line.starts_with("InputNeeded")).unwrap();
    assert!(asked.contains("call: None"), "{asked}");
}

#[test]
fn only_the_last_subscription_to_a_resource_unsubscribes() {
    for kind in OLDER_KINDS {
        let (mut rig, first, stream) = live(kind);
        let second = rig.subscribe(&both());
        grant(&mut rig, kind);
        rig.updates.clear();
        rig.cancel(first);
        rig.assert_quiet();
        for uri in ["a:/bc", "a:/b"] {
            rig.tell(&stream, notification(UPDATED, json!({ "uri": uri })));
        }
        assert_heard(&mut rig, &[(second, r#"Resource("a:/b")"#)]);
        rig.cancel(second);
        let unsubscribe = rig.take("resources/unsubscribe");

        // Only a subscription that this could undo waits for it.
        rig.subscribe(&[Change::resource("other:")]);
        rig.answer("resources/subscribe", json!({}));
        rig.subscribe(&both());
        rig.wait(SECOND);
        rig.assert_quiet();
        rig.tell(&unsubscribe, unsubscribe.result(json!({})));
        rig.wait_for_request();
        grant(&mut rig, kind);
    }
}

#[test]
fn it_outlasts_its_server_even_if_the_next_is_of_another_generation() {
    let pairs = every_kind().flat_map(|before| every_kind().map(move |after| (before, after)));
    for (before, after) in pairs.filter(|(before, after)| before.1 == after.1) {
        let (mut rig, id, stream) = live(before);
        rig.cut(&stream);
        rig.wait_for_request();
        match (before, after.0) {
            ((Legacy, false), Modern) => drop(rig.dismiss("GET", 405)),
            ((Legacy, false), _) => drop(rig.dismiss("GET", 404)),
            ((Modern, false), Legacy | HttpSse) => drop(rig.dismiss("subscriptions/listen", 400)),
            _ => {}
        }
        rig.wait_for_request();
        if rig.pending() == ["server/discover"] {
            rig.server = None;
            rig.handshake(after.0);
            rig.wait_for_request();
        }
        grant(&mut rig, after);
        assert_heard(&mut rig, &[(id, AGAIN)]);
    }
}

#[test]
fn tries_that_keep_failing_slow_down_and_heed_retry_after() {
    let (mut rig, id, mut listen) = live((Modern, false));
    let pauses = [(); 12].map(|()| {
        rig.tell(&listen, listen.result(json!({})));
        let pause = rig.wait_for_request();
        listen = grant(&mut rig, (Modern, false));
        pause
    });
    assert!(pauses[0] >= 50 * MS && pauses[11] >= 30 * SECOND, "{pauses:?}");
    rig.cut(&listen);
    rig.wait_for_request();
    let listen = rig.take("subscriptions/listen");
    rig.reply(&listen, 429, &[("retry-after", "300")], "");
    assert_eq!(rig.wait_for_request(), 300 * SECOND);
    rig.dismiss("subscriptions/listen", 403);
    rig.assert_failed(id, Outcome::NotRun, "403");
}

#[test]
fn tries_that_bring_changes_do_not_slow_down() {
    let (mut rig, _, mut listen) = live((Modern, false));
    for _ in 0..12 {
        rig.tell(&listen, listen.on_listen(TOOLS_CHANGED, json!({})));
        rig.cut(&listen);
        assert!((50 * MS..150 * MS).contains(&rig.wait_for_request()));
        listen = grant(&mut rig, (Modern, false));
    }
}

#[test]
fn the_listen_that_stands_in_for_raw_subscribes_slows_down_too() {
    let mut rig = Rig::of((Legacy, true));
    rig.request("resources/subscribe", json!({ "uri": "a:" }), CallOptions::default());
    let sent = rig.answer("resources/subscribe", json!({}));
    rig.cut(&sent);
    rig.input(|client, now| client.connect(CallOptions::default(), now));
    let pauses = [(); 12].map(|()| {
        rig.handshake(Modern);
        let listen = rig.take("subscriptions/listen");
        rig.cut(&listen);
        rig.wait_for_request()
    });
    assert!(pauses[11] >= 30 * SECOND, "{pauses:?}");
}

#[test]
fn a_first_try_ends_by_its_timeout_whatever_the_server_does() {
    let servers: [(Generation, Treatment); 4] = [
        (Modern, |_, _| {}),
        (Legacy, |_, _| {}),
        (Legacy, |rig, to| match &*to.what {
            "GET" => rig.status(to, 503),
            _ => rig.tell(to, to.result(json!({}))),
        }),
        (Legacy, |rig, to| match &*to.what {
            "server/discover" | "resources/subscribe" => rig.status(to, 404),
            _ => rig.reply(
                to,
                200,
                &[("mcp-session-id", "s")],
                to.result(json!({ "protocolVersion": LEGACY })),
            ),
        }),
    ];
    for (generation, treat) in servers {
        let mut rig = Rig::ready(generation);
        rig.sent.extend(rig.stream.clone());
        let id = rig.subscribe(&both());
        for _ in 0..60 {
            rig.assert_running(id);
            while let Some(sent) = rig.sent.pop_front() {
                treat(&mut rig, &sent);
            }
            rig.wait(SECOND);
        }
        assert!(matches!(rig.error(id).kind(), ErrorKind::Timeout(_)), "{}", rig.error(id));
        assert_eq!(rig.updates, []);
    }
}

#[test]
fn a_stream_that_holds_back_its_head_counts_as_open_in_every_session() {
    let mut rig = Rig::ready(Legacy);
    let id = rig.subscribe(&[Change::Tools, Change::Prompts]);
    rig.wait(5 * SECOND);
    assert_heard(&mut rig, &[(id, "live [Tools]")]);
    rig.call();
    rig.dismiss("tools/call", 404);
    rig.handshake(Legacy);
    rig.wait(6 * SECOND);
    assert_heard(&mut rig, &[(id, "again [Tools]")]);
}

#[test]
fn a_refusal_ends_a_first_try() {
    let mut rig = Rig::ready(Legacy);
    rig.status(&rig.stream.clone().unwrap(), 405);
    let id = rig.subscribe(&[Change::Tools]);
    rig.assert_failed(id, Outcome::NotRun, "no stream");

    for kind in every_kind() {
        let mut rig = Rig::of(kind);
        let id = rig.subscribe(&both());
        let sent = rig.sent.pop_front().unwrap();
        rig.tell(&sent, sent.error(-32602, "no such resource"));
        rig.assert_failed(id, Outcome::Answered, "no such resource");
    }
}

#[test]
fn a_stream_that_is_opened_again_in_silence_still_tells_of_the_gap() {
    let (mut rig, id, stream) = live((Legacy, false));
    rig.cut(&stream);
    rig.wait_for_request();
    rig.take("GET");
    rig.wait(5 * SECOND);
    assert_heard(&mut rig, &[(id, AGAIN)]);
}

#[test]
fn the_requests_for_many_resources_take_turns() {
    let mut rig = Rig::ready(Legacy);
    let changes = Vec::from_iter((0..100).map(|number| Change::resource(format!("a:{number}"))));
    let id = rig.subscribe(&changes);
    let answer_all = |rig: &mut Rig, method, count: usize| {
        for left in (1..=count).rev() {
            assert_eq!(rig.pending().len(), left.min(32));
            rig.answer(method, json!({}));
            // Together they take longer than one call may.
            rig.wait(if method == "resources/unsubscribe" { SECOND } else { Duration::ZERO });
        }
    };
    answer_all(&mut rig, "resources/subscribe", 100);
    rig.cancel(id);
    // The last to be unsubscribed from is wanted again, by then.
    rig.request("resources/subscribe", json!({ "uri": "a:99" }), CallOptions::default());
    let wanted = rig.sent.pop_back().unwrap();
    rig.tell(&wanted, wanted.result(json!({})));
    answer_all(&mut rig, "resources/unsubscribe", 99);
    rig.assert_quiet();
}
