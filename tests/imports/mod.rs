//! Runs that other tools have recorded. The files directly in `cases/imports/` all hold one run, with scripted replies.

mod damage;
mod exporting;
mod fixing;
mod formats;
#[cfg(unix)]
mod listening;
mod many_runs;
#[cfg(unix)]
mod on_screen;

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::*;

const THE_RUN: [&str; 3] = ["clerk <-", "clerk <- h1", "writer <- h2"];
const TRACE_ID: &str = "4be14be14be14be14be14be14be14be1";

/// With a copy of every sample. Also gives the names of those that hold the one run.
fn with_samples() -> (Sandbox, Vec<String>) {
    let (sandbox, root) = (Sandbox::new(&[]), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/imports"));
    let (mut open, mut names) = (vec![root.clone()], Vec::new());
    while let Some(path) = open.pop() {
        let name = path.strip_prefix(&root).unwrap().to_str().unwrap();
        if path.is_dir() {
            open.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        } else {
            sandbox.write(name, fs::read(&path).unwrap());
            names.extend((path.parent() == Some(&root)).then(|| name.to_owned()));
        }
    }
    names.sort();
    assert!(names.len() >= 19);
    (sandbox, names)
}

/// Each handoff as its agent and its inputs.
fn graph(report: &Value) -> Vec<String> {
    let line = |handoff: &Value| {
        let inputs = handoff["inputs"].as_array().unwrap().iter().map(|id| format!(" {}", id.as_str().unwrap()));
        format!("{} <-{}", handoff["from"].as_str().unwrap(), String::from_iter(inputs))
    };
    report["handoffs"].as_array().unwrap().iter().map(line).collect()
}

/// The sample by the GenAI conventions as another trace, so many hundred seconds later.
fn later_trace(sandbox: &Sandbox, number: usize) -> String {
    let text = sandbox.read("genai.jsonl").replace(TRACE_ID, &format!("{number}a").repeat(16));
    text.replace("\"17900000", &format!("\"1790000{number}"))
}
