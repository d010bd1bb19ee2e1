//! `diff` and `d`.

use serde_json::json;

use crate::support::keys::*;
use crate::support::*;

/// b1 is h1 (rejected), h2 and h3. b2 edits h2 into h4, and goes on to h5.
fn forked() -> Sandbox {
    let sandbox = Sandbox::finished(&[THIN, GOOD, "The tide turns twice a day.", "The tide turns four times a day."]);
    sandbox.run("fork s.jsonl h2 --payload hand.json").exits(0);
    sandbox.run("resume s.jsonl").exits(0);
    sandbox
}

#[test]
fn two_branches_are_aligned_by_handoff_with_the_first_divergence_on_top() {
    let sandbox = forked();
    let expected = "\
- b1
+ b2 (edit of h2)
First divergence: h2 → h4 scout, payload facts.1

h2 → h4 scout
  payload facts.1
    - \"spin\"
    + \"by hand\"

h3 → h5 scribe
  payload text
    ~ The tide turns [-twice-]{+four times+} a day.
  prompt user
    ~ Write this up:
      moon, [-spin-]{+by hand+}
";
    for ids in ["", "b2", "b1 b2"] {
        assert_eq!(sandbox.run(&format!("diff s.jsonl {ids}")).exits(0).out, expected);
    }
    let report = sandbox.run("diff s.jsonl --json --exit-code").exits(1).json();
    assert_eq!(
        report["handoffs"][0]["changes"],
        json!([{"part": "payload", "field": "facts.1", "before": "spin", "after": "by hand"}])
    );
}

#[test]
fn an_edit_or_a_retry_is_shown_against_what_it_replaces() {
    let sandbox = forked();
    sandbox.run("diff s.jsonl h4").exits(0).prints("- h2 (retry of h1)\n+ h4 (edit of h2)").prints("+ \"by hand\"");
    sandbox
        .run("diff s.jsonl h2")
        .prints("prompt retry\n    + That reply has")
        .prints("check enough facts: fail → pass");
    sandbox.run("diff s.jsonl h3 h5").prints("[-twice-]");
}

#[test]
fn two_files_differ_by_what_they_say_and_never_by_ids() {
    let sandbox = forked();
    sandbox.run("save s.jsonl f.json").exits(0);
    sandbox.run("diff f.json s.jsonl --exit-code").exits(0).prints("No difference.");
    sandbox.run("diff f.json s.jsonl:b1").prints("+ s.jsonl b1").prints("[-four times-]{+twice+}");

    sandbox.reply(&[GOOD]);
    sandbox.run("run p.toml --session other.jsonl --input topic='tides \x1b[2J' --break scribe").exits(3);
    let ran = sandbox.run("diff s.jsonl:b1 other.jsonl").prints("First divergence: the input topic").prints("␛[2J");
    ran.prints("h2 → h1 scout").prints("attempts: 2 → 1").prints("h3 scribe\n  only in s.jsonl b1");
}

#[test]
fn what_cannot_be_compared_says_what_can() {
    let sandbox = forked();
    for (arguments, why) in [
        ("s.jsonl h1", "h1 replaces no handoff"),
        ("s.jsonl b1", "not forked"),
        ("s.jsonl b1 h4", "two handoffs, or two branches"),
        ("s.jsonl b1 b7", "no branch b7"),
        ("s.jsonl gone.jsonl", "no such file"),
        ("s.jsonl s.jsonl h1", "two sides"),
        ("s.jsonl p.toml", "not a Baton"),
    ] {
        sandbox.run(&format!("diff {arguments}")).exits(2).reports(why);
    }
}

#[test]
fn d_goes_through_every_diff_of_the_selected_handoff_and_writes_nothing() {
    let sandbox = forked();
    sandbox.run("save s.jsonl f.json --branch b1").exits(0);
    let log = sandbox.read("s.jsonl");
    let mut pty = sandbox.open("open s.jsonl");
    pty.sees("d diff").press("[d").sees("Diff 1 of 3").sees("- h2 (retry of h1)");
    pty.press("]").sees("enough facts: fail → pass").press("]").sees("[-twice-]{+four times+}");
    pty.press("dDf.json").press(ENTER).sees("- f.json").press("qq").exits();
    assert_eq!(sandbox.read("s.jsonl"), log);
}
