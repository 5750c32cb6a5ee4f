use std::mem;
use std::ops::Deref;

use bytes::Bytes;

use super::Recycled;

/// Joins pieces as they arrive. What came in one piece is never copied.
#[derive(Debug, Default)]
pub(crate) struct Gather {
    /// The only piece so far. Empty once `joined` is in use.
    single: Bytes,
    joined: Recycled,
}

impl Gather {
    #[inline]
    pub(crate) fn push(&mut self, piece: Bytes) {
        self.push_expecting(piece, 0);
    }

    /// Like `push`, but if it has to copy, it makes room for `total` bytes at once.
    #[inline]
    pub(crate) fn push_expecting(&mut self, piece: Bytes, total: usize) {
        if self.is_empty() {
            self.single = piece;
        } else if !piece.is_empty() {
            if self.joined.is_empty() {
                self.joined.reserve(total.max(self.single.len() + piece.len()));
                self.joined.push(&mem::take(&mut self.single));
            }
            self.joined.push(&piece);
        }
    }

    #[inline]
    pub(crate) fn take(&mut self) -> Bytes {
        if self.joined.is_empty() { mem::take(&mut self.single) } else { mem::take(&mut self.joined).into() }
    }
}

impl Deref for Gather {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        if self.joined.is_empty() { &self.single } else { &self.joined }
    }
}
