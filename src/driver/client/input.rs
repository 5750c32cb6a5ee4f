//! Runs the user's callback for a server's question, in the background.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use super::shared::Shared;
use crate::client::{InputError, InputId, Responder};
use crate::host::BoxFuture;
use crate::jsonrpc::{Object, RpcError};
use crate::model::InputRequest;
use crate::unblock::{caught, unblock};

pub(super) fn respond(
    shared: &Arc<Shared>,
    input: InputId,
    request: InputRequest,
    responder: Option<Responder>,
) {
    let (host, params) = (Arc::clone(&shared.host), request.params.unwrap_or_default());
    let mut answering: BoxFuture<Option<Result<Object, InputError>>> = Box::pin(async move {
        match responder {
            Some(Responder::Async(callback)) => Some(callback(params).await),
            Some(Responder::Blocking(callback)) => unblock(&*host, move || callback(params)).await,
            None => Some(Err("the capability is declared, but has no callback".into())),
        }
    });
    let mut reporter = Reporter { shared: Arc::clone(shared), input, answer: None };
    shared.host.spawn(Box::pin(poll_fn(move |cx| {
        // The task must own all of it, and not only the fields that it names.
        let reporter = &mut reporter;
        let is_wanted =
            reporter.shared.lock().responding.get_mut(&input).map(|waker| *waker = Some(cx.waker().clone()));
        if is_wanted.is_some() {
            let polled = caught(|| answering.as_mut().poll(cx)).unwrap_or(Poll::Ready(None));
            reporter.answer = std::task::ready!(polled);
        }
        Poll::Ready(())
    })));
}

/// Reports when its task is dropped, so that it does even if the host never runs that.
struct Reporter {
    shared: Arc<Shared>,
    input: InputId,
    answer: Option<Result<Object, InputError>>,
}

impl Drop for Reporter {
    fn drop(&mut self) {
        // The user's error is read here, since their code must not run under the lock.
        let plain = |error: InputError| {
            if error.is::<RpcError>() { error } else { error.to_string().into() }
        };
        let answer = self
            .answer
            .take()
            .unwrap_or_else(|| Err("the callback panicked, or was not run".into()))
            .map_err(plain);
        self.shared.update(|state, now| {
            state.responding.remove(&self.input);
            state.machine.handle_input(self.input, answer, now);
        });
    }
}
