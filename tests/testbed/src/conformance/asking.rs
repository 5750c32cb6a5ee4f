//! The server's handlers that need input from the client.

use std::fmt::Debug;

use mcp_sansio_tokio::model::{CreateMessageParams, ElicitParams};
use mcp_sansio_tokio::{Answer, Context, Form, HandlerError, Roots, Router, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
struct Sample {
    prompt: String,
}

#[derive(Deserialize, JsonSchema)]
struct Elicit {
    message: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Account {
    /// User's response
    username: String,
    /// User's email address
    email: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Profile {
    name: String,
    age: i32,
    score: f64,
    status: Status,
    verified: bool,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Status {
    Active,
    Inactive,
    Pending,
}

impl Default for Profile {
    fn default() -> Self {
        Self { name: "John Doe".into(), age: 30, score: 95.5, status: Status::Active, verified: true }
    }
}

#[derive(Deserialize, JsonSchema)]
struct Name {
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct Colour {
    color: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Confirm {
    ok: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Setting {
    context: String,
}

pub(super) fn add(router: Router) -> Router {
    router
        .tool("test_sampling", "Asks the model", async |Sample { prompt }, cx| {
            Ok(format!("LLM response: {}", sample(&cx, "answer", &prompt)?))
        })
        .tool("test_elicitation", "Asks the user", async |Elicit { message }, cx| {
            Ok(format!("User response: {}", shown(cx.input("account", Form::<Account>::new(message))?)))
        })
        .tool("test_elicitation_sep1034_defaults", "Asks with defaults", async |(), cx| {
            Ok(format!(
                "Elicitation completed: {}",
                shown(cx.input("profile", Form::<Profile>::new("Review your profile"))?)
            ))
        })
        .tool("test_elicitation_sep1330_enums", "Asks with every kind of choice", async |(), cx| {
            let result = cx.input("choices", choices()?)?;
            Ok(format!("Elicitation completed: {}", described(result.action, &result.content)))
        })
        .tool("test_missing_capability", "Needs sampling", async |(), cx| {
            sample(&cx, "answer", "Say something")
        })
        .tool("test_streaming_elicitation", "Greets the user", async |(), cx| greet(&cx))
        .tool("test_input_required_result_elicitation", "Greets the user", async |(), cx| greet(&cx))
        .tool("test_input_required_result_sampling", "Asks the model", async |(), cx| {
            sample(&cx, "capital_question", "What is the capital of France?")
        })
        .tool("test_input_required_result_list_roots", "Lists the roots", async |(), cx| roots(&cx))
        .tool("test_input_required_result_request_state", "Keeps a value", async |(), cx| confirm(&cx))
        .tool("test_input_required_result_tampered_state", "Keeps a value", async |(), cx| confirm(&cx))
        .tool("test_input_required_result_multiple_inputs", "Asks three things at once", async |(), cx| {
            let (greeting, sampled, roots) =
                (greet(&cx), sample(&cx, "greeting", "Generate a greeting"), roots(&cx));
            Ok([greeting?, sampled?, roots?].join("\n"))
        })
        .tool("test_input_required_result_multi_round", "Asks twice", async |(), cx| {
            let Name { name } = accepted(cx.input("step1", Form::new("Step 1: What is your name?"))?)?;
            let Colour { color } =
                accepted(cx.input("step2", Form::new("Step 2: What is your favorite color?"))?)?;
            Ok(format!("{name} likes {color}"))
        })
        .tool(
            "test_input_required_result_capabilities",
            "Asks whatever the client can answer",
            async |(), cx| {
                let has = cx.client_capabilities();
                let asked = [
                    has.elicitation.map(|_| greet(&cx)),
                    has.sampling.map(|_| sample(&cx, "greeting", "Say hello")),
                ];
                asked.into_iter().flatten().collect::<Result<String, _>>()
            },
        )
        .prompt("test_input_required_result_prompt", "Asks for its context", async |(), cx| {
            let Setting { context } =
                accepted(cx.input("user_context", Form::new("What context should the prompt use?"))?)?;
            Ok(format!("Use this context: {context}"))
        })
}

fn accepted<T>(answer: Answer<T>) -> Result<T, HandlerError> {
    Ok(answer.accepted().ok_or("The user gave no answer")?)
}

fn greet(cx: &Context) -> Result<String, HandlerError> {
    let Name { name } = accepted(cx.input("user_name", Form::new("What is your name?"))?)?;
    Ok(format!("Hello, {name}!"))
}

fn sample(cx: &Context, key: &str, prompt: &str) -> Result<String, HandlerError> {
    Ok(cx.input(key, CreateMessageParams::new(prompt, 100))?.text().unwrap_or_default().to_owned())
}

fn roots(cx: &Context) -> Result<String, HandlerError> {
    let uris: Vec<_> = cx.input("client_roots", Roots)?.into_iter().map(|root| root.uri).collect();
    Ok(format!("Roots: {}", uris.join(", ")))
}

fn confirm(cx: &Context) -> Result<String, HandlerError> {
    let kept = cx.saved::<String>("mark");
    cx.save("mark", &"state-ok")?;
    let answer = cx.input("confirm", Form::<Confirm>::new("Please confirm"))?;
    Ok(format!("{}: {}", kept.ok_or("The state was lost")?, shown(answer)))
}

fn shown(answer: Answer<impl Serialize>) -> String {
    match answer {
        Answer::Accept(values) => described("accept", &values),
        Answer::Decline => described("decline", &()),
        Answer::Cancel => described("cancel", &()),
    }
}

fn described(action: impl Serialize + Debug, content: &impl Serialize) -> String {
    format!("action={}, content={}", json!(action).as_str().unwrap_or_default(), json!(content))
}

/// One of these ways is deprecated, so no Rust type gives it.
fn choices() -> serde_json::Result<ElicitParams> {
    let plain = json!({ "type": "string", "enum": ["option1", "option2", "option3"] });
    let titled = |noun| {
        json!(
            [("value1", "First"), ("value2", "Second"), ("value3", "Third")]
                .map(|(value, place)| json!({ "const": value, "title": format!("{place} {noun}") }))
        )
    };
    let properties = json!({
        "untitledSingle": plain,
        "titledSingle": { "type": "string", "oneOf": titled("Option") },
        "legacyEnum": { "type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["Option One", "Option Two", "Option Three"] },
        "untitledMulti": { "type": "array", "items": plain },
        "titledMulti": { "type": "array", "items": { "anyOf": titled("Choice") } },
    });
    serde_json::from_value(
        json!({ "message": "Choose", "requestedSchema": { "type": "object", "properties": properties } }),
    )
}
