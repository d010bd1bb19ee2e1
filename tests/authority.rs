//! Calls that an agent has no authority for.

use serde_json::{Value, json};

use crate::support::*;

/// The worker is handed `payload`, and tries to read and to write.
fn handed(payload: &Value, tools: &str) -> (Sandbox, Value) {
    let sandbox = Sandbox::with_tools(&format!(
        "[input]\np = {{}}\n[agents.boss]\ncontract = 'c'\nnext = 'worker'\n[agents.worker]\ntools = {tools}\n[contracts.c]"
    ));
    sandbox.reply(&[&payload.to_string()]);
    sandbox.calls(&[("read", "{}"), ("write", r#"{"amount": 80}"#)]);
    let report = sandbox.report("", 0);
    (sandbox, of(&report, "worker").clone())
}

const BOTH: &str = "['box/read', 'box/write']";

#[test]
fn a_call_that_is_not_listed_or_is_forbidden_is_refused_and_shown() {
    let limited = "['box/read', { name = 'box/write', when = 'arguments.amount <= received.most' }]";
    for (payload, tools, why) in [
        (json!({}), "['box/read']", "`write` is not one of the tools of worker"),
        (json!({"read_only": true}), BOTH, "the handoff forbids box/write: `read_only` is true"),
        (json!({"authority": {"allowed_tools": ["box/read"]}}), BOTH, "not in `allowed_tools`"),
        (json!({"authority_boundaries": {"entries": ["Never call write"]}}), BOTH, "it says \"Never call write\""),
        (json!({"most": 50}), limited, "arguments.amount is 80, received.most is 50"),
    ] {
        let (sandbox, worker) = handed(&payload, tools);
        assert_eq!(sandbox.ran(), ["read {}"]);
        assert_eq!((&worker["tool_calls"][1]["status"], &worker["verdict"]), (&json!("violation"), &json!("warn")));
        assert!(check(&worker, "authority").contains(why), "{}", check(&worker, "authority"));
        assert!(sandbox.server.requests()[2].results()[1].contains(why));
    }
}

#[test]
fn what_is_allowed_runs_and_a_pipeline_can_say_what_is_read_only() {
    let (sandbox, worker) = handed(&json!({"read_only": false}), BOTH);
    assert_eq!((sandbox.ran().len(), check(&worker, "authority").as_str()), (2, "pass: "));
    let swapped = "[{ name = 'box/read', read_only = false }, { name = 'box/write', read_only = true }]";
    assert_eq!(handed(&json!({"read_only": true}), swapped).0.ran(), [r#"write {"amount":80}"#]);
}

#[test]
fn an_item_binds_only_its_own_worker_and_an_agent_that_is_one_call_is_held() {
    let sandbox = Sandbox::with_tools(
        "[agents.boss]\nemit = \"{'tasks': [{'read_only': true}, {'read_only': false}]}\"\n\
         next = { each = 'payload.tasks', to = 'worker' }\n[agents.worker]\ntool = 'box/write'",
    );
    let report = sandbox.report("", 3);
    assert_eq!(sandbox.ran(), [r#"write {"read_only":false}"#]);
    assert!(check(&report["handoffs"][1], "parsed").starts_with("fail: Violation: the handoff forbids"));
}

#[test]
fn an_edit_of_the_handoff_changes_the_authority_and_a_reused_result_does_not_get_past_it() {
    let (sandbox, _) = handed(&json!({}), BOTH);
    sandbox.write("ro.json", r#"{"read_only": true}"#);
    sandbox.run("fork s.jsonl h1 --payload ro.json").exits(0);
    sandbox.calls(&[("write", r#"{"amount": 80}"#)]);
    assert_eq!(tool_calls(of(&sandbox.run("resume s.jsonl --json").json(), "worker")), ["box/write violation"]);
}

#[test]
fn a_constraint_that_baton_cannot_read_holds_the_call_that_it_names() {
    let sandbox = Sandbox::with_tools(&format!(
        "[agents.boss]\ncontract = 'c'\nnext = 'worker'\n[agents.worker]\ntools = {BOTH}\n[contracts.c]"
    ));
    sandbox.reply(&[r#"{"constraints": ["Use read", "Steer clear of box/write", "Be brief"]}"#]);
    sandbox.calls(&[("read", "{}"), ("write", "{}")]);
    sandbox
        .run("run p.toml --session s.jsonl")
        .exits(3)
        .reports("cannot tell whether the handoff permits box/write: it says \"Steer clear of box/write\"");
    assert_eq!(sandbox.ran(), ["read {}"]);
    sandbox.run("review approve s.jsonl c4").exits(0);
    let report = sandbox.run("resume s.jsonl --json").exits(0).json();
    assert_eq!(
        check(of(&report, "worker"), "authority"),
        r#"pass: Enforced: "Use read". Could not read: "Steer clear of box/write", "Be brief""#
    );
    assert_eq!(sandbox.ran(), ["read {}", "write {}"]);
    sandbox.replays("s.jsonl");
}
