//! Shared memory within a run.

use serde_json::json;

use crate::support::*;

const ARMS: &str = "start = ['left', 'right']\nlimits.parallel = 1\nmemory = { plan = 'none', log = ['first'] }
    agents.left = { prompt = 'L', writes = { plan = 'payload.text' }, appends = { log = 'payload.text' }, next = 'judge' }
    agents.right = { prompt = '{{ memory.plan }}', reads = ['plan'], appends = { log = '\"R\"' }, next = 'judge' }
    agents.judge = { join = true, reads = ['plan', 'log'], emit = 'memory' }";

#[test]
fn an_arm_sees_only_what_its_ancestors_wrote_and_a_join_sees_all_in_route_order() {
    let report = Sandbox::with(ARMS).report("", 0);
    assert_eq!(of(&report, "right")["raw"], "none");
    assert_eq!(report["output"], json!({"plan": "L", "log": ["first", "L", "R"]}));
    assert_eq!((&report["memory"], &of(&report, "left")["writes"]), (&report["output"], &json!({"plan": "L"})));
}

#[test]
fn each_entry_has_a_version_a_writer_a_time_and_a_changelog_as_of_any_handoff() {
    let sandbox = Sandbox::with(ARMS);
    sandbox.report("", 0);
    let log = sandbox.run("memory s.jsonl --json").exits(0).json()["log"].clone();
    let changes: Vec<String> = log["changelog"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {} {}", it["version"], it["by"], it["value"]))
        .collect();
    assert_eq!(changes, [r#"0 null ["first"]"#, r#"1 "left" "L""#, r#"2 "right" "R""#]);
    assert!(log["version"] == 2 && log["by"] == "right" && log["at"].is_string());
    assert_eq!(sandbox.run("memory s.jsonl h2 --json").json()["log"]["value"], json!(["first", "R"]));
    sandbox.run("memory replayed.json h1").exits(0).prints("plan  v1 set by left in h1\n  L");

    let mut pty = sandbox.open("open s.jsonl");
    pty.sees("FINISHED")
        .press("v")
        .sees("Memory as of h3")
        .sees("v2 append by right in h2 on 20")
        .press("[")
        .sees("Memory as of h2")
        .sees("v0 first value")
        .press("qq")
        .exits();
}

#[test]
fn a_write_counts_once_it_is_forwarded_and_a_fork_has_its_own() {
    let sandbox = Sandbox::with(ARMS);
    sandbox.run("run p.toml --session s.jsonl --break left").exits(3);
    sandbox.run("memory s.jsonl h1").prints("Forwarding it will write plan: \"L\"").prints("plan  v0 first value");
    sandbox.run("resume s.jsonl").exits(0);
    sandbox.write("edit.json", r#"{"text": "E"}"#);
    sandbox.run("fork s.jsonl h1 --payload edit.json").exits(0);
    assert_eq!(sandbox.run("resume s.jsonl --json").json()["output"], json!({"plan": "E", "log": ["first", "E", "R"]}));
    assert_eq!(sandbox.run("memory s.jsonl --branch b1 --json").json()["plan"]["value"], "L");
}

#[test]
fn parallel_writes_that_differ_hold_the_run_where_the_arms_meet() {
    let both_write = |value: &str| {
        ARMS.replace("reads = ['plan'], ", &format!("reads = ['plan'], writes = {{ plan = '\"{value}\"' }}, "))
    };
    assert_eq!(agents(&Sandbox::with(&both_write("L")).report("", 0)), "left right judge");

    for (ends, step, decision, kept) in [
        (false, "judge:merge", "--force", "other"),
        (false, "judge:merge", "--payload mine.json", "mine"),
        (true, "end:merge", "--payload mine.json", "mine"),
    ] {
        let sandbox = Sandbox::with(
            &both_write("other").replace("next = 'judge'", if ends { "next = 'end'" } else { "next = 'judge'" }),
        );
        let report = sandbox.report("", 3);
        assert_eq!(
            check(of(&report, step), "writes agree"),
            "fail: plan is \"L\" by left in h1, and \"other\" by right in h2"
        );
        sandbox.write("mine.json", r#"{"plan": "mine"}"#);
        sandbox.run("review approve s.jsonl h3 --payload hand.json").exits(2).reports("plan is missing");
        sandbox.run(&format!("review approve s.jsonl h3 {decision}")).exits(0);
        let report = sandbox.run("resume s.jsonl --json").exits(0).json();
        assert_eq!((&report["memory"]["plan"], &report["memory"]["log"]), (&json!(kept), &json!(["first", "L", "R"])));
        assert_eq!(report["output"], if ends { json!({"text": "none"}) } else { report["memory"].clone() });
        sandbox.replays("s.jsonl");
    }
}

#[test]
fn reading_outside_ones_scope_is_an_error_that_names_the_key() {
    let sandbox = Sandbox::with(&ARMS.replace("memory.plan", "memory.log"));
    sandbox.run("check p.toml").exits(2).reports("right may not read the memory key `log`");
    sandbox.change("p.toml", "memory.log", "memory[\"lo\" ~ \"g\"] | default(1)");
    sandbox.run("run p.toml").exits(1).reports("right may not read the memory key `log`");
    sandbox.change("p.toml", "log = ['first']", "log = 'first'");
    sandbox.run("check p.toml").exits(2).reports("only a list can be appended to");
}

#[test]
fn a_write_that_cannot_be_worked_out_rejects_the_handoff() {
    let sandbox = Sandbox::with("agents.a = { emit = '{}', writes = { k = 'payload.gone' } }");
    assert_eq!(check(of(&sandbox.report("", 3), "a"), "memory"), "fail: k cannot be written: gone is missing");
}
