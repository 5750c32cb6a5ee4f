//! Starts a server's process, watches it, ends it and reaps it.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io::{self, BufRead, BufReader, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Child, ChildStderr, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Poll, Waker};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use mcp_sansio::host::{BoxFuture, Exit, Process, Program, Socket};
use mcp_sansio::text::Printable;

use super::streams::{Channel, Streams};
use crate::spawn;

/// What programs need to run, on Unix and on Windows.
const INHERITED: &str = "HOME LANG LC_ALL LOGNAME PATH SHELL TERM TMPDIR TZ USER \
    APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE PROGRAMFILES SYSTEMDRIVE SYSTEMROOT \
    TEMP TMP USERNAME USERPROFILE";

/// How many bytes of stderr an error quotes, and how long a line of it may be before it is passed on in parts.
const TAIL: usize = 2048;
const MAX_LINE: u64 = 64 << 10;

/// How long a process gets between being asked to end and being killed.
const LAST_CHANCE: Duration = Duration::from_secs(1);

/// How long its last output is waited for. A process that has left its group may hold its pipes open for ever.
const LAST_WORDS: Duration = Duration::from_millis(250);

#[derive(Default)]
struct Report {
    stderr: VecDeque<u8>,
    status: Option<String>,
    waker: Option<Waker>,
}

#[derive(Clone, Default)]
struct SharedReport(Arc<Mutex<Report>>);

impl SharedReport {
    fn with<T>(&self, change: impl FnOnce(&mut Report) -> T) -> T {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

struct Running {
    streams: Streams,
    /// Tells the supervisor how long to wait for the exit. Dropping it means the same, with a default.
    order: mpsc::Sender<Duration>,
    report: SharedReport,
}

/// Answers [`Host::launch`](mcp_sansio::host::Host::launch).
pub fn launch(program: &Program) -> io::Result<Box<dyn Process>> {
    let mut child = Supervised { child: command(program).spawn()?, is_reaped: false };
    let Child { stdin, stdout, stderr, .. } = &mut child.child;
    let pipes = stdin.take().zip(stdout.take()).zip(stderr.take());
    let ((stdin, stdout), stderr) = pipes.expect("all three are piped");
    let (streams, report, (order, orders)) =
        (Streams::new(stdout, stdin)?, SharedReport::default(), mpsc::channel());
    let listener = spawn({
        let (program, report) = (program.clone(), report.clone());
        move || listen(stderr, &program, &report)
    })?;
    spawn({
        let (stdout, report) = (Arc::clone(&streams.incoming), report.clone());
        move || child.supervise(&orders, &stdout, &listener, &report)
    })?;
    Ok(Box::new(Running { streams, order, report }))
}

fn command(program: &Program) -> Command {
    // Windows would look only for an `.exe`, and `npx` is a `.cmd`.
    #[cfg(windows)]
    let mut command =
        Command::new(which::which(&program.name).unwrap_or_else(|_| program.name.clone().into()));
    #[cfg(not(windows))]
    let mut command = Command::new(&program.name);
    if !program.inherits_env {
        command
            .env_clear()
            .envs(INHERITED.split_whitespace().filter_map(|name| Some((name, std::env::var_os(name)?))));
    }
    if let Some(directory) = &program.directory {
        command.current_dir(directory);
    }
    // A launcher such as `npx` starts the real server as a child of its own, and both must end.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command.args(&program.args).envs(program.env.iter().cloned());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn listen(stderr: ChildStderr, program: &Program, report: &SharedReport) {
    let (mut stderr, mut line) = (BufReader::new(stderr), Vec::new());
    while stderr.by_ref().take(MAX_LINE).read_until(b'\n', &mut line).is_ok_and(|count| count > 0) {
        let text = String::from_utf8_lossy(line.trim_ascii_end());
        // Masking comes before cutting, or the end of a secret could be left.
        let masked = program.mask(&text);
        report.with(|report| {
            report.stderr.extend(masked.bytes().chain(line.ends_with(b"\n").then_some(b'\n')));
            report.stderr.drain(..report.stderr.len().saturating_sub(TAIL));
        });
        match &program.on_stderr {
            // If a panic ended this thread, the process would die of its next line.
            Some(on_stderr) => drop(catch_unwind(AssertUnwindSafe(|| on_stderr(&text)))),
            None => tracing::info!(program = ?program.name, stderr = %Printable(&masked)),
        }
        line.clear();
    }
}

/// Dropping it leaves no process behind.
struct Supervised {
    child: Child,
    is_reaped: bool,
}

impl Supervised {
    fn supervise(
        mut self,
        orders: &mpsc::Receiver<Duration>,
        stdout: &Channel,
        listener: &JoinHandle<()>,
        report: &SharedReport,
    ) {
        // The end of its stdout nearly always tells of its exit first, so this need not look often.
        let patience = loop {
            match orders.recv_timeout(Duration::from_millis(500)) {
                Err(RecvTimeoutError::Timeout) if !self.has_exited() => {}
                order => break order.unwrap_or(LAST_CHANCE),
            }
        };
        let pipes_are_closed = || stdout.has_ended() && listener.is_finished();
        wait_until(patience, || self.has_exited());
        // Even if it has exited, what it has started may be left.
        self.signal(false);
        wait_until(LAST_CHANCE, || self.has_exited() && pipes_are_closed());
        let status = self.reap().map_or_else(|error| error.to_string(), |status| status.to_string());
        wait_until(LAST_WORDS, pipes_are_closed);
        stdout.end(Ok(()));
        let waker = report.with(|report| {
            report.status = Some(status);
            report.waker.take()
        });
        waker.into_iter().for_each(Waker::wake);
    }

    fn reap(&mut self) -> io::Result<ExitStatus> {
        if !std::mem::replace(&mut self.is_reaped, true) {
            self.signal(true);
            // It may have left its own group.
            self.child.kill()?;
        }
        self.child.wait()
    }
}

#[cfg(unix)]
impl Supervised {
    /// Looks without reaping, so that the number of its group cannot go to another. It fails if something else in
    /// this program has reaped it.
    fn peek(&self) -> io::Result<bool> {
        use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        Ok(waitid(WaitId::Pid(Pid::from_child(&self.child)), options)?.is_some())
    }

    fn has_exited(&mut self) -> bool {
        self.peek().unwrap_or(true)
    }

    fn signal(&mut self, is_final: bool) {
        use rustix::process::{Pid, Signal, kill_process_group};
        if self.peek().is_ok() {
            let _ = kill_process_group(
                Pid::from_child(&self.child),
                if is_final { Signal::KILL } else { Signal::TERM },
            );
        }
    }
}

#[cfg(not(unix))]
impl Supervised {
    fn has_exited(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    fn signal(&mut self, _is_final: bool) {
        let _ = self.child.kill();
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        let _ = self.reap();
    }
}

fn wait_until(patience: Duration, mut has_happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_happened() && start.elapsed() < patience {
        thread::sleep(Duration::from_millis(2));
    }
}

impl Process for Running {
    fn socket(&mut self) -> &mut dyn Socket {
        &mut self.streams
    }

    fn end(self: Box<Self>, patience: Duration) -> BoxFuture<Exit> {
        let Self { streams, order, report } = *self;
        drop(streams);
        // It fails if the supervisor has seen the exit already.
        let _ = order.send(patience);
        Box::pin(poll_fn(move |cx| {
            report.with(|report| {
                report.waker = Some(cx.waker().clone());
                let stderr = String::from_utf8_lossy(report.stderr.make_contiguous()).trim().to_owned();
                report.status.take().map_or(Poll::Pending, |status| Poll::Ready(Exit { status, stderr }))
            })
        }))
    }
}
