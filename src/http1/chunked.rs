//! The chunked transfer coding (RFC 9112, section 7.1).
//!
//! Only CRLF ends a line here. Readers that differ on a bare LF are how requests are smuggled.

use bytes::{Buf, Bytes};

use super::Error;

#[derive(Clone, Copy, Debug, Default)]
enum State {
    #[default]
    SizeStart,
    Size(u64),
    /// White space after the size.
    Padding(u64),
    Extension(u64),
    SizeLf(u64),
    Data(u64),
    DataCr,
    DataLf,
    TrailerStart,
    Trailer,
    TrailerLf,
    LastLf,
    Done,
}

#[derive(Debug, Default)]
pub(super) struct Chunked {
    state: State,
    /// Bytes since the last data, which bounds extensions and trailers. Both are skipped.
    overhead: usize,
}

impl Chunked {
    /// Takes the next piece of data from `input`. `None` means that `input` or the body has ended.
    pub(super) fn decode(&mut self, input: &mut Bytes, max_overhead: usize) -> Result<Option<Bytes>, Error> {
        while !input.is_empty() && !self.is_done() {
            if let State::Data(left) = self.state {
                let data = super::decoder::take_up_to(input, left);
                let left = left - data.len() as u64;
                *self =
                    Self { state: if left == 0 { State::DataCr } else { State::Data(left) }, overhead: 0 };
                return Ok(Some(data));
            }
            self.overhead += 1;
            if self.overhead > max_overhead {
                return Err(Error::HeadTooLarge);
            }
            self.state = next(self.state, input.get_u8()).ok_or(Error::Malformed("invalid chunk"))?;
        }
        Ok(None)
    }

    pub(super) fn is_done(&self) -> bool {
        matches!(self.state, State::Done)
    }
}

fn next(state: State, byte: u8) -> Option<State> {
    use State::*;
    let digit = || char::from(byte).to_digit(16).map(u64::from);
    Some(match (state, byte) {
        (SizeStart, _) => Size(digit()?),
        (Size(size) | Padding(size) | Extension(size), b'\r') => SizeLf(size),
        (Size(size) | Padding(size), b' ' | b'\t') => Padding(size),
        (Size(size) | Padding(size), b';') => Extension(size),
        (Size(size), _) => Size(size.checked_mul(16)? + digit()?),
        (SizeLf(0) | TrailerLf, b'\n') => TrailerStart,
        (SizeLf(size), b'\n') => Data(size),
        (DataCr, b'\r') => DataLf,
        (DataLf, b'\n') => SizeStart,
        (TrailerStart, b'\r') => LastLf,
        (Trailer, b'\r') => TrailerLf,
        (LastLf, b'\n') => Done,
        (_, b'\n') => return None,
        (Extension(size), _) => Extension(size),
        (TrailerStart | Trailer, _) => Trailer,
        _ => return None,
    })
}
