//! Byte buffers that copy a payload only when they must.

use std::io::IoSlice;
use std::mem;

use bytes::{Buf, Bytes};

/// An outgoing body in up to three pieces, so that an envelope can wrap a payload without copying it.
///
/// Write it as a [`Buf`], or join it with [`Body::into_bytes`].
#[derive(Clone, Debug, Default)]
pub struct Body([Bytes; 3]);

impl Body {
    pub(crate) fn wrap(before: Bytes, payload: Bytes, after: Bytes) -> Self {
        Self([before, payload, after])
    }

    /// The body in one piece.
    pub fn into_bytes(mut self) -> Bytes {
        self.copy_to_bytes(self.remaining())
    }
}

impl From<Bytes> for Body {
    fn from(bytes: Bytes) -> Self {
        Self([bytes, Bytes::new(), Bytes::new()])
    }
}

impl Buf for Body {
    fn remaining(&self) -> usize {
        self.0.iter().map(Bytes::len).sum()
    }

    fn chunk(&self) -> &[u8] {
        self.0.iter().find(|piece| !piece.is_empty()).map_or(&[], |piece| piece)
    }

    fn chunks_vectored<'a>(&'a self, slices: &mut [IoSlice<'a>]) -> usize {
        let pieces = self.0.iter().filter(|piece| !piece.is_empty());
        slices.iter_mut().zip(pieces).map(|(slice, piece)| *slice = IoSlice::new(piece)).count()
    }

    fn advance(&mut self, mut count: usize) {
        for piece in &mut self.0 {
            let step = count.min(piece.len());
            piece.advance(step);
            count -= step;
        }
    }
}

/// Joins pieces as they arrive. What came in one piece is never copied.
#[derive(Debug, Default)]
pub(crate) struct Gather {
    /// The only piece so far. Empty once `joined` is in use.
    single: Bytes,
    joined: Vec<u8>,
}

impl Gather {
    pub(crate) fn push(&mut self, piece: Bytes) {
        self.push_expecting(piece, 0);
    }

    /// Like `push`, but if it has to copy, it makes room for `total` bytes at once.
    pub(crate) fn push_expecting(&mut self, piece: Bytes, total: usize) {
        if self.is_empty() {
            self.single = piece;
        } else if !piece.is_empty() {
            if self.joined.is_empty() {
                self.joined.reserve(total.max(self.single.len() + piece.len()));
                self.joined.extend_from_slice(&mem::take(&mut self.single));
            }
            self.joined.extend_from_slice(&piece);
        }
    }

    pub(crate) fn take(&mut self) -> Bytes {
        if self.joined.is_empty() { mem::take(&mut self.single) } else { mem::take(&mut self.joined).into() }
    }
}

impl std::ops::Deref for Gather {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        if self.joined.is_empty() { &self.single } else { &self.joined }
    }
}
