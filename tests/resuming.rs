//! `resume` of many runs, and `--reload` of what is held.

use serde_json::json;

use crate::support::*;

fn statuses(ran: &Ran) -> Vec<String> {
    ran.json()["runs"].as_array().unwrap().iter().map(|run| run["status"].as_str().unwrap().to_owned()).collect()
}

/// The replies that answered the old contract count as stale.
#[track_caller]
fn passes_as_a_test(sandbox: &Sandbox, session: &str) {
    sandbox.run(&format!("save {session} replayed.json --force")).exits(0);
    sandbox.run("test replayed.json").exits(0);
}

#[test]
fn a_folder_goes_on_where_it_is_decided_and_the_status_tells_the_worst() {
    let sandbox = Sandbox::held(&["held/a.jsonl", "held/b.jsonl", "held/c.jsonl"]);
    let waiting = sandbox.read("held/c.jsonl");
    sandbox.run("review approve held/a.jsonl h2 --force").exits(0);
    sandbox.run("review approve held/b.jsonl h2 --payload hand.json").exits(0);
    let ran = sandbox.run("resume held --model openai/other").exits(3);
    ran.prints("h2 fails enough facts").prints("3 runs: 2 finished, 1 needs review");
    assert_eq!((sandbox.read("held/c.jsonl"), sandbox.asked().len()), (waiting, 8));
    sandbox.run("resume held/a.jsonl held/b.jsonl").exits(0);
    assert_eq!(sandbox.asked().len(), 8);

    sandbox.reply(&[THIN, THIN]);
    sandbox.run("run p.toml --session held/d.jsonl").exits(3);
    sandbox.run("review abort held/d.jsonl h2").exits(0);
    let ran = sandbox.run("resume held --json").exits(1);
    assert_eq!(statuses(&ran), ["finished", "finished", "needs_review", "failed"]);
    assert_eq!(
        (&ran.json()["runs"][2]["waiting"], &ran.json()["runs"][3]["error"]),
        (&json!(["h2"]), &json!("aborted at h2"))
    );
    assert_eq!(ran.json()["runs"][0]["output"], json!({"text": "Done."}));
}

#[test]
fn a_run_that_fails_is_open_or_is_undecided_keeps_no_other_from_going_on() {
    let sandbox = Sandbox::held(&["held/a.jsonl", "held/b.jsonl", "held/c.jsonl"]);
    sandbox.reply(&[GOOD]);
    sandbox.run("run p.toml --session held/d.jsonl --break scout").exits(3);
    ["a", "b", "c"]
        .iter()
        .for_each(|it| _ = sandbox.run(&format!("review approve held/{it}.jsonl h2 --force")).exits(0));
    let mut pty = sandbox.open("open held/b.jsonl");
    pty.sees("READY");
    sandbox.server.queue(Reply::error(401, json!({"message": "No."})));
    let ran = sandbox.run("resume held -j 1").exits(1).prints("in use by `baton open`").prints("nobody has decided h1");
    ran.prints("4 runs: 1 finished, 1 failed, 2 paused");
    pty.press("q").exits();
    sandbox.run("resume held").exits(3).prints("3 finished, 1 paused");
    sandbox.run("resume held held/d.jsonl").exits(0);
}

#[test]
fn no_more_runs_go_on_at_once_than_were_asked_for() {
    let names = Vec::from_iter((0..6).map(|n| format!("held/{n}.jsonl")));
    let sandbox = Sandbox::held(&Vec::from_iter(names.iter().map(String::as_str)));
    names.iter().for_each(|name| _ = sandbox.run(&format!("review approve {name} h2 --force")).exits(0));
    let most = sandbox.server.answer_in_groups(3, |_| Reply::text("Done."));
    sandbox.run("resume held --jobs 3").exits(0);
    assert_eq!(most.load(std::sync::atomic::Ordering::SeqCst), 3);
}

#[test]
fn a_reload_judges_what_is_held_again_and_asks_its_sender_nothing() {
    let sandbox = Sandbox::held(&["s.jsonl"]);
    let before = sandbox.read("s.jsonl");
    sandbox.run("resume s.jsonl --reload").exits(3);
    assert_eq!(sandbox.read("s.jsonl"), before);

    sandbox.tune("retries = 5");
    sandbox.change(
        "p.toml",
        "enough facts\", test = \"payload.facts | length >= 2",
        "many\", test = \"payload.facts | length >= 3",
    );
    sandbox.run("resume s.jsonl --reload").exits(3).reports("h3 scout→scribe  fail  h2 judged again").reports("many");
    assert_eq!(sandbox.asked().len(), 2);

    sandbox.change("p.toml", ">= 3", ">= 1");
    let report = sandbox.run("resume s.jsonl --reload --json").exits(0).json();
    let expected = ["h2 scout retry fail rejudged", "h3 scout retry fail rejudged", "h4 scout retry pass forwarded"];
    assert_eq!(story(&report)[1..4], expected);
    assert_eq!((&report["totals"]["calls"], &*sandbox.asked()[2]), (&json!(3), "Write this up:\nmoon"));
    let tokens =
        |line: &str| serde_json::from_str::<serde_json::Value>(line).unwrap()["input_tokens"].as_u64().unwrap();
    assert_eq!(sandbox.run("log s.jsonl").out.lines().map(tokens).sum::<u64>(), 60);
}

#[test]
fn a_run_that_was_judged_again_is_kept_as_a_test() {
    let sandbox = Sandbox::new(&[THIN, "Done.", "No JSON.", THIN, "Done."]);
    sandbox.tune("retries = 0");
    sandbox.run("run p.toml --session s.jsonl").exits(3);
    sandbox.change("p.toml", ">= 2", ">= 1");
    sandbox.run("resume s.jsonl --reload").exits(0);
    passes_as_a_test(&sandbox, "s.jsonl");
    assert_eq!(
        story(&sandbox.show("replayed.json")),
        ["h2 scout call pass forwarded", "h3 scribe call pass forwarded"]
    );

    sandbox.write("p.toml", PIPELINE);
    sandbox.run("run p.toml --session t.jsonl").exits(3);
    sandbox.change("p.toml", ">= 2", ">= 1");
    sandbox.run("resume t.jsonl --reload").exits(0);
    passes_as_a_test(&sandbox, "t.jsonl");
}

#[test]
fn a_reload_is_no_way_past_a_review() {
    let sandbox = Sandbox::new(&[THIN, THIN, THIN, THIN]);
    sandbox.change("p.toml", "next = \"scribe\"", "next = { to = 'scribe', review = 'Is it fine?' }");
    sandbox.run("run p.toml --session routed.jsonl").exits(3);
    sandbox.write("p.toml", PIPELINE);
    sandbox.run("run p.toml --session marked.jsonl").exits(3);
    sandbox.open("open marked.jsonl").sees("HELD h2").press("mask legal\r").sees("REVIEW h2").press("q").exits();
    sandbox.change("p.toml", ">= 2", ">= 1");
    sandbox.run("resume . --reload").exits(3).prints("h3: ask legal").prints("h3: Is it fine?");
    assert_eq!(sandbox.asked().len(), 4);
}

#[test]
fn a_judge_is_asked_again_only_where_its_question_has_changed() {
    let no = r#"{"reason": "It gives no cause.", "answer": "no"}"#;
    let sandbox =
        Sandbox::new(&[GOOD, no, GOOD, no, "Done.", r#"{"reason": "It is brief.", "answer": "yes"}"#, "Done."]);
    sandbox.tune("retries = 0");
    sandbox.change(
        "p.toml",
        ">= 2\" }",
        ">= 2\" }, { name = 'good', ask = 'Is it explained?', model = 'openai/cheap' }",
    );
    ["a", "b"].iter().for_each(|it| _ = sandbox.run(&format!("run p.toml --session {it}.jsonl")).exits(3));
    sandbox.change("p.toml", "name = 'good'", "name = 'good', level = 'warn'");
    let report = sandbox.run("resume a.jsonl --reload --json").exits(0).json();
    assert_eq!(check(of(&report, "scout"), "good"), "warn: It gives no cause.");
    passes_as_a_test(&sandbox, "a.jsonl");
    sandbox.change("p.toml", "explained", "short");
    sandbox.run("resume b.jsonl --reload").exits(0);
    assert_eq!(sandbox.models()[4..], ["test", "cheap", "test"]);
}

#[test]
fn a_pipeline_that_has_moved_stands_only_for_the_runs_of_its_name() {
    let sandbox = Sandbox::held(&["held/a.jsonl"]);
    sandbox.write("q.toml", PIPELINE);
    sandbox.reply(&[THIN, THIN]);
    sandbox.run("run q.toml --session held/b.jsonl").exits(3);
    std::fs::remove_file(sandbox.path("p.toml")).unwrap();
    sandbox.run("resume held --reload").exits(1).prints("p.toml");
    ["mine/p.toml", "mine/r.toml"].iter().for_each(|it| sandbox.write(it, PIPELINE.replace(">= 2", ">= 1")));
    sandbox.run("resume held --pipeline mine/r.toml").exits(2).reports("and none of `r`");
    sandbox.run("resume held/a.jsonl held/a.jsonl --pipeline mine/r.toml").exits(2).reports("and none of `r`");
    assert_eq!(
        statuses(&sandbox.run("resume held --pipeline mine/p.toml --json").exits(3)),
        ["finished", "needs_review"]
    );
}
