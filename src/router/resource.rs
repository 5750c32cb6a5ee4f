//! One resource, or a template for many: its description, its scopes and its handler.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::action::{Action, Outcome, Started};
use super::arguments::Signature;
use super::completion::{Completers, complete, completion_settings};
use super::contents::{Contents, ResourceOutput};
use super::error::{invalid_arguments, unencodable};
use super::item::{Items, Tables, authorize, common_settings, sealed};
use super::template::{Template, Variables};
use super::{BlockingContext, Context, HandlerError};
use crate::jsonrpc::{Json, Object};
use crate::model::{self, Annotations, ResourceTemplate};
use crate::protocol::Change;
use crate::server::{Cache, CallError};

/// A resource or a template, for [`Router::with`](super::Router::with) or [`Router::add`](super::Router::add).
///
/// A URI with variables, such as `orders://{id}/items{?page}`, is a template by RFC 6570, and its handler takes
/// them as a struct. `{name}` matches within one segment, and `{+path}` may span several. Where several templates
/// match, the first that was added is read. See [`ResourceOutput`] for what a handler returns.
///
/// Values are percent-decoded. One with a `..` segment or a NUL matches nothing. Nor does an absolute path, unless
/// the template expects one: in the query, in `file://{+path}`, or in a `{+path}` that no `/` or `:` precedes.
#[must_use]
pub struct Resource<S = ()> {
    description: model::Resource,
    scopes: Vec<String>,
    cache: Cache,
    template: Result<Option<Template>, String>,
    signature: Signature,
    completers: Completers<S>,
    action: Action<S, Contents>,
}

impl<S: Send + Sync + 'static> Resource<S> {
    /// A resource with an async handler, which must not block.
    pub fn new<A, R, F>(
        uri: &str,
        name: &str,
        handler: impl Fn(A, Context<S>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: ResourceOutput,
        F: Future<Output = Result<R, HandlerError>> + Send + 'static,
    {
        Self::typed(uri, name, Signature::of::<A>(), Action::new(handler, finish))
    }

    /// A resource whose handler may block. It runs where it holds up no other call.
    pub fn blocking<A, R>(
        uri: &str,
        name: &str,
        handler: impl Fn(A, BlockingContext<S>) -> Result<R, HandlerError> + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: ResourceOutput,
    {
        Self::typed(uri, name, Signature::of::<A>(), Action::blocking(handler, finish))
    }

    /// Says what it holds.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.description.description = Some(description.into());
        self
    }

    /// Names its media type, in the listing and in its contents.
    pub fn mime_type(mut self, mime_type: impl Into<String>) -> Self {
        self.description.mime_type = Some(mime_type.into());
        self
    }

    /// Tells clients its size in bytes.
    pub fn size(mut self, size: u64) -> Self {
        self.description.size = Some(size);
        self
    }

    /// Gives clients hints on how to use it.
    pub fn annotations(mut self, annotations: Annotations) -> Self {
        self.description.annotations = Some(annotations);
        self
    }

    /// Lets modern clients keep its contents.
    pub fn cache(self, cache: Cache) -> Self {
        Self { cache, ..self }
    }

    common_settings!();
    completion_settings!();

    fn typed(uri: &str, name: &str, signature: Signature, action: Action<S, Contents>) -> Self {
        let (description, template) = (model::Resource::new(uri, name), Template::parse(uri));
        let (scopes, cache, completers) = Default::default();
        Self { description, scopes, cache, template, signature, completers, action }
    }
}

fn finish<R: ResourceOutput>(returned: Result<R, HandlerError>) -> Outcome<Contents> {
    returned.map(R::into_contents).map_err(HandlerError::into_call_error)
}

impl<S: Send + Sync + 'static> sealed::Item<S> for Resource<S> {
    fn variables_in(&self, uri: &str) -> Option<Variables> {
        self.template.as_ref().ok()?.as_ref()?.variables_in(uri)
    }

    fn serve(self: Arc<Self>, variables: Variables, cx: Context<S>) -> Started {
        authorize(&self.scopes, &cx)?;
        let uri = cx.params().text("uri").unwrap_or_default().into_owned();
        let texts = variables.into_iter().map(|(name, text)| (name, serde_json::Value::from(text).into()));
        let reading = self.action.run(self.signature.read_texts(texts).map_err(invalid_arguments)?, cx);
        Ok(Box::pin(async move {
            let result = reading.await?.into_result(&uri, self.description.mime_type.as_deref());
            let mut result = result.ok_or(CallError::NoSuchResource(uri))?;
            result.ttl_ms.get_or_insert(self.cache.millis());
            result.cache_scope.get_or_insert(self.cache.scope);
            Object::encode(&result).map_err(unencodable)
        }))
    }

    fn suggest(&self, cx: Context<S>) -> Started {
        authorize(&self.scopes, &cx)?;
        complete(&self.completers, &self.signature, cx)
    }

    fn kind(&self) -> &'static str {
        "resource"
    }

    fn list(&self) -> Change {
        Change::Resources
    }

    fn key(&self) -> &str {
        &self.description.uri
    }

    fn table<'a>(&self, tables: &'a Tables<S>) -> &'a Items<S> {
        if let Ok(Some(_)) = self.template { &tables.templates } else { &tables.resources }
    }

    fn needed_scopes(&self) -> &[String] {
        &self.scopes
    }

    fn describe(&self) -> Result<Json, String> {
        self.signature.check_type()?;
        let template = self.template.as_ref()?;
        let required = self
            .signature
            .fields()
            .into_iter()
            .map(|(name, _)| name)
            .filter(|name| self.signature.requires(name));
        let mut named = required.chain(self.completers.keys().map(String::as_str));
        if let Some(name) = named.find(|name| !template.as_ref().is_some_and(|template| template.has(name))) {
            return Err(format!("has no variable {name:?}"));
        }
        let model::Resource {
            uri, name, title, description, mime_type, annotations, icons, meta, extra, ..
        } = self.description.clone();
        let as_template = ResourceTemplate {
            uri_template: uri,
            name,
            title,
            description,
            mime_type,
            annotations,
            icons,
            meta,
            extra,
        };
        let encoded =
            if template.is_some() { Json::encode(&as_template) } else { Json::encode(&self.description) };
        encoded.map_err(|error| error.to_string())
    }
}

impl<S> fmt::Debug for Resource<S> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.description.fmt(out)
    }
}
