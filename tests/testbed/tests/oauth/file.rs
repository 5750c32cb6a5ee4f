//! The credential file.

use std::{fs, thread};

use mcp_sansio_blocking::{CredentialFile, CredentialStore, Credentials, Generation, connect};
use serde_json::Value;

use crate::support::assert_says;
use crate::support::issuer::Issuer;
use crate::support::rig::{Rig, SERVER};
use crate::support::site::{Site, directory};

/// Users have files like this one, so it must never be edited.
const VERSION_1: &str = r#"{
  "version": 1,
  "issuers": {
    "https://login.test": {
      "clients": ["ours"],
      "grants": {
        "https://mcp.test/mcp": {
          "client": {
            "client_id": "registered",
            "client_secret": "hush-client-secret",
            "token_endpoint_auth_method": "client_secret_basic",
            "redirect_uris": ["http://127.0.0.1:49152/callback"],
            "scope": "mcp write"
          },
          "resource": "https://mcp.test/mcp",
          "access_token": "hush-access",
          "refresh_token": "hush-refresh",
          "expiry": 1800000000,
          "scopes": ["mcp"]
        }
      }
    }
  }
}"#;

#[test]
fn version_1_opens_whole() {
    let (path, issuer) = (directory("version-1").join("file"), Issuer::new("https://login.test"));
    fs::write(&path, VERSION_1).unwrap();
    let read = CredentialFile::new(&path).load().unwrap();
    assert_eq!(
        serde_json::from_slice::<Value>(&read.to_bytes()).unwrap(),
        VERSION_1.parse::<Value>().unwrap()
    );
    assert!(!format!("{read:?}").contains("hush"));
    issuer.state().access_tokens.insert("hush-access".into(), "mcp".into());
    Rig::with(Generation::Modern, &issuer, |oauth| oauth.store(CredentialFile::new(&path)))
        .call("mcp")
        .unwrap();
    assert!(issuer.state().log.is_empty());
}

#[test]
fn a_newer_or_corrupt_file_is_an_error_and_is_left_untouched() {
    let (path, issuer) = (directory("unreadable").join("file"), Issuer::new("https://login.test"));
    for (text, words) in [
        (VERSION_1.replace(r#""version": 1"#, r#""version": 2"#), "version 2"),
        (VERSION_1.replace("1800000000", r#""hush""#), "wrong type"),
        (VERSION_1[..VERSION_1.len() - 90].to_owned(), "file: "),
    ] {
        fs::write(&path, &text).unwrap();
        let file = CredentialFile::new(&path);
        let called = Rig::with(Generation::Modern, &issuer, |oauth| oauth.store(file.clone())).call("mcp");
        for error in [called.unwrap_err().to_string(), file.forget(SERVER).unwrap_err().to_string()] {
            assert_says(&error, words);
            assert!(!error.contains("hush"), "{error}");
        }
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
}

#[cfg(unix)]
#[test]
fn only_its_owner_can_read_it() {
    use std::os::unix::fs::PermissionsExt;
    let path = directory("mode").join("made/file");
    let mode = |path: &std::path::Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let save = || CredentialFile::new(&path).save(&Credentials::default()).unwrap();
    save();
    assert_eq!([mode(&path), mode(path.parent().unwrap())], [0o600, 0o700]);
    // As an editor and a crash may leave them.
    for loose in [path.clone(), path.with_extension("new")] {
        fs::write(&loose, "").unwrap();
        fs::set_permissions(&loose, fs::Permissions::from_mode(0o644)).unwrap();
    }
    save();
    assert_eq!(mode(&path), 0o600);
}

#[test]
fn a_reader_never_sees_half_a_file() {
    let file = CredentialFile::new(directory("atomic").join("file"));
    let credentials = Credentials::from_bytes(VERSION_1.into()).unwrap();
    file.save(&credentials).unwrap();
    thread::scope(|scope| {
        let writer = scope.spawn(|| (0..50).for_each(|_| file.save(&credentials).unwrap()));
        while !writer.is_finished() {
            assert!(file.load().unwrap().has(SERVER));
        }
    });
}

#[test]
fn clients_that_share_only_the_file_spend_a_refresh_token_once() {
    let (site, path) = (Site::new(), directory("shared").join("file"));
    let client =
        || connect(site.config(Generation::Modern).oauth(site.oauth().store(CredentialFile::new(&path))));
    let token = client().unwrap().call_tool("token", ()).unwrap().text().unwrap().to_owned();
    fs::write(&path, fs::read_to_string(&path).unwrap().replace(&token, "revoked")).unwrap();
    thread::scope(|scope| {
        (0..6).for_each(|_| drop(scope.spawn(|| client().unwrap().call_tool("who", ()).unwrap())))
    });
    assert_eq!([site.issuer.count("refresh_token"), site.issuer.count("authorize")], [1, 1]);
}

#[cfg(unix)]
#[test]
fn a_link_to_a_file_that_is_yet_to_be_made_stays_a_link() {
    let link = directory("dangling").join("link");
    std::os::unix::fs::symlink("shared/file", &link).unwrap();
    CredentialFile::new(&link).save(&Credentials::from_bytes(VERSION_1.into()).unwrap()).unwrap();
    assert!(link.is_symlink() && link.with_file_name("shared/file").is_file());
}
