//! Finds what a request asks for in a router.

use std::collections::BTreeSet;
use std::future::ready;
use std::sync::Arc;

use super::action::{Started, answered};
use super::arguments::decode;
use super::item::sealed::Item;
use super::table::Table;
use super::template::Variables;
use super::{CallContext, Context, Handler, Notifier, Resource, Router};
use crate::host::BoxFuture;
use crate::jsonrpc::{Notification, Object, Request};
use crate::model::{CompleteParams, ListenParams};
use crate::protocol::{meta, method};
use crate::server::{CallError, Identity, Offer, SettingError};
use crate::sync::lock;

impl<S: Send + Sync + 'static> Router<S> {
    fn start(&self, call: CallContext) -> Started {
        let (tables, params) = (&self.0.tables, call.params());
        let cx = || Context::new(call.clone(), self.clone());
        match call.method() {
            method::CALL_TOOL => named(&tables.tools, params.text("name").as_deref())?.call(cx()),
            name if let Some(custom) = self.0.methods.get(name) => {
                // What only modern clients add must not trouble a handler's own type.
                let is_added = |key: &str| [meta::KEY, "inputResponses", "requestState"].contains(&key);
                Ok(custom.run(params.without(is_added).finish().into(), cx()))
            }
            method::LIST_TOOLS => self.list(&tables.tools, "tools", params),
            method::LIST_PROMPTS => self.list(&tables.prompts, "prompts", params),
            method::LIST_RESOURCES => self.list(&tables.resources, "resources", params),
            method::LIST_RESOURCE_TEMPLATES => self.list(&tables.templates, "resourceTemplates", params),
            method::GET_PROMPT => named(&tables.prompts, params.text("name").as_deref())?.get(cx()),
            method::READ_RESOURCE => {
                let uri = params
                    .text("uri")
                    .ok_or_else(|| CallError::invalid_params("uri must be a string"))?
                    .into_owned();
                let Some((resource, variables)) = self.resource_at(&uri) else {
                    return Err(CallError::NoSuchResource(uri));
                };
                resource.read(uri, variables, cx())
            }
            method::COMPLETE => {
                let asked: CompleteParams = decode(params.as_json()).map_err(CallError::invalid_params)?;
                match &*asked.reference.kind {
                    "ref/prompt" => {
                        named(&tables.prompts, asked.reference.name.as_deref())?.suggest(&asked, cx())
                    }
                    _ => self.completed_resource(&asked)?.suggest(&asked, cx()),
                }
            }
            _ => Err(CallError::method_not_found()),
        }
    }

    fn list<T>(&self, table: &Table<T>, key: &str, params: &Object) -> Started {
        let setup = lock(&self.0.setup);
        let (size, cache) = (setup.page_size, setup.identity.cache);
        drop(setup);
        answered(cache.write(table.page(key, params, size)?).finish())
    }

    fn resource_at(&self, uri: &str) -> Option<(Arc<Resource<S>>, Variables)> {
        let fitting = |template: &Arc<Resource<S>>| {
            template.variables_in(uri).map(|found| (Arc::clone(template), found))
        };
        let fixed = self.0.tables.resources.get(uri).map(|resource| (resource, Variables::new()));
        fixed.or_else(|| self.0.tables.templates.find_map(fitting))
    }

    fn completed_resource(&self, asked: &CompleteParams) -> Result<Arc<Resource<S>>, CallError> {
        let uri = asked.reference.uri.as_deref().unwrap_or_default();
        let found = self.0.tables.templates.get(uri).or_else(|| Some(self.resource_at(uri)?.0));
        found.ok_or_else(|| CallError::invalid_params(format!("Unknown resource template: {uri:.200}")))
    }
}

fn named<S, T: Item<S>>(table: &Table<T>, name: Option<&str>) -> Result<Arc<T>, CallError> {
    let name = name.ok_or_else(|| CallError::invalid_params("name must be a string"))?;
    table.get(name).ok_or_else(|| CallError::invalid_params(format!("Unknown {}: {name:.200}", T::KIND)))
}

fn scopes_of<S>(item: Option<Arc<impl Item<S>>>) -> Vec<String> {
    item.map(|item| item.needed_scopes().to_vec()).unwrap_or_default()
}

fn needs_authentication<S, T: Item<S>>(table: &Table<T>) -> Option<SettingError> {
    let mistake = |item: &Arc<T>| item.mistake("needs scopes, but the server has no authentication");
    table.find_map(|item| item.needed_scopes().first().map(|_| mistake(item)))
}

impl<S: Send + Sync + 'static> Offer for Router<S> {
    fn identity(&self) -> Identity {
        lock(&self.0.setup).identity.clone()
    }

    fn scopes(&self, Request { method, params, .. }: &Request) -> Vec<String> {
        let (tables, name) = (&self.0.tables, || params.text("name"));
        let at = |uri: &str| scopes_of(self.resource_at(uri).map(|(resource, _)| resource));
        match &**method {
            method::CALL_TOOL => scopes_of(named(&tables.tools, name().as_deref()).ok()),
            method::GET_PROMPT => scopes_of(named(&tables.prompts, name().as_deref()).ok()),
            // That a resource has changed is also something to know of it.
            method::READ_RESOURCE | method::SUBSCRIBE => at(&params.text("uri").unwrap_or_default()),
            method::LISTEN => {
                let uris =
                    params.as_json().decode::<ListenParams>().ok().and_then(|listen| listen.filter.uris);
                BTreeSet::from_iter(uris.iter().flatten().flat_map(|uri| at(uri))).into_iter().collect()
            }
            _ => Vec::new(),
        }
    }

    fn check(&self, has_authentication: bool) -> Result<(), SettingError> {
        let tables = &self.0.tables;
        let unreachable = needs_authentication(&tables.tools)
            .or_else(|| needs_authentication(&tables.prompts))
            .or_else(|| [&tables.resources, &tables.templates].into_iter().find_map(needs_authentication));
        lock(&self.0.setup)
            .mistake
            .clone()
            .or(unreachable.filter(|_| !has_authentication))
            .map_or(Ok(()), Err)
    }
}

impl<S: Send + Sync + 'static> Handler for Router<S> {
    fn call(&self, call: CallContext) -> BoxFuture<Result<Object, CallError>> {
        self.start(call).unwrap_or_else(|error| Box::pin(ready(Err(error))))
    }

    fn notified(&self, Notification { method, params }: Notification) {
        if let Some(listener) = self.0.notifications.get(&method) {
            listener(params, self);
        }
    }

    fn attach(&self, notifier: Notifier) {
        let notifiers = &mut lock(&self.0.setup).notifiers;
        notifiers.retain(Notifier::is_alive);
        notifiers.push(notifier);
    }
}
