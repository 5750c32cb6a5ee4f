//! Wraps envelopes around payloads that are already JSON.

use bytes::Bytes;
use serde::Serialize;

use super::escape::quote;
use super::serialize::serialize;
use super::{Id, Object, RpcError};
use crate::buffer::{Body, Recycled};

/// Encodes a request. The members of all the objects in `meta` become the `_meta` of `params`, which must
/// have none of its own.
pub fn encode_request(id: u64, method: &str, params: &Object, meta: &[&Object]) -> Body {
    let mut before = open(Some(itoa::Buffer::new().format(id).as_bytes()));
    push_method(&mut before, method);
    let has_meta = push_members(&mut before, br#"{"_meta":{"#, meta);
    if has_meta {
        before.push(b"}");
    }
    close(before, has_meta, params)
}

/// Encodes a request with any id.
pub fn encode_request_as(id: &Id, method: &str, params: &Object) -> Body {
    let mut before = open(Some(id.as_json().as_bytes()));
    push_method(&mut before, method);
    close(before, false, params)
}

/// Encodes a notification.
pub fn encode_notification(method: &str, params: &Object) -> Body {
    let mut before = open(None);
    push_method(&mut before, method);
    close(before, false, params)
}

/// Encodes a notification and its parameters, which must be an object, in one piece.
pub(crate) fn serialize_notification(method: &str, params: &impl Serialize) -> serde_json::Result<Body> {
    let mut text = open(None);
    push_method(&mut text, method);
    serialize(&mut text, params)?;
    text.push(b"}");
    Ok(Bytes::from(text).into())
}

/// Encodes a result, with the members of all the objects in `more` added. It must have none of their keys.
pub(crate) fn encode_result(id: &Id, result: &Object, more: &[&Object]) -> Body {
    let mut before = open(Some(id.as_json().as_bytes()));
    before.push(br#","result":"#);
    let has_more = push_members(&mut before, b"{", more);
    close(before, has_more, result)
}

/// Encodes an error. It has no id if the request's could not be read.
pub fn encode_error(id: Option<&Id>, error: &RpcError) -> Body {
    let mut text = open(id.map(|id| &id.as_json().as_bytes()[..]));
    text.push(br#","error":"#);
    serialize(&mut text, error).expect("an error always encodes");
    text.push(b"}");
    Bytes::from(text).into()
}

/// Encodes a result or an error.
pub fn encode_response(id: &Id, outcome: Result<&Object, &RpcError>) -> Body {
    outcome.map_or_else(|error| encode_error(Some(id), error), |result| encode_result(id, result, &[]))
}

fn open(id: Option<&[u8]>) -> Recycled {
    let mut text = Recycled::with_capacity(320);
    text.push(br#"{"jsonrpc":"2.0""#);
    if let Some(id) = id {
        text.push(br#","id":"#);
        text.push(id);
    }
    text
}

fn push_method(out: &mut Recycled, method: &str) {
    out.push(br#","method":"#);
    quote(out, method);
    out.push(br#","params":"#);
}

/// Appends `opening` and the members of `objects`, if they have any, and says whether they had.
fn push_members(out: &mut Recycled, opening: &[u8], objects: &[&Object]) -> bool {
    let mut has_any = false;
    for text in objects.iter().filter(|object| !object.is_empty()).map(|object| object.as_json().as_bytes()) {
        out.push(if std::mem::replace(&mut has_any, true) { b"," } else { opening });
        out.push(&text[1..text.len() - 1]);
    }
    has_any
}

/// `is_begun` means that `before` has opened the payload's object already, and put members in it.
fn close(mut before: Recycled, is_begun: bool, payload: &Object) -> Body {
    if is_begun && !payload.is_empty() {
        before.push(b",");
    }
    let payload = payload.as_json().as_bytes().slice(usize::from(is_begun)..);
    Body::wrap(before.into(), payload, Bytes::from_static(b"}"))
}
