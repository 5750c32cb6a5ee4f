//! Listings, raw requests and notifications.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use mcp_sansio_blocking::{Error, ErrorKind, Json, json};

use crate::support::{Adapter, Server, assert_says, echo};

on_both_adapters!(
    a_listing_follows_its_cursors,
    a_listing_starts_again_once_if_its_cursor_is_refused,
    a_raw_request_keeps_every_digit,
    params_that_are_no_object_are_not_sent,
    every_listener_gets_every_notification_until_the_close,
);

/// Page `n` has the tool `n` and the cursor `cursors[n]`. Any other cursor gets the first page.
fn list(adapter: Adapter, cursors: &'static [Option<&str>]) -> Result<String, Error> {
    let server = Server::start(move |request, peer| {
        let cursor = request.json["params"]["cursor"].as_str();
        let page = cursors[..cursors.len() - 1].iter().position(|it| *it == cursor).map_or(0, |at| at + 1);
        let result = json!({ "tools": [{ "name": page.to_string() }], "nextCursor": cursors[page] });
        peer.respond("200 OK", &request.answer(result));
    });
    Ok(adapter.client(&server).list_tools()?.into_iter().map(|tool| tool.name).collect())
}

fn a_listing_follows_its_cursors(adapter: Adapter) {
    assert_eq!(list(adapter, &[Some("a"), Some("b"), None]).unwrap(), "012");
    assert_eq!(list(adapter, &[Some(""), Some("b"), None]).unwrap(), "012", "an empty cursor can be real");
    assert_eq!(list(adapter, &[Some("a"), Some("")]).unwrap(), "01", "or it can mean the end");
    assert_says(list(adapter, &[Some("a"), Some("b"), Some("a")]).unwrap_err(), "loop");
}

fn a_listing_starts_again_once_if_its_cursor_is_refused(adapter: Adapter) {
    for refusals in [1, 2] {
        let asked = AtomicU32::new(0);
        let server = Server::start(move |request, peer| {
            let answer = match request.json["params"].get("cursor") {
                None => request.answer(json!({ "tools": [{ "name": "a" }], "nextCursor": "c", "ttlMs": 900_000 })),
                Some(_) if asked.fetch_add(1, Relaxed) == refusals => request.answer(json!({ "tools": [{ "name": "b" }] })),
                Some(_) => json!({ "jsonrpc": "2.0", "id": request.json["id"], "error": { "code": -32602, "message": "stale" } }).to_string(),
            };
            peer.respond("200 OK", &answer);
        });
        assert_eq!(
            adapter.client(&server).list_tools().ok().map(|tools| tools.len()),
            (refusals == 1).then_some(2)
        );
        assert_eq!(server.requests().len(), 5, "the probe, and both pages twice");
    }
}

fn a_raw_request_keeps_every_digit(adapter: Adapter) {
    const NUMBERS: &str = r#""n":[18446744073709551617,0.1000000000000000055,1.0,-0]"#;
    let object = format!("{{{NUMBERS}}}");
    let params: Json = object.parse().unwrap();
    let server = Server::start(move |request, peer| peer.respond("200 OK", &request.answer(&object)));
    assert_eq!(adapter.client(&server).request("x/numbers", &params).unwrap(), params);
    assert_says(&server.requests()[1].body, NUMBERS);
}

fn params_that_are_no_object_are_not_sent(adapter: Adapter) {
    let server = Server::start(echo);
    let error = adapter.client(&server).request("ping", [1]).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::InvalidRequest(_)), "{error}");
    assert!(server.requests().is_empty());
}

fn every_listener_gets_every_notification_until_the_close(adapter: Adapter) {
    let server = Server::start(|request, peer| {
        peer.begin_stream();
        ["first", "second"].into_iter().for_each(|method| peer.notify(method, json!({})));
        peer.event(&request.echo());
    });
    let client = adapter.client(&server);
    let (waiting, late) = (client.notifications(), client.notifications());
    let waiting = std::thread::spawn(|| waiting.collect::<Vec<_>>());
    client.echo().unwrap();
    drop(client);
    for heard in [waiting.join().unwrap(), late.collect()] {
        assert_eq!(heard.iter().map(|it| &*it.method).collect::<Vec<_>>(), ["first", "second"]);
    }
}
