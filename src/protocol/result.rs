//! What a result must look like in the revision of whoever has asked.

use serde_json::json;
use smallvec::SmallVec;

use super::{Version, meta, method, revision};
use crate::buffer::Body;
use crate::jsonrpc::{Id, Json, Object, encode_result};

/// Encodes the results of one server.
pub(crate) struct Encoder {
    info: Json,
    /// What a modern result gets if it lacks it, each with the key to tell by.
    defaults: [(&'static str, Object); 2],
    cache_defaults: [(&'static str, Object); 2],
}

impl Encoder {
    pub(crate) fn new(info: Json) -> Self {
        let one = |key, value: Json| (key, Object::builder().raw(key, &value).finish());
        Self {
            defaults: [
                one("resultType", json!("complete").into()),
                one(meta::KEY, one(meta::SERVER_INFO, info.clone()).1.into()),
            ],
            cache_defaults: [one("ttlMs", 0.into()), one("cacheScope", json!("private").into())],
            info,
        }
    }

    /// Adds what a modern result must or should have, or leaves out what an older one cannot.
    pub(crate) fn encode(&self, id: &Id, method: &str, version: Version, result: Object) -> Body {
        if !version.is_modern() {
            return encode_result(id, &revision::fit_result(method, result, version), &[]);
        }
        let result = self.sign(result);
        let is_cacheable =
            method::is_cacheable(method) && result.text("resultType").is_none_or(|kind| kind == "complete");
        let for_caches = self.cache_defaults.iter().filter(|_| is_cacheable);
        let lacking = self.defaults.iter().chain(for_caches).filter(|(key, _)| result.count(key) == 0);
        encode_result(id, &result, &lacking.map(|(_, member)| member).collect::<SmallVec<[_; 4]>>())
    }

    /// Names the server in a result that has a `_meta` of its own.
    fn sign(&self, result: Object) -> Object {
        let Some(own) = result.object(meta::KEY) else { return result };
        let signed = own.without(|key| key == meta::SERVER_INFO).raw(meta::SERVER_INFO, &self.info).finish();
        result.without(|key| key == meta::KEY).raw(meta::KEY, signed.as_json()).finish()
    }
}

/// The `_meta` member that every message of a listen has.
pub(crate) fn listen_name(listen: &Id) -> Object {
    let name = Object::builder().raw(meta::SUBSCRIPTION_ID, listen.as_json()).finish();
    Object::builder().raw(meta::KEY, name.as_json()).finish()
}

/// The result that ends a listen in good order.
pub(crate) fn listen_end(listen: &Id) -> Object {
    listen_name(listen).to_builder().text("resultType", "complete").finish()
}
