//! A server and a client that use every method, member and kind of content, as the newest revision has them.

use std::time::Duration;

use mcp_sansio_blocking::model::{self, Action, CallToolResult, Content, ElicitResult, PromptMessage};
use mcp_sansio_blocking::{
    Cache, Cancel, Change, Config, Form, Json, Level, Options, Progress, Prompt, Resource, Roots, Router,
    Tool, Version, Visit, connect,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Fields {
    /// # Name
    /// Who it is.
    #[schemars(email, length(max = 9))]
    name: String,
    age: u8,
    is_new: bool,
    size: Size,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
enum Size {
    /// Small
    #[default]
    S,
    L,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Several {
    sizes: Option<Vec<Size>>,
}

fn typed<T: serde::de::DeserializeOwned>(value: Value) -> T {
    Json::from(value).decode().unwrap()
}

fn annotations() -> Value {
    json!({ "audience": ["user"], "priority": 0.5, "lastModified": "2026-01-01T00:00:00Z" })
}

fn program() -> model::Implementation {
    let (url, icons) = ("https://example.com/", [json!({ "src": "https://example.com/a.png" })]);
    typed(
        json!({ "name": "a", "version": "1", "title": "A", "description": "", "websiteUrl": url, "icons": icons }),
    )
}

/// The first three can be sampled.
fn every_content() -> Vec<Content> {
    let mut link = model::Resource::new("a://b", "b");
    (link.title, link.icons) = (Some("B".into()), program().icons);
    let items = [
        Content::text("a"),
        Content::image(b"a", "image/png"),
        Content::audio(b"a", "audio/wav"),
        Content::link(link),
        Content::resource(model::ResourceContents::text("a://b", "a")),
        Content::resource(model::ResourceContents::blob("a://b", b"a")),
    ];
    let annotated = |mut item: Value| {
        item["annotations"] = annotations();
        typed(item)
    };
    items.iter().map(|item| annotated(json!(item))).collect()
}

fn sampling(has_tools: bool) -> model::CreateMessageParams {
    let mut params =
        json!({ "messages": [{ "role": "user", "content": every_content()[..3] }], "maxTokens": 9 });
    if has_tools {
        params["tools"] = json!([{ "name": "a", "inputSchema": { "type": "object" } }]);
        params["messages"] = json!([
            { "role": "assistant", "content": { "type": "tool_use", "id": "1", "name": "a", "input": {} } },
            { "role": "user", "content": { "type": "tool_result", "toolUseId": "1", "content": every_content() } },
        ]);
    }
    typed(params)
}

macro_rules! dressed {
    ($item:expr) => {
        $item.title("A").icon("https://example.com/a.png").meta("com.example/a", json!(1))
    };
}

pub(crate) fn router() -> Router {
    let cache = Cache::public(Duration::from_secs(1));
    let resource = |uri| {
        let resource = dressed!(Resource::new(uri, "a", async |(), _cx| Ok(vec![1])));
        resource.description("").mime_type("image/png").size(1).annotations(typed(annotations())).cache(cache)
    };
    let list = Tool::new("list", "", async |(), _cx| {
        Ok(typed::<CallToolResult>(json!({ "structuredContent": [1] })))
    });
    let messages =
        async |_: Fields, _| Ok(Vec::from_iter(every_content().into_iter().map(PromptMessage::user)));
    Router::new("a", "1")
        .info(|info| *info = program())
        .instructions("Ask")
        .extension("com.example/a", json!({}))
        .cache_lists(cache)
        .page_size(3)
        .with(dressed!(Tool::new("struct", "", async |fields: Fields, _cx| Ok(fields))).read_only())
        .with(list.output_schema(json!({ "type": "array" })))
        .with(dressed!(Prompt::new("prompt", "", messages)))
        .with(resource("a://b"))
        .with(resource("a://b/{c}"))
        .tool("content", "", async |(), _cx| Ok(CallToolResult::new(every_content())))
        .tool("fail", "", async |(), _cx| Err::<(), _>("no".into()))
        .tool("form", "", async |(), cx| Ok(cx.input("a", Form::<Fields>::new("")).map(drop)?))
        .tool("several", "", async |(), cx| Ok(cx.input("a", Form::<Several>::new("")).map(drop)?))
        .tool("visit", "", async |(), cx| {
            Ok(cx.input("a", Visit::new("", "https://example.com/")).map(drop)?)
        })
        .tool("sample", "", async |(), cx| Ok(cx.input("a", sampling(false)).map(drop)?))
        .tool("sample_tools", "", async |(), cx| Ok(cx.input("a", sampling(true)).map(drop)?))
        .tool("roots", "", async |(), cx| Ok(cx.input("a", Roots).map(drop)?))
        .tool("hold", "", async |(), cx| {
            cx.log(Level::Error, "a").await;
            cx.progress(Progress::new(1).of(2).saying("half")).await;
            std::future::pending::<Result<(), _>>().await
        })
}

/// Stays connected until `is_complete`, since nothing confirms a notification.
pub(crate) fn converse(config: Config, router: &Router, version: Version, is_complete: impl Fn() -> bool) {
    let sampled = json!({ "role": "assistant", "model": "a", "content": every_content()[..3] });
    let mut config = config.info(program()).extension("com.example/a", json!({}));
    config.capabilities.sampling = Some(typed(json!({ "tools": {} })));
    let config = config
        .on_form_blocking(|_| Ok(ElicitResult::accept(json!({ "age": 1 }))))
        .on_url_blocking(|_| Ok(Action::Accept.into()))
        .on_sampling_blocking(move |_| Ok(typed(sampled.clone())))
        .on_roots_blocking(|| Ok(vec![model::Root::new("file:///a")]));
    let client = connect(config).unwrap().with(Options::new().meta("traceparent", json!("a")));
    assert_eq!(client.server().unwrap().version, version);
    client.ping().unwrap();
    client.set_log_level(Level::Debug).unwrap();
    client.roots_changed().unwrap();
    for tool in client.list_tools().unwrap().iter().filter(|tool| tool.name != "hold") {
        let since = match &*tool.name {
            "form" => Version::V2025_06_18,
            "several" | "visit" | "sample_tools" => Version::V2025_11_25,
            _ => version,
        };
        let called = client.call_tool(&tool.name, ());
        assert_eq!(called.is_ok(), version >= since, "{} in {version}: {called:?}", tool.name);
    }
    client.get_prompt(&client.list_prompts().unwrap()[0].name, json!({ "age": 1 })).unwrap();
    client.read_resource(&client.list_resources().unwrap()[0].uri).unwrap();
    client.read_resource("a://absent").unwrap_err();
    let template = model::Reference::resource(&client.list_resource_templates().unwrap()[0].uri_template);
    for reference in [model::Reference::prompt("prompt"), template] {
        client.complete(&model::CompleteParams::new(reference, "size", "").given("age", "1")).unwrap();
    }

    let changes = [&Change::LISTS[..], &[Change::resource("a://b")]].concat();
    let updates = client.subscribe(changes.clone()).unwrap();
    changes.iter().for_each(|change| router.notify(change.clone()));
    assert_eq!(updates.take(changes.len()).flatten().count(), changes.len());
    let cancel = Cancel::new();
    let options = Options::new().cancel_by(&cancel).on_progress(move |_| cancel.cancel());
    client.with(options).call_tool("hold", ()).unwrap_err();
    (0..3000).take_while(|_| !is_complete()).for_each(|_| std::thread::sleep(Duration::from_millis(10)));
}
