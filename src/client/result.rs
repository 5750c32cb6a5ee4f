//! From a result as it came to its type.

use serde::de::DeserializeOwned;

use super::{Error, ErrorKind, Outcome};
use crate::jsonrpc::Object;

/// Decodes a result, unless its `resultType` says that it is something else.
pub fn decode_result<T: DeserializeOwned>(result: Object) -> Result<T, Error> {
    let decoded = match result.text("resultType").as_deref() {
        None | Some("complete") => result.as_json().decode().map_err(|error| error.to_string()),
        Some(other) => Err(format!("its resultType is {other:?}, which this client does not handle")),
    };
    decoded.map_err(|problem| {
        Error::new(ErrorKind::BadResult { problem, result: result.into() }, Outcome::Answered)
    })
}
