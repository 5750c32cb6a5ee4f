//! Compiles the examples in the README and the manual.

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/clients.md")]
#[doc = include_str!("../../../docs/deployment.md")]
#[doc = include_str!("../../../docs/from-rmcp.md")]
#[doc = include_str!("../../../docs/guarantees.md")]
#[doc = include_str!("../../../docs/handlers.md")]
#[doc = include_str!("../../../docs/servers.md")]
#[doc = include_str!("../../../docs/oauth.md")]
struct Manual;
