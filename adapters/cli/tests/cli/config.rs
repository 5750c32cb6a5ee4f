//! Servers by their names in editors' files.

use std::fs;

use mcp_sansio_blocking::json;

use crate::canned::serve;
use crate::support::{PROGRAM, Site, command, directory, finish};

fn run_with(name: &str, config: impl AsRef<[u8]>, arguments: &[&str]) -> (i32, String, String) {
    let file = directory(name).join(".vscode/mcp.json");
    fs::create_dir(file.parent().unwrap()).unwrap();
    fs::write(&file, config).unwrap();
    let mut command = command(&[arguments, &["--config", file.to_str().unwrap()]].concat());
    finish(command.env("KEY", "key-${secret}").env("EMPTY", "").env("MCP_SANSIO_INPUT_MY_PATH", "mcp"))
}

#[test]
fn every_editors_layout_is_read_in_every_way_that_it_is_saved() {
    let url = serve(r#""result":{"tools":[{"name":"found"}]}"#);
    let origin = url.trim_end_matches("/mcp");
    let utf16 = |text: String| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let files: [Vec<u8>; 6] = [
        format!(r#"{{"mcpServers":{{"s":{{"url":"{url}"}},"broken":{{"url":"${{UNSET}}"}}}}}}"#).into(),
        format!("\u{feff}// mine\r\n{{\"servers\":{{/* a */\"s\":{{\"type\":\"http\",\"url\":\"{url}\",}},}},}}\r\n").into(),
        format!(r#"{{"editor.tabSize":2,"mcp":{{"servers":{{"s":{{"serverUrl":"{origin}/${{input:my-path}}"}}}}}}}}"#).into(),
        format!(r#"{{"mcp.servers":{{"s":{{"type":"sse","url":"${{UNSET:-{origin}}}/${{EMPTY:-mcp}}"}}}}}}"#).into(),
        format!(r#"{{"servers":{{"s":{{"url":"{url}","headers":{{"A":"${{KEY}}","B":"${{env:KEY}}","C":7}}}}}}}}"#).into(),
        utf16(format!("\u{feff}{{\"servers\":{{\"s\":{{\"url\":\"{url}\"}}}}}}")),
    ];
    for file in files {
        assert_eq!(run_with("config-layouts", file, &["tools", "s"]), (0, "found()\n".into(), String::new()));
    }
}

#[test]
fn a_command_gets_its_arguments_variables_and_directory() {
    let site = Site::start();
    // The child is a bridge, which finds its own server only by all three.
    let outer = json!({ "command": PROGRAM, "args": ["bridge", "inner", "--config", "mcp.json"],
        "env": { "WHERE": site.url("modern") }, "cwd": "${workspaceFolder}${/}.vscode" });
    let config = json!({ "servers": { "outer": outer, "inner": { "url": "${WHERE}" } } }).to_string();
    assert_eq!(
        run_with("config-command", config, &["call", "outer", "echo", "text=hi"]),
        (0, "hi\n".into(), String::new())
    );
}

#[test]
fn an_env_file_gives_variables_that_env_can_replace_and_is_never_quoted() {
    let (site, file) = (Site::start(), directory("config-env").join(".env"));
    let outer = json!({ "command": PROGRAM, "args": ["bridge", "inner", "--config", "${workspaceFolder}/.vscode/mcp.json"],
        "envFile": "../config-env/.env", "env": { "PLACE": "mcp" } });
    let config =
        json!({ "servers": { "outer": outer, "inner": { "url": "${ORIGIN}/${PLACE}" } } }).to_string();
    let call = |text: &str| {
        fs::write(&file, text).unwrap();
        run_with("config-env-file", &config, &["call", "outer", "echo", "text=hi"])
    };
    let origin = site.url("modern").replace("/mcp", "");
    let saved = format!("\u{feff}# mine\r\nexport ORIGIN=\"{origin}\"\r\n\r\nPLACE=nowhere\r\n");
    assert_eq!(call(&saved), (0, "hi\n".into(), String::new()));
    // A `$` stays, as it must in a password. Here it spoils the port.
    let (code, _, error) = call(&format!("ORIGIN={origin}$word"));
    assert!(code == 3 && error.contains("port"), "{error}");
    let (code, _, error) = call("KEY='a secret");
    assert!(code == 2 && error.contains("line 1 must be NAME=value") && !error.contains("secret"), "{error}");
}

#[test]
fn the_files_headers_are_sent_and_masked_unless_the_command_line_replaces_them() {
    let url = serve(r#""result":{"quoted":"key-${secret} other-value"}"#);
    let config =
        json!({ "servers": { "s": { "url": url, "headers": { "X-Key": "${KEY}", "X-B": "other-value" } } } });
    let (code, _, wire) = run_with("config-headers", config.to_string(), &["tools", "s", "-v", "-Hx-b: 1"]);
    assert!(
        code == 0 && wire.contains(r#""quoted":"*** other-value""#) && wire.contains("> x-key: ***"),
        "{wire}"
    );
}

#[test]
fn a_mistake_in_the_file_is_named_and_no_value_is_quoted() {
    let entry = |members: &str| format!(r#"{{"servers":{{"s":{{{members}}}}}}}"#);
    let cases = [
        (
            r#"{"servers":{"b":{}},"mcpServers":{"a":{}}}"#.to_owned(),
            r#"there is no server "s". It has: a, b"#,
        ),
        ("{\n\"servers\": {\n\"s\": {\"args\": [\"a\" \"b\"]}}}".into(), "on line 3"),
        (String::new(), r#"no server under "mcpServers" or "servers""#),
        (entry(""), r#"s: it has no "command" and no "url""#),
        (entry(r#""url":"${UNSET}""#), r#""url": the environment variable UNSET is not set"#),
        (entry(r#""url":"${input:api-key}""#), "set MCP_SANSIO_INPUT_API_KEY"),
        (entry(r#""url":"${command:pick}""#), "only an editor knows the value of ${command:pick}"),
        (entry(r#""url":"secret${A""#), "lacks its }"),
        (entry(r#""url":"a","headers":"secret""#), r#""headers" must be an object"#),
        (entry(r#""url":"a","command":"b""#), "both"),
        (entry(r#""url":"a","type":"ws""#), r#"the type "ws""#),
        (entry(r#""command":"a","args":"secret""#), "must be an array"),
        (entry(r#""command":"a","args":[3.10]"#), "in quotes"),
        (entry(r#""command":"a","cwd":"nowhere""#), "nowhere is no directory"),
        (entry(r#""command":"a","envFile":".env""#), r#""envFile": "#),
    ];
    for (config, wanted) in cases {
        let (code, _, error) = run_with("config-mistakes", config, &["tools", "s"]);
        assert!(
            code == 2 && error.contains("mcp.json: ") && error.contains(wanted) && !error.contains("secret"),
            "{error}"
        );
    }
}

#[test]
fn a_childs_stderr_is_shown_without_the_values_of_its_variables() {
    let server =
        json!({ "command": PROGRAM, "args": ["tools", "x"], "env": { "MCP_SANSIO_CONFIG": "a-secret" } });
    let (code, _, error) =
        run_with("config-stderr", json!({ "servers": { "s": server } }).to_string(), &["tools", "s"]);
    assert!(code == 3 && error.starts_with("error: ***: ") && !error.contains("secret"), "{error}");
}

#[test]
fn a_server_expands_its_own_variables_in_its_arguments_and_runs_in_the_workspace() {
    let url = serve(r#""result":{"content":[{"type":"text","text":"hi"}]}"#);
    let outer = json!({ "command": PROGRAM, "env": { "TOKEN": "Bearer x" },
        "args": ["bridge", "inner", "--config", ".vscode/mcp.json", "-H", "Authorization:${TOKEN}"] });
    let config = json!({ "servers": { "outer": outer, "inner": { "url": url } } }).to_string();
    assert_eq!(run_with("config-inner", config, &["call", "outer", "x"]), (0, "hi\n".into(), String::new()));
}
