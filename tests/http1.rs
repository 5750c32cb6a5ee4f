//! HTTP/1.1 in both roles, with hyper as a second opinion.

#[path = "support/hyper_io.rs"]
mod hyper_io;
mod support;

use std::cell::RefCell;
use std::convert::Infallible;
use std::fmt::Write as _;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Request, Response, request, response};
use http_body_util::{BodyExt, Empty};
use hyper::body::Incoming;
use hyper_io::{Connection, run};
use mcp_sansio::http1::*;
use mcp_sansio::time::Instant;
use proptest::prelude::*;
use support::{WHOLE, damaged, lengths, pieces, seeded};

#[derive(Clone, Debug, PartialEq)]
struct Message {
    first_line: String,
    headers: HeaderMap,
    body: Vec<u8>,
}

trait Role: Head {
    fn with_body(self, body: &[u8]) -> Message;
}

impl Role for request::Parts {
    fn with_body(self, body: &[u8]) -> Message {
        let first_line = format!("{} {} {:?}", self.method, self.uri, self.version);
        Message { first_line, headers: self.headers, body: body.into() }
    }
}

impl Role for response::Parts {
    fn with_body(self, body: &[u8]) -> Message {
        let first_line = format!("{:?} {}", self.version, self.status.as_u16());
        Message { first_line, headers: self.headers, body: body.into() }
    }
}

#[derive(Debug, Default, PartialEq)]
struct Decoded {
    messages: Vec<Message>,
    /// For each message that ended, whether another could follow.
    keeps_alive: Vec<bool>,
    error: Option<Error>,
}

/// Reads a connection that carries `text` and then closes.
fn decode<H: Role>(text: &[u8], lengths: &[usize], max_head: usize) -> Decoded {
    let (mut decoder, mut decoded) = (Decoder::<H>::new(max_head), Decoded::default());
    let mut note = |part: Part<H>, decoder: &Decoder<H>| match part {
        Part::Head(head) => decoded.messages.push(head.with_body(b"")),
        Part::Body(data) => decoded.messages.last_mut().unwrap().body.extend(data),
        Part::End => decoded.keeps_alive.push(decoder.keeps_alive()),
    };
    let mut read = || {
        for mut piece in pieces(text, lengths) {
            while let Some(part) = decoder.decode(&mut piece)? {
                note(part, &decoder);
            }
            assert!(piece.is_empty());
        }
        decoder.finish().map(|last| last.into_iter().for_each(|part| note(part, &decoder)))
    };
    decoded.error = read().err();
    decoded
}

fn post(rest: &str) -> Decoded {
    decode::<request::Parts>(format!("POST / HTTP/1.1\r\n{rest}").as_bytes(), WHOLE, MAX_HEAD)
}

#[test]
fn a_request_whose_length_is_in_doubt_is_refused() {
    use Error::*;
    for (headers, error) in [
        ("content-length: 1\r\nContent-Length: 01, 1", None),
        ("content-length: 1\r\ncontent-length: 2", Some(AmbiguousLength)),
        ("content-length: +1", Some(AmbiguousLength)),
        ("content-length: 1,", Some(AmbiguousLength)),
        ("content-length:", Some(AmbiguousLength)),
        ("content-length: 18446744073709551617", Some(AmbiguousLength)),
        ("content-length: 1\r\ntransfer-encoding: chunked", Some(AmbiguousLength)),
        ("transfer-encoding: gzip, chunked", Some(UnknownCoding)),
        ("transfer-encoding: chunked\r\ntransfer-encoding: chunked", Some(UnknownCoding)),
        ("content-length : 1", Some(Malformed("invalid header"))),
        ("a: b\r\n content-length: 1", Some(Malformed("invalid header"))),
        ("content-length: 2", Some(CutOff)),
    ] {
        assert_eq!(post(&format!("{headers}\r\n\r\nx")).error, error, "{headers}");
    }
    let old = b"POST / HTTP/1.0\r\ntransfer-encoding: chunked\r\n\r\n0\r\n\r\n";
    assert_eq!(decode::<request::Parts>(old, WHOLE, MAX_HEAD).error, Some(AmbiguousLength));
}

#[test]
fn chunks_are_read_strictly() {
    let invalid = Some(Error::Malformed("invalid chunk"));
    let long = "x".repeat(MAX_HEAD);
    for (body, error) in [
        ("01 ;a=b\r\nx\r\n0\r\nt: 1\r\n\r\n", None),
        ("1\nx\r\n0\r\n\r\n", invalid),
        ("1;a\nx\r\n0\r\n\r\n", invalid),
        ("1\r\nxy\r\n0\r\n\r\n", invalid),
        ("1 1\r\n", invalid),
        ("0x1\r\n", invalid),
        ("\r\n", invalid),
        ("0\r\nt: 1\n\r\n", invalid),
        ("10000000000000001\r\n", invalid),
        ("ffffffffffffffff\r\nx", Some(Error::CutOff)),
        ("0\r\n", Some(Error::CutOff)),
        (&format!("1;{long}"), Some(Error::HeadTooLarge)),
        (&format!("0\r\n{long}"), Some(Error::HeadTooLarge)),
    ] {
        assert_eq!(post(&format!("transfer-encoding: chunked\r\n\r\n{body}")).error, error, "{body:.30}");
    }
}

#[test]
fn a_head_may_fill_its_limits_but_not_pass_them() {
    let sized = |size: usize| format!("a: {}\r\n\r\n", "x".repeat(size - 24));
    let counted = |count| "a: b\r\n".repeat(count) + "\r\n";
    for (rest, fits) in
        [(sized(MAX_HEAD), true), (sized(MAX_HEAD + 1), false), (counted(256), true), (counted(257), false)]
    {
        assert_eq!(post(&rest).error, (!fits).then_some(Error::HeadTooLarge));
    }
}

#[test]
fn a_response_says_where_it_ends_and_whether_the_connection_lives_on() {
    for (text, body, keeps_alive) in [
        ("1.1 200 OK\r\n\r\nall", "all", false),
        ("1.1 204\r\ncontent-length: 5\r\n\r\n", "", true),
        ("1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\ncontent-length : 1\na: b\n c\n\nx", "x", true),
        ("1.1 200 OK\r\nconnection: a, Close\r\ncontent-length: 0\r\n\r\n", "", false),
        ("1.0 200 OK\r\ncontent-length: 0\r\n\r\n", "", false),
        ("1.0 200 OK\r\nconnection: keep-alive\r\ncontent-length: 0\r\n\r\n", "", true),
        (
            "1.1 200 OK\r\ncontent-length: 9\r\ntransfer-encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n",
            "x",
            false,
        ),
    ] {
        let decoded = decode::<response::Parts>(format!("HTTP/{text}").as_bytes(), WHOLE, MAX_HEAD);
        let found = (&*decoded.messages[0].body, &*decoded.keeps_alive, decoded.error);
        assert_eq!(found, (body.as_bytes(), &[keeps_alive][..], None), "{text}");
    }
}

#[test]
fn an_idle_connection_is_dropped_before_the_server_closes_it() {
    for (value, seconds) in
        [("max=9, Timeout=3", 2), ("timeout=0", 0), ("timeout=75", 4), ("timeout=soon", 4)]
    {
        let headers = HeaderMap::from_iter([("keep-alive".parse().unwrap(), value.parse().unwrap())]);
        assert_eq!(idle_life(&headers, Duration::from_secs(4)).as_secs(), seconds, "{value}");
    }
}

#[test]
fn a_pool_gives_its_newest_live_connection_that_fits() {
    let at = |seconds| Instant::ORIGIN + Duration::from_secs(seconds);
    let mut pool = Pool::new(4);
    for (connection, expiry) in [("evicted", 9), ("old", 8), ("new", 9), ("other", 7), ("expired", 5)] {
        pool.put(connection, at(expiry));
    }
    let taken = [(); 3].map(|()| pool.take(at(5), |connection| *connection != "other"));
    assert_eq!(taken, [Some("new"), Some("old"), None]);
    assert_eq!([pool.expire(at(5)), pool.expire(at(7))], [Some(at(7)), None]);
}

const MAX_POLLS: usize = 1000;

fn hyper_reads_requests(text: &[u8]) -> Vec<Message> {
    let messages = RefCell::new(Vec::new());
    let service = hyper::service::service_fn(|request: Request<Incoming>| async {
        let (head, body) = request.into_parts();
        let body = body.collect().await.unwrap().to_bytes();
        messages.borrow_mut().push(head.with_body(&body));
        Ok::<_, Infallible>(Response::new(Empty::<Bytes>::new()))
    });
    let connection = Connection { input: text.to_vec().into(), awaits_request: false };
    let mut server = hyper::server::conn::http1::Builder::new();
    run(server.half_close(true).auto_date_header(false).serve_connection(connection, service), async {})
        .unwrap();
    messages.into_inner()
}

fn hyper_reads_response(text: &[u8]) -> Message {
    let connection = Connection { input: text.to_vec().into(), awaits_request: true };
    let (mut sender, driver) = run(hyper::client::conn::http1::handshake(connection), async {}).unwrap();
    let response = sender.send_request(Request::new(Empty::<Bytes>::new()));
    let read = async {
        let (head, body) = response.await.unwrap().into_parts();
        head.with_body(&body.collect().await.unwrap().to_bytes())
    };
    run(read, driver)
}

const TARGET: &str = r"/[a-z%/]{0,6}(\?[a-z=&]{1,6})?";

fn chunks() -> impl Strategy<Value = Vec<String>> {
    prop::collection::vec("[0a\r\né]{0,20}", 0..4)
}

/// Headers and a body of a declared length.
fn framed() -> impl Strategy<Value = String> {
    let headers = "([xX]-[a-b]:[ \t]?[ -~é]{0,9}\r\n){0,4}";
    (headers, chunks(), any::<bool>(), "( ?;a=b)?", "(T: 1\r\n)?").prop_map(
        |(mut text, chunks, is_chunked, extension, trailer)| {
            if !is_chunked {
                return format!("{text}Content-Length: {}\r\n\r\n{}", chunks.concat().len(), chunks.concat());
            }
            text += "Transfer-Encoding: Chunked\r\n\r\n";
            for chunk in chunks.iter().filter(|chunk| !chunk.is_empty()) {
                write!(text, "{:02X}{extension}\r\n{chunk}\r\n", chunk.len()).unwrap();
            }
            text + "0\r\n" + &trailer + "\r\n"
        },
    )
}

fn requests() -> impl Strategy<Value = Vec<u8>> {
    let rest = prop_oneof![3 => framed(), 1 => "(a: b\r?\n)?\r?\n"];
    let one = ("(\r\n)?(GET|POST|DELETE|X)", TARGET, rest)
        .prop_map(|(verb, target, rest)| format!("{verb} {target} HTTP/1.1\r\n{rest}"));
    prop::collection::vec(one, 1..4).prop_map(|all| all.concat().into())
}

fn response() -> impl Strategy<Value = Vec<u8>> {
    let start = "(HTTP/1\\.1 10[03] Wait\r\n(a: b\r\n)?\r\n)?HTTP/1\\.1 (200|202|404|599)( [A-Z ]{0,4})?\r\n";
    let rest = prop_oneof![3 => framed(), 1 => "(a: b\r?\n)?\r?\n[a\r\n]{0,9}"];
    let bodiless = "HTTP/1\\.[01] [23]04 No\r\n(content-length: 0\r\n)?\r\n";
    prop_oneof![9 => (start, rest).prop_map(|(start, rest)| start + &rest), 1 => bodiless].prop_map(Vec::from)
}

fn assert_split_is_immaterial<H: Role>(text: &[u8], lengths: &[usize], max_head: usize) {
    let whole = decode::<H>(text, WHOLE, max_head);
    assert_eq!(decode::<H>(text, lengths, max_head), whole);
    assert_eq!(decode::<H>(text, &[1], max_head), whole);
}

const DAMAGE: &[u8] = b"\r\n\r\n \t:;,0f";

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn requests_read_the_same_however_split(text in damaged(requests(), DAMAGE), lengths in lengths(), limit in 30..400usize) {
        assert_split_is_immaterial::<request::Parts>(&text, &lengths, limit);
    }

    #[test]
    fn responses_read_the_same_however_split(text in damaged(response(), DAMAGE), lengths in lengths(), limit in 30..400usize) {
        assert_split_is_immaterial::<response::Parts>(&text, &lengths, limit);
    }

    #[test]
    fn requests_read_as_in_hyper(text in requests()) {
        let ours = decode::<request::Parts>(&text, WHOLE, MAX_HEAD);
        prop_assert_eq!((ours.messages, ours.error), (hyper_reads_requests(&text), None));
    }

    #[test]
    fn responses_read_as_in_hyper(text in response()) {
        let ours = decode::<response::Parts>(&text, WHOLE, MAX_HEAD);
        prop_assert_eq!((ours.messages, ours.error), (vec![hyper_reads_response(&text)], None));
    }

    #[test]
    fn hyper_reads_our_requests(
        verb in "GET|POST",
        path in TARGET,
        body in "[0a\r\n]{0,3}",
        is_proxied in any::<bool>(),
    ) {
        let url = format!("http://mcp.test:81{path}");
        let request = Request::builder().method(&*verb).uri(&url).header("a", "1").header("a", "2");
        let (head, ()) = request.header("content-length", "99").body(())?.into_parts();
        let (form, target) = if is_proxied { (RequestTarget::Absolute, url) } else { (RequestTarget::Origin, path) };
        let mut text = Vec::new();
        encode_request_head(&mut text, &head, form, body.len());
        text.extend(body.bytes());

        let [read] = <[_; 1]>::try_from(hyper_reads_requests(&text)).unwrap();
        prop_assert_eq!(read.first_line, format!("{verb} {target} HTTP/1.1"));
        prop_assert_eq!(Vec::from_iter(read.headers.get_all("a")), ["1", "2"]);
        prop_assert_eq!(&read.headers["host"], "mcp.test:81");
        prop_assert_eq!(read.body, body.as_bytes());
    }

    #[test]
    fn hyper_reads_our_responses(
        status in prop::sample::select(&[200, 202, 404, 599][..]),
        chunks in chunks(),
        is_chunked in any::<bool>(),
    ) {
        let response = Response::builder().status(status).header("a", "1").header("transfer-encoding", "gzip");
        let (mut text, body) = (Vec::new(), chunks.concat());
        encode_response_head(&mut text, &response.body(())?.into_parts().0, (!is_chunked).then_some(body.len()));
        if is_chunked {
            for chunk in &chunks {
                let rest = encode_chunk(&mut text, chunk.clone().into());
                text.extend(rest.into_bytes());
            }
        }
        text.extend(if is_chunked { LAST_CHUNK } else { body.as_bytes() });

        let read = hyper_reads_response(&text);
        prop_assert_eq!(read.first_line, format!("HTTP/1.1 {status}"));
        prop_assert_eq!(&read.headers["a"], "1");
        prop_assert_eq!(read.body, body.as_bytes());
    }
}
