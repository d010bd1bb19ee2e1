//! A loopback HTTP server that gives scripted replies and keeps the requests.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex};
use std::thread;

use serde_json::{Value, json};

#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
    /// Sends the body a byte at a time.
    pub trickle: bool,
    pub then: Then,
}

/// What follows the body.
#[derive(Clone, Copy)]
pub enum Then {
    End,
    /// The response stays open until the client hangs up.
    Stall,
    /// The body comes again and again.
    Repeat,
    Reset,
}

fn chunk(delta: Value, finish: Option<&str>) -> String {
    format!("data: {}\n\n", json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}))
}

impl Reply {
    pub fn raw(status: u16, body: &str) -> Self {
        Self { status, headers: Vec::new(), body: body.to_owned(), trickle: false, then: Then::End }
    }

    /// A whole Chat Completions stream, which counts 20 tokens in and 5 out.
    pub fn text(text: &str) -> Self {
        let usage = json!({"choices": [], "usage": {"prompt_tokens": 20, "completion_tokens": 5}});
        let body = chunk(json!({"content": text}), None) + &chunk(json!({}), Some("stop"));
        Self::raw(200, &format!("{body}data: {usage}\n\ndata: [DONE]\n\n"))
    }

    pub fn error(status: u16, error: Value) -> Self {
        Self::raw(status, &json!({"error": error}).to_string())
    }

    pub fn with(mut self, header: &str, value: &str) -> Self {
        self.headers.push((header.to_owned(), value.to_owned()));
        self
    }

    pub fn json(body: &Value) -> Self {
        Self::raw(200, &body.to_string()).with("content-type", "application/json")
    }

    pub fn events(events: &[Value]) -> Self {
        Self::raw(200, &events.iter().map(|event| format!("data: {event}\n\n")).collect::<String>())
    }

    /// The start of a stream that never ends.
    pub fn stalling(text: &str) -> Self {
        Self { then: Then::Stall, ..Self::raw(200, &chunk(json!({"content": text}), None)) }
    }
}

#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: Value,
    pub text: String,
}

impl Request {
    pub fn last_message(&self) -> &str {
        self.body["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap()
    }
}

#[derive(Default)]
struct State {
    replies: VecDeque<Reply>,
    requests: Vec<Request>,
    /// Answers once the queue is empty.
    rule: Option<Arc<Rule>>,
}

type Rule = dyn Fn(&Request) -> Reply + Send + Sync;

pub struct Server {
    port: u16,
    state: Arc<Mutex<State>>,
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = server.state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = state.clone();
                thread::spawn(move || answer(stream, &state));
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn queue(&self, reply: Reply) {
        self.state.lock().unwrap().replies.push_back(reply);
    }

    /// For calls whose order is not known. The rule may block, and holds up no other call.
    pub fn answer_with(&self, rule: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        self.state.lock().unwrap().rule = Some(Arc::new(rule));
    }

    /// Answers only once `together` calls are in flight, and gives the most that ever are.
    pub fn answer_in_groups(&self, together: usize, rule: fn(&Request) -> Reply) -> Arc<AtomicUsize> {
        let (group, now, most) = (Barrier::new(together), AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
        let seen = most.clone();
        self.answer_with(move |request| {
            seen.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
            group.wait();
            now.fetch_sub(1, SeqCst);
            rule(request)
        });
        most
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }
}

pub fn compressed(encoding: &str, text: &str) -> Vec<u8> {
    let (mut bytes, level) = (Vec::new(), flate2::Compression::fast());
    match encoding {
        "gzip" => flate2::read::GzEncoder::new(text.as_bytes(), level).read_to_end(&mut bytes),
        "deflate" => flate2::read::ZlibEncoder::new(text.as_bytes(), level).read_to_end(&mut bytes),
        _ => zstd::stream::read::Encoder::new(text.as_bytes(), 1).unwrap().read_to_end(&mut bytes),
    }
    .unwrap();
    bytes
}

fn answer(mut stream: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut reader = BufReader::new(stream.try_clone()?);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let headers: HashMap<String, String> = head
        .iter()
        .filter_map(|line| line.split_once(": "))
        .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        .collect();
    if head.is_empty() {
        return Ok(());
    }
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    let path = head[0].split(' ').nth(1).unwrap().to_owned();
    let request = Request {
        path,
        headers,
        body: serde_json::from_slice(&body).unwrap_or_default(),
        text: String::from_utf8(body).unwrap(),
    };
    let (queued, rule) = {
        let mut state = state.lock().unwrap();
        state.requests.push(request.clone());
        (state.replies.pop_front(), state.rule.clone())
    };
    let reply = queued.or_else(|| Some(rule?(&request)));
    let reply = reply.unwrap_or_else(|| Reply::raw(400, r#"{"error": {"message": "no reply is scripted"}}"#));

    stream.set_nodelay(true)?;
    let headers: String = reply.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    stream.write_all(
        format!("HTTP/1.1 {} X\r\n{headers}transfer-encoding: chunked\r\nconnection: close\r\n\r\n", reply.status)
            .as_bytes(),
    )?;
    let encoding = reply.headers.iter().find(|(name, _)| name == "content-encoding");
    let body = encoding.map_or_else(|| reply.body.clone().into(), |(_, encoding)| compressed(encoding, &reply.body));
    let send_body = || {
        let mut pieces = body.chunks(if reply.trickle { 1 } else { 1 << 16 });
        pieces.try_for_each(|piece| {
            (&stream).write_all(&[format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat())
        })
    };
    send_body()?;
    match reply.then {
        Then::End => stream.write_all(b"0\r\n\r\n"),
        Then::Stall => reader.read_to_end(&mut Vec::new()).map(drop),
        Then::Repeat => std::iter::repeat_with(send_body).collect(),
        Then::Reset => Ok(rustix::net::sockopt::set_socket_linger(&stream, Some(std::time::Duration::ZERO))?),
    }
}
