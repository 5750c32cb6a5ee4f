//! A server that runs as a child process, and speaks on its stdin and stdout.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::{BoxFuture, Socket};

type OnLine = dyn Fn(&str) + Send + Sync;

/// How to start a server. Give it to `connect` in place of a URL.
///
/// Of this process's environment it gets only what programs need to run, such as `PATH` and `HOME`, since the rest
/// may hold secrets that are not meant for it.
///
/// ```
/// # use mcp_sansio::host::Program;
/// let program = Program::new("uvx").args(["mcp-server-git"]).env("GIT_DIR", "/srv/repo").on_stderr(|line| eprintln!("{line}"));
/// ```
#[derive(Clone)]
#[non_exhaustive]
#[must_use]
pub struct Program {
    /// A path, or a name to look up in `PATH`. No shell reads it.
    pub name: OsString,
    /// Its arguments.
    pub args: Vec<OsString>,
    /// The variables to add to its environment.
    pub env: Vec<(OsString, OsString)>,
    /// Whether it gets this process's whole environment.
    pub inherits_env: bool,
    /// Where it runs, if not where this process does.
    pub directory: Option<PathBuf>,
    /// What is given each line of its stderr. Without this, the lines go to `tracing`.
    pub on_stderr: Option<Arc<OnLine>>,
}

impl Program {
    /// The program with this path or name.
    pub fn new(name: impl Into<OsString>) -> Self {
        let (args, env, inherits_env, directory, on_stderr) = Default::default();
        Self { name: name.into(), args, env, inherits_env, directory, on_stderr }
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets a variable of its environment.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Gives it this process's whole environment.
    pub fn inherit_env(self) -> Self {
        Self { inherits_env: true, ..self }
    }

    /// Runs it in this directory.
    pub fn current_dir(self, directory: impl Into<PathBuf>) -> Self {
        Self { directory: Some(directory.into()), ..self }
    }

    /// Gives `report` each line of its stderr, on a background thread.
    pub fn on_stderr(self, report: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { on_stderr: Some(Arc::new(report)), ..self }
    }

    /// Hides the values of its [`env`](Self::env) in what it has written.
    pub fn mask(&self, text: &str) -> String {
        crate::text::mask(text, self.secrets())
    }

    pub(crate) fn secrets(&self) -> impl Iterator<Item = &str> {
        self.env.iter().filter_map(|(_, value)| value.to_str())
    }
}

/// Leaves out the arguments and the environment, which may hold secrets.
impl fmt::Debug for Program {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Program").field("name", &self.name).finish_non_exhaustive()
    }
}

/// A running [`Program`]. Dropping it ends the program in the background.
pub trait Process: Send {
    /// Its stdin and stdout. Reading comes to an end when the program does.
    fn socket(&mut self) -> &mut dyn Socket;

    /// Closes its stdin, ends it if it is still there after `patience`, and reaps it.
    fn end(self: Box<Self>, patience: Duration) -> BoxFuture<Exit>;
}

/// How a [`Process`] has ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exit {
    /// Its exit status or its signal, in the system's words.
    pub status: String,
    /// The last of its stderr. [Mask](Program::mask) it before cutting it.
    pub stderr: String,
}

impl fmt::Display for Exit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "the server's process ended with {}", self.status)?;
        if self.stderr.is_empty() { Ok(()) } else { write!(out, "; its last stderr: {}", self.stderr) }
    }
}

impl std::error::Error for Exit {}
