//! The client machine, with the input playing its user, its server and its clock.

mod host;
mod peer;

use std::time::Duration;

use mcp_sansio::client::oauth::{ClientId, OAuth};
use mcp_sansio::client::{CallOptions, Client, Config, TransportError};
use mcp_sansio::host::Program;
use mcp_sansio::json;
use mcp_sansio::jsonrpc::{Json, Object};
use mcp_sansio::protocol::Generation::{HttpSse, Legacy, Modern};
use serde_json::Value;

use self::host::{Host, KEY, ORIGIN};
use self::peer::{Peer, Person};
use crate::script::Script;
use crate::trace::play_twice;

pub fn client(data: &[u8]) {
    play_twice(|trace| {
        let script = &mut Script(data);
        let (generation, is_stdio) = script.pick(&[
            (Modern, false),
            (Legacy, false),
            (HttpSse, false),
            (Modern, true),
            (Legacy, true),
        ]);
        let mut config =
            if is_stdio { Program::new("server").into() } else { Config::new(format!("{ORIGIN}/mcp")) };
        if script.one_in(4) {
            config = config.generation(generation);
        }
        let oauth = match script.below(8) {
            5 => Some(OAuth::client_credentials(ClientId::new("app").secret("secret"))),
            6 => Some(OAuth::sign_in(Person).metadata_document("https://app.test/client")),
            7 => Some(OAuth::sign_in(Person)),
            _ => None,
        };
        let peer = Peer { generation, wants_token: oauth.is_some() };
        // The machine only passes these callbacks on.
        config = oauth.into_iter().fold(config, Config::oauth).header(KEY, "secret");
        config = config.on_form_blocking(|_| unreachable!()).on_url_blocking(|_| unreachable!());
        config = config.on_roots_blocking(|| unreachable!()).on_sampling_blocking(|_| unreachable!());
        let limits = &mut config.limits;
        (limits.max_message, limits.max_cache, limits.max_depth) = (2000, 1000, 16);
        (limits.max_calls, limits.max_inputs, limits.max_input_rounds) = (6, 4, 3);

        let mut host = Host::new(config, trace);
        while !script.0.is_empty() {
            step(&mut host, &peer, script);
        }
        host.finish()
    });
}

fn step(host: &mut Host, peer: &Peer, script: &mut Script<'_>) {
    match script.below(32) {
        0..4 => {
            // A whole negotiation in one step, so that short inputs get far.
            for _ in 0..12 {
                let Some(sent) = host.unanswered().into_iter().next() else { break };
                peer.oblige(host, &sent, &mut Script(&[]));
            }
        }
        4..10 => request(host, script),
        10..14 => script.recall(&host.unanswered()).into_iter().for_each(|to| peer.oblige(host, &to, script)),
        14..17 => script.recall(&host.sent).into_iter().for_each(|to| peer.refuse(host, &to, script)),
        17..22 => script.recall(&host.sent).into_iter().for_each(|about| peer.remark(host, &about, script)),
        22..24 => {
            let ends = [Ok(()), Err(TransportError::broken("reset")), Err(TransportError::unsent("refused"))];
            let end = ends.into_iter().nth(script.below(3)).unwrap();
            script.recall(&host.sent).into_iter().zip([end]).for_each(|(to, end)| host.end(to.exchange, end));
        }
        24..26 => host.wait(script.pause()),
        26..28 => {
            let answer = json!({
                "action": "accept", "content": {}, "roots": [{ "uri": "file:///a" }],
                "role": "assistant", "model": "m",
            });
            let answer =
                Some(object(script, answer)).filter(|_| !script.one_in(8)).ok_or_else(|| "no".into());
            script
                .recall(&host.asked)
                .into_iter()
                .zip([answer])
                .for_each(|((input, _), it)| host.answer(input, it));
        }
        28 => {
            let filter = (0..=script.below(3)).map(|_| script.change()).collect();
            host.start(|client, now| client.subscribe(&filter, CallOptions::default(), now));
        }
        29 => {
            let Some(call) = script.recall(&host.calls) else { return };
            host.input(|client, now| client.cancel(call, now));
        }
        30 => {
            let (method, params) =
                (script.pick(&["notifications/roots/list_changed", "x"]), Object::default());
            host.start(|client, now| client.notify(method, params, CallOptions::default(), now));
        }
        _ if script.one_in(4) => host.input(Client::close),
        _ => host.start(|client, now| client.connect(CallOptions::default(), now)),
    }
}

fn request(host: &mut Host, script: &mut Script<'_>) {
    let (method, params) = match script.below(12) {
        0..4 => {
            ("tools/call", json!({ "name": "echo", "arguments": { "region": "é" }, "_meta": { "a": 1 } }))
        }
        4 => ("tools/list", json!({})),
        5 => ("resources/read", json!({ "uri": "a:" })),
        6 => (script.pick(&["resources/subscribe", "resources/unsubscribe"]), json!({ "uri": "a:" })),
        7 => ("logging/setLevel", json!({ "level": "info" })),
        8 => ("subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } })),
        9 => ("prompts/get", json!({ "name": "p" })),
        10 => ("completion/complete", json!({ "context": { "arguments": {} } })),
        _ => {
            (script.pick(&["ping", "initialize", "prompts/list", "resources/list"]), json!({ "cursor": "c" }))
        }
    };
    let mut params = object(script, params).to_builder();
    if method == "tools/call" {
        params = params.raw("call", &Json::from(host.calls.len() as u64));
    }
    let options = match script.below(6) {
        0 | 1 => CallOptions::default().with_progress(),
        2 => CallOptions::default().safe_to_repeat(),
        3 => CallOptions::default().fresh().meta("traceparent", json!("t")),
        4 => CallOptions::default().timeout(script.pause() - Duration::from_millis(60)),
        _ => CallOptions::default(),
    };
    host.start(|client, now| client.request(method, params.finish(), options, now));
}

fn object(script: &mut Script<'_>, value: Value) -> Object {
    Json::parse(script.json(value)).and_then(Object::try_from).unwrap_or_default()
}
