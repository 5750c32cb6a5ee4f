//! The modern generation: each request says who sends it, and mirrors parts of itself in headers.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::client::calls::{Goal, State};
use crate::client::headers::sensitive;
use crate::client::wire::{Link, Outgoing};
use crate::client::{CallId, CallOptions, Client, Error, Page, Pager};
use crate::jsonrpc::{Json, Object, encode_request};
use crate::model::ClientCapabilities;
use crate::protocol::header::{self, encode_value};
use crate::protocol::{Generation, ParamHeaders, Version, meta, method};
use crate::text::Printable;

/// The most tools whose headers are remembered. Past it they are forgotten, and learnt again as needed.
const MAX_TOOLS: usize = 65_536;

pub(in crate::client) struct Modern {
    /// The `_meta` of every request, encoded once.
    meta: Object,
    /// Only tools that mirror an argument are here.
    tools: BTreeMap<String, ParamHeaders>,
    /// The listing that refused calls are waiting for.
    listing: Option<Pager>,
}

impl Modern {
    pub(in crate::client) fn new(info: &Json, capabilities: &ClientCapabilities) -> Self {
        let meta = Object::builder().text(meta::PROTOCOL_VERSION, Version::NEWEST.as_str());
        let meta = meta.raw(meta::CLIENT_INFO, info).member(meta::CLIENT_CAPABILITIES, capabilities);
        Self {
            meta: meta.expect("capabilities always encode").finish(),
            tools: BTreeMap::new(),
            listing: None,
        }
    }

    /// Takes on the name and capabilities of `other`.
    #[cfg(feature = "driver")]
    pub(in crate::client) fn introduce(&mut self, other: Self) {
        let earlier = std::mem::replace(&mut self.meta, other.meta);
        earlier.text(meta::LOG_LEVEL).into_iter().for_each(|level| self.set_log_level(&level));
    }

    pub(in crate::client) fn set_log_level(&mut self, level: &str) {
        self.meta = self.meta.without(|key| key == meta::LOG_LEVEL).text(meta::LOG_LEVEL, level).finish();
    }

    pub(in crate::client) fn post(
        &self,
        link: &Arc<Link>,
        id: u64,
        method: &str,
        params: &Object,
        own_meta: &Object,
    ) -> Box<Outgoing> {
        // A gateway passes on the name and capabilities of the client behind it.
        let is_replaced = |key: &str| own_meta.get(key).is_some();
        let narrowed = (!own_meta.is_empty()).then(|| self.meta.without(is_replaced).finish());
        let body = encode_request(id, method, params, &[narrowed.as_ref().unwrap_or(&self.meta), own_meta]);
        let mut outgoing = Outgoing::post(link, body);
        outgoing.request_id = Some(id);
        let mut add = |name, value| outgoing.protocol_headers.push((name, value));
        // The common one needs no allocation.
        let called = const { http::HeaderValue::from_static(method::CALL_TOOL) };
        add(header::METHOD, if method == method::CALL_TOOL { called } else { encode_value(method) });
        if let Some(name) = method::name_parameter(method).and_then(|key| params.text(key)) {
            add(header::NAME, encode_value(&name));
            if let Some(tool) = self.tools.get(&*name).filter(|_| method == method::CALL_TOOL) {
                let arguments = params.get("arguments").unwrap_or_default();
                tool.mirror(arguments, &mut |name, value| add(name, sensitive(value)));
            }
        }
        outgoing
    }

    /// Notes the headers of each tool on a page, and takes out the tools whose annotations are invalid.
    pub(in crate::client) fn learn_tools(&mut self, page: Object) -> Object {
        if self.tools.is_empty() && !ParamHeaders::are_mentioned_in(page.as_json()) {
            return page;
        }
        let mut tools = page.get("tools").and_then(|tools| tools.elements()).unwrap_or_default();
        let listed = tools.len();
        tools.retain(|tool| self.learn_tool(&Object::try_from(tool.clone()).unwrap_or_default()));
        if tools.len() == listed {
            return page;
        }
        page.without(|key| key == "tools").member("tools", &tools).map_or(page, |valid| valid.finish())
    }

    fn learn_tool(&mut self, tool: &Object) -> bool {
        let name = tool.text("name").unwrap_or_default();
        self.tools.remove(&*name);
        match ParamHeaders::from_schema(&tool.get("inputSchema").unwrap_or_default()) {
            Ok(headers) if headers.is_empty() => {}
            Ok(headers) => {
                if self.tools.len() == MAX_TOOLS {
                    self.tools.clear();
                }
                self.tools.insert(name.into_owned(), headers);
            }
            Err(problem) => {
                tracing::warn!(tool = %Printable(&name), %problem, "a tool is left out of the list");
                return false;
            }
        }
        true
    }
}

impl Client {
    pub(in crate::client) fn is_modern(&self) -> bool {
        self.session.link().is_some_and(|link| link.generation == Generation::Modern)
    }

    /// Parks a call that was refused for its headers until the tools have been listed again.
    pub(in crate::client) fn await_tool_headers(&mut self, id: CallId, refusal: Error) {
        self.end_attempt(id);
        let Some(call) = self.calls.get_mut(&id) else { return };
        call.state = State::AwaitingToolHeaders(refusal);
        if self.modern.listing.is_none() {
            self.modern.listing = Some(Pager::new(self.limits.max_pages));
            // The call's own headers may be what lets it in.
            let options = CallOptions { headers: call.options.headers.clone(), ..CallOptions::default() };
            self.begin(Goal::ToolHeaders, method::LIST_TOOLS.into(), Object::default(), options);
        }
    }

    /// Goes on from a page of that listing, or from its failure.
    pub(in crate::client) fn tools_listed(&mut self, page: Option<Object>, options: CallOptions) {
        let turned = page.zip(self.modern.listing.as_mut()).and_then(|(page, pager)| pager.turn(&page).ok());
        if let Some(Page::More(params)) = turned {
            self.begin(Goal::ToolHeaders, method::LIST_TOOLS.into(), params, options);
            return;
        }
        self.modern.listing = None;
        for id in self.calls_where(|call| matches!(call.state, State::AwaitingToolHeaders(_))) {
            match self.calls.get(&id).map(|call| &call.state) {
                Some(State::AwaitingToolHeaders(refusal)) if turned.is_none() => {
                    self.finish(id, Err(refusal.clone()))
                }
                _ => self.dispatch(id),
            }
        }
    }
}
