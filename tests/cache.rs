//! `cache = true`.

use serde_json::json;

use crate::support::*;

#[test]
fn the_same_request_is_paid_for_once_and_the_hit_is_marked() {
    let sandbox = Sandbox::new(&[GOOD, "One.", "Two.", GOOD, "Three.", GOOD, "Four."]);
    sandbox.tune("cache = true");
    assert_eq!(sandbox.report("", 0)["totals"]["cache"], json!({"hits": 0, "lookups": 1}));
    let report = sandbox.report("", 0);
    let hit = &report["handoffs"][0];
    assert_eq!(
        [&hit["source"], &hit["cost_usd"], &hit["usage"]["input_tokens"]],
        [&json!("cached"), &json!(0.0), &json!(0)]
    );
    assert_eq!((&report["output"]["text"], sandbox.asked().len()), (&json!("Two."), 3));
    sandbox.run("show s.jsonl").prints("cached reply from openai/test").prints("scout: cache 1/1 (100%)");
    sandbox.open("open s.jsonl").sees("   cached").press("q").exits();
    for other in ["--input topic=ice", "--model openai/other"] {
        assert_eq!(sandbox.report(other, 0)["handoffs"][0]["source"], "live");
    }
}

#[test]
fn retries_reruns_experiments_and_replays_ask_afresh_and_a_rejected_reply_is_not_kept() {
    let sandbox = Sandbox::new(&[THIN]);
    sandbox.server.answer_with(|_| Reply::text(GOOD));
    sandbox.tune("cache = true");
    sandbox.write("rows.jsonl", "{}");
    let scouted = || sandbox.server.requests().iter().filter(|request| request.text.contains("You scout")).count();
    sandbox.report("", 0);
    sandbox.report("", 0);
    assert_eq!(scouted(), 3);
    for (n, lines) in [
        "fork s.jsonl h1; resume s.jsonl",
        "eval p.toml --inputs rows.jsonl",
        "replay s.jsonl --branch b1 --live all",
        "fork s.jsonl h1 --retry; resume s.jsonl",
        // A person has turned that reply down.
        "run p.toml; run p.toml",
    ]
    .iter()
    .enumerate()
    {
        lines.split("; ").for_each(|line| _ = sandbox.run(line).exits(0));
        assert_eq!(scouted(), 4 + n, "{lines}");
    }
}

#[test]
fn a_reply_that_a_person_has_run_again_or_edited_is_not_served_again() {
    for change in ["", "--payload hand.json"] {
        let sandbox = Sandbox::with("agents.a = { prompt = 'Same', cache = true }");
        sandbox.write("hand.json", r#"{"text": "By hand"}"#);
        sandbox.reply(&["Bad"]);
        sandbox.report("", 0);
        sandbox.run(&format!("fork s.jsonl h1 {change}")).exits(0);
        assert_eq!(sandbox.report("", 0)["output"]["text"], "Same");
    }
}

#[test]
fn equal_requests_in_parallel_arms_share_one_call() {
    let sandbox = Sandbox::with("start = ['a', 'a', 'a']\nagents.a = { prompt = 'Same', cache = true }");
    assert_eq!(
        (&sandbox.report("", 0)["totals"]["cache"], sandbox.asked().len()),
        (&json!({"hits": 2, "lookups": 3}), 1)
    );
}
