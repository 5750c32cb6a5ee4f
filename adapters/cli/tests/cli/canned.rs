//! A modern server that says just what a test wants.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use mcp_sansio_blocking::{Json, Object};

/// Serves `member`, a result or an error, as the answer to anything but `server/discover`. `PARAMS` in it stands for
/// those of the request. Returns the URL.
pub(crate) fn serve(member: impl Into<String>) -> String {
    let (listener, member) = (TcpListener::bind("127.0.0.1:0").unwrap(), member.into());
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(|stream| answer(&stream.unwrap(), &member)));
    url
}

fn answer(mut stream: &TcpStream, member: &str) {
    let mut reader = BufReader::new(stream);
    let head = (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let length = head.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).last();
    let mut body = vec![0; length.unwrap()];
    reader.read_exact(&mut body).unwrap();
    let request = Object::try_from(Json::parse(body).unwrap()).unwrap();
    let member = match &*request.text("method").unwrap() {
        "server/discover" => r#""result":{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}"#,
        _ => &member.replace("PARAMS", request.get("params").unwrap().as_str()),
    };
    let id = request.get("id").unwrap();
    write!(stream, "HTTP/1.0 200 OK\r\n\r\n{{\"jsonrpc\":\"2.0\",\"id\":{id},{member}}}").unwrap();
}
