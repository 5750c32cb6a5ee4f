//! The file in which an editor keeps its servers.

use std::collections::BTreeMap;
use std::path::Path;

use dotenv::{EnvLoader, EnvSequence};
use jsonc_parser::ParseOptions;
use mcp_sansio_tokio::Program;
use serde_json::{Map, Value};

use crate::encoding::text_of;
use crate::target::Place;
use crate::variables::Variables;

/// Where editors have their servers. VS Code's settings may spell the nesting as one key.
const SECTIONS: [&str; 5] = ["/mcpServers", "/servers", "/mcp/servers", "/mcp/mcpServers", "/mcp.servers"];

pub(crate) fn find(file: &Path, name: &str) -> Result<Place, String> {
    read(file, name).map_err(|problem| format!("{}: {problem}", file.display()))
}

fn read(file: &Path, name: &str) -> Result<Place, String> {
    // A lost comma between two arguments is a mistake that the editor would refuse too.
    let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
    let all: Value = jsonc_parser::parse_to_serde_value(&text_of(std::fs::read(file))?, &options)
        .map_err(|error| error.to_string())?;
    let servers =
        BTreeMap::from_iter(SECTIONS.iter().rev().filter_map(|it| all.pointer(it)?.as_object()).flatten());
    match servers.get(&name.to_owned()) {
        Some(Value::Object(members)) => Entry { members, file, variables: Variables::new(file) }
            .place()
            .map_err(|problem| format!("{name}: {problem}")),
        Some(_) => Err(format!("{name}: it must be an object")),
        None if servers.is_empty() => Err(r#"there is no server under "mcpServers" or "servers""#.into()),
        None => {
            let names = Vec::from_iter(servers.keys().map(|name| name.as_str())).join(", ");
            Err(format!("there is no server {name:?}. It has: {names}"))
        }
    }
}

/// Read by hand, since serde's errors quote values, and these may be secrets.
struct Entry<'a> {
    members: &'a Map<String, Value>,
    file: &'a Path,
    variables: Variables,
}

impl Entry<'_> {
    fn place(&self) -> Result<Place, String> {
        let url_key = ["url", "serverUrl", "httpUrl"].into_iter().find(|key| self.get(key).is_some());
        let is_stdio = match (self.text("type")?.map(|kind| kind.to_lowercase()).as_deref(), url_key) {
            (Some("stdio" | "local"), _) => true,
            // Negotiation finds out which it is, and is right more often than the file.
            (
                Some("http" | "sse" | "streamable-http" | "streamablehttp" | "streamable_http" | "remote"),
                _,
            ) => false,
            (Some(other), _) => return Err(format!(r#"the type {other:?} is not "stdio", "http" or "sse""#)),
            (None, Some(_)) if self.get("command").is_some() => {
                return Err(r#"it has both a "command" and a URL, so "type" must say which to use"#.into());
            }
            (None, url) => url.is_none(),
        };
        if is_stdio {
            return self.program().map(Place::Program);
        }
        let url = self.text(url_key.unwrap_or("url"))?.ok_or(r#"it has no "url""#)?;
        Ok(Place::Url { url, headers: self.table("headers")? })
    }

    fn program(&self) -> Result<Program, String> {
        let mut program = Program::new(self.text("command")?.ok_or(r#"it has no "command" and no "url""#)?);
        let variables = [self.env_file()?, self.table("env")?].concat();
        if let Some(args) = self.get("args") {
            let args = args.as_array().ok_or(r#""args" must be an array"#)?;
            program = program.args(
                args.iter().map(|arg| self.scalar("args", arg, &variables)).collect::<Result<Vec<_>, _>>()?,
            );
        }
        // VS Code starts a server in the workspace.
        let is_of_vs_code =
            std::path::absolute(self.file).is_ok_and(|file| file.with_file_name("").ends_with(".vscode"));
        if let Some(directory) = self.text("cwd")?.or(is_of_vs_code.then(String::new)) {
            let directory = self.variables.workspace().join(directory);
            if !directory.is_dir() {
                return Err(format!(r#""cwd": {} is no directory"#, directory.display()));
            }
            program = program.current_dir(directory);
        }
        Ok(variables.into_iter().fold(program, |program, (name, value)| program.env(name, value)))
    }

    fn env_file(&self) -> Result<Vec<(String, String)>, String> {
        let Some(path) = self.text("envFile")? else { return Ok(Vec::new()) };
        let path = self.variables.workspace().join(path);
        let failed = |problem: &str| format!(r#""envFile": {}: {problem}"#, path.display());
        let text = text_of(std::fs::read(&path)).map_err(|problem| failed(&problem))?;
        match EnvLoader::with_reader(text.as_bytes()).sequence(EnvSequence::InputOnly).load() {
            Ok(variables) => Ok(variables.into_iter().collect()),
            // The parser's own error quotes the line.
            Err(dotenv::Error::Parse(error, _)) => {
                Err(failed(&format!("line {} must be NAME=value, with any quotes in pairs", error.line())))
            }
            Err(error) => Err(failed(&error.to_string())),
        }
    }

    fn get(&self, key: &str) -> Option<&Value> {
        self.members.get(key).filter(|value| !value.is_null())
    }

    fn text(&self, key: &str) -> Result<Option<String>, String> {
        self.get(key).map(|value| self.scalar(key, value, &[])).transpose()
    }

    fn table(&self, key: &str) -> Result<Vec<(String, String)>, String> {
        let Some(table) = self.get(key) else { return Ok(Vec::new()) };
        let members = table.as_object().ok_or_else(|| format!("{key:?} must be an object"))?.iter();
        let given = members.filter(|(_, value)| !value.is_null());
        given.map(|(name, value)| Ok((name.clone(), self.scalar(name, value, &[])?))).collect()
    }

    fn scalar(&self, key: &str, value: &Value, inner: &[(String, String)]) -> Result<String, String> {
        match value {
            Value::String(text) => {
                self.variables.expand(text, inner).map_err(|problem| format!("{key:?}: {problem}"))
            }
            Value::Bool(_) => Ok(value.to_string()),
            // Any other number may have lost digits, as the version 3.10 would.
            Value::Number(number) if !number.is_f64() => Ok(value.to_string()),
            _ => Err(format!("{key:?} must hold text, in quotes")),
        }
    }
}
