//! Checksums, and a receiver's acknowledgement of what it was really given.

use serde_json::json;

use crate::support::*;

/// `sha256sum` of `{"facts":["moon","spin"],"n":1.50}`.
const CHECKSUM: &str = "0133601b6941730837edb604a79719cdf5e3ff863c08d8e6a723a94f8e4bd330";
const SENT: &str = r#"{"n": 1.50, "facts": ["moon", "spin"]}"#;

#[test]
fn a_checksum_is_of_the_canonical_form() {
    let sandbox = Sandbox::finished(&[SENT, "text"]);
    assert_eq!(sandbox.show("s.jsonl")["handoffs"][0]["checksum"], CHECKSUM);
    assert!(sandbox.read("s.jsonl").contains(CHECKSUM));
    sandbox.run("show s.jsonl").prints(&format!("sha256 {CHECKSUM}"));
    sandbox.open("open s.jsonl").sees("FINISHED").press("[V").sees(&format!("sha256 {}", &CHECKSUM[..12]));
}

#[test]
fn a_changed_payload_opens_and_is_not_forwarded() {
    let sandbox = Sandbox::new(&[GOOD, "text"]);
    sandbox.run("run p.toml --session s.jsonl --break to:scribe").exits(3);
    sandbox.change("s.jsonl", "spin", "sun");
    sandbox.run("show s.jsonl").exits(0).prints("the payload of h1 does not match its checksum");
    sandbox.open("open s.jsonl").sees("CHANGED h1").press(" ").sees("take it as your edit").press("q").exits();
    sandbox.run("resume s.jsonl").exits(3).reports("does not match its checksum");
    sandbox.run("review approve s.jsonl h1 --force").exits(2).reports("does not match");
    assert_eq!(sandbox.server.requests().len(), 1);
    sandbox.run("review approve s.jsonl h1 --payload hand.json").exits(0);

    sandbox.change("s.jsonl", "by hand", "by stealth");
    sandbox.run("resume s.jsonl").exits(1).reports("so scribe was not called");
    assert_eq!(sandbox.server.requests().len(), 1);
}

#[test]
fn a_payload_that_was_changed_in_a_fixture_fails_its_test() {
    let sandbox = Sandbox::new(&["text"]);
    sandbox.report("--from scribe --payload hand.json", 0);
    sandbox.change("replayed.json", "by hand", "by stealth");
    sandbox.run("test replayed.json").exits(1).prints("h1 scout: the checksum changed");
}

fn receiver(keys: &str) -> Sandbox {
    let sandbox = Sandbox::with_tools(&format!(
        "[agents.a]\ncontract = 'c'\nnext = 'b'\n[agents.b]\ntools = ['box/write']\n{keys}\n[contracts.c]"
    ));
    sandbox.reply(&[SENT]);
    sandbox
}

#[test]
fn a_receipt_comes_before_any_other_call() {
    for prompt in ["", "prompt = '{{ received.facts | join(\" and \") }} at {{ received.n }}.'"] {
        let sandbox = receiver(&format!("receipt = true\n{prompt}"));
        sandbox.calls(&[("write", "{}"), ("receive_handoff", ""), ("write", "{}")]);
        let report = sandbox.report("", 0);
        assert_eq!(tool_calls(of(&report, "b")), ["box/write violation", "receive_handoff ok", "box/write ok"]);
        assert_eq!(
            check(of(&report, "b"), "receipt"),
            format!("pass: The handoff arrived whole, with the checksum {}", &CHECKSUM[..12])
        );
        assert_eq!(sandbox.ran().len(), 1);
    }
}

#[test]
fn a_receiver_that_gives_none_is_asked_again() {
    let sandbox = receiver("receipt = true");
    sandbox.reply(&["no receipt"]);
    sandbox.calls(&[("receive_handoff", "{}")]);
    assert_eq!(story(&sandbox.report("", 0))[1..], ["h2 b call fail retried", "h3 b retry pass forwarded"]);
    assert!(sandbox.asked()[2].contains("receive_handoff was not called"));
}

#[test]
fn what_a_template_or_a_summary_loses_is_exposed_and_no_tool_acts_on_it() {
    for (keys, before, lost) in [
        ("prompt = '{{ received.facts[0] }} spinning at 11.50'", &[][..], "Cut or changed: n, facts.1."),
        ("context = 'summary'", &["The moon has spin"], "Cut or changed: n."),
    ] {
        let sandbox = receiver(&format!("receipt = true\n{keys}"));
        sandbox.reply(before);
        sandbox.calls(&[("receive_handoff", "{}"), ("write", "{}")]);
        let report = sandbox.report("", 3);
        assert!(check(of(&report, "b"), "receipt").contains(lost), "{}", check(of(&report, "b"), "receipt"));
        assert_eq!((&of(&report, "b")["attempt"], sandbox.ran().len()), (&json!(1), 0));
    }
}

#[test]
fn a_short_value_counts_only_where_the_prompt_prints_that_field() {
    let sent = r#"{"approved": false, "urgent": false, "risk": "low", "rows": [{"n": 1}, {"n": 1}]}"#;
    let [approved, urgent, risk] = ["approved", "urgent", "risk"].map(|field| format!("{{{{ received.{field} }}}} "));
    let (rows, first_row) = ("{% for row in received.rows %}{{ row.n }} {% endfor %}", "{{ received.rows[0].n }} of 1");
    let prompt = |parts: &[&str]| format!("prompt = '{}'", parts.concat());
    let summary = "context = 'summary'".to_owned();
    for (keys, summary, said) in [
        (prompt(&[&urgent, &risk, rows]), None, "Cut or changed: approved."),
        (prompt(&["If unsure, say approved: false. ", &urgent, &risk, rows]), None, "Cut or changed: approved."),
        (prompt(&["Keep it low. ", &approved, &urgent, rows]), None, "Cut or changed: risk."),
        (prompt(&[&approved, &urgent, &risk, first_row]), None, "Cut or changed: rows.1.n."),
        (summary.clone(), Some("Urgent is false, risk is low, n is 1. It is approved"), "Cut or changed: approved."),
        (prompt(&[&approved, &urgent, &risk, rows]), None, "arrived whole"),
        (prompt(&["Go on: {{ received | tojson(indent=4) }}"]), None, "arrived whole"),
        ("context = 'transcript'".into(), None, "arrived whole"),
        (summary, Some("Urgent is false, risk is low, n is 1. Approved is false"), "arrived whole"),
    ] {
        let sandbox = Sandbox::with(&format!(
            "[agents.a]\ncontract = 'c'\nnext = 'b'\n[agents.b]\nreceipt = true\n{keys}\n[contracts.c]"
        ));
        sandbox.reply(&Vec::from_iter([sent].into_iter().chain(summary)));
        sandbox.calls(&[("receive_handoff", "{}")]);
        let receipt = check(of(&sandbox.report("", if said == "arrived whole" { 0 } else { 3 }), "b"), "receipt");
        assert!(receipt.contains(said), "{keys}: {receipt}");
    }
}

#[test]
fn an_echo_is_held_to_the_checksum() {
    let sandbox = receiver("receipt = 'echo'");
    let copy = |payload: &str| format!(r#"{{"payload": {payload}}}"#);
    sandbox.calls(&[("receive_handoff", &copy(&SENT.replace("spin", "sun"))), ("receive_handoff", &copy(SENT))]);
    let report = sandbox.report("", 0);
    assert_eq!(tool_calls(of(&report, "b")), ["receive_handoff error", "receive_handoff ok"]);
    assert!(sandbox.server.requests()[2].results()[0].starts_with("Cut or changed: facts.1."));
}
