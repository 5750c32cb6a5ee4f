//! The server, with its one tool, through its restarts.

use std::sync::Arc;
use std::time::Duration;

use mcp_sansio::driver::Service;
use mcp_sansio::host::Host;
use mcp_sansio::model::Progress;
use mcp_sansio::protocol::Change;
use mcp_sansio::router::{Context, Form, HandlerError, Router};
use mcp_sansio::server::ServerConfig;
use mcp_sansio::server::oauth::ResourceServer;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::issuer::{self, Issuer};
use crate::ledger::{Finally, Ledger};
use crate::store::Flaky;

pub(crate) const PORT: u16 = 80;
pub(crate) const WATCHED: &str = "sim://watched";

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Work {
    pub id: u64,
    pub steps: u32,
    pub pause_ms: u64,
    /// How long each report and the answer are.
    pub size: usize,
    pub asks: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Word {
    word: String,
}

impl Work {
    /// Only the call's own caller knows all of this.
    pub(crate) fn answer(&self, principal: &str) -> String {
        format!("{} of {principal} {}", self.id, "é".repeat(self.size / 2))
    }
}

async fn work(work: Work, cx: Context<Ledger>) -> Result<String, HandlerError> {
    let (ledger, principal) = (cx.state(), &*cx.principal().ok_or("no principal")?.name);
    let question = format!("call {}", work.id);
    let word = work.asks.then(|| cx.input("word", Form::<Word>::new(&question))).transpose();
    let is_first = ledger.book().runs.insert((work.id, word.is_ok()));
    ledger.tell(|| format!("the tool runs for call {} by {}", work.id, cx.generation()));
    ledger.check(is_first, || format!("the tool has run twice for one round of call {}", work.id));
    if let Some(Word { word }) = word?.and_then(|answer| answer.accepted()) {
        ledger.count("a question is answered");
        ledger.check(word == format!("{question} of {principal}"), || {
            format!("call {} got the answer {word:?}", work.id)
        });
    }
    ledger.book().running_handlers += 1;
    let _running = Finally(|| ledger.book().running_handlers -= 1);
    for step in 1..=work.steps {
        cx.sleep(Duration::from_millis(work.pause_ms)).await?;
        cx.progress(Progress::new(step).saying(work.answer(principal))).await;
    }
    cx.sleep(Duration::from_millis(work.pause_ms)).await?;
    Ok(work.answer(principal))
}

pub(crate) struct Servers {
    ledger: Ledger,
    router: Router<Ledger>,
    config: ServerConfig,
    pub service: Service,
    /// The last is in use.
    pub stores: Vec<Arc<Flaky>>,
}

impl Servers {
    pub(crate) fn start(ledger: &Ledger, issuer: &Issuer) -> Self {
        let (router, issuer) =
            (Router::with_state("sim", "1", ledger.clone()).tool("work", "Works", work), issuer.clone());
        let oauth = ResourceServer::new("http://localhost/mcp", issuer::URL).opaque();
        let mut config = ServerConfig::new().oauth(oauth).state_key([7; 32]).authenticate(move |head| {
            let verdict = issuer.principal(&head.headers);
            async move { verdict }
        });
        config.limits.session_life = Duration::from_secs(ledger.pick(&[2, 10, 3600]));
        config.limits.log_life = Duration::from_secs(ledger.pick(&[2, 300, 300]));
        config.limits.max_session_log = ledger.pick(&[4 << 10, 4 << 20, 4 << 20]);
        let store = Flaky::new(ledger, config.limits);
        config.store = Some(store.clone());
        let service = Self::serve(ledger, &router, &config);
        Self { ledger: ledger.clone(), router, config, service, stores: vec![store] }
    }

    fn serve(ledger: &Ledger, router: &Router<Ledger>, config: &ServerConfig) -> Service {
        let service = ledger.world.service(router.clone(), config).unwrap();
        service.listen(ledger.world.listen(PORT).unwrap());
        service
    }

    pub(crate) fn store(&self) -> &Flaky {
        self.stores.last().unwrap()
    }

    /// With or without a word, with or without its sessions, and perhaps as a server of another age.
    pub(crate) async fn restart(&mut self) {
        let ledger = &self.ledger;
        ledger.count("a server restarts");
        self.service.shutdown(Duration::from_secs(ledger.pick(&[0, 0, 2]))).await;
        ledger.world.sleep(Duration::from_millis(1 + ledger.pick(&[0, 100, 3000]))).await;
        if ledger.one_in(2) {
            self.stores.push(Flaky::new(ledger, self.config.limits));
            self.config.store = self.stores.last().map(|store| store.clone() as _);
        }
        let is_old = ledger.one_in(2);
        ledger.book().is_old = is_old;
        self.service = Self::serve(ledger, &self.router, &self.config);
    }

    pub(crate) fn announce(&self) {
        self.ledger.count("a resource changes");
        self.ledger.book().last_change = self.ledger.world.elapsed();
        self.router.notify(Change::resource(WATCHED));
    }
}
