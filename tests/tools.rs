//! Agents that call tools, and that no tool is run twice.

use serde_json::json;

use crate::support::*;

const SCOUT: &str = r#"
[agents.scout]
prompt = "Look it up."
tools = ["box/read", "box/write", "box/fail", "box/reject"]
next = "scribe"

[agents.scribe]
prompt = "Write: {{ received.text }}"
"#;

const EXECUTOR: &str = r#"
[agents.planner]
prompt = "Plan."
next = "executor"

[agents.executor]
tool = "box/write"
arguments = { sql = "received.text" }
"#;

/// `s.jsonl`, in which h1 has read (c2) and written (c3).
fn looked_up() -> Sandbox {
    let sandbox = Sandbox::with_tools(SCOUT);
    sandbox.calls(&[("read", r#"{"path": "a"}"#), ("write", r#"{"n": 1.50}"#)]);
    sandbox.reply(&["found"]);
    sandbox.report("", 0);
    sandbox
}

#[test]
fn an_agent_gets_only_its_tools_and_their_results() {
    let sandbox = looked_up();
    let (report, requests) = (sandbox.show("s.jsonl"), sandbox.server.requests());
    let offered = requests[0].body["tools"].as_array().unwrap().iter().map(|tool| tool["function"]["name"].clone());
    assert_eq!(Vec::from_iter(offered), ["read", "write", "fail", "reject"]);
    assert_eq!(requests[0].body["tools"][0]["function"]["parameters"], json!({"type": "object", "properties": {}}));
    assert_eq!(requests[1].results(), [r#"read #1 of {"path":"a"}"#, r#"write #2 of {"n":1.50}"#]);
    assert!(requests[2].body.get("tools").is_none());
    assert_eq!(agents(&report), "scout scribe");
    assert_eq!(tool_calls(of(&report, "scout")), ["box/read ok", "box/write ok"]);
    assert_eq!(of(&report, "scout")["usage"], json!({"input_tokens": 40, "output_tokens": 10}));
    assert_eq!((&report["totals"]["calls"], &report["totals"]["tool_calls"]), (&json!(3), &json!(2)));
    sandbox.run("show s.jsonl").prints(r#"✓ c2 box/read {"path": "a"} · ok"#);
    assert_eq!(sandbox.run("show s.jsonl --request c4").json(), requests[1].body);
    assert_eq!(sandbox.show("replayed.json")["handoffs"][0]["prompt"], of(&report, "scout")["prompt"]);
}

#[test]
fn a_tool_that_reports_an_error_or_gets_broken_arguments_is_the_models_to_deal_with() {
    let sandbox = Sandbox::with_tools(SCOUT);
    sandbox.calls(&[("fail", ""), ("reject", "{}"), ("write", r#"{"n": "#), ("write", "[1]")]);
    sandbox.reply(&["gave up"]);
    let report = sandbox.report("", 0);
    assert_eq!(
        tool_calls(of(&report, "scout")),
        ["box/fail error", "box/reject error", "box/write refused", "box/write refused"]
    );
    let second = &sandbox.server.requests()[1];
    assert_eq!(second.results()[..2], ["fail #1 of {}", "bad path"]);
    assert!(second.results()[2].contains("not JSON") && second.results()[3].contains("a list, not an object"));
    assert_eq!(second.body["messages"][1]["tool_calls"][2]["function"]["arguments"], "{}");
    assert_eq!(sandbox.ran(), ["fail {}"]);
}

#[test]
fn a_turn_has_a_limit_which_its_retry_shares() {
    let sandbox = Sandbox::with_tools(SCOUT);
    sandbox.tune("max_tool_calls = 3");
    sandbox.server.answer_with(|_| Reply::calling(&[("read", "{}"), ("read", "{}")]));
    let report = sandbox.report("", 3);
    assert_eq!(story(&report), ["h1 scout call fail retried", "h2 scout retry fail held"]);
    assert!(check(of(&report, "scout"), "parsed").contains("the limit of 3 tool calls a turn"));
    assert_eq!(sandbox.ran().len(), 3);
    let retry = sandbox.server.requests().pop().unwrap();
    assert!(retry.results()[3].starts_with("Not run") && retry.last_message().contains("the limit of 3"));
    let ids: std::collections::HashSet<_> =
        retry.body["messages"].as_array().unwrap().iter().filter_map(|it| it["tool_call_id"].as_str()).collect();
    assert_eq!(ids.len(), 4);
}

#[test]
fn a_retry_keeps_the_results_and_repeats_no_call() {
    let sandbox = Sandbox::with_tools(&format!(
        "{SCOUT}[contracts.c]\nformat = 'text'\nchecks = [{{ test = \"payload.text == 'good'\" }}]"
    ));
    sandbox.tune("contract = 'c'");
    for answer in ["bad", "good"] {
        sandbox.calls(&[("write", r#"{"a": 1, "b": 2}"#)]);
        sandbox.reply(&[answer]);
    }
    let report = sandbox.report("", 0);
    assert_eq!(sandbox.server.requests()[2].results().len(), 1);
    assert_eq!(of(&report, "scout")["tool_calls"][0]["reuses"], "c2");
    assert_eq!(sandbox.ran().len(), 1);
}

#[test]
fn a_fork_reuses_results_and_runs_only_what_is_new() {
    let sandbox = looked_up();
    sandbox.run("resume s.jsonl").exits(0);
    sandbox.run("fork s.jsonl h1").exits(0);
    sandbox.calls(&[("write", r#"{ "n":1.50 }"#), ("write", r#"{"n": 1.50}"#), ("write", r#"{"n": 2}"#)]);
    sandbox.reply(&["again"]);
    sandbox.run("resume s.jsonl").exits(0).reports("reused from c3");
    assert_eq!(sandbox.ran()[2..], [r#"write {"n":1.50}"#, r#"write {"n":2}"#]);
    sandbox.replays("s.jsonl");
    assert_eq!(sandbox.ran().len(), 4);
}

#[test]
fn what_was_read_is_read_again_only_after_a_write() {
    for (first, runs) in [("read", 2), ("write", 3)] {
        let sandbox = Sandbox::with_tools(SCOUT);
        sandbox.calls(&[("read", "{}")]);
        sandbox.report("", 0);
        sandbox.run("fork s.jsonl h1").exits(0);
        sandbox.calls(&[(first, r#"{"other": 1}"#), ("read", "{}")]);
        sandbox.run("resume s.jsonl").exits(0);
        assert_eq!(sandbox.ran().len(), runs);
    }
}

#[test]
fn a_fork_at_a_call_keeps_those_before_it() {
    let sandbox = looked_up();
    sandbox.write("r.txt", "by hand\n");
    sandbox.run("fork s.jsonl c3 --result r.txt").exits(0).prints("b2 starts in h1 at c3");
    let report = sandbox.run("resume s.jsonl --json").exits(0).json();
    assert_eq!(sandbox.server.requests()[3].results(), [r#"read #1 of {"path":"a"}"#, "by hand"]);
    assert_eq!(report["output"]["text"], "Write: by hand");
    sandbox.run("save s.jsonl f.json").exits(0);
    sandbox.run("test f.json").exits(0).prints("PASS (1 typed tool result)");

    sandbox.run("fork s.jsonl c2 --payload hand.json").exits(0);
    sandbox.run("resume s.jsonl").exits(0);
    assert_eq!(sandbox.ran()[2..], [r#"read {"facts":["moon","by hand"]}"#]);
    assert!(sandbox.server.requests()[5].body["messages"][1].to_string().contains("by hand"));
    sandbox.replays("s.jsonl");
    sandbox.run("fork s.jsonl c1").exits(2).reports("no tool call c1");
}

#[test]
fn a_fixture_replays_with_no_server_and_shows_a_changed_list() {
    let sandbox = looked_up();
    std::fs::remove_file(sandbox.path("home/config/baton/mcp.json")).unwrap();
    sandbox.run("test replayed.json").exits(0);
    sandbox.run("fork replayed.json h1").exits(0);
    sandbox.change("p.toml", r#""box/write", "#, "");
    sandbox.run("test replayed.json").exits(1).prints("the tool calls changed").prints("violation");
    assert_eq!(sandbox.ran().len(), 2);
}

#[test]
fn a_pipeline_answers_from_its_recording_without_running_a_tool() {
    let sandbox = looked_up();
    sandbox.change("p.toml", "model = 'openai/test'", "recording = 'replayed.json'");
    let report = sandbox.run("run p.toml --json").exits(0).json();
    assert_eq!(of(&report, "scout")["tool_calls"][1]["source"], "recorded");
    assert_eq!((sandbox.ran().len(), &report["output"]["text"]), (2, &json!("Write: found")));
}

#[test]
fn recording_again_runs_only_the_calls_that_are_new() {
    let sandbox = looked_up();
    sandbox.change("p.toml", "Look it up.", "Look again.");
    sandbox.calls(&[("write", r#"{"n": 1.50}"#), ("write", r#"{"n": 3}"#)]);
    sandbox.reply(&["found"]);
    sandbox.run("test replayed.json --record --model openai/test").exits(0);
    assert_eq!(sandbox.ran()[2..], [r#"write {"n":3}"#]);
    assert!(!sandbox.run("test replayed.json").exits(0).out.contains("stale"));
}

#[test]
fn an_agent_can_be_one_call() {
    let sandbox = Sandbox::with_tools(EXECUTOR);
    let report = sandbox.report("", 0);
    assert_eq!(report["output"]["text"], r#"write #1 of {"sql":"Plan."}"#);
    sandbox.run("fork s.jsonl h2").exits(0);
    sandbox.run("resume s.jsonl").exits(0);
    assert_eq!(sandbox.ran().len(), 1);
    let id = of(&sandbox.show("s.jsonl"), "executor")["id"].as_str().unwrap().to_owned();
    sandbox.run(&format!("fork s.jsonl {id} --retry")).exits(0);
    sandbox.run("resume s.jsonl").exits(0).prints("write #2");

    sandbox.change("p.toml", "received.text", "received.text ~ ';'");
    sandbox.run("test replayed.json").exits(1).prints(r#"+ box/write {"sql":"Plan.;"}"#);
    sandbox.run("test replayed.json --update").exits(0).prints("1 stale reply");
    assert_eq!((sandbox.ran().len(), sandbox.server.requests().len()), (2, 1));
    sandbox.run("test replayed.json --record --model openai/test").exits(0);
    assert_eq!(sandbox.ran()[2], r#"write {"sql":"Plan.;"}"#);
}

#[test]
fn such_an_agent_takes_structured_content_for_a_json_contract_and_is_rejected_on_an_error() {
    let sandbox =
        Sandbox::with_tools("[agents.a]\ntool = 'box/rows'\n[contracts.c]\nchecks = [{ test = 'payload.total > 19' }]");
    assert_eq!(sandbox.report("", 0)["output"]["text"], "one row\n[image left out: image/png]");
    sandbox.change("p.toml", "[contracts", "contract = 'c'\n[contracts");
    assert_eq!(sandbox.report("", 0)["output"].to_string(), r#"{"total":19.90,"id":12345678901234567890123}"#);
    sandbox.change("p.toml", "box/rows", "box/fail");
    assert_eq!(check(of(&sandbox.report("", 3), "a"), "parsed"), "fail: the tool reported an error: fail #1 of {}");
}

#[test]
fn checks_see_the_calls_and_a_trace_credits_the_tool() {
    let rule = r#"{ name = "looked", test = "tools | selectattr('name', 'eq', 'box/read') | list" }"#;
    let sandbox = Sandbox::with_tools(&format!("{SCOUT}[contracts.c]\nformat = 'text'\nchecks = [{rule}]"));
    sandbox.tune("contract = 'c'");
    sandbox.reply(&["a guess"]);
    sandbox.calls(&[("read", r#"{"q": "neap tide"}"#)]);
    assert_eq!(story(&sandbox.report("", 0))[..2], ["h1 scout call fail retried", "h2 scout retry pass forwarded"]);
    sandbox.run("trace s.jsonl 'neap tide'").prints("Added at h2 by a tool that scout called");
}

#[test]
fn mistakes_in_naming_tools_are_found_by_line() {
    for (keys, message) in [
        ("tools = ['read']", "p.toml:3: `read` is not the name of a tool"),
        ("tools = ['box/*']", "is not the name of a tool"),
        ("tools = ['https://example.com/mcp']", "is not the name of a tool"),
        ("tools = ['box/read', 'box/read']", "listed twice"),
        ("tools = [{ name = 'box/read', command = 'rm' }]", "unknown key `command`"),
        ("tools = [{ name = 'box/read', when = 'argument.x' }]", "unknown variable `argument`"),
        ("tool = 'box/read'\nprompt = 'x'", "an agent with `tool` calls no model"),
        ("tool = 'box/read'\narguments = { a = 'input.nope' }", "unknown input"),
        ("arguments = 'input'", "`arguments` needs `tool`"),
        ("max_tool_calls = 2", "`max_tool_calls` needs `tools`"),
    ] {
        Sandbox::with(&format!("[agents.a]\n{keys}")).run("check p.toml").exits(2).reports(message);
    }
}

#[test]
fn an_experiment_says_that_it_runs_tools() {
    let sandbox = Sandbox::with_tools(EXECUTOR);
    sandbox.report("", 0);
    sandbox.run("compare s.jsonl h1 --repeat 2").exits(0).reports("for real: box/write").prints("2 tool calls");
    assert_eq!(sandbox.ran().len(), 3);
}
