#[path = "../../common/mod.rs"]
#[expect(dead_code, reason = "other tests use the rest")]
mod common;
pub(crate) mod issuer;
pub(crate) mod rig;
pub(crate) mod site;

pub(crate) use self::common::{PATIENCE, assert_says, wait_until};
