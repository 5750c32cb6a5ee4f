use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use mcp_sansio::client::oauth::{CredentialStore, Credentials};

/// Keeps credentials in a file that processes can share. It is replaced atomically, and on Unix only its owner
/// can read it. On Windows it has the permissions of its directory, so keep it in the user's profile.
#[derive(Clone, Debug)]
pub struct CredentialFile(PathBuf);

impl CredentialFile {
    /// The file at this path. It is made, with its directory, when there is first something to keep.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// Where it really is: replacing a symbolic link would part it from those who share its target.
    fn target(&self) -> PathBuf {
        let not_made_yet = |_| fs::read_link(&self.0).map(|target| self.0.with_file_name(target));
        fs::canonicalize(&self.0).or_else(not_made_yet).unwrap_or_else(|_| self.0.clone())
    }

    fn named<T>(&self, result: io::Result<T>) -> io::Result<T> {
        result.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", self.0.display())))
    }
}

fn create_private(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let mut directory = DirBuilder::new();
    #[cfg(unix)]
    directory.mode(0o700);
    #[cfg(unix)]
    options.mode(0o600);
    directory.recursive(true).create(path.parent().unwrap_or(Path::new("")))?;
    options.write(true).open(path)
}

impl CredentialStore for CredentialFile {
    /// The lock is on a file of its own, which is never replaced.
    fn lock(&self) -> io::Result<Box<dyn Send>> {
        let file = self.named(create_private(
            &self.target().with_added_extension("lock"),
            OpenOptions::new().create(true),
        ))?;
        self.named(file.lock())?;
        Ok(Box::new(file))
    }

    fn load(&self) -> io::Result<Credentials> {
        match fs::read(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Credentials::default()),
            read => self.named(read.and_then(Credentials::from_bytes)),
        }
    }

    fn save(&self, credentials: &Credentials) -> io::Result<()> {
        let (target, draft) = (self.target(), self.target().with_added_extension("new"));
        // One that a crash has left may have other permissions. Only the lock's holder gets here.
        let _ = fs::remove_file(&draft);
        let written = create_private(&draft, OpenOptions::new().create_new(true)).and_then(|mut file| {
            file.write_all(&credentials.to_bytes())?;
            file.sync_all()
        });
        self.named(written.and_then(|()| fs::rename(&draft, target)))
    }
}
