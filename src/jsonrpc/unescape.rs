//! Undoes the escapes of a checked JSON string.
//!
//! Prose and code have an escape every few words, and a library's decoder stops at each. This one finds those of
//! a whole block at once, which makes it four times as fast on such text.

use fearless_simd::Simd;

use super::blocks::{BLOCK, Block, vectorized, window};

/// A block, the longest escape that can start at its end, and a block to move up after that.
const WINDOW: usize = BLOCK + 12 + BLOCK;

/// How much is made before it is checked and moved to its string, while it is still in the nearest cache.
const PIECE: usize = 2048;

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

/// The content of a string, and the place of its closing quote. `text` starts after its opening one.
///
/// Half of a surrogate pair becomes U+FFFD: JavaScript sends one whenever it cuts a string in the middle of an
/// emoji, and a Rust string cannot hold it.
pub(super) fn unescape(text: &[u8]) -> (String, usize) {
    vectorized!(simd => unescape_with(simd, text))
}

#[inline(always)]
pub(super) fn unescape_with(simd: impl Simd, text: &[u8]) -> (String, usize) {
    let (mut content, mut piece, mut padded) = (String::new(), [0; PIECE + WINDOW], [0; WINDOW]);
    // An escape may reach `overhang` bytes into the next block.
    let (mut at, mut overhang, mut filled) = (0, 0, 0);
    loop {
        let window = window(text, at, b'"', &mut padded);
        let copy: &mut [u8; WINDOW] = piece[filled..].first_chunk_mut().expect("a full piece has been moved");
        // Copies of a fixed length need no call and no branch, so each takes too much, and the next overwrites that.
        copy[..BLOCK].copy_from_slice(&window[overhang % BLOCK..][..BLOCK]);
        let mut stops = Block::at_start_of(simd, window).quotes_and_backslashes() >> overhang << overhang;
        let (mut saved, mut end) = (overhang, BLOCK);
        while stops != 0 {
            let from = stops.trailing_zeros() as usize;
            let to = (from - saved) % BLOCK;
            if window[from] == b'"' {
                content.push_str(as_text(&piece[..filled + to]));
                content.shrink_to(2 * content.len());
                return (content, at + from);
            }
            let letter = SHORT[usize::from(window[from + 1])];
            copy[to] = letter;
            let (taken, made) = if letter == 0 { unicode(&window[from..], &mut copy[to..]) } else { (2, 1) };
            copy[to + made..][..BLOCK].copy_from_slice(&window[from + taken..][..BLOCK]);
            stops &= !(((1 << taken) - 1) << from);
            (saved, end) = (saved + taken - made, end.max(from + taken));
        }
        (at, overhang, filled) = (at + BLOCK, end - BLOCK, filled + end - saved);
        if filled >= PIECE {
            filled = move_on(&mut piece[..filled], &mut content, text.len() - at.min(text.len()));
        }
    }
}

/// Moves all but the last character, which may be cut short, and gives the length of that. `left` bytes of input
/// remain, though the string may end before them.
fn move_on(piece: &mut [u8], content: &mut String, left: usize) -> usize {
    let last = piece.iter().rposition(|byte| !(0x80..0xc0).contains(byte)).unwrap_or(0);
    if content.capacity() - content.len() < last {
        content.reserve_exact(piece.len() + left.min(32 * (content.len() + last)));
    }
    content.push_str(as_text(&piece[..last]));
    piece.copy_within(last.., 0);
    piece.len() - last
}

fn as_text(piece: &[u8]) -> &str {
    simdutf8::basic::from_utf8(piece).expect("escapes stand for whole characters")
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
