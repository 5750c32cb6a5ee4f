//! Passwords, TLS, prefixes, and the format of what is stored.

use std::sync::Arc;

use mcp_sansio_blocking::store::{Session, SessionId, StoreReply, Topic};
use mcp_sansio_blocking::{Level, ServerConfig, Version};
use mcp_sansio_valkey::{Settings, Valkey};
use rcgen::generate_simple_self_signed;

use crate::support::{Engine, Server, User, assert_says, record};

#[test]
fn a_bad_setting_is_refused_without_its_password() {
    for settings in [Settings::new("redis://:hunter2@["), Settings::new("ftp://:hunter2@127.0.0.1")] {
        assert!(
            !format!("{settings:?} {}", Valkey::connect(settings.clone()).unwrap_err()).contains("hunter2")
        );
    }
    assert_says(Valkey::connect(Settings::new("").prefix("{a}")).unwrap_err(), "braces");
}

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn a_password_is_used_and_never_shown() {
    let engine = Engine::stopped().with("--requirepass right");
    let url = |password| engine.url().replace("//", &format!("//:{password}@"));
    let server = Server::new(url("right"), ServerConfig::new());
    assert_eq!(server.ping(&server.open()).status(), 200);
    for (url, problem) in
        [(url("hunter2"), "invalid username-password"), (engine.url(), "authentication required")]
    {
        let error = Valkey::connect(url).unwrap_err().to_string().to_lowercase();
        assert_says(&error, problem);
        assert!(!error.contains("hunter2"));
    }
}

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn tls_trusts_only_whom_it_is_told_to() {
    let (mut engine, [own, other]) =
        (Engine::stopped(), [(); 2].map(|()| generate_simple_self_signed(["127.0.0.1".into()]).unwrap()));
    std::fs::write(engine.folder.join("pem"), own.cert.pem() + &own.signing_key.serialize_pem()).unwrap();
    engine.start(&format!(
        "--port 0 --tls-port {} --tls-cert-file pem --tls-key-file pem --tls-auth-clients no",
        engine.port
    ));
    let settings = Settings::new(engine.url().replace("redis", "rediss"));
    let server = Server::new(settings.clone().trust(own.cert.pem()), ServerConfig::new());
    assert_eq!(server.ping(&server.open()).status(), 200);
    assert_says(Valkey::connect(settings.trust(other.cert.pem())).unwrap_err(), "certificate");
}

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn a_prefix_keeps_servers_apart() {
    let engine = Engine::new();
    // The store itself refuses any key or channel without it.
    engine.ask::<()>("ACL SETUSER a on >secret resetchannels ~a:* &a:* +@all");
    let a = Server::new(
        Settings::new(engine.url().replace("//", "//a:secret@")).prefix("a:"),
        ServerConfig::new(),
    );
    let (b, session) = (Server::new(engine.url(), ServerConfig::new()), a.open());
    assert_eq!([a.ping(&session).status(), b.ping(&session).status()], [200, 404]);
    a.end(&session);
}

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn format_1_opens_and_another_is_unavailable() {
    let (engine, id) = (Engine::new(), "000000000000000000000000000000ab");
    engine.ask::<u32>(&format!(
        "HSET mcp:session:{{{id}}} format 1 principal  generation legacy version 2025-11-25 capabilities {{\"roots\":{{}}}} \
         topics 00000000000000000000000000000002 level error congested false stream 7"
    ));
    let expected = Session {
        version: Some(Version::V2025_11_25),
        capabilities: Some(r#"{"roots":{}}"#.into()),
        topics: [Topic(2)].into_iter().collect(),
        log_level: Some(Level::Error),
        stream: 7,
        ..record()
    };
    let user = User::new(Arc::new(Valkey::connect(engine.url()).unwrap()));
    assert_eq!(user.join(SessionId(0xab), &[]), StoreReply::Session(expected));

    let mut config = ServerConfig::new();
    config.limits.max_sessions = 1;
    let server = Server::new(engine.url(), config);
    let session = server.open();
    engine.ask::<u32>(&format!("HSET mcp:session:{{{session}}} format 2"));
    assert_eq!(server.ping(&session).status(), 503);
    assert_eq!(server.ping(&server.open()).status(), 200, "it must still make room");
}
