//! An authorization server whose tokens are short-lived, and whose refresh tokens work once.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::io::IoSlice;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcp_sansio::bytes::Bytes;
use mcp_sansio::host::{Host, Listener, Socket};
use mcp_sansio::http::{HeaderMap, request};
use mcp_sansio::http1::{Decoder, MAX_HEAD, Part};
use mcp_sansio::json;
use mcp_sansio::server::{AuthError, Principal};

use crate::ledger::Ledger;

pub(crate) const URL: &str = "http://localhost:81";

#[derive(Clone)]
pub(crate) struct Issuer {
    ledger: Ledger,
    /// In seconds.
    pub life: Arc<AtomicU64>,
    /// The principal behind each token that can still be used.
    tokens: Arc<Mutex<BTreeMap<String, Principal>>>,
}

impl Issuer {
    pub(crate) fn new(ledger: &Ledger) -> Self {
        Self {
            ledger: ledger.clone(),
            life: Arc::new(ledger.pick(&[4, 20, 3600]).into()),
            tokens: Arc::default(),
        }
    }

    /// A token that starts with `fixed-` names its principal, and never expires.
    pub(crate) fn principal(&self, headers: &HeaderMap) -> Result<Principal, AuthError> {
        let token =
            headers.get("authorization").and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        let known = token.and_then(|token| {
            token
                .strip_prefix("fixed-")
                .map(Principal::new)
                .or_else(|| self.tokens.lock().unwrap().get(token).cloned())
        });
        known.ok_or(AuthError::Denied)
    }

    pub(crate) async fn serve(self, mut listener: impl Listener) {
        while let Ok((socket, _)) = poll_fn(|cx| listener.poll_accept(cx)).await {
            let issuer = self.clone();
            self.ledger.spawn(async |_| issuer.converse(socket).await.unwrap_or_default());
        }
    }

    async fn converse(self, mut socket: Box<dyn Socket>) -> Option<()> {
        let (mut decoder, mut input, mut body) =
            (Decoder::<request::Parts>::new(MAX_HEAD), Bytes::new(), Vec::new());
        loop {
            match decoder.decode(&mut input).ok()? {
                Some(Part::Head(_)) => {}
                Some(Part::Body(chunk)) => body.extend(chunk),
                Some(Part::End) => break,
                None => {
                    let mut buffer = [0; 512];
                    let count = poll_fn(|cx| socket.poll_read(cx, &mut buffer))
                        .await
                        .ok()
                        .filter(|&count| count > 0)?;
                    input = Bytes::copy_from_slice(&buffer[..count]);
                }
            }
        }
        let (status, body) = self.answer(str::from_utf8(&body).unwrap());
        let text = format!(
            "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut rest = text.as_bytes();
        while !rest.is_empty() {
            rest = &rest[poll_fn(|cx| socket.poll_write(cx, &[IoSlice::new(rest)])).await.ok()?..];
        }
        Some(())
    }

    /// A code is the name of whoever signed in.
    fn answer(&self, form: &str) -> (u16, String) {
        let field = |name: &str| form.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        let mut tokens = self.tokens.lock().unwrap();
        let principal = match (field("code"), field("refresh_token")) {
            (Some(name), _) => Some(Principal::new(name)),
            (_, Some(token)) => tokens.remove(token).inspect(|_| self.ledger.count("a token is refreshed")),
            _ => {
                let (page, token) = (format!("{URL}/authorize"), format!("{URL}/token"));
                let metadata = json!({ "issuer": URL, "authorization_endpoint": page, "token_endpoint": token, "code_challenge_methods_supported": ["S256"] });
                return (200, metadata.to_string());
            }
        };
        let Some(principal) = principal else {
            return (400, json!({ "error": "invalid_grant" }).to_string());
        };
        let life = self.life.load(Ordering::Relaxed);
        let [access, refresh] = [(); 2].map(|()| format!("{:x}", self.ledger.world.random()));
        tokens.insert(
            access.clone(),
            principal.clone().with_expiry(self.ledger.world.now().wall + Duration::from_secs(life)),
        );
        tokens.insert(refresh.clone(), principal);
        (200, json!({ "access_token": access, "refresh_token": refresh, "expires_in": life }).to_string())
    }
}
