//! Notifications, the log level and `_meta`, in every generation.

use crate::rig::*;

#[test]
fn trace_context_travels_on_requests_and_notifications() {
    for kind in every_kind() {
        let mut rig = Rig::of(kind);
        let options = CallOptions::default().meta("traceparent", json!("new"));
        let params = json!({ "_meta": { "traceparent": "old", "baggage": "b" } });
        rig.request("x/ask", params.clone(), options.clone());
        let told = rig.input(|client, now| client.notify("x/tell", object(params), options, now));
        assert_eq!(rig.result(told), json!({}));
        for what in ["x/ask", "x/tell"] {
            let Sent { message, text, .. } = rig.take(what);
            assert_eq!(message["params"]["_meta"]["baggage"], "b");
            assert!(text.contains(r#""traceparent":"new""#) && !text.contains("old"), "{text}");
            assert_eq!(message.get("id").is_some(), what == "x/ask");
        }
    }
}

#[test]
fn a_notification_that_finds_no_room_fails() {
    let mut config = Config::new(URL);
    config.limits.max_message = 2_000;
    let mut rig = Rig::ready_with(config, Modern);
    let params = object(json!({ "text": "x".repeat(1_000) }));
    let mut tell =
        || rig.input(|client, now| client.notify("x/tell", params.clone(), CallOptions::default(), now));
    let [.., queued, refused] = [(); 34].map(|()| tell());
    assert_eq!(rig.result(queued), json!({}));
    rig.assert_failed(refused, Outcome::NotRun, "max_message");
}

#[test]
fn the_log_level_reaches_each_new_process_in_the_way_of_its_generation() {
    let mut rig = Rig::of((Modern, true));
    let set = rig.request("logging/setLevel", json!({ "level": "error" }), CallOptions::default());
    assert_eq!(rig.result(set), json!({}));
    let (_, sent) = rig.post();
    assert_eq!(sent.message["params"]["_meta"]["io.modelcontextprotocol/logLevel"], "error");
    rig.cut(&sent);
    rig.call();
    rig.handshake(Legacy);
    assert_eq!(rig.take("logging/setLevel").message["params"], json!({ "level": "error" }));
    rig.take("tools/call");
}

#[test]
fn a_log_level_that_is_none_does_not_spoil_later_calls() {
    let mut rig = Rig::ready(Modern);
    let call = rig.request("logging/setLevel", json!({ "level": "warn" }), CallOptions::default());
    rig.assert_failed(call, Outcome::NotRun, "no log level");
    assert!(!rig.post().1.text.contains("warn"));
}
