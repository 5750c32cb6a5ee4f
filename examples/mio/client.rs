//! Runs the client machine: three calls at once, with their progress.

use std::collections::BTreeMap;
use std::io;
use std::net::ToSocketAddrs;
use std::ops::ControlFlow;

use mcp_sansio::buffer::Body;
use mcp_sansio::bytes::{Buf, BufMut};
use mcp_sansio::client::{CallId, CallOptions, Client, Config, Event, ExchangeId, Output, TransportError};
use mcp_sansio::http::{Request, response};
use mcp_sansio::http1::{Part, RequestTarget, encode_request_head};
use mcp_sansio::jsonrpc::Object;
use mcp_sansio::model::CallToolResult;
use mcp_sansio::time::{Instant, Now};
use mcp_sansio::{json, protocol::method};
use mio::Registry;
use mio::net::TcpStream;

use crate::Result;
use crate::wire::Wire;

pub(crate) struct Caller {
    machine: Client,
    transfers: BTreeMap<ExchangeId, Transfer>,
    /// What each running call counts to.
    calls: BTreeMap<CallId, u32>,
}

impl Caller {
    pub(crate) fn new(url: String, now: Now) -> Result<Self> {
        let mut machine = Client::new(Config::new(url), crate::seed()?, |name| std::env::var(name).ok())?;
        let mut calls = BTreeMap::new();
        for to in [3, 2, 1] {
            let params = Object::encode(&json!({ "name": "count", "arguments": { "to": to } }))?;
            calls.insert(
                machine.request(method::CALL_TOOL, params, CallOptions::default().with_progress(), now),
                to,
            );
        }
        Ok(Self { machine, transfers: BTreeMap::new(), calls })
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.machine.deadline()
    }

    /// Does all that can be done now. It breaks once the client has closed.
    pub(crate) fn turn(&mut self, registry: &Registry, now: Now) -> Result<ControlFlow<()>> {
        self.transfers.retain(|&exchange, transfer| {
            let end = transfer.advance(&mut self.machine, exchange, now).transpose();
            end.map(|end| self.machine.handle_end(exchange, end, now)).is_none()
        });
        self.machine.handle_timeout(now);
        while let Some(output) = self.machine.poll() {
            match output {
                Output::Send { exchange, request, .. } => match Transfer::start(*request, registry) {
                    Ok(transfer) => drop(self.transfers.insert(exchange, transfer)),
                    Err(error) => self.machine.handle_end(exchange, Err(TransportError::unsent(error)), now),
                },
                Output::Abort { exchange, .. } => drop(self.transfers.remove(&exchange)),
                Output::Event(Event::Ready(server)) => println!("speaking {:?}", server.generation),
                Output::Event(Event::Progress { call, progress }) => {
                    println!("{} of {}", progress.progress, self.calls[&call]);
                }
                Output::Event(Event::Done { call, result }) => {
                    println!("{}", result?.as_json().decode::<CallToolResult>()?.text().unwrap_or_default());
                    self.calls.remove(&call);
                    if self.calls.is_empty() {
                        self.machine.close(now);
                    }
                }
                Output::Event(Event::Closed) => return Ok(ControlFlow::Break(())),
                // The other outputs come only with stdio or OAuth.
                _ => {}
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

struct Transfer {
    wire: Wire<response::Parts>,
    is_connected: bool,
}

impl Transfer {
    fn start(request: Request<Body>, registry: &Registry) -> io::Result<Self> {
        let (head, body) = request.into_parts();
        let host = head.uri.host().filter(|_| head.uri.scheme_str() == Some("http"));
        let host = host.ok_or_else(|| io::Error::other("this example has no TLS"))?;
        // Looking up a name, unlike an address, blocks the loop. `min` prefers IPv4.
        let address = format!("{host}:{}", head.uri.port_u16().unwrap_or(80)).to_socket_addrs()?.min();
        let mut wire = Wire::new(TcpStream::connect(address.ok_or(io::ErrorKind::NotFound)?)?, registry)?;
        encode_request_head(&mut wire.output, &head, RequestTarget::Origin, body.remaining());
        wire.output.put(body);
        Ok(Self { wire, is_connected: false })
    }

    /// Tells the machine what has come. `Some` means that the response is complete.
    fn advance(
        &mut self,
        machine: &mut Client,
        exchange: ExchangeId,
        now: Now,
    ) -> std::result::Result<Option<()>, TransportError> {
        if !self.is_connected {
            match self.wire.stream.take_error() {
                Ok(Some(error)) | Err(error) => return Err(TransportError::unsent(error)),
                Ok(None) if self.wire.stream.peer_addr().is_err() => return Ok(None),
                Ok(None) => self.wire.stream.set_nodelay(true).map_err(TransportError::unsent)?,
            }
            self.is_connected = true;
        }
        if !self.wire.output.is_empty() && self.wire.flush().map_err(TransportError::broken)? {
            machine.handle_sent(exchange, now);
        }
        while machine.is_open(exchange)
            && let Some(part) = self.wire.read().map_err(TransportError::broken)?
        {
            match part {
                Part::Head(head) => machine.handle_head(exchange, head, now),
                Part::Body(chunk) => machine.handle_body(exchange, chunk, now),
                Part::End => return Ok(Some(())),
            }
        }
        Ok(None)
    }
}
