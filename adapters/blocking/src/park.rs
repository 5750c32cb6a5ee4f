//! Runs a future on the calling thread, parked in `poll` between turns.
//!
//! A thread blocked in `read` could hear no timer and no cancel. So a read waits for a moment at most, and on
//! each turn the future says what it waits for. `poll` needs no registration, which lets a pooled connection
//! move between threads for free. It is sound because the driver polls all that it waits for on every turn.

use std::cell::{Cell, RefCell};
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};

use crate::bell::Bell;

thread_local! {
    /// Taken while in use, so that a call made from a callback gets another.
    static SPARE: Cell<Option<Arc<Signal>>> = const { Cell::new(None) };
    static WANTED: RefCell<Wanted> = RefCell::default();
}

/// What the future that is being polled waits for.
#[derive(Default)]
struct Wanted {
    /// Tells its waker from any other.
    signal: usize,
    sockets: Vec<(Arc<Watched>, PollFlags)>,
    deadline: Option<Instant>,
}

/// A socket, and what `poll` last said of it.
pub(crate) struct Watched {
    pub socket: socket2::Socket,
    pub is_readable: AtomicBool,
}

pub(crate) fn wake_when(socket: &Arc<Watched>, events: PollFlags) {
    WANTED.with_borrow_mut(|wanted| wanted.sockets.push((Arc::clone(socket), events)));
}

/// Returns false if `waker` is not that of the future which this thread is polling.
pub(crate) fn wake_at(deadline: Instant, waker: &Waker) -> bool {
    WANTED.with_borrow_mut(|wanted| {
        wanted.deadline = Some(wanted.deadline.map_or(deadline, |other| other.min(deadline)));
        wanted.signal == waker.data().addr()
    })
}

/// Fails, before `future` has started, only if the process is out of file descriptors.
pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> io::Result<T> {
    // A client in a thread-local is dropped while these are being destroyed.
    let _outer = Restore(WANTED.try_with(RefCell::take).map_err(io::Error::other)?);
    let (parker, mut future) = (Parker::new()?, pin!(future));
    loop {
        if let Poll::Ready(output) = parker.turn(future.as_mut()) {
            return Ok(output);
        }
        parker.park();
    }
}

/// Lets go of the sockets of the last turn, when no `park` follows it.
pub(crate) fn forget() {
    WANTED.with_borrow_mut(|wanted| {
        wanted.sockets.clear();
        wanted.deadline = None;
    });
}

/// Gives back what an outer `block_on` was waiting for, and lets go of this one's sockets.
struct Restore(Wanted);

impl Drop for Restore {
    fn drop(&mut self) {
        WANTED.set(std::mem::take(&mut self.0));
    }
}

/// What one future is woken through. It can move to another thread between turns.
pub(crate) struct Parker {
    signal: Arc<Signal>,
    waker: Waker,
}

impl Parker {
    pub(crate) fn new() -> io::Result<Self> {
        let signal = match SPARE.try_with(Cell::take).ok().flatten() {
            Some(signal) => signal,
            None => Arc::new(Signal { state: AtomicU8::new(AWAKE), bell: Bell::new()? }),
        };
        Ok(Self { waker: Arc::clone(&signal).into(), signal })
    }

    pub(crate) fn turn<F: Future + ?Sized>(&self, future: Pin<&mut F>) -> Poll<F::Output> {
        self.signal.state.swap(AWAKE, Ordering::AcqRel);
        WANTED.with_borrow_mut(|wanted| wanted.signal = self.waker.data().addr());
        future.poll(&mut Context::from_waker(&self.waker))
    }

    /// Waits for anything that the last turn wanted.
    pub(crate) fn park(&self) {
        WANTED.with_borrow_mut(|wanted| self.signal.park(wanted));
    }
}

impl Drop for Parker {
    fn drop(&mut self) {
        let _ = SPARE.try_with(|spare| spare.set(Some(Arc::clone(&self.signal))));
    }
}

const AWAKE: u8 = 0;
const PARKED: u8 = 1;
const WOKEN: u8 = 2;

struct Signal {
    state: AtomicU8,
    bell: Bell,
}

impl Signal {
    fn park(&self, Wanted { sockets, deadline, .. }: &mut Wanted) {
        // A socket that only this list still holds has been dropped, and must close now.
        sockets.retain(|(socket, _)| Arc::strong_count(socket) > 1);
        let is_woken =
            self.state.compare_exchange(AWAKE, PARKED, Ordering::AcqRel, Ordering::Acquire).is_err();
        // A future that keeps waking itself must still hear of its sockets.
        let left = deadline.take().map(|at| at.saturating_duration_since(Instant::now()));
        let timeout = is_woken.then_some(Duration::ZERO).or(left).and_then(|left| left.try_into().ok());
        let watched = sockets.iter().map(|(watched, events)| PollFd::new(&watched.socket, *events));
        let mut fds: Vec<_> = watched.chain([PollFd::new(&self.bell, PollFlags::IN)]).collect();
        // It fails when a signal interrupts it, and waking early does no harm.
        let _ = poll(&mut fds, timeout.as_ref());
        for ((socket, _), fd) in sockets.iter().zip(&fds) {
            if !(fd.revents() - PollFlags::OUT).is_empty() {
                socket.is_readable.store(true, Ordering::Relaxed);
            }
        }
        if fds.last().is_some_and(|bell| !bell.revents().is_empty()) {
            self.bell.silence();
        }
        drop(fds);
        sockets.clear();
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        if self.state.swap(WOKEN, Ordering::AcqRel) == PARKED {
            self.bell.ring();
        }
    }
}
