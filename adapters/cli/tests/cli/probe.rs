//! What `probe` finds, and what it advises.

use std::net::TcpListener;

use mcp_sansio_blocking::{Principal, Router, ServerConfig, start};
use serde_json::Value;

use crate::canned::serve;
use crate::support::{PROGRAM, Site, free_address, run, url};

#[test]
fn each_step_is_shown_with_its_outcome_and_time() {
    let site = Site::start();
    let (code, out, _) = run(&["probe", &site.url("sse")]);
    let steps = Vec::from_iter(out.lines().filter_map(|line| line.split_once(" ms  ")));
    assert!(code == 0 && steps.iter().all(|(ms, _)| ms.trim().parse::<f64>().is_ok()), "{out}");
    let wanted =
        ["POST server/discover: HTTP 4", "POST initialize: HTTP 4", "GET for HTTP+SSE: an endpoint event"];
    assert!(
        steps.len() == 5 && steps.iter().zip(wanted).all(|((_, step), start)| step.starts_with(start)),
        "{out}"
    );
    for part in
        ["site 7.0", "legacy, HTTP+SSE", "2025-11-25", "tools (listChanged)", "none asked for", "Be brief."]
    {
        assert!(out.contains(part), "{part:?} is not in: {out}");
    }
    let found: Value =
        run(&["probe", "--json", "--", PROGRAM, "bridge", &site.url("sse")]).1.parse().unwrap();
    assert_eq!((&found["generation"], &found["steps"][0]["ok"]), (&"modern, stdio".into(), &true.into()));
}

#[test]
fn a_failure_comes_with_its_cause_and_what_to_try() {
    let (site, config) =
        (Site::start(), ServerConfig::new().bearer_token("a-long-token-of-anas", Principal::new("ana")));
    let locked = start("127.0.0.1:0", Router::new("locked", "1"), &config).unwrap();
    let cases: [(&[&str], &str, &str); 6] = [
        (&[&site.url("sse"), "--generation", "modern"], "405", "Leave out --generation"),
        (&[&site.url("modern"), "--credentials", PROGRAM], "credential store", "the file of credentials"),
        (&[&format!("http://{}/mcp", free_address())], "cannot connect", "Check that the server runs"),
        (&[&site.url("modern").replace("/mcp", "/api")], "404", "Check the URL's path"),
        (&[&format!("http://{}/mcp", locked.address())], "Sign-in", "-H 'Authorization: Bearer"),
        (&["--", "no-such-program-here"], "cannot be started", "Run the command by itself"),
    ];
    for (target, cause, advice) in cases {
        let (code, out, _) = run(&[&["probe"], target].concat());
        assert!(code == 3 && out.contains(cause) && out.contains(advice), "{code} {out}");
    }
}

#[test]
fn the_step_that_fails_last_is_shown_too() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let (code, out, _) = run(&["probe", &url(silent.local_addr().unwrap(), "modern"), "--timeout", "0.4"]);
    assert!(code == 3 && out.contains("ms  POST initialize: timed out"), "{out}");
    let (code, out, _) = run(&["probe", &serve(r#""error":{"code":-32603,"message":"broken"}"#)]);
    assert!(code == 4 && out.contains("ms  tools/list: broken"), "{out}");
}

#[test]
fn a_key_that_was_sent_is_not_taken_for_no_sign_in() {
    let site = Site::start();
    for target in [&[&*site.url("modern"), "-HX-Api-Key: k"][..], &[&(site.url("modern") + "?key=k")]] {
        let (code, out, _) = run(&[&["probe"], target].concat());
        assert!(code == 0 && out.contains("were sent, and not refused"), "{out}");
    }
}
