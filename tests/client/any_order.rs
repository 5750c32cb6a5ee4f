//! What holds whatever the user, the server and the clock do, in whatever order.

use mcp_sansio::client::Client;
use proptest::prelude::*;

use crate::rig::*;

const METHODS: [&str; 6] =
    ["tools/call", "tools/call", "tools/list", "resources/subscribe", "subscriptions/listen", "initialize"];

/// What a server that works would do.
fn oblige(rig: &mut Rig, to: &Sent) {
    let result = json!({ "supportedVersions": [MODERN], "protocolVersion": LEGACY });
    match &*to.what {
        _ if !rig.processes.is_empty() => rig.tell(to, to.result(result)),
        "GET" => {
            rig.head(to, 200, EVENTS);
            rig.body(to, "event: endpoint\ndata: /in\n\n");
        }
        _ => rig.reply(to, 200, &[("mcp-session-id", "s")], to.result(result)),
    }
}

const TREATMENTS: &[Treatment] = &[
    oblige,
    oblige,
    oblige,
    oblige,
    |rig, to| rig.input(|client, now| client.handle_sent(to.exchange, now)),
    |rig, to| rig.status(to, 202),
    |rig, to| rig.status(to, 404),
    |rig, to| rig.status(to, 405),
    |rig, to| rig.head(to, 500, JSON),
    |rig, to| rig.head(to, 100, &[]),
    |rig, to| rig.head(to, 307, &[("location", "/on")]),
    |rig, to| rig.reply(to, 400, JSON, to.error(-32020, "")),
    |rig, to| rig.reply(to, 400, JSON, to.unsupported(&[MODERN, LEGACY])),
    |rig, to| rig.body(to, "{\"jsonrpc\""),
    |rig, to| rig.end(to),
    |rig, to| rig.cut(to),
    |rig, to| rig.unreachable(to),
];

/// Events that may come on any stream, about any request.
const EVENT_TEXTS: &[fn(&Sent) -> String] = &[
    |about| format!("data: {}\n\n", about.result(json!({ "protocolVersion": LEGACY }))),
    |about| format!("data: {}\n\n", about.result(json!(1))),
    |about| format!("id: 1\ndata: {}\n\n", about.progress()),
    |about| format!("data: {}\n\n", about.on_listen("notifications/subscriptions/acknowledged", json!({}))),
    |_| format!("data: {}\n\n", json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" })),
    |about| {
        format!("data: {}\n\n", about.result(json!({ "resultType": "input_required", "requestState": "s" })))
    },
    |about| {
        let asked = json!({ "a": { "method": "roots/list" }, "b": { "method": "roots/list" } });
        format!(
            "data: {}\n\n",
            about.result(json!({ "resultType": "input_required", "inputRequests": asked }))
        )
    },
    |about| format!("data: {}\n\n", about.result(json!({ "ttlMs": 5000 }))),
    |_| format!("data: {}\n\n", json!({ "jsonrpc": "2.0", "id": 1, "method": "roots/list" })),
    |about| {
        format!(
            "data: {}\n\n",
            notification("notifications/cancelled", json!({ "requestId": about.message["id"] }))
        )
    },
    |_| format!("data: {}\n\n", notification("notifications/cancelled", json!({ "requestId": 1 }))),
    |_| format!("data: {}\n\n", notification("notifications/resources/updated", json!({ "uri": "a:" }))),
    |_| "id: 2\nretry: 10\ndata:\n\n".into(),
    |_| format!("data: {:2000}", ""),
];

fn play(
    (kind, is_ready): (Kind, bool),
    steps: &[(u8, usize, usize, usize)],
) -> Result<Vec<String>, TestCaseError> {
    let mut config = config_for(kind);
    (config.limits.max_message, config.limits.max_calls) = (900, 6);
    let mut rig = if is_ready { Rig::ready_with(config, kind.0) } else { Rig::new(config) };
    rig.sent.extend(rig.stream.clone());
    rig.done.clear();
    let mut calls = Vec::new();
    for &(step, a, b, c) in steps {
        let open: Vec<_> =
            rig.sent.iter().filter(|sent| rig.client.is_open(sent.exchange)).cloned().collect();
        let pick = |n: usize| &open[n % open.len()];
        match step {
            0 if a % 4 == 0 => rig.input(Client::close),
            1..4 if !calls.is_empty() => rig.input(|client, now| client.cancel(calls[a % calls.len()], now)),
            4..10 => rig.wait([100 * MS, SECOND, 6 * SECOND, 61 * SECOND][a % 4]),
            10..13 if !rig.sent.is_empty() => {
                let stale = rig.sent[a % rig.sent.len()].clone();
                TREATMENTS[b % TREATMENTS.len()](&mut rig, &stale);
            }
            13..38 if !open.is_empty() => TREATMENTS[b % TREATMENTS.len()](&mut rig, pick(a)),
            38..52 if !open.is_empty() => {
                rig.head(pick(a), 200, EVENTS);
                let text = EVENT_TEXTS[b % EVENT_TEXTS.len()](pick(c));
                rig.body(pick(a), if kind.1 { text.replace("data: ", "") } else { text });
            }
            52..58 if !rig.asked.is_empty() => rig.give(if a % 4 == 0 { Err("no") } else { Ok(json!({})) }),
            58..61 => calls.push(rig.subscribe(&[Change::resource("a:"), Change::Tools][..1 + a % 2])),
            61 => calls.push(
                rig.input(|client, now| client.notify("x", object(json!({})), CallOptions::default(), now)),
            ),
            _ => {
                let options = CallOptions::default().with_progress();
                let options = if b % 2 == 0 { options.safe_to_repeat() } else { options };
                calls.push(rig.request(METHODS[a % METHODS.len()], json!({ "uri": "a:" }), options));
            }
        }
    }
    // Left alone, only an acknowledged listen and a subscription that has been in place go on.
    rig.wait(3600 * SECOND);
    for call in calls.iter().filter(|call| !rig.done.contains_key(call)) {
        let is_live = rig.updates.iter().any(|(subscription, _)| subscription == call);
        prop_assert!(
            is_live || rig.notifications.iter().any(|(carrier, _)| *carrier == Some(*call)),
            "{call:?} hangs"
        );
    }
    prop_assert!(rig.asked.is_empty());
    rig.input(Client::close);
    rig.wait(2 * SECOND);
    prop_assert!(rig.is_closed);
    prop_assert_eq!(Vec::from_iter(rig.done.keys().copied()), calls);
    prop_assert_eq!(rig.client.deadline(), None);
    prop_assert!(rig.sent.iter().all(|sent| !rig.client.is_open(sent.exchange)));
    Ok(rig.log.into_iter().chain(rig.sent.iter().map(|sent| sent.message.to_string())).collect())
}

proptest! {
    #![proptest_config(crate::support::seeded())]

    #[test]
    fn every_call_ends_once_nothing_is_left_and_a_replay_is_the_same(
        start in (prop::sample::select(Vec::from_iter(every_kind())), prop::bool::weighted(0.75)),
        steps in prop::collection::vec((0..70u8, 0..999usize, 0..999usize, 0..999usize), 0..120),
    ) {
        prop_assert_eq!(play(start, &steps)?, play(start, &steps)?);
    }
}
