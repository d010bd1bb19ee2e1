//! What follows a failed call: retries, fallbacks, timeouts, and going on by hand.

use serde_json::json;

use crate::support::keys::*;
use crate::support::*;

/// The server fails in these ways first, and then answers both agents.
fn failing(failures: &[Reply]) -> Sandbox {
    let sandbox = Sandbox::new(&[]);
    failures.iter().cloned().chain([GOOD, "Done."].map(Reply::text)).for_each(|reply| sandbox.server.queue(reply));
    sandbox
}

fn busy(status: u16) -> Reply {
    Reply::error(status, json!({"message": "Later"})).with("retry-after-ms", "1")
}

#[test]
fn what_may_pass_is_retried_and_every_try_is_logged() {
    let cut = Reply::events(&[json!({"choices": [{"delta": {"content": "Half"}}]})]);
    let overloaded = Reply::events(&[json!({"error": {"type": "overloaded_error"}})]);
    for failure in [408, 409, 429, 500, 502, 529].map(busy).into_iter().chain([cut, overloaded]) {
        let report = failing(&[failure]).run("run p.toml --json").exits(0).reports("retry 1 of 3").json();
        assert_eq!(report["handoffs"][0]["calls"], json!(["c1", "c2"]));
        assert_eq!((&report["calls"][0]["outcome"], &report["handoffs"][0]["raw"]), (&json!("failed"), &json!(GOOD)));
    }
}

#[test]
fn what_would_fail_again_is_not_retried_and_says_what_to_do() {
    for (failure, hint) in [
        (busy(401), "Check OPENAI_API_KEY"),
        (busy(402), "Add credit"),
        (Reply::error(429, json!({"type": "insufficient_quota"})), "Add credit"),
        (
            Reply::error(
                429,
                json!({"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}),
            ),
            "Add credit",
        ),
        (busy(400), "--request"),
        (busy(404), "Check the model's name"),
        (busy(500).with("x-should-retry", "false"), "Try again"),
        (Reply::error(429, json!("Later")).with("retry-after", "3600"), "a wait of 3600 s"),
        (Reply::error(429, json!("Later")).with("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT"), "asks for a wait"),
    ] {
        let sandbox = failing(&[failure]);
        sandbox.run("run p.toml").exits(1).reports(hint);
        assert_eq!(sandbox.server.requests().len(), 1, "{hint}");
    }
}

#[test]
fn retries_end_and_resume_starts_them_afresh() {
    let sandbox = failing(&vec![busy(503); 5]);
    sandbox.run("run p.toml --session s.jsonl").exits(1).reports("retry 3 of 3").reports("baton resume s.jsonl");
    assert_eq!(sandbox.server.requests().len(), 4);
    sandbox.run("resume s.jsonl").exits(0);
    sandbox.run("save s.jsonl f.json").exits(0);
    sandbox.run("test f.json").exits(0);
}

#[test]
fn the_wait_that_the_server_names_is_shown_and_can_be_cancelled() {
    failing(&[Reply::error(429, json!("Later")).with("retry-after", "0.2")])
        .run("run p.toml")
        .exits(0)
        .reports("waits 0.2 s");

    let sandbox = failing(&[Reply::error(429, json!("Later")).with("retry-after", "100")]);
    let mut pty = sandbox.open("step p.toml");
    pty.sees("READY").press(" ").sees("WAITING").sees("again in 9").sees("rate limited").press(ESC).sees("FAILED");
    assert_eq!(sandbox.server.requests().len(), 1);
    pty.press("r").sees("PASSED h1");
}

#[test]
fn fallback_models_are_tried_in_order_unless_a_model_is_given() {
    let sandbox = failing(&[vec![busy(503); 4], vec![busy(404)]].concat());
    sandbox.tune("fallback = [\"ollama/second\", \"openai/third\"]");
    let report = sandbox.run("run p.toml --json").exits(0).reports("fallback, after openai/test failed").json();
    assert_eq!(sandbox.models(), ["test", "test", "test", "test", "second", "third", "test"]);
    assert_eq!(report["handoffs"][0]["model"], "openai/third");

    sandbox.server.queue(busy(401));
    sandbox.run("run p.toml --model ollama/only").exits(1);
    assert_eq!(sandbox.models()[7..], ["only"]);
}

#[test]
fn a_call_times_out_and_keeps_its_partial_output() {
    let sandbox = failing(&[Reply::stalling("Half a thought")]);
    sandbox.tune("timeout = 2");
    sandbox.run("run p.toml --session s.jsonl").exits(1).reports("timed out after 2 s").reports("`timeout`");
    sandbox.run("show s.jsonl").prints("partial output: Half a thought");
    sandbox.run("resume s.jsonl").exits(0);
}

#[test]
fn a_server_that_refuses_part_of_the_request_is_asked_without_it() {
    let refusal = |message: &str| Reply::error(400, json!({"message": message}));
    let sandbox = failing(&[
        refusal("response_format is unavailable"),
        refusal("Unknown field stream_options"),
        refusal("Use max_completion_tokens instead"),
        Reply::text(THIN),
    ]);
    sandbox.tune("max_tokens = 50");
    sandbox.run("run p.toml --session s.jsonl").exits(0).reports("the server refused structured output");
    let keys =
        |index: usize| sandbox.server.requests()[index].body.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    assert_eq!([keys(3), keys(4)], [["model", "messages", "stream", "max_completion_tokens"]; 2]);
    sandbox.open("open s.jsonl").sees("FINISHED").press("[").sees("refused structured output");

    let sandbox = failing(&vec![refusal("bad schema"); 3]);
    sandbox.run("run p.toml").exits(1);
    assert_eq!(sandbox.server.requests().len(), 2);
}

#[test]
fn a_missing_key_is_reported_before_any_agent_runs() {
    let mut sandbox = failing(&[]);
    sandbox.set("ANTHROPIC_API_KEY", "");
    for keys in ["model = \"anthropic/m\"", "fallback = \"anthropic/m\""] {
        sandbox.write("p.toml", PIPELINE.replace("[agents.scribe]", &format!("[agents.scribe]\n{keys}")));
        sandbox.run("run p.toml --session s.jsonl").exits(2).reports("ANTHROPIC_API_KEY is not set");
        sandbox.run("check p.toml").exits(0).reports("warning: anthropic/m needs a key");
    }
    assert!(sandbox.server.requests().is_empty() && !sandbox.path("s.jsonl").exists());
}

#[test]
fn a_key_that_the_server_quotes_is_neither_shown_nor_logged() {
    let sandbox = failing(&[Reply::error(401, json!({"message": format!("Bad key {KEY}")}))]);
    let ran = sandbox.run("run p.toml --session s.jsonl").exits(1).reports("Bad key [key]");
    assert!(!ran.err.contains(KEY) && !sandbox.read("s.jsonl").contains(KEY));
    sandbox.run("resume s.jsonl --model ollama/other").exits(0);
    assert_eq!(sandbox.models(), ["test", "other", "other"]);
}

#[test]
fn a_redirect_is_not_followed() {
    let elsewhere = Server::start();
    failing(&[Reply::raw(307, "").with("location", &elsewhere.url())])
        .run("run p.toml")
        .exits(1)
        .reports("follows no redirect");
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_connection_that_is_reset_is_tried_again() {
    let sandbox = failing(&[Reply { then: Then::Reset, ..Reply::stalling("Half a thought") }]);
    sandbox.run("run p.toml --session s.jsonl").exits(0).reports("reset");
    assert_eq!(sandbox.server.requests().len(), 3);
}

#[test]
fn a_server_that_never_stops_meets_the_timeout_or_the_size_limit() {
    for (piece, timeout, cause) in [
        (Reply::raw(200, ": still here\n\n"), 1, "timed out after 1 s"),
        (Reply::stalling(&"more ".repeat(100_000)), 600, "limit of 32 MB"),
    ] {
        let sandbox = failing(&[Reply { then: Then::Repeat, ..piece }]);
        sandbox.tune(&format!("timeout = {timeout}"));
        sandbox.run("run p.toml --session s.jsonl").exits(1).reports(cause);
        assert_eq!(sandbox.server.requests().len(), 1);
    }
}
