//! Requests that wait for a token: their clocks, and their ends.

use mcp_sansio_blocking::{CredentialStore, ErrorKind, Generation, MemoryCredentials, Outcome};

use crate::support::assert_says;
use crate::support::issuer::Issuer;
use crate::support::rig::{Rig, SERVER};
use crate::support::site::GENERATIONS;

#[test]
fn a_calls_clock_stands_still_while_a_person_signs_in_and_runs_afterwards() {
    for (generation, is_first) in GENERATIONS.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let mut rig = if is_first { Rig::new(generation) } else { Rig::signed_in(generation) };
        rig.revoke_all();
        rig.set_away(true);
        let call = rig.begin("hang");
        rig.pass(500);
        rig.set_away(false);
        rig.pass(59);
        assert!(rig.outcome(call).is_none());
        assert_eq!(rig.ran, ["hang"]);
        rig.pass(2);
        assert!(matches!(rig.outcome(call).unwrap().unwrap_err().kind(), ErrorKind::Timeout(_)));
    }
}

#[test]
fn a_person_who_never_comes_fails_the_call() {
    let mut rig = Rig::new(Generation::Modern);
    rig.set_away(true);
    let call = rig.begin("mcp");
    rig.pass(601);
    let error = rig.outcome(call).unwrap().unwrap_err();
    assert_says(&error, "nobody was signed in: it timed out");
    assert_eq!((error.outcome(), rig.is_signing_in()), (Outcome::NotRun, false));
}

#[test]
fn a_step_up_stops_no_clock_of_a_call_that_does_not_wait_for_it() {
    let mut rig = Rig::signed_in(Generation::Legacy);
    rig.set_away(true);
    rig.begin("write");
    rig.pass(1);
    // The session is lost, and the next handshake hangs.
    rig.is_slow = true;
    rig.end(rig.streams[0]);
    rig.now = rig.now + std::time::Duration::from_secs(1);
    rig.client.handle_timeout(rig.now);
    let Some(mcp_sansio::client::Output::Send { exchange, .. }) = rig.client.poll() else { panic!("no GET") };
    let gone = mcp_sansio::http::Response::builder().status(404).body(()).unwrap();
    rig.client.handle_head(exchange, gone.into_parts().0, rig.now);
    rig.end(exchange);
    let queued = rig.begin("mcp");
    rig.pass(61);
    assert!(matches!(rig.outcome(queued).unwrap().unwrap_err().kind(), ErrorKind::Timeout(_)));
    assert!(rig.is_signing_in());
}

#[test]
fn a_cancel_or_a_close_at_any_step_ends_the_call_once_and_loses_no_token() {
    let starts: [fn(&mut Rig); 3] = [|_| {}, |rig| rig.revoke_access(), |rig| rig.revoke_all()];
    for (generation, is_close) in GENERATIONS.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        for (start, steps) in (0..3).flat_map(|start| (0..24).map(move |steps| (start, steps))) {
            let (store, issuer) = (MemoryCredentials::default(), Issuer::new("https://login.test"));
            let make = || Rig::with(generation, &issuer, |oauth| oauth.store(store.clone()));
            let mut rig = make();
            if start > 0 {
                rig.call("mcp").unwrap();
            }
            starts[start](&mut rig);
            let call = rig.begin("write");
            (0..steps).for_each(|_| _ = rig.step());
            if is_close {
                rig.client.close(rig.now)
            } else {
                rig.client.cancel(call, rig.now)
            }
            let outcome = rig.outcome(call).unwrap();
            let runs = rig.ran.iter().filter(|tool| *tool == "write").count();
            assert!(runs <= usize::from(!outcome.is_err_and(|error| error.outcome() == Outcome::NotRun)));
            assert_eq!((rig.is_closed, rig.is_signing_in()), (is_close, false));

            let sign_ins = issuer.count("authorize");
            if is_close { make() } else { rig }.call("mcp").unwrap();
            assert!(start != 1 || issuer.count("authorize") == sign_ins, "{generation} after {steps}");
            assert!(store.load().unwrap().has(SERVER));
        }
    }
}

#[test]
fn a_sign_in_ends_with_the_last_call_that_waits_for_it() {
    let mut rig = Rig::new(Generation::Modern);
    rig.set_away(true);
    for (call, is_wanted) in [(rig.begin("mcp"), true), (rig.begin("mcp"), false)] {
        assert!(rig.is_signing_in());
        rig.client.cancel(call, rig.now);
        assert_eq!(rig.is_signing_in(), is_wanted);
    }
}

#[test]
fn closing_does_not_wait_for_a_sign_in() {
    let mut rig = Rig::signed_in(Generation::Legacy);
    rig.revoke_all();
    rig.set_away(true);
    rig.begin("mcp");
    assert!(rig.is_signing_in());
    rig.client.close(rig.now);
    assert_eq!((rig.is_signing_in(), rig.is_closed), (false, true));
}

#[test]
fn a_call_that_waits_for_a_token_outlives_its_http_sse_stream() {
    let mut rig = Rig::signed_in(Generation::HttpSse);
    rig.pass(3601);
    let call = rig.begin("mcp");
    rig.end(rig.streams[0]);
    rig.outcome(call).unwrap().unwrap();
    assert_eq!(rig.ran, ["mcp"]);
}

#[test]
fn the_answer_to_a_servers_question_is_worth_a_sign_in() {
    let mut rig = Rig::signed_in(Generation::Legacy);
    let call = rig.begin("hang");
    rig.settle();
    rig.revoke_all();
    rig.set_away(true);
    rig.say(rig.streams[1], "data: {\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\n\n");
    rig.pass(300);
    rig.set_away(false);
    assert!(rig.outcome(call).is_none());
    assert_eq!(rig.ran, ["hang", "answer"]);
    rig.pass(61);
    assert!(rig.outcome(call).is_some());
}

#[test]
fn a_stream_is_resumed_with_a_new_token_and_its_call_is_not_sent_again() {
    let mut rig = Rig::signed_in(Generation::Legacy);
    rig.begin("hang");
    rig.settle();
    rig.revoke_access();
    rig.say(rig.streams[1], "id: 1\ndata:\n\n");
    rig.end(rig.streams[1]);
    rig.pass(5);
    assert_eq!((rig.streams.len(), rig.issuer.count("refresh_token")), (3, 1));
    assert_eq!(rig.ran, ["hang"]);
}

#[test]
fn the_get_stream_outlasts_an_outage_of_the_issuer() {
    let mut rig = Rig::signed_in(Generation::Legacy);
    rig.revoke_access();
    rig.issuer.state().is_down = true;
    rig.end(rig.streams[0]);
    rig.pass(100);
    assert_eq!(rig.streams.len(), 1);
    rig.issuer.state().is_down = false;
    rig.pass(60);
    assert_eq!(rig.streams.len(), 2);
}

#[test]
fn the_get_stream_opens_no_browser_and_comes_back_with_the_next_call() {
    let mut rig = Rig::signed_in(Generation::Legacy);
    rig.revoke_all();
    rig.end(rig.streams[0]);
    rig.pass(100);
    assert_eq!((rig.streams.len(), rig.issuer.count("authorize")), (1, 1));
    rig.call("mcp").unwrap();
    assert_eq!((rig.streams.len(), rig.issuer.count("register")), (2, 1));
}
