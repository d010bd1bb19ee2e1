//! `review`.

use jiff::Timestamp;
use serde_json::json;

use crate::support::*;

#[test]
fn the_list_finds_held_handoffs_wherever_their_sessions_are() {
    let sandbox = Sandbox::new(&[THIN; 4]);
    sandbox.run("review list").exits(0).reports("Nothing waits");
    sandbox.run("run p.toml").exits(3);
    sandbox.run("run p.toml --session s.jsonl").exits(3);
    sandbox.run("review list").exits(0).prints("s.jsonl h2  p  scout→scribe").prints("✗ enough facts");
    assert_eq!(sandbox.run("review list --json").json().as_array().unwrap().len(), 2);
    assert_eq!(sandbox.run("review list s.jsonl --json").json()[0]["id"], "h2");
}

#[test]
fn an_approved_edit_reaches_the_receiver_on_resume() {
    let sandbox = Sandbox::held(&["s.jsonl"]);
    sandbox.write("fixed.json", r#"{"facts": ["moon", "by hand"]}"#);
    sandbox.run("review approve s.jsonl h2 --payload fixed.json").exits(0).prints("h3, your edit of h2, is approved");
    assert_eq!((sandbox.show("s.jsonl")["status"].as_str(), sandbox.server.requests().len()), (Some("paused"), 2));
    let report = sandbox.run("resume s.jsonl --json").exits(0).json();
    assert_eq!(
        story(&report)[1..],
        ["h2 scout retry fail edited", "h3 scout edit pass approved", "h4 scribe call pass forwarded"]
    );
    assert_eq!(report["handoffs"][1]["payload"], json!({"facts": ["moon"]}));
    assert_eq!(sandbox.server.requests()[2].last_message(), "Write this up:\nmoon, by hand");
    assert_eq!(sandbox.run("review list").out, "");
}

#[test]
fn what_is_rejected_needs_force_and_the_override_is_recorded() {
    let sandbox = Sandbox::held(&["s.jsonl"]);
    let (before, began) = (sandbox.read("s.jsonl"), Timestamp::now());
    sandbox.write("thin.json", r#"{"facts": ["sun"]}"#);
    sandbox.run("review approve s.jsonl h2").exits(2).reports("enough facts").reports("--force");
    sandbox.run("review approve s.jsonl h2 --payload thin.json").exits(2).reports("that payload is rejected");
    sandbox.run("review approve s.jsonl h1 --force").exits(2).reports("h1 is already retried").reports("waits is h2");
    sandbox.run("review approve s.jsonl h9").exits(2).reports("no handoff h9");
    assert_eq!(sandbox.read("s.jsonl"), before);

    sandbox.run("review approve s.jsonl h2 --force --note 'one is enough'").exits(0);
    let report = sandbox.run("resume s.jsonl --json").exits(0).json();
    let at = &report["handoffs"][1]["decisions"][1]["at"];
    assert!(
        (began.as_second()..=Timestamp::now().as_second())
            .contains(&at.as_str().unwrap().parse::<Timestamp>().unwrap().as_second())
    );
    let decision =
        json!({"action": "override", "by": "tester", "at": at, "note": "one is enough", "excuses": ["enough facts"]});
    assert_eq!(report["handoffs"][1]["decisions"][1], decision);
}

#[test]
fn nothing_can_be_forced_through_without_a_payload() {
    let sandbox = Sandbox::new(&["no", "still no"]);
    sandbox.run("run p.toml --session s.jsonl").exits(3);
    sandbox.run("review approve s.jsonl h2 --force").exits(2).reports("no payload");
}

#[test]
fn an_aborted_run_has_failed_and_stays_so() {
    let sandbox = Sandbox::held(&["s.jsonl"]);
    sandbox.run("review abort s.jsonl h2").exits(0);
    let report = sandbox.run("resume s.jsonl --json").exits(1).json();
    assert_eq!((&report["status"], &report["error"]), (&json!("failed"), &json!("aborted at h2")));
    assert_eq!(sandbox.server.requests().len(), 2);
}
