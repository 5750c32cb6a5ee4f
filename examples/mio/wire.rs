//! HTTP/1.1 on a non-blocking socket, for both roles.

use std::io::{self, ErrorKind, Read, Write};

use mcp_sansio::bytes::Bytes;
use mcp_sansio::http1::{Decoder, Head, MAX_HEAD, Part};
use mio::net::TcpStream;
use mio::{Interest, Registry};

pub(crate) struct Wire<H> {
    pub stream: TcpStream,
    pub decoder: Decoder<H>,
    pub output: Vec<u8>,
    input: Bytes,
}

impl<H: Head> Wire<H> {
    pub(crate) fn new(mut stream: TcpStream, registry: &Registry) -> io::Result<Self> {
        registry.register(&mut stream, crate::ANY, Interest::READABLE | Interest::WRITABLE)?;
        Ok(Self { stream, decoder: Decoder::new(MAX_HEAD), output: Vec::new(), input: Bytes::new() })
    }

    /// The next part of the peer's message, if it has come.
    pub(crate) fn read(&mut self) -> io::Result<Option<Part<H>>> {
        loop {
            if let Some(part) = self.decoder.decode(&mut self.input).map_err(io::Error::other)? {
                return Ok(Some(part));
            }
            let mut buffer = [0; 16 << 10];
            match unless_blocked(self.stream.read(&mut buffer))? {
                None => return Ok(None),
                Some(0) => {
                    let last = self.decoder.finish().map_err(io::Error::other)?;
                    return last.map(Some).ok_or(ErrorKind::UnexpectedEof.into());
                }
                Some(count) => self.input = Bytes::copy_from_slice(&buffer[..count]),
            }
        }
    }

    /// Writes what the socket takes, and says whether that was all of the output.
    pub(crate) fn flush(&mut self) -> io::Result<bool> {
        while !self.output.is_empty()
            && let Some(count) = unless_blocked(self.stream.write(&self.output))?
        {
            self.output.drain(..count);
        }
        Ok(self.output.is_empty())
    }

    pub(crate) fn has_closed(&self) -> io::Result<bool> {
        Ok(unless_blocked(self.stream.peek(&mut [0]))? == Some(0))
    }
}

fn unless_blocked<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}
