//! Plays an app that calls through the proxy, with a client that shows each byte.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::Value;

use super::{Ran, Sandbox, eventually};

/// A headless proxy on `s.jsonl`, whose command ends with its input.
pub struct Headless(Option<Child>);

pub struct Client(pub u16);

/// A request that has been sent.
pub struct Pending(BufReader<TcpStream>);

#[derive(Debug)]
pub struct Answered {
    pub status: u16,
    pub head: String,
    pub body: String,
    /// Whether the body came to its proper end.
    pub is_whole: bool,
}

impl Sandbox {
    pub fn proxy(&self, flags: &str) -> (Headless, Client) {
        (self.serve_an_app(&format!("proxy {flags}")), self.client())
    }

    pub fn listen(&self) -> (Headless, Client) {
        let mut listener = self.serve_an_app("listen");
        let printed = BufReader::with_capacity(1, listener.0.as_mut().unwrap().stderr.as_mut().unwrap());
        let port = printed.lines().find_map(|line| line.unwrap().strip_prefix("port ")?.parse().ok()).unwrap();
        (listener, Client(port))
    }

    fn serve_an_app(&self, command: &str) -> Headless {
        let _ = std::fs::remove_file(self.path("s.jsonl"));
        let mut command = self.command(&format!("{command} --headless --session s.jsonl -- cat"));
        Headless(Some(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()))
    }

    /// Of the proxy that writes `s.jsonl`.
    pub fn client(&self) -> Client {
        let port = || {
            let note = self.lines(".s.jsonl.holder");
            note.first()?.split_once("on port ")?.1.split_once(',')?.0.parse().ok()
        };
        eventually("the proxy", || port().is_some());
        Client(port().unwrap())
    }

    #[track_caller]
    pub fn until_held(&self, id: &str) {
        eventually(id, || self.run("review list s.jsonl").out.contains(&format!("s.jsonl {id} ")));
    }
}

impl Headless {
    pub fn end(mut self) -> Ran {
        let output = self.0.take().unwrap().wait_with_output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { code: output.status.code().unwrap(), out, err }
    }
}

impl Drop for Headless {
    fn drop(&mut self) {
        let _ = self.0.as_mut().map(|child| child.kill().and_then(|()| child.wait()));
    }
}

impl Client {
    /// `line` is the method and the path.
    pub fn send(&self, line: &str, headers: &[&str], body: &str) -> Pending {
        self.send_bytes(line, headers, body.as_bytes())
    }

    pub fn send_bytes(&self, line: &str, headers: &[&str], body: &[u8]) -> Pending {
        let mut stream = TcpStream::connect(("127.0.0.1", self.0)).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        let host = format!("host: 127.0.0.1:{}", self.0);
        let own = (!headers.iter().any(|header| header.starts_with("host:"))).then_some(host.as_str());
        let headers: String = own.iter().chain(headers).map(|header| format!("{header}\r\n")).collect();
        write!(stream, "{line} HTTP/1.1\r\n{headers}content-length: {}\r\n\r\n", body.len()).unwrap();
        stream.write_all(body).unwrap();
        Pending(BufReader::new(stream))
    }

    pub fn post(&self, route: &str, body: &Value) -> Pending {
        self.send(&format!("POST /v1/{route}"), &[], &body.to_string())
    }

    pub fn chat(&self, body: &Value) -> Answered {
        self.post("chat/completions", body).answer()
    }
}

impl Pending {
    /// Waits until the response has this text, and takes all up to there.
    pub fn skip_to(&mut self, text: &str) {
        let mut seen = Vec::new();
        while !seen.ends_with(text.as_bytes()) {
            seen.push(0);
            self.0.read_exact(seen.last_chunk_mut::<1>().unwrap()).unwrap();
        }
    }

    pub fn answer(mut self) -> Answered {
        let head: Vec<String> = self.0.by_ref().lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let (mut body, mut is_whole) = (Vec::new(), length.is_some());
        self.0.by_ref().take(length.unwrap_or(0)).read_to_end(&mut body).unwrap();
        while !is_whole {
            let size = self.0.by_ref().lines().next().and_then(|line| u64::from_str_radix(&line.ok()?, 16).ok());
            let Some(size) = size else { break };
            self.0.by_ref().take(size).read_to_end(&mut body).unwrap();
            is_whole = self.0.read_exact(&mut [0; 2]).is_ok() && size == 0;
        }
        let status = head[0].split(' ').nth(1).unwrap().parse().unwrap();
        Answered { status, head: head.join("\n"), body: String::from_utf8(body).unwrap(), is_whole }
    }
}

impl Answered {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn events(&self) -> Vec<Value> {
        self.body.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok()).collect()
    }
}
