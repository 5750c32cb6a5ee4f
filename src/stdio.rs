//! The framing of the stdio transport: one JSON-RPC message on each line.

use bytes::{Buf, BufMut, Bytes};

use crate::buffer::Gather;
use crate::jsonrpc::{self, Id, Json, Object};

/// How much of each end of an overlong line is searched for its id.
const END: usize = 512;

/// Cuts a stream of bytes into lines.
#[derive(Debug)]
pub struct Decoder {
    max_line: usize,
    line: Gather,
    /// Both ends of a line that has passed the limit.
    overlong: Option<(Bytes, Vec<u8>)>,
}

/// A line was longer than the limit, and has been passed over.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a line is longer than the limit")]
pub struct TooLong {
    /// The id of its message, if that stood at either end, so that nobody need wait for it in vain.
    pub id: Option<Id>,
    /// Whether a method stood there too, so that it was no response.
    pub has_method: bool,
}

impl Decoder {
    /// A decoder for lines of at most `max_line` bytes.
    pub fn new(max_line: usize) -> Self {
        Self { max_line, line: Gather::default(), overlong: None }
    }

    /// Takes the next line that is not blank from `input`, without white space or a byte order mark around
    /// it. `None` means that `input` is used up. At the end of the stream, pass a line break.
    pub fn decode(&mut self, input: &mut Bytes) -> Option<Result<Bytes, TooLong>> {
        while !input.is_empty() {
            let end = memchr::memchr(b'\n', input);
            self.push(input.split_to(end.unwrap_or(input.len())));
            input.advance(end.map(|_| 1)?);
            if let Some((start, end)) = self.overlong.take() {
                return Some(Err(TooLong::new(&start, &end)));
            }
            let line = self.line.take();
            let text = trimmed(&line);
            if !text.is_empty() {
                return Some(Ok(line.slice_ref(text)));
            }
        }
        None
    }

    fn push(&mut self, piece: Bytes) {
        if self.overlong.is_none() && self.line.len() + piece.len() <= self.max_line {
            return self.line.push(piece);
        }
        let (start, end) = self.overlong.get_or_insert_default();
        for part in [self.line.take(), piece] {
            if start.len() < END {
                *start = [start, &part[..part.len().min(END - start.len())]].concat().into();
            }
            end.extend_from_slice(&part[part.len().saturating_sub(END)..]);
            end.drain(..end.len().saturating_sub(END));
        }
    }
}

impl TooLong {
    fn new(start: &Bytes, end: &[u8]) -> Self {
        // The cut may have gone through a character, which would spoil all of it, or through the id's digits.
        // Only a parse that fails names what it has seen, so a short line loses its last brace.
        let whole = trimmed(start).utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let whole = whole.trim_end_matches(|c: char| c.is_ascii_digit() || c == '}');
        let first = jsonrpc::parse(&start.slice_ref(whole.as_bytes()), u8::MAX).err();
        // Only what follows a comma of the envelope itself makes one whole object.
        let after =
            |comma: usize| Object::try_from(Json::parse([b"{", &end[comma + 1..]].concat()).ok()?).ok();
        let last = memchr::memchr_iter(b',', end).find_map(after).unwrap_or_default();
        Self {
            id: first.as_ref().and_then(|first| first.id().cloned()).or_else(|| Id::new(last.get("id")?)),
            has_method: first.is_some_and(|first| first.has_method()) || last.get("method").is_some(),
        }
    }
}

fn trimmed(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}

/// Appends a message as one line. JSON has line breaks only between its tokens, so spaces can stand for them.
pub fn encode(out: &mut Vec<u8>, message: impl Buf) {
    let mut at = out.len();
    out.reserve(message.remaining() + 1);
    out.put(message);
    while let Some(offset) = memchr::memchr2(b'\n', b'\r', &out[at..]) {
        at += offset;
        out[at] = b' ';
    }
    out.push(b'\n');
}
