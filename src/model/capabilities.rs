use std::collections::BTreeMap;

use crate::jsonrpc::Json;
use crate::protocol::Change;

open_struct! {
    /// What a server offers. `None` means that it does not.
    pub struct ServerCapabilities {
        /// Tools.
        lenient tools: Feature = "tools",
        /// Prompts.
        lenient prompts: Feature = "prompts",
        /// Resources and their templates.
        lenient resources: Feature = "resources",
        /// Suggestions for arguments.
        lenient completions: Feature = "completions",
        /// Log messages.
        lenient logging: Feature = "logging",
        /// The settings of each extension, by its identifier.
        lenient extensions: BTreeMap<String, Json> = "extensions",
        /// What no specification covers.
        lenient experimental: BTreeMap<String, Json> = "experimental",
    }
}

impl ServerCapabilities {
    /// Whether the server promises to tell listeners of this change.
    pub fn announces(&self, change: &Change) -> bool {
        let promise = match change {
            Change::Tools => self.tools.as_ref().map(|tools| tools.list_changed),
            Change::Prompts => self.prompts.as_ref().map(|prompts| prompts.list_changed),
            Change::Resources => self.resources.as_ref().map(|resources| resources.list_changed),
            Change::Resource(_) => self.resources.as_ref().map(|resources| resources.subscribe),
        };
        promise == Some(Some(true))
    }
}

open_struct! {
    /// The details of a capability.
    pub struct Feature {
        /// Changes to its list are announced.
        lenient list_changed: bool = "listChanged",
        /// Updates of single resources are announced.
        lenient subscribe: bool = "subscribe",
    }
}

open_struct! {
    /// What a client can be asked for. `None` means that it cannot.
    pub struct ClientCapabilities {
        /// Something from its user.
        lenient elicitation: ElicitationModes = "elicitation",
        /// A message from its model.
        lenient sampling: SamplingFeatures = "sampling",
        /// The directories that it works in.
        lenient roots: Feature = "roots",
        /// The settings of each extension, by its identifier.
        lenient extensions: BTreeMap<String, Json> = "extensions",
        /// What no specification covers.
        lenient experimental: BTreeMap<String, Json> = "experimental",
    }
}

open_struct! {
    /// How a client can ask its user. With neither, it shows forms.
    pub struct ElicitationModes {
        /// It shows forms.
        lenient form: Feature = "form",
        /// It offers to open a URL.
        lenient url: Feature = "url",
    }
}

open_struct! {
    /// What a client's sampling can do beyond messages.
    pub struct SamplingFeatures {
        /// It can add context from its servers.
        lenient context: Feature = "context",
        /// Its model can be given tools.
        lenient tools: Feature = "tools",
    }
}
