//! The phases of a shutdown.

use mcp_sansio::server::Shutdown;

use crate::client::GENERATIONS;
use crate::request::*;
use crate::rig::{Reply, Rig};

#[test]
fn running_calls_finish_and_nothing_new_starts() {
    let rig = Rig::new();
    let clients = GENERATIONS.map(|generation| rig.client(generation));
    let streams = clients.each_ref().map(|client| client.listen());
    let calls = clients.each_ref().map(|client| client.post(work(1)).progress(1));
    let resumed = clients[1].resume(&calls[1].fields("id")[0]);

    rig.shut_down(Shutdown::Draining);
    assert_eq!(streams.map(Reply::has_ended), [true, true, false]);
    assert_eq!(streams[0].story(), ["subscriptions", "#9"]);
    assert_eq!(clients.each_ref().map(|client| client.post(who(2)).status()), [503; 3]);
    assert_eq!(rig.send(Request::new("GET", "/sse")).status(), 503);
    let [modern, _, sse] = calls.map(Reply::finish);
    assert_eq!([modern.story(), resumed.story(), clients[2].heard(sse)], [["1", "#1"]; 3]);

    rig.shut_down(Shutdown::Drained);
    assert!(streams[2].has_ended());
}

#[test]
fn when_the_time_is_up_everything_is_cut_off() {
    for generation in GENERATIONS {
        let rig = Rig::new();
        let client = rig.client(generation);
        let (stream, call, unread) =
            (client.listen(), client.post(work(1)), rig.send(client.bodiless("POST")));
        rig.shut_down(Shutdown::Now);
        assert!(stream.is_cut() && call.is_cut() && unread.is_cut(), "{generation}");
        assert_eq!(call.running(), 0);
    }
}
