//! Resources and their templates, listings in pages, and caching hints.

use std::time::Duration;

use mcp_sansio_blocking::model::CacheScope;
use mcp_sansio_blocking::{
    Cache, Change, Generation, Json, Principal, Resource, Router, ServerConfig, Update,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{Adapter, GENERATIONS, assert_says};

on!(all: resources_are_read_and_watched_in_every_generation);

#[derive(Deserialize, JsonSchema)]
struct Order {
    id: u32,
}

fn echo(uri: &str) -> Resource {
    Resource::new(uri, "echo", async |variables: Json, _cx| Ok(variables))
}

fn resources_are_read_and_watched_in_every_generation(adapter: Adapter) {
    let router = Router::new("test", "1")
        .resource_blocking("orders://{id}", "order", |Order { id }, _cx| {
            Ok((id < 9).then(|| format!("#{id}")))
        })
        .with(
            Resource::new("orders://logo", "logo", async |(), _cx| Ok(vec![0, 255])).mime_type("image/png"),
        );
    let server = adapter.serve(router.clone());
    for generation in GENERATIONS {
        let client = server.client(generation);
        assert_eq!(client.list_resources().unwrap()[0].uri, "orders://logo");
        assert_eq!(client.list_resource_templates().unwrap()[0].uri_template, "orders://{id}");
        assert_eq!(client.read_resource("orders://7").unwrap().text(), Some("#7"));
        let logo = client.read_resource("orders://logo").unwrap().contents.remove(0);
        assert_eq!((&*logo.bytes().unwrap(), logo.mime_type.as_deref()), (&[0, 255][..], Some("image/png")));
        for absent in ["orders://9", "other://1"] {
            let code = if generation == Generation::Modern { "-32602" } else { "-32002" };
            assert_says(client.read_resource(absent).unwrap_err(), code);
        }
        assert_says(client.read_resource("orders://x").unwrap_err(), "id: invalid type");

        let mut updates = client.subscribe([Change::resource("orders://7")]).unwrap();
        ["orders://8", "orders://7"].into_iter().for_each(|uri| router.notify(Change::resource(uri)));
        assert_eq!(updates.next().unwrap().unwrap(), Update::Changed(Change::resource("orders://7")));
    }
}

#[test]
fn templates_give_their_variables_and_nothing_that_leads_out_of_a_directory() {
    let router = Router::new("test", "1");
    let server = Adapter::Tokio.serve(router.clone());
    let client = server.client(Generation::Modern);
    // A matcher that backtracks would not end.
    let ambiguous = format!("a://{}", "x/".repeat(4000));
    for (template, uri, variables) in [
        ("a://{x}/{y}", "a://%C3%A9%20/b%2Fc", json!({ "x": "é ", "y": "b/c" })),
        ("a://{+x}{?p,q}", "a://R&D/b?q=%2Fc&qq=1&p=", json!({ "x": "R&D/b", "p": "", "q": "/c" })),
        ("a://b?x={x}{&y}", "a://b?x=1&y=2", json!({ "x": "1", "y": "2" })),
        ("a://b{/x,y}{.z}{#f}", "a://b/c.d#e", json!({ "x": "c", "z": "d", "f": "e" })),
        ("a://b{+x}", "a://b/c..d", json!({ "x": "/c..d" })),
        ("file://{+x}", "file:///b", json!({ "x": "/b" })),
        ("a://{x}", "a://b/c", Value::Null),
        ("a://{x}", "a://%FF", Value::Null),
        ("a://{x}", "a://b%00", Value::Null),
        ("a://{x}", "a://%2E%2E%5Cb", Value::Null),
        ("a://{x}", "a://%2Fb", Value::Null),
        ("a://{+x}", "a://b/../../c", Value::Null),
        ("a://{+x}", "a:///b", Value::Null),
        ("a://{+x}", "a://C:/b", Value::Null),
        ("a://b{+x}", "a://b//c", Value::Null),
        ("a://b{?x}", "a://b?x=../c", Value::Null),
        ("a://{+a}/{+b}/{+c}/{+d}/{+e}/end", &ambiguous, Value::Null),
    ] {
        router.add(echo(template)).unwrap();
        let found = match client.read_resource(uri) {
            Ok(result) => result.text().unwrap().parse().unwrap(),
            Err(error) if error.to_string().contains("Resource not found") => Value::Null,
            Err(error) => panic!("{error}"),
        };
        assert_eq!(found, variables, "{uri:.99} in {template}");
        assert!(router.remove_resource(template));
    }
}

#[test]
fn a_template_that_cannot_be_read_back_is_a_mistake() {
    let router = Router::new("test", "1");
    for template in [
        "b",
        "a://{x",
        "a://x}",
        "a://{}",
        "a://{x:3}",
        "a://{x}/{x}",
        "a://{?x*}",
        "a://{?x}b",
        "a://{?x}{#y}",
    ] {
        assert_says(router.add(echo(template)).unwrap_err(), template);
    }
    let unfilled = Resource::new("a://{name}", "order", async |_: Order, _cx| Ok(""));
    assert_says(router.add(unfilled).unwrap_err(), r#"has no variable "id""#);
}

#[test]
fn a_cursor_stays_right_while_items_come_and_go() {
    let router =
        (1..=5).fold(Router::new("test", "1").page_size(2), |it, at| it.with(echo(&format!("a:{at}"))));
    let server = Adapter::Tokio.serve(router.clone());
    let page =
        |cursor: &Value| server.send(server.modern("resources/list", json!({ "cursor": cursor }))).answer().1;
    let (mut cursor, mut listed) = (page(&Value::Null)["result"]["nextCursor"].take(), String::new());
    assert!(router.remove_resource("a:2") && router.remove_resource("a:3"));
    ["a:1", "a:6"].into_iter().for_each(|uri| router.add(echo(uri)).unwrap());
    while !cursor.is_null() {
        let mut result = page(&cursor)["result"].take();
        listed.extend(result["resources"].as_array().unwrap().iter().filter_map(|it| it["uri"].as_str()));
        cursor = result["nextCursor"].take();
    }
    assert_eq!(listed, "a:4a:5a:6");
    for bad in [json!("x"), json!(2), json!(u64::MAX.to_string())] {
        assert_eq!(page(&bad)["error"]["code"], -32602);
    }
}

#[test]
fn results_are_stale_and_private_unless_it_is_said_otherwise() {
    let router = Router::new("test", "1").cache_lists(Cache::private(Duration::from_secs(2)));
    let kept = echo("a:kept").cache(Cache::public(Duration::from_secs(1)));
    let server = Adapter::Tokio.serve(router.with(echo("a:plain")).with(kept));
    let hints = |generation, uri| {
        let result = server.client(generation).read_resource(uri).unwrap();
        result.ttl_ms.zip(result.cache_scope)
    };
    assert_eq!(hints(Generation::Modern, "a:plain"), Some((0, CacheScope::Private)));
    assert_eq!(hints(Generation::Modern, "a:kept"), Some((1000, CacheScope::Public)));
    assert_eq!(hints(Generation::Legacy, "a:kept"), None);
    for method in
        ["server/discover", "tools/list", "prompts/list", "resources/list", "resources/templates/list"]
    {
        let result = &server.send(server.modern(method, json!({}))).answer().1["result"];
        assert_eq!((&result["ttlMs"], &result["cacheScope"]), (&json!(2000), &json!("private")), "{method}");
    }
}

#[test]
fn scopes_guard_reads_completions_and_subscriptions() {
    let config = ServerConfig::new()
        .bearer_token("ana", Principal::new("ana").with_scopes(["read"]))
        .bearer_token("bo", Principal::new("bo"));
    let server =
        Adapter::Tokio.serve_with(Router::new("test", "1").with(echo("a:{x}").scopes(["read"])), &config);
    let completion =
        json!({ "ref": { "type": "ref/resource", "uri": "a:{x}" }, "argument": { "name": "x" } });
    for (token, status) in [("Bearer ana", 200), ("Bearer bo", 403)] {
        let mut hello = server.send(server.initialize().header("authorization", token));
        hello.answer();
        let session = hello.header("mcp-session-id").unwrap();
        let filter = json!({ "resourceSubscriptions": ["open:1", "a:1"] });
        for post in [
            server.modern("resources/read", json!({ "uri": "a:1" })).header("mcp-name", "a:1"),
            server.modern("completion/complete", completion.clone()),
            server.modern("subscriptions/listen", json!({ "notifications": filter })),
            server.legacy("resources/subscribe", json!({ "uri": "a:1" })).header("mcp-session-id", session),
        ] {
            let post = post.header("authorization", token);
            assert_eq!(server.send(&post).status(), status, "{post}");
        }
    }
}
