//! What a server says of itself, and the answers that follow from that alone.

use std::time::Duration;

use serde_json::json;

use super::SettingError;
use crate::jsonrpc::{Json, Object, ObjectBuilder, Request};
use crate::model::{CacheScope, Implementation, ServerCapabilities};
use crate::protocol::result::Encoder;
use crate::protocol::{Version, method, revision};

/// What the pipeline must know of whatever handles its calls.
pub trait Offer: Send + Sync + 'static {
    /// Who the server is. This is asked once.
    fn identity(&self) -> Identity;

    /// The scopes that a principal needs for this request. They are checked before anything of it runs.
    fn scopes(&self, _request: &Request) -> Vec<String> {
        Vec::new()
    }

    /// Reports a mistake when the server is built, given whether its requests will have principals.
    fn check(&self, _has_authentication: bool) -> Result<(), SettingError> {
        Ok(())
    }
}

/// What `server/discover` and `initialize` tell a client.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Identity {
    /// The server's name and version.
    pub info: Implementation,
    /// What it offers, such as `{"tools": {}}`.
    pub capabilities: Json,
    /// Advice to a model on how to use it.
    pub instructions: Option<String>,
    /// How long a modern client may keep all this.
    pub cache: Cache,
}

impl Identity {
    /// An identity without instructions.
    pub fn new(info: Implementation, capabilities: impl Into<Json>) -> Self {
        Self { info, capabilities: capabilities.into(), instructions: None, cache: Cache::default() }
    }
}

/// How long clients may keep a result, and who may be given a copy. By default it is stale at once, and private.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cache {
    /// How long it stays fresh.
    pub life: Duration,
    /// Who may be given a copy.
    pub scope: CacheScope,
}

impl Cache {
    /// Fresh for this long, for callers with the same credentials.
    pub fn private(life: Duration) -> Self {
        Self { life, scope: CacheScope::Private }
    }

    /// Fresh for this long, for anyone: a proxy may give it to callers that this server would refuse.
    pub fn public(life: Duration) -> Self {
        Self { life, scope: CacheScope::Public }
    }

    /// Adds `ttlMs` and `cacheScope` to a result.
    pub fn write(self, result: ObjectBuilder) -> ObjectBuilder {
        result.raw("ttlMs", &self.millis().into()).raw("cacheScope", &json!(self.scope).into())
    }

    /// No more than JavaScript can count exactly.
    pub(crate) fn millis(self) -> u64 {
        self.life.as_millis().min((1 << 53) - 1) as u64
    }
}

/// Encoded once.
pub(super) struct Constants {
    pub discover: Object,
    /// The result of `initialize`, but for its version.
    welcome: Object,
    pub capabilities: ServerCapabilities,
    pub results: Encoder,
}

impl Constants {
    pub(super) fn new(Identity { info, capabilities, instructions, cache }: &Identity) -> Self {
        let info = Json::encode(info).expect("a name and a version always encode");
        let common = || {
            let common = Object::builder().raw("capabilities", capabilities);
            instructions.iter().fold(common, |common, text| common.text("instructions", text))
        };
        Self {
            discover: cache
                .write(common())
                .raw("supportedVersions", &json!(Version::ALL.map(Version::as_str)).into())
                .finish(),
            welcome: common().raw("serverInfo", &info).finish(),
            capabilities: capabilities.decode().unwrap_or_default(),
            results: Encoder::new(info),
        }
    }

    pub(super) fn welcome(&self, version: Version) -> Object {
        let welcome = self.welcome.to_builder().text("protocolVersion", version.as_str()).finish();
        revision::fit_result(method::INITIALIZE, welcome, version)
    }
}
