//! Folders of fixtures, and what CI is told of them.

use crate::support::*;

/// `sessions/TOPIC.json`
fn suite(topics: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new(&[]);
    for topic in topics {
        sandbox.reply(&[GOOD, "Done."]);
        sandbox.run(&format!("run p.toml --session {topic}.jsonl --input 'topic={topic} <&\u{1b}'")).exits(0);
        sandbox.run(&format!("save {topic}.jsonl sessions/{topic}.json")).exits(0);
    }
    sandbox
}

#[test]
fn one_change_is_shown_once_with_the_fixtures_that_it_fails_in_order() {
    let sandbox = suite(&["c", "a", "d", "b"]);
    sandbox.change("p.toml", "Look into", "Dig into");
    let ran =
        sandbox.run("test").exits(1).prints("The same change is in sessions/b.json, sessions/c.json, sessions/d.json.");
    assert_eq!((ran.out.matches("Dig into").count(), ran.out.matches("--update").count()), (1, 1));
    assert_eq!(
        Vec::from_iter(ran.out.lines().filter_map(|line| line.strip_prefix("sessions/")?.get(..1))),
        ["a", "b", "c", "d"]
    );
}

#[test]
fn json_and_junit_have_each_fixture_with_its_diff() {
    let sandbox = suite(&["a"]);
    sandbox.change("p.toml", "Look into", "Dig into");
    sandbox.write("sessions/app.json", include_str!("frozen/v1-proxy-fixture.json"));
    let report = sandbox.run("test --json --junit out/report.xml").exits(2).json();
    assert_eq!([&report["passed"], &report["failed"], &report["skipped"]], [0, 1, 1]);
    assert_eq!(report["fixtures"][0]["differences"][0]["what"], "h1 scout: the prompt changed");
    let xml = sandbox.read("out/report.xml");
    assert!(xml.contains(r#"tests="2" failures="1" errors="1""#) && xml.contains("+ Dig into a &lt;&amp;"), "{xml}");
    assert!(!xml.contains('\u{1b}'));
}

#[test]
fn a_folder_does_not_pass_while_an_apps_fixture_is_skipped() {
    let sandbox = suite(&["a"]);
    sandbox.write("sessions/app.json", include_str!("frozen/v1-proxy-fixture.json"));
    sandbox.run("test").exits(2).prints("1 passed, 0 failed, 1 skipped").reports("-- COMMAND");
}

#[cfg(unix)]
#[test]
fn linked_folders_are_searched_once_and_a_dead_link_is_an_error() {
    let sandbox = suite(&["a"]);
    let link = |target: &str, name: &str| std::os::unix::fs::symlink(sandbox.path(target), sandbox.path(name)).unwrap();
    sandbox.write("shared/b.json", sandbox.read("sessions/a.json").replace("Look into", "Peer into"));
    link("shared", "sessions/more");
    link("sessions", "shared/back");
    sandbox.run("test").exits(1).prints("sessions/more/b.json  FAIL").prints("1 passed, 1 failed");
    link("gone", "sessions/lost");
    sandbox.run("test").exits(2).prints("sessions/lost  ERROR");
}

#[test]
fn a_live_replay_of_a_folder_ends_with_one_table_of_what_drifted() {
    let sandbox = suite(&["a", "b"]);
    sandbox.reply(&["Done.", "Drifted.", "Done.", "Done."]);
    let ran = sandbox.run("replay sessions --live scribe").exits(0);
    let rows = Vec::from_iter(ran.out.lines().map(|row| Vec::from_iter(row.split_whitespace().take(6)).join(" ")));
    assert!(rows.len() == 3 && rows[1].starts_with("sessions/a.json 0 of 2 - -"), "{}", ran.out);
    assert_eq!(rows[2], "sessions/b.json 1 of 2 scribe: payload");
    assert_eq!(
        sandbox.run("replay sessions --live scribe --json").exits(0).json()["fixtures"][1]["fixture"],
        "sessions/b.json"
    );
}
