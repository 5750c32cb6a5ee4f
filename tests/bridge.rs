//! The bridge, between a host that does anything in any order and a server on a faulty network.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::{self, IoSlice, Read};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use mcp_sansio::client::Config;
use mcp_sansio::host::{Host, Socket};
use mcp_sansio::model::Progress;
use mcp_sansio::protocol::{Change, Generation, Level, Version, meta};
use mcp_sansio::router::{Form, Router};
use mcp_sansio::server::ServerConfig;
use mcp_sansio::testing::{Conditions, Simulation};
use serde_json::{Value, json};

#[derive(Default)]
struct Pipes {
    to_bridge: VecDeque<u8>,
    is_closed: bool,
    reader: Option<Waker>,
    to_host: Vec<u8>,
}

#[derive(Clone, Default)]
struct Stdio(Arc<Mutex<Pipes>>);

impl Stdio {
    fn change(&self, change: impl FnOnce(&mut Pipes)) {
        let mut pipes = self.0.lock().unwrap();
        change(&mut pipes);
        pipes.reader.take().into_iter().for_each(Waker::wake);
    }
}

impl Socket for Stdio {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let mut pipes = self.0.lock().unwrap();
        pipes.reader = Some(cx.waker().clone());
        if pipes.to_bridge.is_empty() && !pipes.is_closed {
            Poll::Pending
        } else {
            Poll::Ready(pipes.to_bridge.read(buffer))
        }
    }

    fn poll_write(&mut self, _: &mut Context<'_>, slices: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        self.0.lock().unwrap().to_host.extend(&*slices[0]);
        Poll::Ready(Ok(slices[0].len()))
    }

    fn shutdown(&mut self, _: &mut Context<'_>) {}

    fn is_quiet(&mut self) -> bool {
        true
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Work {
    name: u64,
    asks: bool,
    ms: u64,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Nothing {}

/// Its state is the names of the calls that have run.
fn router() -> Router<Mutex<Vec<u64>>> {
    let router = Router::with_state("test", "1", Mutex::new(Vec::new()));
    router.resource("a:b", "b", async |(), _| Ok("")).tool("work", "", async |Work { name, asks, ms }, cx| {
        if asks {
            cx.input("sure", Form::<Nothing>::new("Sure?"))?;
        }
        cx.state().lock().unwrap().push(name);
        cx.progress(Progress::new(1)).await;
        cx.log(Level::Error, name).await;
        cx.sleep(Duration::from_millis(ms)).await?;
        Ok(name)
    })
}

struct FickleHost<'a> {
    world: &'a Simulation,
    stdio: Stdio,
    last_id: u64,
    /// The requests that have had no answer, with their parameters.
    waiting: BTreeMap<u64, Value>,
    cancelled: BTreeSet<u64>,
    /// What it owes for the questions that it has been asked.
    replies: Vec<Value>,
    results_after_input: usize,
}

impl FickleHost<'_> {
    fn below(&self, bound: u64) -> u64 {
        self.world.random() % bound
    }

    fn say(&self, line: impl ToString) {
        self.stdio.change(|pipes| pipes.to_bridge.extend((line.to_string() + "\n").bytes()));
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        self.waiting.insert(self.last_id, params.clone());
        json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params })
    }

    fn any_request(&mut self, is_modern: bool) -> Value {
        let capabilities = json!({ "elicitation": {} });
        let (method, mut params) = match self.below(14) {
            0 => (
                "initialize",
                json!({ "protocolVersion": Version::ALL[self.below(5) as usize].as_str(), "capabilities": capabilities }),
            ),
            1 => (["ping", "server/discover", "tools/list", "unknown"][self.below(4) as usize], json!({})),
            2 => (
                ["resources/subscribe", "resources/unsubscribe", "resources/read"][self.below(3) as usize],
                json!({ "uri": "a:b" }),
            ),
            3 => ("subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } })),
            4 => ("logging/setLevel", json!({ "level": "debug" })),
            _ => {
                let arguments =
                    json!({ "name": self.last_id, "asks": self.below(2) == 0, "ms": self.below(3000) });
                (
                    "tools/call",
                    json!({ "name": "work", "arguments": arguments, "_meta": { "progressToken": 1 } }),
                )
            }
        };
        if is_modern {
            params["_meta"][meta::PROTOCOL_VERSION] = Version::NEWEST.as_str().into();
            params["_meta"][meta::CLIENT_CAPABILITIES] = capabilities;
            params["_meta"][meta::LOG_LEVEL] = "info".into();
        }
        self.request(method, params)
    }

    fn act(&mut self, is_modern: bool) {
        match self.below(12) {
            0 => {
                let id = self.last_id.saturating_sub(self.below(4));
                self.cancelled.insert(id);
                self.say(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } }));
            }
            1 => self
                .say(["{", "[]", "[7]", r#"{"jsonrpc":"2.0","id":"x","result":{}}"#][self.below(4) as usize]),
            2 => {
                let batch = [(); 3].map(|()| self.any_request(is_modern));
                self.say(json!(batch));
            }
            3..7 if !self.replies.is_empty() => {
                let chosen = self.below(self.replies.len() as u64) as usize;
                let reply = self.replies.swap_remove(chosen);
                let reply = if reply.get("id").is_some() { reply } else { self.request("tools/call", reply) };
                self.say(reply);
            }
            _ => {
                let request = self.any_request(is_modern);
                self.say(request);
            }
        }
    }

    fn listen(&mut self) {
        let text = String::from_utf8(std::mem::take(&mut self.stdio.0.lock().unwrap().to_host)).unwrap();
        for line in text.lines() {
            match line.parse().unwrap() {
                Value::Array(batch) => batch.iter().for_each(|message| self.hear(message)),
                message => self.hear(&message),
            }
        }
    }

    fn hear(&mut self, message: &Value) {
        assert_eq!(message["jsonrpc"], "2.0");
        let (Some(id), result, yes) =
            (message["id"].as_u64(), &message["result"], json!({ "action": "accept", "content": {} }))
        else {
            return;
        };
        if message.get("method").is_some() {
            return self.replies.push(json!({ "jsonrpc": "2.0", "id": id, "result": yes }));
        }
        let mut params = self.waiting.remove(&id).expect("no request is answered twice");
        if let Some(questions) = result["inputRequests"].as_object() {
            params["inputResponses"] = questions.keys().map(|key| (key.clone(), yes.clone())).collect();
            params["requestState"] = result["requestState"].clone();
            self.replies.push(params);
        } else if result["content"].is_array() && result["isError"] != true {
            assert_eq!(result["content"][0]["text"], params["arguments"]["name"].to_string());
            self.results_after_input += usize::from(params["arguments"]["asks"] == true);
        }
    }
}

/// Gives the number of calls that were completed after a question.
fn run(seed: u64) -> usize {
    let (world, router, stdio) = (Simulation::new(seed), router(), Stdio::default());
    let (generation, path) =
        [(Generation::Modern, "mcp"), (Generation::Legacy, "mcp"), (Generation::HttpSse, "sse")]
            [seed as usize % 3];
    world.service(router.clone(), &ServerConfig::new()).unwrap().listen(world.listen(80).unwrap());
    let mut conditions = Conditions::default();
    (conditions.max_delay, conditions.break_one_in) =
        (Duration::from_millis(50), [0, 10, 50][world.random() as usize % 3]);
    world.set_conditions(conditions);
    let client =
        world.client(Config::new(format!("http://localhost/{path}")).generation(generation)).unwrap();
    let (bridged, socket) = (client.clone(), Box::new(stdio.clone()));
    world.spawn(Box::pin(async move { bridged.bridge_lines(socket).await.unwrap() }));

    let (last_id, waiting, cancelled, replies, results_after_input) = Default::default();
    let mut host =
        FickleHost { world: &world, stdio, last_id, waiting, cancelled, replies, results_after_input };
    // Out of four. Most hosts keep to one era.
    let modern_share = [0, 2, 4][host.below(3) as usize];
    for _ in 0..60 {
        host.act(host.below(4) < modern_share);
        router.notify([Change::Tools, Change::resource("a:b")][host.below(2) as usize].clone());
        world.run(world.sleep(Duration::from_millis(host.below(2) * host.below(2000))));
        host.listen();
    }
    host.stdio.change(|pipes| pipes.is_closed = true);
    world.run(world.sleep(Duration::from_secs(60)));
    host.listen();

    host.waiting.retain(|id, _| !host.cancelled.contains(id));
    assert_eq!(host.waiting, BTreeMap::new(), "these have had no answer");
    let ran = router.state().lock().unwrap().clone();
    assert_eq!(ran.len(), BTreeSet::from_iter(&ran).len(), "a call has run twice");
    assert_eq!(client.entries(), 0);
    host.results_after_input
}

#[test]
fn each_request_is_answered_once_with_its_own_result_and_no_call_runs_twice() {
    let outcome =
        |seed| std::panic::catch_unwind(|| run(seed)).unwrap_or_else(|_| panic!("that was seed {seed}"));
    assert!((0..100).map(outcome).sum::<usize>() > 100);
}
