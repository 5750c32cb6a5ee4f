//! stdout, which has only results, and stderr with its progress bar.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use indicatif::{ProgressBar, ProgressStyle};
use mcp_sansio_tokio::{Printable, Progress};

use crate::failure::Failure;
use crate::show;

enum Line {
    Free,
    Bar(ProgressBar),
    /// The user is typing on it.
    Taken,
}

fn line() -> MutexGuard<'static, Line> {
    static LINE: Mutex<Line> = Mutex::new(Line::Free);
    LINE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `text` must be safe already.
pub(crate) fn print(text: &str) -> Result<(), Failure> {
    let mut out = io::stdout().lock();
    Ok(out.write_all(text.as_bytes()).and_then(|()| out.flush())?)
}

/// Writes one line of any text to stderr.
pub(crate) fn report(text: &str) {
    // There is nowhere to say that this failed.
    let write = || drop(io::stderr().write_all(format!("{}\n", show::line(text)).as_bytes()));
    match &*line() {
        Line::Bar(bar) => bar.suspend(write),
        _ => write(),
    }
}

pub(crate) fn progress(report: Progress) {
    const STEPS: f64 = 1000.0;
    if !io::stderr().is_terminal() {
        return self::report(&show::progress(&report));
    }
    let mut line = line();
    if let Line::Free = *line {
        *line = Line::Bar(ProgressBar::new(STEPS as u64));
    }
    let Line::Bar(bar) = &*line else { return };
    let total = report.total.filter(|total| *total > 0.0);
    let template =
        if total.is_some() { "{bar:30} {percent:>3}% {wide_msg}" } else { "{spinner} {prefix} {wide_msg}" };
    bar.set_style(ProgressStyle::with_template(template).expect("both are valid"));
    bar.set_prefix(report.progress.to_string());
    bar.set_position(total.map_or(0.0, |total| report.progress / total * STEPS) as u64);
    bar.set_message(Printable(&report.message.unwrap_or_default()).to_string());
    bar.tick();
}

pub(crate) fn clear_progress() {
    set_line(Line::Free);
}

/// Keeps the progress bar and any other dialogue away while `talk` runs.
pub(crate) fn dialogue<T>(talk: impl FnOnce() -> T) -> T {
    static DIALOGUE: Mutex<()> = Mutex::new(());
    let _turn = DIALOGUE.lock();
    set_line(Line::Taken);
    let outcome = talk();
    set_line(Line::Free);
    outcome
}

fn set_line(next: Line) {
    if let Line::Bar(bar) = std::mem::replace(&mut *line(), next) {
        bar.finish_and_clear();
    }
}

/// The end of the input is an error.
pub(crate) fn read_line(prompt: &str) -> io::Result<String> {
    write!(io::stderr(), "{} ", Printable(prompt))?;
    io::stdin().lines().next().unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
}
