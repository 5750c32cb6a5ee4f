//! What tools, prompts and resources have in common.

use std::sync::Arc;

use super::Context;
use super::action::Started;
use super::table::Table;
use super::template::Variables;
use crate::jsonrpc::Json;
use crate::protocol::Change;
use crate::server::{Call, CallError, SettingError};

/// A [`Tool`](super::Tool), a [`Prompt`](super::Prompt) or a [`Resource`](super::Resource).
pub trait Item<S>: sealed::Item<S> {}

impl<S, T: sealed::Item<S>> Item<S> for T {}

/// Behind `dyn`, a server links only the kinds of item that it has.
pub(super) type Items<S> = Table<dyn sealed::Item<S>>;

#[expect(missing_debug_implementations, reason = "only a sealed trait names it")]
pub struct Tables<S> {
    pub(super) tools: Items<S>,
    pub(super) prompts: Items<S>,
    pub(super) resources: Items<S>,
    pub(super) templates: Items<S>,
}

impl<S> Default for Tables<S> {
    fn default() -> Self {
        let (tools, prompts, resources, templates) = Default::default();
        Self { tools, prompts, resources, templates }
    }
}

pub(super) mod sealed {
    use super::{Arc, CallError, Change, Context, Items, Json, SettingError, Started, Tables, Variables};

    pub trait Item<S>: Send + Sync + 'static {
        /// What an error calls it.
        fn kind(&self) -> &'static str;

        fn list(&self) -> Change;

        /// What it is asked for by.
        fn key(&self) -> &str;
        fn table<'a>(&self, tables: &'a Tables<S>) -> &'a Items<S>;
        fn needed_scopes(&self) -> &[String];
        /// Its entry in the listing, or what is wrong with it.
        fn describe(&self) -> Result<Json, String>;

        /// Calls, fills in or reads it.
        fn serve(self: Arc<Self>, variables: Variables, cx: Context<S>) -> Started;

        fn suggest(&self, _: Context<S>) -> Started {
            Err(CallError::method_not_found())
        }

        /// The variables in a URI, if this is a template that it fits.
        fn variables_in(&self, _uri: &str) -> Option<Variables> {
            None
        }

        fn mistake(&self, problem: &str) -> SettingError {
            SettingError::new(self.kind(), format!("{:?} {problem}", self.key()))
        }

        fn check(&self) -> Result<Json, SettingError> {
            if !self.needed_scopes().iter().all(|scope| crate::server::Principal::is_scope(scope)) {
                return Err(self.mistake("has a scope that is empty, or holds a space or a quote"));
            }
            self.describe().map_err(|problem| self.mistake(&problem))
        }
    }
}

/// The pipeline has checked the scopes, but perhaps for an item that has been replaced since.
pub(super) fn authorize(scopes: &[String], call: &Call) -> Result<(), CallError> {
    let is_allowed =
        scopes.is_empty() || call.principal().is_some_and(|principal| principal.has_scopes(scopes));
    if is_allowed { call.check_state() } else { Err(CallError::Scopes(scopes.to_vec())) }
}

/// The builder methods of a type with `scopes`, and a `description` from the model.
macro_rules! common_settings {
    () => {
        /// Gives it a name to show to people.
        pub fn title(mut self, title: impl Into<String>) -> Self {
            self.description.title = Some(title.into());
            self
        }

        /// Adds a picture to show for it. A URL converts into one.
        pub fn icon(mut self, icon: impl Into<$crate::model::Icon>) -> Self {
            self.description.icons.get_or_insert_default().push(icon.into());
            self
        }

        /// Adds a member to the `_meta` of its description, for an extension.
        pub fn meta(mut self, key: &str, value: impl Into<$crate::jsonrpc::Json>) -> Self {
            let meta = $crate::jsonrpc::Object::try_from(self.description.meta.take().unwrap_or_default());
            let others = meta.unwrap_or_default().without(|other| other == key);
            self.description.meta = Some(others.raw(key, &value.into()).finish().into());
            self
        }

        /// Lets only principals with all of these scopes use it. Others get a 403 that names them.
        pub fn scopes(mut self, scopes: impl IntoIterator<Item: Into<String>>) -> Self {
            self.scopes.extend(scopes.into_iter().map(Into::into));
            self
        }
    };
}
pub(super) use common_settings;
