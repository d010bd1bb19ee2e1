//! `fork`, and moving between branches.

use serde_json::json;

use crate::support::keys::*;
use crate::support::*;

#[test]
fn an_edited_fork_calls_only_what_follows_it_and_leaves_the_first_branch_whole() {
    let sandbox = Sandbox::finished(&[GOOD, "First.", "Second."]);
    let (log, first) = (sandbox.read("s.jsonl"), sandbox.show("s.jsonl"));
    sandbox
        .run("fork s.jsonl h1 --payload hand.json")
        .exits(0)
        .prints("b2 starts with your edit")
        .reports("baton resume");
    assert_eq!(sandbox.asked().len(), 2);
    let report = sandbox.run("resume s.jsonl --json").exits(0).json();
    assert_eq!(
        story(&report),
        ["h1 scout call pass edited", "h3 scout edit pass forwarded", "h4 scribe call pass forwarded"]
    );
    assert_eq!(sandbox.asked()[2..], ["Write this up:\nmoon, by hand"]);
    assert_eq!(
        report["branches"][1],
        json!({"id": "b2", "parent": "b1", "at": "h1", "status": "finished", "pipeline_version": 1, "model": null, "handoffs": ["h1", "h3", "h4"]})
    );
    assert!(sandbox.read("s.jsonl").starts_with(&log));
    assert_eq!(sandbox.run("show s.jsonl --branch b1 --json").json()["handoffs"], first["handoffs"]);
    sandbox.run("show s.jsonl").prints("○ b1  finished\n  ● b2  edit of h1, finished");
    sandbox.run("resume s.jsonl --branch b1").exits(0).prints("First.");
    assert_eq!(sandbox.asked().len(), 3);
}

#[test]
fn a_rerun_asks_afresh_with_all_its_retries_and_a_retry_says_what_was_wrong() {
    let sandbox = Sandbox::finished(&[THIN, GOOD, "First.", THIN, GOOD, "Second.", GOOD]);
    sandbox.run("fork s.jsonl h2 --note 'once more'").exits(0).prints("scout will be asked again");
    let report = sandbox.run("resume s.jsonl --json").exits(0).json();
    let requests = sandbox.server.requests();
    assert_eq!(requests[3].text, requests[0].text);
    assert_eq!(story(&report)[2..4], ["h4 scout retry fail retried", "h5 scout retry pass forwarded"]);
    assert_eq!(
        ["replaces", "rerun", "attempt"].map(|key| &report["handoffs"][2][key]),
        [&json!("h2"), &json!(true), &json!(1)]
    );

    sandbox.run("fork s.jsonl h1 --retry --note 'name the Sun'").exits(0);
    sandbox.run("resume s.jsonl --break scout").exits(3);
    assert!(sandbox.asked()[6].contains("enough facts") && sandbox.asked()[6].contains("name the Sun"));
}

#[test]
fn another_model_answers_on_the_new_branch_only() {
    let sandbox = Sandbox::new(&[GOOD, GOOD, "Cheap.", "Dear."]);
    sandbox.run("run p.toml --session s.jsonl --break scribe").exits(3);
    sandbox.run("fork s.jsonl h1 --model ollama/small").exits(0).prints("ollama/small");
    sandbox.run("resume s.jsonl").exits(0).prints("Cheap.");
    sandbox.run("resume s.jsonl --branch b1").exits(0).prints("Dear.");
    assert_eq!(sandbox.models(), ["test", "small", "small", "test"]);
}

#[test]
fn a_handoff_of_another_branch_is_forked_with_its_own_past() {
    let sandbox = Sandbox::finished(&[GOOD, "First.", "Third."]);
    sandbox.run("fork s.jsonl h1 --payload hand.json").exits(0);
    sandbox.run("fork s.jsonl h2").exits(0);
    let report = sandbox.run("resume s.jsonl --json").exits(0).json();
    assert_eq!(
        (&report["branches"][2]["parent"], sandbox.asked()[2].as_str()),
        (&json!("b1"), "Write this up:\nmoon, spin")
    );
}

#[test]
fn a_fork_is_no_way_past_a_check_or_a_review() {
    let sandbox = Sandbox::finished(&[GOOD, "First."]);
    sandbox.write("thin.json", THIN);
    sandbox.run("fork s.jsonl h1 --payload thin.json").exits(0).prints("✗ enough facts");
    sandbox.run("resume s.jsonl").exits(3);
    sandbox
        .open("open s.jsonl")
        .sees("HELD h3")
        .press("e")
        .retype(GOOD)
        .press(KEEP)
        .sees("PASSED h4")
        .press("mask legal\r")
        .sees("REVIEW h4")
        .press("e")
        .retype(BY_HAND)
        .press(KEEP)
        .sees("REVIEW h5")
        .press("q")
        .exits();
    for id in ["h5", "h6"] {
        sandbox.run(&format!("fork s.jsonl {id} --payload hand.json")).exits(0);
        sandbox.run("resume s.jsonl").exits(3).reports("held for review");
    }
    assert_eq!(sandbox.asked().len(), 2);
    sandbox.run("fork s.jsonl h1").exits(0).reports("h7 still waits for review on b4");
    sandbox.run("review approve s.jsonl h7").exits(2).reports("It waits on b4");
}

#[test]
fn a_refused_fork_writes_nothing() {
    let sandbox = Sandbox::finished(&[GOOD, "First.", "Second."]);
    sandbox.run("run p.toml --session from.jsonl --from scribe --payload hand.json").exits(0);
    let logs = || ["s.jsonl", "from.jsonl"].map(|name| sandbox.read(name));
    let before = logs();
    sandbox.write("bad.json", "{\"facts\": [1,]}");
    sandbox.change("p.toml", "input.topic", "input.subject");
    for (line, why) in [
        ("s.jsonl h9", "no handoff h9"),
        ("s.jsonl h1 --payload bad.json", "trailing comma"),
        ("s.jsonl h1 --model nowhere/x", "nowhere"),
        ("s.jsonl h1 --reload", "input.subject"),
        ("from.jsonl h1", "no call to run again"),
    ] {
        sandbox.run(&format!("fork {line}")).exits(2).reports(why);
    }
    sandbox.run("resume s.jsonl --branch b2").exits(2).reports("Choose from: b1");
    assert_eq!(logs(), before);
}

#[test]
fn forking_a_fixture_starts_a_session_and_calls_no_model_until_one_is_named() {
    let sandbox = Sandbox::finished(&[GOOD, "First.", "Live."]);
    sandbox.run("save s.jsonl f.json").exits(0);
    let stored = sandbox.read("f.json");
    sandbox.run("fork f.json h1 --payload hand.json").exits(0).reports("replies are recorded");
    let session = sandbox.run("fork f.json h2 --model openai/m --json").exits(0).json()["file"].clone();
    sandbox.run(&format!("resume {session}")).exits(0).prints("Live.");
    assert_eq!(sandbox.read("f.json"), stored);
}

#[test]
fn the_tree_shows_every_branch_and_switches_by_key_or_click() {
    let sandbox = Sandbox::finished(&[GOOD, "First.", "Second."]);
    sandbox.run("fork s.jsonl h1 --payload hand.json").exits(0);
    let mut pty = sandbox.open("open s.jsonl");
    pty.sees("○ b1").sees("└● b2 edit of h1").press("gkk").sees("Enter switch to b1");
    pty.press("e").sees("b1 is a branch").press(ENTER).sees("● b1").sees("First.");
    pty.press("R")
        .sees("Re-run h2")
        .press("ollama/small\r")
        .sees("● b3 re-run of h2")
        .sees("PASSED h4")
        .sees("Second.");
    pty.mouse(0, "b2 edit of h1").sees("● b2").sees("PASSED h3").press("q").exits();
    assert_eq!(sandbox.models(), ["test", "test", "small"]);
}
