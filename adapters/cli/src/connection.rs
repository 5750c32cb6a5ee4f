//! From a target and its options to a client, which is closed however the command ends.

use std::io::{self, IsTerminal};

use mcp_sansio_tokio::{Client, Config, Network, OAuth, Program, Seen};
use url::Url;

use crate::account::Person;
use crate::failure::Failure;
use crate::options::Connection;
use crate::target::Place;
use crate::terminal::report;
use crate::{ask, signals};

impl Connection {
    /// Whether the user gives credentials of their own, which leave no room for OAuth.
    pub(crate) fn has_credentials(&self, place: &Place) -> bool {
        let Place::Url { url, headers } = place else { return false };
        let given = self.headers.iter().filter_map(|header| header.split(':').next());
        let mut names = given.chain(headers.iter().map(|(name, _)| &**name));
        Url::parse(url).is_ok_and(|url| !url.username().is_empty() || url.password().is_some())
            || names.any(|name| name.trim().eq_ignore_ascii_case("authorization"))
    }

    /// With the saved tokens, and a sign-in if `person` is there.
    pub(crate) fn config_for(&self, place: Place, person: Person) -> Result<Config, Failure> {
        let wants_oauth = matches!(place, Place::Url { .. }) && !self.has_credentials(&place);
        self.config(place, wants_oauth.then(|| self.account.oauth(person)).transpose()?)
    }

    pub(crate) fn config_for_terminal(&self, place: Place) -> Result<Config, Failure> {
        let person = if io::stderr().is_terminal() { Person::Present } else { Person::Absent };
        let config = self.config_for(place, person)?;
        Ok(match io::stdin().is_terminal() && io::stderr().is_terminal() {
            true => config.on_form_blocking(ask::form).on_url_blocking(ask::visit),
            false => config,
        })
    }

    pub(crate) fn config(&self, place: Place, oauth: Option<OAuth>) -> Result<Config, Failure> {
        // Checked here and not by clap, which would print the value.
        let given: Option<Vec<_>> = self.headers.iter().map(|header| header.split_once(':')).collect();
        let given = given.ok_or_else(|| Failure::usage("a header must be written as 'Name: value'"))?;
        let mut config = match place {
            Place::Program(_) if !given.is_empty() => {
                return Err(Failure::usage("a server on stdio takes no headers"));
            }
            Place::Program(program) => with_stderr(program).into(),
            Place::Url { url, mut headers } => {
                headers.retain(|(name, _)| {
                    !given.iter().any(|(other, _)| other.trim().eq_ignore_ascii_case(name))
                });
                let config = oauth.into_iter().fold(Config::new(url), Config::oauth);
                let config =
                    given.into_iter().fold(config, |config, (name, value)| config.header(name, value));
                headers.into_iter().fold(config, |config, (name, value)| config.verbatim_header(name, value))
            }
        };
        if self.verbose {
            config = config.observe(|seen| show_wire(&seen));
        }
        config = self.timeout.into_iter().fold(config, Config::timeout);
        Ok(self.generation.into_iter().map(Into::into).fold(config, Config::generation))
    }

    /// Runs `work` on a new client until it ends or is interrupted. Dropping it cancels its call.
    pub(crate) async fn with_client(
        &self,
        config: Config,
        work: impl AsyncFnOnce(&Client) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let mut network = Network::new();
        if let Some(path) = &self.ca {
            let pem = std::fs::read(path)
                .map_err(|error| Failure::usage(format!("{}: {error}", path.display())))?;
            network = network.trust(pem);
        }
        let client = mcp_sansio_tokio::client(config, network)?;
        let interrupted = signals::interruption().map_err(|error| Failure::NoResult(error.to_string()))?;
        let ended = tokio::select! {
            ended = work(&client) => ended,
            _ = interrupted => Err(Failure::Interrupted),
        };
        crate::terminal::clear_progress();
        signals::closing();
        client.close().await;
        ended
    }
}

fn with_stderr(program: Program) -> Program {
    program.clone().on_stderr(move |line| report(&program.mask(line)))
}

pub(crate) fn show_wire(seen: &Seen) {
    match seen {
        Seen::Sent(line) => report(&format!("> {line}")),
        Seen::Received(line) => report(&format!("< {line}")),
        _ => {}
    }
}
