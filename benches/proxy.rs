//! What the proxy adds to a call that is not held, beside what `mitmdump` adds as a reverse proxy that writes its flows.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::conversations::text;
use crate::model::{chunk, read_message, respond, serve};
use crate::python::installed;
use crate::timing::{baton, folder, ms, quantile};

const ROUNDS: usize = 5;

#[derive(Clone, Copy)]
struct Case {
    name: &'static str,
    /// Of 1 KB each: those that a client sends in every request, and those that are new in each.
    history: usize,
    new: usize,
    clients: usize,
    /// By each client, in a round.
    calls: usize,
    is_streamed: bool,
}

const SHORT: Case = Case { name: "4 KB", history: 2, new: 2, clients: 1, calls: 200, is_streamed: false };
const LONG: Case = Case { name: "400 KB", history: 398, calls: 100, ..SHORT };
const CASES: [Case; 6] = [
    SHORT,
    Case { name: "4 KB, streamed", is_streamed: true, ..SHORT },
    Case { clients: 50, calls: 10, ..SHORT },
    LONG,
    Case { clients: 50, calls: 6, ..LONG },
    Case { name: "400 KB, all new", history: 0, new: 400, calls: 10, ..LONG },
];

/// The requests of one client in a round, each with a tool that has a schema.
fn requests(case: Case, client: usize, round: usize) -> Vec<String> {
    let messages = |first: usize, count: usize| {
        let message = |n| json!({"role": (["assistant", "user"][n % 2]), "content": text(first + n)}).to_string();
        Vec::from_iter((0..count).map(message))
    };
    let parameters = json!({"type": "object", "required": ["why"], "properties": {"why": {"type": "string"}}});
    let tools = json!([{"type": "function", "function": {"name": "transfer_to_billing", "parameters": parameters}}]);
    let history = messages(client << 32, case.history);
    let request = |call: usize| {
        let new = messages((client << 32) + (1 + round * case.calls + call) * 1000, case.new);
        let (messages, stream) = ([&history[..], &new].concat().join(","), case.is_streamed);
        let body = format!(r#"{{"model":"mock","messages":[{messages}],"stream":{stream},"tools":{tools}}}"#);
        format!("POST /v1/chat/completions HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-length: {}\r\n\r\n{body}", body.len())
    };
    (0..case.calls).map(request).collect()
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

/// The time of each call, while all clients send their requests one after the other.
fn calls(port: u16, clients: &[Vec<String>], expected: &str) -> Vec<Duration> {
    let together = Barrier::new(clients.len());
    let client = |requests: &Vec<String>| {
        let mut stream = BufReader::new(TcpStream::connect(("127.0.0.1", port)).unwrap());
        stream.get_ref().set_nodelay(true).unwrap();
        together.wait();
        Vec::from_iter(requests.iter().map(|request| {
            let started = Instant::now();
            stream.get_mut().write_all(request.as_bytes()).unwrap();
            assert_eq!(read_message(&mut stream).unwrap(), expected.as_bytes());
            started.elapsed()
        }))
    };
    thread::scope(|scope| {
        let running = Vec::from_iter(clients.iter().map(|requests| scope.spawn(|| client(requests))));
        running.into_iter().flat_map(|client| client.join().unwrap()).collect()
    })
}

fn start_mitmdump(program: &str, home: &Path, upstream: u16) -> (Child, u16) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mode = format!("reverse:http://127.0.0.1:{upstream}@127.0.0.1:{port}");
    let mut command = Command::new(program);
    command.current_dir(home).env_clear().env("HOME", home).args(["--quiet", "--mode", &mode, "-w", "flows"]);
    let mut child = command.spawn().unwrap();
    while TcpStream::connect(("127.0.0.1", port)).is_err() {
        assert!(child.try_wait().unwrap().is_none(), "mitmdump has ended");
        thread::sleep(Duration::from_millis(50));
    }
    (child, port)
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
    let mitmdump = installed("BENCH_MITMDUMP", "requirements-mitmproxy.txt", "mitmdump");
    println!("{:<16}{:>8}{:>12}{:>12}{:>15}", "", "clients", "ms straight", "Baton adds", "mitmdump adds");
    for case in CASES {
        let (home, reply) = (folder(), reply(case.is_streamed));
        let served = reply.clone();
        let upstream = serve(move |_, stream| respond(stream, &served));
        let proxies = [start(home.path(), upstream, &[]), start_mitmdump(&mitmdump, home.path(), upstream)];
        let mut ways = [upstream, proxies[0].1, proxies[1].1].map(|port| (port, Vec::new()));
        for round in 0..ROUNDS {
            let clients = Vec::from_iter((0..case.clients).map(|client| requests(case, client, round)));
            ways.iter_mut().for_each(|(port, times)| times.extend(calls(*port, &clients, &reply)));
        }
        proxies.into_iter().for_each(|(mut proxy, _)| drop(proxy.kill().and_then(|()| proxy.wait())));
        let [straight, baton, peer] = ways.map(|(_, times)| ms(quantile(&times, 0.5)));
        let (Case { name, clients, .. }, baton, peer) = (case, baton - straight, peer - straight);
        println!("{name:<16}{clients:>8}{straight:>12.2}{baton:>12.2}{peer:>15.2}  {:.2}×", baton / peer);
    }
    println!("(targets: at most 0.25× of mitmdump, and under 2 ms at 4 KB with one client)");
}
