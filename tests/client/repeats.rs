//! Which requests are sent a second time.

use crate::rig::*;

#[test]
fn a_lost_answer_is_asked_for_again_only_if_that_is_harmless() {
    let plain = CallOptions::default;
    for generation in [Modern, Legacy, HttpSse] {
        for (method, options, sendings) in [
            ("tools/call", plain(), 1),
            ("acme/unknown", plain(), 1),
            ("tools/call", plain().safe_to_repeat(), 2),
            ("resources/read", plain(), 2),
        ] {
            let mut rig = Rig::ready(generation);
            let call = rig.request(method, json!({}), options);
            for _ in 0..sendings {
                let sent = rig.take(method);
                rig.cut(&sent);
            }
            rig.assert_failed(call, Outcome::Unknown, "may have run");
            rig.assert_quiet();
        }
    }
}

#[test]
fn a_repeat_that_never_left_does_not_hide_the_first_sending() {
    let mut rig = Rig::ready(Modern);
    let call = rig.request("tools/call", json!({}), CallOptions::default().safe_to_repeat());
    let first = rig.take("tools/call");
    rig.cut(&first);
    let second = rig.take("tools/call");
    assert_ne!(first.message["id"], second.message["id"]);
    rig.unreachable(&second);
    rig.assert_failed(call, Outcome::Unknown, "cannot connect");
}

fn mismatch(rig: &mut Rig) -> Sent {
    let sent = rig.take("tools/call");
    rig.reply(&sent, 400, JSON, sent.error(-32020, "Header mismatch"));
    sent
}

#[test]
fn calls_refused_for_their_headers_share_one_listing_and_are_repeated_once() {
    let mut rig = Rig::ready(Modern);
    let params = json!({ "name": "echo", "arguments": { "zone": "eu" } });
    let calls = [(); 2].map(|()| rig.request("tools/call", params.clone(), CallOptions::default()));
    calls.iter().for_each(|_| assert_eq!(mismatch(&mut rig).header("mcp-param-zone"), None));
    rig.serve("tools/list", json!({ "tools": [], "nextCursor": "2" }));
    let schema = json!({ "properties": { "zone": { "type": "string", "x-mcp-header": "Zone" } } });
    let page = rig.serve("tools/list", json!({ "tools": [{ "name": "echo", "inputSchema": schema }] }));
    assert_eq!(page.message["params"]["cursor"], "2");
    for call in calls {
        assert_eq!(mismatch(&mut rig).header("mcp-param-zone"), Some("eu"));
        rig.assert_failed(call, Outcome::Answered, "-32020");
    }
    rig.assert_quiet();
}

#[test]
fn if_that_listing_fails_the_refusal_stands() {
    let mut rig = Rig::ready(Modern);
    let call = rig.call();
    mismatch(&mut rig);
    rig.dismiss("tools/list", 500);
    rig.assert_failed(call, Outcome::Answered, "-32020");
    assert_eq!(rig.client.deadline(), None);
}
