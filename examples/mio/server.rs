//! Joins connections to the server's exchanges.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use mcp_sansio::bytes::BufMut;
use mcp_sansio::http::request;
use mcp_sansio::http1::{Part, ResponseEncoder};
use mcp_sansio::server::store::MemoryStore;
use mcp_sansio::server::{ResponsePart, Server, ServerConfig};
use mcp_sansio::time::{Instant, Now};
use mio::net::TcpListener;
use mio::{Interest, Registry};

use crate::counting::{Counter, Work};
use crate::wire::Wire;
use crate::{ANY, Result};

pub(crate) struct Listener {
    socket: TcpListener,
    shared: Shared,
    connections: Vec<Connection>,
    /// Exchanges that have left their connections, as a legacy call may.
    detached: Vec<Work>,
    next_sweep: Instant,
}

struct Shared {
    server: Server,
    store: MemoryStore,
    waker: Waker,
}

/// Gives the loop another turn.
struct Bell(mio::Waker);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.wake().expect("the loop outlives its server");
    }
}

impl Listener {
    pub(crate) fn bind(address: SocketAddr, registry: &Registry) -> Result<Self> {
        let (config, mut socket) = (ServerConfig::new(), TcpListener::bind(address)?);
        registry.register(&mut socket, ANY, Interest::READABLE)?;
        let shared = Shared {
            server: Server::new(&config, Arc::new(Counter), crate::seed()?)?,
            store: MemoryStore::new(config.limits),
            waker: Arc::new(Bell(mio::Waker::new(registry, ANY)?)).into(),
        };
        Ok(Self {
            socket,
            shared,
            connections: Vec::new(),
            detached: Vec::new(),
            next_sweep: Instant::ORIGIN,
        })
    }

    pub(crate) fn address(&self) -> Result<SocketAddr> {
        Ok(self.socket.local_addr()?)
    }

    pub(crate) fn deadline(&self) -> Instant {
        let connections = self.connections.iter().flat_map(Connection::deadline);
        connections.chain(self.detached.iter().flat_map(Work::deadline)).fold(self.next_sweep, Instant::min)
    }

    /// Does all that can be done now.
    pub(crate) fn turn(&mut self, registry: &Registry, now: Now) {
        let Shared { server, store, waker } = &self.shared;
        while self.connections.len() < server.limits().max_connections
            && let Ok((stream, peer)) = self.socket.accept()
        {
            let patience = now.monotonic + server.limits().head_timeout;
            let wire = stream.set_nodelay(true).and_then(|()| Wire::new(stream, registry));
            self.connections.extend(wire.map(|wire| Connection {
                wire,
                peer: peer.ip(),
                turn: None,
                patience,
            }));
        }
        self.connections.retain_mut(|connection| {
            let is_open = connection.advance(&self.shared, &mut self.detached, now).is_ok();
            if let Some(Turn { mut work, .. }) = connection.turn.take_if(|_| !is_open) {
                work.exchange.handle_disconnect(now);
                self.detached.push(work);
            }
            is_open
        });
        self.detached.retain_mut(|work| {
            work.advance(store, waker, now);
            !work.exchange.is_done()
        });
        if self.next_sweep <= now.monotonic {
            store.sweep(now);
            self.next_sweep = now.monotonic + Duration::from_secs(30);
        }
    }
}

struct Connection {
    wire: Wire<request::Parts>,
    peer: IpAddr,
    turn: Option<Turn>,
    /// When to stop waiting for the client to send a head, or to read.
    patience: Instant,
}

/// One request and its response.
struct Turn {
    work: Work,
    encoder: ResponseEncoder,
    is_read: bool,
    is_answered: bool,
}

impl Connection {
    fn deadline(&self) -> Option<Instant> {
        let patience = (self.turn.is_none() || !self.wire.output.is_empty()).then_some(self.patience);
        self.turn.iter().flat_map(|turn| turn.work.deadline()).chain(patience).min()
    }

    /// An error closes the connection.
    fn advance(&mut self, shared: &Shared, detached: &mut Vec<Work>, now: Now) -> io::Result<()> {
        loop {
            if self.turn.is_none()
                && let Some(Part::Head(head)) = self.wire.read()?
            {
                let encoder = ResponseEncoder::new(&head, self.wire.decoder.keeps_alive());
                let work = Work::new(shared.server.exchange(head, Some(self.peer), now));
                self.turn = Some(Turn { work, encoder, is_read: false, is_answered: false });
            }
            let Some(turn) = &mut self.turn else { break };
            turn.read(&mut self.wire, shared, now)?;
            // Nothing is taken while earlier bytes wait, so a slow reader slows only its own calls.
            if !self.wire.flush()? {
                break;
            }
            self.patience = now.monotonic + shared.server.limits().idle_timeout;
            if turn.is_answered && turn.encoder.keeps_alive() {
                detached.extend(self.turn.take().map(|turn| turn.work));
            } else if let Some(part) = turn.work.exchange.poll_response() {
                turn.write(part, &mut self.wire);
            } else if turn.is_answered || turn.work.exchange.is_abandoned() || self.wire.has_closed()? {
                return Err(ErrorKind::ConnectionAborted.into());
            } else {
                break;
            }
        }
        if self.patience <= now.monotonic { Err(ErrorKind::TimedOut.into()) } else { Ok(()) }
    }
}

impl Turn {
    /// Runs the exchange, and gives it as much of the body as it wants.
    fn read(&mut self, wire: &mut Wire<request::Parts>, shared: &Shared, now: Now) -> io::Result<()> {
        loop {
            self.work.advance(&shared.store, &shared.waker, now);
            if !self.work.exchange.wants_body() {
                return Ok(());
            }
            wire.output.extend(self.encoder.take_continue().unwrap_or_default());
            match wire.read()? {
                None => return Ok(()),
                Some(Part::Body(chunk)) => self.work.exchange.handle_body(chunk, now),
                Some(_) => {
                    self.is_read = true;
                    self.work.exchange.handle_end(Ok(()), now);
                }
            }
        }
    }

    fn write(&mut self, part: ResponsePart, wire: &mut Wire<request::Parts>) {
        // The next request cannot be found behind a body that was not wanted.
        if !self.is_read {
            self.encoder.close();
        }
        self.is_answered = matches!(part, ResponsePart::Whole(_) | ResponsePart::End);
        let out = &mut wire.output;
        let body = match part {
            ResponsePart::Whole(response) => {
                let (head, body) = response.into_parts();
                self.encoder.whole(out, head, body)
            }
            ResponsePart::Head(head) => return self.encoder.stream(out, head),
            ResponsePart::Chunk(events) => self.encoder.chunk(out, events),
            ResponsePart::End => return self.encoder.end(out),
        };
        out.put(body);
    }
}
