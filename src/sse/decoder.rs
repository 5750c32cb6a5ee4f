use std::time::Duration;

use bytes::{Buf, Bytes};

use crate::buffer::{Gather, Recycled};

/// One event. Its bytes are as they came: whoever reads them checks the encoding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The event's type, which is `message` unless the stream named another.
    pub name: Bytes,
    /// The `data` lines, joined by line feeds.
    pub data: Bytes,
}

/// An event or a line outgrew the decoder's limit. The stream cannot be read any further.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an event is larger than the limit")]
pub struct TooLarge;

/// Turns the bytes of a stream into events, with the same outcome however they are split.
///
/// An event with one line of data that arrives in one piece is a slice of that piece.
///
/// ```
/// # use mcp_sansio::{bytes::Bytes, sse::Decoder};
/// let mut decoder = Decoder::new(1024);
/// assert_eq!(decoder.decode(&mut Bytes::from("id: 7\ndata: he"))?, None);
/// let event = decoder.decode(&mut Bytes::from("llo\n\n"))?.unwrap();
/// assert_eq!(event.data, "hello");
/// assert_eq!(decoder.last_event_id().unwrap(), "7");
/// # Ok::<(), mcp_sansio::sse::TooLarge>(())
/// ```
#[derive(Debug)]
pub struct Decoder {
    max_event: usize,
    /// The start of a line that has yet to end.
    line: Recycled,
    is_first_line: bool,
    /// The last line ended in CR, so an LF that comes next belongs to it.
    after_cr: bool,
    name: Option<Bytes>,
    data: Option<Gather>,
    /// An id counts only once its event is complete: resuming after a part of one would skip the rest.
    pending_id: Option<Bytes>,
    last_event_id: Option<Bytes>,
    retry: Option<Duration>,
}

impl Decoder {
    /// A decoder for events with at most `max_event` bytes of data.
    pub fn new(max_event: usize) -> Self {
        Self {
            max_event,
            line: Recycled::default(),
            is_first_line: true,
            after_cr: false,
            name: None,
            data: None,
            pending_id: None,
            last_event_id: None,
            retry: None,
        }
    }

    /// Takes bytes from `input` up to the end of the next event. `None` means that it took them all.
    pub fn decode(&mut self, input: &mut Bytes) -> Result<Option<Event>, TooLarge> {
        let (mut at, mut event) = (0, None);
        while let (None, Some(rest @ [first, ..])) = (&event, input.get(at..)) {
            if std::mem::take(&mut self.after_cr) && *first == b'\n' {
                at += 1;
                continue;
            }
            let end = if *first == b'\n' { Some(0) } else { memchr::memchr2(b'\n', b'\r', rest) };
            let piece = &rest[..end.unwrap_or(rest.len())];
            if self.data_len() + self.line.len() + piece.len() > self.max_event.saturating_add(LINE_OVERHEAD)
            {
                return Err(TooLarge);
            }
            at += piece.len() + usize::from(end.is_some());
            self.after_cr = end.is_some_and(|end| rest[end] == b'\r');
            if end.is_none() {
                self.line.push(piece);
            } else if self.line.is_empty() {
                event = self.end_line(piece, input)?;
            } else {
                self.line.push(piece);
                let line = Bytes::from(std::mem::take(&mut self.line));
                event = self.end_line(&line, &line)?;
            }
        }
        input.advance(at);
        Ok(event)
    }

    /// The id of the last complete event that had one. An empty id means that the server has withdrawn it.
    pub fn last_event_id(&self) -> Option<&Bytes> {
        self.last_event_id.as_ref()
    }

    /// How long the server last asked its client to wait before reconnecting.
    pub fn retry(&self) -> Option<Duration> {
        self.retry
    }

    fn data_len(&self) -> usize {
        self.data.as_ref().map_or(0, |data| data.len())
    }

    /// `line` is a part of `whole`. Only what is kept becomes a `Bytes`, since each costs two atomic operations.
    fn end_line(&mut self, mut line: &[u8], whole: &Bytes) -> Result<Option<Event>, TooLarge> {
        if std::mem::take(&mut self.is_first_line) {
            line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
        }
        if line.is_empty() {
            return Ok(self.end_event());
        }
        let (field, rest) = line.split_at(line.iter().position(|&byte| byte == b':').unwrap_or(line.len()));
        let ([b':', b' ', value @ ..] | [b':', value @ ..] | value) = rest;
        match field {
            b"data" => {
                if let Some(data) = &mut self.data {
                    data.push(Bytes::from_static(b"\n"));
                }
                self.data.get_or_insert_default().push(whole.slice_ref(value));
                if self.data_len() > self.max_event {
                    return Err(TooLarge);
                }
            }
            b"event" => self.name = (!value.is_empty() && value != MESSAGE).then(|| whole.slice_ref(value)),
            b"id" if !value.contains(&0) => self.pending_id = Some(whole.slice_ref(value)),
            b"retry" => self.retry = milliseconds(value).or(self.retry),
            _ => {}
        }
        Ok(None)
    }

    fn end_event(&mut self) -> Option<Event> {
        if let Some(id) = self.pending_id.take() {
            self.last_event_id = Some(id);
        }
        let name = self.name.take().unwrap_or(Bytes::from_static(MESSAGE));
        Some(Event { name, data: self.data.take()?.take() })
    }
}

const MESSAGE: &[u8] = b"message";
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Room for a field's name, and for an `id` line behind data that fills the limit.
const LINE_OVERHEAD: usize = 1024;

fn milliseconds(digits: &[u8]) -> Option<Duration> {
    let add_digit = |sum: u64, &digit: &u8| {
        digit.is_ascii_digit().then(|| sum.saturating_mul(10).saturating_add(u64::from(digit - b'0')))
    };
    digits.iter().try_fold(0, add_digit).filter(|_| !digits.is_empty()).map(Duration::from_millis)
}
