//! The rules of MCP that both ends share.

pub mod header;
pub mod meta;
pub mod method;
mod notification;
mod param_headers;
pub(crate) mod request;
pub(crate) mod result;
pub mod revision;
mod version;

pub use notification::{Change, Level};
pub use param_headers::{InvalidAnnotation, ParamHeaders};
pub use version::{Generation, Version};
