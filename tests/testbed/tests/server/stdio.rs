//! A server process on its stdin and stdout.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};

use serde_json::{Value, json};

use crate::support::{Adapter, NEVER, PATIENCE, SOON, wait_until};

on!(our_sockets:
    junk_is_skipped_and_both_eras_are_served,
    the_end_of_input_lets_calls_finish_and_cuts_off_the_rest,
    a_client_that_does_not_read_loses_nothing,
    reading_stops_while_the_client_is_far_behind,
    the_server_ends_when_its_output_is_closed,
);

/// Its stdout is read only as fast as the test takes the messages.
struct Process(Child, Receiver<Value>);

impl Process {
    fn start(adapter: Adapter) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_testbed"));
        command.args(["server", "--adapter", &format!("{adapter:?}").to_lowercase()]);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (stdout, (sender, messages)) = (BufReader::new(child.stdout.take().unwrap()), sync_channel(0));
        std::thread::spawn(move || {
            stdout.lines().try_for_each(|line| sender.send(line.unwrap().parse().unwrap()))
        });
        Self(child, messages)
    }

    fn send(&mut self, line: impl ToString) {
        self.0.stdin.as_mut().unwrap().write_all((line.to_string() + "\n").as_bytes()).unwrap();
    }

    /// `None` once it has closed its stdout.
    fn next(&self) -> Option<Value> {
        self.1.recv_timeout(PATIENCE).inspect_err(|&error| assert_ne!(error, RecvTimeoutError::Timeout)).ok()
    }

    /// Closes its stdin, and gives all that it still says.
    fn rest(mut self) -> Vec<Value> {
        drop(self.0.stdin.take());
        let rest = std::iter::from_fn(|| self.next()).collect();
        assert!(self.0.wait().unwrap().success());
        rest
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn call(id: u32, tool: &str, arguments: Value) -> Value {
    let params = json!({ "name": tool, "arguments": arguments, "_meta": { "progressToken": id } });
    json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params })
}

fn junk_is_skipped_and_both_eras_are_served(adapter: Adapter) {
    let mut server = Process::start(adapter);
    let mut modern = call(1, "echo", json!({ "message": "a\nb" }));
    modern["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
    modern["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    server.send(format!("junk\n\n{modern:#}\n{modern}\r"));
    let result = &server.next().unwrap()["result"];
    assert_eq!((&result["content"][0]["text"], &result["resultType"]), (&json!("a\nb"), &json!("complete")));

    server.send(call(2, "echo", json!({ "message": "é".repeat(3 << 20) })));
    assert_eq!(server.next().unwrap()["error"]["code"], -32600);
    server.send(json!({ "jsonrpc": "2.0", "id": 3, "method": "initialize", "params": { "protocolVersion": "2024-11-05" } }));
    assert_eq!(server.next().unwrap()["result"]["protocolVersion"], "2024-11-05");

    // The last line needs no line break.
    write!(server.0.stdin.as_mut().unwrap(), "{}", call(4, "echo", json!({ "message": "" }))).unwrap();
    assert_eq!(server.rest()[0]["result"], json!({ "content": [{ "type": "text", "text": "" }] }));
}

fn the_end_of_input_lets_calls_finish_and_cuts_off_the_rest(adapter: Adapter) {
    let mut server = Process::start(adapter);
    for (id, time) in [(1, SOON), (2, SOON * 5), (3, NEVER)] {
        server.send(call(id, "wait", json!({ "ms": time.as_millis() as u64, "message": "" })));
    }
    server
        .send(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 2 } }));
    let answers = server.rest().into_iter().map(|it| (it["id"].as_u64(), it["error"]["code"].as_i64()));
    assert_eq!(Vec::from_iter(answers), [(Some(1), None), (Some(3), Some(-32603))]);
}

fn a_client_that_does_not_read_loses_nothing(adapter: Adapter) {
    let (mut server, reports) = (Process::start(adapter), 10_000);
    server.send(call(0, "count", json!({ "to": reports, "ms": 0 })));
    (1..=50).for_each(|id| server.send(call(id, "echo", json!({ "message": "x".repeat(20_000) }))));
    std::thread::sleep(SOON);
    let messages = Vec::from_iter((0..reports + 51).map(|_| server.next().unwrap()));
    assert!(
        messages.iter().filter_map(|it| it["params"]["progress"].as_f64()).eq((1..=reports).map(f64::from))
    );
    assert_eq!(server.rest(), [Value::Null; 0]);
}

fn reading_stops_while_the_client_is_far_behind(adapter: Adapter) {
    let (mut server, calls) = (Process::start(adapter), 5000);
    let mut stdin = server.0.stdin.take().unwrap();
    let line = |id| format!("{}\n", call(id, "echo", json!({ "message": "x".repeat(1000) })));
    let writer =
        std::thread::spawn(move || (0..calls).try_for_each(|id| stdin.write_all(line(id).as_bytes())));
    std::thread::sleep(SOON * 5);
    assert!(!writer.is_finished());
    assert_eq!(server.rest().iter().filter(|message| message["result"].is_object()).count(), calls as usize);
}

fn the_server_ends_when_its_output_is_closed(adapter: Adapter) {
    let mut server = Process::start(adapter);
    server.1 = sync_channel(0).1;
    server.send(call(1, "count", json!({ "to": u32::MAX, "ms": 1 })));
    wait_until(|| server.0.try_wait().unwrap().is_some());
}
