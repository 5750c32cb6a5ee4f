//! Turns what a resource's handler returns into its result.

use std::borrow::Cow;

use bytes::Bytes;

use crate::jsonrpc::Json;
use crate::model::{ReadResourceResult, ResourceContents};

/// What a resource's handler may return.
///
/// | Value | Result |
/// |---|---|
/// | A string | Text |
/// | `Vec<u8>`, `&'static [u8]` or `Bytes` | A blob |
/// | [`Json`] or `serde_json::Value` | Text of type `application/json` |
/// | [`ResourceContents`], a list of them, or a [`ReadResourceResult`] | Itself |
/// | `None` | The error that there is no such resource |
pub trait ResourceOutput: sealed::ResourceOutput + 'static {}

impl<T: sealed::ResourceOutput + 'static> ResourceOutput for T {}

mod sealed {
    pub trait ResourceOutput {
        fn into_contents(self) -> super::Contents;
    }
}

#[expect(missing_debug_implementations, reason = "only a sealed trait names it")]
pub enum Contents {
    Absent,
    /// Its URI is still to be filled in, and its media type is only a default.
    Part(ResourceContents),
    Whole(ReadResourceResult),
}

impl Contents {
    pub(super) fn into_result(self, uri: &str, mime_type: Option<&str>) -> Option<ReadResourceResult> {
        match self {
            Self::Absent => None,
            Self::Whole(result) => Some(result),
            Self::Part(part) => {
                let mime_type = mime_type.map(Into::into).or(part.mime_type);
                Some(ReadResourceResult::new([ResourceContents { uri: uri.to_owned(), mime_type, ..part }]))
            }
        }
    }
}

fn text(text: impl Into<String>) -> ResourceContents {
    ResourceContents::text("", text)
}

fn blob(bytes: impl AsRef<[u8]>) -> Contents {
    Contents::Part(ResourceContents::blob("", bytes.as_ref()))
}

macro_rules! outputs {
    ($($($type:ty),+ => $convert:expr;)+) => {$($(
        impl sealed::ResourceOutput for $type {
            fn into_contents(self) -> Contents {
                let convert: fn(Self) -> Contents = $convert;
                convert(self)
            }
        }
    )+)+};
}

outputs! {
    String, &'static str, Cow<'static, str> => |value| Contents::Part(text(value));
    Vec<u8>, &'static [u8], Bytes => blob;
    Json, serde_json::Value => |value| Contents::Part(text(value.to_string()).of_type("application/json"));
    ResourceContents => |part| Contents::Whole(ReadResourceResult::new([part]));
    Vec<ResourceContents> => |parts| Contents::Whole(ReadResourceResult::new(parts));
    ReadResourceResult => Contents::Whole;
}

impl<T: sealed::ResourceOutput> sealed::ResourceOutput for Option<T> {
    fn into_contents(self) -> Contents {
        self.map_or(Contents::Absent, T::into_contents)
    }
}
