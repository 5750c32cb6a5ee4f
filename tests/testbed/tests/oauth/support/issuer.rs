//! A small authorization server, as a function and on loopback. The CLI's tests use it too.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::UNIX_EPOCH;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use rcgen::{KeyPair, PKCS_ED25519, SigningKey};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

pub(crate) const CLIENT_SECRET: &str = "hush-client-secret";

type Form = HashMap<String, String>;

pub(crate) struct Key {
    pub id: String,
    pub pair: KeyPair,
}

impl Key {
    pub(crate) fn new(id: &str) -> Self {
        Self { id: id.into(), pair: KeyPair::generate_for(&PKCS_ED25519).unwrap() }
    }

    pub(crate) fn jwk(&self) -> Value {
        json!({ "kty": "OKP", "crv": "Ed25519", "kid": self.id, "x": BASE64.encode(self.pair.public_key_raw()) })
    }

    pub(crate) fn sign(&self, claims: &Value) -> String {
        let message = unsigned(&json!({ "alg": "EdDSA", "kid": self.id }), claims);
        format!("{message}.{}", BASE64.encode(self.pair.sign(message.as_bytes()).unwrap()))
    }
}

pub(crate) fn unsigned(header: &Value, claims: &Value) -> String {
    [header, claims].map(|part| BASE64.encode(part.to_string())).join(".")
}

pub(crate) fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap().as_secs()
}

#[derive(Clone)]
pub(crate) struct Issuer(Arc<Mutex<State>>);

#[derive(Default)]
pub(crate) struct State {
    pub url: String,
    pub keys: Vec<Key>,
    /// `register`, `authorize`, `jwks` and each grant type, in the order that they were asked for.
    pub log: Vec<String>,
    /// All that it has given or been given, and that no log may hold.
    pub secrets: Vec<String>,
    /// The scopes of each access token.
    pub access_tokens: HashMap<String, String>,
    /// What each code and refresh token stands for. Each is good once.
    pub grants: HashMap<String, Form>,
    pub is_down: bool,
    pub is_declining: bool,
    /// A refresh token stays good, and the answer to it has an empty one.
    pub is_not_rotating: bool,
    /// A scope that is never granted.
    pub withheld: &'static str,
}

impl Issuer {
    pub(crate) fn new(url: &str) -> Self {
        Self(Arc::new(Mutex::new(State {
            url: url.into(),
            keys: vec![Key::new("first")],
            ..State::default()
        })))
    }

    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let issuer = Self::new(&format!("http://{}", listener.local_addr().unwrap()));
        let serving = issuer.clone();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|it| _ = serving.serve(&it)));
        issuer
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub(crate) fn url(&self) -> String {
        self.state().url.clone()
    }

    pub(crate) fn count(&self, entry: &str) -> usize {
        self.state().log.iter().filter(|logged| *logged == entry).count()
    }

    /// Does what a browser and its user do.
    pub(crate) fn visit(&self, url: &str) -> std::io::Result<()> {
        let (back, agent) = (self.state().authorize(url), ureq::Agent::config_builder().proxy(None));
        agent.build().new_agent().get(back).call().map(drop).map_err(std::io::Error::other)
    }

    fn serve(&self, mut stream: &TcpStream) -> Option<()> {
        let mut reader = BufReader::new(stream);
        let head: Vec<_> =
            (&mut reader).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
        let header = |name| head.iter().find_map(|line| line.strip_prefix(name));
        let mut body = vec![0; header("content-length: ").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body).ok()?;
        let (status, body) =
            self.state().answer(head.first()?.split(' ').nth(1)?, header("authorization: "), &body);
        write!(stream, "HTTP/1.0 {status} -\r\n\r\n{body}").ok()
    }
}

impl State {
    /// Where the browser is sent back to.
    pub(crate) fn authorize(&mut self, url: &str) -> String {
        self.log.push("authorize".into());
        let asked: Form = Url::parse(url).unwrap().query_pairs().into_owned().collect();
        let answer =
            if self.is_declining { ("error", "access_denied".into()) } else { ("code", self.grant(&asked)) };
        let query = [answer, ("state", asked["state"].clone()), ("iss", self.url.clone())];
        Url::parse_with_params(&asked["redirect_uri"], query).unwrap().into()
    }

    pub(crate) fn answer(&mut self, path: &str, authorization: Option<&str>, body: &[u8]) -> (u16, Value) {
        let url = &self.url;
        match path {
            _ if self.is_down => (503, Value::Null),
            "/.well-known/oauth-authorization-server" => {
                let mut metadata = json!({ "issuer": url, "code_challenge_methods_supported": ["S256"] });
                for name in ["authorization_endpoint", "token_endpoint", "registration_endpoint", "jwks_uri"]
                {
                    metadata[name] = format!("{url}/{name}").into();
                }
                (200, metadata)
            }
            "/jwks_uri" => {
                self.log.push("jwks".into());
                (200, json!({ "keys": Vec::from_iter(self.keys.iter().map(Key::jwk)) }))
            }
            "/registration_endpoint" => {
                self.log.push("register".into());
                (201, json!({ "client_id": "registered", "client_secret": CLIENT_SECRET }))
            }
            "/token_endpoint" => {
                self.token(authorization, form_urlencoded::parse(body).into_owned().collect())
            }
            _ => (404, Value::Null),
        }
    }

    /// A refusal quotes all that was sent, as careless servers do.
    fn token(&mut self, authorization: Option<&str>, form: Form) -> (u16, Value) {
        self.log.push(form["grant_type"].clone());
        self.secrets.extend(form.get("code_verifier").cloned());
        self.secrets.extend(authorization.map(|value| value.replace("Basic ", "")));
        let refusal = |error| {
            (400, json!({ "error": error, "error_description": format!("{authorization:?} {form:?}") }))
        };
        let basic =
            format!("Basic {}", BASE64_STANDARD.encode(format!("{}:{CLIENT_SECRET}", form["client_id"])));
        if authorization != Some(&basic) {
            return refusal("invalid_client");
        }
        let handle = form.get("code").or(form.get("refresh_token"));
        let Some(asked) = handle.map_or(Some(form.clone()), |handle| self.grants.remove(handle)) else {
            return refusal("invalid_grant");
        };
        if form.contains_key("code") {
            assert_eq!(BASE64.encode(Sha256::digest(&form["code_verifier"])), asked["code_challenge"]);
        }
        assert_eq!(form["resource"], asked["resource"]);
        let scopes = asked.get("scope").into_iter().flat_map(|scope| scope.split(' '));
        let scope = Vec::from_iter(scopes.filter(|scope| *scope != self.withheld)).join(" ");
        let (aud, exp, jti) = (&asked["resource"], now() + 3600, self.secrets.len());
        let claims =
            json!({ "iss": self.url, "sub": "ana", "aud": aud, "exp": exp, "scope": scope, "jti": jti });
        let token = self.keys[0].sign(&claims);
        self.access_tokens.insert(token.clone(), scope.clone());
        self.secrets.push(token.rsplit('.').next().unwrap().into());
        let refresh_token = match form.get("refresh_token").filter(|_| self.is_not_rotating) {
            Some(kept) => {
                self.grants.insert(kept.clone(), asked);
                Some(String::new())
            }
            None => handle.map(|_| self.grant(&asked)),
        };
        (
            200,
            json!({ "access_token": token, "refresh_token": refresh_token, "expires_in": 3600, "scope": scope }),
        )
    }

    fn grant(&mut self, asked: &Form) -> String {
        let handle = format!("hush-{}-grant", self.secrets.len());
        self.secrets.push(handle.clone());
        self.grants.insert(handle.clone(), asked.clone());
        handle
    }
}
