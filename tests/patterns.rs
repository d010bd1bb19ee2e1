//! The built-in pipelines, and what each pattern promises.

use serde_json::{Value, json};

use crate::support::*;

pub const BUILT_INS: [&str; 8] = [
    "researcher-writer",
    "planner-executor",
    "briefing",
    "shared-memory",
    "supervisor",
    "draft-review",
    "blackboard",
    "handoff-package",
];

/// Runs a built-in on these replies, and gives the report of a run that must also replay.
#[track_caller]
fn run(sandbox: &Sandbox, line: &str, code: i32) -> Value {
    let report = sandbox.run(&format!("run {line} --model openai/m --session s.jsonl --json")).exits(code).json();
    sandbox.replays("s.jsonl");
    report
}

#[test]
fn each_runs_on_its_scripted_recording_has_no_warning_and_can_be_copied() {
    let sandbox = Sandbox::new(&[]);
    for name in BUILT_INS {
        let ran = sandbox.run(&format!("run {name}")).exits(0).reports("scripted reply");
        assert!(!ran.err.contains("stale"), "{}", ran.err);
        assert_eq!(sandbox.run(&format!("check {name}")).exits(0).err, "");
        sandbox.run(&format!("new my-{name} --from {name}")).exits(0);
    }
    sandbox.run("test").exits(0).prints("8 passed");
    assert!(sandbox.asked().is_empty());
}

fn envelope(on_failure: &str, policy: &str) -> String {
    json!({
        "task": "Write the maintenance email", "constraints": ["Be brief"], "context": "Saturday", "success_criteria": ["It names the day"],
        "on_failure": on_failure, "override_policy": policy, "question": "Which Saturday?",
    })
    .to_string()
}

#[test]
fn each_policy_decides_what_a_refusal_leads_to() {
    let refusal = r#"{"status": "cannot_comply", "code": "TOO_LONG", "result": "It needs 200 words"}"#;
    let refused = |policy: &str, code| {
        run(&Sandbox::new(&[&envelope("report", policy), refusal, refusal]), "planner-executor", code)
    };
    let report = refused("receiver_may_abort_if_constraint_violation", 1);
    assert_eq!(report["error"], "aborted at h2: TOO_LONG: It needs 200 words");
    assert_eq!(
        [&of(&report, "planner")["payload"]["task_id"], &of(&report, "executor")["payload"]["task_id"]],
        ["h1", "h1"]
    );
    let report = refused("receiver_must_attempt_and_report", 3);
    assert_eq!(story(&report)[1..], ["h2 executor call fail retried", "h3 executor retry fail held"]);
    let report = refused("receiver_may_escalate_to_human", 3);
    assert_eq!(
        (story(&report)[1].as_str(), &of(&report, "executor")["note"]),
        ("h2 executor call pass held", &json!("The executor reports cannot_comply (TOO_LONG): It needs 200 words"))
    );

    let sandbox = Sandbox::new(&[&envelope("report", "receiver_may_abort_if_constraint_violation"), refusal]);
    let mut pty = sandbox.open("step planner-executor --model openai/m");
    pty.sees("READY")
        .press(" ")
        .sees("PASSED h1")
        .press(" ")
        .sees("Space aborts the run: TOO_LONG")
        .press(" ")
        .sees("ABORTED h2")
        .press("q")
        .exits();
}

#[test]
fn an_ambiguous_goal_goes_to_a_person_and_back_to_the_planner() {
    let plans = ["clarify", "report"].map(|on_failure| envelope(on_failure, "receiver_must_attempt_and_report"));
    let sandbox =
        Sandbox::new(&[&plans[0], &plans[1], r#"{"status": "done", "code": "OK", "result": "Dear customer"}"#]);
    assert_eq!(of(&run(&sandbox, "planner-executor", 3), "human")["note"], "Which Saturday?");
    sandbox.run("review answer s.jsonl h2 'The 9th'").exits(0);
    let report = sandbox.run("resume s.jsonl --json").exits(0).json();
    let planner = of(&report, "planner");
    assert!(
        planner["prompt"][1]["content"].as_str().unwrap().starts_with("The goal:")
            && sandbox.asked()[1].ends_with("The 9th")
    );
    assert_eq!(planner["payload"]["parent_id"], "h3");
}

#[test]
fn a_briefing_is_checked_by_section_and_lands_in_the_system_prompt() {
    let most = "**Completed:** Read the logs\n## Key findings\nThe coupon lookup has no index\n## Decisions made\nNo rollback, as it undoes a fix\n## Open questions\nNone\n## Next action\nAdd the missing index";
    let sandbox = Sandbox::new(&[most, &format!("{most}\n\n**Watch out for**\nTable locks"), "Done."]);
    let report = run(&sandbox, "briefing", 0);
    assert_eq!(check(&report["handoffs"][0], "schema"), "fail: watch_out_for is missing");
    let prompt = &of(&report, "implementer")["prompt"];
    assert!(
        prompt[0]["content"].as_str().unwrap().ends_with("## Watch out for\nTable locks")
            && prompt[1]["content"] == "Add the missing index"
    );
}

#[test]
fn a_trivial_task_bypasses_the_supervisor_and_a_failed_one_is_rerouted() {
    assert_eq!(agents(&run(&Sandbox::new(&["Four."]), "supervisor --input 'task=What is 2 + 2?'", 0)), "generalist");
    let report = Sandbox::new(&[]).run("run supervisor --json").json();
    assert_eq!(
        (&of(&report, "calculator")["decision"], &of(&report, "supervisor")["to"]),
        (&json!("rerouted"), &json!(["researcher"]))
    );
    assert_eq!(of(&report, "synthesiser")["inputs"].as_array().unwrap().len(), 2);
}

#[test]
fn critics_who_approve_without_confidence_run_into_the_round_limit_and_the_editor() {
    let sandbox = Sandbox::new(&[]);
    let turn = std::sync::atomic::AtomicUsize::new(0);
    sandbox.server.answer_with(move |request| {
        let turn = turn.fetch_add(1, std::sync::atomic::Ordering::SeqCst);
        match request.text.contains("You check") {
            true => Reply::text(
                &json!({"feedback": format!("Point {turn}"), "approved": true, "confidence": 0.7}).to_string(),
            ),
            false => Reply::text(&format!("This is the text of turn {turn}")),
        }
    });
    let report = run(&sandbox, "draft-review", 0);
    assert_eq!(
        (agents(&report).matches("drafter").count(), &report["output"]["text"]),
        (3, &json!("This is the text of turn 9"))
    );
    sandbox.run("run draft-review --model openai/m --input threshold=0.7").exits(0).prints("turn 10");
}

#[test]
fn a_package_is_held_or_recovered_in_each_way_that_it_can_fail() {
    let mut package = of(&Sandbox::new(&[]).run("run handoff-package --json").json(), "summariser")["payload"].clone();
    (package["human_review_required"], package["review_summary"]) = (true.into(), "Is this fraud?".into());
    let sandbox = Sandbox::new(&[&package.to_string(), "The refund of 49 euros is allowed.", "Sorry."]);
    assert_eq!(of(&run(&sandbox, "handoff-package", 3), "support")["note"], "Is this fraud?");
    sandbox.run("review approve s.jsonl h1").exits(0);
    sandbox.run("resume s.jsonl").exits(0).prints("Sorry.");
    assert!(sandbox.asked()[1].contains("refund_policy: Duplicate") && !sandbox.asked()[1].contains("since 2021"));

    let report = run(&Sandbox::new(&["{}", "{}"]), "handoff-package --input fallback=person", 3);
    assert_eq!(agents(&report), "support support recover state_summary");

    let sandbox = Sandbox::new(&[]);
    sandbox.server.queue(Reply::stalling("{"));
    sandbox.run("new mine --from handoff-package").exits(0);
    sandbox.change("mine.toml", "timeout = 300", "timeout = 0.2");
    let report = run(&sandbox, "mine.toml", 3);
    assert_eq!(story(&report)[2], "h3 state_summary call pass held");
    assert_eq!(
        of(&report, "state_summary")["note"],
        "Only the bare state is known, because support failed: timed out after 0.2 s"
    );
}
