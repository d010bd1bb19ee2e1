//! Finding a run again, and reading one handoff of it.

use serde_json::Value;

use crate::support::keys::*;
use crate::support::*;

fn found(sandbox: &Sandbox, words: &str) -> Vec<String> {
    let list = sandbox.run(&format!("sessions --json {words}")).exits(0).json();
    list["sessions"].as_array().unwrap().iter().map(|it| it["input"].as_str().unwrap().to_owned()).collect()
}

fn aged(sandbox: &Sandbox, file: &str, days: u64) {
    let time = std::time::SystemTime::now() - std::time::Duration::from_secs(days * 86_400);
    std::fs::File::options().write(true).open(sandbox.path(file)).unwrap().set_modified(time).unwrap();
}

/// `old.jsonl` is held, and the other is named `monday`.
fn two_runs() -> Sandbox {
    let sandbox = Sandbox::held(&["old.jsonl"]);
    aged(&sandbox, "old.jsonl", 40);
    sandbox.reply(&[r#"{"facts": ["moon\nand sun", "spin"], "n": {"a.b": 1.50}}"#]);
    sandbox.run("run p.toml --name monday --input topic=Glaciers").exits(0);
    sandbox
}

#[test]
fn runs_are_listed_and_searched_with_or_without_the_index() {
    let sandbox = two_runs();
    sandbox.run("sessions").exits(0).prints("monday").prints("pipeline p").prints("needs review");
    let index = "home/.cache/baton/sessions.json";
    for damage in [None, Some(""), Some(r#"{"made_by": "other", "runs": []}"#)] {
        damage.iter().for_each(|text| sandbox.write(index, text));
        assert_eq!(found(&sandbox, ""), ["Glaciers", "topic 0"]);
        assert_eq!(found(&sandbox, "glac MONDAY done"), ["Glaciers"]);
        assert_eq!(found(&sandbox, "review"), ["topic 0"]);
        assert!(sandbox.read(index).contains("Glaciers"));
    }
    sandbox.run("review approve old.jsonl h2 --force --resume").exits(0);
    assert_eq!(found(&sandbox, "finished"), ["topic 0", "Glaciers"]);
}

#[test]
fn last_and_a_name_stand_for_a_session_unless_a_file_has_that_name() {
    let sandbox = two_runs();
    assert_eq!(sandbox.show("last")["input"]["topic"], "Glaciers");
    for line in [
        "check monday",
        "log monday",
        "trace monday moon",
        "fork monday h2",
        "resume monday",
        "diff monday:b1 last:b2",
        "save last f.json",
    ] {
        sandbox.run(line).exits(0);
    }
    sandbox.write("monday", sandbox.read("old.jsonl"));
    assert_eq!(sandbox.show("monday")["input"]["topic"], "topic 0");
    sandbox.run("run p.toml --name last").exits(2);
    Sandbox::new(&[]).run("show last").exits(2).reports("there is no session yet");
}

#[test]
fn nothing_is_deleted_unconfirmed() {
    let sandbox = two_runs();
    sandbox.run("sessions --older-than 30 --delete").exits(2).reports("--yes");
    sandbox
        .open("sessions --older-than 30 --delete")
        .sees("Delete 1 session")
        .press("no\r")
        .sees("Nothing was deleted");
    assert!(sandbox.path("old.jsonl").exists());
    let mut open = sandbox.open("open old.jsonl");
    open.sees("h2");
    sandbox.run("sessions review --delete --yes").exits(1).reports("is in use");
    open.press("q").exits();
    sandbox.run("sessions --older-than 30 --delete --yes").exits(0).reports("Deleted 1 session");
    assert_eq!(found(&sandbox, ""), ["Glaciers"]);
    assert!(!sandbox.read("home/.cache/baton/sessions.json").contains("topic 0"));

    sandbox.reply(&[GOOD]);
    sandbox.run("run p.toml --name monday-2").exits(0);
    sandbox.run("sessions monday --delete --yes").exits(0);
    assert_eq!(found(&sandbox, ""), ["tides"]);
}

#[test]
fn the_start_screen_filters_and_deletes() {
    let sandbox = two_runs();
    let mut pty = sandbox.open("");
    pty.sees("Sessions · 2").press("/review").sees("1 of 2").press("\x1b[B").press("x").sees("old.jsonl for good?");
    pty.press("n").no_longer_sees("for good?").press("xy").sees("0 of 1").press(ESC).sees("Sessions · 1");
    pty.press("/mond").sees("1 of 1").press(ENTER).sees("FINISHED").press("q").exits();
    assert!(!sandbox.path("old.jsonl").exists());
}

#[test]
fn one_handoff_or_one_value_is_printed() {
    let sandbox = two_runs();
    let ran = sandbox.run("show last h1").exits(0).prints("Look into Glaciers.").prints("✓ enough facts");
    assert!(ran.out.contains("  0:\n    moon\n    and sun\n  1: spin"), "{}", ran.out);
    for (words, value) in [
        ("h1 --field facts.0", "moon\nand sun\n"),
        ("scout --field n", "{\n  \"a.b\": 1.50\n}\n"),
        ("--field text", "Done.\n"),
    ] {
        assert_eq!(sandbox.run(&format!("show last {words}")).exits(0).out, value);
    }
    assert_eq!(sandbox.run("show last h1 --field facts.1 --json").json(), Value::from("spin"));
    assert_eq!(sandbox.run("show last scribe --json").json()["id"], "h2");
    sandbox.run("show last h1 --field fact").exits(2).reports("Did you mean `facts`?");
    sandbox.run("show last h1 --field facts.2").exits(2).reports("2 items");
    sandbox.run("show last h9").exits(2);
}
