//! No token, code, verifier or secret is in any log, error or `Debug` output.

use std::fmt::Write as _;
use std::io;

use mcp_sansio_blocking::{
    Browser, ClientId, CredentialStore, Generation, MemoryCredentials, OAuth, connect,
};

use crate::log;
use crate::support::assert_says;
use crate::support::issuer::{CLIENT_SECRET, Key};
use crate::support::rig::Rig;
use crate::support::site::{GENERATIONS, Site};

#[test]
fn flows_that_succeed_and_fail_show_no_secret() {
    // This gets the lines of the tests that run beside it too, which must be as clean.
    log::capture();
    let (mut shown, mut secrets) = (String::new(), vec![CLIENT_SECRET.to_owned(), "hush-wrong".into()]);
    for generation in GENERATIONS {
        let (site, store) = (Site::new(), MemoryCredentials::default());
        let config = site.config(generation).oauth(site.oauth().store(store.clone()));
        let client = connect(config.clone()).unwrap();
        client.call_tool("write", ()).unwrap();
        write!(shown, "{config:?} {client:?} {:?} {:?}", store.load(), client.call_tool("debug", ()))
            .unwrap();

        let (issuer, key) = (site.issuer.clone(), Key::new("ours").pair.serialize_pem());
        let late = Browser::with(move |url| {
            let back = issuer.state().authorize(url);
            issuer.state().grants.clear();
            ureq::Agent::config_builder()
                .proxy(None)
                .build()
                .new_agent()
                .get(back)
                .call()
                .map(drop)
                .map_err(io::Error::other)
        });
        for (oauth, words) in [
            (OAuth::sign_in(late), "invalid_grant"),
            (OAuth::client_credentials(ClientId::new("ours").secret("hush-wrong")), "invalid_client"),
            (OAuth::client_credentials(ClientId::new("ours").key(&key)), "invalid_client"),
        ] {
            let error = connect(site.config(generation).oauth(oauth.clone())).unwrap_err();
            assert_says(&error, words);
            write!(shown, "{oauth:?} {error} {error:?}").unwrap();
        }
        let forged = Key::new("first").sign(&serde_json::json!({}));
        connect(site.config(generation).header("authorization", format!("Bearer {forged}"))).unwrap_err();
        secrets.extend([forged, key.lines().nth(1).unwrap().to_owned()]);
        secrets.append(&mut site.issuer.state().secrets);
    }
    // This server quotes the token that it refuses.
    let mut rig = Rig::signed_in(Generation::Legacy);
    rig.revoke_all();
    rig.is_hostile = true;
    let error = rig.call("mcp").unwrap_err();
    write!(shown, "{error} {error:?} {:?} {}", rig.client, rig.shown).unwrap();
    secrets.append(&mut rig.issuer.state().secrets);

    let log = log::text();
    for words in
        ["fetching for OAuth", "the grant cannot be refreshed", "a token is refused", "no token to be had"]
    {
        assert!(log.contains(words), "{words:?} is not logged");
    }
    // Every JWT begins so.
    for secret in secrets.iter().map(String::as_str).chain(["eyJ"]) {
        assert_eq!(log.lines().chain(shown.lines()).find(|line| line.contains(secret)), None, "{secret}");
    }
}
