//! Header values: the Base64 wrapping, media types, and the arguments that a tool mirrors in headers.

use mcp_sansio::http::header::CONTENT_TYPE;
use mcp_sansio::http::{HeaderMap, HeaderValue};
use mcp_sansio::jsonrpc::Json;
use mcp_sansio::protocol::ParamHeaders;
use mcp_sansio::protocol::header::{decode_value, encode_value, media_type};

pub fn header(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let encoded = encode_value(&text);
    assert_eq!(decode_value(&encoded).as_ref(), Some(&text));
    // HTTP would strip white space at either end.
    assert_eq!(encoded.as_bytes().trim_ascii(), encoded.as_bytes());

    if let Ok(value) = HeaderValue::from_bytes(data) {
        assert!(decode_value(&value).is_none_or(|decoded| decoded == text || text.starts_with("=?base64?")));
        let of = |value| media_type(&HeaderMap::from_iter([(CONTENT_TYPE, value)])).map(str::to_owned);
        assert_eq!(of(value), of(HeaderValue::from_bytes(&[b" ", data, b" ; a=b"].concat()).unwrap()));
    }

    if let Some((schema, arguments)) = text.split_once('\n')
        && let (Ok(schema), Ok(arguments)) = (schema.parse(), arguments.parse())
        && let Ok(mirrored) = ParamHeaders::from_schema(&schema)
    {
        mirror(&mirrored, arguments);
    }
}

/// A server accepts what a client mirrors, and notices any header that is lost or changed.
fn mirror(mirrored: &ParamHeaders, arguments: Json) {
    let mut headers = HeaderMap::new();
    mirrored.mirror(arguments.clone(), &mut |name, value| assert!(headers.insert(name, value).is_none()));
    let mismatch = |headers: &HeaderMap| mirrored.mismatch(Some(arguments.clone()), headers);
    // A list in place of an object is refused on purpose.
    assert!(mismatch(&headers).is_none() || arguments.as_str().contains('['));
    for (name, value) in &headers {
        let mut others = headers.clone();
        others.insert(name, encode_value(&format!("x{}", decode_value(value).unwrap())));
        assert!(mismatch(&others).is_some());
        others.remove(name);
        assert!(mismatch(&others).is_some());
    }
}
