//! Every example of the newest revision decodes into its model, and encodes to what it was.

use std::collections::BTreeMap;

use mcp_sansio::jsonrpc::{self, Json, Message, Object, Packet, RpcError};
use mcp_sansio::model::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::revision::Revision;

/// Decodes, and gives the model's JSON and its `Debug` form.
type Trip = fn(&Json) -> (Value, String);

fn trip<T: DeserializeOwned + Serialize + std::fmt::Debug>(json: &Json) -> (Value, String) {
    let model: T = json.decode().unwrap_or_else(|error| panic!("{error} in {json}"));
    (json!(model), format!("{model:#?}"))
}

/// For a message, this is the model of its parameters or its result.
fn model_of(name: &str) -> Trip {
    match name.trim_end_matches("Params").trim_end_matches("Response") {
        "AudioContent" | "EmbeddedResource" | "ImageContent" | "ResourceLink" | "TextContent" => {
            trip::<Content>
        }
        "ToolResultContent" | "ToolUseContent" => trip::<Content>,
        "BlobResourceContents" | "TextResourceContents" => trip::<ResourceContents>,
        "BooleanSchema" | "NumberSchema" | "StringSchema" => trip::<Field>,
        name if name.ends_with("SelectEnumSchema") => trip::<Field>,
        name if name.ends_with("Error") => trip::<RpcError>,
        "CallToolRequest" => trip::<CallToolParams>,
        "CallToolResult" => trip::<CallToolResult>,
        "CancelledNotification" => trip::<Cancellation>,
        "ClientCapabilities" => trip::<ClientCapabilities>,
        "CompleteRequest" => trip::<CompleteParams>,
        "CompleteResult" => trip::<CompleteResult>,
        "CreateMessageRequest" => trip::<CreateMessageParams>,
        "CreateMessageResult" => trip::<CreateMessageResult>,
        "DiscoverResult" => trip::<DiscoverResult>,
        "ElicitRequest" | "ElicitRequestForm" | "ElicitRequestURL" => trip::<ElicitParams>,
        "ElicitResult" => trip::<ElicitResult>,
        "GetPromptRequest" => trip::<GetPromptParams>,
        "GetPromptResult" => trip::<GetPromptResult>,
        "InputRequests" => trip::<BTreeMap<String, InputRequest>>,
        "InputRequiredResult" => trip::<InputRequiredResult>,
        "InputResponses" => trip::<BTreeMap<String, InputResponse>>,
        "ListPromptsRequest" | "ListResourceTemplatesRequest" | "ListResourcesRequest" => trip::<PageParams>,
        "ListToolsRequest" | "PaginatedRequest" => trip::<PageParams>,
        "ListPromptsResult" => trip::<ListPromptsResult>,
        "ListResourceTemplatesResult" => trip::<ListResourceTemplatesResult>,
        "ListResourcesResult" => trip::<ListResourcesResult>,
        "ListRootsResult" => trip::<ListRootsResult>,
        "ListToolsResult" => trip::<ListToolsResult>,
        "LoggingMessageNotification" => trip::<LogMessage>,
        "ModelPreferences" => trip::<ModelPreferences>,
        "ProgressNotification" => trip::<Progress>,
        "ReadResourceRequest" | "ResourceUpdatedNotification" => trip::<ResourceParams>,
        "ReadResourceResult" => trip::<ReadResourceResult>,
        "Resource" => trip::<Resource>,
        "Root" => trip::<Root>,
        "SamplingMessage" => trip::<SamplingMessage>,
        "ServerCapabilities" => trip::<ServerCapabilities>,
        "SubscriptionsAcknowledgedNotification" | "SubscriptionsListenRequest" => trip::<ListenParams>,
        "Tool" => trip::<Tool>,
        // These have no members of their own.
        "DiscoverRequest" | "ListRootsRequest" | "SubscriptionsListenResult" => trip::<Extra>,
        name if name.ends_with("ListChangedNotification") => trip::<Extra>,
        _ => panic!("the examples of {name} have no model"),
    }
}

/// Only its question tells the type of an answer, so this tries each.
#[derive(Debug, Serialize, serde::Deserialize)]
#[serde(untagged, try_from = "Json")]
enum InputResponse {
    Elicit(ElicitResult),
    Sample(Box<CreateMessageResult>),
    Roots(ListRootsResult),
}

impl TryFrom<Json> for InputResponse {
    type Error = serde_json::Error;

    fn try_from(json: Json) -> serde_json::Result<Self> {
        let answer = json.decode().map(Self::Elicit).or_else(|_| json.decode().map(Self::Sample));
        answer.or_else(|_| json.decode().map(Self::Roots))
    }
}

/// What a message or an input request carries, or else the example itself.
fn payload(example: Json) -> Json {
    let members = Object::try_from(example.clone()).unwrap();
    if members.get("jsonrpc").is_none() {
        return if members.get("method").is_some() {
            members.get("params").unwrap_or_default()
        } else {
            example
        };
    }
    let Packet::Single(message) = jsonrpc::parse(example.as_bytes(), 128).unwrap() else { panic!("a batch") };
    let (key, payload) = match message {
        Message::Request(request) => ("params", request.params.into()),
        Message::Notification(notification) => ("params", notification.params.into()),
        Message::Response(response) => match response.outcome {
            Ok(result) => ("result", result.into()),
            Err(error) => ("error", Json::encode(&error).unwrap()),
        },
    };
    assert_eq!(json!(payload), json!(members.get(key).unwrap_or_default()));
    payload
}

fn by_value(json: Value) -> Value {
    match json {
        Value::Number(number) => json!(number.as_f64()),
        Value::Array(items) => items.into_iter().map(by_value).collect(),
        Value::Object(members) => members.into_iter().map(|(key, value)| (key, by_value(value))).collect(),
        other => other,
    }
}

#[test]
#[ignore = "needs the schemas in MCP_SCHEMAS"]
fn every_example_survives_its_model() {
    let list = |path| std::fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
    let examples = Vec::from_iter(list(crate::folder().join("2026-07-28/examples")).flat_map(list));
    assert!(!examples.is_empty());
    for path in examples {
        let name = path.parent().unwrap().file_name().unwrap().to_str().unwrap();
        let payload = payload(crate::read(&path).parse().unwrap());
        let needs_input = json!(payload)["resultType"] == "input_required";
        let (encoded, model) = model_of(if needs_input { "InputRequiredResult" } else { name })(&payload);
        assert_eq!(by_value(encoded), by_value(json!(payload)), "{}", path.display());
        assert_all_typed(&model);
    }
}

/// The examples leave many members out, so these are made from the schema.
#[test]
#[ignore = "needs the schemas in MCP_SCHEMAS"]
fn every_member_of_tools_resources_prompts_and_content_has_a_field() {
    let revision = Revision::load("2026-07-28");
    let lists =
        ["ListToolsResult", "ListResourcesResult", "ListResourceTemplatesResult", "ListPromptsResult"];
    let results = ["CallToolResult", "ReadResourceResult", "GetPromptResult", "BlobResourceContents"];
    let content = ["AudioContent", "EmbeddedResource", "ImageContent", "ResourceLink", "TextContent"];
    for name in [&lists[..], &results, &content, &["ToolResultContent", "ToolUseContent"]].concat() {
        let full = revision.full_example(name);
        let (encoded, model) = model_of(name)(&full.clone().into());
        assert_eq!(by_value(encoded), by_value(full));
        assert_all_typed(&model);
    }
}

/// The `Debug` form shows every `extra` at any depth, and quotes only its keys at the start of a line.
fn assert_all_typed(model: &str) {
    assert!(!model.contains("Other("), "an item has no kind in {model}");
    for extra in model.split("extra: {\n").skip(1) {
        for member in extra.lines().map(str::trim).take_while(|line| line.starts_with('"')) {
            let key = member.split('"').nth(1).unwrap();
            let is_general = ["_meta", "resultType", "inputResponses", "requestState"].contains(&key);
            assert!(is_general, "{key} has no field in {model}");
        }
    }
}
