//! The two kinds of head, parsed by `httparse`.

use std::mem::MaybeUninit;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri, Version, request, response};
use httparse::{ParserConfig, Status};

use super::Error;
use super::framing::{Framing, declared, has_both_lengths, keeps_alive};

const MAX_HEADERS: usize = 256;

/// The head of a request or of a response.
pub trait Head: sealed::Head {}

impl Head for request::Parts {}
impl Head for response::Parts {}

pub(super) mod sealed {
    use super::{Bytes, Error, Framing};

    pub trait Head: Sized {
        /// The head and its length, or `None` if it is sound so far but incomplete.
        fn parse(input: &Bytes) -> Result<Option<(Self, usize)>, Error>;

        /// How the body ends, and whether another message may follow it. `None` for an interim response.
        fn framing(&self) -> Result<Option<(Framing, bool)>, Error>;
    }
}

impl sealed::Head for request::Parts {
    fn parse(input: &Bytes) -> Result<Option<(Self, usize)>, Error> {
        let mut headers = [const { MaybeUninit::uninit() }; MAX_HEADERS];
        let mut parsed = httparse::Request::new(&mut []);
        let Status::Complete(length) = parsed.parse_with_uninit_headers(input, &mut headers)? else {
            return Ok(None);
        };
        let (mut head, ()) = http::Request::new(()).into_parts();
        let target = input.slice_ref(parsed.path.unwrap_or_default().as_bytes());
        head.uri = Uri::from_maybe_shared(target).map_err(|_| Error::Malformed("invalid request target"))?;
        head.method = Method::from_bytes(parsed.method.unwrap_or_default().as_bytes())
            .map_err(|_| Error::Malformed("invalid method"))?;
        head.version = version(parsed.version);
        head.headers = header_map(parsed.headers, input)?;
        Ok(Some((head, length)))
    }

    fn framing(&self) -> Result<Option<(Framing, bool)>, Error> {
        let framing = declared(&self.headers, self.version)?.unwrap_or(Framing::Length(0));
        // A proxy in front may have gone by the other length, which is how requests are smuggled.
        if has_both_lengths(framing, &self.headers) {
            return Err(Error::AmbiguousLength);
        }
        Ok(Some((framing, keeps_alive(&self.headers, self.version))))
    }
}

impl sealed::Head for response::Parts {
    fn parse(input: &Bytes) -> Result<Option<(Self, usize)>, Error> {
        let mut headers = [const { MaybeUninit::uninit() }; MAX_HEADERS];
        let mut parsed = httparse::Response::new(&mut []);
        // RFC 9112, section 5, has a client put up with both of these, and a server refuse them.
        let status = ParserConfig::default()
            .allow_obsolete_multiline_headers_in_responses(true)
            .allow_spaces_after_header_name_in_responses(true)
            .parse_response_with_uninit_headers(&mut parsed, input, &mut headers)?;
        let Status::Complete(length) = status else { return Ok(None) };
        let (mut head, ()) = http::Response::new(()).into_parts();
        head.status = StatusCode::from_u16(parsed.code.unwrap_or_default())
            .map_err(|_| Error::Malformed("invalid status"))?;
        head.version = version(parsed.version);
        head.headers = header_map(parsed.headers, input)?;
        Ok(Some((head, length)))
    }

    fn framing(&self) -> Result<Option<(Framing, bool)>, Error> {
        let framing = match self.status {
            StatusCode::SWITCHING_PROTOCOLS => Framing::Close,
            status if status.is_informational() => return Ok(None),
            StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED => Framing::Length(0),
            _ => declared(&self.headers, self.version)?.unwrap_or(Framing::Close),
        };
        let is_sound = framing != Framing::Close && !has_both_lengths(framing, &self.headers);
        Ok(Some((framing, is_sound && keeps_alive(&self.headers, self.version))))
    }
}

fn version(minor: Option<u8>) -> Version {
    if minor == Some(0) { Version::HTTP_10 } else { Version::HTTP_11 }
}

fn header_map(headers: &[httparse::Header<'_>], input: &Bytes) -> Result<HeaderMap, Error> {
    let mut map = HeaderMap::with_capacity(headers.len());
    for header in headers {
        let name = HeaderName::from_bytes(header.name.as_bytes()).ok();
        let value = HeaderValue::from_maybe_shared(input.slice_ref(header.value)).ok().or_else(|| {
            let unfolded: Vec<_> =
                header.value.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).collect();
            HeaderValue::from_bytes(&unfolded.join(&b' ')).ok()
        });
        let (name, value) = name.zip(value).ok_or(Error::Malformed("invalid header"))?;
        map.try_append(name, value).map_err(|_| Error::HeadTooLarge)?;
    }
    Ok(map)
}

impl From<httparse::Error> for Error {
    fn from(error: httparse::Error) -> Self {
        match error {
            httparse::Error::TooManyHeaders => Self::HeadTooLarge,
            httparse::Error::HeaderName | httparse::Error::HeaderValue => Self::Malformed("invalid header"),
            httparse::Error::NewLine => Self::Malformed("invalid line end"),
            _ => Self::Malformed("invalid first line"),
        }
    }
}
