//! Signing in and out, against our own server and a small issuer.
// `BROWSER` is not heeded everywhere.
#![cfg(target_os = "linux")]

#[path = "../../../tests/testbed/tests/oauth/support/issuer.rs"]
mod issuer;

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use mcp_sansio_blocking::{ResourceServer, Router, RunningServer, ServerConfig, start};

use self::issuer::{CLIENT_SECRET, Issuer};

struct Site {
    issuer: Issuer,
    url: String,
    directory: PathBuf,
    _server: RunningServer,
}

impl Site {
    fn new(name: &str) -> Self {
        let (issuer, directory) = (Issuer::start(), PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name));
        let _ = fs::remove_dir_all(&directory);
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join("browser"), r#"echo "$1" >draft && mv draft page"#).unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let url = format!("http://{address}/mcp");
        let router = Router::new("test", "1")
            .tool("who", "", async |(), cx| Ok(cx.principal().unwrap().name.to_string()));
        let config = ServerConfig::new().oauth(ResourceServer::new(&url, issuer.url()));
        Self { issuer, url, directory, _server: start(address, router, &config).unwrap() }
    }

    fn command(&self, name: &str, rest: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mcp-sansio"));
        command.args([name, &self.url]).args(rest).current_dir(&self.directory);
        command.env("MCP_SANSIO_CREDENTIALS", "credentials.json").env("BROWSER", "sh browser");
        command.env("MCP_SANSIO_CLIENT_SECRET", CLIENT_SECRET).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn run(&self, name: &str, rest: &[&str]) -> (i32, String) {
        self.finish(self.command(name, rest))
    }

    /// Visits any page that the browser is given. Returns the exit code, and stdout with stderr.
    fn finish(&self, mut command: Command) -> (i32, String) {
        let (mut child, page) = (command.spawn().unwrap(), self.directory.join("page"));
        while child.try_wait().unwrap().is_none() {
            if let Ok(url) = fs::read_to_string(&page) {
                fs::remove_file(&page).unwrap();
                self.issuer.visit(url.trim()).unwrap();
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        let output = child.wait_with_output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(!self.issuer.state().secrets.iter().any(|secret| text.contains(secret)), "{text}");
        (output.status.code().unwrap(), text)
    }

    #[track_caller]
    fn expect(&self, name: &str, rest: &[&str], code: i32, words: &str) {
        let (got, text) = self.run(name, rest);
        assert!(got == code && text.contains(words), "{got}: {text}");
    }

    fn spoil_access_token(&self) {
        let (path, state) = (self.directory.join("credentials.json"), self.issuer.state());
        let text = fs::read_to_string(&path).unwrap();
        fs::write(&path, state.access_tokens.keys().fold(text, |text, token| text.replace(token, "revoked")))
            .unwrap();
    }
}

#[test]
fn a_login_serves_later_calls_until_the_logout() {
    let site = Site::new("login");
    site.expect("call", &["who"], 3, "run `mcp-sansio login` first");
    site.expect("login", &[], 0, "Signed in.\nSign in at http://127.0.0.1:");
    assert_eq!(site.run("call", &["who"]), (0, "ana\n".into()));
    site.expect("call", &["who", "--credentials", "other.json"], 3, "login");
    site.expect("logout", &[], 0, "Signed out.");
    site.expect("logout", &[], 0, "Nobody was signed in");
    site.expect("call", &["who"], 3, "login");
    assert_eq!(site.issuer.count("authorize"), 1);
}

#[test]
fn a_probe_names_the_issuer_and_registers_nothing() {
    let site = Site::new("login-probe");
    site.expect("probe", &[], 3, &format!("Sign-in       OAuth at {}", site.issuer.url()));
    site.expect("probe", &[], 3, "Run `mcp-sansio login`");
    assert_eq!(site.issuer.count("register"), 0);
    site.expect("login", &[], 0, "Signed in.");
    site.expect("probe", &[], 0, "OAuth, with the saved tokens");
}

#[test]
fn the_wire_shows_no_token_code_or_secret() {
    // `run` looks for each of them.
    let site = Site::new("login-wire");
    site.expect("login", &["-v", "--client-id", "ours"], 0, "> authorization: ***\n");
    site.spoil_access_token();
    site.expect("call", &["who", "-v", "--client-id", "ours"], 0, "/token_endpoint\n");
}

#[test]
fn a_bridge_signs_in_without_a_terminal_and_keeps_its_pipes_from_the_browser() {
    let site = Site::new("login-bridge");
    // One of this name is taken for a text browser, and is started on the program's own stdin and stdout.
    let lynx = site.directory.join("lynx");
    std::os::unix::fs::symlink("/bin/sh", &lynx).unwrap();
    let browser = r#"echo a page; [ -p /dev/stdin ] || { echo "$1" >draft && mv draft page; }"#;
    fs::write(site.directory.join("browser"), browser).unwrap();
    let (requests, mut writer) = std::io::pipe().unwrap();
    let mut bridge = site.command("bridge", &[]);
    bridge.stdin(requests).env("BROWSER", format!("{} browser", lynx.display()));
    writeln!(writer, r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"who"}}}}"#)
        .unwrap();
    drop(writer);
    let (code, text) = site.finish(bridge);
    assert!(
        code == 0 && text.starts_with(r#"{"jsonrpc":"2.0","id":1,"result""#) && text.contains("ana"),
        "{text}"
    );
}

#[test]
fn a_second_login_asks_again_and_keeps_the_old_tokens_if_it_fails() {
    let site = Site::new("login-again");
    site.expect("login", &[], 0, "Signed in.");
    site.issuer.state().is_declining = true;
    site.expect("login", &[], 3, "access_denied");
    site.expect("call", &["who"], 0, "ana");
}

#[test]
fn a_call_without_the_registered_clients_secret_keeps_its_tokens() {
    let (site, client) = (Site::new("login-registered"), ["who", "--client-id", "ours"]);
    site.expect("login", &client[1..], 0, "Signed in.");
    site.spoil_access_token();
    site.expect("call", &["who"], 3, "login");
    site.expect("call", &client, 0, "ana");
    assert_eq!(site.issuer.count("register"), 0);
}

#[test]
fn processes_spend_a_refresh_token_once() {
    let site = Site::new("login-shared");
    site.expect("login", &[], 0, "Signed in.");
    site.spoil_access_token();
    for child in [(); 6].map(|()| site.command("call", &["who"]).spawn().unwrap()) {
        assert_eq!(child.wait_with_output().unwrap().stdout, b"ana\n");
    }
    assert_eq!(site.issuer.count("refresh_token"), 1);
}
