//! JSON and the JSON-RPC envelope against `serde_json`, their encoders, and the line framing of stdio.

use mcp_sansio::bytes::Bytes;
use mcp_sansio::jsonrpc::*;
use mcp_sansio::stdio;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::split::{however_split, tight_limit};

pub fn jsonrpc(data: &[u8]) {
    lines(data);
    let text = String::from_utf8_lossy(data);
    let quoted = Object::builder().text(&text, &text).finish();
    assert_eq!(quoted.as_json().as_str(), json!({ &*text: text }).to_string());
    assert_eq!(quoted.text(&text), Some(text));

    let (ours, packet) = (Json::parse(data.to_vec()), parse(&data.to_vec().into(), MAX_DEPTH));
    assert_eq!(ours.is_err(), packet.as_ref().is_err_and(|error| error.code() == code::PARSE_ERROR));
    if ours == Err(SyntaxError::TooDeep) {
        return assert!(serde_json::from_slice::<Value>(data).is_err());
    }
    let theirs = str::from_utf8(data).ok().and_then(|text| serde_json::from_str::<&RawValue>(text).ok());
    assert_eq!(ours.as_ref().ok().map(Json::as_str), theirs.map(RawValue::get));
    let Ok(json) = ours else { return };

    // A `Value` cannot hold all of JSON: 1e999, for one.
    let value = json.decode::<Value>().ok().inspect(|value| assert_eq!(&taken_apart(&json), value));
    if let Ok(theirs) = serde_json::from_slice::<Value>(data) {
        assert_eq!(value, Some(theirs));
    }
    match packet {
        Ok(Packet::Single(read)) => message(read, value.as_ref()),
        Ok(Packet::Batch(batch)) => {
            assert_eq!(Some(batch.len()), json.elements().map(|members| members.len()));
            for (read, at) in batch.zip(0..).filter_map(|(read, at)| Some((read.ok()?, at))) {
                message(read, value.as_ref().map(|members| &members[at]));
            }
        }
        Err(_) => {}
    }
}

/// The value, as our own accessors show it.
fn taken_apart(json: &Json) -> Value {
    if let Some(elements) = json.elements() {
        elements.iter().map(taken_apart).collect()
    } else if let Ok(object) = Object::try_from(json.clone()) {
        let copy = object.to_builder().finish();
        let last: std::collections::BTreeMap<_, _> = object.iter().collect();
        let member = |(key, value): (std::borrow::Cow<'_, str>, Json)| {
            assert_eq!([object.get(&key), copy.get(&key)], [Some(value.clone()), Some(value.clone())]);
            (key.into_owned(), taken_apart(&value))
        };
        last.into_iter().map(member).collect()
    } else {
        json.to_text().map_or_else(|| json.decode().unwrap(), Value::from)
    }
}

/// Checks that a message says what `serde_json` has read, and that it survives being sent on as a line.
fn message(read: Message, theirs: Option<&Value>) {
    let body = match &read {
        Message::Request(it) => encode_request_as(&it.id, &it.method, &it.params),
        Message::Notification(it) => encode_notification(&it.method, &it.params),
        Message::Response(Response { id, outcome: Err(error) }) => encode_error(id.as_ref(), error),
        Message::Response(Response { id, outcome }) => {
            encode_response(id.as_ref().unwrap(), outcome.as_ref())
        }
    };
    let body = body.into_bytes();
    assert!(matches!(parse(&body, u8::MAX), Ok(Packet::Single(again)) if again == read), "{read:?}");

    let mut line = Vec::new();
    stdio::encode(&mut line, body);
    let line = stdio::Decoder::new(usize::MAX).decode(&mut line.into()).unwrap().unwrap();
    let line = Json::parse(line).unwrap();
    let (Some(theirs), Ok(ours)) = (theirs, line.decode::<Value>()) else { return };
    for path in ["/jsonrpc", "/id", "/method", "/params", "/result", "/error/code", "/error/data"] {
        let given =
            |message: &Value| message.pointer(path).filter(|it| !it.is_null() && **it != json!({})).cloned();
        assert_eq!(given(&ours), given(theirs), "{path}");
    }
}

fn lines(data: &[u8]) {
    let (text, limit) = ([data, b"\n"].concat(), tight_limit(data));
    let lines = however_split(&text, |pieces| {
        let (mut decoder, mut lines) = (stdio::Decoder::new(limit), Vec::new());
        for mut piece in pieces {
            lines.extend(std::iter::from_fn(|| decoder.decode(&mut piece)));
        }
        lines
    });
    let trimmed =
        |line: &[u8]| line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii().to_vec();
    let expected =
        data.split(|&byte| byte == b'\n').map(|line| (line.len() > limit, Bytes::from(trimmed(line))));
    let expected = Vec::from_iter(expected.filter(|(is_long, line)| *is_long || !line.is_empty()));
    assert_eq!(lines.len(), expected.len());
    for (line, (is_long, text)) in lines.into_iter().zip(expected) {
        assert_eq!(line.as_ref().ok(), (!is_long).then_some(&text));
        // An id that is guessed wrongly would fail somebody else's call.
        if let (Err(stdio::TooLong { id: Some(guess), .. }), Ok(Packet::Single(message))) =
            (line, parse(&text, MAX_DEPTH))
        {
            let id = match message {
                Message::Request(request) => Some(request.id),
                Message::Response(response) => response.id,
                Message::Notification(_) => None,
            };
            assert_eq!(Some(guess), id);
        }
    }
}
