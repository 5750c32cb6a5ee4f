//! A user's handler with its types erased, whether it is async or blocks.

use std::future::ready;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::arguments::decode;
use super::{BlockingContext, CallContext, Context, HandlerError};
use crate::host::BoxFuture;
use crate::jsonrpc::{Json, Object};
use crate::server::CallError;
use crate::unblock::unblock;

pub(super) type Outcome<T = Object> = Result<T, CallError>;

/// Turns what a handler returned into what its kind of request answers with.
type Finish<R, T> = fn(Result<R, HandlerError>) -> Outcome<T>;
type Run<S, T> = dyn Fn(Json, Context<S>) -> BoxFuture<Outcome<T>> + Send + Sync;

pub(super) struct Action<S, T = Object>(Box<Run<S, T>>);

impl<S: Send + Sync + 'static, T: Send + 'static> Action<S, T> {
    pub(super) fn new<A, R: 'static, F>(
        handler: impl Fn(A, Context<S>) -> F + Send + Sync + 'static,
        finish: Finish<R, T>,
    ) -> Self
    where
        A: DeserializeOwned,
        F: Future<Output = Result<R, HandlerError>> + Send + 'static,
    {
        Self(Box::new(move |arguments, cx| match decode(&arguments) {
            Ok(arguments) => {
                let (call, running) = (CallContext::clone(&cx), handler(arguments, cx));
                Box::pin(async move { finish(running.await.map_err(|error| error.unless_waiting(&call))) })
            }
            Err(problem) => Box::pin(ready(finish(Err(HandlerError::arguments(&problem))))),
        }))
    }

    pub(super) fn blocking<A: DeserializeOwned, R: 'static>(
        handler: impl Fn(A, BlockingContext<S>) -> Result<R, HandlerError> + Send + Sync + 'static,
        finish: Finish<R, T>,
    ) -> Self {
        let handler = Arc::new(handler);
        Self(Box::new(move |arguments, cx| {
            let (handler, host) = (Arc::clone(&handler), Arc::clone(&cx.0.host));
            let running = unblock(&*host, move || {
                let (call, arguments) = (CallContext::clone(&cx), decode(&arguments));
                let arguments = arguments.map_err(|problem| HandlerError::arguments(&problem));
                let returned = arguments.and_then(|arguments| handler(arguments, BlockingContext(cx)));
                finish(returned.map_err(|error| error.unless_waiting(&call)))
            });
            Box::pin(async move { running.await.unwrap_or_else(|| Err(CallError::internal())) })
        }))
    }

    pub(super) fn run(&self, arguments: Json, cx: Context<S>) -> BoxFuture<Outcome<T>> {
        self.0(arguments, cx)
    }
}

/// A call that has been started, or else why it cannot be.
pub(super) type Started = Outcome<BoxFuture<Outcome>>;

pub(super) fn answered(result: Object) -> Started {
    Ok(Box::pin(ready(Ok(result))))
}
