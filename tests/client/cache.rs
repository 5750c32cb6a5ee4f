//! Results that a modern server lets the client keep.

use mcp_sansio::http::HeaderMap;

use crate::rig::*;

const READ: &str = "resources/read";

fn keep(rig: &mut Rig, uri: &str, millis: i64) {
    rig.request(READ, json!({ "uri": uri }), CallOptions::default().fresh());
    rig.answer(READ, json!({ "ttlMs": millis }));
}

fn is_kept_for(rig: &mut Rig, uri: &str, options: CallOptions) -> bool {
    let call = rig.request(READ, json!({ "uri": uri }), options);
    let is_kept = rig.done.contains_key(&call);
    assert_eq!(rig.sent.pop_front().is_none(), is_kept);
    is_kept
}

fn is_kept(rig: &mut Rig, uri: &str) -> bool {
    is_kept_for(rig, uri, CallOptions::default())
}

fn announce(rig: &mut Rig, method: &str, uri: &str) {
    let (_, sent) = rig.post();
    rig.tell(&sent, notification(method, json!({ "uri": uri })));
}

#[test]
fn a_modern_result_is_kept_for_its_life_which_a_hit_does_not_lengthen() {
    for kind in every_kind() {
        let mut rig = Rig::of(kind);
        [("a:", 1000), ("zero:", 0), ("less:", -1)]
            .into_iter()
            .for_each(|(uri, life)| keep(&mut rig, uri, life));
        rig.wait(999 * MS);
        assert_eq!(
            ["a:", "zero:", "less:"].map(|uri| is_kept(&mut rig, uri)),
            [kind.0 == Modern, false, false]
        );
        rig.wait(MS);
        assert!(!is_kept(&mut rig, "a:"));
    }
}

#[test]
fn a_call_that_may_get_another_result_goes_past_it_both_ways() {
    let headers = HeaderMap::from_iter([("authorization".parse().unwrap(), "other".parse().unwrap())]);
    let plain = CallOptions::default;
    for options in [plain().headers(headers), plain().meta("tenant", json!(2))] {
        let mut rig = Rig::ready(Modern);
        rig.request(READ, json!({ "uri": "a:" }), options.clone());
        rig.answer(READ, json!({ "ttlMs": 9000 }));
        assert!(!is_kept(&mut rig, "a:"));
        keep(&mut rig, "a:", 9000);
        assert!(!is_kept_for(&mut rig, "a:", options));
        assert!(is_kept_for(&mut rig, "a:", plain().meta("traceparent", json!("00-1-2-01"))));
    }
}

#[test]
fn a_result_that_needed_input_is_not_kept() {
    let mut rig = Rig::ready(Modern);
    rig.request(READ, json!({ "uri": "a:" }), CallOptions::default());
    rig.answer(READ, json!({ "resultType": "input_required", "requestState": "s", "ttlMs": 9000 }));
    rig.wait_for_request();
    rig.answer(READ, json!({ "ttlMs": 9000 }));
    assert!(!is_kept(&mut rig, "a:"));
}

#[test]
fn a_change_drops_the_resource_its_parts_and_what_it_is_a_part_of() {
    const URIS: [&str; 4] = ["a:/b", "a:/b/c", "a:/b/c/d", "a:/b/e"];
    for (method, left) in [
        ("notifications/resources/updated", [false, false, false, true]),
        ("notifications/resources/list_changed", [false; 4]),
        ("notifications/tools/list_changed", [true; 4]),
    ] {
        let mut rig = Rig::ready(Modern);
        URIS.into_iter().for_each(|uri| keep(&mut rig, uri, 9000));
        announce(&mut rig, method, "a:/b/c");
        assert_eq!(URIS.map(|uri| is_kept(&mut rig, uri)), left, "{method}");
    }
}

#[test]
fn a_result_that_a_change_overtook_is_not_kept_and_neither_is_an_older_one() {
    for changed in ["a:", "other:"] {
        let mut rig = Rig::ready(Modern);
        keep(&mut rig, "a:", 9000);
        rig.request(READ, json!({ "uri": "a:" }), CallOptions::default().fresh());
        let slow = rig.take(READ);
        announce(&mut rig, "notifications/resources/updated", changed);
        rig.tell(&slow, slow.result(json!({ "ttlMs": 9000 })));
        assert!(!is_kept(&mut rig, "a:"), "{changed}");
    }
}

#[test]
fn what_expires_soonest_makes_room() {
    let mut config = Config::new(URL);
    config.limits.max_cache = 1200;
    let mut rig = Rig::ready_with(config, Modern);
    let lives = [("a:", 9000), ("b:", 1000), ("c:", 5000), (&*"d".repeat(1200), 9999)];
    lives.into_iter().for_each(|(uri, life)| keep(&mut rig, uri, life));
    assert_eq!(lives.map(|(uri, _)| is_kept(&mut rig, uri)), [true, false, true, false]);
}

#[test]
fn a_new_server_starts_with_nothing_kept() {
    let mut rig = Rig::of((Modern, true));
    keep(&mut rig, "a:", 9000);
    let (_, sent) = rig.post();
    rig.cut(&sent);
    rig.request(READ, json!({ "uri": "a:" }), CallOptions::default());
    rig.handshake(Modern);
    assert_eq!(rig.pending(), [READ]);
}
