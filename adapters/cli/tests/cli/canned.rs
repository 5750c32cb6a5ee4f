//! A modern server that says just what a test wants.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use mcp_sansio_blocking::{Json, Object, json};

/// Serves `member`, a result or an error, as the answer to anything but `server/discover`. `PARAMS` in it stands for
/// those of the request. Returns the URL.
pub(crate) fn serve(member: impl Into<String>) -> String {
    let member = member.into();
    serve_with(move |request| {
        let (id, params) = (request.get("id").unwrap(), request.get("params").unwrap());
        let member = member.replace("PARAMS", params.as_str());
        format!("200 OK\r\n\r\n{{\"jsonrpc\":\"2.0\",\"id\":{id},{member}}}")
    })
}

/// `respond` gives a whole response, from its status on.
pub(crate) fn serve_with(mut respond: impl FnMut(&Object) -> String + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(|stream| answer(&stream.unwrap(), &mut respond)));
    url
}

fn answer(mut stream: &TcpStream, respond: impl FnOnce(&Object) -> String) {
    let mut reader = BufReader::new(stream);
    let head = (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let length = head.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).last();
    let mut body = vec![0; length.unwrap()];
    reader.read_exact(&mut body).unwrap();
    let request = Object::try_from(Json::parse(body).unwrap()).unwrap();
    let capabilities = json!({ "tools": { "listChanged": true }, "resources": { "subscribe": true } });
    let result = json!({ "supportedVersions": ["2026-07-28"], "capabilities": capabilities });
    let response = match &*request.text("method").unwrap() {
        "server/discover" => format!(
            "200 OK\r\n\r\n{}",
            json!({ "jsonrpc": "2.0", "id": request.get("id"), "result": result })
        ),
        _ => respond(&request),
    };
    write!(stream, "HTTP/1.0 {response}").unwrap();
}
