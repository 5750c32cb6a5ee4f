//! Batches, which exist only in 2025-03-26.

use mcp_sansio::protocol::Generation::Legacy;
use serde_json::{Value, json};

use crate::client::WITH_SESSIONS;
use crate::request::*;
use crate::rig::Rig;

#[test]
fn a_batch_is_answered_member_by_member_or_refused_whole() {
    let rows: [(_, _, Option<&[&str]>); 8] = [
        (MARCH, json!([who(1), cancel(7), who(2)]), Some(&["#1", "#2"])),
        (MARCH, json!([3, who(1)]), Some(&["#null -32600", "#1"])),
        (MARCH, json!([call(1, "forbid", json!({})), who(2)]), Some(&["#1 -32600", "#2"])),
        (MARCH, json!([hello(MARCH)]), None),
        (MARCH, Value::from_iter((0..101).map(who)), None),
        ("2024-11-05", json!([who(1)]), None),
        (JUNE, json!([who(1)]), None),
        (NOVEMBER, json!([cancel(1)]), None),
    ];
    let rig = Rig::new();
    for generation in WITH_SESSIONS {
        for (version, batch, story) in &rows {
            let client = rig.client_as(generation, version, |request| request);
            let reply = client.post(batch.clone());
            match story {
                Some(story) => assert_eq!(client.heard(reply), *story, "{generation}"),
                None => assert_eq!(reply.outcome(), (400, -32600), "{version}, {generation}"),
            }
        }
    }
    assert_eq!(rig.send(Request::post(json!([who(1)])).with(VERSION, MODERN)).outcome(), (400, -32600));
}

#[test]
fn results_go_out_as_one_array_until_a_member_opens_a_stream() {
    let rig = Rig::new();
    let client = rig.client_as(Legacy, MARCH, |request| request);
    assert!(client.post(json!([who(1)])).json().is_array());
    assert_eq!(client.post(json!([cancel(1), cancel(2)])).status(), 202);
    let reply = client.post(json!([who(1), work(2), work(3)])).progress(1).finish();
    assert!(!reply.has_ended());
    assert_eq!(reply.finish().story(), ["#1", "1", "#2", "#3"]);
    assert!(reply.has_ended());
}

#[test]
fn a_batch_of_bad_members_is_refused_if_no_form_is_acceptable() {
    let rig = Rig::new();
    let client = rig.client_as(Legacy, MARCH, |request| request.with("accept", JSON));
    assert_eq!(rig.send(client.request(json!([3])).with("accept", "text/html")).status(), 406);
}

#[test]
fn a_cancellation_after_the_last_answer_of_its_batch_stops_one_member_of_another() {
    let rig = Rig::new();
    for generation in WITH_SESSIONS {
        let client = rig.client_as(generation, MARCH, |request| request);
        let running = client.post(json!([work(1), work(2)]));
        client.post(json!([call(3, "ping", json!({})), cancel(1)]));
        assert_eq!(running.running(), 1, "{generation}");
        assert_eq!(client.heard(running.finish()).last().unwrap(), "#2");
    }
}
