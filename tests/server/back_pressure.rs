//! A call's own notifications wait for its reader.

use mcp_sansio::protocol::Generation::{HttpSse, Legacy};

use crate::client::GENERATIONS;
use crate::request::*;
use crate::rig::{Reply, Rig, Store};

/// Reports progress for as long as the exchange takes it, and returns the story that its reader is owed.
fn flood(call: Reply<'_>) -> Vec<String> {
    let steps = (1..=300).take_while(|_| call.wants_messages());
    let story: Vec<_> = steps.map(|step| (call.progress_of_size(step, 10_000), step.to_string()).1).collect();
    assert!((1..300).contains(&story.len()), "{} notifications were taken", story.len());
    story
}

#[test]
fn a_slow_reader_holds_its_call_back_and_loses_nothing() {
    for generation in GENERATIONS {
        let rig = Rig::new();
        let client = rig.client(generation);
        let call = client.post(work(1));
        let reader = client.reader(call).set_reading(false);
        let story = flood(call);
        rig.wait(30);
        assert!(!call.wants_messages(), "{generation}");
        reader.set_reading(true);
        assert!(call.wants_messages(), "{generation}");
        assert_eq!(client.heard(call), story);
    }
}

#[test]
fn a_resumed_reader_holds_the_call_back_until_it_reads_leaves_or_is_given_up() {
    let releases: [fn(&Rig, Reply<'_>); 3] = [
        |_, reader| _ = reader.set_reading(true),
        |_, reader| _ = reader.disconnect(),
        |rig, _| rig.wait(135),
    ];
    for release in releases {
        let rig = Rig::new();
        let client = rig.client(Legacy);
        let call = client.post(work(1)).progress(0).disconnect();
        let reader = client.resume(&call.fields("id")[1]).set_reading(false);
        let story = flood(call);
        release(&rig, reader);
        assert!(call.wants_messages());
        assert_eq!(client.resume(&call.fields("id")[1]).story(), story);
    }
}

#[test]
fn a_stalled_stream_that_is_taken_over_holds_nobody_back() {
    let rig = Rig::new();
    let client = rig.client(Legacy);
    let call = client.post(work(1)).progress(0).set_reading(false);
    let story = flood(call);
    assert_eq!(client.resume(&call.fields("id")[1]).story(), story);
    assert!(call.wants_messages());
}

#[test]
fn a_reader_that_leaves_before_the_store_has_answered_holds_nobody_back() {
    let rig = Rig::new();
    let client = rig.client(Legacy);
    let call = client.post(work(1)).progress(0).disconnect();
    rig.set_store(Store::Late);
    client.resume(&call.fields("id")[1]).serve_one().disconnect();
    rig.set_store(Store::Up);
    assert!(call.progress_of_size(1, 200_000).wants_messages());
}

#[test]
fn a_late_store_holds_a_call_back() {
    let rig = Rig::new();
    let call = rig.client(Legacy).post(work(1));
    rig.set_store(Store::Late);
    let story = flood(call);
    rig.set_store(Store::Up);
    assert_eq!(call.story(), story);
}

#[test]
fn a_result_is_never_dropped_for_its_size() {
    let text = "x".repeat(100_000);
    for generation in GENERATIONS {
        let rig = Rig::limited(|limits| {
            (limits.max_session_log, limits.max_unsent_broadcasts, limits.max_unsent_answers) =
                (999, 999, 999);
        });
        let client = rig.client(generation);
        let call = client.post(work(1)).progress(1);
        let reader = client.reader(call).set_reading(false);
        call.finish_with(&text);
        assert!(reader.set_reading(true).text().contains(&text), "{generation}");
    }
}

#[test]
fn an_http_sse_reader_that_is_far_behind_loses_no_answer_but_gets_no_new_call() {
    let rig = Rig::limited(|limits| limits.max_unsent_answers = 999);
    let client = rig.client(HttpSse);
    let calls = [1, 2, 3].map(|id| client.post(work(id)));
    let reader = client.reader(calls[0]).set_reading(false);
    for call in calls {
        call.finish_with(&"x".repeat(1000));
    }
    assert_eq!(client.post(work(4)).status(), 503);
    assert_eq!(reader.set_reading(true).text().matches(&"x".repeat(1000)).count(), 3);
    assert_eq!(client.post(work(5)).status(), 202);
}
