//! Typed parameters and results.
//!
//! Each type keeps the members that it does not know in its `extra`, and a [`Content`] of an unknown kind
//! stays as it came, so both survive a round trip with every number exact.

#[macro_use]
mod open;
mod content;
mod peer;
mod tool;

pub use content::{Content, EmbeddedResource, Media, ResourceContents, ResourceLink, Text};
pub use open::Extra;
pub use peer::{Implementation, Progress, Server};
pub use tool::{CallToolResult, ListToolsResult, Tool, ToolAnnotations};
