//! A scripted Chat Completions server on loopback that keeps its connections, and a client for it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use serde_json::{Value, json};

/// One request or response. `None` once the other side has gone.
pub fn read_message(stream: &mut BufReader<TcpStream>) -> Option<Vec<u8>> {
    let head: Vec<String> = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = Vec::new();
    stream.take(length.unwrap_or(0)).read_to_end(&mut body).ok()?;
    while length.is_none() {
        let size = u64::from_str_radix(&stream.lines().next()?.ok()?, 16).ok()?;
        stream.take(size).read_to_end(&mut body).ok()?;
        stream.read_exact(&mut [0; 2]).ok()?;
        if size == 0 {
            break;
        }
    }
    Some(body)
}

pub fn chunk(delta: Value, finish: Option<&str>) -> String {
    format!("data: {}\n\n", json!({"id": "r", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}))
}

/// `answer` writes the whole response to each request. Gives the port.
pub fn serve(answer: impl Fn(&[u8], &mut TcpStream) -> std::io::Result<()> + Send + Sync + 'static) -> u16 {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let (answer, mut stream) = (answer.clone(), BufReader::new(stream));
            stream.get_ref().set_nodelay(true).unwrap();
            std::thread::spawn(move || {
                while read_message(&mut stream).is_some_and(|it| answer(&it, stream.get_mut()).is_ok()) {}
            });
        }
    });
    port
}

pub fn respond(stream: &mut TcpStream, body: &str) -> std::io::Result<()> {
    stream.write_all(format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())
}
