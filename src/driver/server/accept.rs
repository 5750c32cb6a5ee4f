//! Takes connections, and gives each a task.

use std::future::poll_fn;
use std::io::ErrorKind;
use std::time::Duration;

use super::Service;
use super::connection::Connection;
use crate::host::Listener;
use crate::server::permit::{Gauge, Permit};

/// How many connections past the limit can be told so at once. Any more are just closed.
const MAX_REFUSING: usize = 256;

pub(super) async fn run(service: Service, mut listener: impl Listener, _open: Option<Permit>) {
    let shared = &*service.0;
    let (served, refused) = (Gauge::new(shared.server.limits().max_connections), Gauge::new(MAX_REFUSING));
    let mut watch = shared.lifecycle.watch();
    while let Some(accepted) = watch.unless_stopping(poll_fn(|cx| listener.poll_accept(cx))).await {
        match accepted {
            Ok((socket, peer)) => {
                let connection = Connection::new(&service, socket, peer.ip());
                if let Some(permit) = served.take() {
                    shared.host.spawn(Box::pin(connection.serve(permit)));
                } else if let Some(permit) = refused.take() {
                    shared.host.spawn(Box::pin(connection.turn_away(permit)));
                }
            }
            Err(error)
                if matches!(error.kind(), ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset) => {}
            // Most likely the process is out of file descriptors, and trying again at once would spin.
            Err(error) => {
                tracing::warn!(%error, "a connection cannot be accepted");
                watch.unless_stopping(shared.host.sleep(Duration::from_millis(100))).await;
            }
        }
    }
    drop(listener);
}
