//! Signs and verifies JWTs. It names its provider, since `jsonwebtoken`'s default one panics if any other crate
//! of the program turns on a second.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::crypto::aws_lc::DEFAULT_PROVIDER;
use jsonwebtoken::{Algorithm, EncodingKey};
use serde_json::{Value, json};

/// A private key, with the one algorithm that it is used in.
#[derive(Clone)]
pub(crate) struct SigningKey(EncodingKey, Algorithm);

impl SigningKey {
    pub(crate) fn from_pem(pem: &[u8]) -> Option<Self> {
        let candidates = [
            (EncodingKey::from_ec_pem(pem), Algorithm::ES256),
            (EncodingKey::from_ec_pem(pem), Algorithm::ES384),
            (EncodingKey::from_rsa_pem(pem), Algorithm::RS256),
            (EncodingKey::from_ed_pem(pem), Algorithm::EdDSA),
        ];
        let mut keys = candidates.into_iter().filter_map(|(key, algorithm)| Some(Self(key.ok()?, algorithm)));
        keys.find(|key| key.sign(None, &Value::Null).is_some())
    }

    pub(crate) fn sign(&self, key_id: Option<&str>, claims: &Value) -> Option<String> {
        let mut header = json!({ "alg": self.1, "typ": "JWT" });
        key_id.into_iter().for_each(|id| header["kid"] = id.into());
        let message = [&header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature =
            (DEFAULT_PROVIDER.signer_factory)(&self.1, &self.0).ok()?.try_sign(message.as_bytes()).ok()?;
        Some(format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}

/// A JWT that has been taken apart, and is not yet to be believed.
#[cfg(feature = "server")]
pub(crate) struct Unverified<'a> {
    pub header: crate::jsonrpc::Object,
    pub claims: crate::jsonrpc::Object,
    message: &'a str,
    signature: Vec<u8>,
}

#[cfg(feature = "server")]
impl<'a> Unverified<'a> {
    pub(crate) fn parse(token: &'a [u8]) -> Option<Self> {
        let (message, signature) = str::from_utf8(token).ok()?.rsplit_once('.')?;
        let (header, claims) = message.split_once('.')?;
        let object = |part| {
            crate::jsonrpc::Json::parse(BASE64_URL_SAFE_NO_PAD.decode(part).ok()?).ok()?.try_into().ok()
        };
        let signature = BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?;
        Some(Self { header: object(header)?, claims: object(claims)?, message, signature })
    }

    pub(crate) fn is_signed_by(&self, key: &jsonwebtoken::DecodingKey, algorithm: Algorithm) -> bool {
        let verifier = (DEFAULT_PROVIDER.verifier_factory)(&algorithm, key);
        verifier.is_ok_and(|verifier| verifier.verify(self.message.as_bytes(), &self.signature).is_ok())
    }
}
