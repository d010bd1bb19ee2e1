//! `save` and `test`.

use crate::support::*;

/// `sessions/f.json`: two rejected attempts, a hand edit, and the receiver's answer.
pub fn saved() -> Sandbox {
    let sandbox = Sandbox::new(&[THIN, THIN, "Done."]);
    sandbox.write("fixed.json", r#"{"facts": ["moon", "by hand"]}"#);
    sandbox.run("run p.toml --session s.jsonl").exits(3);
    sandbox.run("review approve s.jsonl h2 --payload fixed.json").exits(0);
    sandbox.run("resume s.jsonl").exits(0);
    sandbox.run("save s.jsonl sessions/f.json").exits(0).prints("4 handoffs, finished, 1 hand edit");
    sandbox
}

#[test]
fn the_fixtures_that_ship_replay_with_no_stale_reply() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/sessions");
    let ran = Sandbox::new(&[]).run(&format!("test '{folder}'")).exits(0).prints("researcher-writer.json  PASS");
    assert!(!ran.out.contains("stale"), "{}", ran.out);
}

#[test]
fn a_fixture_replays_offline_with_its_hand_edit() {
    let sandbox = saved();
    sandbox.run("test").exits(0).prints("sessions/f.json  PASS (1 hand edit)\n1 passed, 0 failed");
    assert_eq!(sandbox.server.requests().len(), 3);
    sandbox.change("sessions/f.json", "\"by hand\"", "\"by foot\"");
    sandbox.run("test").exits(1).prints("h4 scribe: the prompt changed").prints("+ moon, by foot");
}

#[test]
fn a_fixture_is_stable_and_holds_no_time_path_or_name() {
    let (first, second) = (saved(), saved());
    let text = first.read("sessions/f.json");
    assert_eq!(text, second.read("sessions/f.json"));
    assert!(text.contains("\"path\": \"../p.toml\"") && !text.contains("tester"));
}

#[test]
fn a_fixture_opens_without_its_pipeline() {
    let sandbox = saved();
    std::fs::remove_file(sandbox.path("p.toml")).unwrap();
    let [session, fixture] = ["s.jsonl", "sessions/f.json"].map(|file| sandbox.show(file));
    assert_eq!((story(&fixture), &fixture["output"]), (story(&session), &session["output"]));
    assert_eq!(fixture["handoffs"][3]["prompt"], session["handoffs"][3]["prompt"]);
    sandbox.open("open sessions/f.json").sees("READ-ONLY").sees("Done.").press("q").exits();
    sandbox.run("test").exits(2).reports("p.toml");
}

#[test]
fn each_kind_of_change_fails_and_says_what_changed() {
    let sandbox = saved();
    let stored = sandbox.read("sessions/f.json");
    for (from, to, expected) in [
        (
            "Write this up:",
            "Write it down:",
            "h4 scribe: the prompt changed\n      [user]\n    - Write this up:\n    + Write it down:",
        ),
        ("You scout.", "You search.", "h1 scout: the prompt changed"),
        ("n = {}", "n = { type = \"number\" }", "h1 scout: the contract changed"),
        (">= 2", ">= 3", "h3 scout: the check `enough facts` went from pass to fail"),
        (">= 2", ">= 1", "h2 scout: the recorded reply is unused"),
        ("next = \"scribe\"", "next = \"scribe\"\nretries = 2", "h2 scout: the decision changed"),
        ("[contracts.notes]", "next = \"more\"\n[agents.more]\n[contracts.notes]", "h4 scribe: the route changed"),
        (
            "[contracts.notes]",
            "next = \"more\"\n[agents.more]\n[contracts.notes]",
            "no reply is recorded for attempt 1 of more",
        ),
        ("[input]", "[limits]\nsteps = 2\n[input]", "the run now stops"),
    ] {
        sandbox.write("p.toml", PIPELINE);
        sandbox.change("p.toml", from, to);
        sandbox.run("test sessions/f.json").exits(1).prints("FAIL").prints(expected);
    }
    assert_eq!(sandbox.read("sessions/f.json"), stored);
}

#[test]
fn comments_models_and_batons_own_wording_are_not_compared() {
    let sandbox = Sandbox::new(&[THIN, GOOD, "Done."]);
    sandbox.change("p.toml", "input.topic }}.", "input.topic }}. {{ errors | join }}");
    sandbox.run("run p.toml --session s.jsonl").exits(0);
    sandbox.run("save s.jsonl f.json").exits(0);
    sandbox.change("p.toml", "openai/test\"", "ollama/other\" # a comment");
    for wording in ["Reply with JSON", "That reply has these problems", "is false"] {
        sandbox.change("f.json", wording, "an older wording");
    }
    sandbox.run("test f.json").exits(0);
}

#[test]
fn an_update_leaves_a_reply_stale_until_it_is_recorded_again() {
    let sandbox = saved();
    sandbox.change("p.toml", "Write this up:", "Write it down:");
    sandbox.run("test --update").exits(0).prints("PASS (updated, 1 hand edit, 1 stale reply)");
    sandbox.run("test").exits(0).prints("PASS (1 hand edit, 1 stale reply)");

    sandbox.server.queue(Reply::text("Written down."));
    sandbox.run("test --record --model ollama/m").exits(0).prints("1 reply recorded");
    sandbox.run("test").exits(0).prints("PASS (1 hand edit)");
    assert_eq!(sandbox.server.requests()[3].last_message(), "Write it down:\nmoon, by hand");
    assert_eq!(sandbox.show("sessions/f.json")["output"]["text"], "Written down.");
}

#[test]
fn an_update_cannot_make_up_a_missing_reply() {
    let sandbox = saved();
    let stored = sandbox.read("sessions/f.json");
    sandbox.change("p.toml", "[contracts.notes]", "next = \"more\"\n[agents.more]\n[contracts.notes]");
    sandbox.run("test --update").exits(1).prints("--record");
    assert_eq!(sandbox.read("sessions/f.json"), stored);
}

#[test]
fn an_override_excuses_only_the_checks_that_it_named() {
    let sandbox = Sandbox::new(&[THIN, THIN, "Done."]);
    sandbox.run("run p.toml --session s.jsonl").exits(3);
    sandbox.run("review approve s.jsonl h2 --force").exits(0);
    sandbox.run("resume s.jsonl").exits(0);
    sandbox.run("save s.jsonl f.json").exits(0);
    sandbox.run("test f.json").exits(0);
    sandbox.change("p.toml", "checks = [", "checks = [{ test = \"'sun' in payload.facts\" }, ");
    sandbox.run("test f.json").exits(1).prints("h3 scribe: the recorded reply is unused");
}

#[test]
fn held_failed_and_supplied_runs_replay_to_where_they_were_saved() {
    for (replies, flags, code) in
        [(&[THIN, THIN][..], "", 3), (&[GOOD], "", 1), (&["Done."], "--from scribe --payload in.json", 0)]
    {
        let sandbox = Sandbox::new(replies);
        sandbox.write("in.json", GOOD);
        sandbox.run(&format!("run p.toml --session s.jsonl {flags}")).exits(code);
        sandbox.run("save s.jsonl f.json").exits(0);
        sandbox.run("test f.json").exits(0);
    }
}

#[test]
fn save_replaces_a_fixture_only_when_told_and_never_another_file() {
    let sandbox = saved();
    sandbox.run("save s.jsonl sessions/f.json").exits(2).reports("--force");
    sandbox.run("save s.jsonl sessions/f.json --force").exits(0);
    for file in ["s.jsonl", "p.toml"] {
        sandbox.run(&format!("save s.jsonl {file} --force")).exits(2).reports("not a fixture");
    }
}

#[test]
fn no_fixture_or_a_damaged_one_is_never_a_pass() {
    let sandbox = saved();
    sandbox.write("other/schema.json", "{}");
    sandbox.run("test other").exits(2).reports("no fixture at other");
    sandbox.run("test sessions gone.json").exits(2).reports("no fixture at gone.json");
    sandbox.run("test s.jsonl").exits(2).reports("is a session");
    sandbox.write("sessions/deep/cut.json", &sandbox.read("sessions/f.json")[..300]);
    sandbox.run("test").exits(2).prints("1 passed, 1 failed").reports("this fixture is damaged");
}

#[test]
fn recording_again_refreshes_what_a_check_says_of_the_new_input() {
    let sandbox = Sandbox::new(&[GOOD, "Done.", r#"{"facts": ["wind", "rain"]}"#, "Done."]);
    let contract = "contract = 'c'\n[contracts.c]\nformat = 'text'\nchecks = [{ use = 'carried', field = 'text', from = 'received.facts', level = 'warn' }]";
    sandbox.change("p.toml", "[contracts.notes]", &format!("{contract}\n[contracts.notes]"));
    sandbox.run("run p.toml --session s.jsonl").exits(0);
    sandbox.run("save s.jsonl sessions/no-extension").exits(0);
    sandbox.change("p.toml", "You scout.", "You search.");
    sandbox.run("test --record --model openai/m").exits(0);
    sandbox.run("show sessions/no-extension").prints("text dropped \"wind\"");

    sandbox.change("p.toml", "You search.", "You seek.");
    let stored = sandbox.read("sessions/no-extension");
    sandbox.run("test --record --model openai/m").exits(1).prints("nothing was recorded");
    assert_eq!(sandbox.read("sessions/no-extension"), stored);
}

#[test]
fn sorting_a_fixtures_keys_changes_nothing() {
    let sandbox = Sandbox::finished(&[r#"{"n": 1, "facts": ["moon", "spin"]}"#, "Done."]);
    sandbox.run("save s.jsonl f.json").exits(0);
    let mut fixture: serde_json::Value = serde_json::from_str(&sandbox.read("f.json")).unwrap();
    fixture.sort_all_objects();
    sandbox.write("f.json", format!("{fixture:#}"));
    sandbox.run("test f.json").exits(0);
}
