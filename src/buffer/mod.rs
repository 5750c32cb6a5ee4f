//! Byte buffers that copy a payload only when they must.

pub(crate) mod body;
mod gather;
mod recycled;

pub use body::Body;
pub(crate) use gather::Gather;
pub(crate) use recycled::Recycled;
