//! Real child processes: our own server, behind shell scripts that misbehave.

use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use mcp_sansio_blocking::model::ElicitResult;
use mcp_sansio_blocking::{
    Change, Config, Error, ErrorKind, Generation, Options, Outcome, Program, Update, json,
};

use crate::support::{Adapter, Client, PATIENCE, assert_says, either, network, wait_until};

on_both_adapters!(
    large_messages_pass_both_ways_among_junk,
    a_server_asks_for_input_in_either_era,
    it_gets_only_the_environment_that_it_is_given,
    a_program_that_cannot_start_is_named,
    a_death_is_explained_without_secrets,
    a_subscription_starts_the_server_again,
    nothing_that_it_started_survives_the_close_or_the_drop,
    a_process_that_reads_nothing_is_ended,
    notifications_that_a_process_does_not_read_are_bounded,
);

const SERVE: &str = r#"exec "$0" server --adapter blocking"#;

/// `$0` is the testbed.
fn script(text: &str) -> Program {
    Program::new("sh").args(["-c", text, env!("CARGO_BIN_EXE_testbed")])
}

fn config(program: Program) -> Config {
    let mut config = Config::from(program).timeout(PATIENCE);
    config.limits.close_wait = Duration::from_millis(50);
    config
}

/// The lines of its stderr end when the client and the thread that reads them have gone.
fn start(adapter: Adapter, program: Program) -> (Client, mpsc::Receiver<String>) {
    let (sender, lines) = mpsc::channel();
    let program = program.on_stderr(move |line| {
        assert_ne!(line, "panic");
        let _ = sender.send(line.to_owned());
    });
    (adapter.build(config(program), network()).unwrap(), lines)
}

fn echo(client: &Client, message: &str) -> Result<String, Error> {
    either!(client.call_tool("echo", json!({ "message": message }))).map(|it| it.text().unwrap().to_owned())
}

fn signal(name: &str, process: &str) -> bool {
    let kill = format!("kill -{name} {process}");
    Command::new("sh").args(["-c", &kill]).stderr(Stdio::null()).status().unwrap().success()
}

fn large_messages_pass_both_ways_among_junk(adapter: Adapter) {
    let (client, _) = start(adapter, script(&format!(r"printf 'Starting\n\377\n'; {SERVE}")));
    let message = "größe\n".repeat(100_000);
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| assert!(echo(&client, &message).unwrap() == message));
        }
    });
}

fn a_server_asks_for_input_in_either_era(adapter: Adapter) {
    for generation in [Generation::Modern, Generation::Legacy] {
        let config = config(script(r#"exec "$0" conformance-server"#))
            .generation(generation)
            .on_form(async |form| Ok(ElicitResult::accept(json!({ "username": form.message, "email": "" }))));
        let client = adapter.build(config, network()).unwrap();
        let result = either!(client.call_tool("test_elicitation", json!({ "message": "ada" }))).unwrap();
        assert_says(result.text().unwrap(), "ada");
    }
}

fn it_gets_only_the_environment_that_it_is_given(adapter: Adapter) {
    let text = format!(r#"echo panic >&2; echo "$GIVEN,$CARGO_PKG_NAME,$(pwd)" >&2; {SERVE}"#);
    let program = script(&text).env("GIVEN", "yes").current_dir("/");
    for (program, seen) in [(program.clone(), "yes,,/"), (program.inherit_env(), "yes,testbed,/")] {
        let (client, stderr) = start(adapter, program);
        echo(&client, "").unwrap();
        assert_eq!(stderr.recv_timeout(PATIENCE).unwrap(), seen);
    }
}

fn a_program_that_cannot_start_is_named(adapter: Adapter) {
    let error = echo(&start(adapter, Program::new("/no/such/server")).0, "").unwrap_err();
    assert_says(&error, r#""/no/such/server" cannot be started"#);
    assert_eq!((error.outcome(), error.steps().len()), (Outcome::NotRun, 1));
}

fn a_death_is_explained_without_secrets(adapter: Adapter) {
    // The sleep keeps the pipes open.
    let program = script(r#"sleep 300 & echo "bad key $KEY" >&2; exit 3"#).env("KEY", "hunter2");
    assert_says(
        echo(&start(adapter, program).0, "").unwrap_err(),
        "exit status: 3; its last stderr: bad key ***",
    );
    // The part that is quoted starts within it.
    let program = script(r#"printf "$KEY%2040s" . >&2"#).env("KEY", "x".repeat(50) + "hunter2");
    let error = echo(&start(adapter, program).0, "").unwrap_err().to_string();
    assert!(error.contains("its last stderr") && !error.contains("hunter2"), "{error}");
}

fn a_subscription_starts_the_server_again(adapter: Adapter) {
    let (client, stderr) = start(adapter, script(&format!("echo $$ >&2; {SERVE}")));
    let mut updates = client.subscribe(Change::Tools).unwrap();
    assert!(signal("KILL", &stderr.recv_timeout(PATIENCE).unwrap()));
    assert_eq!(updates.next(), Some(Update::Missed));
    either!(client.call_tool("announce", ())).unwrap();
    assert_eq!(updates.next(), Some(Update::Changed(Change::Tools)));
}

fn nothing_that_it_started_survives_the_close_or_the_drop(adapter: Adapter) {
    let stubborn = r#"trap '' TERM; echo $$ >&2; "$0" server --adapter blocking; sleep 300"#;
    let careless = format!("(trap '' TERM; exec sleep 300) & echo $$ >&2; {SERVE}");
    for (text, is_closed) in [(stubborn, true), (stubborn, false), (&careless, true)] {
        let (client, stderr) = start(adapter, script(text));
        echo(&client, "").unwrap();
        let process = stderr.recv_timeout(PATIENCE).unwrap();
        if is_closed {
            client.close();
            assert!(!signal("0", &process), "it has not been reaped");
        }
        drop(client);
        wait_until(|| !signal("0", &process));
        assert_eq!(stderr.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Disconnected));
    }
}

fn a_process_that_reads_nothing_is_ended(adapter: Adapter) {
    let discovered = r#"{"jsonrpc":"2.0","id":2,"result":{"supportedVersions":["2026-07-28"]}}"#;
    let ping = format!(r#"{{"jsonrpc":"2.0","id":"{}","method":"ping"}}"#, "x".repeat(900));
    let program = script(&format!("echo '{discovered}'; exec yes '{ping}'"));
    let mut config = config(program).generation(Generation::Modern).timeout(Duration::from_secs(3));
    config.limits.max_message = 1000;
    let client = adapter.build(config, network()).unwrap();
    let patient = client.with(Options::new().timeout(PATIENCE));
    assert_says(echo(&patient, "").unwrap_err(), "the server's process ended");
}

fn notifications_that_a_process_does_not_read_are_bounded(adapter: Adapter) {
    let discovered = r#"{"jsonrpc":"2.0","id":2,"result":{"supportedVersions":["2026-07-28"]}}"#;
    let mut config = config(script(&format!("echo '{discovered}'; exec sleep 300")));
    config.limits.max_message = 1000;
    let (client, note) = (adapter.build(config, network()).unwrap(), json!({ "text": "x".repeat(10_000) }));
    let refusal = (0..1000).find_map(|_| either!(client.notify("note", &note)).err()).unwrap();
    assert!(matches!(refusal.kind(), ErrorKind::Backlog(1000)), "{refusal}");
}

#[test]
fn a_process_that_never_stops_writing_starves_no_timer() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let config = config(Program::new("yes")).timeout(Duration::from_millis(200));
    assert_says(runtime.block_on(mcp_sansio_tokio::connect(config)).unwrap_err(), "timed out");
}
