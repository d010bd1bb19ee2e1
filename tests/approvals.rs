//! Tool calls that wait for a person: on the command line, in the workbench and in the queue.

use serde_json::json;

use crate::support::keys::*;
use crate::support::*;

const GUARDED: &str = "[agents.a]\nprompt = 'Go.'\ntools = ['box/read', { name = 'box/write', approve = true }]";

/// Its model asks to read (c2) and to write (c3), and then repeats the last result.
fn guarded() -> Sandbox {
    let sandbox = Sandbox::with_tools(GUARDED);
    sandbox.calls(&[("read", "{}"), ("write", r#"{"n": 1}"#)]);
    sandbox
}

fn held() -> Sandbox {
    let sandbox = guarded();
    sandbox.run("run p.toml --session s.jsonl").exits(3).reports("baton review approve s.jsonl c3");
    sandbox
}

#[test]
fn a_call_waits_until_it_is_approved() {
    let sandbox = held();
    sandbox.run("resume s.jsonl").exits(3);
    let listed = &sandbox.run("review list --json").json()[0];
    assert_eq!(
        (&listed["id"], &listed["tool"], &listed["arguments"]),
        (&json!("c3"), &json!("box/write"), &json!({"n": 1}))
    );
    sandbox.run("review abort s.jsonl c3").exits(2).reports("review deny");
    sandbox.run("review approve s.jsonl c3 --note fine").exits(0).prints("c3 is approved");
    assert_eq!(sandbox.ran(), ["read {}"]);
    sandbox.run("resume s.jsonl").exits(0).prints(r#"write #2 of {"n":1}"#);
    sandbox.run("show s.jsonl").prints("tester approved on");
    sandbox.run("review approve s.jsonl c3").exits(2).reports("is part of h1");
    sandbox.replays("s.jsonl");
    assert!(!sandbox.read("replayed.json").contains("tester"));
    assert_eq!((sandbox.ran().len(), sandbox.server.requests().len()), (2, 2));
}

#[test]
fn a_person_can_change_its_arguments_give_its_result_or_deny_it() {
    for (decision, output, runs) in [
        ("approve s.jsonl c3 --payload hand.json", r#"write #2 of {"facts":["moon","by hand"]}"#, 2),
        ("approve s.jsonl c3 --result hand.json", BY_HAND, 1),
        ("deny s.jsonl c3 --note 'not now'", "A person did not allow this call: not now", 1),
    ] {
        let sandbox = held();
        sandbox.run(&format!("review {decision}")).exits(0);
        assert_eq!(sandbox.run("resume s.jsonl").exits(0).out.trim_end(), output);
        sandbox.replays("s.jsonl");
        assert_eq!(sandbox.ran().len(), runs);
    }
    let sandbox = guarded();
    sandbox.change("p.toml", "approve = true", "approve = true, when = 'arguments.n < 10'");
    sandbox.run("run p.toml --session s.jsonl").exits(3);
    sandbox.write("many.json", r#"{"n": 500}"#);
    sandbox.run("review approve s.jsonl c3 --payload many.json").exits(2).reports("arguments.n is 500");
    sandbox.write("list.json", "[]");
    sandbox.run("review approve s.jsonl c3 --payload list.json").exits(2).reports("not an object");
    assert_eq!(sandbox.show("s.jsonl")["status"], "needs_review");
}

#[test]
fn the_config_can_demand_approval_whatever_the_pipeline_says() {
    let sandbox = guarded();
    sandbox.serve(json!({"command": stub(), "approve": true}));
    sandbox.run("run p.toml").exits(3).reports("c2 waits");
    assert!(sandbox.ran().is_empty());
}

#[test]
fn recording_again_never_runs_a_call_that_needs_approval() {
    let sandbox = Sandbox::with_tools(GUARDED);
    sandbox.report("", 0);
    let before = sandbox.read("replayed.json");
    sandbox.change("p.toml", "Go.", "Go on.");
    sandbox.calls(&[("write", "{}")]);
    sandbox.run("test replayed.json --record --model openai/test").exits(1).reports("a person must approve box/write");
    assert_eq!((sandbox.ran().len(), sandbox.read("replayed.json")), (0, before));
}

#[test]
fn the_workbench_edits_arguments_then_the_result_and_goes_back_to_a_call() {
    let sandbox = guarded();
    let mut pty = sandbox.open("step p.toml --session s.jsonl");
    pty.sees("READY").press(" ").sees("APPROVE c3").sees("└ c2 read").sees("3 Arguments").sees("e edit arguments");
    pty.press(" ").sees("c3 waits for approval");
    pty.press("e").retype(r#"{"n": 2}"#).press(KEEP).sees("its arguments were edited");
    assert_eq!(sandbox.ran().len(), 1);
    pty.press("a").sees("RESULT c3").sees(r#"write #2 of {"n":2}"#);
    pty.press("e").retype("typed").press(KEEP).sees("typed by hand").press(" ").sees("PASSED h1");
    assert_eq!(sandbox.server.requests()[1].results(), ["read #1 of {}", "typed"]);

    pty.press(" ").sees("FINISHED").press("]").sees("2 Tool result").press("e").retype("other");
    pty.sees("on a new branch").press(KEEP).sees("b2 of 2").press(" ").sees("APPROVE c7");
    pty.press("2e").paste("no need").press(KEEP).sees("RESULT c7").press(" ").sees("PASSED h2").press("q").exits();
    assert_eq!((sandbox.server.requests()[2].results(), sandbox.ran().len()), (vec!["other", "no need"], 2));
}

#[test]
fn the_workbench_denies_a_call_and_cancels_one() {
    let sandbox = guarded();
    sandbox.change("p.toml", "'box/read'", "'box/read', 'box/hang'");
    sandbox.calls(&[("hang", "{}")]);
    let mut pty = sandbox.open("step p.toml");
    pty.sees("READY")
        .press(" ")
        .sees("APPROVE c3")
        .press("x")
        .sees("Deny c3")
        .press("no")
        .press(ENTER)
        .sees("RESULT c3");
    pty.press(" ").sees("a is calling box/hang").press(ESC).sees("may have taken effect: it was cancelled");
    pty.press(" ").sees("APPROVE c6").press("q").exits();
    assert!(sandbox.server.requests()[1].results()[1].ends_with("allow this call: no"));
}

#[test]
fn the_queue_approves_a_call() {
    let sandbox = held();
    let mut pty = sandbox.open("review");
    pty.sees("c3 a calls box/write")
        .sees("n: 1")
        .sees("x deny")
        .press("a")
        .press(ENTER)
        .sees("s.jsonl: c3 is approved");
    pty.press("q").exits().sees("baton resume");
    sandbox.run("resume s.jsonl").exits(0).prints("write #2");
}
