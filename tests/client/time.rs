//! Timeouts, progress and cancellation.

use crate::rig::*;

#[test]
fn a_timeout_or_a_cancel_tells_the_server_in_its_own_way() {
    for generation in [Modern, Legacy, HttpSse] {
        for naming in ["timed out after 60s", "cancelled"] {
            let mut rig = Rig::ready(generation);
            let (call, sent) = rig.post();
            rig.wait(60 * SECOND - MS);
            rig.assert_running(call);
            match naming {
                "cancelled" => rig.input(|client, now| client.cancel(call, now)),
                _ => rig.wait(MS),
            }
            rig.assert_failed(call, Outcome::Unknown, naming);
            assert_eq!(rig.aborted, [sent.exchange]);
            if generation != Modern {
                let notice = rig.dismiss("notifications/cancelled", 202);
                assert_eq!(notice.message["params"]["requestId"], sent.message["id"]);
            }
            rig.assert_quiet();
            assert_eq!(rig.client.deadline(), None);
        }
    }
}

#[test]
fn a_call_that_gives_up_during_negotiation_did_not_run_and_strands_nobody() {
    let mut rig = Rig::new(URL);
    let hasty = rig.request("ping", json!({}), CallOptions::default().timeout(SECOND));
    let [cancelled, _] = [rig.call(), rig.call()];
    rig.input(|client, now| client.cancel(cancelled, now));
    rig.wait(SECOND);
    rig.assert_failed(hasty, Outcome::NotRun, "server/discover: timed out after 1s");
    rig.assert_failed(cancelled, Outcome::NotRun, "cancelled");
    rig.handshake(Modern);
    assert_eq!(rig.pending(), ["tools/call"]);
}

#[test]
fn only_its_own_progress_keeps_a_call_alive_and_only_for_an_hour() {
    let mut rig = Rig::ready(Modern);
    let [(busy, to_busy), (idle, to_idle)] = [rig.post(), rig.post()];
    rig.head(&to_busy, 200, EVENTS);
    rig.head(&to_idle, 200, EVENTS);
    for round in 0..72 {
        rig.assert_running(busy);
        assert_eq!(rig.done.contains_key(&idle), round >= 2);
        rig.event(&to_busy, to_busy.progress());
        rig.body(&to_idle, ":\n\n");
        rig.event(&to_idle, notification("notifications/message", json!({})));
        rig.wait(50 * SECOND);
    }
    rig.assert_failed(busy, Outcome::Unknown, "3600s");
    assert_eq!(rig.progress, [busy; 72]);
}

#[test]
fn a_users_progress_token_is_replaced_and_the_rest_of_meta_kept() {
    let mut rig = Rig::ready(Legacy);
    rig.request("ping", json!({ "_meta": { "progressToken": "mine", "a": 1 } }), CallOptions::default());
    let ping = rig.take("ping").message;
    assert_eq!(ping["params"], json!({ "_meta": { "progressToken": ping["id"], "a": 1 } }));
}

#[test]
fn a_listen_has_no_deadline_only_while_it_is_acknowledged() {
    let mut rig = Rig::ready(Modern);
    let call = rig.request("subscriptions/listen", json!({}), CallOptions::default().safe_to_repeat());
    let sent = rig.take("subscriptions/listen");
    rig.head(&sent, 200, EVENTS);
    rig.event(&sent, notification("notifications/subscriptions/acknowledged", json!({})));
    assert_eq!(rig.client.deadline(), None);
    rig.wait(7200 * SECOND);
    rig.cut(&sent);
    rig.take("subscriptions/listen");
    rig.wait(60 * SECOND);
    rig.assert_failed(call, Outcome::Unknown, "timed out after 60s");
}
