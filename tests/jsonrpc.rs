//! JSON's syntax, and the JSON-RPC envelope.

mod support;

use mcp_sansio::jsonrpc::*;
use proptest::prelude::*;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use support::{damaged, seeded};

fn parse_text(text: &str) -> Result<Packet, ParseError> {
    parse(&text.to_owned().into(), MAX_DEPTH)
}

fn object(text: &str) -> Object {
    text.parse::<Json>().unwrap().try_into().unwrap()
}

fn describe(message: Result<Message, ParseError>) -> String {
    match message {
        Ok(Message::Request(it)) => format!("request {} {} {:?}", it.id.as_json(), it.method, it.params),
        Ok(Message::Notification(it)) => format!("notification {} {:?}", it.method, it.params),
        Ok(Message::Response(Response { id, outcome })) => {
            let id = id.map_or("-".into(), |id| id.as_json().to_string());
            outcome.map_or_else(|it| format!("error {id} {}", it.code), |it| format!("result {id} {it:?}"))
        }
        Err(error) => format!("refused {}", error.code()),
    }
}

fn read(text: &str) -> String {
    match parse_text(text) {
        Ok(Packet::Single(message)) => describe(Ok(message)),
        Ok(Packet::Batch(batch)) => batch.map(describe).collect::<Vec<_>>().join(", "),
        Err(error) => describe(Err(error)),
    }
}

#[test]
fn an_envelope_is_told_by_its_members() {
    for (members, expected) in [
        (r#""id":1,"method":"m","params":{"a": 1.0}"#, r#"request 1 m {"a": 1.0}"#),
        (r#""method":"a\/b","other":[],"\u0069d":"x""#, r#"request "x" a/b {}"#),
        (r#""id":-12345678901234567890.50,"method":"m""#, "request -12345678901234567890.50 m {}"),
        (r#""method":"m","params":null"#, "notification m {}"),
        (r#""id":1,"result":{"n":1e999},"error":null"#, r#"result 1 {"n":1e999}"#),
        (r#""id":1,"result":null,"error":{"code":5}"#, "error 1 5"),
        (r#""id":null,"error":{"code":5,"message":""}"#, "error - 5"),
    ] {
        assert_eq!(read(&format!(r#" {{"jsonrpc":"2.0",{members}}} "#)), expected);
    }
}

#[test]
fn any_other_shape_is_an_invalid_request() {
    let envelopes = [
        r#""id":1"#,
        r#""id":null,"method":"m""#,
        r#""id":true,"method":"m""#,
        r#""id":1,"method":5"#,
        r#""id":1,"method":"m","params":[]"#,
        r#""id":1,"method":"m","result":{}"#,
        r#""id":1,"method":"m","\u006dethod":"m""#,
        r#""id":1,"id":1,"result":{}"#,
        r#""result":{}"#,
        r#""id":1,"result":[]"#,
        r#""id":1,"result":{},"error":{"code":1}"#,
        r#""id":1,"error":"no""#,
    ];
    let others =
        ["[]", "1", "null", r#"{"method":"m"}"#, r#"{"jsonrpc":2.0,"method":"m"}"#].map(String::from);
    for text in envelopes.map(|members| format!(r#"{{"jsonrpc":"2.0",{members}}}"#)).iter().chain(&others) {
        assert_eq!(read(text), "refused -32600", "{text}");
    }
}

#[test]
fn a_syntax_error_keeps_what_came_before_it() {
    let error = parse_text(r#"{"id":"a","method":"m","params":{"#).unwrap_err();
    let id = error.id().map(|id| id.as_json().as_str());
    assert_eq!((error.code(), id, error.has_method()), (code::PARSE_ERROR, Some(r#""a""#), true));
}

#[test]
fn a_bad_member_of_a_batch_spoils_no_other() {
    let good = r#"{"jsonrpc":"2.0","method":"m"}"#;
    assert_eq!(read(&format!("[1,[{good}],{good}]")), "refused -32600, refused -32600, notification m {}");
}

#[test]
fn a_batch_is_counted_first_and_split_only_at_its_own_commas() {
    let text = r#" [ "[,]" , [1,2] ,{"jsonrpc":"2.0","method":"a,["} ] "#;
    assert!(matches!(parse_text(text), Ok(Packet::Batch(batch)) if batch.len() == 3));
    assert_eq!(read(text), "refused -32600, refused -32600, notification a,[ {}");
}

#[test]
fn nesting_may_reach_its_limit_but_not_pass_it() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    for (depth, fits) in [(128, true), (129, false), (100_000, false)] {
        assert_eq!(Json::parse(nested(depth)).err(), (!fits).then_some(SyntaxError::TooDeep));
        let message = format!(r#"{{"jsonrpc":"2.0","method":"m","params":{{"a":{}}}}}"#, nested(depth - 2));
        assert_eq!(parse_text(&message).is_ok(), fits);
    }
}

#[test]
fn an_id_stands_for_a_number_only_if_it_plainly_is_one() {
    for (text, number) in [
        ("7", Some(7)),
        (r#""7""#, Some(7)),
        ("7.0", Some(7)),
        ("7.5", None),
        ("-7", None),
        (r#""7a""#, None),
    ] {
        assert_eq!(Id::new(text.parse().unwrap()).unwrap().to_number(), number, "{text}");
    }
}

#[test]
fn half_a_surrogate_pair_is_replaced() {
    for (text, expected) in
        [(r#""a\ud83d""#, "a\u{fffd}"), (r#""\ude00\ud83d\ude00\\ud83d""#, "\u{fffd}😀\\ud83d")]
    {
        let json: Json = text.parse().unwrap();
        assert_eq!(json.to_text().unwrap(), expected);
        assert_eq!(json.decode::<String>().unwrap(), expected);
    }
}

#[test]
fn an_object_is_searched_and_copied_without_decoding_its_values() {
    let found = object(r#"{ "a": 1, "\u0061": 2.50, "b": "x" }"#);
    assert_eq!(found.get("a").unwrap().as_str(), "2.50");
    let copy = found.without(|key| key == "b").text("\"", "\n").finish();
    assert_eq!(copy.as_json().as_str(), r#"{"a":1,"a":2.50,"\"":"\n"}"#);
    assert_eq!((copy.text("\"").as_deref(), copy.get("b")), (Some("\n"), None));
}

#[test]
fn what_is_encoded_is_parsed() {
    let (empty, a, b) = (object("{ }"), object(r#"{"a":1.0}"#), object(r#"{"b":2}"#));
    let id = Id::new("1.50".parse().unwrap()).unwrap();
    for (body, expected) in [
        (encode_request(1, "m\"", &a, &[&empty]), r#"request 1 m" {"a":1.0}"#),
        (encode_request(1, "m", &empty, &[&a]), r#"request 1 m {"_meta":{"a":1.0} }"#),
        (encode_request(1, "m", &b, &[&a, &empty, &b]), r#"request 1 m {"_meta":{"a":1.0,"b":2},"b":2}"#),
        (encode_notification("m", &a), r#"notification m {"a":1.0}"#),
        (encode_response(&id, Ok(&a)), r#"result 1.50 {"a":1.0}"#),
        (encode_response(&id, Err(&RpcError::new(5, "\n"))), "error 1.50 5"),
    ] {
        assert_eq!(read(str::from_utf8(&body.into_bytes()).unwrap()), expected);
    }
}

fn value() -> impl Strategy<Value = Value> {
    // Strings are scanned in blocks of 32 bytes, so these span several, with escapes across the seams.
    let text = || "[a-zé😀\"\\\\\n\x01]{0,70}";
    let leaf = prop_oneof![
        any::<Option<bool>>().prop_map(|it| json!(it)),
        (-20..20).prop_map(|it| json!(it)),
        any::<f64>().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec(("[a\"é]{0,3}", inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..seeded() })]

    #[test]
    fn validity_and_extent_agree_with_serde_json(
        text in damaged(value().prop_map(|it| it.to_string().into()), b"\"\\{}[],:-+.eE0u \t\x0c\x1f"),
    ) {
        let theirs = str::from_utf8(&text).ok().and_then(|text| serde_json::from_str::<&RawValue>(text).ok());
        let ours = Json::parse(text.clone()).ok();
        prop_assert_eq!(ours.as_ref().map(Json::as_str), theirs.map(RawValue::get));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..seeded() })]

    /// Strings are scanned a block at a time, so runs of backslashes must fall across every boundary.
    #[test]
    fn a_string_full_of_escapes_is_judged_as_serde_json_does(
        pieces in prop::collection::vec(prop::sample::select(
            &[r"\\", r"\\", r"\\", r#"\""#, r"\n", r"\r", r"\/", r"\u00e9", "a", "n", "é", "0123456789"][..],
        ), 0..60),
        flaw in prop::sample::select(&["", "", "\\", "\"", "\n", r"\u12"][..]),
        place: prop::sample::Index,
    ) {
        let (before, after) = pieces.split_at(place.index(pieces.len() + 1));
        let text = format!("\"{}{flaw}{}\"", before.concat(), after.concat());
        prop_assert_eq!(text.parse::<Json>().is_ok(), serde_json::from_str::<&RawValue>(&text).is_ok(), "{}", text);
    }
}

proptest! {
    #![proptest_config(seeded())]

    /// Escapes and wide characters fall on every boundary of the blocks and pieces that strings are worked on in.
    #[test]
    fn a_string_of_any_length_goes_out_and_comes_back(
        runs in prop::collection::vec((prop::sample::select(&['a', '"', '\\', '\n', '\u{1}', 'é', '東', '😀'][..]), 1..200usize), 0..99),
    ) {
        let text = String::from_iter(runs.into_iter().flat_map(|(character, count)| std::iter::repeat_n(character, count)));
        let quoted = Object::builder().text("a", &text).finish().get("a").unwrap();
        prop_assert_eq!(quoted.as_str(), serde_json::to_string(&text).unwrap());
        // This is how Python writes it.
        let in_ascii = quoted.as_str().replace('é', r"\u00e9").replace('😀', r"\ud83d\ude00");
        for quoted in [quoted.as_str(), &in_ascii] {
            let read: (String, u8) = format!("[{quoted},7]").parse::<Json>().unwrap().decode().unwrap();
            prop_assert_eq!(read, (text.clone(), 7));
        }
    }
}

#[test]
fn a_long_string_is_encoded_as_serde_json_does_wherever_it_stands() {
    #[derive(serde::Serialize)]
    enum Variant<'a> {
        Unit,
        Newtype(&'a str),
        Tuple(&'a str, i128),
        Struct { text: Option<&'a str>, raw: &'a RawValue },
    }
    #[derive(serde::Serialize)]
    struct Newtype<'a>(&'a str);
    #[derive(serde::Serialize)]
    struct Pair<'a>(&'a str, f32);
    let long = &*"é\"\\\n\u{1}東a".repeat(99);
    let raw = serde_json::value::to_raw_value(&[long]).unwrap();
    let variants = [
        Variant::Unit,
        Variant::Newtype(long),
        Variant::Tuple(long, i128::MIN),
        Variant::Struct { text: Some(long), raw: &raw },
    ];
    let all = (
        variants,
        Newtype(long),
        Pair(long, f32::NAN),
        json!({ long: [long, null, 1.5] }),
        Json::from(json!(long)),
        &raw,
        'c',
    );
    assert_eq!(Json::encode(&all).unwrap().as_str(), serde_json::to_string(&all).unwrap());
}
