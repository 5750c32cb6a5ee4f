//! Reuses large buffers. An allocator gives them back to the system, and the page faults of a fresh one
//! cost more than parsing what goes into it.

use std::ops::Deref;
use std::sync::Mutex;
use std::{io, mem};

use bytes::Bytes;

/// The allocator does well enough below this.
const LARGE: usize = 32 << 10;

/// The most that the whole process keeps for reuse.
const MAX_SPARE_BYTES: usize = 16 << 20;
const MAX_SPARE_BUFFERS: usize = 64;

static SPARE: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

/// A growing buffer that, once it is large, comes from the spare ones and goes back to them.
#[derive(Debug, Default)]
pub(crate) struct Recycled(Vec<u8>);

impl Recycled {
    pub(crate) fn copy(bytes: &[u8]) -> Bytes {
        if bytes.len() < LARGE {
            return Bytes::copy_from_slice(bytes);
        }
        let mut copy = Self::default();
        copy.push(bytes);
        copy.into()
    }

    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self(Vec::with_capacity(capacity))
    }

    #[inline]
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.reserve(bytes.len());
        self.0.extend_from_slice(bytes);
    }

    /// The buffer itself, with room for `more` bytes.
    #[inline]
    pub(crate) fn with_room(&mut self, more: usize) -> &mut Vec<u8> {
        self.reserve(more);
        &mut self.0
    }

    #[inline]
    pub(crate) fn reserve(&mut self, more: usize) {
        if more > self.0.capacity() - self.0.len() {
            self.grow(more);
        }
    }

    #[cold]
    fn grow(&mut self, more: usize) {
        let needed = self.0.len() + more;
        if self.0.capacity() < LARGE
            && needed.max(2 * self.0.capacity()) >= LARGE
            && let Some(mut spare) = take_spare(needed)
        {
            spare.extend_from_slice(&self.0);
            self.0 = spare;
        }
        self.0.reserve(more);
    }

    #[cold]
    fn give_back(&mut self) {
        if let Ok(mut spare) = SPARE.lock()
            && spare.len() < MAX_SPARE_BUFFERS
            && spare.iter().chain([&self.0]).map(Vec::capacity).sum::<usize>() <= MAX_SPARE_BYTES
        {
            self.0.clear();
            spare.push(mem::take(&mut self.0));
        }
    }
}

/// The smallest that is large enough, or else the largest.
fn take_spare(needed: usize) -> Option<Vec<u8>> {
    let mut spare = SPARE.lock().ok()?;
    let misfit = |&at: &usize| (spare[at].capacity() < needed, spare[at].capacity().abs_diff(needed));
    let best = (0..spare.len()).min_by_key(misfit)?;
    Some(spare.swap_remove(best))
}

impl Drop for Recycled {
    #[inline]
    fn drop(&mut self) {
        if self.0.capacity() >= LARGE {
            self.give_back();
        }
    }
}

impl From<Recycled> for Bytes {
    fn from(mut buffer: Recycled) -> Self {
        match buffer.0.capacity() {
            ..LARGE => mem::take(&mut buffer.0).into(),
            // Whoever keeps a small result must not pin a much larger buffer.
            capacity if buffer.len() < capacity / 4 => Self::copy_from_slice(&buffer),
            _ => Self::from_owner(buffer),
        }
    }
}

impl Deref for Recycled {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl AsRef<[u8]> for Recycled {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl io::Write for Recycled {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.push(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
