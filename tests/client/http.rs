//! Redirects and cookies.

use crate::rig::*;

#[test]
fn five_redirects_are_followed_with_the_request_whole() {
    let mut rig = Rig::ready_with(Config::new(URL).header("x-key", "k"), Legacy);
    let (call, first) = rig.post();
    let mut sent = first.clone();
    for hop in 0..5 {
        rig.reply(&sent, 307 + hop % 2, &[("location", "on/")], "moved");
        sent = rig.take("tools/call");
        assert_eq!((&sent.headers, &sent.message), (&first.headers, &first.message));
    }
    assert_eq!(sent.url, "http://mcp.test/on/on/on/on/on/");
    rig.reply(&sent, 307, &[("location", "/six")], "");
    rig.assert_failed(call, Outcome::NotRun, "too many redirects");
}

#[test]
fn any_other_redirect_is_reported_with_its_target_but_not_its_query() {
    for (status, location, outcome, naming) in [
        (301, "/new?key=1", Outcome::NotRun, "to http://mcp.test/new was"),
        (303, "/done", Outcome::Unknown, "to http://mcp.test/done was"),
        (307, "//me:pw@other.test/mcp", Outcome::NotRun, "to http://other.test/mcp was"),
        (308, "https://mcp.test/mcp", Outcome::NotRun, "another origin"),
    ] {
        let mut rig = Rig::ready(Modern);
        let (call, sent) = rig.post();
        rig.reply(&sent, status, &[("location", location)], "");
        rig.assert_failed(call, outcome, naming);
        rig.assert_quiet();
    }
}

#[test]
fn a_redirect_does_not_revive_a_call_that_has_ended() {
    let mut rig = Rig::ready(HttpSse);
    let (_, sent) = rig.post();
    rig.event(&rig.stream.clone().unwrap(), sent.result(json!({})));
    rig.reply(&sent, 307, &[("location", "/new")], "");
    rig.assert_quiet();
}

#[test]
fn cookies_are_returned_while_and_where_they_hold() {
    let mut rig = Rig::ready_with(Config::new(URL).header("cookie", "own=1"), Modern);
    let (_, mut sent) = rig.post();
    for (line, returned) in [
        ("lane=a; HttpOnly", "own=1; lane=a"),
        ("lane=b", "own=1; lane=b"),
        ("near=1; Path=/mc", "own=1; lane=b"),
        ("brief=1; Path=/mcp; Max-Age=2", "own=1; lane=b; brief=1"),
        ("no cookie", "own=1; lane=b"),
        (&format!("huge={}", "x".repeat(20_000)), "own=1; lane=b"),
        ("lane=; Expires=Thu, 01 Jan 1970 00:00:00 GMT", "own=1"),
    ] {
        rig.reply(&sent, 200, &[("set-cookie", line)], sent.result(json!({})));
        rig.wait(SECOND);
        (_, sent) = rig.post();
        assert_eq!(sent.header("cookie"), Some(returned));
    }
}

#[test]
fn the_oldest_cookies_make_room() {
    let mut rig = Rig::ready(Modern);
    for n in 0..100 {
        let (_, sent) = rig.post();
        rig.reply(&sent, 200, &[("set-cookie", &format!("c{n}={n:0>1000}"))], "");
    }
    let (_, sent) = rig.post();
    let cookies = sent.header("cookie").unwrap();
    assert!(cookies.len() <= 16 << 10 && cookies.contains("c99="));
}

#[test]
fn a_cookie_for_a_caller_with_headers_of_its_own_reaches_no_other() {
    let mut rig = Rig::ready(Modern);
    let own = [("authorization".parse().unwrap(), "Bearer ana".parse().unwrap())];
    rig.request("x", json!({}), CallOptions::default().headers(own.into_iter().collect()));
    let sent = rig.take("x");
    rig.reply(&sent, 200, &[("set-cookie", "session=ana")], sent.result(json!({})));
    assert_eq!(rig.post().1.header("cookie"), None);
}
