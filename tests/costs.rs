//! Tokens, money and budgets.

use serde_json::{Value, json};

use crate::support::*;

/// A scripted reply counts 20 tokens in and 5 out, which at these prices is $0.03.
const PRICES: &str = "[prices]\n\"openai/test\" = { input = 1000, cached = 100, output = 2000 }";

fn counted(text: &str, usage: Value) -> Reply {
    Reply::events(&[json!({"choices": [{"delta": {"content": text}, "finish_reason": "stop"}], "usage": usage})])
}

#[test]
fn cost_is_reported_by_handoff_agent_and_run() {
    let sandbox = Sandbox::new(&[THIN, GOOD]);
    sandbox.configure(PRICES);
    sandbox.server.queue(counted(
        "Done.",
        json!({"prompt_tokens": 110, "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": 100}}),
    ));
    let report = sandbox.run("run p.toml --session s.jsonl --json").exits(0).json();
    let costs = [&report["handoffs"][0], &report["agents"]["scout"], &report["handoffs"][2], &report["totals"]];
    assert_eq!(costs.map(|part| part["cost_usd"].as_f64().unwrap()), [0.03, 0.06, 0.022, 0.082]);
    assert_eq!(report["totals"]["usage"], json!({"input_tokens": 150, "output_tokens": 11, "cached_tokens": 100}));

    // A cost is that of the day of the call.
    sandbox.configure("");
    let shown = sandbox
        .run("show s.jsonl")
        .prints("3 calls · 161 tok (100 cached) · $0.0820")
        .prints("c3 openai/test · 111 tok (100 cached) · $0.0220");
    assert!(
        shown
            .out
            .lines()
            .any(|line| line.starts_with("scout       2   40       –   10  $0.0600") && line.contains("▲ costliest")),
        "{}",
        shown.out
    );
    sandbox
        .open("open s.jsonl")
        .sees("· $0.0820")
        .sees("111 tok (100 cached) · $0.0220")
        .press("$")
        .sees("$0.0600")
        .sees("▲ costliest");
}

#[test]
fn an_unknown_price_or_count_is_never_shown_as_zero() {
    let sandbox = Sandbox::new(&[GOOD, "Done.", GOOD]);
    let report = sandbox.run("run p.toml --session s.jsonl --json").exits(0).reports("cost unknown").json();
    assert_eq!([&report["totals"]["cost_usd"], &report["handoffs"][0]["cost_usd"]], [&Value::Null; 2]);
    assert!(!sandbox.run("show s.jsonl").out.contains('$'));

    sandbox.configure(PRICES);
    sandbox.server.queue(counted("Done.", Value::Null));
    sandbox.run("run p.toml").exits(0).reports("25+ tok · $0.0300+");
}

#[test]
fn the_config_overrides_the_table_and_a_refused_request_costs_nothing() {
    let sandbox = Sandbox::new(&[]);
    for (config, cost) in [("", 0.000_012), ("[prices]\n\"openai/*\" = { input = 1, output = 1 }", 0.000_05)] {
        sandbox.configure(config);
        sandbox.server.queue(Reply::error(429, json!("Later")).with("retry-after", "0"));
        sandbox.reply(&[GOOD, "Done."]);
        assert_eq!(
            sandbox.run("run p.toml --model openai/gpt-4o-mini --json").json()["totals"]["cost_usd"].as_f64(),
            Some(cost)
        );
    }
}

#[test]
fn a_budget_stops_the_next_call_until_it_is_raised() {
    for (limit, expected, raise) in [
        ("tokens = 25", "25 tokens are used, of a budget of 25", "--token-budget 26"),
        ("usd = 0.02", "$0.0300 is spent, of a budget of $0.0200", "--usd-budget 1"),
    ] {
        let sandbox = Sandbox::new(&[GOOD, "Done."]);
        sandbox.configure(PRICES);
        sandbox.change("p.toml", "[input]", &format!("[limits]\n{limit}\n[input]"));
        sandbox.run("run p.toml --session s.jsonl").exits(1).reports(expected);
        sandbox.run("resume s.jsonl").exits(1);
        assert_eq!(sandbox.server.requests().len(), 1);
        sandbox.run("save s.jsonl sessions/stopped.json").exits(0);
        sandbox.run(&format!("resume s.jsonl {raise}")).exits(0);
        sandbox.run("save s.jsonl sessions/finished.json").exits(0);
        sandbox.run("test").exits(0);
    }
}

#[test]
fn a_budget_that_cannot_be_measured_is_not_ignored() {
    let sandbox = Sandbox::new(&[]);
    sandbox.run("run p.toml --usd-budget 5").exits(2).reports("the price of openai/test is unknown");
    sandbox.server.queue(counted(GOOD, Value::Null));
    sandbox.run("run p.toml --token-budget 1000 --session s.jsonl").exits(1).reports("the budget cannot be kept");
    sandbox.run("run p.toml --model openai/gpt-4o --usd-budget 0").exits(1).reports("of a budget of $0");
    assert_eq!(sandbox.server.requests().len(), 1);
    sandbox.server.queue(Reply::text("Done."));
    sandbox.run("resume s.jsonl --token-budget 1000").exits(0);
}

#[test]
fn counts_are_read_as_servers_really_report_them() {
    for (reported, expected) in [
        (
            json!({"prompt_tokens": 10, "completion_tokens": 1, "total_tokens": 31}),
            json!({"input_tokens": 10, "output_tokens": 21}),
        ),
        (json!({"prompt_tokens": 0, "completion_tokens": 0}), json!({"input_tokens": null, "output_tokens": null})),
        (
            json!({"prompt_tokens": 9, "completion_tokens": 1, "prompt_cache_hit_tokens": 8}),
            json!({"input_tokens": 9, "output_tokens": 1, "cached_tokens": 8}),
        ),
    ] {
        let sandbox = Sandbox::new(&[]);
        sandbox.server.queue(counted(GOOD, reported));
        assert_eq!(sandbox.run("run p.toml --json").json()["handoffs"][0]["usage"], expected);
    }
}

#[test]
fn a_check_can_count_tokens_and_calls_the_count_an_estimate() {
    let sandbox = Sandbox::new(&[
        r#"{"facts": [], "n": "one two three four"}"#,
        r#"{"facts": [], "n": "one two three"}"#,
        "Done.",
    ]);
    sandbox.change("p.toml", "payload.facts | length >= 2", "tokens(payload.n) <= 3");
    sandbox.run("run p.toml").exits(0).reports("tokens(payload.n) is an estimated 4");
}
