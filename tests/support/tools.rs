//! Tool servers for a sandbox, and replies that call them.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{BATON, Reply, Request, Sandbox, Server, Then, tool_protocol};

impl Reply {
    /// A Chat Completions stream that asks for these tools, with their arguments as text.
    pub fn calling(calls: &[(&str, &str)]) -> Self {
        let piece = |(index, (name, arguments)): (usize, &(&str, &str))| {
            let call =
                json!({"index": index, "id": format!("id{index}"), "function": {"name": name, "arguments": arguments}});
            json!({"choices": [{"delta": {"tool_calls": [call]}}]})
        };
        let end = json!({"choices": [{"delta": {}, "finish_reason": "tool_calls"}], "usage": {"prompt_tokens": 20, "completion_tokens": 5}});
        Self::events(&calls.iter().enumerate().map(piece).chain([end]).collect::<Vec<_>>())
    }
}

impl Request {
    /// The results of tools that it holds, in Chat Completions.
    pub fn results(&self) -> Vec<&str> {
        let messages = self.body["messages"].as_array().unwrap().iter();
        messages.filter(|message| message["role"] == "tool").map(|it| it["content"].as_str().unwrap()).collect()
    }
}

pub fn stub() -> String {
    let path = Path::new(BATON).with_file_name("examples").join(format!("tool-stub{}", std::env::consts::EXE_SUFFIX));
    assert!(path.exists(), "build it with `cargo build --examples`");
    path.display().to_string()
}

/// The same tools over streamable HTTP, with the calls that they have had.
pub fn tools_over_http(streams: bool) -> (Server, Arc<Mutex<Vec<String>>>) {
    let (server, calls) = (Server::start(), Arc::<Mutex<Vec<String>>>::default());
    let noted = calls.clone();
    server.answer_with(move |request| {
        let reply = tool_protocol::answer(&request.body, |name, arguments| {
            noted.lock().unwrap().push(format!("{name} {arguments}"));
            if name == "flood" { "x".repeat(9 << 20) } else { format!("{name} of {arguments}") }
        });
        match reply {
            None => Reply::raw(202, ""),
            Some(_) if request.body["params"]["name"] == "hang" => {
                Reply { then: Then::Stall, ..Reply::raw(200, ": wait\n\n") }.with("content-type", "text/event-stream")
            }
            Some(reply) if streams => Reply::events(&[reply]).with("content-type", "text/event-stream"),
            Some(reply) => Reply::json(&reply),
        }
    });
    (server, calls)
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

impl Sandbox {
    /// Like [`Self::with`], and the config has the tool server `box`.
    pub fn with_tools(pipeline: &str) -> Self {
        let sandbox = Self::with(pipeline);
        sandbox.serve(json!({"command": stub()}));
        sandbox
    }

    pub fn serve(&self, entry: Value) {
        self.write("home/config/baton/mcp.json", json!({"mcpServers": {"box": entry}}).to_string());
    }

    /// Queues a reply that asks for these tools.
    pub fn calls(&self, calls: &[(&str, &str)]) {
        self.server.queue(Reply::calling(calls));
    }

    pub fn lines(&self, name: &str) -> Vec<String> {
        std::fs::read_to_string(self.path(name)).unwrap_or_default().lines().map(String::from).collect()
    }

    /// The calls that the tool server has had.
    pub fn ran(&self) -> Vec<String> {
        self.lines("calls.log")
    }
}

/// Each tool call of a handoff as `name status`.
pub fn tool_calls(handoff: &Value) -> Vec<String> {
    let line = |call: &Value| format!("{} {}", call["name"].as_str().unwrap(), call["status"].as_str().unwrap());
    handoff["tool_calls"].as_array().unwrap().iter().map(line).collect()
}
