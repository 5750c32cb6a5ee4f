//! Keeps secrets out of errors, since servers like to quote the key that they refuse.

use serde_json::Value;

use crate::jsonrpc::RpcError;
use crate::protocol::Version;
use crate::text;

/// What a server may quote of a secret header: all but a scheme such as `Bearer`, or only the last word.
pub(super) fn secrets_in(value: &str) -> impl Iterator<Item = &str> {
    let scheme = value.split_once(' ').filter(|(word, _)| word.bytes().all(|it| it.is_ascii_alphabetic()));
    value.rsplit(' ').take(1).chain([scheme.map_or(value, |(_, rest)| rest)])
}

/// The values of a query, or of a list of cookies.
pub(super) fn values(pairs: &str, separator: char) -> impl Iterator<Item = &str> {
    pairs.split(separator).filter_map(|pair| Some(pair.split_once('=')?.1))
}

/// Spares the names of versions, which negotiation reads in a masked error.
pub(super) fn mask<'a>(text: &str, secrets: impl Iterator<Item = &'a str>) -> String {
    text::mask(text, secrets.filter(|it| Version::parse(it).is_none()))
}

pub(super) fn mask_error(
    RpcError { code, message, data }: RpcError,
    mask: impl Fn(&str) -> String,
) -> RpcError {
    // If a number is masked, what is left is only text.
    let data = data
        .map(|data| mask(data.as_str()))
        .map(|text| text.parse().unwrap_or_else(|_| Value::from(text).into()));
    RpcError { code, message: mask(&message), data }
}
