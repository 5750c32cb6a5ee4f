//! The models and the wire against the specification's JSON Schemas. `MCP_SCHEMAS` names a copy of the `schema`
//! folder of its repository, with a folder for each revision.

mod examples;
mod peers;
mod recorder;
mod revision;
mod wire;

use std::path::{Path, PathBuf};

fn folder() -> PathBuf {
    std::env::var_os("MCP_SCHEMAS").expect("MCP_SCHEMAS must name the folder of the schemas").into()
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}
