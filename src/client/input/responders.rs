//! The user's callbacks, which answer what a server asks in either era.

use std::sync::Arc;
use std::{error, fmt};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::client::Config;
use crate::host::BoxFuture;
use crate::jsonrpc::{Json, Object, RpcError, code};
use crate::model::{
    CreateMessageParams, CreateMessageResult, ElicitParams, ElicitResult, Feature, InputRequest,
    ListRootsResult, Root,
};
use crate::protocol::method;

/// Why a callback has no answer. Only an [`RpcError`] is shown to a server.
pub type InputError = Box<dyn error::Error + Send + Sync>;

type Answer = Result<Object, InputError>;

/// One callback, for the host to run on a request's parameters.
#[derive(Clone)]
pub enum Responder {
    /// It gives a future.
    Async(Arc<dyn Fn(Json) -> BoxFuture<Answer> + Send + Sync>),
    /// It may block.
    Blocking(Arc<dyn Fn(Json) -> Answer + Send + Sync>),
}

impl fmt::Debug for Responder {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Responder")
    }
}

#[derive(Clone, Default)]
pub(in crate::client) struct Responders {
    form: Option<Responder>,
    url: Option<Responder>,
    sampling: Option<Responder>,
    roots: Option<Responder>,
}

impl Responders {
    pub(super) fn for_request(&self, request: &InputRequest) -> Option<Responder> {
        match &*request.method {
            method::ELICIT if request.is_for_url() => self.url.clone(),
            method::ELICIT => self.form.clone(),
            method::CREATE_MESSAGE => self.sampling.clone(),
            _ => self.roots.clone(),
        }
    }
}

impl Responder {
    fn new<P: DeserializeOwned, R: Serialize, F>(callback: impl Fn(P) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<R, InputError>> + Send + 'static,
    {
        Self::Async(Arc::new(move |params| {
            let running = decode(&params).map(&callback);
            Box::pin(async move {
                let answer = running?.await?;
                Ok(Object::encode(&answer)?)
            })
        }))
    }

    fn blocking<P: DeserializeOwned, R: Serialize>(
        callback: impl Fn(P) -> Result<R, InputError> + Send + Sync + 'static,
    ) -> Self {
        Self::Blocking(Arc::new(move |params| Ok(Object::encode(&callback(decode(&params)?)?)?)))
    }
}

fn decode<P: DeserializeOwned>(params: &Json) -> Result<P, RpcError> {
    params.decode().map_err(|error| RpcError::new(code::INVALID_PARAMS, format!("Invalid params: {error}")))
}

/// Each of these declares its capability. A call's timeout does not run while a callback does, and the future of
/// one whose answer is no longer wanted is dropped.
impl Config {
    /// Shows a server's forms to the user. Fields that an accepted form leaves out get their defaults.
    pub fn on_form<F>(self, ask: impl Fn(ElicitParams) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<ElicitResult, InputError>> + Send + 'static,
    {
        self.forms(Responder::new(ask))
    }

    /// Like [`on_form`](Self::on_form), with a function that may block.
    pub fn on_form_blocking(
        self,
        ask: impl Fn(ElicitParams) -> Result<ElicitResult, InputError> + Send + Sync + 'static,
    ) -> Self {
        self.forms(Responder::blocking(ask))
    }

    /// Asks the user whether to open a server's `http` or `https` URL. Show it whole, and fetch nothing unasked.
    pub fn on_url<F>(self, ask: impl Fn(ElicitParams) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<ElicitResult, InputError>> + Send + 'static,
    {
        self.urls(Responder::new(ask))
    }

    /// Like [`on_url`](Self::on_url), with a function that may block.
    pub fn on_url_blocking(
        self,
        ask: impl Fn(ElicitParams) -> Result<ElicitResult, InputError> + Send + Sync + 'static,
    ) -> Self {
        self.urls(Responder::blocking(ask))
    }

    /// Lets servers ask a model. If that model can use tools, say so in [`capabilities`](Self::capabilities).
    pub fn on_sampling<F>(self, ask: impl Fn(CreateMessageParams) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<CreateMessageResult, InputError>> + Send + 'static,
    {
        self.sampling(Responder::new(ask))
    }

    /// Like [`on_sampling`](Self::on_sampling), with a function that may block.
    pub fn on_sampling_blocking(
        self,
        ask: impl Fn(CreateMessageParams) -> Result<CreateMessageResult, InputError> + Send + Sync + 'static,
    ) -> Self {
        self.sampling(Responder::blocking(ask))
    }

    /// Tells servers the directories that the client works in.
    pub fn on_roots<F>(self, list: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Vec<Root>, InputError>> + Send + 'static,
    {
        self.roots(Responder::new(move |_: Json| {
            let listing = list();
            async move { listing.await.map(ListRootsResult::new) }
        }))
    }

    /// Like [`on_roots`](Self::on_roots), with a function that may block.
    pub fn on_roots_blocking(
        self,
        list: impl Fn() -> Result<Vec<Root>, InputError> + Send + Sync + 'static,
    ) -> Self {
        self.roots(Responder::blocking(move |_: Json| list().map(ListRootsResult::new)))
    }

    fn forms(mut self, responder: Responder) -> Self {
        self.capabilities.elicitation.get_or_insert_default().form = Some(Feature::default());
        self.responders.form = Some(responder);
        self
    }

    fn urls(mut self, responder: Responder) -> Self {
        self.capabilities.elicitation.get_or_insert_default().url = Some(Feature::default());
        self.responders.url = Some(responder);
        self
    }

    fn sampling(mut self, responder: Responder) -> Self {
        self.capabilities.sampling.get_or_insert_default();
        self.responders.sampling = Some(responder);
        self
    }

    fn roots(mut self, responder: Responder) -> Self {
        self.capabilities.roots = Some(Feature { list_changed: Some(true), ..Feature::default() });
        self.responders.roots = Some(responder);
        self
    }
}
