//! An authorization server's documents, and a token that it has signed.

use mcp_sansio::http::Response;
use mcp_sansio::json;
use mcp_sansio::server::oauth::KeyFetch;
use mcp_sansio::time::Now;

use crate::script::Script;

pub const ISSUER: &str = "https://login.test";

/// For the subject `c` at `http://localhost/mcp`, until 2100.
pub const TOKEN: &str = "Bearer eyJhbGciOiJFZERTQSIsImtpZCI6ImsifQ.\
    eyJpc3MiOiJodHRwczovL2xvZ2luLnRlc3QiLCJhdWQiOiJodHRwOi8vbG9jYWxob3N0L21jcCIsInN1YiI6ImMiLCJleHAiOjQxMDI0NDQ4MDB9.\
    tgGff2zsJJ9GGX_sdxwpBI2X32Z4VOWcyLUMpYd_AVn54QUk8khwuMVbymNeRx9G8ik1LPM8pAVem6-NQZB6Cg";

pub fn serve(mut fetch: KeyFetch, script: &mut Script<'_>, now: Now) {
    while let Some(request) = fetch.request() {
        let key = json!({ "kty": "OKP", "crv": "Ed25519", "kid": "k", "x": "X9vZmLH2NN1LGMBq5S76fSc_EF9tccDrjxgCq2ZPhws" });
        let document = match request.uri().path() {
            "/keys" => json!({ "keys": [key] }),
            _ => json!({ "issuer": ISSUER, "jwks_uri": format!("{ISSUER}/keys") }),
        };
        let response = Response::builder().status(script.pick(&[200, 200, 200, 404, 500]));
        fetch.handle_response(Ok(response.body(script.json(document)).unwrap()), now);
    }
}
