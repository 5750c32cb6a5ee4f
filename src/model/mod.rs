//! Typed parameters and results.
//!
//! Each type keeps the members that it does not know in its `extra`, and a [`Content`] of an unknown kind
//! stays as it came, so both survive a round trip with every number exact.

#[macro_use]
mod open;
mod binary;
mod capabilities;
mod completion;
mod content;
mod elicitation;
mod input;
mod notice;
mod peer;
mod prompt;
mod resource;
mod sampling;
mod tool;

pub use capabilities::{ClientCapabilities, ElicitationModes, Feature, SamplingFeatures, ServerCapabilities};
pub use completion::{Argument, CompleteParams, CompleteResult, Completion, CompletionContext, Reference};
pub use content::{Annotations, Content, EmbeddedResource, Media, Role, Text, ToolResult, ToolUse};
pub use elicitation::{Action, Choice, ElicitParams, ElicitResult, Field, FieldItems, Fields, FormSchema};
pub use input::{InputRequest, InputRequiredResult, ListRootsResult, Root};
pub use notice::{Cancellation, Filter, ListenParams, LogMessage, Progress};
pub use open::Extra;
pub use peer::{DiscoverResult, Icon, Implementation, Server};
pub use prompt::{
    GetPromptParams, GetPromptResult, ListPromptsResult, Prompt, PromptArgument, PromptMessage, prompt_params,
};
pub use resource::{
    CacheScope, ListResourceTemplatesResult, ListResourcesResult, PageParams, ReadResourceResult, Resource,
    ResourceContents, ResourceParams, ResourceTemplate,
};
pub use sampling::{
    CreateMessageParams, CreateMessageResult, Items, ModelHint, ModelPreferences, SamplingMessage, ToolChoice,
};
pub use tool::{CallToolParams, CallToolResult, ListToolsResult, Tool, ToolAnnotations};
