//! OAuth's side of the operating system: a browser, and a file.

mod browser;
mod file;

pub use self::browser::Browser;
pub use self::file::CredentialFile;
