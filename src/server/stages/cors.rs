//! Stage 3: what lets a page from a listed origin make its requests and read the answers.

use http::header::*;
use http::{Method, request};

pub(in crate::server) fn allow(origin: &HeaderValue, head: &request::Parts, headers: &mut HeaderMap) {
    const MCP_HEADERS: &str = "authorization, content-type, last-event-id, mcp-method, mcp-name, \
                               mcp-protocol-version, mcp-session-id";
    const EXPOSED: &str = "mcp-session-id, mcp-protocol-version, www-authenticate, retry-after";
    let fixed = HeaderValue::from_static;
    headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
    headers.insert(ACCESS_CONTROL_EXPOSE_HEADERS, fixed(EXPOSED));
    headers.insert(VARY, fixed("origin"));
    if head.method == Method::OPTIONS {
        headers.insert(ACCESS_CONTROL_ALLOW_METHODS, fixed("GET, POST, DELETE"));
        headers.insert(ACCESS_CONTROL_MAX_AGE, fixed("600"));
        headers.insert(ACCESS_CONTROL_ALLOW_HEADERS, fixed(MCP_HEADERS));
        // No list could name every `Mcp-Param-*`, and the origin is trusted.
        for asked in head.headers.get_all(ACCESS_CONTROL_REQUEST_HEADERS) {
            headers.append(ACCESS_CONTROL_ALLOW_HEADERS, asked.clone());
        }
    }
}
