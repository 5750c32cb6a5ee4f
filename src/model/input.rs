use std::collections::BTreeMap;

use super::{ClientCapabilities, ElicitationModes, Feature, SamplingFeatures};
use crate::jsonrpc::{Json, Object};
use crate::protocol::{Version, method, revision};

open_struct! {
    /// Something that a server asks of a client.
    pub struct InputRequest {
        /// `elicitation/create`, `sampling/createMessage` or `roots/list`.
        required method: String = "method",
        /// Its parameters.
        optional params: Json = "params",
    }
}

impl InputRequest {
    /// A request with these parameters.
    pub fn new(method: impl Into<String>, params: impl Into<Json>) -> Self {
        Self { method: method.into(), params: Some(params.into()), ..Self::default() }
    }

    /// Whether it asks the user to open a URL.
    pub fn is_for_url(&self) -> bool {
        self.method == method::ELICIT && self.members().says("mode", "url")
    }

    /// The parameters, or none if they are no object.
    pub fn members(&self) -> Object {
        self.params.clone().and_then(|params| params.try_into().ok()).unwrap_or_default()
    }

    /// The parameters as a legacy client is sent them. It needs an `elicitationId` with a URL, and gets `id`.
    pub(crate) fn legacy_members(&self, id: &str, version: Version) -> Object {
        let mut params = self.members();
        if self.is_for_url() && params.get("elicitationId").is_none() {
            params = params.to_builder().text("elicitationId", id).finish();
        }
        revision::fit_params(&self.method, params, version)
    }

    /// What a client with these capabilities would have to declare to be asked this. `None` if it has.
    pub fn lacking(&self, has: &ClientCapabilities) -> Option<ClientCapabilities> {
        let (mut needs, yes) = (ClientCapabilities::default(), Some(Feature::default()));
        let is_met = match &*self.method {
            method::ELICIT if self.is_for_url() => {
                needs.elicitation = Some(ElicitationModes { url: yes, ..ElicitationModes::default() });
                has.elicitation.as_ref().is_some_and(|modes| modes.url.is_some())
            }
            method::ELICIT => {
                needs.elicitation = Some(ElicitationModes { form: yes, ..ElicitationModes::default() });
                has.elicitation.as_ref().is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
            }
            method::CREATE_MESSAGE => {
                let has_tools = ["tools", "toolChoice"].iter().any(|key| self.members().get(key).is_some());
                let tools = yes.filter(|_| has_tools);
                needs.sampling = Some(SamplingFeatures { tools, ..SamplingFeatures::default() });
                has.sampling.as_ref().is_some_and(|sampling| sampling.tools.is_some() || !has_tools)
            }
            method::LIST_ROOTS => {
                needs.roots = yes;
                has.roots.is_some()
            }
            _ => false,
        };
        (!is_met).then_some(needs)
    }
}

open_struct! {
    /// A modern server's answer that it needs input, after which the request is to be sent again.
    pub struct InputRequiredResult {
        /// What it asks, each under the key that its answer must have.
        optional input_requests: BTreeMap<String, InputRequest> = "inputRequests",
        /// To be sent back as it is.
        optional request_state: String = "requestState",
    }
}

open_struct! {
    /// A directory or file that a client works in.
    pub struct Root {
        /// Its `file://` URI.
        required uri: String = "uri",
        /// A name to show to people.
        optional name: String = "name",
    }
}

impl Root {
    /// The root at this URI.
    pub fn new(uri: impl Into<String>) -> Self {
        Self { uri: uri.into(), ..Self::default() }
    }
}

open_struct! {
    /// The result of `roots/list`.
    pub struct ListRootsResult {
        /// The roots.
        required roots: Vec<Root> = "roots",
    }
}

impl ListRootsResult {
    /// A result with these roots.
    pub fn new(roots: impl IntoIterator<Item = Root>) -> Self {
        Self { roots: roots.into_iter().collect(), ..Self::default() }
    }
}
