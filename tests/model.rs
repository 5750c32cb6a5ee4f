//! Typed results, and what survives a round trip through them.

use mcp_sansio::jsonrpc::Json;
use mcp_sansio::model::{CallToolResult, Content, Implementation, ListToolsResult, LogMessage, Tool};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// No `f64` or `u64` holds any of these as written.
const NUMBERS: &str = "[18446744073709551617,0.10000000000000000001,1e999,1.0,-0]";

fn decode<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    text.replace('N', NUMBERS).parse::<Json>().unwrap().decode()
}

#[track_caller]
fn round_trip<T: DeserializeOwned + Serialize>(text: &str) -> T {
    let value = decode(text).unwrap();
    assert_eq!(Json::encode(&value).unwrap().as_str(), text.replace('N', NUMBERS));
    value
}

#[test]
fn unknown_members_and_exact_numbers_survive_at_every_level() {
    round_trip::<Implementation>(r#"{"name":"a","version":"1","icons":N}"#);
    round_trip::<CallToolResult>(
        r#"{"content":[],"structuredContent":N,"isError":false,"_meta":{"a":N},"z":null}"#,
    );
    round_trip::<ListToolsResult>(concat!(
        r#"{"tools":[{"name":"a","inputSchema":{"enum":N},"annotations":{"readOnlyHint":true,"z":N},"z":N}],"#,
        r#""nextCursor":"","z":N}"#,
    ));
}

#[test]
fn each_kind_of_content_is_recognised_and_survives() {
    for (text, kind) in [
        (r#"{"type":"text","text":"a\n","z":N}"#, "Text("),
        (r#"{"type":"image","data":"AA==","mimeType":"a/b","z":N}"#, "Image("),
        (r#"{"type":"audio","data":"AA==","mimeType":"a/b","z":N}"#, "Audio("),
        (r#"{"type":"resource_link","uri":"a:","name":"a","size":N}"#, "ResourceLink("),
        (r#"{"type":"resource","resource":{"uri":"a:","blob":"AA==","z":N}}"#, "Resource("),
        (r#"{"z":N,"type":"hologram","a":null}"#, "Other("),
        (r#"{"type":"image","data":N}"#, "Other("),
        (r#"{"text":N,"type":"text"}"#, "Other("),
        ("{}", "Other("),
    ] {
        assert!(format!("{:?}", round_trip::<Content>(text)).starts_with(kind), "{text}");
    }
}

#[test]
fn text_that_is_left_out_is_empty() {
    assert_eq!(decode::<Content>(r#"{"type":"text"}"#).unwrap().as_text(), Some(""));
}

#[test]
fn text_is_found_wherever_its_kind_is_named() {
    let result: CallToolResult =
        decode(r#"{"content":[{"type":"x"},{"text":"a\ud83d","\u0074ype":"text"}],"isError":true}"#).unwrap();
    assert_eq!((result.text(), result.failed()), (Some("a\u{fffd}"), true));
}

#[test]
fn null_reads_as_absent_and_a_required_member_is_named() {
    assert_eq!(
        decode::<CallToolResult>(r#"{"content":null,"isError":null}"#).unwrap(),
        CallToolResult::default()
    );
    for text in ["{}", r#"{"name":null}"#] {
        assert!(decode::<Tool>(text).unwrap_err().to_string().contains("`name`"));
    }
}

#[test]
fn null_is_kept_where_any_value_is_allowed() {
    round_trip::<CallToolResult>(r#"{"content":[],"structuredContent":null}"#);
    round_trip::<LogMessage>(r#"{"level":"info","data":null}"#);
}

#[test]
fn a_field_replaces_the_member_that_did_not_decode() {
    let mut page: ListToolsResult = round_trip(r#"{"tools":[],"ttlMs":"soon"}"#);
    page.ttl_ms = Some(5);
    assert_eq!(Json::encode(&page).unwrap().as_str(), r#"{"tools":[],"ttlMs":5}"#);
}

#[test]
fn nesting_does_not_multiply_memory() {
    fn peak<T: DeserializeOwned>(level: &str, innermost: &str, close: &str) -> u64 {
        let text = level.repeat(50) + &innermost.replace('X', &"x".repeat(10_000)) + &close.repeat(50);
        allocation_counter::measure(|| drop(decode::<T>(&text).unwrap())).bytes_max
    }
    let level = r#"{"type":"tool_result","toolUseId":"a","content":["#;
    assert!(peak::<Content>(level, r#"{"type":"text","text":"X"}"#, "]}") < 200_000);
    assert!(peak::<mcp_sansio::model::Field>(r#"{"items":"#, r#"{"title":"X"}"#, "}") < 200_000);
}
