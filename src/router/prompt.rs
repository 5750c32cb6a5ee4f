//! One prompt: its description, its scopes and its handler.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::action::{Action, Outcome, Started};
use super::arguments::{Signature, given};
use super::completion::{Completers, complete, completion_settings};
use super::error::{invalid_arguments, unencodable};
use super::item::{Items, Tables, authorize, common_settings, sealed};
use super::template::Variables;
use super::{BlockingContext, Context, HandlerError};
use crate::jsonrpc::{Json, Object};
use crate::model::{self, GetPromptResult, PromptArgument};
use crate::protocol::Change;

/// A prompt, for [`Router::with`](super::Router::with) or [`Router::add`](super::Router::add).
///
/// Its arguments are a struct, or `()`. Clients send each as text, which a field that is no string reads as
/// JSON. Its handler returns a string or a [`Content`](model::Content) for one message from the user, a
/// [`PromptMessage`](model::PromptMessage) or a list of them, or a whole [`GetPromptResult`].
#[must_use]
pub struct Prompt<S = ()> {
    description: model::Prompt,
    scopes: Vec<String>,
    signature: Signature,
    completers: Completers<S>,
    action: Action<S>,
}

impl<S: Send + Sync + 'static> Prompt<S> {
    /// A prompt with an async handler, which must not block.
    pub fn new<A, R, F>(
        name: &str,
        description: &str,
        handler: impl Fn(A, Context<S>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: Into<GetPromptResult> + 'static,
        F: Future<Output = Result<R, HandlerError>> + Send + 'static,
    {
        Self::typed(name, description, Signature::of::<A>(), Action::new(handler, finish))
    }

    /// A prompt whose handler may block. It runs where it holds up no other call.
    pub fn blocking<A, R>(
        name: &str,
        description: &str,
        handler: impl Fn(A, BlockingContext<S>) -> Result<R, HandlerError> + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: Into<GetPromptResult> + 'static,
    {
        Self::typed(name, description, Signature::of::<A>(), Action::blocking(handler, finish))
    }

    /// Adds an argument that is known only at run time. The handler takes a map, or [`Json`].
    pub fn argument(mut self, name: &str, description: &str, is_required: bool) -> Self {
        let (name, description, required) =
            (name.to_owned(), Some(description.to_owned()), Some(is_required));
        let argument = PromptArgument { name, description, required, ..PromptArgument::default() };
        self.description.arguments.get_or_insert_default().push(argument);
        self
    }

    common_settings!();
    completion_settings!();

    fn typed(name: &str, description: &str, signature: Signature, action: Action<S>) -> Self {
        let describe = |(name, schema): (&str, &serde_json::Value)| PromptArgument {
            name: name.to_owned(),
            title: schema["title"].as_str().map(Into::into),
            description: schema["description"].as_str().map(Into::into),
            required: Some(signature.requires(name)),
            ..PromptArgument::default()
        };
        let arguments =
            Some(Vec::from_iter(signature.fields().into_iter().map(describe))).filter(|all| !all.is_empty());
        let (name, description) = (name.to_owned(), Some(description.to_owned()));
        let description = model::Prompt { name, description, arguments, ..model::Prompt::default() };
        Self { description, scopes: Vec::new(), signature, completers: Completers::new(), action }
    }
}

fn finish<R: Into<GetPromptResult>>(returned: Result<R, HandlerError>) -> Outcome {
    Object::encode(&returned.map_err(HandlerError::into_call_error)?.into()).map_err(unencodable)
}

impl<S: Send + Sync + 'static> sealed::Item<S> for Prompt<S> {
    fn serve(self: Arc<Self>, _: Variables, cx: Context<S>) -> Started {
        authorize(&self.scopes, &cx)?;
        let texts = Object::try_from(given(cx.params()).map_err(invalid_arguments)?).unwrap_or_default();
        let mut required = self.description.arguments.iter().flatten().filter(|it| it.required == Some(true));
        if let Some(absent) = required.find(|argument| texts.count(&argument.name) == 0) {
            return Err(invalid_arguments(format!("missing field `{}`", absent.name)));
        }
        Ok(self.action.run(self.signature.read_texts(texts.iter()).map_err(invalid_arguments)?, cx))
    }

    fn suggest(&self, cx: Context<S>) -> Started {
        authorize(&self.scopes, &cx)?;
        complete(&self.completers, &self.signature, cx)
    }

    fn kind(&self) -> &'static str {
        "prompt"
    }

    fn list(&self) -> Change {
        Change::Prompts
    }

    fn key(&self) -> &str {
        &self.description.name
    }

    fn table<'a>(&self, tables: &'a Tables<S>) -> &'a Items<S> {
        &tables.prompts
    }

    fn needed_scopes(&self) -> &[String] {
        &self.scopes
    }

    fn describe(&self) -> Result<Json, String> {
        self.signature.check_type()?;
        let has =
            |name: &str| self.description.arguments.iter().flatten().any(|argument| argument.name == name);
        match self.completers.keys().find(|name| !has(name)) {
            _ if self.description.name.is_empty() => Err("needs a name".into()),
            Some(name) => Err(format!("completes {name:?}, which is none of its arguments")),
            None => Json::encode(&self.description).map_err(|error| error.to_string()),
        }
    }
}

impl<S> fmt::Debug for Prompt<S> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.description.fmt(out)
    }
}
