//! One client and its user, who calls, cancels, answers, signs in and watches, and checks all that comes back.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use mcp_sansio::client::oauth::{ClientId, OAuth, Redirect, SignIn};
use mcp_sansio::client::{Config, Error, ErrorKind, Outcome};
use mcp_sansio::driver::{Cancel, Client, Options, Update};
use mcp_sansio::host::BoxFuture;
use mcp_sansio::json;
use mcp_sansio::model::ElicitResult;
use mcp_sansio::protocol::{Change, Generation};

use crate::front::Front;
use crate::ledger::{Finally, Ledger};
use crate::servers::{WATCHED, Work};

/// Whoever is asked by a client. While they think, and until then, its calls' clocks stand still.
#[derive(Clone)]
struct Person {
    ledger: Ledger,
    name: String,
    /// How many questions they are busy with, and when they last were.
    busy: Arc<Mutex<(usize, Duration)>>,
}

impl Person {
    async fn think(&self) {
        self.busy.lock().unwrap().0 += 1;
        let _done = Finally(|| {
            let mut busy = self.busy.lock().unwrap();
            *busy = (busy.0 - 1, self.ledger.world.elapsed());
        });
        self.ledger.pause(self.ledger.pick(&[0, 500, 15_000])).await;
    }

    fn last_busy(&self) -> Duration {
        let (count, last) = *self.busy.lock().unwrap();
        if count > 0 { self.ledger.world.elapsed() } else { last }
    }
}

impl SignIn for Person {
    fn prepare(&self, _: Option<&str>) -> io::Result<Box<dyn Redirect>> {
        self.busy.lock().unwrap().1 = self.ledger.world.elapsed();
        Ok(Box::new(self.clone()))
    }
}

impl Redirect for Person {
    fn uri(&self) -> String {
        "http://127.0.0.1/callback".into()
    }

    fn follow(self: Box<Self>, url: String) -> BoxFuture<io::Result<String>> {
        Box::pin(async move {
            self.think().await;
            Ok(format!(
                "code={}&{}",
                self.name,
                url.split('&').find(|pair| pair.starts_with("state=")).unwrap()
            ))
        })
    }
}

#[derive(Clone)]
pub(crate) struct Caller {
    pub client: Client,
    person: Person,
    generation: Arc<Mutex<Option<Generation>>>,
    /// When its subscription, if it has one, last heard anything or was first in place.
    pub watch: Arc<Mutex<Option<Duration>>>,
}

impl Caller {
    pub(crate) fn new(ledger: &Ledger, name: String) -> Self {
        let person = Person { ledger: ledger.clone(), name, busy: Arc::default() };
        let config = match ledger.below(4) {
            0 => Config::new("http://localhost/sse"),
            1 => Config::new("http://localhost/mcp").generation(Generation::Legacy),
            _ => Config::new("http://localhost/mcp"),
        };
        let config = match ledger.one_in(2) {
            true => config.oauth(OAuth::sign_in(person.clone()).client(ClientId::new("sim"))),
            false => config.header("authorization", format!("Bearer fixed-{}", person.name)),
        };
        let asked = person.clone();
        let config = config.timeout(Duration::from_secs(ledger.pick(&[8, 20]))).on_form(move |form| {
            let person = asked.clone();
            async move {
                person.think().await;
                Ok(ElicitResult::accept(json!({ "word": format!("{} of {}", form.message, person.name) })))
            }
        });
        let client = ledger.world.client_over(config, Front::new(ledger, &person.name)).unwrap();
        Self { client, person, generation: Arc::default(), watch: Arc::default() }
    }

    /// A call that may be cancelled or dropped at any moment.
    pub(crate) async fn call_fickly(self, work: Work) {
        let (ledger, cancel) = (&self.person.ledger, Cancel::new());
        let timeout = Duration::from_millis(ledger.pick(&[300, 3_000, 10_000, 10_000]));
        let mut calling = pin!(self.call(work, timeout, Options::new().cancel_by(&cancel)));
        let mut patience = pin!(ledger.pause(ledger.pick(&[20, 2_000, 10_000])));
        let is_fickle = ledger.one_in(5);
        let has_ended = poll_fn(|cx| match calling.as_mut().poll(cx) {
            Poll::Pending if is_fickle => patience.as_mut().poll(cx).map(|()| false),
            polled => polled.map(|_| true),
        });
        if has_ended.await {
            return;
        }
        if ledger.one_in(2) {
            ledger.count("a call is dropped");
        } else {
            cancel.cancel();
            let at = ledger.world.elapsed();
            drop(calling.await);
            ledger.check(ledger.world.elapsed() == at, || {
                format!("call {} outlasts its cancellation", work.id)
            });
        }
    }

    pub(crate) async fn call(&self, work: Work, timeout: Duration, options: Options) -> Result<(), Error> {
        let (Person { ledger, name, .. }, id) = (&self.person, work.id);
        ledger.tell(|| format!("{name} calls {work:?} with {timeout:?}"));
        ledger.book().open_calls.insert(id);
        let _open = Finally(|| ledger.book().open_calls.retain(|&open| open != id));
        let heard = Arc::new(Mutex::new((0, ledger.world.elapsed())));
        let options = options.timeout(timeout).on_progress({
            let (ledger, heard, expected) = (ledger.clone(), Arc::clone(&heard), work.answer(name));
            move |report| {
                let mut heard = heard.lock().unwrap();
                *heard = (heard.0 + 1, ledger.world.elapsed());
                ledger.check(report.progress == f64::from(heard.0), || {
                    format!("call {id} has a gap or a repeat at report {}", heard.0)
                });
                ledger.check(report.message.as_ref() == Some(&expected), || {
                    format!("call {id} got another's progress")
                });
            }
        });
        let ended = self.client.with(options).call_tool("work", work).await;
        ledger.tell(|| format!("call {id} ends: {:?}", ended.as_ref().map(drop)));
        let (reports, last_heard) = *heard.lock().unwrap();
        let deadline = last_heard.max(self.person.last_busy()) + timeout;
        ledger.check(ledger.world.elapsed() <= deadline, || {
            format!("call {id} outlasts its deadline of {deadline:?}")
        });
        let error = match ended {
            Ok(result) => {
                ledger.count("a call succeeds");
                ledger.check(result.text() == Some(&work.answer(name)), || {
                    format!("call {id} got the answer {:.100?}", result.text())
                });
                ledger.check(reports == work.steps, || {
                    format!("call {id} has a gap at its end, after report {reports}")
                });
                return Ok(());
            }
            Err(error) => error,
        };
        match error.kind() {
            ErrorKind::Timeout(_) => ledger.count("a call times out"),
            ErrorKind::Cancelled => ledger.count("a call is cancelled"),
            _ => {}
        }
        if error.outcome() == Outcome::NotRun {
            ledger.count("a call fails, and has not run");
            ledger.book().said_not_run.push(id);
        } else {
            ledger.count("a call fails, and may have run");
        }
        Err(error)
    }

    pub(crate) async fn note_generation(&self) {
        if let Ok(server) = self.client.server().await
            && self
                .generation
                .lock()
                .unwrap()
                .replace(server.generation)
                .is_some_and(|before| before != server.generation)
        {
            self.person.ledger.count("a client changes its generation");
        }
    }

    pub(crate) async fn watch(self) {
        let ledger = &self.person.ledger;
        let Ok(mut subscription) = self.client.subscribe([Change::resource(WATCHED)]).await else { return };
        *self.watch.lock().unwrap() = Some(ledger.world.elapsed());
        while let Some(Ok(update)) = subscription.next().await {
            ledger.tell(|| format!("{} hears {update:?}", self.person.name));
            if update == Update::Missed {
                ledger.count("a subscription is told that it may have missed something");
            }
            *self.watch.lock().unwrap() = Some(ledger.world.elapsed());
        }
        *self.watch.lock().unwrap() = None;
    }
}
