//! The form and the status of an answer.

use mcp_sansio::protocol::Generation::{HttpSse, Legacy, Modern};
use serde_json::json;

use crate::client::GENERATIONS;
use crate::request::*;
use crate::rig::Rig;

#[test]
fn accept_decides_the_form_of_a_quiet_call_and_of_one_with_progress() {
    let rows = [
        (None, JSON, STREAM),
        (Some("*/*"), JSON, STREAM),
        (Some("Text/Event-Stream;q=0.5, application/json;q=0.9"), JSON, STREAM),
        (Some("application/*"), JSON, JSON),
        (Some("*/*, text/event-stream;q=0.0"), JSON, JSON),
        (Some("text/*"), STREAM, STREAM),
        (Some("*/*;q=0, text/event-stream"), STREAM, STREAM),
    ];
    let rig = Rig::new();
    for client in [rig.client(Modern), rig.client(Legacy)] {
        for (accept, quiet, chatty) in rows {
            let send = |message| {
                rig.send(
                    accept.iter().fold(client.request(message), |request, it| request.with("accept", it)),
                )
            };
            let (first, second) = (send(who(1)), send(work(2)).progress(1).finish());
            assert_eq!(
                [first, second].map(|reply| reply.header("content-type")),
                [quiet, chatty],
                "{accept:?}"
            );
            assert_eq!(first.story(), ["#1"]);
            assert_eq!(second.story(), ["1", "#2"][usize::from(chatty == JSON)..]);
            assert!(first.has_ended() && second.has_ended());
        }
        assert_eq!(rig.send(client.request(who(1)).with("accept", "text/html")).outcome(), (406, -32600));
    }
}

#[test]
fn only_a_modern_error_shows_in_the_status() {
    let rig = Rig::new();
    for (code, modern) in [(-32020, 400), (-32021, 400), (-32022, 400), (-32601, 404), (-32602, 200)] {
        for (generation, status) in [(Modern, modern), (Legacy, 200), (HttpSse, 202)] {
            let client = rig.client(generation);
            let reply = client.post(call(1, "fail", json!({ "code": code })));
            assert_eq!((reply.status(), client.heard(reply)), (status, vec![format!("#1 {code}")]));
        }
    }
}

#[test]
fn a_response_gets_202_and_no_body() {
    let rig = Rig::new();
    for client in [rig.client(Legacy), rig.client(HttpSse)] {
        let reply = client.post(json!({ "jsonrpc": "2.0", "id": 1, "result": {} }));
        assert_eq!((reply.status(), &*reply.text()), (202, ""));
    }
}

#[test]
fn ids_are_echoed_exactly() {
    let rig = Rig::new();
    for client in [rig.client(Legacy), rig.client(HttpSse)] {
        for id in ["1.50", "123456789012345678901234567890", r#""\u0061""#, r#""""#] {
            let body = format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"who"}}"#);
            let reply = rig.send(client.request(who(1)).body(body));
            assert!(client.reader(reply).text().contains(&format!(r#""id":{id},"#)), "{id}");
        }
    }
}

#[test]
fn answers_never_cross_even_with_one_id() {
    let rig = Rig::new();
    for client in [rig.client(Modern), rig.client(Legacy)] {
        let (slow, quick) = (client.post(work(5)).progress(1), client.post(work(5)).progress(2));
        quick.finish_with("blue");
        slow.finish_with("red");
        assert_eq!([slow.story(), quick.story()], [["1", "#5"], ["2", "#5"]]);
        assert!(slow.text().contains("red") && quick.text().contains("blue"));
    }
}

#[test]
fn silence_opens_a_stream_and_comments_keep_it_open() {
    for generation in GENERATIONS {
        let rig = Rig::new();
        let client = rig.client(generation);
        let reply = client.post(work(1));
        assert_eq!(reply.status(), if generation == HttpSse { 202 } else { 0 });
        rig.wait(1);
        let stream = client.reader(reply);
        assert_eq!([stream.header("content-type"), stream.header("x-accel-buffering")], [STREAM, "no"]);
        rig.wait(30);
        assert_eq!(stream.fields("").len(), 2, "{generation}");
        assert_eq!(client.heard(reply.finish()), ["#1"]);
    }
}
