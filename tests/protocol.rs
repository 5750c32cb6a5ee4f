//! The rules that both ends share: versions and what each lacks, header values and `x-mcp-header`.

mod support;

use http::{HeaderMap, HeaderValue};
use mcp_sansio::jsonrpc::Object;
use mcp_sansio::protocol::header::{decode_value, encode_value, media_type};
use mcp_sansio::protocol::{InvalidAnnotation, ParamHeaders, Version, revision};
use proptest::prelude::*;
use serde_json::{Value, json};

#[test]
fn versions_are_ordered_as_their_dates_and_only_the_newest_is_modern() {
    assert!(Version::ALL.is_sorted_by(|a, b| a > b && a.as_str() > b.as_str()));
    for version in Version::ALL {
        assert_eq!(Version::parse(&version.to_string()), Some(version));
        assert_eq!(version.is_modern(), version == Version::NEWEST);
    }
    assert_eq!(Version::parse("2031-01-01"), None);
}

#[test]
fn a_value_is_encoded_only_if_it_would_not_arrive_as_it_is() {
    for (text, value) in [
        ("", ""),
        ("a b", "a b"),
        (" a", "=?base64?IGE=?="),
        ("é", "=?base64?w6k=?="),
        ("=?base64?a", "=?base64?a"),
        ("=?base64??=", "=?base64?PT9iYXNlNjQ/Pz0=?="),
    ] {
        assert_eq!(encode_value(text), value);
    }
}

#[test]
fn a_value_that_is_not_what_it_claims_is_not_decoded() {
    for value in ["é", "=?base64?!?=", "=?base64?YQ?=", "=?base64?/w==?="] {
        assert_eq!(decode_value(&HeaderValue::from_bytes(value.as_bytes()).unwrap()), None, "{value}");
    }
}

#[test]
fn a_media_type_is_found_without_its_parameters() {
    for (value, expected) in
        [("a/b", Some("a/b")), ("A/b ; q=é", Some("A/b")), ("a/b, a/b", Some("a/b")), (";", None)]
    {
        let headers = HeaderMap::from_iter([(
            http::header::CONTENT_TYPE,
            HeaderValue::from_bytes(value.as_bytes()).unwrap(),
        )]);
        assert_eq!(media_type(&headers), expected);
    }
}

fn marked(kind: impl Into<Value>, name: impl Into<Value>) -> Value {
    json!({ "type": kind.into(), "x-mcp-header": name.into() })
}

#[test]
fn annotations_are_checked() {
    use InvalidAnnotation::*;
    let good = marked("string", "A");
    let with = |property: Value| json!({ "properties": { "a": property } });
    let many = |count| json!({ "properties": Value::from_iter((0..count).map(|n: u32| (n.to_string(), marked("string", n.to_string())))) });
    for (schema, fault) in [
        (with(marked(["integer", "null"], "A")), None),
        (with(json!({ "default": marked("object", "") })), None),
        (json!({ "properties": { "x-mcp-header": { "type": "number" } } }), None),
        (many(200), None),
        (many(201), Some(TooComplex)),
        (with(marked("string", "")), Some(Name)),
        (with(marked("string", "a b")), Some(Name)),
        (with(marked("string", 1)), Some(Name)),
        (with(marked("number", "A")), Some(Type)),
        (with(marked(["string", "array"], "A")), Some(Type)),
        (with(json!({ "x-mcp-header": "A" })), Some(Type)),
        (json!({ "properties": { "a": good, "b": with(marked("boolean", "a")) } }), Some(Repeated)),
        (good.clone(), Some(Unreachable)),
        (with(json!({ "items": good })), Some(Unreachable)),
        (json!({ "anyOf": [with(good.clone())] }), Some(Unreachable)),
        (json!({ "$defs": { "default": good } }), Some(Unreachable)),
    ] {
        assert_eq!(ParamHeaders::from_schema(&schema.clone().into()).err(), fault, "{schema}");
    }
}

#[test]
fn arguments_are_mirrored_as_text() {
    let schema = json!({ "properties": { "a": { "properties": { "b": marked("string", "B") } } } });
    let headers = ParamHeaders::from_schema(&schema.into()).unwrap();
    for (a, expected) in [
        (r#"{"b":"x\n"}"#, Some("=?base64?eAo=?=")),
        (r#"{"b":false}"#, Some("false")),
        (r#"{"b":-9007199254740993}"#, Some("-9007199254740993")),
        (r#"{"b":4.2e1}"#, Some("42")),
        (r#"{"b":null}"#, None),
        (r#"{"b":[]}"#, None),
        ("{}", None),
        ("1", None),
    ] {
        let mut found = Vec::new();
        let arguments = format!(r#"{{"a":{a},"b":1}}"#).parse().unwrap();
        headers
            .mirror(arguments, &mut |name, value| found.push(format!("{name}: {}", value.to_str().unwrap())));
        assert_eq!(found, Vec::from_iter(expected.map(|value| format!("mcp-param-b: {value}"))));
    }
}

proptest! {
    #![proptest_config(support::seeded())]

    #[test]
    fn any_text_survives_a_header(text in r"(=\?base64\?)?((?s).{0,6}|[ -~\t]{0,6})(\?=)?") {
        // Whoever parses a header drops the white space around its value.
        let arrived = HeaderValue::from_bytes(encode_value(&text).as_bytes().trim_ascii())?;
        prop_assert_eq!(decode_value(&arrived), Some(text.into()));
    }
}

fn fitted(fit: fn(&str, Object, Version) -> Object, method: &str, given: &Value, version: Version) -> Value {
    fit(method, Object::encode(given).unwrap(), version).as_json().decode().unwrap()
}

#[test]
fn an_older_result_keeps_its_meaning_and_what_no_revision_defines() {
    let text = |text: &str| json!([{ "type": "text", "text": text }]);
    let link = json!([{ "type": "resource_link", "uri": "a://b", "name": "b" }]);
    for (version, given, expected) in [
        (Version::V2025_06_18, json!({ "content": link }), json!({ "content": link })),
        (
            Version::V2025_03_26,
            json!({ "content": link, "x": 1 }),
            json!({ "content": text("b: a://b"), "x": 1 }),
        ),
        (Version::V2025_11_25, json!({ "structuredContent": [1] }), json!({ "content": text("[1]") })),
        (
            Version::V2025_03_26,
            json!({ "structuredContent": {}, "content": [] }),
            json!({ "content": text("{}") }),
        ),
        (
            Version::V2025_11_25,
            json!({ "x": 1, "resultType": "complete", "y": 2 }),
            json!({ "x": 1, "y": 2 }),
        ),
    ] {
        assert_eq!(fitted(revision::fit_result, "tools/call", &given, version), expected, "{version}");
    }
}

#[test]
fn an_older_request_loses_no_item_and_gains_no_capability() {
    let fit = |method, given: Value| fitted(revision::fit_params, method, &given, Version::V2025_06_18);
    let items = [json!({ "type": "text", "text": "What is this?" }), json!({ "type": "image", "data": "" })];
    assert_eq!(
        fit("sampling/createMessage", json!({ "messages": [{ "role": "user", "content": items }] })),
        json!({ "messages": items.map(|item| json!({ "role": "user", "content": item })) })
    );
    let hello = |modes| json!({ "capabilities": { "elicitation": modes } });
    assert_eq!(fit("initialize", hello(json!({ "form": {}, "url": {} }))), hello(json!({})));
    assert_eq!(fit("initialize", hello(json!({ "url": {} }))), json!({ "capabilities": {} }));
}
