//! A collector's file, with one run after another.

use serde_json::json;

use super::*;

/// The second has an unprinted object in its writer's prompt.
pub fn with_three_runs() -> Sandbox {
    let (sandbox, _) = with_samples();
    let faulty =
        later_trace(&sandbox, 2).replace("Facts: Order", "Facts: [object Object] Order").replace("leaks", "hums");
    sandbox.write("all.jsonl", [later_trace(&sandbox, 3), later_trace(&sandbox, 1), faulty].concat());
    sandbox
}

#[test]
fn they_are_listed_and_picked_by_number_or_by_id() {
    let sandbox = with_three_runs();
    let listed = sandbox.run("show all.jsonl").exits(0).prints("3 runs. --run ID picks one.");
    let second = listed.out.lines().nth(2).unwrap();
    for part in ["2    2026-09-2", "2a2a2a2a", "1 fault", "clerk, writer", "My kettle from order 5831 hums"] {
        assert!(second.contains(part), "{second}");
    }
    assert_eq!(
        sandbox.show("all.jsonl")["runs"][1]["findings"],
        json!([{"kind": "stringified-object", "level": "fault"}])
    );
    sandbox.run("check all.jsonl").exits(1);
    sandbox.run("check all.jsonl --run 3").exits(0);
    sandbox.run("check all.jsonl --run 2a2a").exits(1).prints("h3 stringified-object");
    sandbox.run("diff all.jsonl --run 1 --run 3 --exit-code").exits(0);
    sandbox.run("diff all.jsonl --run 1 --run 2 --exit-code").exits(1).prints("hums");
    sandbox.run("diff genai.jsonl all.jsonl --run 2 --exit-code").exits(1).prints("hums");
    for line in ["import all.jsonl", "trace all.jsonl kettle", "show all.jsonl --run 4", "diff all.jsonl genai.jsonl"] {
        sandbox.run(line).exits(2).reports("Pick one with --run ID").reports("3a3a3a3a");
    }
}

#[test]
fn traces_of_one_session_are_one_run() {
    let sandbox = with_three_runs();
    sandbox.change(
        "all.jsonl",
        r#""attributes":[]"#,
        r#""attributes":[{"key":"session.id","value":{"stringValue":"s"}}]"#,
    );
    assert_eq!(sandbox.show("all.jsonl")["totals"]["calls"], 9);
}

#[test]
fn arms_that_finish_in_another_order_make_no_difference() {
    let (sandbox, _) = with_samples();
    let lines = sandbox.lines("langsmith.jsonl");
    let arm = |end: &str| {
        let arm = lines[2].replace("writer:1", "critic:1").replace("You are Writer", "You are Critic");
        arm.replace("000000000000000c", "00000000000000cc").replace("1790000009000", end)
    };
    sandbox.write("a.jsonl", format!("{}\n{}", lines.join("\n"), arm("1790000008000")));
    sandbox.write("b.jsonl", format!("{}\n{}", lines.join("\n"), arm("1790000009500")));
    assert_eq!(
        ["a.jsonl", "b.jsonl"].map(|it| agents(&sandbox.show(it))),
        ["clerk clerk critic writer", "clerk clerk writer critic"]
    );
    sandbox.run("diff a.jsonl b.jsonl --exit-code").exits(0);
}
