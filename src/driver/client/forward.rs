//! Passes a server's call on to another server.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use super::Client;
use crate::client::{Error, Outcome};
use crate::jsonrpc::{Object, RpcError, code};
use crate::router::CallContext;
use crate::server::CallError;
use crate::sync::lock;

impl Client {
    /// Sends the request of a gateway's `call` with these `params`, which are its own or a changed copy, and returns
    /// the result as it came.
    ///
    /// Progress goes to the client behind `call`, as fast as that client reads it. No header is passed on.
    pub async fn forward(&self, call: &CallContext, params: Object) -> Result<Object, Error> {
        let (mut client, reports) = (self.clone(), Arc::new(Mutex::new(Vec::new())));
        let heard = Arc::clone(&reports);
        // Only a token in `params` asks for progress.
        client.options.on_progress = Some(Arc::new(move |report| lock(&heard).push(report)));
        let mut request = pin!(client.call(call.method().to_owned().into(), params));
        loop {
            let (polled, news) =
                poll_fn(|cx| match (request.as_mut().poll(cx), std::mem::take(&mut *lock(&reports))) {
                    (Poll::Pending, news) if news.is_empty() => Poll::Pending,
                    turn => Poll::Ready(turn),
                })
                .await;
            for report in news {
                call.progress(report).await;
            }
            if let Poll::Ready(outcome) = polled {
                return outcome;
            }
        }
    }
}

/// What a gateway answers when its own call fails. The other server's JSON-RPC error passes as it came. Any other
/// cause concerns only the gateway, so it is logged, and the client learns just whether its call may have run.
impl From<Error> for CallError {
    fn from(failure: Error) -> Self {
        if let Some(error) = failure.to_pass_on() {
            return error.into();
        }
        tracing::warn!(error = %failure, "a call to an upstream server failed");
        let message = match failure.outcome() {
            Outcome::NotRun => "The upstream server failed, and the call did not run",
            Outcome::Unknown | Outcome::Answered => "The upstream server failed, and the call may have run",
        };
        RpcError::new(code::INTERNAL_ERROR, message).into()
    }
}
