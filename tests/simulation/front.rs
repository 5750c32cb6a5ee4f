//! Stands between one client and the network: watches its sessions, and plays an old server's part.

use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use mcp_sansio::buffer::Body;
use mcp_sansio::bytes::Bytes;
use mcp_sansio::driver::{Part, Transfer, Transport};
use mcp_sansio::http::{Method, Request};

use crate::ledger::Ledger;

pub(crate) struct Front {
    ledger: Ledger,
    name: String,
    network: Arc<dyn Transport>,
    /// The session that has served a call, until the client has ended it or heard that it is gone.
    session: Mutex<Option<String>>,
    gone: Mutex<Vec<String>>,
}

impl Front {
    pub(crate) fn new(ledger: &Ledger, name: &str) -> Arc<Self> {
        let (session, gone) = Default::default();
        Arc::new(Self {
            ledger: ledger.clone(),
            name: name.to_owned(),
            network: ledger.world.transport(),
            session,
            gone,
        })
    }

    fn forget(&self, session: String) {
        self.session.lock().unwrap().take_if(|known| *known == session);
        self.gone.lock().unwrap().push(session);
    }
}

impl Transport for Front {
    fn send(self: Arc<Self>, mut request: Request<Body>) -> Box<dyn Transfer> {
        let (ledger, body) = (&self.ledger, request.body().clone().into_bytes());
        let (text, headers) = (String::from_utf8_lossy(&body), request.headers());
        let session = headers.get("mcp-session-id").map(|id| id.to_str().unwrap().to_owned());
        let label =
            format!("{} {} {} {session:.6?} {text:.130}", self.name, request.method(), request.uri().path());
        ledger.tell(|| format!("--> {label} {:?}", headers.get("last-event-id")));
        match session.clone() {
            Some(session) if request.method() == Method::DELETE => self.forget(session),
            Some(session) if text.contains("tools/call") && !self.gone.lock().unwrap().contains(&session) => {
                ledger.book().sessions.insert(self.name.clone(), session.clone());
                *self.session.lock().unwrap() = Some(session);
            }
            None if text.contains("server/discover") || text.contains(r#""initialize""#) => {
                let live = self.session.lock().unwrap().take();
                ledger.check(live.is_none(), || {
                    format!("{} gives up a session that nobody has said is gone", self.name)
                });
            }
            _ => {}
        }
        let is_resuming = headers.contains_key("last-event-id");
        // An old server makes nothing of a modern request, not even its id.
        if headers.contains_key("mcp-method") && ledger.book().is_old {
            *request.body_mut() = Bytes::from_static(b"{}").into();
        }
        Box::new(Watched {
            inner: Arc::clone(&self.network).send(request),
            front: self,
            label,
            session,
            is_resuming,
        })
    }

    fn close(&self) {
        self.network.close();
    }
}

struct Watched {
    front: Arc<Front>,
    inner: Box<dyn Transfer>,
    label: String,
    session: Option<String>,
    is_resuming: bool,
}

impl Transfer for Watched {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Part> {
        let (part, ledger) = (ready!(self.inner.poll_next(cx)), &self.front.ledger);
        match &part {
            Part::Head(head) => {
                ledger.tell(|| format!("<-- {} for {}", head.status, self.label));
                if let Some(session) = self.session.take_if(|_| head.status == 404) {
                    ledger.count("a session is lost");
                    self.front.forget(session);
                } else if head.status == 200 && self.is_resuming {
                    ledger.count("a stream is resumed");
                }
            }
            Part::End(end) => ledger.tell(|| format!("<-- end {end:?} for {}", self.label)),
            _ => {}
        }
        Poll::Ready(part)
    }
}

/// Uses someone else's session, with credentials of its own.
pub(crate) async fn intrude(ledger: Ledger) {
    let Some(session) = ledger.book().sessions.values().next().cloned() else { return };
    let request = Request::post("http://localhost/mcp").header("content-type", "application/json");
    let request = request.header("authorization", "Bearer fixed-mallory").header("mcp-session-id", session);
    let network = ledger.world.transport();
    let mut transfer = Arc::clone(&network).send(
        request.body(Bytes::from_static(br#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#).into()).unwrap(),
    );
    loop {
        match poll_fn(|cx| transfer.poll_next(cx)).await {
            Part::Sent => {}
            Part::Head(head) if head.status == 404 => break ledger.count("an intruder is turned away"),
            Part::Head(head) => {
                break ledger
                    .check(!head.status.is_success(), || "a session serves another principal".into());
            }
            _ => break,
        }
    }
    network.close();
}
