//! The ping-pong job: two agents pass a validated payload back and forth, and each handoff is synced to disk.

use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::model::{chunk, respond, serve};
use crate::timing::baton;

/// 1 KB of text that differs with `n`, so that no loop rule ends the run.
pub fn flat(n: u64) -> Value {
    let words = (0..60).map(|word| format!("{:016x}", (n * 60 + word).wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    json!({"note": Vec::from_iter(words).join(" "), "n": n})
}

/// 4 KB, four levels deep.
pub fn nested(n: u64) -> Value {
    let task = |id: u64| json!({"id": id, "title": format!("Task {id} of round {n}"), "owner": {"name": "pong", "tags": ["draft", "checked"]}, "scores": [0.25, id, n]});
    json!({"note": format!("Round {n}"), "n": n, "plan": {"tasks": Vec::from_iter((0..33).map(task))}})
}

/// Answers a payload whose `n` is 4 with `payload(5)`, streamed. Gives the base URL.
pub fn model<T: ToString>(payload: impl Fn(u64) -> T + Send + Sync + 'static) -> String {
    let port = serve(move |request, stream| {
        let request: Value = serde_json::from_slice(request)?;
        let last = request["messages"].as_array().and_then(|messages| messages.last()?["content"].as_str());
        let received: Value = serde_json::from_str(last.unwrap())?;
        let text = payload(received["n"].as_u64().unwrap() + 1).to_string();
        let said = chunk(json!({"role": "assistant", "content": text}), None);
        respond(stream, &(said + &chunk(json!({}), Some("stop")) + "data: [DONE]\n\n"))
    });
    format!("http://127.0.0.1:{port}/v1")
}

/// Changes to the pipeline. Its schema is that of the peers, which has no room for other fields.
pub const ANY_FIELDS: (&str, &str) = ("Properties = false", "Properties = true");
/// A prompt that is more than the payload, and so is stored in full.
pub const REWORDED: (&str, &str) = ("prompt = \"", "prompt = \" ");

/// Writes `log` in `home`.
pub fn on_baton(home: &Path, base_url: &str, handoffs: u32, changes: &[(&str, &str)]) -> Command {
    let pipeline = include_str!("pingpong.toml").to_owned();
    let pipeline = changes.iter().fold(pipeline, |text, (from, to)| text.replace(from, to));
    std::fs::write(home.join("pingpong.toml"), pipeline).unwrap();
    let mut command = baton(home, base_url);
    command.args(["run", "pingpong.toml", "--session", "log", "--input", &format!("handoffs={handoffs}")]);
    command.stdout(Stdio::null()).stderr(Stdio::null());
    command
}
