//! The program, and a server with one of everything.

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use mcp_sansio_blocking::model::CreateMessageParams;
use mcp_sansio_blocking::{
    Answer, Change, Form, Level, Progress, Roots, Router, RunningServer, ServerConfig, Visit, start,
};
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) const PROGRAM: &str = env!("CARGO_BIN_EXE_mcp-sansio");
pub(crate) const CREDENTIALS: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/no-credentials.json");
pub(crate) const GENERATIONS: [&str; 3] = ["modern", "legacy", "sse"];
/// It clears the screen and sets the window's title.
pub(crate) const HOSTILE: &str = "\x1b[2J\x1b]0;title\x07";

pub(crate) fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(PROGRAM);
    command.env("MCP_SANSIO_CREDENTIALS", CREDENTIALS).env_remove("MCP_SANSIO_CONFIG").args(arguments);
    command
}

/// Returns the exit code, stdout and stderr.
pub(crate) fn run(arguments: &[&str]) -> (i32, String, String) {
    finish(&mut command(arguments))
}

pub(crate) fn finish(command: &mut Command) -> (i32, String, String) {
    let (output, text) = (command.output().unwrap(), |bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

pub(crate) fn directory(name: &str) -> PathBuf {
    let directory = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    let _ = std::fs::remove_dir_all(&directory);
    std::fs::create_dir_all(&directory).unwrap();
    directory
}

pub(crate) fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

#[track_caller]
pub(crate) fn wait_until(mut has_happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_happened() {
        assert!(start.elapsed() < Duration::from_secs(20), "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[derive(Default)]
pub(crate) struct Counts {
    started: AtomicUsize,
    cancelled: AtomicUsize,
}

#[derive(Deserialize, JsonSchema)]
struct Text {
    text: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Size {
    Small,
    Large,
}

#[derive(Deserialize, JsonSchema)]
struct Order {
    #[schemars(range(min = 1, max = 9))]
    count: u8,
    hot: bool,
    note: Option<String>,
    size: Size,
}

pub(crate) struct Site {
    pub router: Router<Arc<Counts>>,
    server: RunningServer,
}

impl Site {
    pub(crate) fn start() -> Self {
        Self::at("127.0.0.1:0".parse().unwrap())
    }

    pub(crate) fn at(address: SocketAddr) -> Self {
        let router = Router::with_state("site", "7.0", Arc::<Counts>::default())
            .instructions("Be brief.")
            .tool("echo", HOSTILE, async |Text { text }, _| Ok(text))
            .tool("work", "Reports", async |(), cx| {
                cx.log(Level::Debug, "detail").await;
                cx.progress(Progress::new(1).of(2).saying(format!("half{HOSTILE}"))).await;
                cx.log(Level::Warning, format!("careful{HOSTILE}")).await;
                Ok("worked")
            })
            .tool_blocking("wait", "Ends only when it is cancelled", |(), cx| {
                cx.state().started.fetch_add(1, SeqCst);
                let _ = cx.sleep(Duration::from_secs(60));
                Ok(cx.state().cancelled.fetch_add(1, SeqCst))
            })
            .tool("order", "Has a form", async |(), cx| {
                Ok(match cx.input("order", Form::new(format!("Tea?{HOSTILE}")))? {
                    Answer::Accept(Order { count, hot, note, size }) => {
                        format!("got {count} {hot} {note:?} {size:?}")
                    }
                    Answer::Decline => "got a no".into(),
                    Answer::Cancel => "got nothing".into(),
                })
            })
            .tool("pay", "Has a page", async |(), cx| {
                Ok(format!("got {:?}", cx.input("pay", Visit::new("Pay", "https://pay.invalid/1"))?))
            })
            .tool("interview", "Asks two things, and then a third", async |(), cx| {
                let (roots, said) =
                    (cx.input("roots", Roots), cx.input("model", CreateMessageParams::new("hi", 9)));
                let (root, said) = (roots?.remove(0).uri, said?);
                let name = cx.input("name", Form::<Text>::new("Name?"))?.accepted().unwrap().text;
                Ok(format!("{root} {} {name}", said.text().unwrap()))
            })
            .prompt("greet", "Greets", async |Text { text }, _| Ok(format!("Hello, {text}")))
            .resource("notes://today", "today", async |(), _| Ok("a\r\nb"))
            .resource("notes://day/{text}", "day", async |Text { text }, _| {
                Ok((text != "never").then_some(text))
            });
        Self { server: start(address, router.clone(), &ServerConfig::new()).unwrap(), router }
    }

    /// Cuts off its calls, and waits until its port is free.
    pub(crate) fn stop(self) {
        let address = self.server.address();
        drop(self);
        wait_until(|| TcpListener::bind(address).is_ok());
    }

    pub(crate) fn url(&self, generation: &str) -> String {
        url(self.server.address(), generation)
    }

    /// How many calls of `wait` have started, and how many have been cancelled.
    pub(crate) fn waits(&self) -> (usize, usize) {
        let Counts { started, cancelled } = &**self.router.state();
        (started.load(SeqCst), cancelled.load(SeqCst))
    }

    pub(crate) fn change(&self) {
        [Change::Tools, Change::resource("notes://today")].into_iter().for_each(|it| self.router.notify(it));
    }
}

pub(crate) fn url(address: SocketAddr, generation: &str) -> String {
    format!("http://{address}/{}", if generation == "sse" { "sse" } else { "mcp" })
}
