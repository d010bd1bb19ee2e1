//! The main screens, whole, in a small and a large terminal. After a change that is meant, run these with
//! `INSTA_UPDATE=always`, and read the diff of `snapshots/`.

use serde_json::json;

use crate::support::keys::*;
use crate::support::*;

#[track_caller]
fn assert_screen(name: &str, pty: &mut Pty) {
    for (cols, rows) in [(80, 24), (160, 45)] {
        let screen = Vec::from_iter(pty.repainted(cols, rows).lines().map(steady)).join("\n");
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(format!("{name}-{cols}x{rows}"), screen);
        });
    }
}

/// A line with a time or a port has `#` for each number, and no padding, since their widths vary.
fn steady(line: &str) -> String {
    if ![" ms", " s ", "127.0.0.1"].iter().any(|varies| line.contains(varies)) {
        return line.to_owned();
    }
    let mut signs: Vec<char> = line.chars().map(|c| if c.is_ascii_digit() { '#' } else { c }).collect();
    signs.dedup_by(|next, last| next == last && "# ─━".contains(*next));
    String::from_iter(signs).replace("#.# s", "# ms")
}

#[test]
fn the_start_screen() {
    assert_screen("start", Sandbox::new(&[]).open("").sees("researcher-writer"));
}

#[test]
fn a_rejected_handoff_its_editor_and_the_diff_of_the_edit() {
    let sandbox = Sandbox::new(&[]);
    let mut pty = sandbox.open("step researcher-writer");
    assert_screen("rejected", pty.sees("READY").press(" ").sees("REJECTED h1"));
    assert_screen(
        "editor",
        pty.press("e").press(TAB).press("Write the explainer now").sees("explainer now").sees("1 warning"),
    );
    assert_screen("diff", pty.press(KEEP).sees("h2 researcher").press("d").sees("+ "));
}

#[test]
fn a_fan_out() {
    let sandbox = Sandbox::new(&[]);
    let mut pty = sandbox.open("step supervisor");
    assert_screen(
        "fan-out",
        pty.sees("READY").press(" ").sees("PASSED h1").press(" ").sees("h3 calculator").sees("h2 passes"),
    );
}

#[test]
fn the_overview_of_a_fan_out() {
    let sandbox = Sandbox::new(&[]);
    sandbox.run("run supervisor --session s.jsonl").exits(0);
    sandbox.run("save s.jsonl f.json").exits(0);
    assert_screen("overview", sandbox.open("open f.json").sees("FINISHED").press("O").sees("Overview"));
}

#[test]
fn a_held_call_of_an_app() {
    let sandbox = Sandbox::new(&[]);
    sandbox.calls(&[("transfer_to_billing", r#"{"why": "a double charge"}"#)]);
    let mut pty = sandbox.open("proxy --session s.jsonl");
    let messages =
        json!([{"role": "system", "content": "You are Triage."}, {"role": "user", "content": "I was charged twice"}]);
    let tools = json!([{"type": "function", "function": {"name": "transfer_to_billing"}}]);
    let _held = sandbox.client().post("chat/completions", &json!({"model": "m", "messages": messages, "tools": tools}));
    assert_screen("held-call", pty.sees("PASSED h1"));
}

#[test]
fn the_review_queue() {
    let sandbox = Sandbox::new(&[THIN, THIN]);
    sandbox.run("run p.toml --session held.jsonl").exits(3);
    assert_screen("queue", sandbox.open("review held.jsonl").sees("Waiting · 1"));
}
