//! Starts a server as a child process, lists its tools, calls its `echo`, and prints what came as one JSON object.

use mcp_sansio_blocking::{Program, json};

use crate::{Adapter, Failure};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[arg(long)]
    adapter: Adapter,
    /// What to give `echo`
    message: String,
    /// The server and its arguments
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

pub(crate) fn run(Arguments { adapter, message, command }: &Arguments) -> Result<(), Failure> {
    let program = Program::new(&command[0]).args(&command[1..]).on_stderr(|line| eprintln!("{line}"));
    let arguments = json!({ "message": message });
    let (server, tools, echo) = match adapter {
        Adapter::Blocking => {
            let client = mcp_sansio_blocking::connect(program)?;
            (client.server()?, client.list_tools()?, client.call_tool("echo", arguments)?)
        }
        Adapter::Tokio => crate::runtime()?.block_on(async {
            let client = mcp_sansio_tokio::connect(program).await?;
            let (server, tools) = (client.server().await?, client.list_tools().await?);
            let echo = client.call_tool("echo", arguments).await?;
            client.close().await;
            Ok::<_, Failure>((server, tools, echo))
        })?,
    };
    let tools: Vec<_> = tools.iter().map(|tool| &tool.name).collect();
    println!("{}", json!({ "version": server.version.as_str(), "tools": tools, "echo": echo.text() }));
    Ok(())
}
