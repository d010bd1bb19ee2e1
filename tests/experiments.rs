//! `compare`, `C` and `eval`.

use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};

use crate::support::keys::*;
use crate::support::*;

const HANDY: &str = "contract = 'c'\n[contracts.c]\nformat = 'text'\nchecks = [{ name = 'handy', test = \"'hand' in payload.text\", level = 'warn' }]\n[contracts.notes]";

/// The scribe repeats its prompt, and the scout finds "hand" only when asked to dig.
fn echo(request: &Request) -> Reply {
    match request.last_message() {
        asked if asked.starts_with("Dig") => Reply::text(BY_HAND),
        asked if asked.starts_with("Look") => Reply::text(GOOD),
        asked => Reply::text(asked),
    }
}

fn edited() -> Sandbox {
    let sandbox = Sandbox::new(&[]);
    sandbox.server.answer_with(echo);
    sandbox.change("p.toml", "[contracts.notes]", HANDY);
    sandbox.configure("[prices.\"openai/test\"]\ninput = 10.0\noutput = 160.0");
    sandbox.run("run p.toml --session s.jsonl").exits(0);
    sandbox.run("fork s.jsonl h1 --payload hand.json").exits(0);
    sandbox
}

/// `passed/n` on each side.
fn rate(report: &Value, name: &str) -> Vec<String> {
    let row = report["checks"].as_array().unwrap().iter().rfind(|row| row["name"] == name).unwrap();
    row["sides"].as_array().unwrap().iter().map(|side| format!("{}/{}", side["passed"], side["n"])).collect()
}

#[test]
fn an_edit_is_compared_downstream_only_with_intervals_and_cost() {
    let sandbox = edited();
    let log = sandbox.read("s.jsonl");
    let ran = sandbox.run("compare s.jsonl -n 5 --out runs").exits(0).reports("10/10 runs");
    let expected = "\
5 runs a side from scout→scribe
original: h1 is forwarded · openai/test
edited: h3 is forwarded · openai/test

            original           edited
scribe
  parsed    5/5 100% (57–100)  5/5 100% (57–100)
  schema    5/5 100% (57–100)  5/5 100% (57–100)
  handy     0/5   0% (0–43)    5/5 100% (57–100)  ▲ better
the run
  finished  5/5 100% (57–100)  5/5 100% (57–100)
  used      5 calls, 125 tok   5 calls, 125 tok
  cost      $0.0050            $0.0050
";
    ran.prints(expected).prints("original-run-1.jsonl  missed: handy");
    assert!(sandbox.asked()[2..].iter().all(|asked| asked.starts_with("Write")) && sandbox.asked().len() == 12);
    assert_eq!(sandbox.show("runs/edited-run-5.jsonl")["output"]["text"], "Write this up:\nmoon, by hand");
    assert_eq!(sandbox.read("s.jsonl"), log);
    for id in ["h1", "h3"] {
        sandbox
            .run(&format!("compare s.jsonl {id} -n 2"))
            .exits(0)
            .prints("0/2   0% (0–66)    2/2 100% (34–100)  ? unclear");
    }
    sandbox.run("compare s.jsonl --out runs").exits(2).reports("already exists");
}

#[test]
fn a_new_prompt_is_asked_afresh_and_both_sides_meet_the_new_checks() {
    let sandbox = Sandbox::new(&[]);
    sandbox.server.answer_with(echo);
    sandbox.run("run p.toml --session s.jsonl").exits(0);
    sandbox.change("p.toml", "Look into", "Dig into");
    sandbox.change("p.toml", "[contracts.notes]", HANDY);
    sandbox.run("compare s.jsonl").exits(2).reports("nothing on the current branch");
    sandbox.run("fork s.jsonl h1 --reload --model ollama/other").exits(0);
    let report = sandbox.run("compare s.jsonl -n 3 --json --expect \"'spin' in payload.text\"").exits(0).json();
    assert_eq!([rate(&report, "enough facts"), rate(&report, "handy")], [["3/3", "3/3"], ["0/3", "3/3"]]);
    assert_eq!(rate(&report, "'spin' in payload.text"), ["3/3", "0/3"]);
    assert_eq!(sandbox.models()[2..].iter().filter(|model| *model == "other").count(), 6);
}

#[test]
fn a_rejected_original_goes_through_only_on_a_recorded_override() {
    let sandbox = Sandbox::new(&[THIN, THIN]);
    sandbox.server.answer_with(echo);
    sandbox.run("run p.toml --session s.jsonl").exits(3);
    sandbox.run("review approve s.jsonl h2 --payload hand.json").exits(0);
    sandbox.run("compare s.jsonl -n 1 --out runs").exits(0).prints("h2 is forwarded over its failed checks");
    sandbox.run("show runs/original-run-1.jsonl").prints("tester overrode enough facts");
}

#[test]
fn runs_overlap_up_to_the_limit_and_no_further() {
    let sandbox = edited();
    let most = sandbox.server.answer_in_groups(3, echo);
    sandbox.run("compare s.jsonl -n 6 --jobs 3").exits(0);
    assert_eq!(most.load(SeqCst), 3);
}

#[test]
fn a_budget_or_a_dead_server_stops_it_early() {
    let sandbox = edited();
    sandbox
        .run("compare s.jsonl -n 50 -j 1 --usd-budget 0.004")
        .exits(1)
        .prints("2/2")
        .prints("$0.0040 is spent, of a budget of $0.0040");
    assert_eq!(sandbox.asked().len(), 2 + 4);
    sandbox.server.answer_with(|_| Reply::error(401, json!({"message": "bad key"})));
    sandbox.run("compare s.jsonl -n 50 -j 1").exits(1).prints("no run got a reply").prints("bad key");
    assert_eq!(sandbox.asked().len(), 6 + 3);
}

#[test]
fn c_compares_in_the_workbench_and_esc_cancels() {
    let sandbox = edited();
    let mut pty = sandbox.open("open s.jsonl");
    pty.sees("PASSED h3").press("c").sees("C did it work?").press("C").sees("Original against edited, from h3");
    pty.press("0\r")
        .sees("from 1 to 1000")
        .press(CLEAR)
        .press("4\r")
        .sees("4/4 100% (51–100)  ▲ better")
        .sees("FINISHED");
    sandbox.server.answer_with(|_| Reply::stalling("Hm"));
    pty.press("qC\r").sees("0 of 20 runs").press("q ").sees("A comparison is running");
    pty.press(ESC).sees("Stopped early: cancelled").press("qq").exits();
    assert!(sandbox.asked().len() <= 3 + 8 + 4);
}

#[test]
fn a_recording_cannot_be_measured() {
    let sandbox = edited();
    sandbox.write("rows.jsonl", "{}");
    sandbox.run("eval researcher-writer --inputs rows.jsonl").exits(2).reports("--model");
    sandbox.run("save s.jsonl f.json").exits(0);
    sandbox.run("compare f.json -n 2").exits(2).reports("--model");
    assert_eq!(
        rate(&sandbox.run("compare f.json -n 2 --model openai/m --json").exits(0).json(), "handy"),
        ["0/2", "2/2"]
    );
}

#[test]
fn eval_runs_each_row_and_keeps_each_run_out_of_the_way() {
    let sandbox = Sandbox::new(&[]);
    sandbox.server.answer_with(|request| if request.text.contains("fog") { Reply::text(THIN) } else { echo(request) });
    sandbox.write("rows.jsonl", "\u{feff}{\"topic\": \"ice\"}\r\n\r\n{\"topic\": \"fog\"}\r\n{}");
    let report = sandbox.run("eval p.toml --inputs rows.jsonl --repeat 2 --json").exits(3).json();
    assert_eq!([rate(&report, "enough facts"), rate(&report, "finished")], [["4/6"], ["4/6"]]);
    let runs = report["runs"].as_array().unwrap();
    let topics: Vec<Value> =
        runs.iter().map(|run| sandbox.show(run["session"].as_str().unwrap())["input"]["topic"].clone()).collect();
    assert_eq!(topics, ["ice", "ice", "fog", "fog", "tides", "tides"]);
    assert!(runs[2]["session"].as_str().unwrap().ends_with("line-3-run-1.jsonl"));
    sandbox.run("review list").reports("Nothing waits");

    sandbox.write("rows.jsonl", "{\"topic\": \"moon\"}\n");
    sandbox.run("eval p.toml --inputs rows.jsonl --expect 'input.topic in payload.text'").exits(0);
    sandbox
        .run("eval p.toml --inputs rows.jsonl --expect \"'sun' in payload.text\"")
        .exits(1)
        .prints("0/1")
        .prints("is false (text is");
    sandbox.run("eval p.toml --inputs rows.jsonl --expect payload.facts").exits(2).reports("Choose from: text");
    sandbox.open("eval p.toml --inputs rows.jsonl").until("the bar", |pty| pty.wrote("░") && pty.wrote("finished"));
}

#[test]
fn a_bad_row_is_named_before_any_call() {
    let sandbox = Sandbox::new(&[]);
    for (rows, why) in [
        ("{\"topic\": \"a\"}\n{\"topik\": \"b\"}", "rows.jsonl:2: p has no input `topik`"),
        ("{\"topic\": 1}", "must be a string"),
        ("{\"topic\": \"a\",}", "trailing comma"),
        ("[{\"topic\": \"a\"}]", "this is a list"),
        ("[\n{\"topic\": \"a\"}\n]", "one JSON document over several lines"),
        ("\n", "has no rows"),
    ] {
        sandbox.write("rows.jsonl", rows);
        sandbox.run("eval p.toml --inputs rows.jsonl").exits(2).reports(why);
    }
    assert!(sandbox.asked().is_empty());
}
