//! `Json::decode` walks the text itself, and must read every type as `serde_json` does.

mod support;

use std::collections::BTreeMap;
use std::fmt::Debug;

use mcp_sansio::jsonrpc::Json;
use proptest::prelude::*;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use serde_json::value::RawValue;
use support::seeded;

#[derive(Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
enum Shape {
    #[serde(rename = "a")]
    Unit,
    #[serde(rename = "b")]
    Newtype(Box<Option<Shape>>),
    #[serde(rename = "1")]
    Tuple(u8, String),
}

#[derive(Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Wrapped<T>(T);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "`Debug` reads them")]
struct Strict {
    a: Option<Wrapped<String>>,
    #[serde(default)]
    b: Vec<Strict>,
}

#[derive(Debug, Deserialize)]
#[expect(dead_code, reason = "`Debug` reads them")]
struct Open {
    a: Option<Box<RawValue>>,
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "a")]
#[expect(dead_code, reason = "`Debug` reads them")]
enum Tagged {
    #[serde(rename = "a")]
    One { b: Option<f64> },
}

/// Falls back on a default, as some users' types do.
#[derive(Debug, PartialEq)]
struct Lenient<T>(Option<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Lenient<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(T::deserialize(deserializer).ok()))
    }
}

/// Each item must read as it would alone, whatever became of those before it.
fn recovers<T: DeserializeOwned + Debug>(text: &str) {
    let alone = Lenient(text.parse::<Json>().unwrap().decode::<T>().ok());
    let both: Json = format!(r#"[[{text}, {text}], {{"a": {text}, "b": {text}}}, 7]"#).parse().unwrap();
    let read: (Vec<Lenient<T>>, BTreeMap<String, Lenient<T>>, u8) = both.decode().unwrap();
    let expected = ([&alone; 2], BTreeMap::from([("a", &alone), ("b", &alone)]), 7);
    assert_eq!(format!("{read:?}"), format!("{expected:?}"), "{text}");
}

fn agree<T: DeserializeOwned + Debug>(text: &str) {
    let (ours, theirs) =
        (text.parse::<Json>().unwrap().decode::<T>().ok(), serde_json::from_str::<T>(text).ok());
    assert_eq!(format!("{ours:?}"), format!("{theirs:?}"), "{text} as {}", std::any::type_name::<T>());
}

/// Few names and values, so that many documents fit the types.
fn document() -> impl Strategy<Value = String> {
    const NAMES: &[&str] =
        &[r#""a""#, r#""a""#, r#""b""#, r#""\u0062""#, r#""1""#, r#""-7""#, r#""1 ""#, r#""true""#, r#""""#];
    const OTHERS: &[&str] = &[
        "null",
        "true",
        "0",
        "-0",
        "7",
        "256",
        "-1",
        "1.5e3",
        "1e999",
        "18446744073709551616",
        r#""é\n]},:""#,
    ];
    let (name, gap) = (|| prop::sample::select(NAMES), || prop::sample::select(&["", "", " ", "\r\n\t"][..]));
    let leaf = prop_oneof![name(), prop::sample::select(OTHERS)].prop_map(String::from);
    leaf.prop_recursive(3, 10, 3, move |inner| {
        let spaced =
            (gap(), inner, gap()).prop_map(|(before, value, after)| format!("{before}{value}{after}"));
        let member = (gap(), name(), gap(), spaced.clone())
            .prop_map(|(a, name, b, value)| format!("{a}{name}{b}:{value}"));
        prop_oneof![
            prop::collection::vec(spaced, 0..4).prop_map(|all| format!("[{}]", all.join(","))),
            prop::collection::vec(member, 0..3).prop_map(|all| format!("{{{}}}", all.join(","))),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, ..seeded() })]

    #[test]
    fn every_type_reads_as_it_does_with_serde_json(text in document()) {
        macro_rules! as_each {
            ($($type:ty),+) => { $(agree::<$type>(&text); agree::<Vec<$type>>(&text); agree::<BTreeMap<String, $type>>(&text);)+ };
        }
        as_each!(Value, (), bool, u8, i64, u128, f64, char, String, Option<i8>, (u8, String), [Value; 2], IgnoredAny);
        as_each!(Box<RawValue>, Json, Shape, Strict, Open, Tagged, Wrapped<u8>, std::ffi::CString);
        as_each!(BTreeMap<i8, Value>, BTreeMap<bool, Value>, BTreeMap<Shape, Value>, BTreeMap<Wrapped<u8>, Value>, BTreeMap<std::ffi::CString, u8>);
    }

    #[test]
    fn a_swallowed_error_costs_only_its_own_item(text in document()) {
        macro_rules! as_each {
            ($($type:ty),+) => { $(recovers::<$type>(&text);)+ };
        }
        as_each!(String, u8, (u8,), Shape, Strict, Vec<Vec<String>>, BTreeMap<i8, Lenient<Strict>>);
    }

    /// Strings are read a block at a time, so each kind of escape must fall across every boundary.
    #[test]
    fn escapes_are_undone_wherever_they_stand(
        pieces in prop::collection::vec(prop::sample::select(&[
            (r"\\", "\\"), (r#"\""#, "\""), (r"\n", "\n"), (r"\/\b\f\r\t", "/\x08\x0c\r\t"), (r"\u0000", "\0"),
            (r"\u00e9", "é"), (r"\u6771", "東"), (r"\uD83D\ude00", "😀"), (r"\ud83d!", "\u{fffd}!"),
            (r"\ud83d\n", "\u{fffd}\n"), (r"\ude00", "\u{fffd}"), (r"\\u0041", r"\u0041"), ("n", "n"), ("é", "é"),
            ("abcdefghijklmnopqrstuvwxyz", "abcdefghijklmnopqrstuvwxyz"),
        ][..]), 0..60),
    ) {
        let (text, meaning): (String, String) = pieces.into_iter().unzip();
        let twice: Json = format!(r#"["{text}","{text}"]"#).parse().unwrap();
        prop_assert_eq!(twice.decode::<[String; 2]>().unwrap(), [&*meaning; 2]);
    }
}

#[test]
fn a_mismatch_is_named_without_a_place_that_would_mislead() {
    let error =
        r#"{"a": [1, "x"]}"#.parse::<Json>().unwrap().decode::<BTreeMap<String, Vec<u8>>>().unwrap_err();
    assert_eq!(error.to_string(), r#"invalid type: string "x", expected u8"#);
}

#[test]
fn a_value_that_was_never_bounded_cannot_overflow_the_stack() {
    let deep = (0..300).fold(Value::Null, |inner, _| Value::Array(vec![inner]));
    assert!(Json::from(deep).decode::<Value>().unwrap_err().to_string().contains("nests deeper"));
}
