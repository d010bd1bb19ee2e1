//! `--break` and `b`.

use serde_json::json;

use crate::support::keys::*;
use crate::support::*;

const RISKY: &str = r#"{"facts": ["moon", "spin"], "n": 9}"#;

#[test]
fn each_kind_pauses_at_an_undecided_handoff_and_resume_goes_past_it() {
    for (spec, at) in [
        ("scout", "h1"),
        ("from:scout", "h1"),
        ("fail", "h1"),
        ("scribe", "h2"),
        ("to:scribe", "h2"),
        ("warn", "h2"),
        ("payload.n > 5", "h2"),
        ("checks.small == 'warn' and verdict == 'warn'", "h2"),
        ("from:scribe", "h3"),
        ("payload.text != 'Later.'", "h3"),
    ] {
        let sandbox = Sandbox::new(&[THIN, RISKY, "Done."]);
        sandbox.change(
            "p.toml",
            "checks = [",
            "checks = [{ name = 'small', test = 'payload.n | default(0) < 5', level = 'warn' }, ",
        );
        let report = sandbox.run(&format!("run p.toml --session s.jsonl --json --break \"{spec}\"")).exits(3).json();
        let last = report["handoffs"].as_array().unwrap().last().unwrap();
        assert_eq!(
            [&report["status"], &last["id"], &last["decision"]],
            [&json!("paused"), &json!(at), &json!(null)],
            "{spec}"
        );
        assert_eq!(report["breakpoint"], json!({"handoff": at, "on": spec, "error": null}));
        assert_eq!(format!("h{}", sandbox.asked().len()), at);
        sandbox.run("resume s.jsonl").exits(0).prints("Done.");
    }
}

#[test]
fn the_same_breakpoint_on_resume_pauses_at_the_next_place() {
    let sandbox = Sandbox::new(&[GOOD, "Done."]);
    sandbox.run("run p.toml --session s.jsonl --break scribe").exits(3).reports("Paused at h1");
    sandbox.run("resume s.jsonl --break scribe").exits(3).reports("Paused at h2");
    sandbox.run("resume s.jsonl --break scribe").exits(0);
}

#[test]
fn one_that_could_never_fire_is_refused_before_any_call() {
    let sandbox = Sandbox::new(&[]);
    for (spec, why) in [
        ("scrib", "Did you mean `scribe`?"),
        ("to:scout", "no agent sends to scout"),
        ("to:nobody", "no agent `nobody`"),
        ("payload.fact == 1", "Did you mean `facts`?"),
        ("n > 5", "Did you mean `payload.n`?"),
        ("payload.n = 5", "not valid Jinja"),
        ("checks.shema == 'fail'", "Did you mean `schema`?"),
        ("", "unknown breakpoint"),
    ] {
        sandbox.run(&format!("run p.toml --session s.jsonl --break \"{spec}\"")).exits(2).reports(why);
    }
    assert!(sandbox.asked().is_empty() && !sandbox.path("s.jsonl").exists());
}

#[test]
fn an_expression_that_cannot_be_worked_out_pauses_and_says_so() {
    Sandbox::new(&[RISKY]).run("run p.toml --break 'payload.facts - 1'").exits(3).reports("cannot be worked out");
}

#[test]
fn b_sets_and_clears_them_in_the_workbench() {
    let sandbox = Sandbox::new(&[THIN, RISKY, "Done."]);
    let mut pty = sandbox.open("step p.toml --break from:scribe");
    pty.sees("scribe ◆").press("b").sees("◆ from:scribe").press(ENTER).sees("`scout` is set").sees("scout ◆");
    pty.press("c").sees("BREAK h1").press("b\r").sees("`scout` is cleared");
    pty.press("bpayload.m > 5\r").sees("has no field `m`").press(CLEAR).press("payload.n > 5\r").sees("is set");
    pty.press("c").sees("BREAK h2").sees("by the breakpoint `payload.n > 5`");
    pty.press("c").sees("BREAK h3").press("c").sees("FINISHED").press("q").exits();
}
