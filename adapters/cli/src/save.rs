//! Saves content under names that a server suggests, and so cannot be trusted.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use crate::failure::{Ended, Failure};
use crate::terminal::report;

/// Leaves room for a number and an extension within what file systems allow.
const LONGEST_NAME: usize = 200;

pub(crate) struct Files<'a> {
    directory: &'a Path,
    /// For content without a name of its own.
    name: &'a str,
    /// The last thing that could not be saved. It must not cost the rest of the result.
    failure: Cell<Option<Failure>>,
}

impl<'a> Files<'a> {
    /// Makes the directory now, so that no tool runs whose result cannot be kept.
    pub(crate) fn new(directory: Option<&'a Path>, name: &'a str) -> Result<Option<Self>, Failure> {
        let make = |directory| {
            fs::create_dir_all(directory).map(|()| Self { directory, name, failure: Cell::default() })
        };
        directory
            .map(|it| make(it).map_err(|error| Failure::usage(format!("{}: {error}", it.display()))))
            .transpose()
    }

    /// `bytes` are `None` if they were not valid base64.
    pub(crate) fn save(&self, uri: Option<&str>, media_type: Option<&str>, bytes: Option<&[u8]>) {
        let name = self.name_for(uri, media_type);
        let failure = match bytes.map(|bytes| (self.write(&name, bytes), bytes.len())) {
            Some((Ok(path), size)) => return report(&format!("Saved {} ({size} bytes)", path.display())),
            Some((Err(error), _)) => {
                Failure::Output(format!("{}: {error}", self.directory.join(name).display()))
            }
            None => Failure::NoResult(format!("{} cannot be saved: it is not valid base64", name.display())),
        };
        self.failure.replace(Some(failure)).map(Failure::report);
    }

    pub(crate) fn outcome(&self) -> Ended {
        self.failure.take().map_or(Ok(()), Err)
    }

    fn name_for(&self, uri: Option<&str>, media_type: Option<&str>) -> PathBuf {
        let last = uri.and_then(|uri| uri.split(['?', '#']).next()?.rsplit(['/', '\\']).next());
        let last = last.map(|last| percent_decode_str(last).decode_utf8_lossy());
        let name = last.as_deref().into_iter().chain([self.name]).map(harmless).find(|name| !name.is_empty());
        let name = PathBuf::from(name.unwrap_or("content".into()));
        match name.extension() {
            Some(_) if uri.is_some() => name,
            _ => name.with_added_extension(media_type.and_then(mime2ext::mime2ext).unwrap_or("bin")),
        }
    }

    /// Only ever creates, which also keeps it from following a link.
    fn write(&self, name: &Path, bytes: &[u8]) -> io::Result<PathBuf> {
        let (stem, extension) =
            (name.file_stem().unwrap_or_default().display(), name.extension().unwrap_or_default());
        let (mut path, mut number) = (self.directory.join(name), 1);
        loop {
            match File::create_new(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
                file => return file?.write_all(bytes).map(|()| path),
            }
            path = self.directory.join(format!("{stem}-{number}.{}", extension.display()));
        }
    }
}

/// A name that is plain on every system. A leading dot would make it some program's settings, and a dash an option.
fn harmless(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_alphanumeric() && !".-_".contains(c), "_");
    let name = name.trim_start_matches(['.', '-']);
    let options = sanitize_filename::Options { windows: true, truncate: true, replacement: "" };
    sanitize_filename::sanitize_with_options(&name[..name.floor_char_boundary(LONGEST_NAME)], options)
}
