use std::error::Error as StdError;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use http_body::{Body, Frame};
use mcp_sansio::buffer;
use mcp_sansio::driver::{Part, Transfer, Transport};
use mcp_sansio::http::{Request, Response};
use tower_service::Service;

use crate::{BoxFuture, Client, Config, ConfigError, Error, TransportError};

type BoxError = Box<dyn StdError + Send + Sync>;

/// The body of the requests that a client gives its `Service`.
pub type RequestBody = http_body_util::Full<Bytes>;

/// Makes a client whose HTTP goes through `service`, and that connects on its first call.
///
/// The service must not follow redirects or retry: the client does both where they are safe.
pub fn client<S, B>(config: impl Into<Config>, service: S) -> Result<Client, Error>
where
    S: Service<Request<RequestBody>, Response = Response<B>, Error: Into<BoxError>, Future: Send>
        + Clone
        + Send
        + 'static,
    B: Body<Error: Into<BoxError>> + Send + 'static,
{
    let host = mcp_sansio_tokio::host().map_err(|error| ConfigError::Network(error.to_string()))?;
    Ok(Client::new(
        mcp_sansio_system::client_machine(config.into())?,
        host,
        Arc::new(Over(Mutex::new(service))),
    ))
}

/// The lock is only for cloning, so that the service need not be `Sync`.
struct Over<S>(Mutex<S>);

impl<S, B> Transport for Over<S>
where
    S: Service<Request<RequestBody>, Response = Response<B>, Error: Into<BoxError>, Future: Send>
        + Clone
        + Send
        + 'static,
    B: Body<Error: Into<BoxError>> + Send + 'static,
{
    fn send(self: Arc<Self>, request: Request<buffer::Body>) -> Box<dyn Transfer> {
        let mut service = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let response = async move {
            poll_fn(|cx| service.poll_ready(cx)).await.map_err(TransportError::unsent)?;
            service
                .call(request.map(|body| RequestBody::new(body.into_bytes())))
                .await
                .map_err(|error| classify(error.into()))
        };
        Box::new(Call { is_reported: false, stage: Stage::Head(Box::pin(response)) })
    }
}

/// A service does not say how far a request has come. Only a refused connection proves that it never left.
fn classify(error: BoxError) -> TransportError {
    let mut causes =
        std::iter::successors(Some(&*error as &(dyn StdError + 'static)), |&cause| cause.source());
    let is_refused = causes.any(|cause| {
        cause.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::ConnectionRefused)
    });
    if is_refused { TransportError::unsent(error) } else { TransportError::broken(error) }
}

struct Call<B> {
    is_reported: bool,
    stage: Stage<B>,
}

enum Stage<B> {
    Head(BoxFuture<Result<Response<B>, TransportError>>),
    Body(Pin<Box<B>>),
}

impl<B: Body<Error: Into<BoxError>> + Send> Transfer for Call<B> {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Part> {
        if !std::mem::replace(&mut self.is_reported, true) {
            return Poll::Ready(Part::Sent);
        }
        Poll::Ready(match &mut self.stage {
            Stage::Head(response) => match ready!(response.as_mut().poll(cx)).map(Response::into_parts) {
                Ok((head, body)) => {
                    self.stage = Stage::Body(Box::pin(body));
                    Part::Head(head)
                }
                Err(error) => Part::End(Err(error)),
            },
            Stage::Body(body) => {
                match ready!(body.as_mut().poll_frame(cx)).map(|frame| frame.map(Frame::into_data)) {
                    Some(Ok(data)) => Part::Body(
                        data.map(|mut data| data.copy_to_bytes(data.remaining())).unwrap_or_default(),
                    ),
                    Some(Err(error)) => Part::End(Err(TransportError::broken(error))),
                    None => Part::End(Ok(())),
                }
            }
        })
    }
}
