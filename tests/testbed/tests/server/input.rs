//! Handlers that ask the client, and the forms that their types make.

use std::sync::{Arc, Mutex};

use mcp_sansio_blocking::model::{Action, CreateMessageParams, CreateMessageResult, ElicitResult, Root};
use mcp_sansio_blocking::{
    Answer, Context, Form, HandlerError, Json, Options, Progress, Question, Roots, Router, Visit, connect,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{Adapter, GENERATIONS, assert_says};

on!(all: one_handler_asks_clients_of_every_generation);

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Booking {
    /// How many come.
    #[schemars(range(min = 1, max = 9))]
    seats: u32,
    #[schemars(email)]
    contact: Option<String>,
    room: Option<Room>,
    #[serde(default)]
    outside: bool,
    extras: Option<Vec<Extra>>,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
enum Room {
    /// The hall
    Hall,
    Bar,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
enum Extra {
    Cake,
}

fn interview(cx: &Context) -> Result<String, HandlerError> {
    let (booking, roots) = (cx.input("booking", Form::<Booking>::new("Book")), cx.input("roots", Roots));
    let (seats, root) = (booking?.accepted().ok_or("declined")?.seats, roots?.remove(0).uri);
    // An error of the handler's own still ends the run as a want of input.
    let paid =
        cx.input("pay", Visit::new("Pay", "https://example.com/")).map_err(|error| error.to_string())?;
    let said = cx.input("say", CreateMessageParams::new("Say hi", 9))?;
    Ok(format!("{seats} {root} {paid:?} {}", said.text().unwrap_or_default()))
}

fn one_handler_asks_clients_of_every_generation(adapter: Adapter) {
    let router = Router::new("test", "1")
        .tool("async", "", async |(), cx| interview(&cx))
        .tool_blocking("blocking", "", |(), cx| interview(&cx))
        .prompt("prompt", "", async |(), cx| interview(&cx))
        .resource_blocking("a://b", "b", |(), cx| interview(&cx));
    let server = adapter.serve(router);
    for generation in GENERATIONS {
        let config = server
            .config(generation)
            .on_form_blocking(|_| Ok(ElicitResult::accept(json!({ "seats": 2 }))))
            .on_url_blocking(|_| Ok(Action::Accept.into()))
            .on_sampling_blocking(|_| Ok(CreateMessageResult::new("model", "hi")))
            .on_roots_blocking(|| Ok(vec![Root::new("file:///a")]));
        let (client, expected) = (connect(config).unwrap(), Some("2 file:///a Accept hi"));
        assert_eq!(client.call_tool("async", ()).unwrap().text(), expected);
        assert_eq!(client.call_tool("blocking", ()).unwrap().text(), expected);
        assert_eq!(client.get_prompt("prompt", ()).unwrap().messages[0].content.as_text(), expected);
        assert_eq!(client.read_resource("a://b").unwrap().text(), expected);
        assert_says(
            server.client(generation).call_tool("async", ()).unwrap_err(),
            "needs the client capabilities",
        );
    }
}

#[test]
fn a_legacy_calls_progress_grows_across_its_runs() {
    let server = Adapter::Tokio.serve(Router::new("test", "1").tool("it", "", async |(), cx| {
        for step in 0..3 {
            cx.progress(Progress::new(step)).await;
            cx.input(&step.to_string(), Roots)?;
        }
        Ok(())
    }));
    for &generation in &GENERATIONS[1..] {
        let client = connect(server.config(generation).on_roots_blocking(|| Ok(Vec::new()))).unwrap();
        let reports = Arc::new(Mutex::new(Vec::new()));
        let seen = Arc::clone(&reports);
        let options = Options::new().on_progress(move |report| seen.lock().unwrap().push(report.progress));
        client.with(options).call_tool("it", ()).unwrap();
        assert_eq!(*reports.lock().unwrap(), [0.0, 1.0, 2.0]);
    }
}

#[test]
fn a_form_shows_the_fields_of_its_type_in_order() {
    let params = Form::<Booking>::new("Book").request().unwrap().params.unwrap();
    let rooms = json!([{ "const": "Bar", "title": "Bar" }, { "const": "Hall", "title": "The hall" }]);
    let properties = json!({
        "seats": { "type": "integer", "description": "How many come.", "minimum": 1, "maximum": 9 },
        "contact": { "type": "string", "format": "email" },
        "room": { "type": "string", "oneOf": rooms },
        "outside": { "type": "boolean", "default": false },
        "extras": { "type": "array", "items": { "type": "string", "enum": ["Cake"] } },
    });
    assert_eq!(
        params.decode::<Value>().unwrap()["requestedSchema"],
        json!({ "type": "object", "properties": properties, "required": ["seats"] })
    );
    assert!(
        ["seats", "contact", "room", "outside", "extras"].is_sorted_by_key(|name| params.as_str().find(name))
    );
}

#[test]
fn a_type_that_no_form_can_show_is_an_error() {
    #[derive(Deserialize, JsonSchema)]
    #[expect(dead_code, reason = "it is only described")]
    struct Nested {
        booking: Booking,
    }
    assert!(Form::<Nested>::new("").request().is_err());
    assert!(Form::<String>::new("").request().is_err());
    assert!(Form::<Result<u8, u8>>::new("").request().is_err());
    assert!(Form::<std::collections::BTreeMap<String, u8>>::new("").request().is_err());
}

#[test]
fn an_answer_is_checked_against_its_form() {
    let read = |result: Value| Form::<Booking>::new("").read(&Json::from(result));
    assert_eq!(read(json!({ "action": "decline" })), Ok(Answer::Decline));
    assert_eq!(read(json!({ "action": "cancel", "content": { "seats": 2 } })), Ok(Answer::Cancel));
    for (content, problem) in [
        (json!(null), "missing field `seats`"),
        (json!({ "seats": 10 }), "seats: must be at most 9"),
        (json!({ "seats": 1, "room": "Roof" }), "room: unknown variant"),
        (json!([10, null, null, false, null]), "must not be a list"),
    ] {
        assert_says(read(json!({ "action": "accept", "content": content })).unwrap_err(), problem);
    }
}
