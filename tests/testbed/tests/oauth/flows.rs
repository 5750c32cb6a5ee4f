//! Which way the client takes to a token, and how often.

use std::net::TcpListener;

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use mcp_sansio_blocking::Credentials;
use mcp_sansio_blocking::{
    Browser, ClientId, Config, CredentialStore, ErrorKind, Generation, MemoryCredentials, OAuth, Outcome,
    connect,
};
use serde_json::json;

use crate::support::assert_says;
use crate::support::issuer::{CLIENT_SECRET, Issuer};
use crate::support::rig::{Rig, SERVER};
use crate::support::site::{GENERATIONS, Site};

fn sharing<const N: usize>() -> ([Rig; N], MemoryCredentials) {
    let (store, issuer) = (MemoryCredentials::default(), Issuer::new("https://login.test"));
    let mut rigs =
        [(); N].map(|()| Rig::with(Generation::Modern, &issuer, |oauth| oauth.store(store.clone())));
    rigs.iter_mut().for_each(|rig| drop(rig.call("mcp").unwrap()));
    assert_eq!(issuer.count("authorize"), 1);
    (rigs, store)
}

#[test]
fn one_sign_in_and_one_refresh_serve_all_calls() {
    for generation in GENERATIONS {
        let mut rig = Rig::new(generation);
        for change in [|_| {}, |rig| rig.revoke_access(), |rig| rig.pass(3601)] as [fn(&mut Rig); 3] {
            change(&mut rig);
            for call in [(); 5].map(|()| rig.begin("mcp")) {
                rig.outcome(call).unwrap().unwrap();
            }
        }
        let log = ["register", "authorize", "authorization_code", "refresh_token", "refresh_token"];
        assert_eq!(rig.issuer.state().log, log);
        assert_eq!(rig.ran.len(), 15);
        let has_token = |header: &Option<String>| header.as_ref().is_some_and(|it| it.starts_with("Bearer"));
        assert!(rig.sent.iter().all(|(url, header)| url == SERVER || !has_token(header)));
    }
}

#[test]
fn a_server_that_refuses_every_token_gets_one_new_one_for_each_call() {
    for generation in GENERATIONS {
        let mut rig = Rig::signed_in(generation);
        rig.is_hostile = true;
        let error = rig.call("mcp").unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::Status(reply) if reply.status == 401), "{error}");
        rig.pass(1000);
        assert_eq!((error.outcome(), rig.issuer.count("refresh_token")), (Outcome::NotRun, 1));
    }
}

#[test]
fn an_empty_refresh_token_does_not_replace_the_one_that_there_is() {
    let mut rig = Rig::signed_in(Generation::Modern);
    rig.issuer.state().is_not_rotating = true;
    for _ in 0..2 {
        rig.revoke_access();
        rig.call("mcp").unwrap();
    }
    assert_eq!((rig.issuer.count("refresh_token"), rig.issuer.count("authorize")), (2, 1));
}

#[test]
fn a_sign_in_serves_this_run_even_if_the_store_then_cannot_be_locked() {
    struct LocksOnce(AtomicBool);
    impl CredentialStore for LocksOnce {
        fn lock(&self) -> io::Result<Box<dyn Send>> {
            if self.0.swap(true, Ordering::SeqCst) {
                Err(io::Error::other("no lock"))
            } else {
                Ok(Box::new(()))
            }
        }
        fn load(&self) -> io::Result<Credentials> {
            Ok(Credentials::default())
        }
        fn save(&self, _: &Credentials) -> io::Result<()> {
            Ok(())
        }
    }
    let issuer = Issuer::new("https://login.test");
    let mut rig = Rig::with(Generation::Modern, &issuer, |oauth| oauth.store(LocksOnce(false.into())));
    assert!(rig.call("mcp").unwrap_err().to_string().contains("no lock"));
    rig.call("mcp").unwrap();
}

#[test]
fn a_step_up_keeps_earlier_scopes_and_has_a_limit() {
    let mut rig = Rig::signed_in(Generation::Modern);
    for call in ["a", "b", "c", "a"].map(|tool| rig.begin(tool)) {
        rig.outcome(call).unwrap().unwrap();
    }
    ["mcp", "a", "b", "c"].into_iter().for_each(|tool| drop(rig.call(tool).unwrap()));
    assert_eq!((rig.issuer.count("authorize"), rig.issuer.count("register")), (4, 1));
    rig.issuer.state().withheld = "admin";
    assert_says(rig.call("admin").unwrap_err(), "403");
    assert_eq!(rig.issuer.count("authorize"), 6);
}

#[test]
fn a_step_up_that_is_declined_costs_other_calls_nothing() {
    let mut rig = Rig::signed_in(Generation::Modern);
    rig.set_away(true);
    let write = rig.begin("write");
    rig.call("mcp").unwrap();
    rig.revoke_access();
    let other = rig.begin("mcp");
    rig.settle();
    rig.issuer.state().is_declining = true;
    rig.set_away(false);
    assert_says(rig.outcome(write).unwrap().unwrap_err(), "access_denied");
    rig.outcome(other).unwrap().unwrap();
}

#[test]
fn another_clients_token_is_taken_up_and_refreshed_if_it_is_dead_too() {
    let ([mut one, mut other], _) = sharing();
    one.revoke_access();
    one.call("mcp").unwrap();
    other.call("mcp").unwrap();
    assert_eq!(one.issuer.count("refresh_token"), 1);
    one.revoke_access();
    one.call("mcp").unwrap();
    one.revoke_access();
    other.call("mcp").unwrap();
    assert_eq!((one.issuer.count("refresh_token"), one.issuer.count("authorize")), (3, 1));
}

#[test]
fn a_failed_refresh_deletes_only_its_own_dead_grant() {
    let ([mut slow, mut quick], store) = sharing();
    slow.revoke_all();
    slow.set_away(true);
    let call = slow.begin("mcp");
    assert!(slow.is_signing_in());
    quick.call("mcp").unwrap();
    slow.issuer.state().is_declining = true;
    slow.set_away(false);
    slow.outcome(call).unwrap().unwrap_err();
    slow.call("mcp").unwrap();

    slow.revoke_all();
    slow.call("mcp").unwrap_err();
    assert!(!store.load().unwrap().has(SERVER));
}

#[test]
fn an_outage_or_a_missing_secret_deletes_nothing() {
    let (store, issuer) = (MemoryCredentials::default(), Issuer::new("https://login.test"));
    let make = |client| Rig::with(Generation::Modern, &issuer, |it| it.store(store.clone()).client(client));
    let mut rig = make(ClientId::new("ours").secret(CLIENT_SECRET));
    rig.call("mcp").unwrap();
    rig.revoke_access();
    assert_says(make(ClientId::new("ours")).call("mcp").unwrap_err(), "invalid_client");
    issuer.state().is_down = true;
    assert_says(rig.call("mcp").unwrap_err(), "503");
    (issuer.state().is_down, issuer.state().is_declining) = (false, true);
    rig.call("mcp").unwrap();
}

#[test]
fn metadata_that_has_moved_is_found_again_after_expiry() {
    let mut rig = Rig::signed_in(Generation::Modern);
    let good = std::mem::replace(&mut rig.challenge, r#"Bearer resource_metadata="/gone""#.into());
    rig.revoke_access();
    rig.call("mcp").unwrap_err();
    rig.challenge = good;
    rig.pass(3601);
    rig.call("mcp").unwrap();
}

#[test]
fn nothing_of_one_issuer_goes_to_another() {
    for client in [None, Some(ClientId::new("ours").secret(CLIENT_SECRET))] {
        let issuer = Issuer::new("https://login.test");
        let mut rig =
            Rig::with(Generation::Modern, &issuer, |it| client.iter().cloned().fold(it, OAuth::client));
        rig.call("mcp").unwrap();
        rig.revoke_access();
        (issuer.state().url, issuer.state().log) = ("https://other.test".into(), Vec::new());
        rig.metadata["authorization_servers"] = json!([issuer.url()]);
        let called = rig.call("mcp");
        if client.is_some() {
            assert_says(called.unwrap_err(), "belongs to");
            assert!(issuer.state().log.is_empty());
        } else {
            assert_eq!(issuer.state().log, ["register", "authorize", "authorization_code"]);
        }
    }
}

#[test]
fn an_answer_that_is_not_this_sign_ins_is_not_believed() {
    let site = Site::new();
    let issuer = site.issuer.clone();
    let browser = Browser::with(move |url| {
        let back = issuer.state().authorize(url);
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let stray = agent.get(back.replace("state=", "state=x")).call();
        if !matches!(stray, Err(ureq::Error::StatusCode(404))) {
            return Err(std::io::Error::other("another state was taken"));
        }
        agent.get(back.replace("iss=", "iss=x")).call().map(drop).map_err(std::io::Error::other)
    });
    let error = connect(site.config(Generation::Modern).oauth(OAuth::sign_in(browser))).unwrap_err();
    assert_says(error, "as its issuer");
    assert_eq!(site.issuer.state().log, ["register", "authorize"]);
}

#[test]
fn metadata_for_another_resource_or_issuer_is_refused() {
    for (key, value, words) in [
        ("resource", json!("https://bank.test/mcp"), "is for the resource"),
        ("resource", json!("https://mcp.test/mc"), "is for the resource"),
        ("resource", json!("x".repeat(100_000)), "is for the resource"),
        ("authorization_servers", json!(["https://other.test"]), "names the issuer"),
        ("authorization_servers", json!([]), "none can be used"),
    ] {
        let mut rig = Rig::new(Generation::Modern);
        rig.metadata[key] = value;
        let error = rig.call("mcp").unwrap_err().to_string();
        assert_says(&error, words);
        assert!(error.len() < 2000 && rig.issuer.state().log.is_empty());
    }
}

#[test]
fn a_server_without_oauth_is_reported_as_that() {
    let mut rig = Rig::new(Generation::Modern);
    rig.challenge = r#"Basic realm="staff""#.into();
    assert!(matches!(rig.call("mcp").unwrap_err().kind(), ErrorKind::Status(_)));
    assert_eq!(rig.sent.len(), 1);
    rig.challenge = "Bearer".into();
    assert_says(rig.call("mcp").unwrap_err(), "has no OAuth metadata");
}

#[test]
fn unusable_settings_fail_before_any_request() {
    let own = |client: ClientId| Config::new(SERVER).oauth(OAuth::client_credentials(client));
    for (config, words) in [
        (own(ClientId::new("id")), "need a secret or a key"),
        (own(ClientId::new("id").secret("\n")), "secret is empty"),
        (own(ClientId::new("id").key("no key")), "private key"),
        (own(ClientId::new("id").secret("s")).header("Authorization", "x"), "Authorization header"),
    ] {
        assert_says(mcp_sansio::client::Client::new(config, [0; 32], |_| None).unwrap_err(), words);
    }
}

#[test]
fn our_client_steps_up_for_a_tool_a_prompt_and_a_resource_on_one_redirect_port() {
    for generation in GENERATIONS {
        let site = Site::new();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let client =
            connect(site.config(generation).oauth(OAuth::sign_in(site.browser().port(port)))).unwrap();
        client.call_tool("write", ()).unwrap();
        client.get_prompt("draft", ()).unwrap();
        client.read_resource("test://file").unwrap();
        assert_eq!(["authorize", "register", "jwks"].map(|entry| site.issuer.count(entry)), [4, 1, 1]);
    }
}

#[test]
fn client_credentials_need_no_person() {
    let (site, client) = (Site::new(), ClientId::new("ours").secret(CLIENT_SECRET));
    let client = connect(site.config(Generation::Modern).oauth(OAuth::client_credentials(client))).unwrap();
    client.call_tool("write", ()).unwrap();
    assert_eq!(site.issuer.state().log, ["client_credentials", "jwks", "client_credentials"]);
}
