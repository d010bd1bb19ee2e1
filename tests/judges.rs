//! Checks that a model judges.

use serde_json::json;

use crate::support::keys::*;
use crate::support::*;

const YES: &str = r#"{"reason": "Each has its why.", "answer": "yes"}"#;
const NO: &str = r#"```json
{"reason": "It gives no cause.", "answer": "No"}
```"#;

fn judged(replies: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new(replies);
    let ask = r#"{ name = "explained", ask = "Is {{ input.topic }} explained?", model = "openai/cheap" }"#;
    sandbox.change("p.toml", ">= 2\" }", &format!(">= 2\" }}, {ask}"));
    sandbox
}

#[test]
fn a_judge_is_labelled_costed_and_replayed_and_its_reason_goes_into_the_retry() {
    let sandbox = judged(&[GOOD, NO, BY_HAND, YES, "text"]);
    let report = sandbox.report("", 0);
    assert_eq!(story(&report)[..2], ["h1 scout call fail retried", "h2 scout retry pass forwarded"]);
    assert_eq!(sandbox.models(), ["test", "cheap", "test", "cheap", "test"]);
    assert!(sandbox.asked()[1].starts_with("Is tides explained?") && sandbox.asked()[1].contains("\"spin\""));
    assert!(sandbox.asked()[2].contains("explained (model-judged): It gives no cause."));
    let scout = of(&report, "scout");
    assert_eq!(
        scout["checks"][3],
        json!({"name": "explained", "result": "pass", "detail": "Each has its why.", "model_judged": true})
    );
    assert_eq!((&scout["usage"]["input_tokens"], &report["agents"]["scout:judge"]["calls"]), (&json!(40), &json!(2)));
    sandbox.run("show replayed.json").prints("judge of `explained`: recorded reply from openai/cheap");

    sandbox.change("p.toml", "model = \"openai/test\"", "recording = 'replayed.json'");
    assert_eq!(story(&sandbox.run("run p.toml --json").exits(0).json()), story(&report));
    assert_eq!(sandbox.models().len(), 5);
}

#[test]
fn none_is_asked_about_a_payload_that_is_rejected_anyway_until_it_is_overridden() {
    for (opinion, code) in [(YES, 0), (NO, 3)] {
        let sandbox = judged(&[THIN, THIN, opinion, "text"]);
        assert_eq!(check(of(&sandbox.report("", 3), "scout"), "explained"), "pending: ");
        sandbox.run("review approve s.jsonl h2 --force").exits(0).reports("only if its judged checks pass");
        assert_eq!(sandbox.models().len(), 2);
        sandbox.replays("s.jsonl");
        sandbox.run("resume s.jsonl").exits(code);
        sandbox.replays("s.jsonl");
    }
}

#[test]
fn a_judge_that_fails_or_talks_nonsense_holds_the_run() {
    for (reply, why) in [
        (Reply::text("Looks great!"), "it is not JSON"),
        (Reply::text(r#"{"reason": "Hard to say", "answer": "maybe"}"#), "neither yes nor no"),
        (Reply::text(r#"{"reason": " ", "answer": "yes"}"#), "it gave no reason"),
        (Reply::text(r#"{"reason": "No.", "answer": "yes"}"#), "it gave no reason"),
        (Reply::error(401, json!({"message": "no"})), "invalid API key"),
    ] {
        let sandbox = judged(&[GOOD]);
        sandbox.tune("on_fail = 'scribe'");
        sandbox.server.queue(reply);
        let report = sandbox.report("", 3);
        assert_eq!(story(&report), ["h1 scout call pending held"]);
        assert!(report["handoffs"][0]["note"].as_str().unwrap().contains(why));
        sandbox.run("resume s.jsonl").exits(3);
        assert_eq!(sandbox.models().len(), 2);
    }
}

#[test]
fn then_approving_asks_it_again_and_only_an_override_gets_past_it() {
    let sandbox = judged(&[GOOD, "?", "??", "text"]);
    sandbox.report("", 3);
    sandbox.run("review approve s.jsonl h1").exits(0);
    sandbox.run("resume s.jsonl").exits(3);
    sandbox.run("review approve s.jsonl h1 --force").exits(0);
    let report = sandbox.run("resume s.jsonl --json").exits(0).json();
    assert_eq!(sandbox.models(), ["test", "cheap", "cheap", "test"]);
    assert_eq!(report["handoffs"][0]["decisions"].as_array().unwrap().last().unwrap()["excuses"], json!(["explained"]));
    sandbox.replays("s.jsonl");
}

#[test]
fn a_judge_is_retried_like_any_call_and_keeps_to_the_budget() {
    let sandbox = judged(&[GOOD]);
    sandbox.server.queue(Reply::error(429, json!({"message": "slow"})).with("retry-after-ms", "1"));
    sandbox.reply(&[YES, "text", GOOD]);
    sandbox.report("", 0);
    sandbox.run("run p.toml --token-budget 10").exits(3).reports("of a budget of 10");
}

#[test]
fn an_edit_is_pending_and_is_judged_before_it_goes_on() {
    let sandbox = judged(&[GOOD, YES, "text", NO]);
    sandbox.report("", 0);
    let report = sandbox.run("fork s.jsonl h1 --payload hand.json --json").exits(0).json();
    assert_eq!(story(&report)[1], "h3 scout edit pending -");
    sandbox.replays("s.jsonl");
    assert_eq!(story(&sandbox.run("resume s.jsonl --json").exits(3).json())[1], "h3 scout edit fail held");
    assert_eq!(sandbox.models().len(), 4);
    sandbox.replays("s.jsonl");
}

#[test]
fn the_workbench_asks_no_judge_while_typing() {
    let sandbox = judged(&[GOOD, YES, NO, YES, "text"]);
    let mut pty = sandbox.open("step p.toml --session s.jsonl");
    pty.sees("READY").press(" ").sees("PASSED h1").sees("explained (model-judged)");
    pty.press("e").retype(BY_HAND).sees("has yet to be judged").press(KEEP).sees("PENDING h2");
    assert_eq!(sandbox.models().len(), 2);
    pty.press("J").sees("REJECTED h2").sees("It gives no cause.");
    pty.press("e").retype(GOOD).press(KEEP).sees("PENDING h3").press(" ").sees("PASSED h4").press("q").exits();
    assert_eq!(story(&sandbox.show("s.jsonl"))[2], "h3 scout edit pass forwarded");
    sandbox.replays("s.jsonl");
}

#[test]
fn a_new_question_is_stale_until_it_is_recorded_and_nonsense_is_not_recorded() {
    let sandbox = judged(&[GOOD, YES, "text", "?", YES]);
    sandbox.report("", 0);
    sandbox.change("p.toml", "explained?", "explained well?");
    sandbox.run("test replayed.json").exits(1).prints("the contract changed");
    sandbox.reply(&[YES]);
    sandbox.run("test replayed.json --update").exits(0).prints("2 stale replies");
    sandbox.run("show replayed.json").prints("stale, recorded for another payload or question");

    let sandbox = judged(&[GOOD, YES, "text", GOOD, "?", GOOD, YES]);
    sandbox.report("", 0);
    sandbox.change("p.toml", "explained?", "explained well?");
    sandbox.run("test replayed.json --record --model openai/test").exits(1).prints("nothing was recorded");
    assert!(!sandbox.run("test replayed.json --record").exits(0).out.contains("stale"));
    assert_eq!(sandbox.models()[5..], ["test", "cheap"]);
}

#[test]
fn a_check_is_one_kind_and_its_question_is_linted() {
    for (from, to, message) in [
        ("ask =", "test = 'true', ask =", "one of `test`, `use` and `ask`"),
        ("Is {{ input.topic", "Is {{ input.x", "unknown input"),
    ] {
        let sandbox = judged(&[]);
        sandbox.change("p.toml", from, to);
        sandbox.run("check p.toml").exits(2).reports(message);
    }
}
