use std::io::IoSlice;

use bytes::{Buf, Bytes};

/// Copying less than this costs less than writing it apart.
pub(crate) const SMALL: usize = 8 << 10;

/// An outgoing body in up to three pieces, so that an envelope can wrap a payload without copying it.
///
/// Write it as a [`Buf`], or join it with [`Body::into_bytes`].
#[derive(Clone, Debug, Default)]
pub struct Body([Bytes; 3]);

impl Body {
    pub(crate) fn wrap(before: Bytes, payload: Bytes, after: Bytes) -> Self {
        Self([before, payload, after])
    }

    /// Takes the next piece to send. A small body comes as one, and a large one without being copied.
    pub fn take_piece(&mut self) -> Option<Bytes> {
        match self.remaining() {
            0 => None,
            1..SMALL => Some(std::mem::take(self).into_bytes()),
            _ => self.0.iter_mut().find(|piece| !piece.is_empty()).map(std::mem::take),
        }
    }

    /// The body in one piece.
    pub fn into_bytes(mut self) -> Bytes {
        match &mut self.0 {
            [only, second, third] if second.is_empty() && third.is_empty() => std::mem::take(only),
            _ => self.copy_to_bytes(self.remaining()),
        }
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
