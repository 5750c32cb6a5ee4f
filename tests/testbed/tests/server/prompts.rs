//! Prompts, their typed arguments, and completion.

use mcp_sansio_blocking::model::{CompleteParams, Reference};
use mcp_sansio_blocking::{Generation, Json, Prompt, Resource, Router};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::support::{Adapter, GENERATIONS, assert_says};

#[derive(Deserialize, JsonSchema)]
struct Essay {
    /// What it is about.
    topic: String,
    #[schemars(range(max = 9))]
    pages: Option<u8>,
    tone: Option<Tone>,
}

#[derive(Debug, Deserialize, JsonSchema)]
enum Tone {
    Dry,
    Warm,
}

fn write(Essay { topic, pages, tone }: Essay) -> String {
    format!("{topic} {pages:?} {tone:?}")
}

#[test]
fn text_becomes_typed_arguments() {
    let router = Router::new("test", "1")
        .prompt("async", "", async |essay, _cx| Ok(write(essay)))
        .prompt_blocking("blocking", "", |essay, _cx| Ok(write(essay)));
    let server = Adapter::Tokio.serve(router.clone());
    let client = server.client(Generation::Modern);
    for prompt in client.list_prompts().unwrap() {
        let topic = json!({ "name": "topic", "description": "What it is about.", "required": true });
        let optional = |name| json!({ "name": name, "required": false });
        assert_eq!(json!(prompt.arguments), json!([topic, optional("pages"), optional("tone")]));
        let get = |arguments| client.get_prompt(&prompt.name, arguments);
        for (arguments, text) in [
            (json!({ "topic": "7", "pages": "7", "tone": "Dry" }), "7 Some(7) Some(Dry)"),
            (json!({ "topic": "", "pages": "", "tone": "", "unknown": "x" }), " None None"),
        ] {
            assert_eq!(get(arguments).unwrap().messages[0].content.as_text(), Some(text));
        }
        for (arguments, problem) in [
            (json!({}), "missing field `topic`"),
            (json!({ "topic": "a", "pages": "many" }), "pages: invalid type"),
            (json!({ "topic": "a", "pages": "10" }), "pages: must be at most 9"),
        ] {
            let error = get(arguments).unwrap_err();
            [problem, "-32602"].into_iter().for_each(|part| assert_says(&error, part));
        }
    }
    assert!(router.remove_prompt("async") && !router.remove_prompt("async"));
    assert_says(client.get_prompt("async", ()).unwrap_err(), "Unknown prompt");
}

#[test]
fn arguments_may_be_known_only_at_run_time() {
    let prompt =
        Prompt::new("it", "", async |given: Json, _cx| Ok(given.to_string())).argument("n", "", true);
    let server = Adapter::Tokio.serve(Router::new("test", "1").with(prompt));
    let get = |arguments| server.client(Generation::Modern).get_prompt("it", arguments);
    assert_eq!(get(json!({ "n": "1" })).unwrap().messages[0].content.as_text(), Some(r#"{"n":"1"}"#));
    assert_says(get(json!({})).unwrap_err(), "missing field `n`");
}

#[test]
fn completion_gives_the_first_hundred_or_the_variants() {
    let essay = || Prompt::new("essay", "", async |essay, _cx| Ok(write(essay)));
    let numbers = async |_, _| Ok((0..150).map(|number| number.to_string()));
    let template = Resource::new("a://{x}/{y}", "a", async |(), _cx| Ok(""))
        .complete_blocking("y", |asked, _cx| Ok([format!("{:?} {}", asked.value_of("x"), asked.typed())]));
    let router = Router::new("test", "1").with(essay().complete("topic", numbers)).with(template);
    assert_says(router.add(essay().complete("title", numbers)).unwrap_err(), "none of its arguments");
    let server = Adapter::Tokio.serve(router);
    for generation in GENERATIONS {
        let client = server.client(generation);
        let ask = |prompt, name| client.complete(&CompleteParams::new(Reference::prompt(prompt), name, "w"));
        let topics = ask("essay", "topic").unwrap();
        assert_eq!((topics.values.len(), topics.total, topics.has_more), (100, Some(150), Some(true)));
        assert_eq!(ask("essay", "tone").unwrap().values, ["Warm"]);
        assert!(ask("essay", "pages").unwrap().values.is_empty());
        assert_says(ask("other", "topic").unwrap_err(), "-32602");
        let asked = CompleteParams::new(Reference::resource("a://{x}/{y}"), "y", "b").given("x", "a");
        assert_eq!(client.complete(&asked).unwrap().values, [r#"Some("a") b"#]);
    }
}
