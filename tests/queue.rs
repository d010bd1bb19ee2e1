//! `review` with no command.

use crate::support::keys::*;
use crate::support::*;

/// `held.jsonl` has waited longest, at a rejected h2. `marked.jsonl` waits at h1, with a note.
fn waiting() -> Sandbox {
    let sandbox = Sandbox::new(&[THIN, THIN, GOOD, "Done."]);
    sandbox.run("run p.toml --session held.jsonl").exits(3);
    sandbox
        .open("step p.toml --session marked.jsonl")
        .sees("READY")
        .press(" ")
        .sees("PASSED h1")
        .press("mask legal\r")
        .sees("REVIEW h1")
        .press("q")
        .exits();
    sandbox
}

#[test]
fn the_queue_shows_what_waits_and_records_who_decided_when_and_why() {
    let sandbox = waiting();
    let mut pty = sandbox.spawn(BATON, "review", 80, 24);
    pty.sees("Waiting · 2").sees("✗ enough facts").sees("facts: moon").sees("input topic: tides");
    pty.press("a").sees("h2 is rejected").press("xtoo thin\r").sees("Waiting · 1");
    pty.sees("tester asked for a review on 20")
        .sees("- spin")
        .press("alegal agrees\r")
        .sees("Waiting · 0")
        .press("q")
        .exits();
    assert!(pty.screen().contents().contains("To go on: baton resume"));
    sandbox.run("show held.jsonl").prints("tester aborted on 20").prints("UTC: too thin");
    sandbox.run("show marked.jsonl").prints("tester approved on 20").prints("UTC: legal agrees");
    assert_eq!(sandbox.asked().len(), 3);
    sandbox.run("save marked.jsonl f.json").exits(0);
    assert!(!sandbox.read("f.json").contains("\"at\""));
}

#[test]
fn it_holds_no_lock_and_looks_again_before_it_decides() {
    let sandbox = waiting();
    let mut pty = sandbox.open("review");
    pty.sees("Waiting · 2").press("Fone will do").sees("one will do");
    sandbox.run("review approve held.jsonl h2 --payload hand.json").exits(0);
    let log = sandbox.read("held.jsonl");
    pty.press(ENTER)
        .sees("Nothing was decided, because h2 was edited meanwhile")
        .sees("Waiting · 1")
        .no_longer_sees("one will do");
    assert_eq!(sandbox.read("held.jsonl"), log);

    let mut other = sandbox.open("open marked.jsonl");
    other.sees("REVIEW h1");
    pty.press("afine by me\r").sees("is in use by").sees("fine by me");
    other.press("q").exits();
    pty.press(ENTER).sees("Waiting · 0").press("q").exits();
    sandbox.run("show marked.jsonl").prints("fine by me");
}

#[test]
fn enter_opens_the_run_and_quitting_that_comes_back() {
    let sandbox = waiting();
    let mut pty = sandbox.open("review");
    pty.sees("Waiting · 2").press(ENTER).sees("HELD h2").press("e").retype(BY_HAND).press(KEEP).sees("PASSED h3");
    pty.press("c")
        .sees("FINISHED")
        .press("q")
        .sees("Waiting · 1")
        .resize(1, 1)
        .resize(60, 12)
        .sees("ask legal")
        .press("q")
        .exits();
}

#[test]
fn in_a_script_it_is_still_the_list() {
    waiting().run("review").exits(0).prints("note: ask legal");
}
