//! The program on a pseudo-terminal.

use std::process::{Command, Stdio};

use rexpect::process::{Signal, WaitStatus};
use rexpect::session::{PtySession, spawn_command};

use crate::canned::serve;
use crate::support::{GENERATIONS, PROGRAM, Site, command, directory, wait_until};

fn spawn(mut command: Command) -> PtySession {
    command.env("TERM", "xterm");
    spawn_command(command, Some(20_000)).unwrap()
}

/// Types each answer at its prompt. Returns the exit code and all that was shown.
fn talk(mut session: PtySession, script: &[(&str, &str)]) -> (i32, String) {
    let mut shown = String::new();
    for (prompt, keys) in script {
        shown += &(session.exp_string(prompt).unwrap() + prompt);
        session.send(keys).and_then(|_| session.flush()).unwrap();
    }
    shown += &session.exp_eof().unwrap();
    assert!(!shown.contains("\x1b[2J") && !shown.contains('\x07'), "{shown:?}");
    let WaitStatus::Exited(_, code) = session.process().wait().unwrap() else { panic!("it was killed") };
    (code, shown)
}

#[test]
fn listings_are_tables_and_progress_is_a_bar() {
    let site = Site::start();
    let (_, table) = talk(spawn(command(&["tools", &site.url("modern")])), &[]);
    let has_row = |cells: [&str; 2]| table.lines().any(|line| cells.iter().all(|cell| line.contains(cell)));
    assert!(has_row(["Name", "Arguments"]) && has_row(["echo", "text: string"]), "{table}");
    let uri = "file:///a/path/long/enough/to/be/wrapped.txt";
    let wordy =
        serve(format!(r#""result":{{"resources":[{{"uri":"{uri}","name":"{}"}}]}}"#, "word ".repeat(40)));
    assert!(talk(spawn(command(&["resources", &wordy])), &[]).1.contains(uri));
    let (_, shown) = talk(spawn(command(&["call", &site.url("legacy"), "work", "--log-level", "info"])), &[]);
    assert!(
        shown.contains(" 50% half") && shown.contains("careful") && shown.ends_with("worked\r\n"),
        "{shown:?}"
    );
}

#[test]
fn a_form_is_asked_field_by_field_until_each_fits() {
    let site = Site::start();
    for generation in GENERATIONS {
        let order = || spawn(command(&["call", &site.url(generation), "order", "--generation", generation]));
        let script = [
            ("Answer it? [y/n]", "y\n"),
            ("count (integer):", "\n"),
            ("required", "x\n"),
            ("does not fit integer", "10\n"),
            ("at most 9", "2\n"),
            ("hot (y/n):", "y\n"),
            ("note (text, optional):", "\n"),
            ("2) large", "2\n"),
            (r#"Send {"count":2,"hot":true,"size":"large"}?"#, "y\n"),
        ];
        for (script, result) in [
            (&script[..], "got 2 true None Large"),
            (&[("Answer it?", "n\n")], "got a no"),
            (&[("Answer it?", "y\n"), ("count", "\x04")], "got nothing"),
        ] {
            let (code, shown) = talk(order(), script);
            assert!(code == 0 && shown.contains("Tea?") && shown.contains(result), "{shown}");
        }
        assert_eq!(talk(order(), &[("Answer it?", "\x03")]).0, 130);
    }
}

#[test]
fn a_page_is_shown_whole_and_not_opened_unasked() {
    let site = Site::start();
    let (_, shown) =
        talk(spawn(command(&["call", &site.url("modern"), "pay"])), &[("Open this page?", "n\n")]);
    assert!(
        shown.contains("https://pay.invalid/1")
            && shown.contains("is on pay.invalid")
            && shown.contains("got Decline"),
        "{shown}"
    );
}

#[test]
fn ctrl_c_cancels_the_call_at_the_server() {
    for generation in GENERATIONS {
        let site = Site::start();
        let session =
            spawn(command(&["call", &site.url(generation), "wait", "-v", "--generation", generation]));
        wait_until(|| site.waits() == (1, 0));
        let (code, wire) = talk(session, &[("tools/call", "\x03")]);
        assert_eq!((code, wire.contains("notifications/cancelled")), (130, generation != "modern"), "{wire}");
        wait_until(|| site.waits() == (1, 1));
    }
}

#[test]
fn ctrl_c_twice_still_ends_a_child_whose_stderr_carries_no_control_code() {
    let (site, file) = (Site::start(), directory("terminal-child").join("pid"));
    let script =
        r#"echo $$ >"$1"; printf 'hello\033[2J\n' >&2; "$2" bridge "$3"; echo stubborn >&2; exec sleep 600"#;
    let child = ["sh", "-c", script, "sh", file.to_str().unwrap(), PROGRAM, &site.url("modern")];
    let session = spawn(command(&[&["call", "wait", "--"], &child[..]].concat()));
    wait_until(|| site.waits() == (1, 0));
    assert_eq!(talk(session, &[("hello", "\x03"), ("stubborn", "\x03")]).0, 130);
    wait_until(|| site.waits() == (1, 1));
    let pid = std::fs::read_to_string(file).unwrap();
    assert!(!Command::new("sh").args(["-c", &format!("kill -0 {pid}")]).output().unwrap().status.success());
}

#[test]
fn a_hang_up_that_was_ignored_stays_so_and_sigterm_cancels() {
    let site = Site::start();
    let mut call = Command::new("sh");
    call.args(["-c", r#"trap "" HUP; exec "$@""#, "sh", PROGRAM, "call", &site.url("modern"), "wait"]);
    let mut call = call
        .env("MCP_SANSIO_CREDENTIALS", crate::support::CREDENTIALS)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let pid = call.id();
    let send = |signal| Command::new("sh").args(["-c", &format!("kill -{signal} {pid}")]).status().unwrap();
    wait_until(|| site.waits() == (1, 0));
    send("HUP");
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert_eq!((call.try_wait().unwrap(), site.waits()), (None, (1, 0)));
    send("TERM");
    assert_eq!(call.wait().unwrap().code(), Some(130));
    wait_until(|| site.waits() == (1, 1));
}

#[test]
fn the_loss_of_the_terminal_cancels_the_call() {
    let site = Site::start();
    let mut session = spawn(command(&["call", &site.url("legacy"), "wait", "--generation", "legacy"]));
    wait_until(|| site.waits() == (1, 0));
    (0..2).for_each(|_| session.process_mut().signal(Signal::SIGHUP).unwrap());
    assert_eq!(talk(session, &[]).0, 130);
    wait_until(|| site.waits() == (1, 1));
}
