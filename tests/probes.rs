//! `baton probe`, and `S` in the workbench.

use serde_json::json;

use crate::support::*;

const PLAN: &str = r#"{"steps": ["Research tides", "Write"], "questions": ["What causes them?"]}"#;

fn opinions(answers: &[&str]) -> String {
    let item =
        |(n, answer)| (format!("item_{}", n + 1), json!({"reason": format!("reason {}", n + 1), "answer": answer}));
    answers.iter().enumerate().map(item).collect::<serde_json::Value>().to_string()
}

#[test]
fn it_passes_only_with_no_step_redone_and_no_needless_question() {
    let sandbox = Sandbox::finished(&[GOOD, "text"]);
    let before = sandbox.read("s.jsonl");
    for (answers, code, words) in [
        (["no", "no", "no"], 0, "PASS"),
        (["yes", "no", "no"], 1, "✗ Research tides\n  already done: reason 1"),
        (["no", "no", "yes"], 1, "✗ What causes them?\n  already answered: reason 3"),
    ] {
        sandbox.reply(&[PLAN, &opinions(&answers)]);
        sandbox
            .run("probe s.jsonl h1 --judge openai/other")
            .exits(code)
            .prints(words)
            .prints("Model-judged by openai/other");
    }
    let requests = sandbox.server.requests();
    assert!(
        requests[2].text.contains("spin")
            && !requests[2].text.contains("tides")
            && !requests[2].text.contains("Write this up")
    );
    assert!(requests[3].last_message().contains("scout was asked: Look into tides."));
    assert_eq!(sandbox.read("s.jsonl"), before);

    sandbox.run("save s.jsonl f.json").exits(0);
    sandbox.reply(&[PLAN, &opinions(&["yes", "no", "no"])]);
    let report = sandbox.run("probe f.json h1 --json").exits(1).json();
    assert_eq!(
        report["receivers"][0]["steps"][0],
        json!({"text": "Research tides", "already_done": true, "reason": "reason 1"})
    );
    assert_eq!((&report["verdict"], &report["totals"]["calls"]), (&json!("fail"), &json!(2)));
}

#[test]
fn nonsense_never_passes() {
    let sandbox = Sandbox::finished(&[GOOD, "text"]);
    for (replies, why) in [
        (&["Sure"][..], "the fresh receiver gave no usable answer"),
        (&[r#"{"steps": [], "questions": []}"#], "it names no step"),
        (&[PLAN, &opinions(&["no", "no"])], "the judge gave no usable answer, because for item_3"),
    ] {
        sandbox.reply(replies);
        sandbox.run("probe s.jsonl h1").exits(1).reports(why);
    }
    sandbox.run("probe s.jsonl h2").exits(2).reports("h2 goes to no agent");
    sandbox.run("run researcher-writer --session r.jsonl").exits(0);
    sandbox.run("probe r.jsonl h2").exits(2).reports("needs a live model");
}

#[test]
fn the_workbench_shows_one() {
    let sandbox = Sandbox::new(&[GOOD, PLAN, &opinions(&["yes", "no", "no"])]);
    let mut pty = sandbox.open("step p.toml");
    pty.sees("READY").press(" ").sees("PASSED h1").press("S").sees("It would redo 1 completed step");
    pty.press("q").no_longer_sees("It would redo").sees("PASSED h1");
}
