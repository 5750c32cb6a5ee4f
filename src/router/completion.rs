//! Suggests values for the arguments of a prompt or a resource template.

use std::collections::BTreeMap;

use super::action::{Action, Outcome, Started, answered};
use super::arguments::{Signature, decode};
use super::error::unencodable;
use super::{Context, HandlerError, form};
use crate::jsonrpc::Object;
use crate::model::{CompleteParams, CompleteResult, Completion};
use crate::server::CallError;

/// The most that one answer may hold.
const MAX_VALUES: usize = 100;

/// By the name of the argument.
pub(super) type Completers<S> = BTreeMap<String, Action<S>>;

/// An argument with no completer of its own suggests the variants of its enum, if it is one.
pub(super) fn complete<S: Send + Sync + 'static>(
    completers: &Completers<S>,
    signature: &Signature,
    cx: Context<S>,
) -> Started {
    let asked: CompleteParams = decode(cx.params().as_json()).map_err(CallError::invalid_params)?;
    if let Some(completer) = completers.get(&asked.argument.name) {
        return Ok(completer.run(cx.params().as_json().clone(), cx));
    }
    let field = form::field(&signature.schema["properties"][&asked.argument.name]).unwrap_or_default();
    let (values, typed) =
        (field.choices().into_iter().map(|choice| choice.value), asked.typed().to_lowercase());
    answered(finish(Ok(values.filter(|value| value.to_lowercase().starts_with(&typed))))?)
}

pub(super) fn finish<R: IntoIterator<Item: Into<String>>>(returned: Result<R, HandlerError>) -> Outcome {
    let mut all = returned.map_err(HandlerError::into_call_error)?.into_iter();
    let values: Vec<_> = all.by_ref().take(MAX_VALUES).map(Into::into).collect();
    let (fewest, most) = all.size_hint();
    let has_more = all.next().is_some();
    let rest = if has_more { most.filter(|&most| most == fewest) } else { Some(0) };
    let total = rest.map(|rest| (values.len() + rest) as u64);
    let completion = Completion { values, total, has_more: Some(has_more), ..Completion::default() };
    Object::encode(&CompleteResult { completion, ..CompleteResult::default() }).map_err(unencodable)
}

/// The builder methods of a type with `completers`.
macro_rules! completion_settings {
    () => {
        /// Has `suggest` give values for an argument while a person types it, the best first. The client gets
        /// the first 100. Without this, an argument that is an enum suggests its variants.
        pub fn complete<R, F>(
            mut self,
            argument: &str,
            suggest: impl Fn($crate::model::CompleteParams, Context<S>) -> F + Send + Sync + 'static,
        ) -> Self
        where
            R: IntoIterator<Item: Into<String>> + 'static,
            F: Future<Output = Result<R, HandlerError>> + Send + 'static,
        {
            self.completers.insert(argument.to_owned(), Action::new(suggest, super::completion::finish));
            self
        }

        /// Like [`complete`](Self::complete), with a function that may block.
        pub fn complete_blocking<R: IntoIterator<Item: Into<String>> + 'static>(
            mut self,
            argument: &str,
            suggest: impl Fn($crate::model::CompleteParams, BlockingContext<S>) -> Result<R, HandlerError>
            + Send
            + Sync
            + 'static,
        ) -> Self {
            self.completers.insert(argument.to_owned(), Action::blocking(suggest, super::completion::finish));
            self
        }
    };
}
pub(super) use completion_settings;
