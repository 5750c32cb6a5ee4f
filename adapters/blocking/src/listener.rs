//! Takes connections, for a future that runs on a parked thread.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use mcp_sansio::host::{Listener, Socket};
use rustix::event::PollFlags;

use crate::park::Watched;
use crate::socket::{Tcp, unless_blocked, watched};

pub(crate) struct Accepting(Arc<Watched>);

impl Accepting {
    pub(crate) fn new(listener: TcpListener) -> Self {
        Self(watched(listener.into()))
    }
}

impl Listener for Accepting {
    fn poll_accept(&mut self, _: &mut Context<'_>) -> Poll<io::Result<(Box<dyn Socket>, SocketAddr)>> {
        let (socket, peer) = ready!(unless_blocked(self.0.socket.accept(), &self.0, PollFlags::IN))?;
        Poll::Ready(Ok((
            Box::new(Tcp::new(watched(socket))?),
            peer.as_socket().ok_or(ErrorKind::ConnectionAborted)?,
        )))
    }
}
