//! Wraps envelopes around payloads that are already JSON.

use bytes::Bytes;

use super::object::quote;
use super::{Id, Json, Object, RpcError};
use crate::buffer::{Body, Recycled};

/// Encodes a request. The members of all the objects in `meta` become the `_meta` of `params`, which must
/// have none of its own.
pub fn encode_request(id: u64, method: &str, params: &Object, meta: &[&Object]) -> Body {
    let mut before = Recycled::with_capacity(384);
    before.push(br#"{"jsonrpc":"2.0","id":"#);
    before.push(itoa::Buffer::new().format(id).as_bytes());
    push_method(&mut before, method);
    let mut opening: &[u8] = br#"{"_meta":{"#;
    for text in meta.iter().filter(|part| !part.is_empty()).map(|part| &part.as_json().0) {
        before.push(std::mem::replace(&mut opening, b","));
        before.push(&text[1..text.len() - 1]);
    }
    if opening != b"," {
        return close(before, params.as_json().0.clone());
    }
    before.push(if params.is_empty() { b"}" } else { b"}," });
    close(before, params.as_json().0.slice(1..))
}

/// Encodes a notification.
pub fn encode_notification(method: &str, params: &Object) -> Body {
    let mut before = Recycled::with_capacity(128);
    before.push(br#"{"jsonrpc":"2.0""#);
    push_method(&mut before, method);
    close(before, params.as_json().0.clone())
}

/// Encodes a response.
pub fn encode_response(id: &Id, outcome: Result<&Object, &RpcError>) -> Body {
    let (member, payload) = match outcome {
        Ok(result) => ("result", result.as_json().clone()),
        Err(error) => ("error", Json::encode(error).expect("an error always encodes")),
    };
    close(format!(r#"{{"jsonrpc":"2.0","id":{},"{member}":"#, id.as_json()), payload.0)
}

fn push_method(out: &mut Recycled, method: &str) {
    out.push(br#","method":"#);
    quote(out, method);
    out.push(br#","params":"#);
}

fn close(before: impl Into<Bytes>, payload: Bytes) -> Body {
    Body::wrap(before.into(), payload, Bytes::from_static(b"}"))
}
