//! What every request of one session has in common.

use std::sync::Arc;

use http::{HeaderMap, HeaderValue};

use super::Target;
use crate::protocol::{Generation, Version};

/// Where requests go and what they carry, as far as negotiation has found out.
#[derive(Clone)]
pub(in crate::client) struct Link {
    /// Counts negotiations, so that late news of an old session starts nothing.
    pub epoch: u64,
    pub generation: Generation,
    /// `None` until the server has answered `initialize`.
    pub version: Option<Version>,
    pub session_id: Option<HeaderValue>,
    pub target: Target,
    /// The user's own.
    pub headers: Arc<HeaderMap>,
}
