//! The resource server, as any HTTP client sees it.

use std::io::Read;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::{Algorithm, EncodingKey};
use mcp_sansio::oauth::Challenge;
use mcp_sansio_blocking::{
    AuthError, ErrorKind, Generation, OAuth, Principal, ResourceServer, ServerConfig, connect, start,
};
use serde_json::{Value, json};
use ureq::http::{Request, Response};

use crate::support::issuer::{Issuer, Key, now, unsigned};
use crate::support::site::{GENERATIONS, Site, router};
use crate::support::{PATIENCE, assert_says};

fn send(verb: &str, url: String, token: &str) -> Response<ureq::Body> {
    let agent =
        ureq::Agent::config_builder().proxy(None).http_status_as_error(false).timeout_global(Some(PATIENCE));
    let request = Request::builder().method(verb).uri(url).header("authorization", format!("Bearer {token}"));
    agent.build().new_agent().run(request.body(()).unwrap()).unwrap()
}

impl Site {
    /// A good token's claims, but for `changes`. Null leaves one out.
    fn claims(&self, changes: Value) -> Value {
        let (iss, aud) = (self.issuer.url(), format!("{}/mcp", self.origin));
        let mut claims = json!({ "iss": iss, "aud": aud, "sub": "ana", "exp": now() + 600, "scope": "mcp" });
        let members = claims.as_object_mut().unwrap();
        members.extend(changes.as_object().unwrap().clone());
        members.retain(|_, value| !value.is_null());
        claims
    }

    fn token(&self, changes: Value) -> String {
        let claims = self.claims(changes);
        self.issuer.state().keys[0].sign(&claims)
    }

    /// Calls a tool, and gives the status and challenge of a refusal.
    fn call(&self, generation: Generation, token: &str, tool: &str) -> Result<String, (u16, String)> {
        let client = connect(self.config(generation).header("authorization", format!("Bearer {token}")));
        match client.and_then(|client| client.call_tool(tool, ())) {
            Ok(result) => Ok(result.text().unwrap().to_owned()),
            Err(error) => match error.kind() {
                ErrorKind::Status(reply) => {
                    Err((reply.status.as_u16(), reply.challenge.clone().unwrap_or_default()))
                }
                _ => panic!("{error}"),
            },
        }
    }

    fn challenge(&self, generation: Generation, error: &str, scope: &str) -> String {
        let path = if generation == Generation::HttpSse { "sse" } else { "mcp" };
        let metadata = format!("{}/.well-known/oauth-protected-resource/{path}", self.origin);
        format!(r#"Bearer error="{error}", scope="{scope}", resource_metadata="{metadata}""#)
    }
}

#[test]
fn bad_tokens_are_refused_on_both_transports() {
    let site = Site::new();
    let (good, claims) = (site.token(json!({})), site.claims(json!({})));
    let hmac = |secret: &[u8]| {
        let mut header = jsonwebtoken::Header::new(Algorithm::HS256);
        header.kid = Some("first".into());
        jsonwebtoken::encode(&header, &claims, &EncodingKey::from_secret(secret).unwrap()).unwrap()
    };
    let public = site.issuer.state().keys[0].pair.public_key_raw().to_vec();
    let public_pem = site.issuer.state().keys[0].pair.public_key_pem();
    let with_signature = |algorithm, claims: &Value| {
        let signature = good.rsplit('.').next().unwrap();
        format!("{}.{signature}", unsigned(&json!({ "alg": algorithm, "kid": "first" }), claims))
    };
    let table = [
        ("expired", site.token(json!({ "exp": now() - 5 }))),
        ("not yet valid", site.token(json!({ "nbf": now() + 300 }))),
        ("no expiry", site.token(json!({ "exp": null }))),
        ("an expiry that is no number", site.token(json!({ "exp": "never" }))),
        ("wrong audience", site.token(json!({ "aud": [site.origin, "https://other.test/mcp"] }))),
        ("no audience", site.token(json!({ "aud": null }))),
        ("wrong issuer", site.token(json!({ "iss": "https://other.test" }))),
        ("no issuer", site.token(json!({ "iss": null }))),
        ("bound to a key", site.token(json!({ "cnf": { "jkt": "x" } }))),
        ("alg none", unsigned(&json!({ "alg": "none", "kid": "first" }), &claims) + "."),
        ("an HMAC made with the public key", hmac(&public)),
        ("an HMAC made with its PEM", hmac(public_pem.as_bytes())),
        ("an algorithm that is not the key's", with_signature("RS256", &claims)),
        (
            "other claims under a cached signature",
            with_signature("EdDSA", &site.claims(json!({ "sub": "eve" }))),
        ),
        ("unknown key", Key::new("unknown").sign(&claims)),
        ("another key with a known id", Key::new("first").sign(&claims)),
        ("no JWT", "opaque".into()),
    ];
    for generation in GENERATIONS {
        assert_eq!(site.call(generation, &good, "who").unwrap(), "ana");
        for (name, token) in &table {
            let refusal = (401, site.challenge(generation, "invalid_token", "mcp"));
            assert_eq!(site.call(generation, token, "who"), Err(refusal), "{name} in {generation}");
        }
    }
}

#[test]
fn a_missing_scope_is_a_403_that_names_all_that_are_needed() {
    let site = Site::with(|oauth| {
        ServerConfig::new().oauth(oauth.implies("editor", "write").implies("admin", "editor"))
    });
    for generation in GENERATIONS {
        let call = |claims| site.call(generation, &site.token(claims), "write");
        let refusal = |scope| Err((403, site.challenge(generation, "insufficient_scope", scope)));
        assert_eq!(call(json!({ "scope": "write" })), refusal("mcp"));
        assert_eq!(call(json!({})), refusal("mcp write"));
        assert_eq!(call(json!({ "scope": null, "scp": ["mcp", "admin"] })).unwrap(), "written");
    }
}

#[test]
fn metadata_is_open_to_all_at_each_of_its_paths() {
    let site = Site::new();
    let at =
        |verb, path| send(verb, format!("{}/.well-known/oauth-protected-resource{path}", site.origin), "");
    for (path, resource) in [("", "mcp"), ("/mcp", "mcp"), ("/mcp/", "mcp"), ("/sse", "sse")] {
        let (resource, issuers) = (format!("{}/{resource}", site.origin), [site.issuer.url()]);
        let wanted =
            json!({ "resource": resource, "authorization_servers": issuers, "scopes_supported": ["mcp"] });
        assert_eq!(
            serde_json::from_reader::<_, Value>(at("GET", path).body_mut().as_reader()).unwrap(),
            wanted
        );
    }
    assert_eq!(at("GET", "/other").status(), 404);
    let refused = at("DELETE", "/mcp");
    assert_eq!((refused.status().as_u16(), refused.headers()["allow"].as_bytes()), (405, &b"GET"[..]));
}

#[test]
fn under_a_prefix_the_metadata_is_there_too() {
    let (runtime, issuer) = (tokio::runtime::Runtime::new().unwrap(), Issuer::start());
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let (base, _inside) = (format!("http://{}/api", listener.local_addr().unwrap()), runtime.enter());
    let config = ServerConfig::new().oauth(ResourceServer::new(format!("{base}/mcp"), issuer.url()));
    let app = axum::Router::new()
        .nest_service("/api", mcp_sansio_tower::McpService::new(router(), &config).unwrap());
    runtime.spawn(async { axum::serve(listener, app).await });
    let challenge = Challenge::find(send("GET", format!("{base}/mcp"), "").headers()).unwrap();
    assert_eq!(
        challenge.resource_metadata.unwrap(),
        format!("{base}/.well-known/oauth-protected-resource/mcp")
    );
    let oauth = OAuth::sign_in(mcp_sansio_blocking::Browser::with(move |url| issuer.visit(url)));
    for path in ["mcp", "sse"] {
        let client = connect(mcp_sansio_blocking::Config::new(format!("{base}/{path}")).oauth(oauth.clone()));
        assert_eq!(client.unwrap().call_tool("write", ()).unwrap().text(), Some("written"));
    }
}

#[test]
fn opaque_tokens_go_to_the_users_function_and_refused_jwts_do_not() {
    let with_function = |oauth| {
        ServerConfig::new().oauth(oauth).authenticate_blocking(|head| {
            match head.headers["authorization"].as_bytes() {
                b"Bearer wrong" => Err(AuthError::Denied),
                _ => Ok(Principal::new("bo").with_scopes(["mcp"])),
            }
        })
    };
    let (mixed, opaque) = (Site::with(with_function), Site::with(|oauth| with_function(oauth.opaque())));
    for (site, for_expired) in [(mixed, Err(401)), (opaque, Ok("bo".into()))] {
        let call = |token: &str| site.call(Generation::Modern, token, "who").map_err(|(status, _)| status);
        assert_eq!([call("right"), call("wrong")], [Ok("bo".into()), Err(401)]);
        assert_eq!(call(&site.token(json!({ "exp": 1 }))), for_expired);
    }
}

#[test]
fn fixed_keys_need_no_issuer_and_fetched_ones_do() {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let [x, y] = [1, 33].map(|at| BASE64_URL_SAFE_NO_PAD.encode(&key.public_key_raw()[at..at + 32]));
    let jwks = json!({ "keys": [{ "kty": "EC", "crv": "P-256", "x": x, "y": y }] });
    let fixed = Site::with(|oauth| ServerConfig::new().oauth(oauth.keys(jwks.clone()).audience("api")));
    let fetched = Site::new();
    (fixed.issuer.state().is_down, fetched.issuer.state().is_down) = (true, true);
    let (key, claims) = (
        EncodingKey::from_ec_pem(key.serialize_pem().as_bytes()).unwrap(),
        fixed.claims(json!({ "aud": "api" })),
    );
    let token = jsonwebtoken::encode(&jsonwebtoken::Header::new(Algorithm::ES256), &claims, &key).unwrap();
    assert_eq!(fixed.call(Generation::Modern, &token, "who").unwrap(), "ana");
    assert_eq!(send("GET", format!("{}/sse", fetched.origin), &fetched.token(json!({}))).status(), 503);
}

#[test]
fn a_stream_ends_when_its_token_expires() {
    let (site, expiry) = (Site::new(), now() + 4);
    let mut stream = send("GET", format!("{}/sse", site.origin), &site.token(json!({ "exp": expiry })));
    let mut text = String::new();
    stream.body_mut().as_reader().read_to_string(&mut text).unwrap();
    assert_says(text, "endpoint");
    assert!(now() + 1 >= expiry);
}

#[test]
fn unusable_settings_fail_at_start() {
    let (resource, issuer) = ("https://mcp.test/mcp", "https://login.test");
    let good = || ResourceServer::new(resource, issuer);
    for (oauth, words) in [
        (ResourceServer::new("mcp.test", issuer), "the resource needs"),
        (ResourceServer::new("https://mcp.test/mcp#x", issuer), "the resource needs"),
        (ResourceServer::new(resource, "http://login.test"), "the issuer needs"),
        (ResourceServer::new(resource, "https://login.test?tenant=1"), "has a query"),
        (good().jwks_url("http://login.test/keys"), "the JWKS needs"),
        (good().keys(json!({ "keys": [{ "kty": "oct", "k": "c2VjcmV0" }] })), "has no RSA"),
        (good().scopes(["a b"]), "holds a space"),
        (good().implies("admin", "a b"), "holds a space"),
        (good().audience(""), "audience is empty"),
        (good().opaque(), "need a function"),
    ] {
        assert_says(start("127.0.0.1:0", router(), &ServerConfig::new().oauth(oauth)).unwrap_err(), words);
    }
}
