//! What a host does to a socket in the same way on any executor. On Linux, none of it waits even if the socket
//! would.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};

/// Has the system probe a silent connection. A client that only listens writes nothing, and would otherwise
/// wait for ever on a server that vanished without closing.
pub fn probe_when_silent<'a>(socket: impl Into<SockRef<'a>>) -> io::Result<()> {
    let probes =
        TcpKeepalive::new().with_time(Duration::from_secs(30)).with_interval(Duration::from_secs(10));
    socket.into().set_tcp_keepalive(&probes)
}

/// Answers [`Socket::is_quiet`](mcp_sansio::host::Socket::is_quiet).
pub fn is_quiet<'a>(socket: impl Into<SockRef<'a>>) -> bool {
    let (socket, byte) = (socket.into(), &mut [MaybeUninit::uninit()]);
    #[cfg(unix)]
    let peeked = socket.recv_with_flags(byte, libc::MSG_PEEK | libc::MSG_DONTWAIT);
    #[cfg(not(unix))]
    let peeked = socket.peek(byte);
    peeked.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
}

/// Writes some of `slices`. Unlike `writev`, it raises no SIGPIPE, which would end a program that has not
/// turned that signal off.
pub fn send<'a>(socket: impl Into<SockRef<'a>>, slices: &[IoSlice<'_>]) -> io::Result<usize> {
    #[cfg(unix)]
    const FLAGS: i32 = libc::MSG_NOSIGNAL | libc::MSG_DONTWAIT;
    #[cfg(not(unix))]
    const FLAGS: i32 = 0;
    match slices {
        [only] => socket.into().send_with_flags(only, FLAGS),
        _ => socket.into().send_vectored_with_flags(slices, FLAGS),
    }
}
