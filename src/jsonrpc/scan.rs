//! Checks JSON's syntax and depth without decoding it, and says where its parts lie.

use std::ops::Range;

use fearless_simd::Simd;

use super::SyntaxError;
use super::blocks::{BLOCK, Block, specials, vectorized, window};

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
    #[inline]
    pub(super) fn new(text: &'a [u8], max_depth: u8) -> Result<Self, SyntaxError> {
        u32::try_from(text.len()).map_err(|_| SyntaxError::TooLong)?;
        Ok(Self { text, at: 0, depth_left: max_depth })
    }

    /// Skips white space, and returns the byte that follows.
    #[inline]
    pub(super) fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.get(self.at)? {
                byte @ b'!'.. => return Some(byte),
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
    #[inline(always)]
    pub(super) fn value(&mut self) -> Result<Span, SyntaxError> {
        let first = self.peek();
        let start = self.at;
        match first {
            Some(b'"') => self.string(),
            Some(b'{' | b'[') => self.container(),
            _ => self.word(),
        }?;
        Ok(Span::new(start..self.at))
    }

    /// Only this recurses, so the values within cost no call of their own.
    #[inline(never)]
    fn container(&mut self) -> Result<(), SyntaxError> {
        match self.peek() {
            Some(b'{') => self.object(|scanner, _| scanner.value().map(drop)).map(drop),
            _ => self.array(|scanner| scanner.value().map(drop)).map(drop),
        }
    }

    fn word(&mut self) -> Result<(), SyntaxError> {
        match self.text.get(self.at) {
            Some(b't') => self.literal(b"true"),
            Some(b'f') => self.literal(b"false"),
            Some(b'n') => self.literal(b"null"),
            _ => self.number(),
        }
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
            loop {
                item(self)?;
                if self.peek() != Some(b',') {
                    break;
                }
                self.at += 1;
            }
        }
        self.expect(close)?;
        self.depth_left += 1;
        Ok(Span::new(start..self.at))
    }

    #[inline(always)]
    fn string(&mut self) -> Result<(), SyntaxError> {
        self.expect(b'"')?;
        // Most are short, and have no escape.
        let near = self.text[self.at..].first_chunk().map_or(0, specials);
        match self.at + near.trailing_zeros() as usize {
            end if near != 0 && self.text[end] == b'"' => self.at = end + 1,
            _ => self.rest_of_string()?,
        }
        Ok(())
    }

    /// Strings are the bulk of large messages, so this looks at a block of bytes at a time.
    #[inline(never)]
    fn rest_of_string(&mut self) -> Result<(), SyntaxError> {
        vectorized!(simd => self.rest_of_string_with(simd))
    }

    #[inline(always)]
    fn rest_of_string_with(&mut self, simd: impl Simd) -> Result<(), SyntaxError> {
        let (mut block, mut starts_escaped, mut padded) = (self.at, false, [0; BLOCK]);
        loop {
            // The end of the text reads as control characters.
            let mut stops =
                Block::at_start_of(simd, window(self.text, block, 0, &mut padded)).stops(&mut starts_escaped);
            while stops != 0 {
                self.at = block + stops.trailing_zeros() as usize;
                match &self.text[self.at..] {
                    [b'"', ..] => return self.expect(b'"'),
                    [b'/' | b'b' | b'f' | b'r', ..] => {}
                    [b'u', rest @ ..] if rest.first_chunk().is_some_and(are_hexadecimal) => {}
                    _ => return Err(self.fault()),
                }
                stops &= stops - 1;
            }
            block += BLOCK;
        }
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

    #[inline]
    fn digits(&mut self) -> Result<(), SyntaxError> {
        let count = self.text[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count > 0 { Ok(()) } else { Err(self.fault()) }
    }

    #[inline]
    fn literal(&mut self, word: &[u8]) -> Result<(), SyntaxError> {
        word.iter().try_for_each(|&byte| self.expect(byte))
    }

    #[inline]
    fn accept_if(&mut self, wanted: impl FnOnce(u8) -> bool) -> bool {
        let found = self.text.get(self.at).is_some_and(|&byte| wanted(byte));
        self.at += usize::from(found);
        found
    }

    #[inline]
    fn accept(&mut self, wanted: u8) -> bool {
        self.accept_if(|byte| byte == wanted)
    }

    #[inline]
    fn expect(&mut self, wanted: u8) -> Result<(), SyntaxError> {
        if self.accept(wanted) { Ok(()) } else { Err(self.fault()) }
    }

    #[cold]
    fn fault(&self) -> SyntaxError {
        if self.at < self.text.len() { SyntaxError::Unexpected(self.at) } else { SyntaxError::CutOff }
    }
}

fn are_hexadecimal(digits: &[u8; 4]) -> bool {
    digits.iter().fold(true, |all, digit| all & digit.is_ascii_hexdigit())
}
