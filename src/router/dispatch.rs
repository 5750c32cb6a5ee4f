//! Finds what a request asks for in a router.

use std::future::ready;
use std::sync::Arc;

use super::action::{Started, answered};
use super::item::Items;
use super::item::sealed::Item;
use super::template::Variables;
use super::{CallContext, Context, Handler, Notifier, Router};
use crate::host::BoxFuture;
use crate::jsonrpc::{Notification, Object, Request};
use crate::model::ListenParams;
use crate::protocol::{meta, method};
use crate::server::{CallError, Identity, Offer, SettingError};
use crate::sync::lock;

impl<S: Send + Sync + 'static> Router<S> {
    fn start(&self, call: CallContext) -> Started {
        let (tables, params) = (&self.0.tables, call.params());
        let cx = || Context::new(call.clone(), self.clone());
        if call.method() != method::CALL_TOOL
            && let Some(custom) = self.0.methods.get(call.method())
        {
            // What only modern clients add must not trouble a handler's own type.
            let is_added = |key: &str| [meta::KEY, "inputResponses", "requestState"].contains(&key);
            return Ok(custom.run(params.without(is_added).finish().into(), cx()));
        }
        match call.method() {
            method::CALL_TOOL => named(&tables.tools, "tool", params)?.serve(Variables::new(), cx()),
            method::LIST_TOOLS => self.list(&tables.tools, "tools", params),
            method::LIST_PROMPTS => self.list(&tables.prompts, "prompts", params),
            method::LIST_RESOURCES => self.list(&tables.resources, "resources", params),
            method::LIST_RESOURCE_TEMPLATES => self.list(&tables.templates, "resourceTemplates", params),
            method::GET_PROMPT => named(&tables.prompts, "prompt", params)?.serve(Variables::new(), cx()),
            method::READ_RESOURCE => {
                let uri = params
                    .text("uri")
                    .ok_or_else(|| CallError::invalid_params("uri must be a string"))?
                    .into_owned();
                let Some((resource, variables)) = self.resource_at(&uri) else {
                    return Err(CallError::NoSuchResource(uri));
                };
                resource.serve(variables, cx())
            }
            method::COMPLETE => {
                let reference =
                    params.object("ref").ok_or_else(|| CallError::invalid_params("ref must be an object"))?;
                match reference.text("type").as_deref() {
                    Some("ref/prompt") => named(&tables.prompts, "prompt", &reference)?.suggest(cx()),
                    Some("ref/resource") => self.completed_resource(&reference)?.suggest(cx()),
                    _ => Err(CallError::invalid_params("The type of ref must be ref/prompt or ref/resource")),
                }
            }
            _ => Err(CallError::method_not_found()),
        }
    }

    fn list(&self, table: &Items<S>, key: &str, params: &Object) -> Started {
        let setup = lock(&self.0.setup);
        let (size, cache) = (setup.page_size, setup.identity.cache);
        drop(setup);
        answered(cache.write(table.page(key, params, size)?).finish())
    }

    fn resource_at(&self, uri: &str) -> Option<(Arc<dyn Item<S>>, Variables)> {
        let fitting = |template: &Arc<dyn Item<S>>| {
            template.variables_in(uri).map(|found| (Arc::clone(template), found))
        };
        let fixed = self.0.tables.resources.get(uri).map(|resource| (resource, Variables::new()));
        fixed.or_else(|| self.0.tables.templates.find_map(fitting))
    }

    fn completed_resource(&self, reference: &Object) -> Result<Arc<dyn Item<S>>, CallError> {
        let uri = &*reference.text("uri").unwrap_or_default();
        let found = self.0.tables.templates.get(uri).or_else(|| Some(self.resource_at(uri)?.0));
        found.ok_or_else(|| CallError::invalid_params(format!("Unknown resource template: {uri:.200}")))
    }
}

fn named<S>(table: &Items<S>, kind: &str, params: &Object) -> Result<Arc<dyn Item<S>>, CallError> {
    let name = params.text("name").ok_or_else(|| CallError::invalid_params("name must be a string"))?;
    table.get(&name).ok_or_else(|| CallError::invalid_params(format!("Unknown {kind}: {name:.200}")))
}

fn scopes_of<S: 'static>(item: Option<Arc<dyn Item<S>>>) -> Vec<String> {
    item.map(|item| item.needed_scopes().to_vec()).unwrap_or_default()
}

fn needs_authentication<S: 'static>(table: &Items<S>) -> Option<SettingError> {
    let mistake =
        |item: &Arc<dyn Item<S>>| item.mistake("needs scopes, but the server has no authentication");
    table.find_map(|item| item.needed_scopes().first().map(|_| mistake(item)))
}

impl<S: Send + Sync + 'static> Offer for Router<S> {
    fn identity(&self) -> Identity {
        lock(&self.0.setup).identity.clone()
    }

    fn scopes(&self, Request { method, params, .. }: &Request) -> Vec<String> {
        let tables = &self.0.tables;
        let at = |uri: &str| scopes_of(self.resource_at(uri).map(|(resource, _)| resource));
        match &**method {
            method::CALL_TOOL => scopes_of(named(&tables.tools, "tool", params).ok()),
            method::GET_PROMPT => scopes_of(named(&tables.prompts, "prompt", params).ok()),
            // That a resource has changed is also something to know of it.
            method::READ_RESOURCE | method::SUBSCRIBE => at(&params.text("uri").unwrap_or_default()),
            method::LISTEN => {
                let uris = ListenParams::of(params).ok().and_then(|listen| listen.filter.uris);
                let mut scopes = Vec::new();
                for scope in uris.iter().flatten().flat_map(|uri| at(uri)) {
                    if !scopes.contains(&scope) {
                        scopes.push(scope);
                    }
                }
                scopes
            }
            _ => Vec::new(),
        }
    }

    fn check(&self, has_authentication: bool) -> Result<(), SettingError> {
        let tables = &self.0.tables;
        let all = [&tables.tools, &tables.prompts, &tables.resources, &tables.templates];
        let unreachable = all.into_iter().find_map(needs_authentication);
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
