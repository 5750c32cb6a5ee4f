//! From a result as it came to its type.

use serde::de::DeserializeOwned;

use super::{Error, ErrorKind, Outcome};
use crate::jsonrpc::Object;

/// Decodes a result, unless its `resultType` says that it is something else.
pub fn decode_result<T: DeserializeOwned>(result: Object) -> Result<T, Error> {
    decode_with(result, |result| result.as_json().decode())
}

/// Decodes the list under `member` in a page of a listing. Some servers leave out an empty one.
pub(crate) fn decode_items<T: DeserializeOwned>(page: Object, member: &str) -> Result<Vec<T>, Error> {
    decode_with(page, |page| page.get(member).map_or(Ok(None), |items| items.decode()))
        .map(Option::unwrap_or_default)
}

fn decode_with<T>(result: Object, decode: impl FnOnce(&Object) -> serde_json::Result<T>) -> Result<T, Error> {
    let decoded = match result.text("resultType").as_deref() {
        None | Some("complete") => decode(&result).map_err(|error| error.to_string()),
        Some(other) => Err(format!("its resultType is {other:?}, which this client does not handle")),
    };
    decoded.map_err(|problem| {
        Error::new(ErrorKind::BadResult { problem, result: result.into() }, Outcome::Answered)
    })
}
