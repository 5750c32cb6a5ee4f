//! Extensions: methods, notifications and capabilities that the specification does not have.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::action::{Action, Outcome};
use super::error::unencodable;
use super::{BlockingContext, Context, HandlerError, Router};
use crate::jsonrpc::{Json, Object};
use crate::protocol::method;
use crate::server::SettingError;
use crate::sync::lock;

impl<S: Send + Sync + 'static> Router<S> {
    /// Serves a method of your own, whose handler takes its parameters and returns an object or `()`. Their
    /// `_meta` is left out, and is in [`Call::meta`](crate::server::Call::meta).
    ///
    /// It can also take the place of the router's own listings, reads, prompts and completion, for a server that
    /// has too many resources to add one by one. It is open to every principal.
    #[must_use]
    pub fn method<A, R, F>(
        self,
        name: &str,
        handler: impl Fn(A, Context<S>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        R: Serialize + 'static,
        F: Future<Output = Result<R, HandlerError>> + Send + 'static,
    {
        self.serve(name, Action::new(handler, finish))
    }

    /// Like [`method`](Self::method), with a handler that may block.
    #[must_use]
    pub fn method_blocking<A: DeserializeOwned, R: Serialize + 'static>(
        self,
        name: &str,
        handler: impl Fn(A, BlockingContext<S>) -> Result<R, HandlerError> + Send + Sync + 'static,
    ) -> Self {
        self.serve(name, Action::blocking(handler, finish))
    }

    /// Gives `listener` the parameters of each notification with this method. It must not block.
    #[must_use]
    pub fn on_notification(
        self,
        name: &str,
        listener: impl Fn(Object, &Self) + Send + Sync + 'static,
    ) -> Self {
        let replaced = self.0.notifications.insert(name.to_owned(), Json::default(), Arc::new(listener));
        if replaced.is_some() || [method::INITIALIZED, method::CANCELLED].contains(&name) {
            self.note(SettingError::new("on_notification", format!("{name:?} is handled already")));
        }
        self
    }

    /// Declares an extension in the server's capabilities, with its settings.
    #[must_use]
    pub fn extension(self, identifier: &str, settings: impl Into<Json>) -> Self {
        let mut setup = lock(&self.0.setup);
        let mut offered: crate::model::ServerCapabilities =
            setup.identity.capabilities.decode().unwrap_or_default();
        offered.extensions.get_or_insert_default().insert(identifier.to_owned(), settings.into());
        setup.identity.capabilities = Json::encode(&offered).expect("capabilities always encode");
        drop(setup);
        self
    }

    fn serve(self, name: &str, action: Action<S>) -> Self {
        let is_taken = method::is_legacy_only(name)
            || [method::CALL_TOOL, method::DISCOVER, method::LISTEN].contains(&name);
        if is_taken || self.0.methods.insert(name.to_owned(), Json::default(), Arc::new(action)).is_some() {
            self.note(SettingError::new("method", format!("{name:?} is served already")));
        }
        self
    }
}

fn finish<R: Serialize>(returned: Result<R, HandlerError>) -> Outcome {
    let result = Json::encode(&returned.map_err(HandlerError::into_call_error)?).map_err(unencodable)?;
    if result.is_null() { Ok(Object::default()) } else { result.try_into().map_err(unencodable) }
}
