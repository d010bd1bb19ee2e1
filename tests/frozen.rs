//! Files that released versions wrote. They stand for what users have stored, and are never written again.
//! `frozen/expected/` has what the release printed for each.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;

fn files_in(folder: &str) -> Vec<(String, String)> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let files = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
    files.map(|path| (path.file_name().unwrap().to_str().unwrap().into(), fs::read_to_string(path).unwrap())).collect()
}

fn with_every_frozen_file() -> Sandbox {
    let sandbox = Sandbox::with_tools("");
    files_in("tests/frozen").iter().for_each(|(name, text)| sandbox.write(name, text));
    sandbox
}

/// Objects may have gained fields, and nothing else may differ.
fn assert_still_has(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            for (key, value) in then {
                let place = format!("{place}/{key}");
                assert_still_has(now.get(key).unwrap_or_else(|| panic!("{place} is gone")), value, &place);
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            for (index, (now, then)) in now.iter().zip(then).enumerate() {
                assert_still_has(now, then, &format!("{place}/{index}"));
            }
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

#[test]
fn show_log_and_test_say_of_each_file_what_its_release_said() {
    let (sandbox, expected) = (with_every_frozen_file(), files_in("tests/frozen/expected"));
    let documents = |text: &str| -> Value {
        serde_json::Deserializer::from_str(text).into_iter::<Value>().map(Result::unwrap).collect()
    };
    assert_eq!(expected.len(), 53);
    for (name, then) in &expected {
        let (stem, kind) = name.split_once('.').unwrap();
        let file = format!("{stem}.{}", if stem.ends_with("session") { "jsonl" } else { "json" });
        let now = match kind {
            "show.json" => sandbox.run(&format!("show {file} --json")).exits(0).out,
            "log.jsonl" => sandbox.run(&format!("log {file}")).exits(0).out,
            _ => {
                assert_eq!(sandbox.run(&format!("test {file}")).out, *then);
                continue;
            }
        };
        assert_still_has(&documents(&now), &documents(then), name);
    }
    for (name, text) in files_in("tests/frozen") {
        assert_eq!(sandbox.read(&name), text, "reading changed {name}");
    }
}

#[test]
fn a_memory_file_of_format_version_1_is_read_whole_and_keeps_its_history_when_written() {
    let sandbox = with_every_frozen_file();
    let entries = || serde_json::from_str::<Value>(&sandbox.read("v1-memory.json")).unwrap()["entries"].take();
    let before = entries();
    sandbox.write("p.toml", "agents.a = { reads = ['note', 'price', 'words'], emit = 'memory', appends.words = '1' }");
    let read = sandbox.run("run p.toml --memory v1-memory.json --json").exits(0).json()["output"].to_string();
    assert_eq!(read, r#"{"note":"Scripted: fast","price":12345678901234567890.50,"words":["tides","fast"]}"#);
    let after = entries();
    assert_eq!((&after["note"], &after["price"]), (&before["note"], &before["price"]));
    assert_eq!((&after["words"]["value"], &after["words"]["version"]), (&json!(["tides", "fast", 1]), &json!(3)));
    assert_eq!(after["words"]["changelog"][0], before["words"]["changelog"][0]);
}

#[test]
fn sessions_of_teams_in_format_version_1_open_whole_and_go_on() {
    let sandbox = Sandbox::new(&[]);
    sandbox.write("s.jsonl", include_str!("frozen/v1-team-session.jsonl"));
    sandbox.write("f.json", include_str!("frozen/v1-team-fixture.json"));
    sandbox.write("team.toml", include_str!("frozen/team.toml"));
    let first = sandbox.run("show s.jsonl --branch b1 --json").exits(0).json();
    for report in [&first, &sandbox.show("f.json")] {
        assert_eq!(agents(report), "lead worker worker flaky asker human human judge:cut judge");
        assert_eq!(
            (&report["output"]["log"][3], &report["output"]["verdict"]),
            (&"Scripted: two".into(), &"Scripted verdict".into())
        );
        assert_eq!(
            (&of(report, "flaky")["decision"], &of(report, "human")["payload"]["text"]),
            (&"rerouted".into(), &"Yes".into())
        );
    }
    sandbox.run("test f.json").exits(0);
    sandbox.run("memory s.jsonl --branch b1").prints("v2 stored by team/worker");
    let branch = &sandbox.show("s.jsonl")["branches"][1];
    assert_eq!((&branch["pipeline_version"], &branch["model"]), (&2.into(), &"ollama/other".into()));
    sandbox.reply(&["Again."]);
    sandbox.run("resume s.jsonl").exits(0).prints("Again.");
}

#[test]
fn a_session_and_a_fixture_of_format_version_1_open_whole_and_go_on() {
    let sandbox = Sandbox::new(&[]);
    sandbox.write("s.jsonl", include_str!("frozen/v1-session.jsonl"));
    sandbox.write("f.json", include_str!("frozen/v1-fixture.json"));
    let stored = ["h1 researcher call fail retried", "h4 researcher retry pass edited", "h5 researcher edit pass held"];
    for file in ["s.jsonl", "f.json"] {
        let report = sandbox.show(file);
        assert_eq!(story(&report), stored);
        assert_eq!(report["handoffs"][2]["note"], "Is a poem wanted?");
        assert_eq!(report["handoffs"][2]["payload"]["next_action"], "Write a short poem");
    }
    sandbox.run("test f.json").exits(0).prints("1 hand edit");
    sandbox.run("review approve s.jsonl h5").exits(0);
    sandbox.run("resume s.jsonl").exits(0).prints("The Moon pulls");
    sandbox.open("open s.jsonl").sees("b2 of 2").press("B").sees("h2 researcher→writer").sees("approved");
}

#[test]
fn so_does_one_that_refers_to_its_long_payloads() {
    let sandbox = Sandbox::new(&[]);
    sandbox.write("s.jsonl", include_str!("frozen/v1-long-session.jsonl"));
    let (report, text) = (sandbox.show("s.jsonl"), |n: u8| vec![format!("Scripted \"{n}\"."); 40].join(" "));
    let (first, second) = (&report["handoffs"][0], &report["handoffs"][1]);
    assert_eq!((&first["payload"]["text"], &report["output"]["text"]), (&text(1).into(), &text(2).into()));
    assert_eq!(second["prompt"][1]["content"], first["payload"].to_string());
}

#[test]
fn so_do_those_with_tools_and_a_judge() {
    let sandbox = Sandbox::with_tools("");
    sandbox.write("s.jsonl", include_str!("frozen/v1-tools-session.jsonl"));
    sandbox.write("f.json", include_str!("frozen/v1-tools-fixture.json"));
    sandbox.write("tools.toml", include_str!("frozen/tools.toml"));
    for report in [sandbox.run("show s.jsonl --branch b1 --json").json(), sandbox.show("f.json")] {
        let clerk = of(&report, "clerk");
        assert_eq!(tool_calls(clerk), ["receive_handoff ok", "box/read ok", "die violation", "box/write ok"]);
        assert_eq!(check(clerk, "explained"), "pass: Scripted reason");
        assert_eq!(clerk["prompt"][6]["content"], r#"write #2 of {"n":2}"#);
    }
    assert!(!sandbox.run("test f.json").exits(0).out.contains("stale"));
    sandbox.run("review approve s.jsonl c10").exits(0);
    sandbox.reply(&["Done", r#"{"reason": "It says so", "answer": "yes"}"#]);
    sandbox.run("resume s.jsonl").exits(0).prints("Done");
    assert_eq!((sandbox.ran().len(), sandbox.server.requests()[0].results()[3]), (1, "typed"));
}

#[test]
fn a_conflict_of_format_version_1_is_shown_again_before_it_is_overwritten() {
    let sandbox = with_every_frozen_file();
    let approve = |store: &str| sandbox.run(&format!("review approve v1-conflict-session.jsonl h1 --memory {store}"));
    approve("mistyped.json").exits(2).reports("none of the memory");
    approve("v1-memory.json").exits(3).prints("Scripted: fast");
    approve("v1-memory.json").exits(0);
    assert!(sandbox.read("v1-memory.json").contains("Scripted: slow"));
}

#[test]
fn a_fixture_of_format_version_2_keeps_its_masks_and_its_first_edit_and_an_apps_is_served() {
    let sandbox = with_every_frozen_file();
    sandbox.reply(&[r#"{"body": "For Ines Okoro", "amount": 50}"#, "Done."]);
    sandbox.run("test v2-fixture.json --record --live clerk").exits(0);
    assert_eq!(
        of(&sandbox.show("v2-fixture.json"), "clerk")["payload"],
        json!({"body": "For Vwvw Eabto", "amount": 20})
    );

    let (proxy, client) = sandbox.proxy("--replay v2-proxy-fixture.json");
    let replies = ["h1", "h2", "h3"].map(|id| {
        let request = sandbox.run(&format!("show v2-proxy-session.jsonl --request {id}")).exits(0).out;
        let today = jiff::Timestamp::now().strftime("%F").to_string();
        client
            .chat(&serde_json::from_str(&request.replace("2026-12-29", &today).replace("12 ms", "9 ms")).unwrap())
            .body
    });
    assert!(replies[2].contains("https://example.test"));
    proxy.end().exits(0);
}

#[test]
fn a_branch_without_the_app_goes_on_with_the_edit_that_it_has_kept() {
    let sandbox = with_every_frozen_file();
    let report = sandbox.show("v2-resent-session.jsonl");
    assert_eq!(report["status"], "paused");
    sandbox.reply(&["Scripted: soup and a tart, for less than the budget.", "Scripted: leeks."]);
    sandbox.run("resume v2-resent-session.jsonl").exits(0).prints("Scripted: leeks.");
    assert!(sandbox.asked()[0].contains("The guest asked"));
}

#[test]
fn a_memory_file_in_markdown_is_read_whole_with_its_versions() {
    let sandbox = with_every_frozen_file();
    sandbox.write("p.toml", "agents.a = { reads = ['notices'], emit = 'memory' }");
    let report = sandbox.run("run p.toml --memory v2-memory.md --session s.jsonl --json").exits(0).json();
    assert_eq!(report["output"]["notices"], json!(["Open as usual.", "2026-12-30: Scripted: closed today."]));
    assert_eq!(sandbox.run("memory s.jsonl --json").json()["notices"]["version"], 2);
}
