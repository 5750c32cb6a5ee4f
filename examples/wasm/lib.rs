//! The client machine, exported to JavaScript. `client.mjs` runs it on `fetch`.
#![cfg(target_family = "wasm")]

use std::time::Duration;

use mcp_sansio::client::{CallId, CallOptions, Client, Config, Event, Output, TransportError};
use mcp_sansio::http::Response;
use mcp_sansio::json;
use mcp_sansio::jsonrpc::Json;
use mcp_sansio::time::{Instant, Now};
use wasm_bindgen::prelude::{JsError, wasm_bindgen};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = performance, js_name = now)]
    fn monotonic_millis() -> f64;
    #[wasm_bindgen(js_namespace = Date, js_name = now)]
    fn wall_millis() -> f64;
}

fn now() -> Now {
    let duration = |millis| Duration::from_secs_f64(millis / 1e3);
    Now { monotonic: Instant::ORIGIN + duration(monotonic_millis()), wall: duration(wall_millis()) }
}

/// A [`Client`] whose ids are numbers and whose outputs are JSON.
#[wasm_bindgen]
#[derive(Debug)]
pub struct Machine(Client);

#[wasm_bindgen]
impl Machine {
    /// `seed` is 32 random bytes.
    #[wasm_bindgen(constructor)]
    pub fn new(url: String, seed: &[u8]) -> Result<Self, JsError> {
        Ok(Self(Client::new(Config::new(url), seed.try_into()?, |_| None)?))
    }

    /// Starts a call that asks for progress, and gives its id.
    pub fn request(&mut self, method: String, params: &str) -> Result<u64, JsError> {
        let params = params.parse::<Json>()?.try_into()?;
        Ok(self.0.request(method, params, CallOptions::default().with_progress(), now()).into())
    }

    /// Ends a call, and lets the server know.
    pub fn cancel(&mut self, call: u64) {
        self.0.cancel(call.into(), now());
    }

    /// Ends every call and the session.
    pub fn close(&mut self) {
        self.0.close(now());
    }

    /// Reports the head of a response. `headers` holds names and values by turns.
    pub fn head(&mut self, exchange: u64, status: u16, headers: Vec<String>) -> Result<(), JsError> {
        let response = Response::builder().status(status);
        let response = headers.chunks_exact(2).fold(response, |head, pair| head.header(&pair[0], &pair[1]));
        self.0.handle_head(exchange.into(), response.body(())?.into_parts().0, now());
        Ok(())
    }

    /// Reports some of its body.
    pub fn body(&mut self, exchange: u64, chunk: Vec<u8>) {
        self.0.handle_body(exchange.into(), chunk.into(), now());
    }

    /// Reports its end, or a failure. `fetch` does not say whether a failed request has left, so it may have.
    pub fn end(&mut self, exchange: u64, failure: Option<String>) {
        self.0.handle_end(exchange.into(), failure.map(TransportError::broken).map_or(Ok(()), Err), now());
    }

    /// Does whatever is due.
    pub fn timeout(&mut self) {
        self.0.handle_timeout(now());
    }

    /// The milliseconds until [`Self::timeout`] must be called.
    pub fn wait(&self) -> Option<f64> {
        self.0.deadline().map(|at| (at - now().monotonic).as_secs_f64() * 1e3)
    }

    /// Takes the next output.
    pub fn poll(&mut self) -> Option<String> {
        let output = match self.0.poll()? {
            Output::Send { exchange, request, .. } => {
                // `fetch` does not say when a request has been written either.
                self.0.handle_sent(exchange, now());
                let (head, body) = request.into_parts();
                let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
                let headers =
                    head.headers.iter().map(|(name, value)| (name.as_str(), text(value.as_bytes())));
                json!({
                    "kind": "send",
                    "id": u64::from(exchange),
                    "url": head.uri.to_string(),
                    "method": head.method.as_str(),
                    "headers": headers.collect::<Vec<_>>(),
                    "body": text(&body.into_bytes()),
                })
            }
            Output::Abort { exchange, .. } => json!({ "kind": "abort", "id": u64::from(exchange) }),
            Output::Event(Event::Ready(server)) => {
                json!({ "kind": "ready", "generation": format!("{:?}", server.generation) })
            }
            Output::Event(Event::Progress { call, progress }) => {
                return Some(news("progress", call, &Json::encode(&progress).unwrap_or_default()));
            }
            Output::Event(Event::Done { call, result: Ok(result) }) => {
                return Some(news("result", call, result.as_json()));
            }
            Output::Event(Event::Done { call, result: Err(error) }) => {
                json!({ "kind": "error", "id": u64::from(call), "message": error.to_string() })
            }
            Output::Event(Event::Closed) => json!({ "kind": "closed" }),
            _ => json!({ "kind": "other" }),
        };
        Some(output.to_string())
    }
}

/// `json!` would decode the payload, and panic at what only JavaScript can hold, such as half of an emoji.
fn news(kind: &str, call: CallId, payload: &Json) -> String {
    format!(r#"{{"kind":"{kind}","id":{},"{kind}":{payload}}}"#, u64::from(call))
}
