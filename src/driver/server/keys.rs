//! Fetches the issuer's keys in the background.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Duration;

use bytes::Bytes;

use super::Service;
use crate::buffer::Body;
use crate::driver::{Part, Transport};
use crate::host::Host;
use crate::oauth::MAX_DOCUMENT;
use crate::server::oauth::KeyFetch;

const TIMEOUT: Duration = Duration::from_secs(5);

impl Service {
    /// Says how the issuer's keys are fetched. Without this they cannot be. Only the first call counts.
    pub fn fetch_keys_with(&self, transport: Arc<dyn Transport>) {
        self.0.transport.get_or_init(|| transport);
    }

    pub(super) fn fetch_keys(&self, mut fetch: Box<KeyFetch>) {
        let (host, Some(transport)) = (Arc::clone(&self.0.host), self.0.transport.get().cloned()) else {
            return;
        };
        self.0.host.spawn(Box::pin(async move {
            while let Some(request) = fetch.request() {
                let response = get(Arc::clone(&transport), &*host, request).await;
                fetch.handle_response(response, host.now());
            }
        }));
    }
}

async fn get(
    transport: Arc<dyn Transport>,
    host: &dyn Host,
    request: http::Request<Body>,
) -> Result<http::Response<Bytes>, String> {
    let (mut transfer, mut timeout) = (transport.send(request), host.sleep(TIMEOUT));
    let mut response = http::Response::new(Vec::new());
    poll_fn(|cx| {
        if timeout.as_mut().poll(cx).is_ready() {
            return Poll::Ready(Err(format!("timed out after {TIMEOUT:?}")));
        }
        while response.body().len() <= MAX_DOCUMENT {
            match ready!(transfer.poll_next(cx)) {
                Part::Sent => {}
                Part::Head(head) => *response.status_mut() = head.status,
                Part::Body(chunk) => response.body_mut().extend_from_slice(&chunk),
                Part::End(end) => return Poll::Ready(end.map_err(|error| error.to_string())),
            }
        }
        Poll::Ready(Err(format!("the answer is larger than {MAX_DOCUMENT} bytes")))
    })
    .await?;
    Ok(response.map(Bytes::from))
}
