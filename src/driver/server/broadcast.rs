//! Gives the handler's changes to the store.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};

use crate::host::{BoxFuture, Host};
use crate::protocol::Change;
use crate::server::store::{Answer, Inbox, Store, StoreOp, StoreReply};
use crate::sync::lock;

/// The replies that one task waits for, since a task may cost a thread. `None` once it has found no more.
type Replies = Mutex<Option<VecDeque<BoxFuture<StoreReply>>>>;

pub(super) fn through(store: Arc<dyn Store>, host: Arc<dyn Host>) -> Arc<dyn Fn(Change) + Send + Sync> {
    let awaited = Mutex::new(Weak::<Replies>::new());
    Arc::new(move |change| {
        let answer = store.execute(StoreOp::Broadcast(change), &Inbox::default(), host.now());
        let Answer::Later(reply) = answer else { return };
        let mut awaited = lock(&awaited);
        if let Some(replies) = awaited.upgrade()
            && let Some(replies) = &mut *lock(&replies)
        {
            return replies.push_back(reply);
        }
        let replies = Arc::new(Mutex::new(Some(VecDeque::from([reply]))));
        *awaited = Arc::downgrade(&replies);
        drop(awaited);
        host.spawn(Box::pin(async move {
            while let Some(reply) = next(&replies) {
                reply.await;
            }
        }));
    })
}

fn next(replies: &Replies) -> Option<BoxFuture<StoreReply>> {
    let mut replies = lock(replies);
    replies.take_if(|replies| replies.is_empty());
    replies.as_mut()?.pop_front()
}
