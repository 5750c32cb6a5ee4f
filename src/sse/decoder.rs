use std::time::Duration;

use bytes::{Buf, Bytes};

use crate::buffer::Gather;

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
    line: Gather,
    is_first_line: bool,
    /// The last line ended in CR, so an LF that comes next belongs to it.
    after_cr: bool,
    name: Bytes,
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
            line: Gather::default(),
            is_first_line: true,
            after_cr: false,
            name: Bytes::new(),
            data: None,
            pending_id: None,
            last_event_id: None,
            retry: None,
        }
    }

    /// Takes bytes from `input` up to the end of the next event. `None` means that it took them all.
    pub fn decode(&mut self, input: &mut Bytes) -> Result<Option<Event>, TooLarge> {
        while let Some(&first) = input.first() {
            if std::mem::take(&mut self.after_cr) && first == b'\n' {
                input.advance(1);
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', input);
            let length = end.unwrap_or(input.len());
            if self.data_len() + self.line.len() + length > self.max_event.saturating_add(LINE_OVERHEAD) {
                return Err(TooLarge);
            }
            self.line.push(input.split_to(length));
            if end.is_some() {
                self.after_cr = input.get_u8() == b'\r';
                if let Some(event) = self.end_line()? {
                    return Ok(Some(event));
                }
            }
        }
        Ok(None)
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

    fn end_line(&mut self) -> Result<Option<Event>, TooLarge> {
        let mut line = self.line.take();
        if std::mem::take(&mut self.is_first_line) && line.starts_with(BYTE_ORDER_MARK) {
            line.advance(BYTE_ORDER_MARK.len());
        }
        if line.is_empty() {
            return Ok(self.end_event());
        }
        let colon = line.iter().position(|&byte| byte == b':').unwrap_or(line.len());
        let value_start = colon + if line.get(colon + 1) == Some(&b' ') { 2 } else { 1 };
        let value = || line.slice(value_start.min(line.len())..);
        match &line[..colon] {
            b"data" => {
                if let Some(data) = &mut self.data {
                    data.push(Bytes::from_static(b"\n"));
                }
                self.data.get_or_insert_default().push(value());
                if self.data_len() > self.max_event {
                    return Err(TooLarge);
                }
            }
            b"event" => self.name = value(),
            b"id" if !line.contains(&0) => self.pending_id = Some(value()),
            b"retry" => self.retry = milliseconds(&value()).or(self.retry),
            _ => {}
        }
        Ok(None)
    }

    fn end_event(&mut self) -> Option<Event> {
        if let Some(id) = self.pending_id.take() {
            self.last_event_id = Some(id);
        }
        let name = std::mem::take(&mut self.name);
        let name = if name.is_empty() { Bytes::from_static(b"message") } else { name };
        Some(Event { name, data: self.data.take()?.take() })
    }
}

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Room for a field's name, and for an `id` line behind data that fills the limit.
const LINE_OVERHEAD: usize = 1024;

fn milliseconds(digits: &[u8]) -> Option<Duration> {
    let add_digit = |sum: u64, &digit: &u8| {
        digit.is_ascii_digit().then(|| sum.saturating_mul(10).saturating_add(u64::from(digit - b'0')))
    };
    digits.iter().try_fold(0, add_digit).filter(|_| !digits.is_empty()).map(Duration::from_millis)
}
