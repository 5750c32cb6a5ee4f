//! The ways in which a command fails, each with its exit code.

use std::fmt::Display;
use std::io;
use std::process::ExitCode;

use mcp_sansio_tokio::{Error, ErrorKind, RpcError};

use crate::terminal::report;

pub(crate) const EXIT_CODES: &str = "Exit codes: 0 success, 1 the tool failed, 2 bad usage, 3 no result, \
    4 the server refused the request, 5 the output could not be written, 130 interrupted.";
pub(crate) const INTERRUPTED: u8 = 130;

pub(crate) type Ended = Result<(), Failure>;

pub(crate) enum Failure {
    /// The tool's result has said why.
    Tool,
    Usage(String),
    NoResult(String),
    Refused(String),
    Output(String),
    /// The reader has had enough, as `head` does.
    PipeClosed,
    Interrupted,
}

impl Failure {
    pub(crate) fn usage(problem: impl Display) -> Self {
        Self::Usage(problem.to_string())
    }

    pub(crate) fn report(self) -> ExitCode {
        let (code, problem) = match self {
            Self::PipeClosed => (0, None),
            Self::Tool => (1, None),
            Self::Usage(problem) => (2, Some(problem)),
            Self::NoResult(problem) => (3, Some(problem)),
            Self::Refused(problem) => (4, Some(problem)),
            Self::Output(problem) => (5, Some(problem)),
            Self::Interrupted => (INTERRUPTED, None),
        };
        problem.into_iter().for_each(|problem| report(&format!("error: {problem}")));
        ExitCode::from(code)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match (error.kind(), error.refusal()) {
            (ErrorKind::Config(_) | ErrorKind::InvalidRequest(_), _) => Self::usage(error),
            // It may have the page to visit first, or the argument that is wrong.
            (_, Some(RpcError { data: Some(data), .. })) => {
                Self::Refused(format!("{error}: {:.4000}", data.as_str()))
            }
            (_, Some(_)) => Self::Refused(error.to_string()),
            (_, None) => Self::NoResult(error.to_string()),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe {
            Self::PipeClosed
        } else {
            Self::Output(error.to_string())
        }
    }
}
