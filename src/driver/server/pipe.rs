//! Serves one client over a stream of lines. Each line is an exchange, and all share the way out.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker, ready};

use bytes::{Buf, Bytes};
use rustc_hash::FxHashMap;

use super::Service;
use super::work::Work;
use crate::driver::alarm::Alarm;
use crate::driver::read::poll_bytes;
use crate::driver::write::poll_write_some;
use crate::host::Socket;
use crate::server::permit::Permit;
use crate::server::{Exchange, Pipe, ResponsePart};
use crate::stdio::Decoder;
use crate::sync::lock;

/// While this many bytes wait to be written, running exchanges keep their lines, which slows their calls.
const ROOM: usize = 64 << 10;

/// While this many chunks and exchanges wait, no more lines are read.
const MAX_WAITING: usize = 2048;

#[derive(Default)]
struct Outlet {
    chunks: std::collections::VecDeque<Bytes>,
    size: usize,
    writer: Option<Waker>,
    waiting: FxHashMap<u64, Waker>,
}

impl Outlet {
    fn is_full(&self) -> bool {
        self.chunks.len() + self.waiting.len() >= MAX_WAITING
    }
}

struct Line {
    number: u64,
    work: Box<Work>,
    outlet: Arc<Mutex<Outlet>>,
    _open: Option<Permit>,
}

impl Line {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            self.work.advance(cx);
            let mut outlet = lock(&self.outlet);
            // One that is done has nothing to slow, and would only tie up a task or a thread.
            if outlet.size >= ROOM && !self.work.exchange.is_done() {
                outlet.waiting.insert(self.number, cx.waker().clone());
                drop(outlet);
            } else if pass_on(&mut self.work.exchange, outlet) {
                continue;
            } else if self.work.exchange.is_done() {
                return Poll::Ready(());
            }
            ready!(self.work.poll_news(cx));
        }
    }
}

/// If the host drops its task, the client must still get an answer.
impl Drop for Line {
    fn drop(&mut self) {
        if !self.work.exchange.is_done() {
            self.work.cut_off();
            while pass_on(&mut self.work.exchange, lock(&self.outlet)) {}
        }
    }
}

/// Says whether the exchange had anything.
fn pass_on(exchange: &mut Exchange, mut outlet: MutexGuard<'_, Outlet>) -> bool {
    let Some(part) = exchange.poll_response() else { return false };
    if let ResponsePart::Chunk(lines) = part {
        outlet.size += lines.len();
        outlet.chunks.push_back(lines);
    }
    let writer = outlet.writer.take();
    drop(outlet);
    writer.into_iter().for_each(Waker::wake);
    true
}

struct Talk<'a> {
    service: &'a Service,
    socket: Box<dyn Socket>,
    pipe: Pipe,
    decoder: Decoder,
    input: Bytes,
    has_ended: bool,
    lines: u64,
    outlet: Arc<Mutex<Outlet>>,
}

impl Service {
    /// Serves the stdio transport on `socket` until the client closes its end, and then shuts the service down.
    /// It fails if the client then takes nothing of what is left for the time of an idle connection.
    pub async fn serve_lines(&self, socket: Box<dyn Socket>) -> io::Result<()> {
        let (limits, (pipe, channel)) = (self.0.server.limits(), self.0.server.pipe(self.0.host.now()));
        let (decoder, input, outlet) = (Decoder::new(limits.max_body), Bytes::new(), Arc::default());
        let mut talk =
            Talk { service: self, socket, pipe, decoder, input, has_ended: false, lines: 0, outlet };
        let _abort = Abort(self);
        let mut channel = Some(channel);
        poll_fn(|cx| {
            channel.take().into_iter().for_each(|channel| talk.start(channel, cx));
            let read = talk.poll_read(cx);
            if let Poll::Ready(Err(error)) = talk.poll_write(cx) { Poll::Ready(Err(error)) } else { read }
        })
        .await?;
        let mut shutdown = pin!(self.shutdown(limits.stdio_grace));
        poll_fn(|cx| {
            if let Poll::Ready(Err(_)) = talk.poll_write(cx) {
                Poll::Ready(())
            } else {
                shutdown.as_mut().poll(cx)
            }
        })
        .await;
        let (host, mut alarm, mut unwritten) = (&*self.0.host, Alarm::default(), None);
        let mut deadline = host.now().monotonic;
        poll_fn(|cx| {
            if let Poll::Ready(written) = talk.poll_write(cx) {
                return Poll::Ready(written);
            }
            let size = lock(&talk.outlet).size;
            if unwritten.replace(size) != Some(size) {
                deadline = host.now().monotonic + limits.idle_timeout;
            }
            ready!(alarm.poll_until(deadline, host, cx));
            Poll::Ready(Err(io::Error::new(
                io::ErrorKind::TimedOut,
                "the client does not read its last answers",
            )))
        })
        .await
    }
}

/// However the serving ends, no call outlives it.
struct Abort<'a>(&'a Service);

impl Drop for Abort<'_> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Talk<'_> {
    /// Each exchange gets its first turn here, so that they join the session in the order of their lines.
    fn start(&mut self, exchange: Exchange, cx: &mut Context<'_>) {
        self.lines += 1;
        let mut work = Box::new(Work::of(
            self.service,
            Box::new(exchange),
            tracing::info_span!("line", method = tracing::field::Empty),
        ));
        work.watch = Some(self.service.0.lifecycle.watch());
        let mut line = Line {
            number: self.lines,
            work,
            outlet: Arc::clone(&self.outlet),
            _open: self.service.0.open.take(),
        };
        if line.poll(cx).is_pending() {
            self.service.0.host.spawn(Box::pin(poll_fn(move |cx| line.poll(cx))));
        }
    }

    /// Ends when the input has.
    fn poll_read(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !lock(&self.outlet).is_full() {
            if let Some(line) = self.decoder.decode(&mut self.input) {
                self.start(self.pipe.exchange(line, self.service.0.host.now()), cx);
            } else if self.has_ended {
                return Poll::Ready(Ok(()));
            } else if let Poll::Ready(Err(error)) = self.poll_write(cx) {
                return Poll::Ready(Err(error));
            } else {
                let read = ready!(poll_bytes(&mut *self.socket, cx))?;
                self.has_ended = read.is_empty();
                self.input = if self.has_ended { Bytes::from_static(b"\n") } else { read };
            }
        }
        Poll::Pending
    }

    /// `Ready` means that all has been written.
    fn poll_write(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        loop {
            let mut outlet = lock(&self.outlet);
            outlet.writer = Some(cx.waker().clone());
            let Some(chunk) = outlet.chunks.front().cloned() else { break };
            drop(outlet);
            let written = ready!(poll_write_some(&mut *self.socket, cx, &[IoSlice::new(&chunk)]))?;
            let mut outlet = lock(&self.outlet);
            let was_full = outlet.is_full();
            outlet.chunks[0].advance(written);
            outlet.chunks.pop_front_if(|chunk| chunk.is_empty());
            outlet.size -= written;
            let waiting =
                if outlet.size < ROOM { std::mem::take(&mut outlet.waiting) } else { FxHashMap::default() };
            drop(outlet);
            if was_full {
                cx.waker().wake_by_ref();
            }
            waiting.into_values().for_each(Waker::wake);
        }
        self.socket.poll_flush(cx)
    }
}
