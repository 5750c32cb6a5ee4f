//! Undoes the escapes of a checked JSON string.
//!
//! Prose and code have an escape every few words, and a library's decoder stops at each. This one finds those of
//! a whole block at once, which makes it four times as fast on such text.

use super::blocks::{BLOCK, quotes_and_backslashes};
use crate::buffer::Recycled;

/// A block, the longest escape that can start at its end, and a block to move up after that.
const WINDOW: usize = BLOCK + 12 + BLOCK;

/// What each escape of two bytes stands for.
const SHORT: [u8; 256] = {
    let mut table = [0; 256];
    let (letters, meanings, mut at) = (br#""\/bfnrt"#, b"\"\\/\x08\x0c\n\r\t", 0);
    while at < letters.len() {
        table[letters[at] as usize] = meanings[at];
        at += 1;
    }
    table
};

/// Appends the content of a string to `out`. `text` starts after its opening quote, and the result is the place
/// of its closing one.
///
/// Half of a surrogate pair becomes U+FFFD: JavaScript sends one whenever it cuts a string in the middle of an
/// emoji, and a Rust string cannot hold it.
pub(super) fn unescape(text: &[u8], out: &mut Recycled) -> usize {
    let (mut at, mut padded) = (0, [b'"'; WINDOW]);
    loop {
        let rest = text.get(at..).unwrap_or_default();
        let window: &[u8; WINDOW] = rest.first_chunk().unwrap_or_else(|| {
            padded[..rest.len()].copy_from_slice(rest);
            padded[rest.len()..].fill(b'"');
            &padded
        });
        // Copies of a fixed length need no call and no branch, so each takes too much, and the next overwrites that.
        let (start, copy) = (out.len(), out.push_array(window));
        let (mut stops, mut saved, mut end) = (quotes_and_backslashes(&window.as_chunks().0[0]), 0, BLOCK);
        while stops != 0 {
            let from = stops.trailing_zeros() as usize;
            let to = (from - saved) % BLOCK;
            if window[from] == b'"' {
                out.truncate(start + to);
                return at + from;
            }
            copy[to] = SHORT[usize::from(window[from + 1])];
            let (taken, made) =
                if copy[to] == 0 { unicode(&window[from..], &mut copy[to..]) } else { (2, 1) };
            copy[to + made..][..BLOCK].copy_from_slice(&window[from + taken..][..BLOCK]);
            stops &= !(((1 << taken) - 1) << from);
            (saved, end) = (saved + taken - made, end.max(from + taken));
        }
        out.truncate(start + end - saved);
        at += end;
    }
}

/// Writes the character of the `\u` escape that `text` starts with, and says how many bytes it took and made.
#[inline(always)]
fn unicode(text: &[u8], out: &mut [u8]) -> (usize, usize) {
    let (taken, character) = character(text);
    (taken.min(12), character.encode_utf8(out).len().min(4))
}

/// The length and the meaning of the `\u` escape that `text` starts with.
#[inline]
fn character(text: &[u8]) -> (usize, char) {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        // A hexadecimal letter has bit 6 set in either case, and its low bits count from 1.
        Some(digits.iter().fold(0, |sum, &digit| sum << 4 | u32::from((digit & 0xf) + 9 * (digit >> 6))))
    };
    let first = unit(0);
    let (taken, code) =
        match (first, first.filter(|high| (0xd800..0xdc00).contains(high)).and_then(|_| unit(6))) {
            (Some(high), Some(low @ 0xdc00..0xe000)) => {
                (12, Some(0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00)))
            }
            (code, _) => (6, code),
        };
    (taken, code.and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER))
}
