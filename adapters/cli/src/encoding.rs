//! Text from files and pipes, however it was saved.

use std::io;

/// UTF-8, or what a byte order mark says.
pub(crate) fn text_of(bytes: io::Result<Vec<u8>>) -> Result<String, String> {
    match encoding_rs::UTF_8.decode(&bytes.map_err(|error| error.to_string())?) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err("the text is not UTF-8".into()),
    }
}
