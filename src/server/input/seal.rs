//! Seals `requestState`, so that the client that carries it can neither read nor change it.
//!
//! A state is the Base64 of a format version, a nonce, and the XChaCha20-Poly1305 of its expiry and content as
//! JSON. The version and whatever the state is bound to are authenticated beside it.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use chacha20poly1305::XChaCha20Poly1305;
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::jsonrpc::Json;
use crate::server::SettingError;

const FORMAT: u8 = 1;
const SHORTEST_SECRET: usize = 32;

/// The first seals, and any opens.
pub(in crate::server) struct Keys(Vec<XChaCha20Poly1305>);

impl Keys {
    /// Without secrets, the key comes from `seed`.
    pub(in crate::server) fn new(secrets: &[Vec<u8>], seed: &[u8; 32]) -> Result<Self, SettingError> {
        if secrets.iter().any(|secret| secret.len() < SHORTEST_SECRET) {
            return Err(SettingError::new(
                "state_key",
                format!("it must have {SHORTEST_SECRET} bytes or more"),
            ));
        }
        let key = |secret: &[u8]| {
            XChaCha20Poly1305::new(&Sha256::new_with_prefix("requestState").chain_update(secret).finalize())
        };
        Ok(Self(if secrets.is_empty() {
            vec![key(seed)]
        } else {
            secrets.iter().map(|it| key(it)).collect()
        }))
    }

    pub(super) fn seal(
        &self,
        content: &impl Serialize,
        binding: &[u8],
        expiry: Duration,
        nonce: [u8; 24],
    ) -> String {
        let text = Json::encode(&(expiry.as_millis(), content)).expect("a record always encodes");
        let sealed = self.0[0]
            .encrypt(&nonce.into(), Payload { msg: text.as_bytes(), aad: &[&[FORMAT], binding].concat() });
        BASE64_URL_SAFE_NO_PAD
            .encode([&[FORMAT], &nonce[..], &sealed.expect("it is far below 256 GiB")].concat())
    }

    pub(super) fn open<T: DeserializeOwned>(
        &self,
        state: &str,
        binding: &[u8],
        now: Duration,
    ) -> Result<T, &'static str> {
        let opened = BASE64_URL_SAFE_NO_PAD.decode(state).ok().and_then(|bytes| {
            let (&nonce, msg) = bytes.strip_prefix(&[FORMAT])?.split_first_chunk::<24>()?;
            let aad = &[&[FORMAT], binding].concat();
            let text = self.0.iter().find_map(|key| key.decrypt(&nonce.into(), Payload { msg, aad }).ok())?;
            // An answer lies deeper here than it did in its request.
            Json::parse_to_depth(text.into(), u8::MAX).ok()?.decode::<(u128, T)>().ok()
        });
        match opened {
            Some((expiry, content)) if now.as_millis() < expiry => Ok(content),
            Some(_) => Err("The requestState has expired: make the request anew"),
            None => Err("The requestState is not one that this server made for this request and caller \
                         (replicas and restarts need the same state_key)"),
        }
    }
}
