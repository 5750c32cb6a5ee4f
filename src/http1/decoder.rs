use std::marker::PhantomData;

use bytes::{Buf, Bytes};

use super::chunked::Chunked;
use super::framing::Framing;
use super::{Error, Head};
use crate::buffer::Gather;

/// A step in an HTTP message.
#[derive(Debug)]
pub enum Part<H> {
    /// The head. Interim (1xx) responses are skipped.
    Head(H),
    /// Some of the body, as a slice of the input.
    Body(Bytes),
    /// The end of the message.
    End,
}

/// Reads one connection's messages, with the same outcome however their bytes are split.
///
/// `H` is [`http::request::Parts`] on a server and [`http::response::Parts`] on a client, which must send no
/// `HEAD` request. After an error, drop the connection.
///
/// ```
/// # use mcp_sansio::{bytes::Bytes, http, http1::{Decoder, MAX_HEAD, Part}};
/// let mut decoder = Decoder::<http::response::Parts>::new(MAX_HEAD);
/// let mut input = Bytes::from("HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nhi");
/// assert!(matches!(decoder.decode(&mut input)?, Some(Part::Head(head)) if head.status == 200));
/// assert!(matches!(decoder.decode(&mut input)?, Some(Part::Body(body)) if body == "hi"));
/// assert!(matches!(decoder.decode(&mut input)?, Some(Part::End)));
/// assert!(decoder.keeps_alive());
/// # Ok::<(), mcp_sansio::http1::Error>(())
/// ```
#[derive(Debug)]
pub struct Decoder<H> {
    max_head: usize,
    state: State,
    keeps_alive: bool,
    head: PhantomData<fn() -> H>,
}

#[derive(Debug)]
enum State {
    Head(PartialHead),
    Length(u64),
    Chunked(Chunked),
    UntilClose,
}

impl<H: Head> Decoder<H> {
    /// A decoder for heads of at most `max_head` bytes. Bodies pass through, so the reader bounds those.
    pub fn new(max_head: usize) -> Self {
        Self { max_head, state: State::Head(PartialHead::default()), keeps_alive: true, head: PhantomData }
    }

    /// Takes the next part from `input`. `None` means that it took every byte and needs more.
    pub fn decode(&mut self, input: &mut Bytes) -> Result<Option<Part<H>>, Error> {
        loop {
            return Ok(match &mut self.state {
                State::Head(partial) => {
                    let Some(head) = partial.read::<H>(input, self.max_head)? else { return Ok(None) };
                    let Some((framing, keeps_alive)) = head.framing()? else { continue };
                    self.keeps_alive = keeps_alive;
                    self.state = match framing {
                        Framing::Length(length) => State::Length(length),
                        Framing::Chunked => State::Chunked(Chunked::default()),
                        Framing::Close => State::UntilClose,
                    };
                    Some(Part::Head(head))
                }
                State::Length(0) => Some(self.end()),
                State::Chunked(chunked) => match chunked.decode(input, self.max_head)? {
                    None if chunked.is_done() => Some(self.end()),
                    data => data.map(Part::Body),
                },
                _ if input.is_empty() => None,
                State::Length(left) => {
                    let data = take_up_to(input, *left);
                    *left -= data.len() as u64;
                    Some(Part::Body(data))
                }
                State::UntilClose => Some(Part::Body(std::mem::take(input))),
            });
        }
    }

    /// Reports that the peer has closed the connection, once [`Self::decode`] has nothing more to give.
    /// `None` means that it closed between messages.
    pub fn finish(&mut self) -> Result<Option<Part<H>>, Error> {
        self.keeps_alive = false;
        match &self.state {
            State::Head(partial) if partial.bytes.trim_ascii().is_empty() => Ok(None),
            State::UntilClose => Ok(Some(self.end())),
            _ => Err(Error::CutOff),
        }
    }

    /// Whether the last head lets the connection carry another message.
    pub fn keeps_alive(&self) -> bool {
        self.keeps_alive
    }

    fn end(&mut self) -> Part<H> {
        self.state = State::Head(PartialHead::default());
        Part::End
    }
}

pub(super) fn take_up_to(input: &mut Bytes, most: u64) -> Bytes {
    input.split_to(usize::try_from(most).map_or(input.len(), |most| most.min(input.len())))
}

/// The lines of a head that came in pieces.
#[derive(Debug, Default)]
struct PartialHead {
    bytes: Gather,
    line_start: usize,
    has_first_line: bool,
}

impl PartialHead {
    fn read<H: Head>(&mut self, input: &mut Bytes, max_head: usize) -> Result<Option<H>, Error> {
        if self.bytes.is_empty()
            && !input.is_empty()
            && let Ok(Some((head, length))) = H::parse(input)
            && length <= max_head
        {
            input.advance(length);
            return Ok(Some(head));
        }
        // Parsing only after the first line and the last keeps the work linear, yet refuses another protocol
        // early. Faults are always found on this path, so they do not depend on the split.
        while !input.is_empty() {
            let end = memchr::memchr(b'\n', input);
            let length = end.map_or(input.len(), |end| end + 1);
            if self.bytes.len() + length > max_head {
                return Err(Error::HeadTooLarge);
            }
            self.bytes.push(input.split_to(length));
            if end.is_none() {
                break;
            }
            let is_blank = matches!(self.bytes[self.line_start..], [b'\n'] | [b'\r', b'\n']);
            self.line_start = self.bytes.len();
            if is_blank == self.has_first_line {
                let bytes = self.bytes.take();
                if let Some((head, _)) = H::parse(&bytes)? {
                    *self = Self::default();
                    return Ok(Some(head));
                }
                self.bytes.push(bytes);
                self.has_first_line = true;
            }
        }
        Ok(None)
    }
}
