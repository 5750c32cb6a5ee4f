//! What stops a call, in each generation.

use mcp_sansio::protocol::Generation::{HttpSse, Legacy, Modern};

use crate::client::WITH_SESSIONS;
use crate::request::*;
use crate::rig::{Rig, Store};

#[test]
fn a_closed_connection_cancels_only_a_modern_call() {
    let rig = Rig::new();
    for (generation, running) in [(Modern, 0), (Legacy, 1), (HttpSse, 1)] {
        let client = rig.client(generation);
        for call in [client.post(work(1)), client.post(work(2)).progress(1)] {
            assert_eq!(call.disconnect().running(), running, "{generation}");
        }
    }
}

#[test]
fn a_legacy_message_outlives_its_connection_while_the_store_is_late() {
    for generation in WITH_SESSIONS {
        let rig = Rig::new();
        let client = rig.client(generation);
        let earlier = client.post(work(1));
        rig.set_store(Store::Late);
        let later = client.post(work(2)).disconnect();
        client.post(cancel(1)).disconnect();
        rig.set_store(Store::Up);
        assert_eq!([earlier.running(), later.running()], [0, 1], "{generation}");
    }
}

#[test]
fn a_notification_cancels_only_that_id_in_its_own_session() {
    let rig = Rig::new();
    for generation in WITH_SESSIONS {
        let client = rig.client(generation);
        let calls = [client.post(work(7)), client.post(work("7")), client.post(work(8)).progress(1)];
        rig.client(generation).post(cancel(7));
        rig.client(Modern).post(cancel(7));
        assert_eq!(calls.map(|call| call.running()), [1, 1, 1]);
        client.post(cancel(7));
        client.post(cancel(8));
        assert_eq!(calls.map(|call| call.running()), [0, 1, 0]);
        assert!(calls[0].has_ended() && calls[2].has_ended() && calls[0].story().is_empty());
        assert_eq!(client.heard(calls[2]), ["1"], "a cancelled call has no answer");
    }
}

#[test]
fn a_call_hears_its_cancellation_while_its_own_events_wait_for_the_store() {
    let rig = Rig::new();
    for generation in WITH_SESSIONS {
        rig.set_store(Store::Up);
        let client = rig.client(generation);
        let call = client.post(work(1));
        rig.set_store(Store::Late);
        call.progress(1);
        client.post(cancel(1)).serve_one().serve_one();
        assert_eq!(call.running(), 0, "{generation}");
    }
}

#[test]
fn cancelling_ends_a_resumed_stream() {
    let rig = Rig::new();
    let client = rig.client(Legacy);
    let call = client.post(work(1)).progress(1).disconnect();
    let rest = client.resume(&call.fields("id")[1]);
    client.post(cancel(1));
    assert!(rest.has_ended() && rest.story().is_empty());
}
