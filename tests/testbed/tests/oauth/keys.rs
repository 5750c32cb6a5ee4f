//! When the server's machine fetches the issuer's keys, on a fake clock.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use mcp_sansio::http::{Request, Response};
use mcp_sansio::server::oauth::KeyFetch;
use mcp_sansio::server::{Output, ResponsePart, Server};
use mcp_sansio_blocking::{Now, ResourceServer, ServerConfig};
use serde_json::json;

use crate::support::issuer::{Issuer, Key};
use crate::support::rig::SERVER;
use crate::support::site::router;

struct Rig {
    server: Server,
    issuer: Issuer,
    now: Now,
    fetches: usize,
}

fn token(key: &Key) -> String {
    key.sign(&json!({ "iss": "https://login.test", "aud": SERVER, "sub": "ana", "exp": 10_000 }))
}

impl Rig {
    fn new() -> (Self, String) {
        let issuer = Issuer::new("https://login.test");
        let config = ServerConfig::new().oauth(ResourceServer::new(SERVER, issuer.url()));
        let (server, token) =
            (Server::new(&config, Arc::new(router()), [7; 32]).unwrap(), token(&issuer.state().keys[0]));
        (Self { server, issuer, now: Now::default(), fetches: 0 }, token)
    }

    /// Lets time pass, and sends three requests at once. Gives the status of all, which is 200 if they get in.
    fn after(&mut self, seconds: u64, token: &str) -> u16 {
        self.now = self.now + Duration::from_secs(seconds);
        let (mut fetches, cx) = (Vec::new(), &mut Context::from_waker(Waker::noop()));
        let exchanges = [(); 3].map(|()| {
            let request =
                Request::post("/mcp").header("host", "mcp.test").header("content-type", "application/json");
            let head = request.header("authorization", format!("Bearer {token}")).body(()).unwrap();
            let (mut exchange, mut wait) = (self.server.exchange(head.into_parts().0, None, self.now), None);
            while let Some(output) = exchange.poll() {
                match output {
                    Output::FetchKeys(fetch) => fetches.push(fetch),
                    Output::AwaitKeys(keys) => wait = Some(keys),
                    other => panic!("{other:?}"),
                }
            }
            (exchange, wait)
        });
        fetches.into_iter().for_each(|fetch| self.fetch(*fetch));
        let statuses = exchanges.map(|(mut exchange, wait)| {
            if let Some(wait) = wait {
                assert!(pin!(wait).poll(cx).is_ready());
                exchange.handle_keys(self.now);
            }
            match exchange.poll_response() {
                Some(ResponsePart::Whole(response)) => response.status().as_u16(),
                _ if exchange.wants_body() => 200,
                _ => panic!("it is stuck"),
            }
        });
        assert_eq!(statuses, [statuses[0]; 3]);
        statuses[0]
    }

    fn fetch(&mut self, mut fetch: KeyFetch) {
        self.fetches += 1;
        while let Some(request) = fetch.request() {
            let (status, body) = self.issuer.state().answer(request.uri().path(), None, &[]);
            let response = Response::builder().status(status).body(body.to_string().into());
            fetch.handle_response(Ok(response.unwrap()), self.now);
        }
    }
}

#[test]
fn one_fetch_serves_all_who_wait_and_a_cached_token_still_expires() {
    let (mut rig, token) = Rig::new();
    assert_eq!((rig.after(0, &token), rig.after(299, &token), rig.fetches), (200, 200, 1));
    assert_eq!([rig.after(9_700, &token), rig.after(1, &token)], [200, 401]);
}

#[test]
fn unknown_keys_cause_one_fetch_in_ten_seconds() {
    let (mut rig, good) = Rig::new();
    assert_eq!(rig.after(0, &good), 200);
    for index in 0..30 {
        assert_eq!(rig.after(1, &token(&Key::new(&index.to_string()))), 401);
    }
    assert_eq!(rig.fetches, 4);
}

#[test]
fn a_new_key_works_at_once_and_a_withdrawn_one_takes_its_tokens_with_it() {
    let ((mut rig, old), next) = (Rig::new(), Key::new("second"));
    let new = token(&next);
    assert_eq!(rig.after(0, &old), 200);
    rig.issuer.state().keys.push(next);
    assert_eq!([rig.after(0, &new), rig.after(0, &old)], [200, 200]);
    rig.issuer.state().keys.remove(0);
    assert_eq!([rig.after(300, &new), rig.after(0, &old)], [200, 401]);
}

#[test]
fn an_outage_is_503_without_keys_and_costs_no_key_that_there_is() {
    let (mut rig, good) = Rig::new();
    rig.issuer.state().is_down = true;
    assert_eq!((rig.after(0, &good), rig.after(1, &good), rig.fetches), (503, 503, 1));
    rig.issuer.state().is_down = false;
    assert_eq!(rig.after(1, &good), 200);
    rig.issuer.state().is_down = true;
    assert_eq!([rig.after(1000, &good), rig.after(1000, &good)], [200, 200]);
    assert_eq!(rig.after(0, &token(&Key::new("second"))), 503);
}

#[test]
fn the_last_key_can_be_withdrawn_too() {
    let (mut rig, token) = Rig::new();
    assert_eq!(rig.after(0, &token), 200);
    rig.issuer.state().keys.clear();
    assert_eq!([rig.after(300, &token), rig.after(0, &token)], [200, 401]);
}
