//! Shows how a connection is made, and what is at its other end.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use mcp_sansio_tokio::http::StatusCode;
use mcp_sansio_tokio::model::Server;
use mcp_sansio_tokio::{Client, Error, ErrorKind, Json, Object, Options, Reply, Seen, json, method};
use serde::Serialize;

use crate::account::Person;
use crate::advice::advice;
use crate::connection::show_wire;
use crate::failure::Failure;
use crate::options::Plain;
use crate::show;
use crate::target::Place;
use crate::terminal::print;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Findings {
    steps: Vec<Step>,
    generation: Option<String>,
    protocol_version: Option<&'static str>,
    server_info: Option<Json>,
    capabilities: Option<Json>,
    instructions: Option<String>,
    sign_in: SignIn,
    error: Option<String>,
    advice: Option<&'static str>,
}

#[derive(Serialize)]
struct Step {
    tried: &'static str,
    got: String,
    ok: bool,
    ms: f64,
}

#[derive(Default, Serialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum SignIn {
    #[default]
    Unknown,
    /// Nothing was sent, and nothing was asked for.
    None,
    OwnCredentials,
    SavedTokens,
    #[serde(rename = "oauth")]
    OAuth {
        issuer: String,
        scopes: Vec<String>,
        registers_clients: bool,
    },
    Other {
        challenge: Option<String>,
    },
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Findings>>);

impl Shared {
    fn get(&self) -> MutexGuard<'_, Findings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) async fn run(&Plain { json, ref connection, .. }: &Plain) -> Result<(), Failure> {
    let place = connection.target.place()?;
    let (is_stdio, findings, is_verbose) = (place.url().is_err(), Shared::default(), connection.verbose);
    let sent = match &place {
        _ if connection.has_credentials(&place) => SignIn::OwnCredentials,
        Place::Url { url, .. } if connection.account.has_tokens(url) => SignIn::SavedTokens,
        // Any of these may be a key.
        Place::Url { url, headers } if url.contains('?') || headers.len() + connection.headers.len() > 0 => {
            SignIn::OwnCredentials
        }
        _ => SignIn::None,
    };
    let config = connection.config_for(place, Person::Absent)?.observe({
        let findings = findings.clone();
        move |seen| {
            if is_verbose {
                show_wire(&seen);
            }
            findings.get().note(seen, !json);
        }
    });
    let work = async |client: &Client| {
        let outcome = examine(client, &findings, is_stdio, !json).await;
        let mut findings = findings.get();
        let error = outcome.as_ref().err();
        findings.conclude(error, sent);
        let is_pinned = connection.generation.is_some();
        findings.advice = error.map(|error| advice(error.kind(), &findings.sign_in, is_stdio, is_pinned));
        let text =
            if json { show::json(&Json::encode(&*findings).unwrap_or_default()) } else { findings.text() };
        let printed = print(&text);
        outcome.map_err(Failure::from).and(printed)
    };
    connection.with_client(config, work).await
}

async fn examine(client: &Client, findings: &Shared, is_stdio: bool, is_shown: bool) -> Result<(), Error> {
    // Each step has its own timeout. If the whole ran out first, the step under way would never be shown.
    let server = client.with(Options::new().timeout(Duration::from_secs(24 * 3600))).server().await?;
    findings.get().describe(&server, is_stdio);
    if server.capabilities.tools.is_none() {
        return Ok(());
    }
    // Some servers want a sign-in only once they are used.
    let start = Instant::now();
    client.list_tools().await.map(drop).inspect_err(|error| {
        let (got, took) = (Err(error.kind().clone()), start.elapsed());
        findings.get().note(Seen::Step { tried: method::LIST_TOOLS, got, took }, is_shown);
    })
}

impl Findings {
    fn note(&mut self, seen: Seen, is_shown: bool) {
        match seen {
            Seen::Step { tried, got, took } => {
                let (ok, ms) = (got.is_ok(), took.as_micros() as f64 / 1000.0);
                let got = got.map_or_else(|kind| kind.to_string(), str::to_owned);
                if is_shown {
                    // At once, since the next step may take a minute. A failure to print shows at the end.
                    let _ = print(&(show::line(&format!("{ms:8.1} ms  {tried}: {got}")) + "\n"));
                }
                self.steps.push(Step { tried, got, ok, ms });
            }
            Seen::Issuer { url, scopes, registers_clients } => {
                self.sign_in = SignIn::OAuth { issuer: url, scopes, registers_clients };
            }
            Seen::NoIssuer => self.sign_in = SignIn::Other { challenge: None },
            _ => {}
        }
    }

    fn describe(&mut self, server: &Server, is_stdio: bool) {
        let era = if server.version.is_modern() { "modern" } else { "legacy" };
        let transport = if is_stdio { "stdio".into() } else { server.generation.to_string() };
        self.generation = Some(format!("{era}, {transport}"));
        self.protocol_version = Some(server.version.as_str());
        self.server_info = server.info.as_ref().and_then(|info| Json::encode(info).ok());
        self.capabilities = Json::encode(&server.capabilities).ok();
        self.instructions = server.instructions.clone();
    }

    fn conclude(&mut self, error: Option<&Error>, sent: SignIn) {
        match error.map(Error::kind) {
            None => self.sign_in = sent,
            Some(ErrorKind::Status(Reply { status: StatusCode::UNAUTHORIZED, challenge, .. })) => {
                self.sign_in = SignIn::Other { challenge: challenge.clone() };
            }
            _ => {}
        }
        self.error = error.map(Error::to_string);
    }

    fn text(&self) -> String {
        let info = self.server_info.clone().and_then(|info| Object::try_from(info).ok());
        let name = info.map(|it| ["name", "version"].map(|key| it.text(key).unwrap_or_default()).join(" "));
        let sign_in = match &self.sign_in {
            SignIn::Unknown => None,
            SignIn::None => Some("none asked for".into()),
            SignIn::OwnCredentials => {
                Some("your own credentials, headers or query were sent, and not refused".into())
            }
            SignIn::SavedTokens => Some("OAuth, with the saved tokens".into()),
            SignIn::OAuth { issuer, scopes, .. } => {
                Some(format!("OAuth at {issuer}, for the scopes {}", json!(scopes)))
            }
            SignIn::Other { challenge } => {
                Some(challenge.clone().unwrap_or("a key or token, but not by OAuth".into()))
            }
        };
        let rows = [
            ("Server", name),
            ("Generation", self.generation.clone()),
            ("Version", self.protocol_version.map(Into::into)),
            ("Capabilities", self.capabilities.clone().map(capabilities)),
            ("Sign-in", sign_in),
            ("Instructions", self.instructions.clone()),
            ("Try", self.advice.map(Into::into)),
        ];
        let row = |(label, text): (&str, Option<String>)| {
            let text = show::lines(text?.trim());
            Some(format!("{label:14}{}\n", text.trim_end().replace('\n', &format!("\n{:14}", ""))))
        };
        std::iter::once("\n".to_owned()).chain(rows.into_iter().filter_map(row)).collect()
    }
}

/// Such as `resources (subscribe), tools`.
fn capabilities(all: Json) -> String {
    let members = |json| Object::try_from(json).unwrap_or_default();
    let describe = |name: &str, details: Object| {
        let offered =
            Vec::from_iter(details.iter().filter(|(_, it)| it.as_str() != "false").map(|(key, _)| key));
        if offered.is_empty() { name.to_owned() } else { format!("{name} ({})", offered.join(", ")) }
    };
    let all = Vec::from_iter(members(all).iter().map(|(name, details)| describe(&name, members(details))));
    if all.is_empty() { "none".into() } else { all.join(", ") }
}
