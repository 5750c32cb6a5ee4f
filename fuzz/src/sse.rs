//! The event-stream decoder against a plain reading of the standard, and the encoder against the decoder.

use std::time::Duration;

use mcp_sansio::bytes::Bytes;
use mcp_sansio::sse::{Decoder, Encoder, Event};

use crate::split::{however_split, tight_limit};

/// What the decoder allows a line beyond its limit.
const LINE_OVERHEAD: usize = 1024;

#[derive(Debug, Default, PartialEq)]
struct Stream {
    events: Vec<Event>,
    id: Option<Bytes>,
    retry: Option<Duration>,
    is_too_large: bool,
}

pub fn sse(data: &[u8]) {
    let (expected, limit) = (by_the_standard(data), tight_limit(data) / 2);
    assert_eq!(decode(vec![data.to_vec().into()], usize::MAX), expected);

    let bounded = however_split(data, |pieces| decode(pieces, limit));
    assert!(expected.events.starts_with(&bounded.events));
    assert!(bounded.events.iter().all(|event| event.data.len() <= limit));
    if !bounded.is_too_large {
        assert_eq!(bounded, expected);
        assert!(data.split(|byte| b"\r\n".contains(byte)).all(|line| line.len() <= limit + LINE_OVERHEAD));
    }

    let (text, mut out) = (String::from_utf8_lossy(data), Vec::new());
    let field = text.split(':').next().unwrap();
    let retry = Duration::from_millis(limit as u64);
    if let Ok(event) = Encoder::new(&mut out).id(field).and_then(|event| event.name(field)) {
        event.retry(retry).data(data);
        let name = if field.is_empty() { "message" } else { field }.to_owned().into();
        let events = vec![Event { name, data: with_line_feeds(data).into() }];
        let sent =
            Stream { events, id: Some(field.to_owned().into()), retry: Some(retry), is_too_large: false };
        assert_eq!(decode(vec![out.into()], usize::MAX), sent);
    }
}

fn decode(mut pieces: Vec<Bytes>, limit: usize) -> Stream {
    let (mut decoder, mut events) = (Decoder::new(limit), Vec::new());
    let is_too_large = pieces.iter_mut().any(|piece| {
        std::iter::from_fn(|| decoder.decode(piece).transpose())
            .any(|it| it.map(|it| events.push(it)).is_err())
    });
    Stream { events, id: decoder.last_event_id().cloned(), retry: decoder.retry(), is_too_large }
}

fn with_line_feeds(text: &[u8]) -> Vec<u8> {
    let kept = (0..text.len()).filter(|&at| !text[..=at].ends_with(b"\r\n"));
    kept.map(|at| if text[at] == b'\r' { b'\n' } else { text[at] }).collect()
}

fn by_the_standard(text: &[u8]) -> Stream {
    let text = with_line_feeds(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text));
    let (mut stream, mut id, mut name, mut data) = (Stream::default(), None, &b""[..], Vec::new());
    for line in text.split_inclusive(|&byte| byte == b'\n').filter_map(|line| line.strip_suffix(b"\n")) {
        let mut halves = line.splitn(2, |&byte| byte == b':');
        let (field, value) = (halves.next().unwrap(), halves.next().unwrap_or_default());
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match field {
            _ if line.is_empty() => {
                if !data.is_empty() {
                    let name = Bytes::copy_from_slice(if name.is_empty() { b"message" } else { name });
                    stream.events.push(Event { name, data: data.join(&b'\n').into() });
                }
                (stream.id, name, data) = (id.map(Bytes::copy_from_slice), b"", Vec::new());
            }
            b"data" => data.push(value),
            b"event" => name = value,
            b"id" if !value.contains(&0) => id = Some(value),
            b"retry" if !value.is_empty() && value.iter().all(u8::is_ascii_digit) => {
                let milliseconds = str::from_utf8(value).unwrap().parse().unwrap_or(u64::MAX);
                stream.retry = Some(Duration::from_millis(milliseconds));
            }
            _ => {}
        }
    }
    stream
}
