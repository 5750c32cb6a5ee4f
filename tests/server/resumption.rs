//! Resuming the stream of a legacy call.

use mcp_sansio::protocol::Generation::{HttpSse, Legacy, Modern};
use mcp_sansio::server::ServerLimits;

use crate::request::*;
use crate::rig::{Rig, Store};

#[test]
fn only_2025_11_25_is_primed_and_only_legacy_events_have_ids() {
    let rig = Rig::new();
    let rows = [
        (Legacy, NOVEMBER, 3, true),
        (Legacy, JUNE, 2, false),
        (Legacy, MARCH, 2, false),
        (HttpSse, NOVEMBER, 0, false),
        (Modern, MODERN, 0, false),
    ];
    for (generation, version, ids, is_primed) in rows {
        let client = rig.client_as(generation, version, |request| request);
        let stream = client.reader(client.post(work(1)).progress(1).finish());
        assert_eq!(stream.fields("id").len(), ids, "{generation} {version}");
        for stream in [stream, client.listen()] {
            let start =
                format!("id: {}\nretry: 1000\ndata: \n\n", stream.fields("id").first().map_or("", |id| id));
            assert_eq!(stream.text().starts_with(&start), is_primed, "{generation} {version}");
            assert_eq!(stream.fields("data").contains(&String::new()), is_primed, "{generation} {version}");
        }
    }
}

#[test]
fn from_any_cursor_at_any_time_comes_exactly_the_rest() {
    for cursor in 0..3 {
        for steps_before in 0..3 {
            let rig = Rig::new();
            let client = rig.client(Legacy);
            let first = client.post(work(1)).progress(1).progress(2).disconnect();
            client.post(work(2)).progress(9).finish();
            let step = |step| if step == 0 { first.progress(3) } else { first.finish() };
            (0..steps_before).for_each(|it| _ = step(it));
            let rest = client.resume(&first.fields("id")[cursor]);
            (steps_before..2).for_each(|it| _ = step(it));
            assert_eq!(rest.story(), ["1", "2", "3", "#1"][cursor..], "after {steps_before} steps");
            assert!(rest.has_ended());
            assert_eq!(client.resume(rest.fields("id").last().unwrap()).status(), 204);
        }
    }
}

#[test]
fn each_reader_takes_over_from_the_last_and_a_bad_cursor_from_none() {
    let rig = Rig::new();
    let (client, other) = (rig.client(Legacy), rig.client(Legacy));
    let first = client.post(work(1)).progress(1);
    let cursor = &first.fields("id")[1];
    let second = client.resume(cursor);
    first.progress(2);
    let third = client.resume(&second.fields("id")[0]);
    let refused = [other.resume(cursor), client.resume("made-up"), client.resume(&format!("{cursor}0"))];
    assert_eq!(refused.map(|reply| reply.status()), [400; 3]);
    first.finish();
    assert_eq!([first, second, third].map(|reply| reply.story()), [["1"], ["2"], ["#1"]]);
    assert!(first.has_ended() && second.has_ended() && third.has_ended());
}

#[test]
fn what_the_log_has_dropped_is_400_and_never_a_gap() {
    type Row = (fn(&mut ServerLimits), usize, u32, u16);
    let rows: [Row; 6] = [
        (|_| {}, 6000, 299, 200),
        (|_| {}, 6000, 300, 400),
        (|limits| limits.max_session_log = 10_000, 3000, 0, 200),
        (|limits| limits.max_session_log = 10_000, 6000, 0, 400),
        (|limits| limits.max_session_log = 10_000, 20_000, 0, 400),
        (|limits| limits.max_total_log = 10_000, 6000, 0, 400),
    ];
    for (limit, size, wait, status) in rows {
        let rig = Rig::limited(limit);
        let client = rig.client(Legacy);
        let first = client.post(work(1)).progress_of_size(1, size).progress_of_size(2, size);
        assert_eq!(first.story(), ["1", "2"]);
        rig.wait(wait);
        let cursors = first.fields("id");
        assert_eq!(client.resume(&cursors[0]).status(), status, "{size} bytes, {wait} s");
        let rest = client.resume(&cursors[2]);
        first.finish();
        assert_eq!(rest.story(), ["#1"], "{size} bytes, {wait} s");
    }
}

#[test]
fn an_event_that_the_store_loses_ends_a_resumed_stream() {
    let rig = Rig::new();
    let client = rig.client(Legacy);
    let first = client.post(work(1)).progress(1).disconnect();
    let rest = client.resume(&first.fields("id")[0]);
    rig.set_store(Store::Down);
    first.progress(2);
    rig.set_store(Store::Up);
    first.progress(3);
    assert_eq!(rest.story(), ["1"]);
    assert!(rest.has_ended());
    assert_eq!(client.resume(&rest.fields("id")[0]).status(), 400);
}

#[test]
fn an_id_goes_out_only_once_it_is_logged() {
    let rig = Rig::new();
    let running = rig.client(Legacy).post(work(1)).progress(1);
    rig.set_store(Store::Late);
    assert_eq!(running.progress(2).finish().story(), ["1"]);
    rig.set_store(Store::Up);
    assert_eq!(running.story(), ["1", "2", "#1"]);
}
