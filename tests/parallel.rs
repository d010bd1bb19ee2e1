//! Arms that run at once, and the join that waits for them.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Condvar, Mutex};

use serde_json::json;

use crate::support::keys::*;
use crate::support::*;

/// The left arm is one agent long, and the right one two.
const TEAM: &str = "start = ['left', 'right']
    agents.left = { prompt = 'L', next = 'judge' }
    agents.right = { prompt = 'R', next = 'further' }
    agents.further = { prompt = 'F', next = 'judge' }
    agents.judge = { join = true, prompt = '{{ received | join(\" \", attribute=\"text\") }}' }";

/// Holds the answer to `slow` until `last` has been asked.
fn delay(sandbox: &Sandbox, slow: &'static str, last: &'static str) {
    let (asked, signal) = (Mutex::new(false), Condvar::new());
    sandbox.server.answer_with(move |request| {
        let mut seen = asked.lock().unwrap();
        *seen |= request.last_message() == last;
        signal.notify_all();
        drop(signal.wait_while(seen, |seen| request.last_message() == slow && !*seen));
        Reply::text(request.last_message())
    });
}

#[test]
fn a_join_waits_for_the_longer_arm_and_its_order_is_the_routes() {
    let sandbox = Sandbox::with(TEAM);
    delay(&sandbox, "L", "F");
    let report = sandbox.report("", 0);
    assert_eq!(
        (&report["handoffs"][0]["from"], &report["output"]["text"], &of(&report, "judge")["step"]),
        (&json!("right"), &json!("L F"), &json!(3))
    );
    sandbox.run("save s.jsonl slow.json").exits(0);
    sandbox.change("p.toml", "start =", "limits.parallel = 1\nstart =");
    assert_eq!(agents(&sandbox.report("", 0)), "left right further judge");
    sandbox.run("test slow.json").exits(0);
    sandbox.run("diff slow.json s.jsonl --exit-code").exits(0);
}

#[test]
fn one_call_for_each_item_overlaps_up_to_the_limit() {
    let sandbox = Sandbox::with(
        "limits.parallel = 3\ninput.items = [1, 2, 3, 4, 5, 6]\nstart = { each = 'input.items', to = 'worker' }
        agents.worker = { next = 'sum' }
        agents.sum = { join = true, emit = 'received | map(attribute=\"text\") | join' }",
    );
    let most = sandbox.server.answer_in_groups(3, |request| Reply::text(request.last_message()));
    assert_eq!((&sandbox.report("", 0)["output"], most.load(SeqCst)), (&json!("123456"), 3));
}

#[test]
fn with_no_join_the_output_is_the_last_arms_whichever_ends_first() {
    let sandbox = Sandbox::with(
        "start = ['left', 'right']\nagents.left = { prompt = 'L', next = 'further' }\nagents.further.prompt = 'F'\nagents.right.prompt = 'R'",
    );
    assert_eq!(sandbox.report("", 0)["output"]["text"], "R");
    sandbox.change("p.toml", "start =", "output = 'ends | map(attribute=\"text\") | list'\nstart =");
    assert_eq!(sandbox.report("", 0)["output"], json!(["F", "R"]));
    sandbox.change("p.toml", "ends | map(attribute=\"text\") | list", "payload.gone");
    assert_eq!(
        sandbox.report("", 1)["error"].as_str().unwrap().split('.').next(),
        Some("the output cannot be worked out: gone is missing")
    );
}

#[test]
fn forking_one_arm_does_not_pay_for_the_other_again() {
    let sandbox = Sandbox::with(TEAM);
    let id = of(&sandbox.report("", 0), "left")["id"].clone();
    sandbox.write("edit.json", r#"{"text": "edited"}"#);
    sandbox.run(&format!("fork s.jsonl {id} --payload edit.json")).exits(0);
    sandbox.run("resume s.jsonl").exits(0).prints("edited F");
    assert_eq!(sandbox.asked()[4..], ["edited F"]);
    sandbox.replays("s.jsonl");
}

#[test]
fn a_failed_arm_stops_no_other_and_resume_asks_only_for_it() {
    let sandbox = Sandbox::with(TEAM);
    sandbox.server.answer_with(|request| match request.last_message() {
        "L" => Reply::error(400, json!({"message": "no"})),
        asked => Reply::text(asked),
    });
    assert_eq!(agents(&sandbox.report("", 1)), "right further");
    sandbox.reply(&["again", "Done."]);
    sandbox.run("resume s.jsonl").exits(0);
    assert_eq!(sandbox.asked()[3..], ["L", "again F"]);
}

#[test]
fn an_arm_that_ends_or_turns_away_is_not_waited_for() {
    let sandbox = Sandbox::with(&TEAM.replace(
        "prompt = 'F', next = 'judge'",
        "prompt = 'F', next = [{ when = 'false', to = 'judge' }, { to = 'end' }]",
    ));
    assert_eq!(of(&sandbox.report("", 0), "judge")["raw"], "L");
}

#[test]
fn an_inner_join_goes_before_an_outer_one_in_the_same_cycle() {
    let sandbox = Sandbox::with(
        "agents.top = { emit = 'visits.top', next = ['outer', 'split'] }
        agents.outer = { join = true, emit = 'received', next = [{ when = 'visits.outer < 2', to = 'top' }, { to = 'end' }] }
        agents.split = { emit = 'received', next = ['x', 'y'] }
        agents.x = { emit = 'received * 10', next = 'inner' }
        agents.y = { emit = 'received * 100', next = 'inner' }
        agents.inner = { join = true, emit = 'received', next = 'outer' }",
    );
    assert_eq!(sandbox.report("", 0)["output"], json!([2, [20, 200]]));
}

#[test]
fn in_the_workbench_arms_stream_at_once_and_each_is_held_or_edited_alone() {
    let sandbox = Sandbox::with(TEAM);
    sandbox.server.answer_with(|request| Reply::stalling(&format!("Part of {}", request.last_message())));
    let mut pty = sandbox.open("step p.toml --session s.jsonl");
    pty.sees("READY")
        .press(" ")
        .sees("2 calls are in flight")
        .sees("Part of L")
        .press("]")
        .sees("Part of R")
        .press(ESC)
        .sees("CANCELLED");
    sandbox.server.answer_with(|request| Reply::text(request.last_message()));
    pty.press(" ").sees("PASSED h1").mouse(0, "left→judge").press("mhold on\r").sees("in review");
    pty.press("c").sees("waits for the others").sees("waits for review: hold on");
    pty.press("e")
        .retype(r#"{"text": "mine"}"#)
        .press(KEEP)
        .sees("REVIEW h4")
        .press("a\r")
        .sees("READY")
        .press("c")
        .sees("FINISHED")
        .press("q")
        .exits();
    assert_eq!(sandbox.show("s.jsonl")["output"]["text"], "mine F");
}

#[test]
fn a_fan_out_that_cannot_fit_is_stopped_before_it_is_paid_for() {
    let sandbox = Sandbox::with(
        "limits.steps = 4\nagents.a = { emit = '[1, 2, 3, 4]', next = { each = 'payload', to = 'b' } }\nagents.b = {}",
    );
    assert!(
        sandbox.report("", 1)["error"].as_str().unwrap().starts_with("4 awaited turns would pass the limit of 4 steps")
    );
    assert!(sandbox.asked().is_empty());
    sandbox.change("p.toml", "steps = 4", "steps = 5");
    sandbox.run("resume s.jsonl --reload").exits(0);
}

#[test]
fn a_run_in_which_the_first_arm_aborts_last_replays_with_what_the_others_had_done() {
    let sandbox = Sandbox::with(&TEAM.replace("prompt = 'L', next = 'judge'", "prompt = 'L', next = { abort = 'no' }"));
    delay(&sandbox, "L", "F");
    assert!(agents(&sandbox.report("", 1)).contains("further"));
}
