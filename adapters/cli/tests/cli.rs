//! The program, run against canned answers.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use mcp_sansio_blocking::{Json, Object};

/// Serves `member`, a result or an error, as the answer to anything but `server/discover`. Returns the URL.
fn serve(member: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(|stream| answer(&stream.unwrap(), member)));
    url
}

fn answer(mut stream: &TcpStream, member: &str) {
    let mut reader = BufReader::new(stream);
    let head = (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let length = head.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).last();
    let mut body = vec![0; length.unwrap()];
    reader.read_exact(&mut body).unwrap();
    let request = Object::try_from(Json::parse(body).unwrap()).unwrap();
    let member = match &*request.text("method").unwrap() {
        "server/discover" => r#""result":{"supportedVersions":["2026-07-28"]}"#,
        _ => &member.replace("PARAMS", request.get("params").unwrap().as_str()),
    };
    let id = request.get("id").unwrap();
    write!(stream, "HTTP/1.0 200 OK\r\n\r\n{{\"jsonrpc\":\"2.0\",\"id\":{id},{member}}}").unwrap();
}

/// Returns the exit code, stdout and stderr.
fn run(arguments: &[&str]) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mcp-sansio"));
    command.env("MCP_SANSIO_CREDENTIALS", concat!(env!("CARGO_TARGET_TMPDIR"), "/no-credentials.json"));
    let output = command.args(arguments).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[test]
fn tools_are_listed_with_their_arguments() {
    let url = serve(
        r#""result":{"tools":[{"name":"add","description":"Adds.\nTwice.","inputSchema":{"required":["a"],
        "properties":{"a":{"type":"number"},"b":{"type":["string","null"]},"c":true}}},{"name":"now"}]}"#,
    );
    let listing = "add(a: number, b?: string|null, c?)\n    Adds.\n    Twice.\nnow()\n";
    assert_eq!(run(&["tools", &url]), (0, listing.into(), String::new()));
    let (_, json, _) = run(&["tools", &url, "--json"]);
    assert_eq!((json.lines().count(), Json::parse(json).unwrap().elements().unwrap().len()), (1, 2));
}

#[test]
fn a_call_prints_its_text_or_its_exact_json() {
    let url = serve(r#""result":{"content":[{"type":"text","text":"3"}],"structuredContent":PARAMS}"#);
    assert_eq!(run(&["call", &url, "add"]), (0, "3\n".into(), String::new()));
    let (code, json, _) = run(&["call", &url, "add", r#"{"a":18446744073709551617}"#, "--json"]);
    assert_eq!(code, 0);
    assert!(json.contains(r#""name":"add","arguments":{"a":18446744073709551617}"#), "{json}");
}

#[test]
fn a_failed_tool_exits_with_1_and_no_result_with_3() {
    let failed = serve(r#""result":{"isError":true,"content":[{"type":"text","text":"no such file"}]}"#);
    assert_eq!(run(&["call", &failed, "read"]), (1, "no such file\n".into(), String::new()));
    let (code, out, error) =
        run(&["call", &serve(r#""error":{"code":-32602,"message":"no such tool"}"#), "x"]);
    assert!(code == 3 && out.is_empty() && error.contains("no such tool"), "{code} {error}");
}

#[test]
fn bad_usage_exits_with_2_and_says_why() {
    let url = serve(r#""result":{}"#);
    let cases: [(&[&str], &str); 5] = [
        (&["call", &url, "add", "{a:1}"], "expected an object"),
        (&["call", &url, "add", "[1]"], "expected an object"),
        (&["tools", url.trim_start_matches("http://")], "http://"),
        (&["tools", &url, "-H", "Bearer secret"], "Name: value"),
        (&["tools", &url, "--ca", "missing.pem"], "missing.pem"),
    ];
    for (arguments, cause) in cases {
        let (code, _, error) = run(arguments);
        assert!(code == 2 && error.contains(cause) && !error.contains("secret"), "{code} {error}");
    }
}

#[test]
fn no_control_code_of_a_server_reaches_the_terminal() {
    const CODES: [char; 4] = ['\u{1b}', '\r', '\u{9b}', '\u{202e}'];
    macro_rules! serve_between {
        ($($part:literal),*; $last:literal) => {
            serve(concat!($($part, "\"<\\u001b[2J\\r\u{9b}\u{202e}>\"",)* $last))
        };
    }
    let servers = [
        ("tools", serve_between!(r#""result":{"tools":[{"name":"#, r#","description":"#; "}]}")),
        ("call", serve_between!(r#""result":{"content":[{"type":"text","text":"#; "}]}")),
        ("call", serve_between!(r#""result":{"structuredContent":"#; "}")),
        ("call", serve_between!(r#""error":{"code":1,"message":"#; "}")),
    ];
    for (command, url) in servers {
        let plain = if command == "call" { vec![command, &url, "x"] } else { vec![command, &url] };
        for arguments in [[&plain[..], &["--json"]].concat(), plain] {
            let (_, out, error) = run(&arguments);
            let shown = out + &error;
            assert!(shown.contains("[2J") && !shown.contains(CODES), "{shown:?}");
        }
    }
}

#[test]
fn the_demo_calls_its_own_server_in_each_generation() {
    let (code, out, error) = run(&["demo"]);
    assert_eq!((code, &*error), (0, ""));
    let parts: Vec<_> = out.split("http://127.0.0.1:").skip(1).collect();
    assert_eq!(parts.len(), 3, "{out}");
    for (part, generation) in parts.into_iter().zip(["stateless HTTP", "Streamable HTTP", "HTTP+SSE"]) {
        for expected in [generation, "\n    3\n", "1/3 boiling", "3/3 pouring", r#""celsius":80"#] {
            assert!(part.contains(expected), "{expected:?} is not in: {part}");
        }
    }
}
