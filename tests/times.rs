//! `now()` is recorded, so that a replay and a re-run see the same.

use crate::support::*;

const AGENTS: &str = r#"
start = { each = "[1, 2]", to = "a" }
output = "now()"
agents.a = { prompt = "{{ received }} at {{ now() }}", next = "b" }
agents.b = { join = true, prompt = "It is {{ now('%A %d %B %Y') }}.", writes.written = "now()" }
"#;

#[test]
fn a_replay_and_a_fork_see_the_time_that_was_recorded() {
    let mut sandbox = Sandbox::with(AGENTS);
    sandbox.set("TZ", "XXX-11");
    let report = sandbox.report("", 0);
    let (time, asked) = (report["memory"]["written"].as_str().unwrap(), sandbox.asked());
    let day = jiff::fmt::strtime::parse("%Y-%m-%dT%H:%M:%S%:z", time).unwrap().to_date().unwrap();
    assert_eq!(asked[2], format!("It is {}.", day.strftime("%A %d %B %Y")));
    assert!(time.ends_with("+11:00") && report["output"] == time, "{report}");

    // In another zone, the clock would give other words at once.
    sandbox.set("TZ", "XXX+11");
    assert!(!sandbox.run("test replayed.json").exits(0).out.contains("stale"));
    sandbox.run("fork s.jsonl h1").exits(0);
    assert_eq!(sandbox.run("resume s.jsonl --json").exits(0).json()["memory"]["written"], time);
    assert!(sandbox.asked()[3].ends_with("+11:00"));
}

#[test]
fn a_turn_has_the_time_at_which_it_is_reached() {
    let mut sandbox =
        Sandbox::with("agents.a = { prompt = '{{ now() }}', next = 'b' }\nagents.b.prompt = '{{ now() }}'");
    sandbox.set("TZ", "XXX-1");
    sandbox.run("run p.toml --session s.jsonl --break b").exits(3);
    sandbox.set("TZ", "XXX-2");
    sandbox.run("resume s.jsonl").exits(0);
    assert_eq!(Vec::from_iter(sandbox.asked().iter().map(|time| &time[19..])), ["+01:00", "+02:00"]);
    sandbox.replays("s.jsonl");
}
