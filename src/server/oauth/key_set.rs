//! The public keys of a JWK set, and the tokens that they have vouched for.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use jsonwebtoken::{Algorithm, DecodingKey};
use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};

use crate::jsonrpc::{Json, Object};
use crate::oauth::jwt::Unverified;
use crate::server::Principal;

/// How many bytes of checked tokens are kept. Past it, those that expire soonest go.
const MAX_CHECKED: usize = 32 << 20;

pub(super) struct KeySet {
    keys: Vec<Key>,
    checked: RwLock<Checked>,
}

struct Key {
    text: Json,
    id: Option<String>,
    /// These come from the key. A token can only choose among them.
    algorithms: Vec<Algorithm>,
    key: DecodingKey,
}

type Vouched = (Box<[u8]>, Arc<Principal>);

#[derive(Default)]
struct Checked {
    tokens: FxHashMap<[u8; 32], Vouched>,
    by_expiry: BTreeSet<(Option<Duration>, [u8; 32])>,
    size: usize,
}

impl KeySet {
    /// Keys of other kinds and for other uses are passed over, and so is any shared secret.
    pub(super) fn new(jwks: &Json) -> Result<Self, String> {
        let listed = Object::try_from(jwks.clone()).ok().and_then(|set| set.get("keys")?.elements());
        let listed = listed.ok_or("the JWK set has no list of keys")?;
        Ok(Self { keys: listed.into_iter().filter_map(Key::new).collect(), checked: RwLock::default() })
    }

    pub(super) fn check_usable(&self) -> Result<(), &'static str> {
        let problem = "the JWK set has no RSA, P-256, P-384 or Ed25519 key for signatures";
        if self.keys.is_empty() { Err(problem) } else { Ok(()) }
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        let texts = |set: &Self| BTreeSet::from_iter(set.keys.iter().map(|key| key.text.clone()));
        texts(self) == texts(other)
    }

    /// `None` if a key that is not here may have signed it.
    pub(super) fn has_signed(&self, token: &Unverified<'_>, algorithm: Algorithm) -> Option<bool> {
        let id = token.header.text("kid");
        let mut named = self
            .keys
            .iter()
            .filter(|key| id.is_none() || key.id.is_none() || key.id.as_deref() == id.as_deref());
        let is_signed =
            named.any(|key| key.algorithms.contains(&algorithm) && token.is_signed_by(&key.key, algorithm));
        (is_signed || id.is_some() && self.keys.iter().any(|key| key.id.as_deref() == id.as_deref()))
            .then_some(is_signed)
    }

    pub(super) fn recall(&self, token: &[u8]) -> Option<Arc<Principal>> {
        let (digest, checked) = (digest(token), self.checked.read().unwrap_or_else(PoisonError::into_inner));
        checked
            .tokens
            .get(&digest)
            .filter(|(known, _)| **known == *token)
            .map(|(_, principal)| Arc::clone(principal))
    }

    pub(super) fn remember(&self, token: &[u8], principal: &Arc<Principal>, now: Duration) {
        // The claims are kept as well, and the scopes again.
        let (digest, weigh) = (digest(token), |token: &[u8]| 512 + 3 * token.len());
        let checked = &mut *self.checked.write().unwrap_or_else(PoisonError::into_inner);
        if let Entry::Vacant(place) = checked.tokens.entry(digest) {
            place.insert((token.into(), Arc::clone(principal)));
            checked.by_expiry.insert((principal.expiry, digest));
            checked.size += weigh(token);
        }
        while let Some(&(expiry, digest)) = checked.by_expiry.first()
            && (expiry <= Some(now) || checked.size > MAX_CHECKED)
        {
            checked.by_expiry.pop_first();
            checked.size -= checked.tokens.remove(&digest).map_or(0, |(token, _)| weigh(&token));
        }
    }
}

/// Of the end of the signature alone, which is one block to hash. Only someone who has that gets as far as the
/// comparison of the whole token, so its time tells nobody anything.
fn digest(token: &[u8]) -> [u8; 32] {
    Sha256::digest(&token[token.len().saturating_sub(55)..]).into()
}

impl Key {
    fn new(text: Json) -> Option<Self> {
        use Algorithm::{ES256, ES384, EdDSA, PS256, PS384, PS512, RS256, RS384, RS512};
        let jwk =
            Object::try_from(text.clone()).ok().filter(|jwk| jwk.text("use").is_none_or(|it| it == "sig"))?;
        let part = |name| Some(jwk.text(name)?.trim_end_matches('=').to_owned());
        let (key, algorithms) = match (&*jwk.text("kty")?, jwk.text("crv").as_deref()) {
            ("RSA", _) => (
                DecodingKey::from_rsa_components(&part("n")?, &part("e")?),
                &[RS256, RS384, RS512, PS256, PS384, PS512][..],
            ),
            ("EC", Some("P-256")) => {
                (DecodingKey::from_ec_components(&part("x")?, &part("y")?), &[ES256][..])
            }
            ("EC", Some("P-384")) => {
                (DecodingKey::from_ec_components(&part("x")?, &part("y")?), &[ES384][..])
            }
            ("OKP", Some("Ed25519")) => (DecodingKey::from_ed_components(&part("x")?), &[EdDSA][..]),
            _ => return None,
        };
        let is_named = |it: &Algorithm| jwk.text("alg").is_none_or(|named| algorithm(&named) == Some(*it));
        let algorithms: Vec<_> = algorithms.iter().copied().filter(is_named).collect();
        algorithms.first()?;
        Some(Self { id: jwk.text("kid").map(Into::into), algorithms, key: key.ok()?, text })
    }
}

/// `None` for `none`, for those with a shared secret, and for any that is unknown.
pub(super) fn algorithm(name: &str) -> Option<Algorithm> {
    if name == "Ed25519" {
        Some(Algorithm::EdDSA)
    } else {
        name.parse().ok().filter(|_| !name.starts_with("HS"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_bound_the_tokens_that_expire_soonest_go() {
        let set = KeySet { keys: Vec::new(), checked: RwLock::default() };
        let token = |index: u8| vec![index; MAX_CHECKED / 10];
        let remember = |index, now| {
            let principal = Principal::new("ana").with_expiry(Duration::from_secs(u64::from(index)));
            set.remember(&token(index), &Arc::new(principal), Duration::from_secs(now));
        };
        let kept = || Vec::from_iter((1..=9).filter(|&index| set.recall(&token(index)).is_some()));
        [5, 1, 4, 2, 3].into_iter().for_each(|index| remember(index, 0));
        assert_eq!(kept(), [3, 4, 5]);
        remember(9, 4);
        assert_eq!(kept(), [5, 9]);
    }
}
