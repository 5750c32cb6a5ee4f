//! HTTP/1.1 in both roles: split invariance, the bound on heads, round trips, and agreement with hyper.

use mcp_sansio::bytes::Bytes;
use mcp_sansio::http::header::{CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use mcp_sansio::http::{HeaderMap, Request, Response, StatusCode, Version, request, response};
use mcp_sansio::http1::*;

use crate::hyper_peer;
use crate::split::{however_split, tight_limit};

pub fn http1_request(data: &[u8]) {
    let theirs = hyper_peer::requests(data).into_iter().map(Request::into_parts).collect();
    for (mut head, body) in agreed::<request::Parts>(data, theirs) {
        if !head.uri.path().starts_with('/') {
            continue;
        }
        let mut text = Vec::new();
        encode_request_head(&mut text, &head, RequestTarget::Origin, body.len());
        text.extend(&body);
        let authority = head.uri.authority().map_or("", |authority| authority.as_str());
        head.headers.entry(HOST).or_insert(authority.parse().unwrap());
        let query = head.uri.query().map_or(String::new(), |query| format!("?{query}"));
        (head.uri, head.version) = (format!("{}{query}", head.uri.path()).parse().unwrap(), Version::HTTP_11);
        assert_read_back(&text, (head, body));
    }
}

pub fn http1_response(data: &[u8]) {
    let theirs = hyper_peer::response(data).into_iter().map(Response::into_parts);
    // hyper hands the rest of the connection over to the new protocol, where we call it the body.
    let theirs = theirs.filter(|(head, _)| head.status != StatusCode::SWITCHING_PROTOCOLS).collect();
    for (mut head, body) in agreed::<response::Parts>(data, theirs) {
        head.version = Version::HTTP_11;
        let (mut text, is_chunked) = (Vec::new(), body.len() % 2 == 1 && !head.status.is_informational());
        encode_response_head(&mut text, &head, (!is_chunked).then_some(body.len()));
        for chunk in body.chunks(17).filter(|_| is_chunked) {
            let rest = encode_chunk(&mut text, chunk.to_vec().into());
            text.extend(rest.into_bytes());
        }
        text.extend(if is_chunked { LAST_CHUNK } else { &body });
        assert_read_back(&text, (head, body));
    }
}

trait Role: Head + Clone {
    fn lines(&self) -> (String, HeaderMap);
}

impl Role for request::Parts {
    fn lines(&self) -> (String, HeaderMap) {
        (format!("{} {} {:?}", self.method, self.uri, self.version), self.headers.clone())
    }
}

impl Role for response::Parts {
    fn lines(&self) -> (String, HeaderMap) {
        (format!("{:?} {}", self.version, self.status), self.headers.clone())
    }
}

type Message<H> = (H, Vec<u8>);

/// Leaves out the framing headers, which hyper and our encoder both rewrite. The body shows their effect.
fn meaning<H: Role>((head, body): &Message<H>) -> (String, HeaderMap, Bytes) {
    let (first_line, mut headers) = head.lines();
    headers.remove(CONTENT_LENGTH);
    headers.remove(TRANSFER_ENCODING);
    (first_line, headers, body.clone().into())
}

/// Our reading of `data`, checked against other splits and against hyper's.
fn agreed<H: Role>(data: &[u8], theirs: Vec<Message<H>>) -> Vec<Message<H>> {
    for limit in [tight_limit(data), MAX_HEAD] {
        however_split(data, |pieces| {
            let (messages, keeps_alive, error) = decode::<H>(pieces, limit);
            (Vec::from_iter(messages.iter().map(meaning)), keeps_alive, error)
        });
    }
    let (ours, _, error) = decode::<H>(vec![data.to_vec().into()], MAX_HEAD);
    ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(meaning(ours), meaning(theirs)));
    // Only about framing are we stricter than hyper.
    let is_strict = matches!(
        error,
        Some(Error::AmbiguousLength | Error::UnknownCoding | Error::Malformed("invalid chunk"))
    );
    assert!(ours.len() >= theirs.len() || is_strict, "hyper reads on after {error:?}");
    ours
}

fn assert_read_back<H: Role>(text: &[u8], sent: Message<H>) {
    // The encoder adds up to two headers, and the decoder takes 256.
    if sent.0.lines().1.len() < 255 {
        let (read, _, error) = decode::<H>(vec![text.to_vec().into()], usize::MAX);
        assert_eq!((Vec::from_iter(read.iter().map(meaning)), error), (vec![meaning(&sent)], None));
    }
}

/// The whole messages on a connection that then closes, whether each kept it alive, and what went wrong.
fn decode<H: Role>(pieces: Vec<Bytes>, max_head: usize) -> (Vec<Message<H>>, Vec<bool>, Option<Error>) {
    let (mut decoder, mut messages, mut keeps_alive) = (Decoder::<H>::new(max_head), Vec::new(), Vec::new());
    let mut note = |part: Part<H>, decoder: &Decoder<H>| match part {
        Part::Head(head) => {
            let size: usize =
                head.lines().1.iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
            assert!(size < max_head);
            messages.push((head, Vec::new()));
        }
        Part::Body(data) => messages.last_mut().unwrap().1.extend(data),
        Part::End => keeps_alive.push(decoder.keeps_alive()),
    };
    let read = || {
        for mut piece in pieces {
            while let Some(part) = decoder.decode(&mut piece)? {
                note(part, &decoder);
            }
            assert!(piece.is_empty());
        }
        decoder.finish().map(|last| last.into_iter().for_each(|part| note(part, &decoder)))
    };
    let error = read().err();
    messages.truncate(keeps_alive.len());
    (messages, keeps_alive, error)
}
