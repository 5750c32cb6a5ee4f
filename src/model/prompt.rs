use std::collections::BTreeMap;

use super::{CacheScope, Content, Icon, Role};
use crate::jsonrpc::{Json, Object};

open_struct! {
    /// A template for messages, which a person picks and fills in.
    pub struct Prompt {
        /// The name to get it by.
        required name: String = "name",
        /// A name to show to people.
        optional title: String = "title",
        /// What it is for.
        optional description: String = "description",
        /// What it is filled in with.
        optional arguments: Vec<PromptArgument> = "arguments",
        /// Pictures to show for it.
        lenient icons: Vec<Icon> = "icons",
        /// What extensions add.
        optional meta: Json = "_meta",
    }
}

open_struct! {
    /// One argument of a prompt. Its value is always a string.
    pub struct PromptArgument {
        /// Its name.
        required name: String = "name",
        /// A name to show to people.
        optional title: String = "title",
        /// What it means.
        optional description: String = "description",
        /// Whether it must be given.
        optional required: bool = "required",
    }
}

open_struct! {
    /// One page of a server's prompts.
    pub struct ListPromptsResult {
        /// The prompts on this page.
        defaulted prompts: Vec<Prompt> = "prompts",
        /// Asks for the next page, if there is one.
        optional next_cursor: String = "nextCursor",
        /// How long it may be cached, in milliseconds.
        lenient ttl_ms: u64 = "ttlMs",
        /// Who may be given a cached copy.
        lenient cache_scope: CacheScope = "cacheScope",
    }
}

open_struct! {
    /// The parameters of `prompts/get`.
    pub struct GetPromptParams {
        /// The prompt.
        required name: String = "name",
        /// Its arguments.
        optional arguments: BTreeMap<String, String> = "arguments",
    }
}

open_struct! {
    /// One message of a prompt.
    pub struct PromptMessage {
        /// Who says it.
        required role: Role = "role",
        /// What they say.
        required content: Content = "content",
    }
}

impl PromptMessage {
    /// A message from the person.
    pub fn user(content: impl Into<Content>) -> Self {
        Self { content: content.into(), ..Self::default() }
    }

    /// A message from the model.
    pub fn assistant(content: impl Into<Content>) -> Self {
        Self { role: Role::Assistant, ..Self::user(content) }
    }
}

open_struct! {
    /// A prompt that has been filled in.
    pub struct GetPromptResult {
        /// What it is for.
        optional description: String = "description",
        /// Its messages.
        defaulted messages: Vec<PromptMessage> = "messages",
        /// What extensions add.
        optional meta: Json = "_meta",
    }
}

impl GetPromptResult {
    /// A result with these messages.
    pub fn new(messages: impl IntoIterator<Item = PromptMessage>) -> Self {
        Self { messages: messages.into_iter().collect(), ..Self::default() }
    }
}

/// One message from the user.
impl<T: Into<Content>> From<T> for GetPromptResult {
    fn from(content: T) -> Self {
        PromptMessage::user(content).into()
    }
}

impl From<PromptMessage> for GetPromptResult {
    fn from(message: PromptMessage) -> Self {
        Self::new([message])
    }
}

impl From<Vec<PromptMessage>> for GetPromptResult {
    fn from(messages: Vec<PromptMessage>) -> Self {
        Self::new(messages)
    }
}

/// The parameters of `prompts/get`. The protocol has only text for arguments, so any other value is sent as its JSON,
/// and `null` is left out.
pub fn prompt_params(name: &str, arguments: &Object) -> Object {
    let mut texts = Object::builder();
    for (key, value) in arguments.iter().filter(|(_, value)| !value.is_null()) {
        texts = texts.text(&key, &value.to_text().unwrap_or(value.as_str().into()));
    }
    Object::builder().text("name", name).raw("arguments", texts.finish().as_json()).finish()
}
