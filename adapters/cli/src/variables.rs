//! The `${...}` references of editors' files.

use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};

pub(crate) struct Variables {
    workspace: PathBuf,
}

impl Variables {
    /// The workspace is where `file` is, or the directory above a hidden one such as `.vscode`.
    pub(crate) fn new(file: &Path) -> Self {
        let mut workspace = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
        workspace.pop();
        if workspace.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")) {
            workspace.pop();
        }
        Self { workspace }
    }

    pub(crate) fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// A reference to one of `inner` that has no value here stays, for the server to expand.
    pub(crate) fn expand(&self, mut text: &str, inner: &[(String, String)]) -> Result<String, String> {
        let mut expanded = String::new();
        while let Some((before, rest)) = text.split_once("${") {
            let (reference, after) = rest.split_once('}').ok_or("a ${ lacks its }")?;
            expanded += before;
            expanded += &match reference.split_once(":-") {
                Some((_, default)) if default.contains("${") => {
                    return Err("a default cannot hold another ${".into());
                }
                Some((name, default)) => {
                    self.value(name).ok().filter(|it| !it.is_empty()).unwrap_or(default.into())
                }
                None if inner.iter().any(|(name, _)| name == reference) => {
                    self.value(reference).unwrap_or_else(|_| format!("${{{reference}}}"))
                }
                None => self.value(reference)?,
            };
            text = after;
        }
        Ok(expanded + text)
    }

    fn value(&self, reference: &str) -> Result<String, String> {
        let text = |path: &Path| path.display().to_string();
        let variable = |name: &str| {
            std::env::var(name).map_err(|_| format!("the environment variable {name} is not set"))
        };
        match reference.split_once(':').unwrap_or(("", reference)) {
            ("", "workspaceFolder" | "workspaceRoot") => Ok(text(&self.workspace)),
            ("", "workspaceFolderBasename") => {
                Ok(text(self.workspace.file_name().unwrap_or_default().as_ref()))
            }
            ("", "userHome") => {
                dirs::home_dir().map(|home| text(&home)).ok_or("the user has no home directory".into())
            }
            ("", "pathSeparator" | "/") => Ok(MAIN_SEPARATOR_STR.into()),
            ("" | "env", name) => variable(name),
            ("input", id) => {
                let name = id.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
                let unset =
                    |_| format!("an editor would ask for ${{input:{id}}}: set MCP_SANSIO_INPUT_{name} to it");
                variable(&format!("MCP_SANSIO_INPUT_{name}")).map_err(unset)
            }
            _ => Err(format!("only an editor knows the value of ${{{reference}}}")),
        }
    }
}
