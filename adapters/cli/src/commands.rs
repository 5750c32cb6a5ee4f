//! What each command asks of the server.

use clap::CommandFactory;
use mcp_sansio_tokio::model::prompt_params;
use mcp_sansio_tokio::{Client, ErrorKind, Json, Object, Options, bridge_stdio, code, decode_result, method};
use serde::de::DeserializeOwned;

use crate::account::Person;
use crate::arguments::Arguments;
use crate::failure::{Ended, Failure};
use crate::fetch::fetch;
use crate::options::{Cli, Command, Plain, Saving};
use crate::save::Files;
use crate::schema::Schema;
use crate::target::Place;
use crate::terminal::print;
use crate::{demo, listen, listing, probe, show};

pub(crate) async fn run(command: Command) -> Ended {
    match command {
        Command::Probe(options) => probe::run(&options).await,
        Command::Tools(options) => list(&options, method::LIST_TOOLS, "tools", listing::tools).await,
        Command::Prompts(options) => list(&options, method::LIST_PROMPTS, "prompts", listing::prompts).await,
        Command::Resources(options) => resources(&options).await,
        Command::Call(options) => call(&options).await,
        Command::Read(options) => read(&options).await,
        Command::Prompt(options) => prompt(&options).await,
        Command::Listen(options) => listen::run(&options).await,
        Command::Bridge(connection) => {
            // No terminal is there, but whoever has started the host is.
            let config = connection.config_for(connection.target.place()?, Person::Present)?;
            let options = connection.timeout.into_iter().fold(Options::new(), Options::timeout);
            connection
                .with_client(config, async |client| Ok(bridge_stdio(&client.with(options)).await?))
                .await
        }
        Command::Login(connection) => {
            let place = connection.target.place()?;
            let login = connection.account.login(place.url()?)?;
            let config = connection.config(place, Some(connection.account.oauth_for(&login)))?;
            connection.with_client(config, async |client| print(login.run(client).await?)).await
        }
        Command::Logout { target, store } => print(store.log_out(target.place()?.url()?)?),
        Command::Completions { shell } => {
            // It would panic at a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "mcp-sansio", &mut script);
            print(&String::from_utf8_lossy(&script))
        }
        Command::Demo => demo::run().await,
    }
}

async fn list<T: DeserializeOwned>(
    options: &Plain,
    method: &'static str,
    member: &str,
    as_text: fn(&[T]) -> String,
) -> Ended {
    let get = async |client: &Client| Ok(Json::array(&client.list_json(method, member).await?));
    let show =
        |items: Json| print(&if options.json { show::json(&items) } else { as_text(&decode_list(&items)?) });
    fetch(options, options.connection.target.place()?, get, show).await
}

async fn resources(options: &Plain) -> Ended {
    let get = async |client: &Client| {
        let fixed = client.list_json(method::LIST_RESOURCES, "resources").await?;
        let templates = match client.list_json(method::LIST_RESOURCE_TEMPLATES, "resourceTemplates").await {
            // Many servers have resources, and have never heard of templates.
            Err(error) if matches!(error.kind(), ErrorKind::Rpc { error, .. } if error.code == code::METHOD_NOT_FOUND) => {
                Vec::new()
            }
            templates => templates?,
        };
        Ok((Json::array(&fixed), Json::array(&templates)))
    };
    let show = |(fixed, templates): (Json, Json)| match options.json {
        true => {
            let both = Object::builder().raw("resources", &fixed).raw("resourceTemplates", &templates);
            print(&show::json(both.finish().as_json()))
        }
        false => print(&listing::resources(decode_list(&fixed)?, decode_list(&templates)?)),
    };
    fetch(options, options.connection.target.place()?, get, show).await
}

async fn call(options: &Saving) -> Ended {
    let (place, name, arguments) = named(options, "tool")?;
    let files = Files::new(options.save.as_deref(), name)?;
    let get = async |client: &Client| {
        let mut schema = Schema::default();
        if arguments.need_schema() {
            let tools = client.list_tools().await?;
            let Some(tool) = tools.iter().find(|tool| tool.name == name) else {
                let names = Vec::from_iter(tools.iter().map(|tool| &*tool.name)).join(", ");
                return Err(Failure::usage(format!("the server lists no tool {name:?}. It has: {names}")));
            };
            schema = Schema::new(&tool.input_schema);
        }
        let arguments = arguments.finish(|name, texts| schema.value_of(name, texts))?;
        let params = Object::builder().text("name", name).raw("arguments", arguments.as_json()).finish();
        Ok(client.request(method::CALL_TOOL, params.as_json()).await?)
    };
    let show = |answer: Json| {
        let printed = present(options, &answer, files.as_ref(), show::result);
        match Object::try_from(answer).is_ok_and(|result| result.is_true("isError")) {
            true if matches!(printed, Ok(()) | Err(Failure::PipeClosed)) => Err(Failure::Tool),
            _ => printed,
        }
    };
    fetch(&options.plain, place, get, show).await
}

async fn prompt(options: &Saving) -> Ended {
    let (place, name, arguments) = named(options, "prompt")?;
    let (files, params) =
        (Files::new(options.save.as_deref(), name)?, prompt_params(name, &arguments.untyped()?));
    let get = async |client: &Client| Ok(client.request(method::GET_PROMPT, params.as_json()).await?);
    let show = |answer| present(options, &answer, files.as_ref(), show::messages);
    fetch(&options.plain, place, get, show).await
}

async fn read(options: &Saving) -> Ended {
    let (place, [uri]) = options.plain.connection.target.split()? else {
        return Err(Failure::usage("give the URI of one resource; `mcp-sansio resources` lists them"));
    };
    let (files, params) =
        (Files::new(options.save.as_deref(), "resource")?, Object::builder().text("uri", uri).finish());
    let get = async |client: &Client| Ok(client.request(method::READ_RESOURCE, params.as_json()).await?);
    fetch(&options.plain, place, get, |answer| present(options, &answer, files.as_ref(), show::contents))
        .await
}

/// The server, and the name and arguments of a tool or a prompt.
fn named<'a>(options: &'a Saving, what: &str) -> Result<(Place, &'a str, Arguments), Failure> {
    match options.plain.connection.target.split()? {
        (place, [name, words @ ..]) => Ok((place, name, Arguments::read(words)?)),
        _ => Err(Failure::usage(format!("which {what}? `mcp-sansio {what}s` lists them"))),
    }
}

/// Making the text saves the files, so that is done for `--json` too.
fn present<T: DeserializeOwned>(
    options: &Saving,
    answer: &Json,
    files: Option<&Files<'_>>,
    as_text: fn(&T, Option<&Files<'_>>) -> String,
) -> Ended {
    let decode = || decode_result(Object::try_from(answer.clone()).unwrap_or_default()).map_err(unusable);
    let printed = print(&if options.plain.json { show::json(answer) } else { as_text(&decode()?, files) });
    if options.plain.json && files.is_some() {
        as_text(&decode()?, files);
    }
    files.map_or(Ok(()), Files::outcome).and(printed)
}

fn decode_list<T: DeserializeOwned>(items: &Json) -> Result<Vec<T>, Failure> {
    items.decode().map_err(unusable)
}

fn unusable(problem: impl std::fmt::Display) -> Failure {
    Failure::NoResult(format!("the server's result cannot be shown ({problem}); see --json"))
}
