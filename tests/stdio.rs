//! The framing of the stdio transport.

mod support;

use bytes::Bytes;
use mcp_sansio::stdio::{Decoder, TooLong, encode};
use proptest::prelude::*;
use serde_json::{Value, json};
use support::{WHOLE, damaged, lengths, pieces, seeded};

fn lines(text: &[u8], lengths: &[usize], max_line: usize) -> Vec<Result<Bytes, TooLong>> {
    let (mut decoder, mut lines) = (Decoder::new(max_line), Vec::new());
    for mut piece in pieces(text, lengths) {
        lines.extend(std::iter::from_fn(|| decoder.decode(&mut piece)));
    }
    lines
}

#[test]
fn lines_are_trimmed_and_one_past_the_limit_spoils_no_other() {
    let too_long = Err(TooLong { id: None, has_method: false });
    assert_eq!(
        lines("\u{feff}a\r\n\n \r\n12345678\n123456789\n b \nunfinished".as_bytes(), WHOLE, 8),
        [Ok("a".into()), Ok("12345678".into()), too_long, Ok("b".into())]
    );
}

/// The id of an overlong line, and whether it has a method. `@` stands for its bulk.
fn about(line: &str, bulk: &str) -> (Option<String>, bool) {
    let too_long =
        lines(format!("{}\n", line.replace('@', bulk)).as_bytes(), &[100], 64).remove(0).unwrap_err();
    (too_long.id.map(|id| id.as_json().to_string()), too_long.has_method)
}

#[test]
fn an_overlong_line_gives_the_id_at_either_end_wherever_it_is_cut() {
    for bulk in ["", "x", "xx"].map(|shift| shift.to_owned() + &"東".repeat(500)) {
        let request = (Some("7".to_owned()), true);
        assert_eq!(about(r#"{"id":7,"method":"m","params":{"a":"@"}}"#, &bulk), request);
        assert_eq!(about("\u{feff}{\"id\":7,\"method\":\"m\",\"params\":{\"a\":\"@\"}}\r", &bulk), request);
        assert_eq!(about(r#"{"method":"m","params":{"a":"@","id":8},"id":7}"#, &bulk), request);
        assert_eq!(about(r#"{"result":{"a":"@"},"id":"q"}"#, &bulk), (Some("\"q\"".into()), false));
        assert_eq!(about(r#"{"method":"m","params":{"a":"@","id":8}}"#, &bulk), (None, true));
    }
    for size in 480..520 {
        let (id, _) = about(r#"{"a":"@","id":12345,"b":"@@"}"#, &"x".repeat(size));
        assert!(id.as_deref().is_none_or(|id| id == "12345"), "{id:?}");
    }
}

#[test]
fn a_pretty_printed_message_becomes_one_line() {
    let (message, mut out) = (json!({ "a": ["x\ny", { "b": "\r" }] }), b"before\n".to_vec());
    encode(&mut out, format!("{message:#}").replace('\n', "\r\n").as_bytes());
    let [_, Ok(line)] = &lines(&out, WHOLE, 999)[..] else { panic!("it is not one line") };
    assert_eq!((serde_json::from_slice::<Value>(line).unwrap(), line.contains(&b'\r')), (message, false));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn how_the_bytes_are_split_changes_nothing(
        text in damaged(Just(br#"{"id":1,"method":"m","params":{}}"#.repeat(30)), b"\n\n\n\r ,}"),
        lengths in lengths(),
        max_line in 1..900usize,
    ) {
        let text = [&text[..], b"\n"].concat();
        prop_assert_eq!(lines(&text, &lengths, max_line), lines(&text, WHOLE, max_line));
    }
}
