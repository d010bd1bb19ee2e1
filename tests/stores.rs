//! `--memory`: memory that outlives a run. The live tests put the same cases to Redis.

use std::collections::BTreeSet;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::*;

pub const NOTES: &str = "memory.note = 'none'\ninput.word = 'x'
    agents.a = { prompt = '{{ memory.note }}+{{ input.word }}', reads = ['note'], writes = { note = 'payload.text' }, appends = { all = 'input.word' } }";

pub fn note(sandbox: &Sandbox, store: &str) -> Value {
    sandbox.write("peek.toml", "agents.a = { reads = ['note', 'all'], emit = 'memory' }");
    sandbox.run(&format!("run peek.toml --memory {store} --json")).exits(0).json()["output"].clone()
}

pub fn a_later_run_reads_it_and_only_a_first_branch_writes(store: &str) {
    let sandbox = Sandbox::with(NOTES);
    sandbox.report(&format!("--memory {store}"), 0);
    assert_eq!(sandbox.report(&format!("--memory {store} --input word=y"), 0)["output"]["text"], "none+x+y");
    sandbox.run("memory s.jsonl").prints("v2 set by a in h1").prints("v1 stored by p/a on 20");
    assert!(!sandbox.read("s.jsonl").contains(store.rsplit(['/', '@']).next().unwrap()));

    sandbox.run("fork s.jsonl h1").exits(0);
    sandbox.run(&format!("resume s.jsonl --memory {store}")).exits(0).prints("none+x+y").reports("b2 is a fork");
    sandbox.run("replay s.jsonl --live all").exits(0).prints("No difference");
    sandbox.run("compare s.jsonl -n 2").exits(0);
    assert_eq!(sandbox.asked()[1..], ["none+x+y"; 5]);
    assert_eq!(note(&sandbox, store), json!({"note": "none+x+y", "all": ["x", "y"]}));
}

pub fn a_write_over_somebody_elses_is_held_and_never_lost(store: &str) {
    for (way_on, kept) in [("review approve s.jsonl h1", "none+slow"), ("fork s.jsonl h1", "none+fast")] {
        let (sandbox, key) = (Sandbox::with(NOTES), way_on.split(' ').next().unwrap());
        sandbox.change("p.toml", "note", key);
        sandbox.run(&format!("run p.toml --session s.jsonl --memory {store} --input word=slow --break a")).exits(3);
        sandbox.run(&format!("run p.toml --memory {store} --input word=fast")).exits(0);
        sandbox.run("resume s.jsonl").exits(2).reports("--memory");
        sandbox
            .run(&format!("resume s.jsonl --memory {store}"))
            .exits(3)
            .reports("was changed in the store by p/a after h1 read it");
        sandbox.run("review approve s.jsonl h1").exits(2).reports("--memory");
        sandbox.run(&if key == "review" { format!("{way_on} --memory {store}") } else { way_on.into() }).exits(0);
        sandbox.run(&format!("run p.toml --memory {store} --input word=next")).exits(0).prints(&format!("{kept}+next"));
    }
}

pub fn an_approval_overwrites_only_what_the_person_was_shown(store: &str) {
    let sandbox = Sandbox::with(NOTES);
    let write = |word: &str| sandbox.run(&format!("run p.toml --memory {store} --input word={word}")).exits(0);
    sandbox.run(&format!("run p.toml --session s.jsonl --memory {store} --input word=slow --break a")).exits(3);
    write("fast");
    sandbox.run(&format!("resume s.jsonl --memory {store}")).exits(3).reports(r#"is now "none+fast" (version 1)"#);
    write("later");
    let approve = format!("review approve s.jsonl h1 --memory {store}");
    sandbox.run(&approve).exits(3).prints(r#"is now "none+fast+later" (version 2)"#);
    assert_eq!(note(&sandbox, store)["note"], "none+fast+later");
    sandbox.run(&approve).exits(0);
    assert_eq!(note(&sandbox, store), json!({"note": "none+slow", "all": ["fast", "later", "slow"]}));
    sandbox.replays("s.jsonl");
}

pub fn a_run_goes_on_only_with_its_own_store(store: &str, other: &str) {
    let sandbox = Sandbox::with(NOTES);
    sandbox.run(&format!("run p.toml --session s.jsonl --memory {store} --break a")).exits(3);
    for _ in 0..2 {
        for command in ["resume s.jsonl", "review approve s.jsonl h1"] {
            sandbox
                .run(&format!("{command} --memory {other}"))
                .exits(2)
                .reports("is not the memory store that this run");
        }
        sandbox.run(&format!("run p.toml --memory {other} --input word=other")).exits(0);
    }
    sandbox.run(&format!("resume s.jsonl --memory {store}")).exits(0);
    assert_eq!(note(&sandbox, other)["all"], json!(["other", "other"]));
}

pub fn of_several_processes_exactly_one_wins_each_task(store: &str) {
    let sandbox = Sandbox::with("");
    sandbox.server.answer_with(|request| Reply::text(&json!({"answer": request.last_message()}).to_string()));
    let tasks: Value =
        (0..24).map(|n| json!({"id": format!("t{n}"), "type": "research", "task": format!("Task {n}")})).collect();
    sandbox.write("tasks.json", tasks.to_string());
    let line =
        |n| format!("run blackboard --model openai/m --input tasks=@tasks.json --memory {store} --session {n}.jsonl");
    let runs: Vec<_> = (0..3)
        .map(|n| sandbox.command(&line(n)).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
        .collect();
    runs.into_iter().for_each(|mut run| assert!(run.wait().unwrap().success()));
    assert_eq!((sandbox.asked().len(), BTreeSet::from_iter(sandbox.asked()).len()), (24, 24));
    (0..3).for_each(|n| sandbox.replays(&format!("{n}.jsonl")));
    let board = sandbox.run(&format!("{} --json", line(3))).exits(0).json()["output"].clone();
    assert!(board["tasks"].as_array().unwrap().iter().all(|task| task["status"] == "complete"));
    assert_eq!([&board["tasks"], &board["results"]].map(|list| list.as_array().unwrap().len()), [24, 24]);
}

#[test]
fn a_file_is_read_by_a_later_run_and_written_only_by_a_first_branch() {
    a_later_run_reads_it_and_only_a_first_branch_writes("store.json");
}

#[test]
fn a_write_over_somebody_elses_in_a_file_is_held() {
    a_write_over_somebody_elses_is_held_and_never_lost("store.json");
}

#[test]
fn an_approval_overwrites_only_the_version_in_a_file_that_was_shown() {
    an_approval_overwrites_only_what_the_person_was_shown("store.json");
}

#[test]
fn a_mistyped_file_is_refused() {
    a_run_goes_on_only_with_its_own_store("store.json", "stoer.json");
}

#[test]
fn a_file_that_has_moved_is_known_by_its_history_and_is_missed_where_it_was() {
    let sandbox = Sandbox::with(NOTES);
    sandbox.run("run p.toml --memory m.json").exits(0);
    sandbox.run("run p.toml --session s.jsonl --memory m.json --break a").exits(3);
    std::fs::rename(sandbox.path("m.json"), sandbox.path("moved.json")).unwrap();
    sandbox.run("resume s.jsonl --memory m.json").exits(2).reports("has none of the memory that this run has used");
    sandbox.run("resume s.jsonl --memory moved.json").exits(0).prints("none+x+x");
}

#[test]
#[cfg(unix)]
fn a_wait_for_the_lock_says_so_and_can_be_ended() {
    use std::io::{BufRead, BufReader};

    use rustix::process::{Pid, Signal, kill_process};

    let sandbox = Sandbox::with(NOTES);
    let lock = std::fs::File::create(sandbox.path(".m.json.lock")).unwrap();
    lock.lock().unwrap();
    sandbox.run("run p.toml --session s.jsonl --memory m.json --break a").exits(3);
    let mut pty = sandbox.open("open s.jsonl --memory m.json");
    pty.sees("PASSED h1").press(" ").sees("Waiting for another process").signal(Signal::TERM).exits();
    for signal in [Some(Signal::INT), Some(Signal::TERM), None] {
        let mut command = sandbox.command("resume s.jsonl --memory m.json");
        let mut baton = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut said = BufReader::new(baton.stderr.take().unwrap()).lines();
        assert!(said.any(|line| line.unwrap().starts_with("Waiting for another process to unlock")));
        match signal {
            Some(signal) => kill_process(Pid::from_child(&baton), signal).unwrap(),
            None => lock.unlock().unwrap(),
        }
        eventually("Baton to end", || baton.try_wait().unwrap().is_some());
        assert_eq!(baton.wait().unwrap().code(), Some(if signal.is_some() { 3 } else { 0 }));
    }
    assert_eq!((note(&sandbox, "m.json")["all"].take(), sandbox.asked().len()), (json!(["x"]), 1));
}

#[test]
fn processes_that_share_a_file_claim_each_task_once() {
    of_several_processes_exactly_one_wins_each_task("store.json");
}

#[test]
fn a_claim_that_loses_is_made_again_on_the_new_board() {
    let sandbox =
        Sandbox::with("memory.n = 0\nagents.a = { reads = ['n'], emit = 'memory.n + 1', writes = { n = 'payload' } }");
    sandbox.run("run p.toml --session s.jsonl --memory m.json --break a").exits(3);
    sandbox.run("run p.toml --memory m.json").exits(0).prints("1");
    sandbox.run("resume s.jsonl --memory m.json").exits(0).prints("2").reports("Baton ran it again");
    sandbox.replays("s.jsonl");
}

#[test]
fn a_write_is_made_once_though_its_decision_was_lost_in_a_crash() {
    let sandbox = Sandbox::with(NOTES);
    sandbox.report("--memory m.json", 0);
    let log = sandbox.read("s.jsonl");
    sandbox.write("s.jsonl", &log[..log.trim_end().rfind('\n').unwrap() + 1]);
    sandbox.run("resume s.jsonl --memory m.json").exits(0);
    assert_eq!(note(&sandbox, "m.json"), json!({"note": "none+x", "all": ["x"]}));
}

#[test]
fn what_is_no_store_is_refused_before_any_call_and_left_alone() {
    let sandbox = Sandbox::with(NOTES);
    let free = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    sandbox.write("cut.json", "{");
    sandbox.write("new.json", r#"{"format": "baton-memory", "version": 2}"#);
    for (store, why) in [
        ("hand.json".to_owned(), "not a Baton memory file"),
        ("cut.json".into(), "not valid JSON"),
        (format!(":hunter2@{free}"), "write redis://HOST:PORT"),
        ("new.json".into(), "format version 2"),
        ("s3://bucket".into(), "cannot be at s3://"),
        (format!("redis://:hunter2@{free}"), "cannot use Redis at 127.0.0.1"),
    ] {
        let ran = sandbox.run(&format!("run p.toml --memory {store}")).exits(2).reports(why);
        assert!(!ran.err.contains("hunter2"));
    }
    assert_eq!((sandbox.asked().len(), sandbox.read("hand.json").as_str()), (0, BY_HAND));
    sandbox.run("run researcher-writer --memory m.json").exits(2).reports("no memory to keep");
}

#[test]
fn a_rerun_of_a_held_write_reads_the_new_value_and_is_not_held() {
    let sandbox = Sandbox::with(NOTES);
    sandbox.run("run p.toml --session s.jsonl --memory m.json --input word=slow --break a").exits(3);
    sandbox.run("run p.toml --memory m.json --input word=fast").exits(0);
    let mut pty = sandbox.open("open s.jsonl --memory m.json");
    pty.sees("PASSED h1")
        .press(" ")
        .sees("REVIEW h1")
        .press("R\r")
        .sees("PASSED h2")
        .press(" ")
        .sees("FINISHED")
        .press("q")
        .exits();
    assert_eq!(note(&sandbox, "m.json"), json!({"note": "none+fast+slow", "all": ["fast", "slow"]}));
    sandbox.replays("s.jsonl");
}
