//! A client that uses all that a scenario's server offers, and says yes to whatever it asks.

use mcp_sansio_tokio::model::{CreateMessageResult, ElicitResult, Field, Tool};
use mcp_sansio_tokio::{Client, ClientId, Config, ErrorKind, Json, OAuth, Object, code, connect, json};
use serde::Deserialize;

use crate::Failure;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    url: String,
}

/// What the suite gives a scenario's client.
#[derive(Default, Deserialize)]
struct Context {
    #[serde(rename = "toolCalls")]
    tool_calls: Option<Vec<ToolCall>>,
    client_id: Option<String>,
    client_secret: Option<String>,
    private_key_pem: Option<String>,
}

#[derive(Deserialize)]
struct ToolCall {
    name: String,
    arguments: Json,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let context = std::env::var("MCP_CONFORMANCE_CONTEXT")
        .map_or(Ok(Context::default()), |text| serde_json::from_str(&text))?;
    let config = Config::new(&arguments.url)
        .oauth(oauth(&context))
        .on_form(async |form| {
            let fields = form.requested_schema.unwrap_or_default().properties;
            let lacking = fields.iter().filter(|(_, field)| field.default.is_none());
            Ok(ElicitResult::accept(serde_json::Value::from_iter(
                lacking.map(|(name, field)| (name, example(field))),
            )))
        })
        .on_sampling(async |_| Ok(CreateMessageResult::new("testbed", "Hello")))
        .on_roots(async || Ok(Vec::new()));
    crate::runtime()?.block_on(async {
        let client = connect(config).await?;
        let used = use_everything(&client, context).await;
        client.close().await;
        used
    })
}

fn oauth(context: &Context) -> OAuth {
    let client = context.client_id.as_ref().map(|id| {
        let client = context.client_secret.iter().fold(ClientId::new(id), ClientId::secret);
        context.private_key_pem.iter().fold(client, ClientId::key)
    });
    let person = OAuth::sign_in(crate::browser())
        .metadata_document("https://conformance-test.local/client-metadata.json");
    let has_no_user =
        std::env::var("MCP_CONFORMANCE_SCENARIO").is_ok_and(|name| name.contains("client-credentials"));
    match client {
        Some(client) if has_no_user => OAuth::client_credentials(client),
        Some(client) => person.client(client),
        None => person,
    }
}

async fn use_everything(client: &Client, context: Context) -> Result<(), Failure> {
    let offered = client.server().await?.capabilities.clone();
    let tools = client.list_tools().await?;
    for ToolCall { name, arguments } in
        context.tool_calls.map_or_else(|| tools.iter().map(|tool| call_of(tool, &tools)).collect(), Ok)?
    {
        match client.call_tool(&name, arguments).await {
            // Some scenarios list a tool only to be looked at.
            Err(error) if matches!(error.kind(), ErrorKind::Rpc { error, .. } if error.code == code::METHOD_NOT_FOUND) =>
                {}
            called => drop(called?),
        }
    }
    if offered.resources.is_some() {
        for resource in client.list_resources().await? {
            client.read_resource(&resource.uri).await?;
        }
    }
    if offered.prompts.is_some() {
        for prompt in client.list_prompts().await? {
            client.get_prompt(&prompt.name, ()).await?;
        }
    }
    Ok(())
}

/// Makes up the required arguments. One that is called `schema` gets the first tool's, as it was listed.
fn call_of(tool: &Tool, tools: &[Tool]) -> Result<ToolCall, Failure> {
    let schema = Object::try_from(tool.input_schema.clone())?;
    let (properties, mut arguments) = (schema.object("properties").unwrap_or_default(), Object::builder());
    for name in schema.get("required").map_or(Ok(Vec::<String>::new()), |names| names.decode())? {
        let field = properties.get(&name).unwrap_or_default().decode()?;
        let value = if name == "schema" { tools[0].input_schema.clone() } else { example(&field).into() };
        arguments = arguments.raw(&name, &value);
    }
    Ok(ToolCall { name: tool.name.clone(), arguments: arguments.finish().into() })
}

fn example(field: &Field) -> serde_json::Value {
    match field.kind.as_deref() {
        Some("number" | "integer") => json!(2),
        Some("boolean") => json!(true),
        _ => json!("example"),
    }
}
