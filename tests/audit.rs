//! `baton log`.

use serde_json::{Value, json};

use crate::support::*;

fn log(sandbox: &Sandbox, file: &str) -> Vec<Value> {
    let ran = sandbox.run(&format!("log {file}")).exits(0);
    ran.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn told(lines: &[Value]) -> Vec<String> {
    let keys = ["id", "branch", "parent", "sender", "verdict", "decision", "decided_by"];
    lines.iter().map(|line| keys.map(|key| line[key].as_str().unwrap_or("-")).join(" ")).collect()
}

#[test]
fn each_handoff_on_every_branch_has_a_line() {
    let sandbox = Sandbox::new(&[THIN, THIN, "text", GOOD, "more"]);
    sandbox.configure("[prices]\n'openai/test' = { input = 1000, output = 2000 }");
    sandbox.run("run p.toml --session s.jsonl").exits(3);
    sandbox.run("review approve s.jsonl h2 --payload hand.json --note mended").exits(0);
    sandbox.run("resume s.jsonl").exits(0);
    sandbox.change("p.toml", "Look into", "Study");
    sandbox.run("fork s.jsonl h3 --reload").exits(0);
    sandbox.run("resume s.jsonl --break scout").exits(3);
    let lines = log(&sandbox, "s.jsonl");
    let expected = [
        "h1 b1 - scout fail retried baton",
        "h2 b1 h1 scout fail edited tester",
        "h3 b1 h2 scout pass approved tester",
        "h4 b1 h3 scribe pass forwarded baton",
        "h5 b2 h3 scout pass - -",
    ];
    assert_eq!(told(&lines), expected);
    let figures = |line: &Value| {
        json!([line["receiver"], line["prompt_version"], line["input_tokens"], line["output_tokens"], line["cost_usd"]])
    };
    assert_eq!(
        [figures(&lines[2]), figures(&lines[4])],
        [json!([["scribe"], 1, 0, 0, 0.0]), json!([["scribe"], 2, 20, 5, 0.03])]
    );
    assert_eq!(lines[4]["checksum"], of(&sandbox.show("s.jsonl"), "scout")["checksum"]);
    assert_eq!([&lines[2]["decisions"][0]["note"], &lines[2]["decisions"][1]["branch"]], ["mended", "b2"]);
    assert!(lines.iter().all(|line| line["time"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok()));
}

#[test]
fn so_has_each_tool_call() {
    let sandbox = Sandbox::with_tools("[agents.a]\ntools = ['box/read', { name = 'box/write', approve = true }]");
    sandbox.calls(&[("read", "{}"), ("die", "{}"), ("write", "{}")]);
    sandbox.run("run p.toml --session s.jsonl").exits(3);
    assert_eq!(told(&log(&sandbox, "s.jsonl"))[2], "c4 b1 - a - held baton");
    sandbox.run("review deny s.jsonl c4").exits(0);
    sandbox.run("resume s.jsonl").exits(0);
    let expected = ["c2 b1 - a ok ran baton", "c3 b1 - a violation not run baton", "c4 b1 - a denied not run tester"];
    assert_eq!(told(&log(&sandbox, "s.jsonl"))[..3], expected);
    sandbox.replays("s.jsonl");
    let frozen = log(&sandbox, "replayed.json");
    assert_eq!((frozen.len(), &frozen[0]["time"], &frozen[0]["receiver"]), (4, &Value::Null, &json!(["box/read"])));
}
