use std::io::IoSlice;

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
