//! Rounds of input with a modern client, which carries their state.

use std::time::Duration;

use mcp_sansio::server::{Principal, ServerConfig};
use serde_json::{Value, json};

use crate::request::*;
use crate::rig::Rig;

const REFUSED: (u16, i64) = (200, -32602);

fn asking(rounds: Value) -> Value {
    let mut message = interview(1, rounds);
    message["params"]["arguments"] = json!({ "a": 1, "b": 2 });
    message
}

/// Answers yes to these keys of what `result` asked.
fn retry(mut message: Value, result: &Value, keys: &[&str]) -> Value {
    message["params"]["requestState"] = result["requestState"].clone();
    message["params"]["inputResponses"] = keys.iter().map(|&key| (key, json!("yes"))).collect();
    message
}

fn result(rig: &Rig, message: Value) -> Value {
    rig.send(Request::modern(message)).json()["result"].take()
}

fn keys(result: &Value) -> Vec<&str> {
    result["inputRequests"].as_object().unwrap().keys().map(String::as_str).collect()
}

/// A request that ends a call which `rig` has begun.
fn second_half(rig: &Rig) -> Value {
    let message = asking(json!([[form("a")]]));
    retry(message.clone(), &result(rig, message), &["q0"])
}

#[test]
fn an_answer_of_the_greatest_depth_survives_in_the_state() {
    let (rig, message) = (Rig::new(), asking(json!([[form("a")], [form("b")], [form("c")]])));
    let mut deep = retry(message.clone(), &result(&rig, message.clone()), &[]);
    deep["params"]["inputResponses"]["q0"] = (0..125).fold(json!(1), |inner, _| json!([inner]));
    let second = result(&rig, deep);
    assert_eq!(keys(&result(&rig, retry(message, &second, &["q1"]))), ["q2"]);
}

#[test]
fn answers_add_up_and_only_what_was_asked_is_taken() {
    let (rig, message) = (Rig::new(), asking(json!([[form("a"), form("b")], [form("c")]])));
    let mut last = result(&rig, message.clone());
    for (asked, answered) in [(&["q0", "q1"][..], &["q1", "q2"][..]), (&["q0"], &["q0"]), (&["q2"], &["q2"])]
    {
        assert_eq!((&last["resultType"], keys(&last)), (&json!("input_required"), asked.to_vec()));
        last = result(&rig, retry(message.clone(), &last, answered));
    }
    assert_eq!((&last["answers"], &last["runs"]), (&json!(["yes", "yes", "yes"]), &json!(4)));
}

#[test]
fn a_changed_question_is_asked_again() {
    let rig = Rig::new();
    let mut message = second_half(&rig);
    message["params"]["ask"] = json!([[form("something else")]]);
    assert_eq!(result(&rig, message)["inputRequests"]["q0"], form("something else"));
}

#[test]
fn answers_without_a_state_are_taken() {
    let message = retry(asking(json!([[form("a")]])), &Value::Null, &["q0"]);
    assert_eq!(result(&Rig::new(), message)["answers"], json!(["yes"]));
}

#[test]
fn a_state_fits_only_its_own_request_unchanged() {
    let rig = Rig::new();
    let good = second_half(&rig);
    let state = good["params"]["requestState"].as_str().unwrap();
    let flip =
        |at: usize| [&state[..at], if &state[at..=at] == "A" { "B" } else { "A" }, &state[at + 1..]].concat();
    let states = (0..state.len()).map(flip).chain([state[..40].into(), String::new()]).map(Value::from);
    let others =
        [("requestState", json!(7)), ("arguments", json!({ "a": 1 })), ("inputResponses", json!([]))];
    for (key, value) in states.map(|state| ("requestState", state)).chain(others) {
        let mut bad = good.clone();
        bad["params"][key] = value;
        assert_eq!(rig.send(Request::modern(bad)).outcome(), REFUSED, "{key}");
    }
    let mut renamed = good.clone();
    renamed["params"]["name"] = json!("other");
    assert_eq!(rig.send(Request::modern(renamed).with("mcp-name", "other")).outcome(), REFUSED);

    let request = Request::modern(good);
    let respelt = request.body.as_ref().unwrap().replace(r#"{"a":1,"b":2}"#, r#"{ "b": 2, "a": 1 }"#);
    assert_eq!(rig.send(request.body(respelt)).json()["result"]["runs"], 2);
}

#[test]
fn a_state_fits_only_its_own_principal_and_expires() {
    let config = ["ana", "bo"]
        .iter()
        .fold(ServerConfig::new(), |it, &name| it.bearer_token(name, Principal::new(name)));
    let (rig, message) = (Rig::with(config), asking(json!([[form("a")]])));
    let send = |name, message: &Value| rig.send(Request::modern(message.clone()).bearer(name));
    let message = retry(message.clone(), &send("ana", &message).json()["result"], &["q0"]);
    rig.wait(599);
    assert_eq!([send("ana", &message).outcome(), send("bo", &message).outcome()], [(200, 0), REFUSED]);
    rig.wait(1);
    assert_eq!(send("ana", &message).outcome(), REFUSED);
}

#[test]
fn the_first_key_seals_and_any_opens() {
    let rig =
        |keys: &[u8]| Rig::with(keys.iter().fold(ServerConfig::new(), |it, &key| it.state_key([key; 32])));
    let opens =
        |sealer, opener| rig(opener).send(Request::modern(second_half(&rig(sealer)))).outcome() != REFUSED;
    assert!(opens(&[1], &[1]) && opens(&[1], &[2, 1]) && opens(&[1, 2], &[1]));
    assert!(!opens(&[2, 1], &[1]) && !opens(&[], &[1]));
}

#[test]
fn rounds_are_limited_however_long_each_may_take() {
    let rig = Rig::limited(|limits| (limits.max_input_rounds, limits.input_timeout) = (1, Duration::MAX));
    rig.wait(1);
    let mut unanswered = second_half(&rig);
    unanswered["params"]["inputResponses"] = json!({});
    assert_eq!(rig.send(Request::modern(unanswered)).outcome(), (200, -32603));
}
