//! The blocking adapter's bridge. This test program runs a copy of itself as that.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use mcp_sansio_blocking::{Config, Network, Router, ServerConfig, bridge_stdio, client, start};

use crate::support::url;

const TIMEOUT: Duration = Duration::from_secs(1);

#[test]
fn a_silent_tool_outlasts_the_clients_timeout() {
    if let Ok(url) = std::env::var("BRIDGE_TO") {
        return bridge_stdio(&client(Config::new(url).timeout(TIMEOUT), Network::new()).unwrap()).unwrap();
    }
    let router = Router::new("slow", "1")
        .tool_blocking("slow", "", |(), cx| Ok(cx.sleep(2 * TIMEOUT).map(|()| "late")?));
    let server = start("127.0.0.1:0", router, &ServerConfig::new()).unwrap();
    let mut bridge = Command::new(std::env::current_exe().unwrap());
    bridge.args(["-q", "--exact", "blocking::a_silent_tool_outlasts_the_clients_timeout"]);
    bridge.env("BRIDGE_TO", url(server.address(), "modern"));
    let mut bridge =
        bridge.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let call = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"slow"}}"#;
    writeln!(bridge.stdin.as_mut().unwrap(), "{call}").unwrap();
    let mut lines = BufReader::new(bridge.stdout.take().unwrap()).lines().map(Result::unwrap);
    let answer = lines.find(|line| line.contains("jsonrpc")).unwrap();
    assert!(bridge.wait().unwrap().success() && answer.contains(r#""text":"late""#), "{answer}");
}
