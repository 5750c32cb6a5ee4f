//! What a client leaves behind: no session, call, connection, thread or file descriptor.

use std::thread;
use std::time::Duration;

use mcp_sansio_blocking::{ErrorKind, Generation, Options, json};

use crate::support::{Adapter, Client, NEVER, Server, assert_says, config, echo, network, wait_until};

on_both_adapters!(
    closing_ends_every_call_and_deletes_the_session,
    dropping_the_last_handle_deletes_the_session,
    closing_gives_up_on_a_silent_server,
);

/// A legacy server with a session. Its GET stream stays open, and it answers DELETE if it is `polite`.
fn legacy(polite: bool) -> Server {
    Server::start(move |request, peer| match (&*request.line, request.method()) {
        ("GET /mcp", _) => peer.begin_stream(),
        ("DELETE /mcp", _) if !polite => {}
        (_, "initialize") => {
            let result = json!({ "protocolVersion": "2025-11-25", "capabilities": {} });
            peer.respond("200 OK\r\nmcp-session-id: s1", &request.answer(result));
        }
        (_, "tools/call") => echo(request, peer),
        _ => peer.respond("202 Accepted", ""),
    })
}

fn client(adapter: Adapter, server: &Server) -> Client {
    adapter.build(config(&server.url).generation(Generation::Legacy), network()).unwrap()
}

fn deleted(server: &Server) -> Vec<String> {
    let deletes = server.requests().into_iter().filter(|request| request.line == "DELETE /mcp");
    deletes.map(|request| request.header("mcp-session-id").unwrap().to_owned()).collect()
}

fn closing_ends_every_call_and_deletes_the_session(adapter: Adapter) {
    let server = legacy(true);
    let client = client(adapter, &server);
    let caller = client.clone();
    let call = thread::spawn(move || caller.call("hang", ""));
    server.wait_for_calls(1);
    client.close();
    client.close();
    assert_eq!(deleted(&server), ["s1"]);
    for end in [call.join().unwrap(), client.echo()] {
        assert!(matches!(end.unwrap_err().kind(), ErrorKind::Closed));
    }
    server.wait_until_all_closed();
}

fn dropping_the_last_handle_deletes_the_session(adapter: Adapter) {
    let server = legacy(true);
    let last = client(adapter, &server).with(Options::new());
    last.echo().unwrap();
    drop(last);
    if let Adapter::Tokio = adapter {
        wait_until(|| !deleted(&server).is_empty());
    }
    assert_eq!(deleted(&server), ["s1"]);
    server.wait_until_all_closed();
}

fn closing_gives_up_on_a_silent_server(adapter: Adapter) {
    let server = legacy(false);
    let mut config = config(&server.url).generation(Generation::Legacy).timeout(NEVER);
    config.limits.close_wait = Duration::from_millis(100);
    let client = adapter.build(config, network()).unwrap();
    client.echo().unwrap();
    let closing = thread::spawn(move || client.close());
    wait_until(|| closing.is_finished());
    server.wait_until_all_closed();
}

#[cfg(target_os = "linux")]
on_both_adapters!(closed_clients_keep_no_thread_task_or_descriptor);

#[cfg(target_os = "linux")]
fn closed_clients_keep_no_thread_task_or_descriptor(adapter: Adapter) {
    // The counts are those of the whole process, so the test runs again in one of its own.
    if std::env::var_os("ALONE").is_none() {
        let name = format!("closing::closed_clients_keep_no_thread_task_or_descriptor::{}", adapter.name());
        let mut again = std::process::Command::new(std::env::current_exe().unwrap());
        let output = again.args(["--exact", &name]).env("ALONE", "1").output().unwrap();
        return assert_says(String::from_utf8_lossy(&output.stdout), "1 passed");
    }
    let (server, tasks) = (legacy(true), crate::support::runtime().metrics());
    let count = |path| std::fs::read_dir(path).unwrap().count();
    let (threads, descriptors) = (count("/proc/self/task"), count("/proc/self/fd"));
    // A thread that has waited keeps a descriptor for the next time, until it ends.
    let user = thread::spawn(move || (0..10).for_each(|_| drop(client(adapter, &server).echo().unwrap())));
    user.join().unwrap();
    wait_until(|| {
        count("/proc/self/task") <= threads
            && count("/proc/self/fd") <= descriptors
            && tasks.num_alive_tasks() == 0
    });
}
