//! Waits for an answer, and shows meanwhile what the server says.

use std::task::{Context, Poll, Waker};

use mcp_sansio_tokio::{Client, Missed, Notification, Options};

use crate::failure::{Ended, Failure};
use crate::options::Plain;
use crate::show;
use crate::target::Place;
use crate::terminal::{self, report};

/// Gets an answer while the server's logs and progress go to stderr, and then shows it.
pub(crate) async fn fetch<T>(
    options: &Plain,
    place: Place,
    get: impl AsyncFnOnce(&Client) -> Result<T, Failure>,
    show: impl FnOnce(T) -> Ended,
) -> Ended {
    let work = async |client: &Client| {
        let mut notifications = client.notifications();
        let tell = |notification: Result<Notification, Missed>| {
            notification.iter().filter_map(show::log).for_each(|line| report(&line));
        };
        let mut getting = Box::pin(async {
            ask_for_logs(client, options).await?;
            get(&client.with(Options::new().on_progress(terminal::progress))).await
        });
        let answer = loop {
            tokio::select! {
                answer = &mut getting => break answer,
                Some(notification) = notifications.next() => tell(notification),
            }
        };
        // These came together with the answer.
        while let Poll::Ready(Some(notification)) =
            std::pin::pin!(notifications.next()).poll(&mut Context::from_waker(Waker::noop()))
        {
            tell(notification);
        }
        terminal::clear_progress();
        show(answer?)
    };
    options.connection.with_client(options.connection.config_for_terminal(place)?, work).await
}

pub(crate) async fn ask_for_logs(client: &Client, options: &Plain) -> Ended {
    match options.log_level {
        Some(level) if client.server().await?.capabilities.logging.is_some() => {
            client.set_log_level(level).await?
        }
        Some(_) => report("note: the server offers no logs"),
        None => {}
    }
    Ok(())
}
