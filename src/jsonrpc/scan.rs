//! Checks JSON's syntax and depth without decoding it, and says where its parts lie.

use std::ops::Range;

use wide::u8x32;

use super::SyntaxError;

/// Where a value lies in the text. A key's span includes its quotes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    start: u32,
    end: u32,
}

impl Span {
    pub(super) fn new(range: Range<usize>) -> Self {
        // `Scanner::new` has bounded the length.
        Self { start: range.start as u32, end: range.end as u32 }
    }

    pub(super) fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The same bytes, in the part of the text that begins at `origin`.
    pub(super) fn within(self, origin: usize) -> Self {
        Self::new(self.range().start - origin..self.range().end - origin)
    }
}

pub(super) struct Scanner<'a> {
    text: &'a [u8],
    at: usize,
    depth_left: u8,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(text: &'a [u8], max_depth: u8) -> Result<Self, SyntaxError> {
        u32::try_from(text.len()).map_err(|_| SyntaxError::TooLong)?;
        Ok(Self { text, at: 0, depth_left: max_depth })
    }

    /// Skips white space, and returns the byte that follows.
    pub(super) fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.get(self.at)? {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    /// Checks what is left to check of a text from outside: that nothing follows, and its encoding.
    pub(super) fn finish(&mut self) -> Result<(), SyntaxError> {
        self.peek().map_or(Ok(()), |_| Err(self.fault()))?;
        simdutf8::basic::from_utf8(self.text).map(drop).map_err(|_| SyntaxError::Encoding)
    }

    /// Passes over one value of any kind.
    pub(super) fn value(&mut self) -> Result<Span, SyntaxError> {
        let first = self.peek();
        let start = self.at;
        match first {
            Some(b'"') => self.string(),
            Some(b'{') => self.object(|scanner, _| scanner.value().map(drop)).map(drop),
            Some(b'[') => self.array(|scanner| scanner.value().map(drop)).map(drop),
            Some(b't') => self.literal(b"true"),
            Some(b'f') => self.literal(b"false"),
            Some(b'n') => self.literal(b"null"),
            _ => self.number(),
        }?;
        Ok(Span::new(start..self.at))
    }

    /// Passes over an object. `member` is given each key, and must pass over its value.
    pub(super) fn object(
        &mut self,
        mut member: impl FnMut(&mut Self, Span) -> Result<(), SyntaxError>,
    ) -> Result<Span, SyntaxError> {
        self.sequence(b'{', b'}', |scanner| {
            scanner.peek();
            let start = scanner.at;
            scanner.string()?;
            let key = Span::new(start..scanner.at);
            scanner.peek();
            scanner.expect(b':')?;
            member(scanner, key)
        })
    }

    /// Passes over an array. `element` must pass over one value each time.
    pub(super) fn array(
        &mut self,
        element: impl FnMut(&mut Self) -> Result<(), SyntaxError>,
    ) -> Result<Span, SyntaxError> {
        self.sequence(b'[', b']', element)
    }

    fn sequence(
        &mut self,
        open: u8,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<(), SyntaxError>,
    ) -> Result<Span, SyntaxError> {
        self.peek();
        let start = self.at;
        self.expect(open)?;
        self.depth_left = self.depth_left.checked_sub(1).ok_or(SyntaxError::TooDeep)?;
        if self.peek() != Some(close) {
            item(self)?;
            while self.peek() == Some(b',') {
                self.at += 1;
                item(self)?;
            }
        }
        self.expect(close)?;
        self.depth_left += 1;
        Ok(Span::new(start..self.at))
    }

    /// Strings are the bulk of large messages, so this looks at a block of bytes at a time.
    fn string(&mut self) -> Result<(), SyntaxError> {
        self.expect(b'"')?;
        loop {
            let block = self.at;
            let Stops { mut stops, ends_in_escape } = stops_in_block(&self.text[block..]);
            while stops != 0 {
                self.at = block + stops.trailing_zeros() as usize;
                if self.accept(b'"') {
                    return Ok(());
                }
                self.rare_escape()?;
                stops &= u64::MAX << (self.at - block);
            }
            if ends_in_escape {
                self.at = block + BLOCK - 1;
            } else {
                self.at = self.at.max(block + BLOCK);
            }
        }
    }

    fn rare_escape(&mut self) -> Result<(), SyntaxError> {
        self.expect(b'\\')?;
        if self.accept_if(|byte| matches!(byte, b'/' | b'b' | b'f' | b'r')) {
            return Ok(());
        }
        self.expect(b'u')?;
        (0..4).try_for_each(|_| self.expect_if(|byte| byte.is_ascii_hexdigit()))
    }

    fn number(&mut self) -> Result<(), SyntaxError> {
        self.accept(b'-');
        if !self.accept(b'0') {
            self.digits()?;
        }
        if self.accept(b'.') {
            self.digits()?;
        }
        if self.accept_if(|byte| matches!(byte, b'e' | b'E')) {
            self.accept_if(|byte| matches!(byte, b'+' | b'-'));
            self.digits()?;
        }
        Ok(())
    }

    fn digits(&mut self) -> Result<(), SyntaxError> {
        self.expect_if(|byte| byte.is_ascii_digit())?;
        while self.accept_if(|byte| byte.is_ascii_digit()) {}
        Ok(())
    }

    fn literal(&mut self, word: &[u8]) -> Result<(), SyntaxError> {
        word.iter().try_for_each(|&byte| self.expect(byte))
    }

    fn accept_if(&mut self, wanted: impl FnOnce(u8) -> bool) -> bool {
        let found = self.text.get(self.at).is_some_and(|&byte| wanted(byte));
        self.at += usize::from(found);
        found
    }

    fn accept(&mut self, wanted: u8) -> bool {
        self.accept_if(|byte| byte == wanted)
    }

    fn expect_if(&mut self, wanted: impl FnOnce(u8) -> bool) -> Result<(), SyntaxError> {
        if self.accept_if(wanted) { Ok(()) } else { Err(self.fault()) }
    }

    fn expect(&mut self, wanted: u8) -> Result<(), SyntaxError> {
        self.expect_if(|byte| byte == wanted)
    }

    #[cold]
    fn fault(&self) -> SyntaxError {
        if self.at < self.text.len() { SyntaxError::Unexpected(self.at) } else { SyntaxError::CutOff }
    }
}

const BLOCK: usize = 32;

struct Stops {
    /// A bit for each closing quote, control character and backslash of a rare escape.
    stops: u64,
    /// The last byte begins an escape, so the next block must start with it.
    ends_in_escape: bool,
}

/// Looks at the first block of `text`, which starts outside any escape. The end of the text reads as control
/// characters. The common escapes cost no branch, since prose and code are full of them.
#[inline]
fn stops_in_block(text: &[u8]) -> Stops {
    const ODD_BITS: u64 = 0xaaaa_aaaa_aaaa_aaaa;
    let block = u8x32::from_array(text.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; BLOCK];
        padded[..text.len()].copy_from_slice(text);
        padded
    }));
    let is = |byte| block.simd_eq(u8x32::splat(byte));
    let bits = |lanes: u8x32| u64::from(lanes.to_bitmask());
    let (quotes, backslashes) = (bits(is(b'"')), bits(is(b'\\')));
    let controls = bits(block.min(u8x32::splat(0x1f)).simd_eq(block));
    // In a run of backslashes every second one is escaped, and so is what follows an odd run. The subtraction
    // carries each run's parity along it.
    let escaped = (((backslashes << 1) | ODD_BITS).wrapping_sub(backslashes) ^ ODD_BITS) ^ backslashes;
    let rare = escaped & !(quotes | backslashes | bits(is(b'n') | is(b't'))) & u64::from(u32::MAX);
    Stops { stops: quotes & !escaped | controls | rare >> 1, ends_in_escape: escaped >> BLOCK != 0 }
}
