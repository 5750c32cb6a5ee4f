//! Finds out what a server speaks, given only its URL. This file decides; `handshake` acts.
//!
//! | Step | Outcome | Next |
//! |---|---|---|
//! | 1. POST `server/discover` | A modern version that we speak | Modern |
//! | | No connection, 401, 429, a scope challenge, a modern error | Fail |
//! | | Anything else, or silence | Step 2. A late answer wins until `initialize` is answered |
//! | 2. POST `initialize` | A result | Legacy |
//! | | 400, 404 or 405 that is no modern error | Step 3 |
//! | 3. GET | An `endpoint` event on the same origin | `initialize` there: HTTP+SSE |
//! | Any | -32022 | The best version that it lists, each once |
//!
//! On stdio there is no step 3. A process keeps to one era, so once it has been sent `initialize`, a late answer
//! to the probe wins only if that is refused. One that dies of the probe is started again for step 2.

use std::sync::Arc;

use super::wire::{Answer, Failure, Nature, Target};
use super::{Error, ErrorKind, Step};
use crate::jsonrpc::{Json, Object, code};
use crate::model::Server;
use crate::protocol::{Generation, Version, meta};

pub(super) struct Ladder {
    rung: Rung,
    pinned: Option<Generation>,
    /// The versions that a server's list has sent us to.
    retried: Vec<Version>,
    steps: Vec<Step>,
    is_stdio: bool,
    /// The running process has been sent the probe.
    is_probed: bool,
    /// What it answered, too late.
    late_answer: Option<Arc<Server>>,
}

#[derive(Clone)]
enum Rung {
    /// Silence can count only once the probe has been written.
    Probe {
        is_sent: bool,
    },
    /// The server is known to be modern, so silence is no sign of age.
    PatientProbe,
    Initialize {
        probe_is_open: bool,
    },
    OpenChannel,
    InitializeOnChannel,
    Confirm(Arc<Server>),
}

pub(super) enum Input {
    ProbeSent,
    Probe(Answer),
    Initialize(Answer),
    /// An `endpoint` event came on the stream that answered a POST.
    PostOpenedChannel,
    Endpoint(Target),
    /// `notifications/initialized` was accepted, or was not.
    Confirmed(Result<(), Box<Failure>>),
    /// The step's time has run out.
    Timeout(ErrorKind),
    Fatal(ErrorKind),
    ProcessEnded(Box<Failure>),
}

pub(super) enum Action {
    /// Nothing has changed.
    Wait,
    /// Give the server only a short while.
    WaitBriefly,
    Probe(Version),
    Initialize(Version),
    OpenChannel,
    InitializeAt(Target),
    Confirm(Arc<Server>),
    Ready(Arc<Server>),
    Fail(Error),
}

impl Ladder {
    pub(super) fn new(pinned: Option<Generation>, is_stdio: bool) -> (Self, Action) {
        let (rung, action) = match pinned {
            None => (Rung::Probe { is_sent: false }, Action::Probe(Version::NEWEST)),
            Some(Generation::Modern) => (Rung::PatientProbe, Action::Probe(Version::NEWEST)),
            Some(Generation::Legacy) => initialize(Version::NEWEST_LEGACY, false),
            Some(Generation::HttpSse) => (Rung::OpenChannel, Action::OpenChannel),
        };
        (
            Self {
                rung,
                pinned,
                retried: Vec::new(),
                steps: Vec::new(),
                is_stdio,
                is_probed: pinned.is_none(),
                late_answer: None,
            },
            action,
        )
    }

    pub(super) fn advance(&mut self, input: Input) -> Action {
        use Rung::*;
        if let (Initialize { .. }, Input::Initialize(Err(_))) = (&self.rung, &input)
            && let Some(server) = self.late_answer.take()
        {
            return Action::Ready(server);
        }
        let may_descend = self.pinned.is_none();
        let (rung, action) = match (self.rung.clone(), input) {
            (Probe { .. } | Initialize { .. }, Input::ProcessEnded(failure))
                if self.is_probed && failure.nature != Nature::Unsent =>
            {
                self.note(failure.kind);
                (self.is_probed, self.late_answer) = (false, None);
                initialize(Version::NEWEST_LEGACY, false)
            }
            (_, Input::ProcessEnded(failure)) => return self.fail(failure.kind),
            (Probe { .. }, Input::ProbeSent) => (Probe { is_sent: true }, Action::WaitBriefly),
            (Probe { is_sent: true }, Input::Timeout(silence)) => {
                self.note(silence);
                initialize(Version::NEWEST_LEGACY, true)
            }
            (Probe { .. } | PatientProbe, Input::Probe(Ok(result))) => match modern_server(&result) {
                Some(server) => return Action::Ready(server),
                None => {
                    let theirs = versions_in(&result, "supportedVersions");
                    let offer = self.best_of(&theirs).unwrap_or(Version::NEWEST_LEGACY);
                    let got = self.no_shared_version(theirs);
                    if !may_descend {
                        return self.fail(got);
                    }
                    self.note(got);
                    initialize(offer, false)
                }
            },
            (Probe { .. } | PatientProbe, Input::Probe(Err(failure)))
            | (Initialize { .. } | InitializeOnChannel, Input::Initialize(Err(failure)))
                if failure.has_code(code::UNSUPPORTED_VERSION) =>
            {
                return self.change_version(*failure);
            }
            (Probe { .. } | PatientProbe, Input::Probe(Err(failure))) => {
                let is_final =
                    failure.nature == Nature::Unsent || failure.is_about_access() || is_modern(&failure);
                if is_final || !may_descend {
                    return self.fail(failure.kind);
                }
                self.note(failure.kind);
                initialize(Version::NEWEST_LEGACY, false)
            }
            (Initialize { probe_is_open: true }, Input::Probe(late)) => {
                match late.ok().as_ref().and_then(modern_server) {
                    Some(server) if !self.is_stdio => return Action::Ready(server),
                    answer => {
                        self.late_answer = answer;
                        (Initialize { probe_is_open: false }, Action::Wait)
                    }
                }
            }
            (Initialize { .. } | InitializeOnChannel, Input::Initialize(Ok(result))) => {
                match self.legacy_server(&result) {
                    Ok(server) => (Confirm(Arc::clone(&server)), Action::Confirm(server)),
                    Err(kind) => return self.fail(kind),
                }
            }
            (Initialize { probe_is_open }, Input::Initialize(Err(failure))) => {
                let is_modern = is_modern(&failure)
                    || (failure.status() == 404 || self.is_stdio) && failure.has_code(code::METHOD_NOT_FOUND);
                let next = match failure.status() {
                    // The server is modern and slow: the probe's answer is still to come.
                    _ if is_modern && probe_is_open => (PatientProbe, Action::Wait),
                    400 | 404 | 405 if !is_modern && may_descend => (OpenChannel, Action::OpenChannel),
                    _ => return self.fail(failure.kind),
                };
                self.note(failure.kind);
                next
            }
            (Probe { .. } | Initialize { .. }, Input::PostOpenedChannel) if may_descend => {
                (OpenChannel, Action::OpenChannel)
            }
            (OpenChannel, Input::Endpoint(target)) => (InitializeOnChannel, Action::InitializeAt(target)),
            (InitializeOnChannel, Input::Initialize(Err(failure))) => return self.fail(failure.kind),
            (Confirm(_), Input::Confirmed(Err(failure))) if never_arrived(&failure) => {
                return self.fail(failure.kind);
            }
            // A server that refuses or ignores the notification may serve calls all the same.
            (Confirm(server), Input::Confirmed(_) | Input::Timeout(_)) => return Action::Ready(server),
            (_, Input::Timeout(kind) | Input::Fatal(kind)) => return self.fail(kind),
            _ => return Action::Wait,
        };
        self.rung = rung;
        action
    }

    /// The error of a call that has waited for negotiation in vain.
    pub(super) fn error(&self, got: ErrorKind) -> Error {
        Error::negotiating(self.steps.clone(), self.step(got))
    }

    fn change_version(&mut self, refusal: Failure) -> Action {
        let data = refusal.rpc_error().and_then(|error| Object::try_from(error.data.clone()?).ok());
        let theirs = versions_in(&data.unwrap_or_default(), "supported");
        let Some(version) = self.best_of(&theirs) else {
            self.note(refusal.kind);
            return self.fail(self.no_shared_version(theirs));
        };
        self.note(refusal.kind);
        self.retried.push(version);
        let action;
        (self.rung, action) = match self.rung {
            Rung::InitializeOnChannel => (Rung::InitializeOnChannel, Action::Initialize(version)),
            _ if version.is_modern() => (Rung::PatientProbe, Action::Probe(version)),
            _ => initialize(version, false),
        };
        action
    }

    /// The versions that can be had from this rung, newest first.
    fn ours(&self) -> impl Iterator<Item = Version> {
        let generation = if matches!(self.rung, Rung::InitializeOnChannel) {
            Some(Generation::HttpSse)
        } else {
            self.pinned
        };
        let fits = move |version: &Version| {
            generation.is_none_or(|it| version.is_modern() == (it == Generation::Modern))
        };
        Version::ALL.into_iter().filter(fits)
    }

    fn best_of(&self, theirs: &[String]) -> Option<Version> {
        self.ours()
            .find(|ours| !self.retried.contains(ours) && theirs.iter().any(|name| name == ours.as_str()))
    }

    fn legacy_server(&self, result: &Object) -> Result<Arc<Server>, ErrorKind> {
        let Some(name) = result.text("protocolVersion") else {
            let problem = "it names no protocolVersion".to_owned();
            return Err(ErrorKind::BadResult { problem, result: result.as_json().clone() });
        };
        let version = Version::parse(&name).filter(|version| !version.is_modern()).ok_or_else(|| {
            let ours = Version::ALL.into_iter().filter(|version| !version.is_modern()).collect();
            ErrorKind::NoSharedVersion { ours, theirs: vec![name.into_owned()] }
        })?;
        let on_channel = matches!(self.rung, Rung::InitializeOnChannel);
        let generation = if on_channel { Generation::HttpSse } else { Generation::Legacy };
        Ok(server(generation, version, result, result.get("serverInfo")))
    }

    fn no_shared_version(&self, theirs: Vec<String>) -> ErrorKind {
        ErrorKind::NoSharedVersion { ours: self.ours().collect(), theirs }
    }

    /// The names of the first step, and of the one under way.
    pub(super) fn names(&self) -> (&'static str, &'static str) {
        (self.name(&Rung::PatientProbe), self.name(&self.rung))
    }

    fn step(&self, got: ErrorKind) -> Step {
        Step { tried: self.name(&self.rung), got }
    }

    fn name(&self, rung: &Rung) -> &'static str {
        let tried = match rung {
            Rung::Probe { .. } | Rung::PatientProbe => "POST server/discover",
            Rung::Initialize { .. } => "POST initialize",
            Rung::OpenChannel => "GET for HTTP+SSE",
            Rung::InitializeOnChannel => "initialize over HTTP+SSE",
            Rung::Confirm(_) => "POST notifications/initialized",
        };
        tried.strip_prefix("POST ").filter(|_| self.is_stdio).unwrap_or(tried)
    }

    fn note(&mut self, got: ErrorKind) {
        let step = self.step(got);
        tracing::debug!(tried = step.tried, got = %step.got, "negotiation goes on");
        self.steps.push(step);
    }

    fn fail(&self, got: ErrorKind) -> Action {
        Action::Fail(self.error(got))
    }
}

fn initialize(version: Version, probe_is_open: bool) -> (Rung, Action) {
    (Rung::Initialize { probe_is_open }, Action::Initialize(version))
}

/// Only a modern server sends these. The third, -32022, has an arm of its own.
fn is_modern(failure: &Failure) -> bool {
    failure.has_code(code::HEADER_MISMATCH) || failure.has_code(code::MISSING_CAPABILITY)
}

/// Some servers refuse every call until they have seen `notifications/initialized`.
fn never_arrived(failure: &Failure) -> bool {
    matches!(failure.nature, Nature::Unsent | Nature::Cut)
        || failure.is_about_access()
        || failure.status() >= 500
}

fn versions_in(object: &Object, key: &str) -> Vec<String> {
    object.get(key).and_then(|list| list.decode().ok()).unwrap_or_default()
}

fn modern_server(result: &Object) -> Option<Arc<Server>> {
    let theirs = versions_in(result, "supportedVersions");
    let version =
        theirs.iter().filter_map(|name| Version::parse(name)).max().filter(|best| best.is_modern())?;
    let info = result.object(meta::KEY).and_then(|found| found.get(meta::SERVER_INFO));
    Some(server(Generation::Modern, version, result, info))
}

fn server(generation: Generation, version: Version, result: &Object, info: Option<Json>) -> Arc<Server> {
    Arc::new(Server {
        generation,
        version,
        info: info.and_then(|info| info.decode().ok()),
        capabilities: result
            .get("capabilities")
            .and_then(|offered| offered.decode().ok())
            .unwrap_or_default(),
        instructions: result.text("instructions").map(Into::into),
    })
}
