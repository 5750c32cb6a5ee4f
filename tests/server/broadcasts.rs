//! Changes, and the streams that listen for them.

use mcp_sansio::protocol::Change::{Prompts, Resources, Tools};
use mcp_sansio::protocol::Generation::Legacy;
use mcp_sansio::protocol::meta;
use serde_json::json;

use crate::client::GENERATIONS;
use crate::request::*;
use crate::rig::{Reply, Rig, Store};

fn changes(stream: Reply<'_>) -> usize {
    stream.story().iter().filter(|it| *it == "tools").count()
}

#[test]
fn listen_carries_what_is_both_asked_for_and_offered() {
    let rig = Rig::new();
    let stream = rig.send(listen());
    [Prompts, Resources, Tools].into_iter().for_each(|change| rig.broadcast(change));
    assert_eq!(stream.story(), ["subscriptions", "tools"]);
    let messages = stream.messages();
    assert_eq!(messages[0]["params"]["notifications"], json!({ "toolsListChanged": true }));
    assert!(messages.iter().all(|message| message["params"]["_meta"][meta::SUBSCRIPTION_ID] == 9));
}

#[test]
fn listen_needs_a_stream_and_a_filter() {
    let rig = Rig::new();
    assert_eq!(rig.send(listen().with("accept", JSON)).outcome(), (406, -32600));
    assert_eq!(
        rig.send(Request::modern(call(1, "subscriptions/listen", json!({})))).outcome(),
        (200, -32602)
    );
}

#[test]
fn listen_is_acknowledged_only_once_nothing_can_be_missed() {
    let rig = Rig::new();
    rig.set_store(Store::Late);
    let stream = rig.send(listen());
    rig.wait(20);
    assert_eq!(stream.status(), 0);
    stream.serve_one();
    rig.broadcast(Tools);
    assert_eq!(stream.story(), ["subscriptions", "tools"]);
}

#[test]
fn every_generation_hears_and_a_listener_that_falls_behind_is_cut_off_alone() {
    let rig = Rig::limited(|limits| limits.max_unsent_broadcasts = 1000);
    let quick = GENERATIONS.map(|generation| rig.client(generation).listen());
    let slow = GENERATIONS.map(|generation| rig.client(generation).listen().set_reading(false));
    rig.broadcast(Tools);
    assert_eq!(slow.map(Reply::is_cut), [false; 3]);
    (1..30).for_each(|_| rig.broadcast(Tools));
    assert_eq!(slow.map(Reply::is_cut), [true; 3]);
    assert_eq!(quick.map(changes), [30; 3]);
}

#[test]
fn a_newer_get_stream_takes_over_unless_its_cursor_is_bad() {
    let rig = Rig::new();
    let client = rig.client(Legacy);
    let (older, newer) = (client.get(), client.get());
    assert_eq!(client.resume(&format!("{}7", newer.fields("id")[0])).status(), 400);
    rig.broadcast(Tools);
    assert_eq!([older, newer].map(|stream| (changes(stream), stream.has_ended())), [(0, true), (1, false)]);
}

#[test]
fn a_get_stream_opens_only_once_it_has_taken_over() {
    let rig = Rig::new();
    let client = rig.client(Legacy);
    let older = client.get();
    rig.set_store(Store::Late);
    let newer = client.get().serve_one().serve_one();
    rig.broadcast(Tools);
    assert_eq!((older.has_ended(), newer.status()), (false, 0));
    newer.serve_one();
    rig.set_store(Store::Up);
    assert_eq!((older.has_ended(), changes(newer)), (true, 1));
}

#[test]
fn a_get_stream_resumes_with_what_it_missed_while_the_log_has_it() {
    let rig = Rig::new();
    let client = rig.client(Legacy);
    let first = client.get();
    rig.broadcast(Tools);
    let cursor = &first.disconnect().fields("id")[1];
    rig.broadcast(Prompts);
    let second = client.resume(cursor);
    rig.broadcast(Tools);
    assert_eq!(second.story(), ["prompts", "tools"]);
    assert_eq!(rig.client(Legacy).resume(cursor).status(), 400);
    rig.wait(300);
    assert_eq!(client.resume(cursor).status(), 400);
}

#[test]
fn a_get_stream_that_has_missed_too_much_gets_it_in_parts() {
    let rig = Rig::limited(|limits| limits.max_unsent_broadcasts = 1000);
    let client = rig.client(Legacy);
    let (mut stream, mut heard) = (client.get().disconnect(), 0);
    (0..40).for_each(|_| rig.broadcast(Tools));
    for is_last in [false, false, true] {
        stream = client.resume(stream.fields("id").last().unwrap());
        heard += changes(stream);
        assert_eq!(stream.has_ended(), !is_last);
    }
    assert_eq!(heard, 40);
}

#[test]
fn changes_for_others_do_not_keep_a_get_stream_from_resuming() {
    let rig = Rig::new();
    let client = rig.client(Legacy);
    let first = client.get();
    rig.broadcast(Resources);
    rig.wait(400);
    let cursor = first.disconnect().fields("id").pop().unwrap();
    rig.broadcast(Tools);
    assert_eq!(client.resume(&cursor).story(), ["tools"]);
}
