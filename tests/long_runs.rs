//! Finding one's way through a run that is longer than the screen, and looking at one that is still going.

use crate::support::keys::*;
use crate::support::*;

/// 40 turns of an agent with a long name. The zebra is passed on up to turn 25.
fn long_run() -> Sandbox {
    let sandbox = Sandbox::with(
        r#"limits.steps = 50
        input.animal = "zebra"
        [agents.storyteller]
        prompt = "Turn {{ step }}; {{ input.animal if step <= 25 }}"
        next = [{ when = "step == 40", to = "end" }, { to = "storyteller" }]"#,
    );
    sandbox.run("run p.toml --session s.jsonl").exits(0);
    sandbox
}

#[test]
fn a_search_goes_through_the_branch_and_an_id_goes_to_its_handoff() {
    let sandbox = long_run();
    let mut pty = sandbox.open("open s.jsonl");
    pty.sees("▶✓ h40").press("/h12").press(ENTER).sees("▶✓ h12 ");
    pty.press("/TURN 3").press(ENTER).sees("▶✓ h30 ");
    // The reply is only the payload over again, so it is passed over.
    pty.press("n").sees("┏ 3 Payload").sees("▶✓ h30 ").press("n").sees("▶✓ h31 ").sees("┏ 1 Sender prompt");
    pty.press("NNN").sees("▶✓ h3 ").sees("┏ 3 Payload");
    pty.press("/h99").press(ENTER).sees("No match for \"h99\" on this branch").sees("▶✓ h3 ");
}

#[test]
fn a_trace_folds_the_rows_that_read_the_same_and_leads_to_its_hop() {
    let sandbox = long_run();
    let trace = sandbox.run("trace s.jsonl zebra").prints("Dropped at h26").out;
    let rows = trace.lines().skip_while(|line| !line.starts_with("h1 ")).map(|line| line.split("  ").next().unwrap());
    let expected = [
        "h1 storyteller",
        "… 23 more like these",
        "h25 storyteller",
        "h26 storyteller",
        "… 13 more like these",
        "h40 storyteller",
    ];
    assert_eq!(Vec::from_iter(rows), expected);
    sandbox
        .open("open s.jsonl")
        .sees("FINISHED")
        .press("tzebra")
        .press(ENTER)
        .sees("Enter go to h26")
        .press(ENTER)
        .sees("▶✓ h26 ");
}

#[test]
fn at_80_columns_both_ends_of_a_route_and_the_sender_of_a_prompt_are_named_in_full() {
    let sandbox = long_run();
    let mut pty = sandbox.spawn(BATON, "open s.jsonl", 80, 24);
    pty.sees("✓ h39 storyteller ").sees("   →storyteller").sees("Sender prompt · storyteller");
}

#[test]
fn a_run_that_is_still_going_can_be_looked_at_and_not_changed() {
    let sandbox = Sandbox::new(&[GOOD]);
    sandbox.server.queue(Reply::stalling("Half"));
    let mut writer = sandbox.open("step p.toml --session s.jsonl");
    writer.sees("READY").press("c").sees("Half").press("i").sees("Request to openai/test").sees("\"messages\": [");
    writer.press(ESC).no_longer_sees("Request to").sees("RUNNING");

    let (before, shown) = (sandbox.read("s.jsonl"), sandbox.run("show s.jsonl").prints("in use by `baton step`").out);
    assert!(!shown.contains("baton resume"), "{shown}");
    sandbox.run("resume s.jsonl").exits(2).reports("baton open --read-only");
    let mut reader = sandbox.open("open s.jsonl --read-only");
    reader.sees("READ-ONLY").sees("✓ h1").press("R").sees("--read-only").press("q").exits();
    assert_eq!(sandbox.read("s.jsonl"), before);
}
