//! Prints a server's changes and logs as they come.

use mcp_sansio_tokio::{Change, Client, Update};

use crate::failure::{Ended, Failure};
use crate::fetch::ask_for_logs;
use crate::options::Plain;
use crate::show;
use crate::terminal::{print, report};

pub(crate) async fn run(options: &Plain) -> Ended {
    let (place, uris) = options.connection.target.split()?;
    let work = async |client: &Client| {
        let mut notifications = client.notifications();
        ask_for_logs(client, options).await?;
        let mut updates =
            client.subscribe(Change::LISTS.into_iter().chain(uris.iter().map(Change::resource))).await?;
        let granted = updates.granted();
        if let Some(uri) = uris.iter().find(|uri| !granted.contains(&Change::resource(uri))) {
            return Err(Failure::Refused(format!("the server announces no updates of {uri}")));
        }
        report(&match Vec::from_iter(granted.iter().map(show::subject)).join(", ") {
            nothing if nothing.is_empty() => {
                "Listening, though the server promises to announce no change".into()
            }
            subjects => format!("Listening for changes of {subjects}"),
        });
        loop {
            // Changes come among the notifications too, and those are in the server's own words.
            tokio::select! {
                biased;
                Some(notification) = notifications.next() => match notification {
                    Ok(notification) => print(&show::notification(&notification, options.json))?,
                    Err(missed) => report(&format!("note: {missed}")),
                },
                update = updates.next() => match update.transpose()? {
                    Some(Update::Missed) => report("note: listening again; changes may have been missed"),
                    Some(Update::Changed(_)) => {}
                    None => return Ok(()),
                },
            }
        }
    };
    options.connection.with_client(options.connection.config_for_terminal(place)?, work).await
}
