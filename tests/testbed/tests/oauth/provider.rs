//! Our client and our server, with a real authorization server between them.

use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use mcp_sansio_blocking::{Browser, Config, Error, OAuth, ResourceServer, ServerConfig};
use serde_json::{Value, json};

use crate::support::issuer::now;
use crate::support::site::{on_free_port, router};
use crate::support::{PATIENCE, assert_says, wait_until};

#[derive(Clone)]
struct Provider {
    url: String,
    /// It follows redirects and keeps cookies.
    agent: ureq::Agent,
    /// The scopes of each sign-in.
    asked: Arc<Mutex<Vec<String>>>,
}

impl Provider {
    fn new() -> Self {
        let url = std::env::var("OIDC_PROVIDER").expect("OIDC_PROVIDER holds the provider's URL");
        let provider = Self {
            url,
            agent: ureq::Agent::config_builder().proxy(None).build().new_agent(),
            asked: Arc::default(),
        };
        provider.control("grants");
        provider
    }

    fn control(&self, what: &str) -> Value {
        let mut response = self.agent.post(format!("{}/test/{what}", self.url)).send_empty().unwrap();
        serde_json::from_reader(response.body_mut().as_reader()).unwrap()
    }

    fn server(&self, resource: String) -> ServerConfig {
        ServerConfig::new().oauth(ResourceServer::new(resource, &self.url).scopes(["mcp"]))
    }

    fn client(&self, origin: &str) -> Config {
        let Self { agent, asked, .. } = self.clone();
        let browser = Browser::with(move |url| {
            let page = url::Url::parse(url).unwrap();
            asked
                .lock()
                .unwrap()
                .extend(page.query_pairs().filter(|it| it.0 == "scope").map(|it| it.1.into()));
            agent.get(url).call().map(drop).map_err(std::io::Error::other)
        });
        Config::new(format!("{origin}/mcp")).timeout(PATIENCE).oauth(OAuth::sign_in(browser))
    }

    fn go_through_every_stage(&self, origin: &str, call: impl Fn(&str) -> Result<String, Error>) {
        // The token that our server has been shown, its header and its claims.
        let token = || {
            let text = call("token").unwrap();
            let part = |index| BASE64_URL_SAFE_NO_PAD.decode(text.split('.').nth(index).unwrap()).unwrap();
            let [header, claims] = [0, 1].map(|index| serde_json::from_slice::<Value>(&part(index)).unwrap());
            (text, header, claims)
        };
        let expire = |claims: &Value| wait_until(|| now() > claims["exp"].as_u64().unwrap());
        let has_granted = |kind| self.control("grants").as_array().unwrap().contains(&json!(kind));
        let asked = || self.asked.lock().unwrap().clone();

        let (first, _, claims) = token();
        assert_eq!(
            [&claims["sub"], &claims["aud"], &claims["scope"]],
            ["ana", &format!("{origin}/mcp"), "mcp"]
        );
        assert!(has_granted("authorization_code"));
        assert_eq!(asked(), ["mcp offline_access"]);
        println!("ok   signed in");

        let bare = Config::new(format!("{origin}/mcp")).header("authorization", format!("Bearer {first}"));
        let call_bare =
            |tool| mcp_sansio_blocking::connect(bare.clone()).and_then(|it| it.call_tool(tool, ()));
        assert_says(format!("{:?}", call_bare("write").unwrap_err()), "insufficient_scope");
        println!("ok   refused for scope");

        assert_eq!(call("write").unwrap(), "written");
        assert_eq!(asked(), ["mcp offline_access", "mcp offline_access write"]);
        assert!(has_granted("authorization_code"));
        let (_, old_header, claims) = token();
        assert_eq!(claims["scope"], "mcp write");
        println!("ok   stepped up");

        expire(&claims);
        assert_says(call_bare("who").unwrap_err(), "401");
        assert_eq!(call("write").unwrap(), "written");
        assert!(has_granted("refresh_token"));
        println!("ok   refreshed after expiry");

        let key_id = self.control("rotate");
        expire(&token().2);
        let (_, header, _) = token();
        assert_eq!(header["kid"], key_id);
        assert_ne!(old_header["kid"], key_id);
        assert_eq!((call("write").unwrap(), asked().len()), ("written".into(), 2));
        println!("ok   went on with a new key");
    }
}

#[test]
#[ignore = "needs oidc-provider, which .ci/oauth starts"]
fn on_tokio() {
    let (provider, runtime) = (Provider::new(), tokio::runtime::Runtime::new().unwrap());
    let _inside = runtime.enter();
    let (_server, origin) = on_free_port(|address, resource| {
        mcp_sansio_tokio::start(address, router(), &provider.server(resource))
    });
    let client = runtime.block_on(mcp_sansio_tokio::connect(provider.client(&origin))).unwrap();
    provider.go_through_every_stage(&origin, |tool| {
        Ok(runtime.block_on(client.call_tool(tool, ()))?.text().unwrap().into())
    });
}

#[test]
#[ignore = "needs oidc-provider, which .ci/oauth starts"]
fn on_blocking() {
    let provider = Provider::new();
    let (_server, origin) = on_free_port(|address, resource| {
        mcp_sansio_blocking::start(address, router(), &provider.server(resource))
    });
    let client = mcp_sansio_blocking::connect(provider.client(&origin)).unwrap();
    provider.go_through_every_stage(&origin, |tool| Ok(client.call_tool(tool, ())?.text().unwrap().into()));
}
