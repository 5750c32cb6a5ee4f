use std::time::Duration;

/// An event's name or id holds a line break or NUL, which would end the field or void it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an event's name or id holds a line break or NUL")]
pub struct InvalidField;

/// Appends one event to a buffer, field by field.
///
/// ```
/// # use mcp_sansio::sse::Encoder;
/// let mut out = Vec::new();
/// Encoder::new(&mut out).id("7")?.data(b"two\nlines");
/// assert_eq!(out, b"id: 7\ndata: two\ndata: lines\n\n");
/// # Ok::<(), mcp_sansio::sse::InvalidField>(())
/// ```
#[derive(Debug)]
#[must_use = "an event is complete only after `data`"]
pub struct Encoder<'a>(&'a mut Vec<u8>);

impl<'a> Encoder<'a> {
    /// Starts an event at the end of `out`.
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        Self(out)
    }

    /// Sets the event's type.
    pub fn name(self, name: &str) -> Result<Self, InvalidField> {
        self.checked("event", name)
    }

    /// Sets the id that a client resumes from.
    pub fn id(self, id: &str) -> Result<Self, InvalidField> {
        self.checked("id", id)
    }

    /// Sets how long a client waits before it reconnects.
    pub fn retry(self, wait: Duration) -> Self {
        self.field("retry", itoa::Buffer::new().format(wait.as_millis()).as_bytes())
    }

    /// Adds the data and ends the event. The format turns every kind of line break into a line feed.
    pub fn data(mut self, mut data: &[u8]) {
        while let Some(end) = memchr::memchr2(b'\n', b'\r', data) {
            self = self.field("data", &data[..end]);
            data = &data[end + if data[end..].starts_with(b"\r\n") { 2 } else { 1 }..];
        }
        self.field("data", data).0.push(b'\n');
    }

    fn checked(self, field: &str, value: &str) -> Result<Self, InvalidField> {
        if value.contains(['\n', '\r', '\0']) {
            Err(InvalidField)
        } else {
            Ok(self.field(field, value.as_bytes()))
        }
    }

    fn field(self, field: &str, value: &[u8]) -> Self {
        for part in [field.as_bytes(), b": ", value, b"\n"] {
            self.0.extend_from_slice(part);
        }
        self
    }
}
