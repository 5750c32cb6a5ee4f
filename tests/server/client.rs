//! A client of any generation, so that one test can run over all of them.

use mcp_sansio::protocol::Generation::{self, HttpSse, Legacy, Modern};
use serde_json::Value;

use crate::request::*;
use crate::rig::{Reply, Rig};

pub(crate) const WITH_SESSIONS: [Generation; 2] = [Legacy, HttpSse];
pub(crate) const GENERATIONS: [Generation; 3] = [Modern, Legacy, HttpSse];

pub(crate) struct Client<'a> {
    rig: &'a Rig,
    generation: Generation,
    /// What each of its requests starts from.
    base: Request,
    /// The stream of an HTTP+SSE session.
    pub channel: Option<Reply<'a>>,
}

impl Rig {
    pub(crate) fn client(&self, generation: Generation) -> Client<'_> {
        self.client_as(generation, NOVEMBER, |request| request)
    }

    pub(crate) fn client_as(
        &self,
        generation: Generation,
        version: &str,
        dress: impl FnOnce(Request) -> Request,
    ) -> Client<'_> {
        let (mut base, mut channel) = (dress(Request::post("")), None);
        if generation == HttpSse {
            let stream = self.send(Request { verb: "GET", target: "/sse".into(), ..base.clone() });
            (base.target, channel) = (format!("/sse{}", stream.fields("data")[0]), Some(stream));
        }
        if generation != Modern {
            let welcome = self.send(base.clone().body(hello(version)));
            assert_eq!(channel.unwrap_or(welcome).story(), ["#0"]);
            if generation == Legacy {
                base = base.with(SESSION, &welcome.header(SESSION));
            }
        }
        Client { rig: self, generation, base, channel }
    }
}

impl<'a> Client<'a> {
    pub(crate) fn request(&self, message: Value) -> Request {
        if self.generation != Modern {
            return self.base.clone().body(message);
        }
        let mut request = Request { peer: self.base.peer, ..Request::modern(message) };
        request.headers.extend(self.base.headers.clone());
        request
    }

    pub(crate) fn post(&self, message: Value) -> Reply<'a> {
        self.rig.send(self.request(message))
    }

    pub(crate) fn bodiless(&self, verb: &'static str) -> Request {
        Request { verb, body: None, ..self.base.clone() }
    }

    pub(crate) fn get(&self) -> Reply<'a> {
        self.rig.send(self.bodiless("GET"))
    }

    pub(crate) fn resume(&self, cursor: &str) -> Reply<'a> {
        self.rig.send(self.bodiless("GET").with("last-event-id", cursor))
    }

    /// The stream on which it hears of changes.
    pub(crate) fn listen(&self) -> Reply<'a> {
        match self.generation {
            Modern => {
                let mut request = listen();
                request.headers.extend(self.base.headers.clone());
                self.rig.send(request)
            }
            Legacy => self.get(),
            HttpSse => self.channel.unwrap(),
        }
    }

    /// Ends its session, in the way of its transport.
    pub(crate) fn leave(&self) {
        match self.channel {
            Some(channel) => _ = channel.disconnect(),
            None => assert_eq!(self.rig.send(self.bodiless("DELETE")).status(), 204),
        }
    }

    pub(crate) fn has_session(&self) -> bool {
        self.post(cancel("nothing")).status() == 202
    }

    /// Where the answers to `post` arrive.
    pub(crate) fn reader(&self, post: Reply<'a>) -> Reply<'a> {
        self.channel.unwrap_or(post)
    }

    /// The story there, without the handshake.
    pub(crate) fn heard(&self, post: Reply<'a>) -> Vec<String> {
        self.reader(post).story().split_off(self.channel.is_some().into())
    }

    /// The status of a POST whose calls are accepted.
    pub(crate) fn accepted(&self) -> u16 {
        if self.generation == HttpSse { 202 } else { 200 }
    }
}
