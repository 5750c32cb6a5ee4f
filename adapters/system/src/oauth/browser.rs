use std::future::poll_fn;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::task::{Poll, Waker};
use std::time::Duration;
use std::{fmt, thread};

use mcp_sansio::client::oauth::{Redirect, SignIn};
use mcp_sansio::host::BoxFuture;

const PATH: &str = "/callback";

type Open = dyn Fn(&str) -> io::Result<()> + Send + Sync;

/// Signs a person in with their web browser, which comes back to `http://127.0.0.1:PORT/callback` (RFC 8252).
#[derive(Clone)]
#[must_use]
pub struct Browser {
    open: Arc<Open>,
    port: Option<u16>,
}

impl Default for Browser {
    fn default() -> Self {
        Self::with(Self::open)
    }
}

impl Browser {
    /// Opens the system's browser.
    pub fn new() -> Self {
        Self::default()
    }

    /// Has `open` take the person to the URL, for instance by printing it. It may block.
    pub fn with(open: impl Fn(&str) -> io::Result<()> + Send + Sync + 'static) -> Self {
        Self { open: Arc::new(open), port: None }
    }

    /// Listens on this port, for a client that is registered with one. By default any free port does.
    pub fn port(self, port: u16) -> Self {
        Self { port: Some(port), ..self }
    }

    /// Opens a URL in the system's browser.
    pub fn open(url: &str) -> io::Result<()> {
        webbrowser::open(url)
    }
}

impl fmt::Debug for Browser {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Browser").field("port", &self.port).finish_non_exhaustive()
    }
}

impl SignIn for Browser {
    fn prepare(&self, earlier: Option<&str>) -> io::Result<Box<dyn Redirect>> {
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let earlier = earlier.and_then(|uri| uri.parse::<mcp_sansio::http::Uri>().ok()?.port_u16());
        let listener = self.port.map_or_else(|| bind(earlier.unwrap_or(0)).or_else(|_| bind(0)), bind)?;
        listener.set_nonblocking(true)?;
        let uri = format!("http://{}{PATH}", listener.local_addr()?);
        Ok(Box::new(Loopback { listener, uri, open: Arc::clone(&self.open) }))
    }
}

struct Loopback {
    listener: TcpListener,
    uri: String,
    open: Arc<Open>,
}

/// Only the future holds this strongly, so the port is free for the next sign-in as soon as that has ended.
struct Waiting {
    listener: TcpListener,
    outcome: Mutex<(Option<io::Result<String>>, Option<Waker>)>,
}

fn report(waiting: &Weak<Waiting>, result: io::Result<String>) {
    let waker = waiting.upgrade().and_then(|waiting| {
        let mut outcome = waiting.outcome.lock().unwrap_or_else(PoisonError::into_inner);
        outcome.0.get_or_insert(result);
        outcome.1.take()
    });
    waker.into_iter().for_each(Waker::wake);
}

impl Redirect for Loopback {
    fn uri(&self) -> String {
        self.uri.clone()
    }

    fn follow(self: Box<Self>, url: String) -> BoxFuture<io::Result<String>> {
        let Self { listener, open, .. } = *self;
        let waiting = Arc::new(Waiting { listener, outcome: Mutex::default() });
        let state =
            url.split(['?', '&']).rfind(|pair| pair.starts_with("state=")).unwrap_or_default().to_owned();
        let (for_listener, for_opener) = (Arc::downgrade(&waiting), Arc::downgrade(&waiting));
        let started = crate::spawn(move || listen(&state, &for_listener)).and_then(|_| {
            crate::spawn(move || open(&url).unwrap_or_else(|error| report(&for_opener, Err(error))))
        });
        Box::pin(async move {
            started?;
            poll_fn(|cx| {
                let mut outcome = waiting.outcome.lock().unwrap_or_else(PoisonError::into_inner);
                outcome.1 = Some(cx.waker().clone());
                outcome.0.take().map_or(Poll::Pending, Poll::Ready)
            })
            .await
        })
    }
}

/// Browsers open connections that they never use, so each has a thread.
fn listen(state: &str, waiting: &Weak<Waiting>) {
    while let Some(accepted) = waiting.upgrade().map(|waiting| waiting.listener.accept()) {
        if let Ok((stream, _)) = accepted {
            let (state, waiting) = (state.to_owned(), waiting.clone());
            drop(crate::spawn(move || {
                answer(&stream, &state).into_iter().for_each(|query| report(&waiting, Ok(query)))
            }));
        }
        thread::sleep(Duration::from_millis(10));
    }
}

/// Any page can send a request here, so only one with this sign-in's state ends it.
fn answer(mut stream: &TcpStream, state: &str) -> Option<String> {
    stream
        .set_nonblocking(false)
        .and_then(|()| stream.set_read_timeout(Some(Duration::from_secs(10))))
        .ok()?;
    let mut lines = BufReader::new(stream.take(64 << 10)).lines().map_while(Result::ok);
    let request = lines.next()?;
    // Closing with the rest of the head unread would reset the connection.
    lines.take_while(|line| !line.is_empty()).for_each(drop);
    let query = request
        .strip_prefix("GET ")
        .and_then(|rest| rest.split(' ').next()?.strip_prefix(PATH)?.strip_prefix('?'));
    let query = query.filter(|query| query.split('&').any(|pair| pair == state));
    let (status, text) = match query {
        Some(_) => ("200 OK", "You can close this page, and go back to the program.\n"),
        None => ("404 Not Found", "This is not the sign-in that is being waited for.\n"),
    };
    let head = format!(
        "HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncache-control: no-store\r\nconnection: close\r\n"
    );
    let _ = write!(stream, "{head}content-length: {}\r\n\r\n{text}", text.len());
    query.map(Into::into)
}
