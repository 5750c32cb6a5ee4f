//! What errors leave out of a server's words.

use crate::rig::*;

/// The `data` of an error as the caller gets it. `quote` makes it from the request.
fn data(rig: &mut Rig, code: i64, quote: impl Fn(&Sent) -> Value) -> Value {
    let (call, sent) = rig.post();
    let mut answer = sent.error(code, "no");
    answer["error"]["data"] = quote(&sent);
    rig.reply(&sent, 200, &[("set-cookie", "lane=in-a-cookie")], answer);
    rig.error(call).refusal().unwrap().data.as_ref().unwrap().decode().unwrap()
}

#[test]
fn a_password_a_query_and_a_cookie_are_masked_as_the_server_reads_them() {
    let mut rig = Rig::ready_with(Config::new("http://me:pass%20word@mcp.test/mcp?key=abc%2Bdef"), Modern);
    assert_eq!(data(&mut rig, 1, |_| json!("pass word, abc+def, abc%2Bdef")), "***, ***, ***");
    assert_eq!(data(&mut rig, 1, |sent| json!(sent.header("cookie"))), "lane=***");
}

#[test]
fn a_secret_that_is_a_number_does_not_take_the_rest_with_it() {
    let mut rig = Rig::ready_with(Config::new(URL).header("x-account", "123456"), Modern);
    assert_eq!(data(&mut rig, 1, |_| json!([123456, "rest"])), r#"[***,"rest"]"#);
}

#[test]
fn only_the_links_to_visit_keep_the_sessions_id() {
    let mut rig = Rig::new(Config::new(URL).header("x-key", "key-secret").generation(Legacy));
    rig.call();
    let hello = rig.take("initialize");
    rig.reply(
        &hello,
        200,
        &[("mcp-session-id", "a-session")],
        hello.result(json!({ "protocolVersion": LEGACY })),
    );
    rig.dismiss("notifications/initialized", 202);
    rig.sent.clear();
    let quote = |sent: &Sent| json!([sent.header("mcp-session-id"), "key-secret"]);
    assert_eq!(data(&mut rig, 1, quote), json!(["***", "***"]));
    assert_eq!(data(&mut rig, -32042, quote), json!(["a-session", "***"]));
    let (call, sent) = rig.post();
    rig.tell(&sent, sent.error(-32042, "pay for a-session"));
    assert_eq!(rig.error(call).refusal().unwrap().message, "pay for ***");
}

#[test]
fn the_default_of_a_variable_is_not_quoted() {
    let config = Config::new(URL).header("x-key", "${TOKEN:-secret}");
    let error = mcp_sansio::client::Client::new(config, [0; 32], |_| None).unwrap_err().to_string();
    assert!(error.contains("TOKEN") && !error.contains("secret"), "{error}");
}

#[test]
fn each_of_the_users_own_cookies_is_masked() {
    let mut rig = Rig::ready_with(Config::new(URL).header("cookie", "sid=first-secret; b=c"), Modern);
    assert_eq!(data(&mut rig, 1, |_| json!("bad first-secret")), "bad ***");
}
