//! Importing 100 MB of OTLP JSON, against `jq empty`, which only parses it.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::timing::{baton, folder, ms, peak_memory, quantile, time_of};

const SIZE: usize = 100_000_000;
const ROUNDS: usize = 5;
const PROSE: &str = include_str!("../tests/cases/post-mortem/body.md");

fn text(seed: usize, words: usize) -> String {
    let all = Vec::from_iter(PROSE.split_whitespace());
    let picked = (0..words).map(|index| all[(seed * 7919 + index * index * 31 + index * seed) % all.len()]);
    format!("Item {seed}: {}", Vec::from_iter(picked).join(" "))
}

fn span(trace: usize, id: usize, parent: Option<usize>, name: &str, attributes: Vec<(String, Value)>) -> Value {
    let pair = |(key, value): (String, Value)| match value {
        Value::Number(count) => json!({"key": key, "value": {"intValue": count.to_string()}}),
        Value::String(text) => json!({"key": key, "value": {"stringValue": text}}),
        other => json!({"key": key, "value": {"stringValue": other.to_string()}}),
    };
    let start = 1_790_000_000_000_000_000 + (trace * 3600 + id) * 1_000_000_000;
    json!({
        "traceId": format!("{:032x}", trace + 1), "spanId": format!("{:016x}", id + 1), "name": name,
        "parentSpanId": parent.map(|it| format!("{:016x}", it + 1)).unwrap_or_default(), "status": {},
        "startTimeUnixNano": start.to_string(), "endTimeUnixNano": (start + 900_000_000).to_string(),
        "attributes": Value::from_iter(attributes.into_iter().map(pair)),
    })
}

type Dialect = fn(&[(&str, String)], &str) -> Vec<(String, Value)>;

fn genai(history: &[(&str, String)], reply: &str) -> Vec<(String, Value)> {
    let message = |role: &str, text: &str| json!({"role": role, "parts": [{"type": "text", "content": text}]});
    let attributes = json!({
        "gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4.1-mini", "gen_ai.usage.output_tokens": 300,
        "gen_ai.input.messages": Value::from_iter(history.iter().map(|(role, text)| message(role, text))),
        "gen_ai.output.messages": [message("assistant", reply)],
    });
    attributes.as_object().unwrap().clone().into_iter().collect()
}

fn openinference(history: &[(&str, String)], reply: &str) -> Vec<(String, Value)> {
    let flat = |list: &str, index: usize, role: &str, text: &str| {
        [("role", role), ("content", text)]
            .map(|(key, it)| (format!("llm.{list}_messages.{index}.message.{key}"), json!(it)))
    };
    let sent = json!({"messages": Value::from_iter(history.iter().map(|(role, text)| json!({"role": role, "content": text})))});
    let own =
        [("openinference.span.kind", json!("LLM")), ("llm.model_name", json!("gpt-4.1-mini")), ("input.value", sent)];
    let input = history.iter().enumerate().flat_map(|(index, (role, text))| flat("input", index, role, text));
    own.map(|(key, it)| (key.to_owned(), it))
        .into_iter()
        .chain(input)
        .chain(flat("output", 0, "assistant", reply))
        .collect()
}

/// Runs of so many calls, each with 2 KB more than the last, until there are enough. Gives the spans of each.
fn runs(calls: usize, dialect: Dialect) -> Vec<Vec<String>> {
    let (mut runs, mut size) = (Vec::new(), 0);
    while size < SIZE {
        let (trace, agent) = (runs.len(), vec![("gen_ai.agent.name".to_owned(), json!("analyst"))]);
        let mut spans = vec![span(trace, 0, None, "invoke_agent analyst", agent).to_string()];
        let mut history = vec![("system", text(0, 300))];
        for id in 1..=calls {
            history.push(("user", text(trace * 1000 + 2 * id, 170)));
            let reply = text(trace * 1000 + 2 * id + 1, 170);
            size += spans.push_mut(span(trace, id, Some(0), "chat", dialect(&history, &reply)).to_string()).len();
            history.push(("assistant", reply));
            if size >= SIZE {
                break;
            }
        }
        runs.push(spans);
    }
    runs
}

fn request(spans: &[String]) -> String {
    format!("{{\"resourceSpans\":[{{\"scopeSpans\":[{{\"spans\":[{}]}}]}}]}}\n", spans.join(","))
}

fn compare(home: &Path, shape: &str, content: String, command: &str) {
    let megabytes = content.len() as f64 / 1e6;
    fs::write(home.join("trace.json"), content).unwrap();
    let ours = || {
        let _ = fs::remove_file(home.join("s.jsonl"));
        let mut ours = baton(home, "http://127.0.0.1:9/v1");
        ours.args(command.split(' ')).stdout(Stdio::null()).stderr(Stdio::null());
        ours
    };
    let round = |_| (time_of(&mut ours()), time_of(Command::new("jq").args(["empty", "trace.json"]).current_dir(home)));
    let (own, jq): (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).unzip();
    let (own, jq, memory) = (ms(quantile(&own, 0.5)), ms(quantile(&jq, 0.5)), peak_memory(&mut ours()) * 1.048_576);
    println!(
        "{shape}, {megabytes:.0} MB: {own:.0} ms, {:.2}× jq's {jq:.0} ms (target: at most 1). Memory {:.2}× its size (target: under 2)",
        own / jq,
        memory / megabytes
    );
}

pub fn measure() {
    let (home, import) = (folder(), "import trace.json --run 1 --session s.jsonl");
    for (name, dialect) in [("GenAI", genai as Dialect), ("OpenInference", openinference)] {
        let long = runs(usize::MAX, dialect).concat();
        compare(
            home.path(),
            &format!("{name}, one request with one run of {} calls", long.len() - 1),
            request(&long),
            import,
        );
        let many = runs(10, dialect);
        let lines = || String::from_iter(many.iter().map(|spans| request(spans)));
        compare(home.path(), &format!("{name}, one of {} runs, a line each", many.len()), lines(), import);
        compare(home.path(), "  listing those with their findings", lines(), "show trace.json");
    }
}
