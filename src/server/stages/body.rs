//! Stage 7: media type, size, JSON and the shape of JSON-RPC.

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE, HOST, ORIGIN};
use http::{HeaderMap, StatusCode};
use smallvec::{SmallVec, smallvec};

use super::auth::Credentials;
use crate::jsonrpc::{self, Id, Message, Object, Packet, ParseError, Request};
use crate::protocol::header::{
    LAST_EVENT_ID, METHOD, NAME, PARAM_PREFIX, PROTOCOL_VERSION, SESSION_ID, declared_length, media_type,
};
use crate::protocol::{Level, meta, method};
use crate::server::ServerLimits;
use crate::server::refusal::{Checked, Refusal};
use crate::server::store::SessionId;

/// What a POST or a line has brought.
pub(in crate::server) struct Posted {
    pub members: SmallVec<[Member; 1]>,
    pub is_batch: bool,
    /// These two are for stage 8 to find out.
    pub is_modern: bool,
    pub log_level: Option<Level>,
    /// The session of the pipe that it came by.
    pub pipe: Option<SessionId>,
}

pub(in crate::server) struct Member {
    /// Only a batch can hold an error: it spoils no other member.
    pub message: Result<Message, ParseError>,
    /// The `_meta` of its parameters.
    pub meta: Object,
}

impl Member {
    pub(in crate::server) fn wants_answer(&self) -> bool {
        matches!(self.message, Ok(Message::Request(_)) | Err(_))
    }
}

impl Posted {
    pub(in crate::server) fn requests(&self) -> impl Iterator<Item = &Request> {
        self.members.iter().filter_map(|member| match &member.message {
            Ok(Message::Request(request)) => Some(request),
            _ => None,
        })
    }

    /// The id that a refusal should carry.
    pub(in crate::server) fn id(&self) -> Option<&Id> {
        self.requests().next().filter(|_| !self.is_batch).map(|request| &request.id)
    }

    pub(in crate::server) fn initialize(&self) -> Option<&Request> {
        self.requests().find(|request| request.method == method::INITIALIZE)
    }
}

/// A proxy that read the other copy would take the request for a different one.
pub(in crate::server) fn refuse_repeated_headers(headers: &HeaderMap, credentials: &Credentials) -> Checked {
    if headers.len() == headers.keys_len() {
        return Ok(());
    }
    let single = [
        AUTHORIZATION,
        CONTENT_TYPE,
        HOST,
        LAST_EVENT_ID,
        METHOD,
        NAME,
        ORIGIN,
        PROTOCOL_VERSION,
        SESSION_ID,
    ];
    let mut names = headers.keys().filter(|name| {
        single.contains(name) || credentials.is_key_header(name) || name.as_str().starts_with(PARAM_PREFIX)
    });
    let repeated = names.find(|&name| headers.get_all(name).iter().nth(1).is_some());
    repeated.map_or(Ok(()), |name| Err(Refusal::invalid(format!("The header {name} is repeated"))))
}

pub(in crate::server) fn check_head(headers: &HeaderMap, max_body: usize) -> Checked {
    let unsupported = |message| Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
    // A page can send any of the other types, or none, without asking first.
    if !media_type(headers).is_some_and(|media_type| media_type.eq_ignore_ascii_case("application/json")) {
        return unsupported("Content-Type must be application/json");
    }
    if headers
        .get(CONTENT_ENCODING)
        .is_some_and(|coding| !coding.as_bytes().eq_ignore_ascii_case(b"identity"))
    {
        return unsupported("Content-Encoding must be identity");
    }
    check_size(declared_length(headers), max_body)
}

pub(in crate::server) fn check_size(size: usize, max_body: usize) -> Checked {
    if size <= max_body { Ok(()) } else { Err(too_large(max_body)) }
}

pub(in crate::server) fn too_large(max_body: usize) -> Box<Refusal> {
    let message = format!("The body is larger than the limit of {max_body} bytes (max_body)");
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
}

pub(in crate::server) fn parse(text: &Bytes, limits: &ServerLimits) -> Checked<Posted> {
    // Windows tools put a byte order mark before what they save.
    let unmarked = text.strip_prefix("\u{feff}".as_bytes()).map(|rest| text.slice_ref(rest));
    let packet = jsonrpc::parse(unmarked.as_ref().unwrap_or(text), limits.max_depth).map_err(|error| {
        let id = error.id().filter(|_| error.code() == jsonrpc::code::INVALID_REQUEST);
        Refusal::bad_request(error.code(), error.to_string()).about(id)
    })?;
    let (members, is_batch) = match packet {
        Packet::Single(message) => (smallvec![member(Ok(message))?], false),
        Packet::Batch(batch) if batch.len() > limits.max_batch => {
            return Err(Refusal::invalid(format!(
                "A batch may have {} members (max_batch)",
                limits.max_batch
            )));
        }
        Packet::Batch(batch) => (batch.map(member).collect::<Checked<_>>()?, true),
    };
    Ok(Posted { members, is_batch, is_modern: false, log_level: None, pipe: None })
}

fn member(message: Result<Message, ParseError>) -> Checked<Member> {
    let (id, params) = match &message {
        Ok(Message::Request(request)) => (Some(&request.id), &request.params),
        Ok(Message::Notification(notification)) => (None, &notification.params),
        _ => return Ok(Member { message, meta: Object::default() }),
    };
    let meta = params.object(meta::KEY).unwrap_or_default();
    let routing = [
        (params, "name"),
        (params, "uri"),
        (params, "arguments"),
        (params, meta::KEY),
        (&meta, meta::PROTOCOL_VERSION),
    ];
    match routing.iter().find(|(object, key)| object.count(key) > 1) {
        Some((_, key)) => Err(Refusal::invalid(format!("The member {key:?} is repeated")).about(id)),
        None => Ok(Member { message, meta }),
    }
}
