//! Where the server is that the command line means.

use mcp_sansio_tokio::Program;

use crate::failure::Failure;
use crate::options::Target;
use crate::servers_file;

pub(crate) enum Place {
    Url { url: String, headers: Vec<(String, String)> },
    Program(Program),
}

impl Target {
    /// The server, and the words that are left for the command.
    pub(crate) fn split(&self) -> Result<(Place, &[String]), Failure> {
        if let [name, arguments @ ..] = &*self.command {
            // It is typed like any other command, and so gets the environment that any other would.
            return Ok((Place::Program(Program::new(name).args(arguments).inherit_env()), &self.words));
        }
        let kinds =
            "give a URL that starts with http:// or https://, a name with --config, or a command after --";
        match (&*self.words, &self.config) {
            ([url, rest @ ..], _) if url.contains("://") => {
                Ok((Place::Url { url: url.clone(), headers: Vec::new() }, rest))
            }
            ([name, rest @ ..], Some(file)) => {
                Ok((servers_file::find(file, name).map_err(Failure::Usage)?, rest))
            }
            ([], _) => Err(Failure::usage(format!("which server? Please {kinds}"))),
            _ => Err(Failure::usage(format!("the target is no URL: {kinds}"))),
        }
    }

    /// The server, for a command that takes nothing else.
    pub(crate) fn place(&self) -> Result<Place, Failure> {
        match self.split()? {
            (place, []) => Ok(place),
            _ => Err(Failure::usage("this command takes one server, and no other argument")),
        }
    }
}

impl Place {
    pub(crate) fn url(&self) -> Result<&str, Failure> {
        match self {
            Self::Url { url, .. } => Ok(url),
            Self::Program(_) => Err(Failure::usage("only a server at a URL has a sign-in")),
        }
    }
}
