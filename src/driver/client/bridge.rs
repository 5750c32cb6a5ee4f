//! Moves a bridge's lines to and from its host.

use std::any::Any;
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use bytes::{Buf, Bytes};

use super::Client;
use super::shared::{Shared, State};
use crate::client::{Bridge, CallId, Client as Machine, Event};
use crate::driver::read::poll_bytes;
use crate::driver::write::poll_write_some;
use crate::host::Socket;

/// How long calls may go on once the host has closed its end, and then how long it may read none of their answers.
const GRACE: Duration = Duration::from_secs(5);

/// How the driver holds a bridge, so that a program that makes none links none of its code.
pub(super) trait Attached: Any + Send {
    fn owns(&self, call: CallId) -> bool;
    fn takes(&self, event: &Event) -> bool;
    /// Returns whom to wake for the lines that this leads to.
    fn handle_event(&mut self, event: Event, client: &mut Machine) -> Option<Waker>;
}

struct Bridging {
    machine: Bridge,
    waker: Option<Waker>,
}

impl Attached for Bridging {
    fn owns(&self, call: CallId) -> bool {
        self.machine.owns(call)
    }

    fn takes(&self, event: &Event) -> bool {
        self.machine.takes(event)
    }

    fn handle_event(&mut self, event: Event, client: &mut Machine) -> Option<Waker> {
        self.machine.handle_event(event, client);
        self.waker.take()
    }
}

impl Bridging {
    fn of(attached: &mut Option<Box<dyn Attached>>) -> &mut Self {
        let bridge = attached.as_deref_mut().and_then(|it| (it as &mut dyn Any).downcast_mut());
        bridge.expect("it is never taken away")
    }
}

struct Talk<'a> {
    shared: &'a Arc<Shared>,
    socket: Box<dyn Socket>,
    unwritten: Bytes,
    has_written: bool,
}

impl Client {
    /// Stands in for the server on `socket`, towards a host that speaks the stdio transport in either era. When the
    /// host closes its end, this closes the client.
    ///
    /// The client takes on the host's name and capabilities. The server's questions and notifications go to the
    /// host, and no longer to callbacks or to [`notifications`](Self::notifications). A client has one bridge at most.
    ///
    /// The host can cancel a call, so a silent tool, prompt or read is given
    /// [`max_call_time`](crate::client::Limits::max_call_time), unless this handle's
    /// [options](super::Options::timeout) have a timeout.
    pub async fn bridge_lines(&self, socket: Box<dyn Socket>) -> io::Result<()> {
        let shared = &self.owner.0;
        {
            let mut state = shared.lock();
            if state.bridge.is_some() {
                return Err(io::Error::other("the client has a bridge already"));
            }
            let machine = Bridge::new(&state.machine, &self.options.call);
            state.bridge = Some(Box::new(Bridging { machine, waker: None }));
        }
        let mut talk = Talk { shared, socket, unwritten: Bytes::new(), has_written: false };
        let served = async {
            poll_fn(|cx| talk.poll_read(cx)).await?;
            talk.write_until(|bridge, _| !bridge.owes_answers()).await
        };
        let served = served.await;
        self.close().await;
        served?;
        while !talk.write_until(|_, is_written| is_written).await? {
            if !std::mem::take(&mut talk.has_written) {
                return Err(io::Error::new(
                    io::ErrorKind::TimedOut,
                    "the host does not read its last answers",
                ));
            }
        }
        Ok(())
    }
}

impl Talk<'_> {
    fn with<T>(&self, look: impl FnOnce(&mut Bridging) -> T) -> T {
        look(Bridging::of(&mut self.shared.lock().bridge))
    }

    /// Ends when the input has, and writes meanwhile.
    fn poll_read(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        loop {
            let _ = self.poll_write(cx)?;
            if !self.with(|bridge| bridge.machine.wants_input()) {
                return Poll::Pending;
            }
            let chunk = ready!(poll_bytes(&mut *self.socket, cx))?;
            let has_ended = chunk.is_empty();
            self.shared.update(|State { bridge, machine, .. }, now| {
                Bridging::of(bridge).machine.handle_input(chunk, machine, now)
            });
            if has_ended {
                return Poll::Ready(Ok(()));
            }
        }
    }

    /// `Ready` means that all has been written.
    fn poll_write(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.with(|bridge| bridge.waker = Some(cx.waker().clone()));
        loop {
            if self.unwritten.is_empty() {
                self.unwritten = self.with(|bridge| bridge.machine.poll());
            }
            if self.unwritten.is_empty() {
                return self.socket.poll_flush(cx);
            }
            let written = ready!(poll_write_some(&mut *self.socket, cx, &[IoSlice::new(&self.unwritten)]))?;
            self.unwritten.advance(written);
            self.has_written = true;
        }
    }

    /// False if the grace has run out first.
    async fn write_until(&mut self, is_done: fn(&Bridge, bool) -> bool) -> io::Result<bool> {
        let mut patience = self.shared.host.sleep(GRACE);
        poll_fn(|cx| {
            let is_written = self.poll_write(cx)?.is_ready();
            match self.with(|bridge| is_done(&bridge.machine, is_written)) {
                true => Poll::Ready(Ok(true)),
                false => patience.as_mut().poll(cx).map(|()| Ok(false)),
            }
        })
        .await
    }
}
