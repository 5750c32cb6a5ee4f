//! The server's tools, prompts and resources.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use mcp_sansio_tokio::model::{CallToolResult, CompleteParams, Content, PromptMessage, ResourceContents};
use mcp_sansio_tokio::{Change, Json, Level, Progress, Prompt, Resource, Router, ServerConfig, Tool, json};
use schemars::JsonSchema;
use serde::Deserialize;

use super::asking;
use crate::Failure;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Without a port, it serves on stdin and stdout
    #[arg(long)]
    port: Option<u16>,
    /// Shares sessions with the other replicas on this Valkey or Redis
    #[arg(long, value_name = "URL")]
    store: Option<String>,
}

/// One red pixel.
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x02\0\0\0\x90wS\xde\
    \0\0\0\x0cIDATx\x9cc\xf8\xcf\xc0\0\0\x03\x01\x01\0\xc9\xfe\x92\xef\0\0\0\0IEND\xaeB`\x82";

/// No samples, at 8 kHz.
const WAV: &[u8] = b"RIFF$\0\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0@\x1f\0\0@\x1f\0\0\x01\0\x08\0data\0\0\0\0";

const PAUSE: Duration = Duration::from_millis(50);

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let router = [tools, prompts, resources, asking::add]
        .iter()
        .fold(Router::new("testbed", "1"), |router, add| add(router));
    let mut config = ServerConfig::new();
    if let Some(url) = &arguments.store {
        config = config.store(mcp_sansio_valkey::Valkey::connect(url)?);
    }
    Ok(crate::runtime()?.block_on(async {
        match arguments.port {
            Some(port) => {
                let _server =
                    mcp_sansio_tokio::start(SocketAddr::from((Ipv4Addr::LOCALHOST, port)), router, &config)?;
                std::future::pending().await
            }
            None => mcp_sansio_tokio::serve_stdio(router, &config).await,
        }
    })?)
}

fn embedded(uri: &str, mime_type: &str, text: &str) -> Content {
    Content::resource(ResourceContents::text(uri, text).of_type(mime_type))
}

#[derive(Deserialize, JsonSchema)]
struct Routed {
    #[schemars(extend("x-mcp-header" = "Region"))]
    region: String,
}

fn tools(router: Router) -> Router {
    router
        .tool("test_simple_text", "Returns text", async |(), _cx| {
            Ok("This is a simple text response for testing.")
        })
        .tool("test_image_content", "Returns an image", async |(), _cx| Ok(Content::image(PNG, "image/png")))
        .tool("test_audio_content", "Returns a sound", async |(), _cx| Ok(Content::audio(WAV, "audio/wav")))
        .tool("test_embedded_resource", "Returns a resource", async |(), _cx| {
            Ok(embedded("test://embedded-resource", "text/plain", "This is an embedded resource content."))
        })
        .tool("test_multiple_content_types", "Returns three kinds of content", async |(), _cx| {
            let resource = embedded(
                "test://mixed-content-resource",
                "application/json",
                r#"{"test":"data","value":123}"#,
            );
            Ok(CallToolResult::new([
                "Multiple content types test:".into(),
                Content::image(PNG, "image/png"),
                resource,
            ]))
        })
        .tool("test_error_handling", "Fails", async |(), _cx| {
            Err::<(), _>("This tool intentionally returns an error for testing".into())
        })
        .tool("test_tool_with_logging", "Logs three messages", async |(), cx| {
            for message in ["Tool execution started", "Tool processing data", "Tool execution completed"] {
                cx.log(Level::Info, message).await;
                cx.sleep(PAUSE).await?;
            }
            Ok("Logged")
        })
        .tool("test_logging_tool", "Logs one message", async |(), cx| {
            cx.log(Level::Info, "Running").await;
            Ok("Logged")
        })
        .tool("test_tool_with_progress", "Reports progress", async |(), cx| {
            for done in [0, 50, 100] {
                cx.progress(Progress::new(done).of(100)).await;
                cx.sleep(PAUSE).await?;
            }
            Ok("Done")
        })
        .tool("test_reconnection", "Answers on a stream that can be resumed", async |(), cx| {
            cx.send(Some(cx.stream_message())).await;
            cx.sleep(PAUSE).await?;
            Ok("Done")
        })
        .tool("test_trigger_tool_change", "Announces a change of the tools", async |(), cx| {
            cx.router().notify(Change::Tools);
            Ok("Announced")
        })
        .tool("test_trigger_prompt_change", "Announces a change of the prompts", async |(), cx| {
            cx.router().notify(Change::Prompts);
            Ok("Announced")
        })
        .tool("test_custom_header", "Mirrors its argument in a header", async |Routed { region }, _cx| {
            Ok(region)
        })
        .with(
            Tool::new("json_schema_2020_12_tool", "Has a schema of its own", async |given: Json, _cx| {
                Ok(given.to_string())
            })
            .input_schema(contact_schema()),
        )
}

fn contact_schema() -> serde_json::Value {
    let text = json!({ "type": "string" });
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": { "address": { "$anchor": "addressDef", "type": "object", "properties": { "street": text, "city": text } } },
        "properties": {
            "name": text,
            "address": { "$ref": "#/$defs/address" },
            "contactMethod": { "type": "string", "enum": ["phone", "email"] },
            "phone": text,
            "email": text,
        },
        "allOf": [{ "anyOf": [{ "required": ["phone"] }, { "required": ["email"] }] }],
        "if": { "properties": { "contactMethod": { "const": "phone" } }, "required": ["contactMethod"] },
        "then": { "required": ["phone"] },
        "else": { "required": ["email"] },
        "additionalProperties": false,
    })
}

#[derive(Deserialize, JsonSchema)]
struct Pair {
    /// The first
    arg1: String,
    /// The second
    arg2: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Embed {
    /// What to embed
    resource_uri: String,
}

fn prompts(router: Router) -> Router {
    let with_arguments =
        Prompt::new("test_prompt_with_arguments", "Has two arguments", async |Pair { arg1, arg2 }, _cx| {
            Ok(format!("Prompt with arguments: arg1='{arg1}', arg2='{arg2}'"))
        });
    router
        .prompt("test_simple_prompt", "Has no arguments", async |(), _cx| {
            Ok("This is a simple prompt for testing.")
        })
        .with(with_arguments.complete("arg1", async |asked: CompleteParams, _cx| {
            Ok(["paris", "park", "party"].into_iter().filter(move |word| word.starts_with(asked.typed())))
        }))
        .prompt(
            "test_prompt_with_embedded_resource",
            "Embeds a resource",
            async |Embed { resource_uri }, _cx| {
                let resource =
                    embedded(&resource_uri, "text/plain", "Embedded resource content for testing.");
                Ok(vec![
                    PromptMessage::user(resource),
                    PromptMessage::user("Please process the embedded resource above."),
                ])
            },
        )
        .prompt("test_prompt_with_image", "Shows an image", async |(), _cx| {
            Ok(vec![
                PromptMessage::user(Content::image(PNG, "image/png")),
                PromptMessage::user("Please analyze the image above."),
            ])
        })
}

#[derive(Deserialize, JsonSchema)]
struct Keyed {
    id: String,
}

fn resources(router: Router) -> Router {
    let text = Resource::new("test://static-text", "text", async |(), _cx| {
        Ok("This is the content of the static text resource.")
    });
    let binary = Resource::new("test://static-binary", "binary", async |(), _cx| Ok(PNG));
    let watched = Resource::new("test://watched-resource", "watched", async |(), _cx| Ok("Watched"));
    router
        .with(text.description("Some text").mime_type("text/plain"))
        .with(binary.description("An image").mime_type("image/png"))
        .with(watched.description("Something to subscribe to"))
        .resource("test://template/{id}/data", "data", async |Keyed { id }, _cx| {
            Ok(json!({ "id": id, "templateTest": true, "data": format!("Data for ID: {id}") }))
        })
}
