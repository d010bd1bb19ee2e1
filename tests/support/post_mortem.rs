//! A five-agent pipeline whose payloads are pages of Markdown, with scripted replies.

use serde_json::{Value, json};

use super::{BATON, Pty, Reply, Sandbox};

pub const BODY: &str = include_str!("../cases/post-mortem/body.md");

pub fn draft() -> Value {
    let actions = Vec::from_iter((0..14).map(|n| format!("Action {n} of the plan")));
    json!({
        "title": "Checkout outage", "severity": "major", "minutes": 47, "body": BODY, "actions": actions,
        "evidence": "{\"query\": \"SELECT *\\nFROM pool\",  \"waited\": 1.90}",
        "chart": format!("data:image/png;base64,{}", "iVBORw0KGgoAAAAN".repeat(1000)),
    })
}

impl Sandbox {
    /// The summary that it gives lacks a section.
    pub fn post_mortem(draft: Value) -> Self {
        let sandbox = Self::new(&[]);
        sandbox.write("p.toml", include_str!("../cases/post-mortem/pipeline.toml"));
        sandbox.server.answer_with(move |request| {
            Reply::text(&match request.body["messages"].to_string() {
                asked if asked.contains("You write blameless") => draft.to_string(),
                asked if asked.contains("Check each claim") => "The **root cause** is wrong.".into(),
                asked if asked.contains("Sum up these") => "Sure.\n\n## Findings\nThe cause is misstated.".into(),
                asked if asked.contains("Write the final note") => "Publish it once it is corrected.".into(),
                _ => "The tone is fine.".into(),
            })
        });
        sandbox
    }

    /// The workbench at the draft, in a terminal of 100×30.
    pub fn drafted(&self) -> Pty {
        let mut pty = self.spawn(BATON, "step p.toml --session s.jsonl", 100, 30);
        pty.sees("READY").press(" ").sees("h1 drafter");
        pty
    }

    pub fn payload(&self, index: usize) -> Value {
        self.show("s.jsonl")["handoffs"][index]["payload"].clone()
    }
}
