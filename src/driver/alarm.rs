//! One timer for a deadline that keeps moving.

use std::task::{Context, Poll, ready};

use crate::host::{BoxFuture, Host, nap};
use crate::time::Instant;

/// It is set anew only for an earlier deadline, so one that moves on with each request costs nothing.
#[derive(Default)]
pub(super) struct Alarm(Option<(Instant, BoxFuture<()>)>);

impl Alarm {
    pub(super) fn poll_until(
        &mut self,
        deadline: Instant,
        host: &dyn Host,
        cx: &mut Context<'_>,
    ) -> Poll<()> {
        self.0.take_if(|(set_for, _)| deadline < *set_for);
        loop {
            if let Some((_, sleep)) = &mut self.0 {
                ready!(sleep.as_mut().poll(cx));
                self.0 = None;
            }
            let left = deadline - host.now().monotonic;
            if left.is_zero() {
                return Poll::Ready(());
            }
            self.0 = Some((deadline, nap(host, left)));
        }
    }
}
