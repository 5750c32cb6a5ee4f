//! What a server says of itself, and the answers that follow from that alone.

use serde_json::json;

use super::SettingError;
use crate::jsonrpc::{Json, Object, Request};
use crate::model::Implementation;
use crate::protocol::{Change, Version, meta};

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
}

impl Identity {
    /// An identity without instructions.
    pub fn new(info: Implementation, capabilities: impl Into<Json>) -> Self {
        Self { info, capabilities: capabilities.into(), instructions: None }
    }
}

/// Encoded once.
pub(super) struct Constants {
    pub discover: Object,
    /// The result of `initialize`, but for its version.
    welcome: Object,
    /// The changes that the capabilities promise to announce.
    pub changes: Vec<Change>,
    /// What a modern result gets if it lacks it, each with the key to tell by.
    pub defaults: [(&'static str, Object); 2],
    pub cache_defaults: [(&'static str, Object); 2],
}

impl Constants {
    pub(super) fn new(Identity { info, capabilities, instructions }: &Identity) -> Self {
        let info = Json::encode(info).expect("a name and a version always encode");
        let common = || {
            let common = Object::builder().raw("capabilities", capabilities);
            instructions.iter().fold(common, |common, text| common.text("instructions", text))
        };
        let offered = Object::try_from(capabilities.clone()).unwrap_or_default();
        let is_announced = |change: &Change| {
            offered.object(change.capability()).is_some_and(|list| list.is_true("listChanged"))
        };
        let one = |key, value: Json| (key, Object::builder().raw(key, &value).finish());
        Self {
            discover: common()
                .raw("supportedVersions", &json!(Version::ALL.map(Version::as_str)).into())
                .finish(),
            welcome: common().raw("serverInfo", &info).finish(),
            changes: Change::ALL.into_iter().filter(is_announced).collect(),
            defaults: [
                one("resultType", json!("complete").into()),
                one(meta::KEY, one(meta::SERVER_INFO, info).1.into()),
            ],
            cache_defaults: [one("ttlMs", 0.into()), one("cacheScope", json!("private").into())],
        }
    }

    pub(super) fn welcome(&self, version: Version) -> Object {
        self.welcome.to_builder().text("protocolVersion", version.as_str()).finish()
    }
}
