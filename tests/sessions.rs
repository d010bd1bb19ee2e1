//! The session log: what survives, and what is refused.

use crate::support::*;

fn finished() -> Sandbox {
    let sandbox = Sandbox::new(&[GOOD, "Déjà vu."]);
    sandbox.run("run p.toml --session s.jsonl").exits(0);
    sandbox
}

#[test]
fn a_session_cut_anywhere_resumes_without_repeating_a_logged_call() {
    let sandbox = finished();
    let whole = sandbox.read("s.jsonl");
    let ends: Vec<usize> = whole.match_indices('\n').map(|(at, _)| at + 1).collect();
    let in_a_letter = whole.find('é').unwrap() + 1;
    for cut in ends[3..]
        .iter()
        .flat_map(|end| [end - 1, *end, end + 20])
        .chain([in_a_letter])
        .filter(|&cut| cut <= whole.len())
    {
        let sandbox = Sandbox::new(&[]);
        sandbox.write("s.jsonl", &whole.as_bytes()[..cut]);
        let lines = whole.lines().zip(&ends).filter(|(_, end)| **end - 1 <= cut);
        let logged = lines.filter(|(line, _)| line.contains(r#"{"call":{"id""#)).count();
        [GOOD, "Déjà vu."][logged..].iter().for_each(|text| sandbox.server.queue(Reply::text(text)));
        let ran = sandbox.run("resume s.jsonl").exits(0).prints("Déjà vu.");
        assert_eq!(ran.err.contains("cut short"), !ends.contains(&cut) && !ends.contains(&(cut + 1)), "{cut}");
        assert_eq!(sandbox.server.requests().len(), 2 - logged, "{cut}");
        assert_eq!(story(&sandbox.show("s.jsonl")), ["h1 scout call pass forwarded", "h2 scribe call pass forwarded"]);
    }
}

#[test]
fn a_reader_repairs_nothing() {
    let sandbox = finished();
    let torn = sandbox.read("s.jsonl") + "{\"at\":\"20";
    sandbox.write("s.jsonl", &torn);
    sandbox.run("show s.jsonl").exits(0).reports("cut short").prints("finished");
    assert_eq!(sandbox.read("s.jsonl"), torn);
}

#[test]
fn damage_is_reported_by_line_and_what_precedes_it_opens_read_only() {
    let sandbox = finished();
    for damage in ["not JSON", r#"{"at":"2026-01-01T00:00:00Z","event":{"select":{"branch":"b7"}}}"#] {
        let mut lines: Vec<String> = sandbox.read("s.jsonl").lines().map(String::from).collect();
        lines[7] = damage.into();
        let damaged = lines.join("\n") + "\n";
        sandbox.write("d.jsonl", &damaged);
        let report = sandbox.run("show d.jsonl --json").exits(2).reports("d.jsonl:8: this line is damaged").json();
        assert_eq!(story(&report), ["h1 scout call pass forwarded"]);
        sandbox.run("resume d.jsonl").exits(2).reports("d.jsonl:8");
        sandbox.open("open d.jsonl").sees("READ-ONLY").sees("- moon").press(" e").sees("d.jsonl:8").press("q").exits();
        assert_eq!(sandbox.read("d.jsonl"), damaged);
    }
}

#[test]
fn unknown_fields_bad_payloads_and_windows_line_ends_do_not_stop_a_load() {
    let sandbox = finished();
    let expected = story(&sandbox.show("s.jsonl"));
    sandbox.change("s.jsonl", "\"step\":", "\"later\":{\"x\":1.5},\"step\":");
    sandbox.change("s.jsonl", "\"payload\":\"{", "\"payload\":\"{{");
    sandbox.write("s.jsonl", format!("\u{feff}{}\r\n", sandbox.read("s.jsonl").replace('\n', "\r\n")));
    assert_eq!(story(&sandbox.show("s.jsonl")), expected);
}

#[test]
fn other_files_and_newer_versions_are_refused_by_name() {
    let sandbox = finished();
    sandbox.run("save s.jsonl f.json").exits(0);
    sandbox.change("s.jsonl", "\"version\":2", "\"version\":3");
    sandbox.change("f.json", "\"version\": 2", "\"version\": 3");
    sandbox.write("empty.jsonl", "");
    for (file, expected) in [
        ("s.jsonl", "format version 3"),
        ("f.json", "format version 3"),
        ("p.toml", "not a Baton"),
        ("empty.jsonl", "is empty"),
        ("gone", "no such file"),
    ] {
        sandbox.run(&format!("show {file}")).exits(2).reports(expected);
    }
}

#[test]
fn a_run_never_overwrites_a_file() {
    let sandbox = finished();
    let before = sandbox.read("s.jsonl");
    sandbox.run("run p.toml --session s.jsonl").exits(2).reports("baton resume s.jsonl");
    assert_eq!(sandbox.read("s.jsonl"), before);
}

#[test]
fn a_session_goes_on_without_its_pipeline_file() {
    let sandbox = Sandbox::new(&[GOOD]);
    sandbox.run("run p.toml --session s.jsonl").exits(1);
    std::fs::remove_file(sandbox.path("p.toml")).unwrap();
    sandbox.server.queue(Reply::text("Done."));
    sandbox.run("resume s.jsonl").exits(0).prints("Done.");
}

#[test]
fn a_second_writer_is_told_who_holds_the_session_and_a_reader_is_let_in() {
    let sandbox = Sandbox::new(&[GOOD, "Done."]);
    let mut pty = sandbox.open("step p.toml --session s.jsonl");
    pty.sees("READY").press(" ").sees("PASSED h1");
    for line in ["resume s.jsonl", "fork s.jsonl h1", "run p.toml --session s.jsonl"] {
        sandbox.run(line).exits(2).reports("in use by `baton step`, process ");
    }
    assert_eq!(story(&sandbox.show("s.jsonl")), ["h1 scout call pass -"]);
    pty.press("q").exits();
    sandbox.run("resume s.jsonl").exits(0);
}

#[test]
fn a_retry_refers_to_the_messages_that_it_repeats() {
    let sandbox = Sandbox::new(&[THIN, THIN]);
    sandbox.run("run p.toml --session s.jsonl").exits(3);
    assert_eq!(sandbox.read("s.jsonl").matches("Look into tides.").count(), 1);
    assert_eq!(sandbox.show("s.jsonl")["handoffs"][1]["prompt"], sandbox.server.requests()[1].body["messages"]);
}

#[cfg(unix)]
#[test]
fn a_session_is_private_to_its_owner() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = finished();
    assert_eq!(sandbox.path("s.jsonl").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_long_payload_that_is_passed_on_unchanged_is_logged_once() {
    let sandbox = Sandbox::with(
        "contracts.any = {}\nagents.one = { contract = 'any', next = 'two' }\nagents.two = { prompt = '{{ received }}' }",
    );
    let long = format!(r#"{{"note":"Original {}"}}"#, "words ".repeat(100));
    sandbox.reply(&[&long, "Done."]);
    let report = sandbox.report("--break to:two", 3);
    assert_eq!(report["handoffs"][0]["payload"].to_string(), long);
    sandbox.write("changed.jsonl", sandbox.read("s.jsonl").replace("Original", "Tampered"));
    sandbox.run("resume changed.jsonl").exits(3).reports("does not match its checksum");

    sandbox.run("resume s.jsonl").exits(0);
    assert_eq!(sandbox.read("s.jsonl").matches("Original").count(), 1);
    assert_eq!(sandbox.asked()[1], long);
    assert_eq!(sandbox.run("show s.jsonl --request h2").json()["messages"][0]["content"], long);
    sandbox.replays("s.jsonl");
}

#[test]
fn a_model_is_asked_only_once_what_led_to_that_is_in_the_file() {
    let sandbox = Sandbox::with("agents.one = { next = 'two' }\nagents.two = { next = 'three' }\nagents.three = {}");
    let path = sandbox.path("s.jsonl");
    sandbox.server.answer_with(move |_| {
        Reply::text(&std::fs::read_to_string(&path).unwrap().matches(r#""action":"forward""#).count().to_string())
    });
    let ran = sandbox.run("run p.toml --session s.jsonl --json").exits(0);
    assert_eq!([0, 1, 2].map(|n| ran.json()["handoffs"][n]["raw"].clone()), ["0", "1", "2"]);
    assert!(ran.err.contains("✓ h1 one→two  pass\n… two is asking openai/test\n✓ h2"), "{}", ran.err);
}

#[test]
fn a_session_of_many_megabytes_is_read_in_order_and_its_damage_has_the_right_line() {
    let large = serde_json::json!({"facts": ["moon", "é".repeat(700_000)]}).to_string();
    let sandbox = Sandbox::finished(&[&large, "Déjà vu."]);
    assert_eq!(story(&sandbox.show("s.jsonl")), ["h1 scout call pass forwarded", "h2 scribe call pass forwarded"]);
    let whole = sandbox.read("s.jsonl");
    sandbox.write("s.jsonl", format!("{whole}nonsense\n"));
    sandbox
        .run("show s.jsonl")
        .exits(2)
        .reports(&format!("s.jsonl:{}: this line is damaged", whole.lines().count() + 1));
}
