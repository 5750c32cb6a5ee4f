//! What reaches stdout, stderr, the exit code and saved files.

use std::fs;
use std::process::Stdio;

use mcp_sansio_blocking::Json;

use crate::canned::{serve, serve_with};
use crate::support::{Site, command, directory, run};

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
fn exit_codes_tell_a_failed_tool_from_a_refusal_and_from_no_result() {
    let failed = serve(r#""result":{"isError":true,"content":[{"type":"text","text":"no such file"}]}"#);
    assert_eq!(run(&["call", &failed, "read"]), (1, "no such file\n".into(), String::new()));
    let (code, out, error) =
        run(&["call", &serve(r#""error":{"code":-32602,"message":"no such tool"}"#), "x"]);
    assert!(code == 4 && out.is_empty() && error.contains("no such tool"), "{code} {error}");
    assert_eq!(run(&["call", &format!("http://{}/mcp", crate::support::free_address()), "x"]).0, 3);
}

#[test]
fn bad_usage_exits_with_2_and_says_why() {
    let url = serve(r#""result":{}"#);
    let cases: [(&[&str], &str); 11] = [
        (&["tools"], "which server?"),
        (&["call", &url], "which tool?"),
        (&["read", &url], "the URI of one resource"),
        (&["tools", &url, "--", "server"], "one server"),
        (&["tools", "-H", "Key: secret", "--", "server"], "takes no headers"),
        (&["tools", &url, "--timeout", "0"], "more than 0"),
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
    const CODES: [char; 5] = ['\u{1b}', '\r', '\u{9b}', '\u{200f}', '\u{202e}'];
    macro_rules! serve_between {
        ($($part:literal),*; $last:literal) => {
            serve(concat!($($part, "\"<\\u001b[2J\\r\u{9b}\u{200f}\u{202e}>\"",)* $last))
        };
    }
    let servers = [
        ("tools", serve_between!(r#""result":{"tools":[{"name":"#, r#","description":"#; "}]}")),
        ("call", serve_between!(r#""result":{"content":[{"type":"text","text":"#; "}]}")),
        ("prompts", serve_between!(r#""result":{"prompts":[{"name":"#, r#","description":"#; "}]}")),
        ("resources", serve_between!(r#""result":{"resources":[{"name":"#, r#","uri":"#; "}]}")),
        ("read", serve_between!(r#""result":{"contents":[{"uri":"#, r#","text":"#; "}]}")),
        ("read", serve_between!(r#""result":{"contents":[{"blob":"","uri":"#, r#","mimeType":"#; "}]}")),
        ("call", serve_between!(r#""result":{"structuredContent":"#; "}")),
        ("call", serve_between!(r#""error":{"code":1,"message":"#; "}")),
    ];
    for (command, url) in servers {
        let plain = if command.ends_with('s') { vec![command, &url] } else { vec![command, &url, "x"] };
        for arguments in [[&plain[..], &["--json"]].concat(), [&plain[..], &["-v"]].concat(), plain] {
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

#[test]
fn json_output_keeps_every_number_as_it_was_written() {
    let item = r#"{"uri":"a:b","name":"n","annotations":{"priority":1},"size":1e3,"title":null}"#;
    let url = serve(format!(r#""result":{{"resources":[{item}],"content":[{item}]}}"#));
    assert_eq!(
        run(&["resources", &url, "--json"]).1,
        format!("{{\"resources\":[{item}],\"resourceTemplates\":[]}}\n")
    );
    assert_eq!(
        run(&["call", &url, "x", "--json"]).1,
        format!("{{\"resources\":[{item}],\"content\":[{item}]}}\n")
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    let url = serve(format!(
        r#""result":{{"content":[{{"type":"text","text":"{}"}}]}}"#,
        r"line\n".repeat(100_000)
    ));
    for arguments in [&["call", &url, "x"][..], &["completions", "bash"], &["demo"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = command(arguments).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""));
    }
}

#[test]
fn completions_name_the_commands_and_options() {
    let (code, script, _) = run(&["completions", "zsh"]);
    assert!(
        code == 0 && ["bridge", "--generation", "emergency"].iter().all(|word| script.contains(word)),
        "{script}"
    );
}

#[test]
fn saved_files_stay_in_their_directory_and_replace_nothing() {
    let blob = |uri| format!(r#"{{"type":"resource","resource":{{"uri":"{uri}","blob":"AP8="}}}}"#);
    let uris = [
        "file:///../../up.dat",
        r"a:..\\..\\up.dat",
        "a:/..",
        "a:/.profile",
        "a:/CON",
        r"a:/\u001b[2J.txt?x=/y",
    ];
    let image = r#"{"type":"image","mimeType":"image/png","data":"AP8="}"#;
    let url = serve(format!(r#""result":{{"content":[{image},{}]}}"#, uris.map(blob).join(",")));
    let (outer, wanted) = (directory("saved"), "draw.png");
    let inner = outer.join("a/b");
    assert!(run(&["call", &url, "draw"]).1.starts_with("[image/png, 2 bytes: see --save]\n"));
    fs::create_dir_all(&inner).unwrap();
    fs::write(inner.join(wanted), "mine").unwrap();
    let (code, out, error) = run(&["call", &url, "draw", "--save", inner.to_str().unwrap()]);
    assert!(code == 0 && out.is_empty() && error.contains("draw-2.png (2 bytes)"), "{error}");
    let mut names = Vec::from_iter(
        fs::read_dir(&inner).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()),
    );
    names.sort();
    assert_eq!(
        names,
        ["__2J.txt", "draw-2.bin", "draw-2.png", "draw.bin", wanted, "profile.bin", "up-2.dat", "up.dat"]
    );
    assert_eq!(
        (fs::read(inner.join(wanted)).unwrap(), fs::read(inner.join("up.dat")).unwrap()),
        (b"mine".into(), vec![0, 255])
    );
    assert_eq!([&outer, &outer.join("a")].map(|it| fs::read_dir(it).unwrap().count()), [1, 1]);
}

#[test]
fn the_wire_is_shown_without_secrets_even_where_the_server_quotes_them() {
    let url =
        serve(r#""result":{"content":[],"quoted":"key-secret, bearer-secret, cookie-secret, query-secret"}"#);
    let headers =
        ["-HX-Key: key-secret", "-HAuthorization: Bearer bearer-secret", "-HCookie: a=cookie-secret; b=c"];
    let (code, out, wire) =
        run(&[&["call", &format!("{url}?k=query-secret"), "x", "-v"], &headers[..]].concat());
    assert!(code == 0 && out.is_empty() && !wire.contains("secret"), "{wire}");
    for part in [
        &*format!("> POST {url}?***\n"),
        "> x-key: ***\n",
        r#""method":"tools/call""#,
        "< HTTP 200 OK\n",
        "***, ***",
    ] {
        assert!(wire.contains(part), "{part:?} is not in: {wire}");
    }
}

#[test]
fn the_wire_does_not_show_an_http_sse_session() {
    let (code, _, wire) = run(&["tools", &Site::start().url("sse"), "-v"]);
    assert!(code == 0 && wire.contains("< data: ?sessionId=***\n"), "{wire}");
}

#[test]
fn an_error_is_shown_with_its_data() {
    let url = serve(r#""error":{"code":-32042,"message":"no","data":["https://pay.test/1","key-secret"]}"#);
    let (code, _, error) = run(&["call", &url, "x", "-HX-Key: key-secret"]);
    assert!(code == 4 && error.contains(r#"["https://pay.test/1","***"]"#), "{error}");
}

#[test]
fn a_listing_that_is_no_list_is_not_taken_for_an_empty_one() {
    assert_eq!(run(&["tools", &serve(r#""result":{"tools":{"a":{}}}"#), "--json"]).0, 3);
}

#[test]
fn a_proxys_error_is_no_refusal_even_through_the_bridge() {
    let failure = r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"upstream reset"}}"#;
    let url = serve_with(move |_| format!("502 Bad Gateway\r\n\r\n{failure}"));
    let (direct, bridged) =
        (run(&["call", &url, "x"]), run(&["call", "x", "--", crate::support::PROGRAM, "bridge", &url]));
    assert!(
        direct.0 == 3 && direct.2.contains("may have run") && bridged.2.contains("may have run"),
        "{direct:?} {bridged:?}"
    );
}

#[test]
fn one_item_that_cannot_be_saved_does_not_cost_the_others() {
    let url = serve(
        r#""result":{"content":[{"type":"image","mimeType":"image/png","data":"?"},{"type":"text","text":"done"},
        {"type":"resource","resource":{"uri":"file:///caf%C3%A9%20menu.pdf","blob":"AP8="}}]}"#,
    );
    let folder = directory("saved-in-part");
    let (code, out, error) = run(&["call", &url, "draw", "--save", folder.to_str().unwrap()]);
    assert!(code == 3 && out == "done\n" && error.contains("draw.png cannot be saved"), "{error}");
    assert_eq!(fs::read(folder.join("café_menu.pdf")).unwrap(), [0, 255]);
}
