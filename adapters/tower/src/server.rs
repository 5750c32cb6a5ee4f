use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, io};

use bytes::{Buf, Bytes};
use http_body::{Body, Frame, SizeHint};
use mcp_sansio::buffer;
use mcp_sansio::driver::{Minded, Served, Service};
use mcp_sansio::http::{Extensions, Request, Response};
use mcp_sansio::server::ResponsePart;

use crate::{Handler, ServerConfig, StartError};

/// An MCP server as a tower `Service`. Clones are the same server.
///
/// The HTTP server around it has the connections, so the limits on their number, on heads and on idle time are
/// its to set.
#[derive(Clone, Debug)]
pub struct McpService {
    service: Service,
    peer: fn(&Extensions) -> Option<IpAddr>,
}

impl McpService {
    /// Checks the settings, and readies a [`Router`](crate::Router) or another [`Handler`] to be served.
    pub fn new(handler: impl Handler, config: &ServerConfig) -> Result<Self, StartError> {
        let host = mcp_sansio_tokio::host().map_err(|error| StartError::System(error.to_string()))?;
        let service = mcp_sansio_system::service(handler, config, host)?;
        Ok(Self { service, peer: |extensions| extensions.get().map(SocketAddr::ip) })
    }

    /// Says where a request's extensions hold its peer's address. By default that is a [`SocketAddr`]. Requests
    /// with neither an address nor a principal share one rate limit, and one share of the sessions.
    #[must_use]
    pub fn with_peer(self, peer: fn(&Extensions) -> Option<IpAddr>) -> Self {
        Self { peer, ..self }
    }

    /// Takes no more calls, lets running ones finish within `grace`, and closes every stream. An HTTP server's
    /// own graceful shutdown would wait for those streams for ever.
    pub async fn shutdown(&self, grace: Duration) {
        self.service.shutdown(grace).await;
    }
}

impl<B: Body<Error: fmt::Display>> tower_service::Service<Request<B>> for McpService {
    type Response = Response<ResponseBody>;
    type Error = Infallible;
    type Future = ResponseFuture<B>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> ResponseFuture<B> {
        let (head, body) = request.into_parts();
        let peer = (self.peer)(&head.extensions);
        ResponseFuture { served: Some(self.service.serve(head, peer)), body: Box::pin(body) }
    }
}

/// The response of an [`McpService`], once its call has first spoken.
pub struct ResponseFuture<B> {
    served: Option<Served>,
    body: Pin<Box<B>>,
}

impl<B: Body<Error: fmt::Display>> Future for ResponseFuture<B> {
    type Output = Result<Response<ResponseBody>, Infallible>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let served = this.served.as_mut().expect("a future is not polled after its end");
        let part = loop {
            let wanted_body = served.wants_body();
            while served.wants_body()
                && let Poll::Ready(frame) = this.body.as_mut().poll_frame(cx)
            {
                match frame.map(|frame| frame.map(Frame::into_data)) {
                    Some(Ok(Ok(mut data))) => served.body(data.copy_to_bytes(data.remaining())),
                    Some(Ok(Err(_trailers))) => {}
                    Some(Err(error)) => served.end_body(Err(format!("The body cannot be read: {error}"))),
                    None => served.end_body(Ok(())),
                }
            }
            match served.poll_part(cx) {
                Poll::Ready(part) => break part,
                Poll::Pending if wanted_body || !served.wants_body() => return Poll::Pending,
                Poll::Pending => {}
            }
        };
        Poll::Ready(Ok(match (part, this.served.take()) {
            (Some(ResponsePart::Whole(response)), _) => response.map(|body| ResponseBody(Kind::Whole(body))),
            (Some(ResponsePart::Head(head)), Some(served)) => {
                Response::from_parts(head, ResponseBody(Kind::Stream(served.minded())))
            }
            _ => Response::new(ResponseBody(Kind::Cut)),
        }))
    }
}

impl<B> fmt::Debug for ResponseFuture<B> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.served.fmt(out)
    }
}

/// The body of a response. Dropping it tells the server that the client has gone.
#[derive(Debug)]
pub struct ResponseBody(Kind);

#[derive(Debug)]
enum Kind {
    Whole(buffer::Body),
    Stream(Minded),
    /// It fails, which makes the HTTP server cut the connection or the stream.
    Cut,
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let part = match &mut self.0 {
            Kind::Whole(body) => return Poll::Ready(body.take_piece().map(Frame::data).map(Ok)),
            Kind::Stream(stream) => ready!(stream.poll_part(cx)),
            Kind::Cut => None,
        };
        Poll::Ready(match part {
            Some(ResponsePart::Chunk(events)) => Some(Ok(Frame::data(events))),
            Some(_) => {
                self.0 = Kind::Whole(buffer::Body::default());
                None
            }
            None => Some(Err(io::ErrorKind::ConnectionAborted.into())),
        })
    }

    fn is_end_stream(&self) -> bool {
        self.size_hint().exact() == Some(0)
    }

    fn size_hint(&self) -> SizeHint {
        if let Kind::Whole(body) = &self.0 {
            SizeHint::with_exact(body.remaining() as u64)
        } else {
            SizeHint::new()
        }
    }
}
