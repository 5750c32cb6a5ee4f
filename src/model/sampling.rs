use std::ops::Deref;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Content, Role, Tool};
use crate::jsonrpc::Json;

open_struct! {
    /// A server's request for a message from the client's model.
    pub struct CreateMessageParams {
        /// The conversation so far.
        required messages: Vec<SamplingMessage> = "messages",
        /// The most tokens to make.
        required max_tokens: u64 = "maxTokens",
        /// A system prompt, which the client may change or drop.
        optional system_prompt: String = "systemPrompt",
        /// What the server would like of the model.
        optional model_preferences: ModelPreferences = "modelPreferences",
        /// Whose context to add: `none`, `thisServer` or `allServers`.
        optional include_context: String = "includeContext",
        /// The temperature.
        optional temperature: f64 = "temperature",
        /// Texts at which to stop.
        optional stop_sequences: Vec<String> = "stopSequences",
        /// Settings for the model's provider.
        optional metadata: Json = "metadata",
        /// Tools that the model may ask for.
        optional tools: Vec<Tool> = "tools",
        /// Whether it must.
        optional tool_choice: ToolChoice = "toolChoice",
    }
}

impl CreateMessageParams {
    /// Asks for the answer to one message from the person.
    pub fn new(message: impl Into<Content>, max_tokens: u64) -> Self {
        Self { messages: vec![SamplingMessage::new(Role::User, message)], max_tokens, ..Self::default() }
    }
}

open_struct! {
    /// One message of a conversation with a model.
    pub struct SamplingMessage {
        /// Who says it.
        required role: Role = "role",
        /// What they say.
        required content: Items = "content",
    }
}

impl SamplingMessage {
    /// A message of one item.
    pub fn new(role: Role, content: impl Into<Content>) -> Self {
        Self { role, content: Items::One(content.into()), ..Self::default() }
    }
}

open_struct! {
    /// What a server would like of a model. Each priority is from 0 to 1.
    pub struct ModelPreferences {
        /// Models that would suit, the best first.
        optional hints: Vec<ModelHint> = "hints",
        /// How much a low price matters.
        optional cost_priority: f64 = "costPriority",
        /// How much speed matters.
        optional speed_priority: f64 = "speedPriority",
        /// How much ability matters.
        optional intelligence_priority: f64 = "intelligencePriority",
    }
}

open_struct! {
    /// A model that would suit.
    pub struct ModelHint {
        /// Part of its name.
        optional name: String = "name",
    }
}

open_struct! {
    /// Whether a model must use a tool.
    pub struct ToolChoice {
        /// `auto`, `required` or `none`.
        optional mode: String = "mode",
    }
}

open_struct! {
    /// The message that a client's model has made.
    pub struct CreateMessageResult {
        /// Who says it.
        required role: Role = "role",
        /// What they say.
        required content: Items = "content",
        /// The model's name.
        defaulted model: String = "model",
        /// Why it stopped, such as `endTurn`, `maxTokens` or `toolUse`.
        optional stop_reason: String = "stopReason",
    }
}

impl CreateMessageResult {
    /// A message of one item from this model.
    pub fn new(model: impl Into<String>, content: impl Into<Content>) -> Self {
        Self {
            role: Role::Assistant,
            content: Items::One(content.into()),
            model: model.into(),
            ..Self::default()
        }
    }

    /// The first item of text.
    pub fn text(&self) -> Option<&str> {
        self.content.iter().find_map(Content::as_text)
    }
}

/// The content of a message in sampling. It derefs to a slice.
#[derive(Clone, Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "the large variant is the common one")]
pub enum Items {
    /// One item, which every revision can carry.
    One(Content),
    /// A list, since 2025-11-25.
    Many(Vec<Content>),
}

impl Default for Items {
    fn default() -> Self {
        Self::One(Content::default())
    }
}

impl Deref for Items {
    type Target = [Content];

    fn deref(&self) -> &[Content] {
        match self {
            Self::One(item) => std::slice::from_ref(item),
            Self::Many(items) => items,
        }
    }
}

impl Serialize for Items {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::One(item) => item.serialize(serializer),
            Self::Many(items) => items.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Items {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Json::deserialize(deserializer)?;
        let is_list = json.as_bytes().starts_with(b"[");
        if is_list { json.decode().map(Self::Many) } else { json.decode().map(Self::One) }
            .map_err(D::Error::custom)
    }
}
