//! Ctrl-C and requests to terminate.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::failure::INTERRUPTED;

/// How long the program gets to end by itself. It cannot while nobody reads its stdout.
const PATIENCE: Duration = Duration::from_secs(10);

/// How long it takes at most to close a client, and to end a child that must be killed.
const CLOSING: Duration = Duration::from_secs(4);

static IS_CLOSING: AtomicBool = AtomicBool::new(false);

/// Ends at the first signal. A second one ends the program, whatever it is stuck in.
pub(crate) fn interruption() -> io::Result<oneshot::Receiver<()>> {
    // The main thread may be blocked.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut signal = {
        let _within = runtime.enter();
        listen()?
    };
    let (tell, told) = oneshot::channel();
    std::thread::Builder::new().spawn(move || {
        runtime.block_on(async {
            signal().await;
            let _ = tell.send(());
            let _ = timeout(PATIENCE, signal()).await;
        });
        if IS_CLOSING.load(Ordering::SeqCst) {
            std::thread::sleep(CLOSING);
        }
        std::process::exit(INTERRUPTED.into());
    })?;
    Ok(told)
}

/// Puts off the exit for a moment. A child has a process group of its own, and would be left running.
pub(crate) fn closing() {
    IS_CLOSING.store(true, Ordering::SeqCst);
}

#[cfg(unix)]
fn listen() -> io::Result<impl AsyncFnMut()> {
    use std::io::IsTerminal;

    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // `nohup` leaves neither on a terminal, and a handler would undo it.
    let is_on_terminal = io::stdout().is_terminal() || io::stderr().is_terminal();
    let mut hangup = is_on_terminal.then(|| signal(SignalKind::hangup())).transpose()?;
    Ok(async move || {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            // A terminal that closes sends two.
            Some(()) = async { hangup.as_mut()?.recv().await } => hangup = None,
        }
    })
}

#[cfg(windows)]
fn listen() -> io::Result<impl AsyncFnMut()> {
    use tokio::signal::windows::{ctrl_break, ctrl_c};
    let (mut interrupt, mut stop) = (ctrl_c()?, ctrl_break()?);
    Ok(async move || {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = stop.recv() => {}
        }
    })
}
