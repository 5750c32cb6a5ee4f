//! Updates of single resources.

use mcp_sansio::protocol::Change;
use mcp_sansio::protocol::Generation::Legacy;
use serde_json::{Value, json};

use crate::client::WITH_SESSIONS;
use crate::request::*;
use crate::rig::{Reply, Rig, Store};

fn subscribe(id: i32, uri: &str) -> Value {
    call(id, "resources/subscribe", json!({ "uri": uri }))
}

fn listen_to(uris: &[&str]) -> Request {
    Request::modern(call(
        9,
        "subscriptions/listen",
        json!({ "notifications": { "resourceSubscriptions": uris } }),
    ))
}

fn update_all(rig: &Rig) {
    ["a", "b", "c"].into_iter().for_each(|uri| rig.broadcast(Change::resource(uri)));
}

fn updates(stream: Reply<'_>) -> String {
    stream.messages().iter().filter_map(|message| message["params"]["uri"].as_str()).collect()
}

#[test]
fn a_listener_hears_of_its_own_resources_once() {
    let rig = Rig::new();
    let streams = [&["c", "a", "c"][..], &[]].map(|uris| rig.send(listen_to(uris)));
    update_all(&rig);
    assert_eq!(streams.map(updates), ["ac", ""]);
}

#[test]
fn a_session_hears_from_its_subscription_until_it_unsubscribes() {
    for generation in WITH_SESSIONS {
        let rig = Rig::new();
        let (client, other) = (rig.client(generation), rig.client(generation).listen());
        client.post(subscribe(1, "a"));
        let stream = client.listen();
        client.post(subscribe(2, "b"));
        update_all(&rig);
        client.post(call(3, "resources/unsubscribe", json!({ "uri": "a" })));
        update_all(&rig);
        assert_eq!([stream, other].map(updates), ["abb", ""], "{generation}");
    }
}

#[test]
fn a_resumed_stream_gets_the_updates_that_it_missed() {
    let rig = Rig::new();
    let client = rig.client(Legacy);
    client.post(subscribe(1, "b"));
    let broken = client.get().disconnect();
    update_all(&rig);
    assert_eq!(updates(client.resume(&broken.fields("id")[0])), "b");
}

#[test]
fn subscriptions_are_limited_even_within_a_batch() {
    let rig = Rig::limited(|limits| limits.max_subscriptions = 2);
    assert_eq!(rig.send(listen_to(&["a", "b", "c"])).outcome(), (200, -32602));
    let client = rig.client_as(Legacy, MARCH, |request| request);
    let batch = (1..).zip(["a", "b", "a", "c"]).map(|(id, uri)| subscribe(id, uri)).collect();
    assert_eq!(client.post(batch).story(), ["#4 -32602", "#1", "#2", "#3"]);
    assert_eq!(client.post(subscribe(5, "c")).outcome(), (200, -32602));
}

#[test]
fn subscriptions_that_come_at_once_are_limited_too() {
    let rig = Rig::limited(|limits| limits.max_subscriptions = 1);
    let client = rig.client(Legacy);
    rig.set_store(Store::Late);
    let replies = [subscribe(1, "a"), subscribe(2, "b")].map(|request| client.post(request));
    rig.set_store(Store::Up);
    assert_eq!(replies.map(Reply::outcome), [(200, 0), (200, -32602)]);
}
