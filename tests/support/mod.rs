//! A folder, a home and a model server of its own for each test.

mod app;
mod post_mortem;
mod pty;
mod server;
pub mod tool_protocol;
mod tools;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

pub use app::*;
pub use post_mortem::*;
pub use pty::{Pty, keys};
pub use server::{Reply, Request, Server, Then, compressed};
pub use tools::{eventually, stub, tool_calls, tools_over_http};

pub const BATON: &str = env!("CARGO_BIN_EXE_baton");
pub const KEY: &str = "sk-test-0123456789abcdef";

/// Two agents and one contract, with a model named.
pub const PIPELINE: &str = r#"start = "scout"
model = "openai/test"

[input]
topic = "tides"

[agents.scout]
system = "You scout."
prompt = "Look into {{ input.topic }}."
contract = "notes"
next = "scribe"

[agents.scribe]
prompt = """
Write this up:
{{ received.facts | join(', ') }}"""

[contracts.notes]
schema = { type = "object", required = ["facts"], properties = { facts = { type = "array", items = { type = "string" } }, n = {} } }
checks = [{ name = "enough facts", test = "payload.facts | length >= 2" }]
"#;
pub const GOOD: &str = r#"{"facts": ["moon", "spin"]}"#;
pub const BY_HAND: &str = r#"{"facts": ["moon", "by hand"]}"#;
pub const THIN: &str = r#"{"facts": ["moon"]}"#;

/// A payload that passes every check of the built-in pipeline.
pub fn baton() -> Value {
    json!({
        "findings": ["The Moon pulls on the near side", "The far side lags behind it"],
        "context": "A reader asked about tides",
        "reasoning": "The Sun only changes their height",
        "constraints": ["No formulas"],
        "user_preferences": ["plain language", "under 150 words"],
        "next_action": "Write the explainer",
        "open_questions": ["none"],
    })
}

pub struct Sandbox {
    folder: TempDir,
    pub server: Server,
    pub env: Vec<(String, String)>,
}

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Sandbox {
    /// Holds `p.toml`. The server gives these replies in order.
    pub fn new(replies: &[&str]) -> Self {
        let (folder, server) = (TempDir::new().unwrap(), Server::start());
        replies.iter().for_each(|text| server.queue(Reply::text(text)));
        let (home, base) = (folder.path().join("home").display().to_string(), server.url());
        let env = [
            ("HOME", home.clone()),
            ("XDG_CONFIG_HOME", format!("{home}/config")),
            ("XDG_DATA_HOME", format!("{home}/data")),
            ("PATH", std::env::var("PATH").unwrap()),
            ("TERM", "xterm-256color".into()),
            ("USER", "tester".into()),
            ("OPENAI_BASE_URL", format!("{base}/v1")),
            ("OPENAI_API_KEY", KEY.into()),
            ("ANTHROPIC_BASE_URL", base.clone()),
            ("GOOGLE_GEMINI_BASE_URL", base.clone()),
            ("ANTHROPIC_API_KEY", KEY.into()),
            ("OLLAMA_HOST", base),
        ];
        let sandbox = Self { folder, server, env: env.map(|(name, value)| (name.to_owned(), value)).into() };
        sandbox.write("p.toml", PIPELINE);
        sandbox.write("hand.json", BY_HAND);
        sandbox
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.env.retain(|(known, _)| known != name);
        self.env.push((name.to_owned(), value.to_owned()));
    }

    pub fn configure(&self, text: &str) {
        self.write("home/config/baton/config.toml", text.replace("SERVER", &self.server.url()));
    }

    /// Adds keys to the first agent of `p.toml`.
    pub fn tune(&self, keys: &str) {
        self.change("p.toml", "[agents.scout]", &format!("[agents.scout]\n{keys}"));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    #[track_caller]
    pub fn change(&self, name: &str, from: &str, to: &str) {
        let text = self.read(name);
        assert!(text.contains(from), "{name} lacks {from}");
        self.write(name, text.replace(from, to));
    }

    /// `line` is split as a shell would split it.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(BATON);
        command.args(shlex::split(line).unwrap()).current_dir(self.path("")).env_clear().envs(self.env.clone());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        let output = self.command(line).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { code: output.status.code().unwrap(), out, err }
    }

    /// Makes `s.jsonl`, in which `p.toml` has run to its end on these replies.
    pub fn finished(replies: &[&str]) -> Self {
        let sandbox = Self::new(replies);
        sandbox.run("run p.toml --session s.jsonl").exits(0);
        sandbox
    }

    /// Makes these sessions, each held at a rejected h2, on `topic 0`, `topic 1` and so on. Later calls get `Done.`
    pub fn held(sessions: &[&str]) -> Self {
        let sandbox = Self::new(&[]);
        for (number, session) in sessions.iter().enumerate() {
            sandbox.reply(&[THIN, THIN]);
            sandbox.run(&format!("run p.toml --session {session} --input 'topic=topic {number}'")).exits(3);
        }
        sandbox.server.answer_with(|_| Reply::text("Done."));
        sandbox
    }

    /// Holds this pipeline, with a model named. Once the queued replies are used up, the server repeats each prompt.
    pub fn with(pipeline: &str) -> Self {
        let sandbox = Self::new(&[]);
        sandbox.write("p.toml", format!("model = 'openai/test'\n{pipeline}"));
        sandbox.server.answer_with(|request| Reply::text(request.last_message()));
        sandbox
    }

    /// Runs `p.toml` into `s.jsonl`, and gives the report of a run that must also replay.
    #[track_caller]
    pub fn report(&self, flags: &str, code: i32) -> Value {
        let _ = fs::remove_file(self.path("s.jsonl"));
        let report = self.run(&format!("run p.toml --session s.jsonl --json {flags}")).exits(code).json();
        self.replays("s.jsonl");
        report
    }

    #[track_caller]
    pub fn replays(&self, session: &str) {
        self.run(&format!("save {session} replayed.json --force")).exits(0);
        let ran = self.run("test replayed.json").exits(0);
        assert!(!ran.out.contains("stale"), "{}", ran.out);
    }

    pub fn reply(&self, replies: &[&str]) {
        replies.iter().for_each(|text| self.server.queue(Reply::text(text)));
    }

    /// The last message of each request so far.
    pub fn asked(&self) -> Vec<String> {
        self.server.requests().iter().map(|request| request.last_message().to_owned()).collect()
    }

    pub fn models(&self) -> Vec<String> {
        self.server.requests().iter().map(|request| request.body["model"].as_str().unwrap().to_owned()).collect()
    }

    pub fn show(&self, file: &str) -> Value {
        self.run(&format!("show {file} --json")).exits(0).json()
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.out.contains(text), "stdout lacks {text:?}:\n{}", self.out);
        self
    }

    #[track_caller]
    pub fn reports(self, text: &str) -> Self {
        assert!(self.err.contains(text), "stderr lacks {text:?}:\n{}", self.err);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

/// Each handoff of a report as `id from origin verdict decision`.
pub fn story(report: &Value) -> Vec<String> {
    let line = |handoff: &Value| {
        ["id", "from", "origin", "verdict", "decision"].map(|key| handoff[key].as_str().unwrap_or("-")).join(" ")
    };
    report["handoffs"].as_array().unwrap().iter().map(line).collect()
}

/// The agent of each handoff of a report.
pub fn agents(report: &Value) -> String {
    Vec::from_iter(report["handoffs"].as_array().unwrap().iter().map(|handoff| handoff["from"].as_str().unwrap()))
        .join(" ")
}

/// The last handoff of an agent.
#[track_caller]
pub fn of<'a>(report: &'a Value, agent: &str) -> &'a Value {
    report["handoffs"].as_array().unwrap().iter().rfind(|handoff| handoff["from"] == agent).unwrap()
}

/// A check of a handoff as `result: detail`.
#[track_caller]
pub fn check(handoff: &Value, name: &str) -> String {
    let check = handoff["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).unwrap();
    format!("{}: {}", check["result"].as_str().unwrap(), check["detail"].as_str().unwrap_or_default())
}

/// Each as its handoff, its kind and its level.
pub fn findings(report: &Value) -> Vec<String> {
    let words = |finding: &Value| ["handoff", "kind", "level"].map(|key| finding[key].as_str().unwrap()).join(" ");
    report["findings"].as_array().unwrap().iter().map(words).collect()
}
