//! Reading `WWW-Authenticate`.

use mcp_sansio::oauth::Challenge;

#[test]
fn the_first_bearer_challenge_is_read_however_it_is_written() {
    for (text, wanted) in [
        ("Bearer", Some("||")),
        (
            r#"bearer ERROR="e", Scope="a  b", resource_metadata="https://x/m?a=1,2""#,
            Some("e|a b|https://x/m?a=1,2"),
        ),
        ("Bearer error=e resource_metadata=https://x/m,scope=a", Some("e|a|https://x/m")),
        (r#"Bearer error = e , scope = "a""#, Some("e|a|")),
        (r#"Bearer error_description="say \"scope=x\", Basic", scope="a\\b""#, Some(r"|a\b|")),
        (r#"Basic realm="Bearer scope=x", Negotiate abc==, Bearer scope="a", DPoP scope="b""#, Some("|a|")),
        (r#"Bearer scope="a", Bearer scope="b""#, Some("|a|")),
        (r#"Bearer scope="größe"#, Some("|größe|")),
        (r#"Basic realm="Bearer""#, None),
        ("Bearers", None),
        (r#"=,="\"#, None),
        ("", None),
    ] {
        let read = Challenge::parse(text).map(|it| {
            [it.error.unwrap_or_default(), it.scopes.join(" "), it.resource_metadata.unwrap_or_default()]
                .join("|")
        });
        assert_eq!(read.as_deref(), wanted, "{text}");
    }
}
