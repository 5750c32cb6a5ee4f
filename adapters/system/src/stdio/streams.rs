//! A blocking reader and writer as one [`Socket`].

use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::mem;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use mcp_sansio::host::Socket;

use crate::spawn;

/// How much may wait in each direction.
const ROOM: usize = 256 << 10;

/// Dropping it closes the writer, after what has been taken for it.
pub(crate) struct Streams {
    pub(super) incoming: Arc<Channel>,
    outgoing: Arc<Channel>,
}

/// Bytes between a thread and a task.
#[derive(Default)]
pub(super) struct Channel {
    state: Mutex<State>,
    for_thread: Condvar,
}

#[derive(Default)]
struct State {
    bytes: VecDeque<u8>,
    /// The thread has bytes that it is still writing.
    is_busy: bool,
    end: Option<Result<(), ErrorKind>>,
    task: Option<Waker>,
}

impl Channel {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_while(&self, must_wait: fn(&State) -> bool) -> MutexGuard<'_, State> {
        let waited = self.for_thread.wait_while(self.lock(), |state| state.end.is_none() && must_wait(state));
        waited.unwrap_or_else(PoisonError::into_inner)
    }

    fn tell_task(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.lock();
        change(&mut state);
        let task = state.task.take();
        drop(state);
        task.into_iter().for_each(Waker::wake);
    }

    pub(super) fn end(&self, end: io::Result<()>) {
        self.tell_task(|state| state.end = state.end.or(Some(end.map_err(|error| error.kind()))));
        self.for_thread.notify_one();
    }

    #[cfg(feature = "client")]
    pub(super) fn has_ended(&self) -> bool {
        self.lock().end.is_some()
    }

    fn fill_from(&self, mut reader: impl Read) -> io::Result<()> {
        let mut buffer = vec![0; 64 << 10];
        loop {
            match reader.read(&mut buffer) {
                Ok(0) => return Ok(()),
                // Once nobody listens it reads on, so that a child that is ending is not stopped by a full pipe.
                Ok(count) if self.wait_while(|state| state.bytes.len() >= ROOM).end.is_none() => {
                    self.tell_task(|state| state.bytes.extend(&buffer[..count]));
                }
                Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
        }
    }

    fn drain_into(&self, mut writer: impl Write) -> io::Result<()> {
        let mut taken = VecDeque::new();
        loop {
            let mut state = self.wait_while(|state| state.bytes.is_empty());
            mem::swap(&mut state.bytes, &mut taken);
            state.is_busy = !taken.is_empty();
            drop(state);
            if taken.is_empty() {
                return Ok(());
            }
            writer.write_all(taken.make_contiguous()).and_then(|()| writer.flush())?;
            taken.clear();
            self.tell_task(|state| state.is_busy = false);
        }
    }
}

impl Streams {
    pub(crate) fn new(
        reader: impl Read + Send + 'static,
        writer: impl Write + Send + 'static,
    ) -> io::Result<Self> {
        let streams = Self { incoming: Arc::default(), outgoing: Arc::default() };
        let (incoming, outgoing) = (Arc::clone(&streams.incoming), Arc::clone(&streams.outgoing));
        spawn(move || incoming.end(incoming.fill_from(reader)))?;
        spawn(move || outgoing.end(outgoing.drain_into(writer)))?;
        Ok(streams)
    }
}

impl Socket for Streams {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let mut state = self.incoming.lock();
        if state.bytes.is_empty() {
            state.task = Some(cx.waker().clone());
            return state.end.map_or(Poll::Pending, |end| Poll::Ready(end.map(|()| 0).map_err(Into::into)));
        }
        if state.bytes.len() >= ROOM {
            self.incoming.for_thread.notify_one();
        }
        Poll::Ready(state.bytes.read(buffer))
    }

    fn poll_write(&mut self, cx: &mut Context<'_>, slices: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        let mut state = self.outgoing.lock();
        let room = ROOM - state.bytes.len();
        if let Some(end) = state.end {
            return Poll::Ready(Err(end.err().unwrap_or(ErrorKind::BrokenPipe).into()));
        } else if room == 0 {
            state.task = Some(cx.waker().clone());
            return Poll::Pending;
        }
        let first = slices.iter().find(|slice| !slice.is_empty()).map_or(&[][..], |slice| slice);
        let written = state.bytes.write(&first[..first.len().min(room)]);
        drop(state);
        self.outgoing.for_thread.notify_one();
        Poll::Ready(written)
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut state = self.outgoing.lock();
        if let Some(Err(kind)) = state.end {
            return Poll::Ready(Err(kind.into()));
        } else if state.bytes.is_empty() && !state.is_busy {
            return Poll::Ready(Ok(()));
        }
        state.task = Some(cx.waker().clone());
        Poll::Pending
    }

    fn shutdown(&mut self, _: &mut Context<'_>) {
        self.outgoing.end(Ok(()));
    }

    fn is_quiet(&mut self) -> bool {
        let state = self.incoming.lock();
        state.bytes.is_empty() && state.end.is_none()
    }
}

impl Drop for Streams {
    fn drop(&mut self) {
        self.incoming.end(Ok(()));
        self.outgoing.end(Ok(()));
    }
}
