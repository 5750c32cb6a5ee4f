//! Connections in memory, as good or as bad as the [`Conditions`] say.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::hash::Hash;
use std::io::{self, ErrorKind, IoSlice};
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use bytes::{Buf, Bytes};

use super::executor::{Executor, Sleep};
use crate::host::{Listener, Socket};
use crate::sync::lock;
use crate::time::Instant;

/// How the network behaves. By default it is perfect, and takes no time.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Conditions {
    /// The most bytes that travel together. Each write is cut somewhere below this.
    pub max_piece: usize,
    /// The longest that a piece takes. A connection keeps its order, but overtakes others.
    pub max_delay: Duration,
    /// How many bytes may be on their way before the writer must wait.
    pub window: usize,
    /// One write in so many breaks its connection, by a reset or a close in mid-stream. 0 means none.
    pub break_one_in: u64,
    /// One write in so many is held up for as long as `max_stall`, as if its reader had stopped. 0 means none.
    pub stall_one_in: u64,
    /// The longest stall.
    pub max_stall: Duration,
}

impl Default for Conditions {
    fn default() -> Self {
        let (max_delay, max_stall, break_one_in, stall_one_in) = Default::default();
        Self { max_piece: usize::MAX, max_delay, window: 256 << 10, break_one_in, stall_one_in, max_stall }
    }
}

#[derive(Clone)]
pub(super) struct Network {
    executor: Executor,
    pub state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub(super) struct State {
    pub conditions: Conditions,
    /// Of every piece, with its way and its time.
    pub digest: rustc_hash::FxHasher,
    ports: BTreeMap<u16, Port>,
    /// Ways come in pairs, whose numbers differ in the last bit.
    ways: BTreeMap<u64, Way>,
    last_way: u64,
}

#[derive(Default)]
struct Port {
    backlog: VecDeque<End>,
    waker: Option<Waker>,
}

/// One direction of a connection. It is gone once its reader is.
#[derive(Default)]
struct Way {
    /// Each with the time of its arrival. An empty one is the close.
    pieces: VecDeque<(Instant, Result<Bytes, ErrorKind>)>,
    size: usize,
    is_closed: bool,
    reader: Option<Waker>,
    writer: Option<Waker>,
}

impl Way {
    fn push(&mut self, at: Instant, piece: Result<Bytes, ErrorKind>) {
        if !self.is_closed {
            self.is_closed = !piece.as_ref().is_ok_and(|bytes| !bytes.is_empty());
            self.size += piece.as_ref().map_or(0, Bytes::len);
            self.pieces.push_back((self.pieces.back().map_or(at, |&(last, _)| at.max(last)), piece));
            [self.reader.take(), self.writer.take()].into_iter().flatten().for_each(Waker::wake);
        }
    }
}

impl Network {
    pub(super) fn new(executor: Executor) -> Self {
        Self { executor, state: Arc::default() }
    }

    pub(super) fn open_ends(&self) -> usize {
        lock(&self.state).ways.len()
    }

    pub(super) fn listen(&self, port: u16) -> io::Result<impl Listener + use<>> {
        let mut state = lock(&self.state);
        let Entry::Vacant(place) = state.ports.entry(port) else { return Err(ErrorKind::AddrInUse.into()) };
        place.insert(Port::default());
        Ok(Accepting { network: self.clone(), port })
    }

    pub(super) fn connect(&self, port: u16) -> io::Result<Box<dyn Socket>> {
        let State { ports, ways, last_way, .. } = &mut *lock(&self.state);
        let port = ports.get_mut(&port).ok_or(ErrorKind::ConnectionRefused)?;
        *last_way += 2;
        let [near, far] = [*last_way, *last_way + 1].map(|incoming| {
            ways.insert(incoming, Way::default());
            End { network: self.clone(), incoming, arrival: None }
        });
        port.backlog.push_back(far);
        port.waker.take().into_iter().for_each(Waker::wake);
        Ok(Box::new(near))
    }

    fn up_to(&self, most: Duration) -> Duration {
        Duration::from_micros(self.executor.random() % (most.as_micros() as u64).saturating_add(1))
    }

    fn happens(&self, one_in: u64) -> bool {
        self.executor.random().checked_rem(one_in) == Some(0)
    }
}

struct Accepting {
    network: Network,
    port: u16,
}

impl Listener for Accepting {
    fn poll_accept(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<(Box<dyn Socket>, SocketAddr)>> {
        let mut state = lock(&self.network.state);
        let Some(port) = state.ports.get_mut(&self.port) else { return Poll::Pending };
        port.waker = Some(cx.waker().clone());
        port.backlog.pop_front().map_or(Poll::Pending, |end| {
            Poll::Ready(Ok((Box::new(end) as _, (Ipv4Addr::LOCALHOST, 0).into())))
        })
    }
}

impl Drop for Accepting {
    fn drop(&mut self) {
        let closed = lock(&self.network.state).ports.remove(&self.port);
        drop(closed);
    }
}

struct End {
    network: Network,
    incoming: u64,
    arrival: Option<Sleep>,
}

impl Socket for End {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let mut state = lock(&self.network.state);
        let way = state.ways.get_mut(&self.incoming).expect("it is there as long as its reader");
        way.reader = Some(cx.waker().clone());
        let Some((at, piece)) = way.pieces.front_mut() else { return Poll::Pending };
        ready!(Pin::new(self.arrival.get_or_insert_with(|| self.network.executor.sleep_until(*at))).poll(cx));
        self.arrival = None;
        let bytes = piece.as_mut().map_err(|kind| *kind)?;
        let count = bytes.len().min(buffer.len());
        bytes.copy_to_slice(&mut buffer[..count]);
        if bytes.is_empty() && count > 0 {
            way.pieces.pop_front();
        }
        way.size -= count;
        way.writer.take().into_iter().for_each(Waker::wake);
        Poll::Ready(Ok(count))
    }

    fn poll_write(&mut self, cx: &mut Context<'_>, slices: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        let (network, now) = (&self.network, self.network.executor.now().monotonic);
        let State { conditions, ways, digest, .. } = &mut *lock(&network.state);
        let is_reset = |way: &Way| {
            way.pieces.back().is_some_and(|(at, piece)| *at <= now && (piece.is_err() || way.is_closed))
        };
        let knows_of_close = ways.get(&self.incoming).is_some_and(is_reset);
        let offered: usize = slices.iter().map(|slice| slice.len()).sum();
        let way = match ways.get_mut(&(self.incoming ^ 1)).filter(|way| !way.is_closed) {
            Some(way) if way.size >= conditions.window => {
                way.writer = Some(cx.waker().clone());
                return Poll::Pending;
            }
            Some(way) => way,
            None if knows_of_close => return Poll::Ready(Err(ErrorKind::BrokenPipe.into())),
            // The news that nobody reads is still on its way.
            None => return Poll::Ready(Ok(offered)),
        };
        let count = offered
            .min(conditions.window - way.size)
            .min((network.executor.random() as usize % conditions.max_piece.max(1)) + 1);
        let piece: Bytes = slices.iter().flat_map(|slice| slice.iter().copied()).take(count).collect();
        let stall =
            if network.happens(conditions.stall_one_in) { conditions.max_stall } else { Duration::ZERO };
        let at = now + network.up_to(conditions.max_delay + stall);
        (self.incoming, at, &piece).hash(digest);
        if count > 0 {
            way.push(at, Ok(piece));
        }
        if network.happens(conditions.break_one_in) {
            for number in [self.incoming, self.incoming ^ 1] {
                let end = if network.happens(2) { Ok(Bytes::new()) } else { Err(ErrorKind::ConnectionReset) };
                // Each end learns of it in its own time.
                let at = at
                    + network.up_to(if network.happens(4) { conditions.max_stall } else { Duration::ZERO });
                ways.get_mut(&number).into_iter().for_each(|way| way.push(at, end.clone()));
            }
        }
        Poll::Ready(Ok(count))
    }

    fn shutdown(&mut self, _: &mut Context<'_>) {
        let mut state = lock(&self.network.state);
        let at = self.network.executor.now().monotonic + self.network.up_to(state.conditions.max_delay);
        state.ways.get_mut(&(self.incoming ^ 1)).into_iter().for_each(|way| way.push(at, Ok(Bytes::new())));
    }

    fn is_quiet(&mut self) -> bool {
        let now = self.network.executor.now().monotonic;
        lock(&self.network.state).ways[&self.incoming].pieces.front().is_none_or(|&(at, _)| at > now)
    }
}

impl Drop for End {
    fn drop(&mut self) {
        self.shutdown(&mut Context::from_waker(Waker::noop()));
        let gone = lock(&self.network.state).ways.remove(&self.incoming);
        gone.and_then(|way| way.writer).into_iter().for_each(Waker::wake);
    }
}
