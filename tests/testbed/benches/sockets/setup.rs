//! A server with one thing switched on, in a process of its own, and a client to match.

use std::env;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use mcp_sansio_tokio::{
    Bind, Client, Config, Generation, Network, Program, Rate, ResourceServer, Router, ServerConfig, json,
};
use rcgen::{KeyPair, PKCS_ED25519, SigningKey};
use serde::{Deserialize, Serialize};

/// The variable that has the URL of a Valkey or Redis.
pub(crate) const STORE: &str = "MCP_BENCH_STORE";
const RESOURCE: &str = "http://127.0.0.1/mcp";
const ISSUER: &str = "https://login.example.com";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Setup {
    Modern,
    Legacy,
    HttpSse,
    Stdio,
    Tls,
    RateLimits,
    OAuth,
    LegacyWithStore,
    TwoThreads,
}

#[derive(Serialize, Deserialize, schemars::JsonSchema)]
pub(crate) struct Text<T> {
    pub message: T,
}

/// What a server prints once it listens.
#[derive(Default, Serialize, Deserialize)]
struct Invitation {
    url: String,
    certificate: Option<String>,
    token: Option<String>,
}

/// It ends when this is dropped, since that closes its stdin.
pub(crate) struct Server {
    setup: Setup,
    invitation: Invitation,
    _child: Option<Child>,
}

impl Server {
    pub(crate) fn start(setup: Setup) -> Self {
        if setup == Setup::Stdio {
            return Self { setup, invitation: Invitation::default(), _child: None };
        }
        let mut command = Command::new(env::current_exe().unwrap());
        let mut child =
            command.args(setup.arguments()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { setup, invitation: serde_json::from_str(&line).unwrap(), _child: Some(child) }
    }

    pub(crate) fn client(&self) -> Client {
        let Invitation { url, certificate, token } = &self.invitation;
        let config = match self.setup {
            Setup::Stdio => Program::new(env::current_exe().unwrap()).args(self.setup.arguments()).into(),
            Setup::HttpSse => Config::new(format!("{url}/sse")),
            Setup::Legacy | Setup::LegacyWithStore => {
                Config::new(format!("{url}/mcp")).generation(Generation::Legacy)
            }
            _ => Config::new(format!("{url}/mcp")),
        };
        let config = token
            .iter()
            .fold(config, |config, token| config.header("authorization", format!("Bearer {token}")));
        mcp_sansio_tokio::client(config, certificate.iter().cloned().fold(Network::new(), Network::trust))
            .unwrap()
    }
}

impl Setup {
    fn arguments(self) -> [String; 2] {
        ["serve".into(), json!(self).to_string()]
    }

    pub(crate) async fn serve(self) {
        let router = Router::new("bench", "1")
            .tool("echo", "", async |Text::<String> { message }, _cx| Ok(message))
            .tool("cpu", "", async |(), _cx| Ok(crate::cpu_micros()));
        let (mut bind, mut config, mut invitation) =
            (Bind::new("127.0.0.1:0"), ServerConfig::new(), Invitation::default());
        let unreached = Rate::per_second(10_000_000);
        match self {
            Self::Stdio => return mcp_sansio_tokio::serve_stdio(router, &config).await.unwrap(),
            Self::Tls => {
                let own = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
                bind = bind.tls(own.cert.pem(), own.signing_key.serialize_pem());
                invitation.certificate = Some(own.cert.pem());
            }
            Self::RateLimits => config = config.request_limit(unreached).message_limit(unreached),
            Self::OAuth => config = config.oauth(guard(invitation.token.insert(String::new()))),
            Self::LegacyWithStore => {
                config = config.store(mcp_sansio_valkey::Valkey::connect(env::var(STORE).unwrap()).unwrap());
            }
            Self::Modern | Self::Legacy | Self::HttpSse | Self::TwoThreads => {}
        }
        let server = mcp_sansio_tokio::start(bind, router, &config).unwrap();
        invitation.url =
            format!("{}://{}", if self == Self::Tls { "https" } else { "http" }, server.address());
        println!("{}", json!(invitation));
        tokio::task::spawn_blocking(|| std::io::stdin().read(&mut [0])).await.unwrap().unwrap();
    }
}

/// Also makes a `token` that it accepts, as long as one with an RSA signature and the usual claims.
fn guard(token: &mut String) -> ResourceServer {
    let key = KeyPair::generate_for(&PKCS_ED25519).unwrap();
    let keys =
        json!({ "keys": [{ "kty": "OKP", "crv": "Ed25519", "x": BASE64.encode(key.public_key_raw()) }] });
    let claims = json!({ "iss": ISSUER, "aud": RESOURCE, "sub": "ana", "scope": "mcp", "exp": u32::MAX, "more": "x".repeat(450) });
    let message = [json!({ "alg": "EdDSA" }), claims].map(|part| BASE64.encode(part.to_string())).join(".");
    *token = format!("{message}.{}", BASE64.encode(key.sign(message.as_bytes()).unwrap()));
    ResourceServer::new(RESOURCE, ISSUER).scopes(["mcp"]).keys(keys)
}
