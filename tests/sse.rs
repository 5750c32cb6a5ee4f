//! The event-stream decoder and encoder.

mod support;

use std::time::Duration;

use bytes::Bytes;
use mcp_sansio::sse::{Decoder, Encoder, Event, InvalidField};
use proptest::prelude::*;
use support::{WHOLE, damaged, lengths, pieces, seeded};

#[derive(Debug, Default, PartialEq)]
struct Decoded {
    events: Vec<Event>,
    last_event_id: Option<Bytes>,
    retry: Option<Duration>,
    is_too_large: bool,
}

fn decode(text: &[u8], lengths: &[usize], limit: usize) -> Decoded {
    let (mut decoder, mut events) = (Decoder::new(limit), Vec::new());
    let is_too_large = pieces(text, lengths).iter_mut().any(|piece| {
        std::iter::from_fn(|| decoder.decode(piece).transpose())
            .any(|it| it.map(|it| events.push(it)).is_err())
    });
    Decoded { events, last_event_id: decoder.last_event_id().cloned(), retry: decoder.retry(), is_too_large }
}

fn event(name: &str, data: &str) -> Event {
    Event { name: name.to_owned().into(), data: data.to_owned().into() }
}

#[test]
fn lines_become_events() {
    let cases: [(&str, &[(&str, &str)]); 9] = [
        ("data:a\r\rdata: b\r\n\r\ndata:  c\n\n", &[("message", "a"), ("message", "b"), ("message", " c")]),
        ("data\ndata: a:b\ndata\n\n", &[("message", "\na:b\n")]),
        ("data:\n\n", &[("message", "")]),
        ("event: a\nevent: b\ndata: 1\n\ndata: 2\n\n", &[("b", "1"), ("message", "2")]),
        ("event: a\n\ndata: 1\n\n", &[("message", "1")]),
        (": data: 1\nData: 2\ndata : 3\n\n", &[]),
        ("\u{feff}data: 1\n\n\u{feff}data: 2\n\n", &[("message", "1")]),
        ("data: a\u{2028}b\u{85}\n\n", &[("message", "a\u{2028}b\u{85}")]),
        ("data: unfinished\n", &[]),
    ];
    for (text, events) in cases {
        let events: Vec<_> = events.iter().map(|(name, data)| event(name, data)).collect();
        assert_eq!(decode(text.as_bytes(), WHOLE, 99).events, events, "{text:?}");
    }
}

#[test]
fn an_id_counts_once_its_event_ends_and_a_retry_at_once() {
    for (text, id, retry) in [
        ("id: 1\n\ndata: a\n\n", Some("1"), None),
        ("id: 1\n\nid: 2\nretry: 5\ndata: a\n", Some("1"), Some(5)),
        ("id: 1\n\nid: a\0b\n\n", Some("1"), None),
        ("id: 1\n\nid\n\n", Some(""), None),
        ("retry: 5\nretry: +6\nretry: 7s\nretry:\n", None, Some(5)),
        ("retry: 99999999999999999999999\n", None, Some(u64::MAX)),
    ] {
        let decoded = decode(text.as_bytes(), WHOLE, 99);
        assert_eq!(decoded.last_event_id, id.map(Bytes::from), "{text:?}");
        assert_eq!(decoded.retry, retry.map(Duration::from_millis), "{text:?}");
    }
}

#[test]
fn the_limit_bounds_each_event_and_each_line_but_not_the_stream() {
    for (text, is_too_large) in [
        ("data: 12345\nid: 1\n\n".repeat(500), false),
        (": tick\n".repeat(500), false),
        ("data: 123456\n\n".into(), true),
        ("data: 12\ndata: 34\n\n".into(), false),
        ("data: 12\ndata: 345\n\n".into(), true),
        ("data\n".repeat(7), true),
        (":".repeat(2000), true),
    ] {
        assert_eq!(decode(text.as_bytes(), &[7], 5).is_too_large, is_too_large, "{text:.30}");
    }
}

#[test]
fn a_field_cannot_smuggle_a_line() {
    for value in ["a\nb", "a\rb", "a\0b"] {
        let mut out = Vec::new();
        assert_eq!(Encoder::new(&mut out).id(value).err(), Some(InvalidField));
        assert_eq!(Encoder::new(&mut out).name(value).err(), Some(InvalidField));
        assert_eq!(out, b"");
    }
}

fn stream() -> impl Strategy<Value = Vec<u8>> {
    let line = "((data|data|event|id|retry|x|):? ?[0-9é :]{0,12})?(\n|\r|\r\n){1,2}";
    let line = prop_oneof![40 => line, 1 => ":{1020,1060}\n"];
    ("\u{feff}?", prop::collection::vec(line, 0..20))
        .prop_map(|(mark, lines)| (mark + &lines.concat()).into())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_split_makes_no_difference(
        text in damaged(stream(), b"\r\n: \0"),
        lengths in lengths(),
        limit in 0..60usize,
    ) {
        let whole = decode(&text, WHOLE, limit);
        prop_assert_eq!(&decode(&text, &lengths, limit), &whole);
        prop_assert_eq!(&decode(&text, &[1], limit), &whole);
    }

    #[test]
    fn what_is_encoded_is_decoded(
        events in prop::collection::vec(("[a-c: ]{1,4}", "[0-9é: ]{0,4}", any::<u32>(), "[aé:\r\n ]{0,12}"), 1..5),
        lengths in lengths(),
    ) {
        let (mut text, mut expected) = (Vec::new(), Decoded::default());
        for (name, id, retry, data) in events {
            let retry = Duration::from_millis(retry.into());
            Encoder::new(&mut text).name(&name)?.id(&id)?.retry(retry).data(data.as_bytes());
            expected.events.push(event(&name, &data.replace("\r\n", "\n").replace('\r', "\n")));
            (expected.last_event_id, expected.retry) = (Some(id.into()), Some(retry));
        }
        prop_assert_eq!(decode(&text, &lengths, 99), expected);
    }
}
