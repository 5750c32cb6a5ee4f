//! What each command asks of the server.

use std::io::{self, IsTerminal};
use std::task::{Context, Poll, Waker};

use clap::CommandFactory;
use mcp_sansio_tokio::model::{CallToolResult, GetPromptResult, ReadResourceResult};
use mcp_sansio_tokio::{
    Change, Client, Config, ErrorKind, Json, Missed, Notification, Object, Options, Update, code,
};
use serde::de::DeserializeOwned;

use crate::account::Person;
use crate::arguments::Arguments;
use crate::connection::Place;
use crate::failure::Failure;
use crate::options::{Cli, Command, Connection, Plain, Saving};
use crate::save::Files;
use crate::schema::Schema;
use crate::terminal::{self, print, report};
use crate::{ask, demo, listing, probe, show};

type Ended = Result<(), Failure>;

pub(crate) async fn run(command: Command) -> Ended {
    match command {
        Command::Probe(options) => probe::run(&options).await,
        Command::Tools(options) => list(&options, "tools/list", "tools", listing::tools).await,
        Command::Prompts(options) => list(&options, "prompts/list", "prompts", listing::prompts).await,
        Command::Resources(options) => resources(&options).await,
        Command::Call(options) => call(&options).await,
        Command::Read(options) => read(&options).await,
        Command::Prompt(options) => prompt(&options).await,
        Command::Listen(options) => listen(&options).await,
        Command::Bridge(connection) => {
            // No terminal is there, but whoever has started the host is.
            let config = configure(&connection, connection.target.place()?, Person::Present)?;
            connection
                .with_client(config, async |client| Ok(mcp_sansio_tokio::bridge_stdio(client).await?))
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

pub(crate) fn configure(connection: &Connection, place: Place, person: Person) -> Result<Config, Failure> {
    let wants_oauth = matches!(place, Place::Url { .. }) && !connection.has_credentials(&place);
    connection.config(place, wants_oauth.then(|| connection.account.oauth(person)).transpose()?)
}

fn configure_for_terminal(connection: &Connection, place: Place) -> Result<Config, Failure> {
    let person = if io::stderr().is_terminal() { Person::Present } else { Person::Absent };
    let config = configure(connection, place, person)?;
    Ok(match io::stdin().is_terminal() && io::stderr().is_terminal() {
        true => config.on_form_blocking(ask::form).on_url_blocking(ask::visit),
        false => config,
    })
}

/// Gets an answer while the server's logs and progress go to stderr, and then shows it.
async fn fetch<T>(
    options: &Plain,
    place: Place,
    get: impl AsyncFnOnce(&Client) -> Result<T, Failure>,
    show: impl FnOnce(T) -> Ended,
) -> Ended {
    let work = async |client: &Client| {
        let mut notifications = client.notifications();
        let tell = |notification: Result<Notification, Missed>| {
            notification.iter().filter_map(show::log).for_each(|line| report(&line));
        };
        let mut getting = Box::pin(async {
            ask_for_logs(client, options).await?;
            get(&client.with(Options::new().on_progress(terminal::progress))).await
        });
        let answer = loop {
            tokio::select! {
                answer = &mut getting => break answer,
                Some(notification) = notifications.next() => tell(notification),
            }
        };
        // These came together with the answer.
        while let Poll::Ready(Some(notification)) =
            std::pin::pin!(notifications.next()).poll(&mut Context::from_waker(Waker::noop()))
        {
            tell(notification);
        }
        terminal::clear_progress();
        show(answer?)
    };
    options.connection.with_client(configure_for_terminal(&options.connection, place)?, work).await
}

async fn ask_for_logs(client: &Client, options: &Plain) -> Ended {
    match options.log_level {
        Some(level) if client.server().await?.capabilities.logging.is_some() => {
            client.set_log_level(level).await?
        }
        Some(_) => report("note: the server offers no logs"),
        None => {}
    }
    Ok(())
}

async fn list<T: DeserializeOwned>(
    options: &Plain,
    method: &'static str,
    member: &str,
    as_text: fn(&[T]) -> String,
) -> Ended {
    let get = async |client: &Client| Ok(Json::array(&client.list_json(method, member).await?));
    let show = |items: Json| {
        print(&if options.json { show::json(&items) } else { as_text(&decode::<Vec<T>>(&items)?) })
    };
    fetch(options, options.connection.target.place()?, get, show).await
}

async fn resources(options: &Plain) -> Ended {
    let get = async |client: &Client| {
        let fixed = client.list_json("resources/list", "resources").await?;
        let templates = match client.list_json("resources/templates/list", "resourceTemplates").await {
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
        false => print(&listing::resources(decode(&fixed)?, decode(&templates)?)),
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
        Ok(client.request("tools/call", params.as_json()).await?)
    };
    let show = |answer: Json| {
        let printed = present::<CallToolResult>(options, &answer, |result| show::result(result, &files));
        match Object::try_from(answer).is_ok_and(|result| result.is_true("isError")) {
            true if matches!(printed, Ok(()) | Err(Failure::PipeClosed)) => Err(Failure::Tool),
            _ => printed,
        }
    };
    fetch(&options.plain, place, get, show).await
}

async fn prompt(options: &Saving) -> Ended {
    let (place, name, arguments) = named(options, "prompt")?;
    let (files, arguments) = (Files::new(options.save.as_deref(), name)?, arguments.into_texts()?);
    let params = Object::builder().text("name", name).raw("arguments", arguments.as_json()).finish();
    let get = async |client: &Client| Ok(client.request("prompts/get", params.as_json()).await?);
    let show = |answer| present::<GetPromptResult>(options, &answer, |result| show::messages(result, &files));
    fetch(&options.plain, place, get, show).await
}

async fn read(options: &Saving) -> Ended {
    let (place, [uri]) = options.plain.connection.target.split()? else {
        return Err(Failure::usage("give the URI of one resource; `mcp-sansio resources` lists them"));
    };
    let (files, params) =
        (Files::new(options.save.as_deref(), "resource")?, Object::builder().text("uri", uri).finish());
    let get = async |client: &Client| Ok(client.request("resources/read", params.as_json()).await?);
    let as_text =
        |result: &ReadResourceResult| result.contents.iter().map(|it| show::resource(it, &files)).collect();
    fetch(&options.plain, place, get, |answer| present(options, &answer, as_text)).await
}

async fn listen(options: &Plain) -> Ended {
    let (place, uris) = options.connection.target.split()?;
    let work = async |client: &Client| {
        let mut notifications = client.notifications();
        ask_for_logs(client, options).await?;
        let mut updates =
            client.subscribe(Change::LISTS.into_iter().chain(uris.iter().map(Change::resource))).await?;
        let granted = updates.granted();
        if let Some(uri) = uris.iter().find(|uri| !granted.contains(&Change::resource(uri))) {
            return Err(Failure::Refused(format!("the server announces no updates of {uri}")));
        }
        report(&match Vec::from_iter(granted.iter().map(show::subject)).join(", ") {
            nothing if nothing.is_empty() => {
                "Listening, though the server promises to announce no change".into()
            }
            subjects => format!("Listening for changes of {subjects}"),
        });
        loop {
            // Changes come among the notifications too, and those are in the server's own words.
            tokio::select! {
                biased;
                Some(notification) = notifications.next() => match notification {
                    Ok(notification) => print(&show::notification(&notification, options.json))?,
                    Err(missed) => report(&format!("note: {missed}")),
                },
                update = updates.next() => match update.transpose()? {
                    Some(Update::Missed) => report("note: listening again; changes may have been missed"),
                    Some(Update::Changed(_)) => {}
                    None => return Ok(()),
                },
            }
        }
    };
    options.connection.with_client(configure_for_terminal(&options.connection, place)?, work).await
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
    as_text: impl FnOnce(&T) -> Result<String, Failure>,
) -> Ended {
    if !options.plain.json {
        return print(&as_text(&decode(answer)?)?);
    }
    let printed = print(&show::json(answer));
    if options.save.is_some() {
        as_text(&decode(answer)?)?;
    }
    printed
}

fn decode<T: DeserializeOwned>(answer: &Json) -> Result<T, Failure> {
    let unusable =
        |problem| Failure::NoResult(format!("the server's result cannot be shown ({problem}); see --json"));
    match Object::try_from(answer.clone()).unwrap_or_default().text("resultType") {
        Some(kind) if kind != "complete" => Err(unusable(format!("its resultType is {kind:?}"))),
        _ => answer.decode().map_err(|error| unusable(error.to_string())),
    }
}
