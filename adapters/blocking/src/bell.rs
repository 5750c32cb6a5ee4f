//! Something that one thread can ring while another polls it beside its sockets.

use std::io;

use rustix::fd::{AsFd, BorrowedFd};

#[cfg(target_os = "linux")]
pub(crate) struct Bell(rustix::fd::OwnedFd);

#[cfg(target_os = "linux")]
impl Bell {
    pub(crate) fn new() -> io::Result<Self> {
        use rustix::event::{EventfdFlags, eventfd};
        Ok(Self(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?))
    }

    /// It can fail only when it is already ringing.
    pub(crate) fn ring(&self) {
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }

    pub(crate) fn silence(&self) {
        let _ = rustix::io::read(&self.0, &mut [0; 8]);
    }
}

/// Windows can poll only sockets. This one is connected to itself, so it hears nobody else.
#[cfg(not(target_os = "linux"))]
pub(crate) struct Bell(std::net::UdpSocket);

#[cfg(not(target_os = "linux"))]
impl Bell {
    pub(crate) fn new() -> io::Result<Self> {
        let socket = std::net::UdpSocket::bind((std::net::Ipv4Addr::LOCALHOST, 0))?;
        socket.connect(socket.local_addr()?)?;
        socket.set_nonblocking(true)?;
        Ok(Self(socket))
    }

    /// It can fail only when it is already ringing.
    pub(crate) fn ring(&self) {
        let _ = self.0.send(&[0]);
    }

    pub(crate) fn silence(&self) {
        while self.0.recv(&mut [0]).is_ok() {}
    }
}

impl AsFd for Bell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
