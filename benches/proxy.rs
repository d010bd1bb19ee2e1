//! What the proxy adds to a call that is not held: the same requests, straight and through it, in turns.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::model::{chunk, read_message, respond, serve};
use crate::timing::{baton, folder, ms, quantile};

const CALLS: usize = 1000;

/// About 4 KB: a conversation of eight messages, and a tool with a schema.
fn request(n: usize, is_streamed: bool) -> String {
    let turn = |turn: usize| json!({"role": (["user", "assistant"][turn % 2]), "content": format!("{n} {turn} {}", "words ".repeat(80))});
    let parameters = json!({"type": "object", "required": ["why"], "properties": {"why": {"type": "string"}}});
    let tools = json!([{"type": "function", "function": {"name": "transfer_to_billing", "parameters": parameters}}]);
    json!({"model": "mock", "stream": is_streamed, "messages": Vec::from_iter((0..8).map(turn)), "tools": tools})
        .to_string()
}

/// 1 KB of text and a transfer. The stream has it in 50 pieces.
fn reply(is_streamed: bool) -> String {
    let calls = json!([{"index": 0, "id": "c", "function": {"name": "transfer_to_billing", "arguments": r#"{"why": "money"}"#}}]);
    let piece = "twenty bytes of text";
    if is_streamed {
        return chunk(json!({"content": piece}), None).repeat(50)
            + &chunk(json!({"tool_calls": calls}), Some("tool_calls"))
            + "data: [DONE]\n\n";
    }
    json!({"choices": [{"message": {"content": piece.repeat(50), "tool_calls": calls}, "finish_reason": "tool_calls"}]})
        .to_string()
}

fn call(stream: &mut BufReader<TcpStream>, body: &str, expected: &str) -> Duration {
    let head =
        format!("POST /v1/chat/completions HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-length: {}\r\n\r\n", body.len());
    let (request, started) = (head + body, Instant::now());
    stream.get_mut().write_all(request.as_bytes()).unwrap();
    let (got, took) = (read_message(stream).unwrap(), started.elapsed());
    assert_eq!(got, expected.as_bytes());
    took
}

/// A headless proxy, and its port.
pub fn start(home: &Path, upstream: u16, flags: &[&str]) -> (Child, u16) {
    let mut proxy = baton(home, &format!("http://127.0.0.1:{upstream}/v1"));
    proxy.args(["proxy", "--headless"]).args(flags).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut proxy = proxy.spawn().unwrap();
    let export = BufReader::new(proxy.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    (proxy, export.rsplit(':').next().unwrap().trim_end_matches("/v1").parse().unwrap())
}

pub fn measure() {
    for is_streamed in [false, true] {
        let (home, reply) = (folder(), reply(is_streamed));
        let served = reply.clone();
        let upstream = serve(move |_, stream| respond(stream, &served));
        let (mut proxy, port) = start(home.path(), upstream, &[]);
        let mut ways = [upstream, port].map(|port| {
            let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
            stream.set_nodelay(true).unwrap();
            (BufReader::new(stream), Vec::new())
        });
        for body in (0..CALLS).map(|n| request(n, is_streamed)) {
            ways.iter_mut().for_each(|(stream, times)| times.push(call(stream, &body, &reply)));
        }
        proxy.kill().and_then(|()| proxy.wait()).unwrap();
        let [[straight, straight_p99], [through, through_p99]] =
            ways.map(|(_, it)| [0.5, 0.99].map(|share| ms(quantile(&it, share))));
        println!(
            "{:<9} adds {:.2} ms (target: under 2). Median {straight:.2} → {through:.2} ms, p99 {straight_p99:.2} → {through_p99:.2} ms",
            if is_streamed { "streamed" } else { "whole" },
            through - straight
        );
    }
}
