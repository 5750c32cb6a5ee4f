//! Format 1 of what is stored and published. Each record and each message names its format.
//!
//! A push is a line of words, and then its payload as it is, so that the scripts can pass it on unread.

use std::sync::Arc;

use bytes::Bytes;
use mcp_sansio::jsonrpc::{self, Id, Json, Message, Packet};
use mcp_sansio::protocol::{Change, Generation, Level, Version};
use mcp_sansio::server::store::{Address, Event, Push, Session, SessionId, Topic, Update};

/// Whom a published message is for.
pub(crate) enum Target {
    /// The reader with this inbox, on the replica whose channel it came by.
    Inbox(u64),
    /// Whoever has subscribed to this address of a session, or to any.
    Session(SessionId, Option<Address>),
    /// Every listener. This is the number of the change.
    Change(u64),
    /// Nobody: this replica is alive.
    Heartbeat(String),
}

pub(crate) fn heartbeat(replica: &str) -> String {
    format!("1 heartbeat {replica}\n")
}

/// Tells the reader of an HTTP+SSE stream that an exchange, "REPLICA INBOX", has begun or ended its calls.
pub(crate) fn running(exchange: &str, is_running: bool) -> String {
    format!("running {exchange} {is_running}")
}

pub(crate) fn read_running(text: &Bytes) -> Option<((String, u64), bool)> {
    let ["running", replica, inbox, is_running] = split(text)?.0[..] else { return None };
    Some(((replica.to_owned(), inbox.parse().ok()?), is_running.parse().ok()?))
}

/// The words of the first line, and what follows it.
fn split(text: &Bytes) -> Option<(Vec<&str>, Bytes)> {
    let end = text.iter().position(|&byte| byte == b'\n').unwrap_or(text.len());
    Some((str::from_utf8(&text[..end]).ok()?.split(' ').collect(), text.slice(text.len().min(end + 1)..)))
}

pub(crate) fn read_message(text: &Bytes) -> Option<(Target, Bytes)> {
    let (words, rest) = split(text)?;
    let target = match words[..] {
        ["1", "inbox", inbox] => Target::Inbox(inbox.parse().ok()?),
        ["1", "session", session, "any"] => Target::Session(read_session_id(session)?, None),
        ["1", "session", session, address] => {
            Target::Session(read_session_id(session)?, Some(read_address(address)?))
        }
        ["1", "change", seq] => Target::Change(seq.parse().ok()?),
        ["1", "heartbeat", replica] => Target::Heartbeat(replica.to_owned()),
        _ => return None,
    };
    Some((target, rest))
}

pub(crate) fn read_session_id(text: &str) -> Option<SessionId> {
    u128::from_str_radix(text, 16).ok().map(SessionId)
}

pub(crate) fn address(address: Address) -> String {
    match address {
        Address::Request(hash) => format!("request:{hash}"),
        Address::Writer(stream) => format!("writer:{stream}"),
        Address::Reader(stream) => format!("reader:{stream}"),
    }
}

fn read_address(text: &str) -> Option<Address> {
    match text.split_once(':')? {
        ("request", hash) => hash.parse().ok().map(Address::Request),
        ("writer", stream) => stream.parse().ok().map(Address::Writer),
        _ => None,
    }
}

pub(crate) fn change(change: &Change) -> String {
    format!("{}\n{}", change.method(), if let Change::Resource(uri) = change { uri } else { "" })
}

pub(crate) fn read_change(text: &Bytes) -> Option<Change> {
    let (words, uri) = split(text)?;
    let all = Change::LISTS.into_iter().chain([Change::resource(str::from_utf8(&uri).ok()?)]);
    all.into_iter().find(|change| [change.method()] == words[..])
}

pub(crate) fn push(push: &Push) -> Vec<u8> {
    let with = |line: &str, payload: &[u8]| [line.as_bytes(), b"\n", payload].concat();
    match push {
        Push::Event(Event { stream, seq, message, is_last, wants_receipt }) => {
            with(&format!("event {stream} {seq} {is_last} {wants_receipt}"), message)
        }
        Push::Cancel(id) => with("cancel", id.as_json().as_bytes()),
        Push::Answer(answer) => {
            let text = answer.id.as_ref().map(|id| jsonrpc::encode_response(id, answer.outcome.as_ref()));
            with("answer", &text.unwrap_or_default().into_bytes())
        }
        Push::Updated(Update::Initialized(version, capabilities)) => {
            with(&format!("initialized {version}"), capabilities.as_deref().unwrap_or_default().as_bytes())
        }
        Push::Updated(Update::Subscribed(it)) => with(&format!("subscribed {}", topic(*it)), b""),
        Push::Updated(Update::Unsubscribed(it)) => with(&format!("unsubscribed {}", topic(*it)), b""),
        Push::Updated(Update::LogLevel(it)) => with(&format!("level {}", level(*it)), b""),
        Push::Updated(Update::Congested(is_congested)) => with(&format!("congested {is_congested}"), b""),
        Push::Displaced => b"displaced".into(),
        Push::Resumed => b"resumed".into(),
        Push::Receipt => b"receipt".into(),
        Push::ReaderLeft => b"left".into(),
        Push::SessionEnded => b"ended".into(),
        _ => b"lagged".into(),
    }
}

pub(crate) fn read_push(text: &Bytes) -> Option<Push> {
    let (words, payload) = split(text)?;
    Some(match words[..] {
        ["event", stream, seq, is_last, wants_receipt] => Push::Event(Event {
            stream: stream.parse().ok()?,
            seq: seq.parse().ok()?,
            message: payload,
            is_last: is_last.parse().ok()?,
            wants_receipt: wants_receipt.parse().ok()?,
        }),
        ["cancel"] => Push::Cancel(Id::new(Json::parse(payload).ok()?)?),
        ["answer"] => match jsonrpc::parse(&payload, u8::MAX).ok()? {
            Packet::Single(Message::Response(answer)) => Push::Answer(Box::new(answer)),
            _ => return None,
        },
        ["initialized", version] => Push::Updated(Update::Initialized(
            Version::parse(version)?,
            unless_empty(str::from_utf8(&payload).ok()?),
        )),
        ["subscribed", it] => Push::Updated(Update::Subscribed(read_topic(it)?)),
        ["unsubscribed", it] => Push::Updated(Update::Unsubscribed(read_topic(it)?)),
        ["level", it] => Push::Updated(Update::LogLevel(read_level(it)?)),
        ["congested", is_congested] => Push::Updated(Update::Congested(is_congested.parse().ok()?)),
        ["displaced"] => Push::Displaced,
        ["resumed"] => Push::Resumed,
        ["receipt"] => Push::Receipt,
        ["left"] => Push::ReaderLeft,
        ["ended"] => Push::SessionEnded,
        ["lagged"] => Push::Lagged,
        _ => return None,
    })
}

/// A name may be empty, so one that is there has a mark before it.
pub(crate) fn principal(name: Option<&str>) -> String {
    name.map(|name| format!("={name}")).unwrap_or_default()
}

pub(crate) fn generation(generation: Generation) -> &'static str {
    if generation == Generation::HttpSse { "http+sse" } else { "legacy" }
}

pub(crate) fn topic(Topic(digest): Topic) -> String {
    format!("{digest:032x}")
}

fn read_topic(text: &str) -> Option<Topic> {
    u128::from_str_radix(text, 16).ok().map(Topic)
}

pub(crate) fn level(level: Level) -> String {
    serde_json::json!(level).as_str().unwrap_or_default().to_owned()
}

fn read_level(text: &str) -> Option<Level> {
    serde_json::from_value(text.into()).ok()
}

fn unless_empty(text: &str) -> Option<Arc<str>> {
    (!text.is_empty()).then(|| text.into())
}

/// The fields of a session's hash, in the order that the script gives them back in.
pub(crate) fn record(session: &Session) -> [(&'static str, String); 8] {
    [
        ("principal", principal(session.principal.as_deref())),
        ("generation", generation(session.generation).into()),
        ("version", session.version.map(Version::as_str).unwrap_or_default().into()),
        ("capabilities", session.capabilities.as_deref().unwrap_or_default().into()),
        ("topics", session.topics.iter().map(|it| topic(it) + " ").collect()),
        ("level", session.log_level.map(level).unwrap_or_default()),
        ("congested", session.is_congested.to_string()),
        ("stream", session.stream.to_string()),
    ]
}

pub(crate) fn read_record(fields: &[Vec<u8>]) -> Option<Session> {
    let fields = fields.iter().map(|field| str::from_utf8(field).ok()).collect::<Option<Vec<_>>>()?;
    let [principal, transport, version, capabilities, topics, level, congested, stream] = fields[..] else {
        return None;
    };
    Some(Session {
        principal: principal.strip_prefix('=').map(Into::into),
        generation: [Generation::Legacy, Generation::HttpSse]
            .into_iter()
            .find(|&it| generation(it) == transport)?,
        version: Version::parse(version),
        capabilities: unless_empty(capabilities),
        topics: topics.split_ascii_whitespace().map(read_topic).collect::<Option<_>>()?,
        log_level: read_level(level),
        is_congested: congested.parse().ok()?,
        stream: stream.parse().ok()?,
    })
}
