//! The overview, and going from a finding to its evidence.

use super::findings::case;
use super::*;
use crate::support::keys::*;

/// A manager, and a coder that it calls as a tool and that works for a while.
fn long_run() -> Sandbox {
    let (play, asked) = (Play::new(), message("user", "Please fix the failing import"));
    let task = calls("task", &[("ask_coder", json!({"input": "Repair the import of the orders"}))]);
    play.call("You are Manager.", std::slice::from_ref(&asked), &["ask_coder"], &task);
    let mut history = vec![message("user", "Repair the import of the orders")];
    for number in 0..12 {
        let reply = calls(
            &format!("step-{number}-"),
            &[(if number % 4 == 3 { "edit" } else { "read" }, json!({"file": number}))],
        );
        play.call("You are Coder.", &history, &["read", "edit"], &reply);
        let output = if number == 5 { "uses the legacy parser".into() } else { format!("file {number}") };
        history.extend([reply, result(&format!("step-{number}-0"), &output)]);
    }
    let answer = "The import now skips the empty rows.";
    play.call("You are Coder.", &history, &["read", "edit"], &message("assistant", answer));
    play.call(
        "You are Manager.",
        &[asked, task, result("task0", answer)],
        &["ask_coder"],
        &message("assistant", "Fixed."),
    );
    play.end()
}

#[test]
fn a_nested_agent_is_indented_and_its_tool_calls_fold_to_a_row() {
    let sandbox = long_run();
    let mut pty = sandbox.spawn(BATON, "open s.jsonl", 80, 24);
    pty.sees("O overview")
        .press("O")
        .sees("├─≡ ✓ h2    coder")
        .sees("12 calls to h13: read ×9")
        .sees("▶ ●─╯ ✓ h15 manager");
    pty.press("kk").sees("Enter unfold").press(ENTER).sees("✓ h13   coder").press("z").sees("12 calls");
    pty.press("/legacy").press(ENTER).sees("\"legacy\" in 1 handoff").sees("▶•│ ● ✓ h8");
    pty.press(ENTER).sees("1 Sender prompt").sees("uses the legacy parser").press("O").sees("▶•│ ● ✓ h8");
    pty.press(ESC).no_longer_sees("\"legacy\"").press("/h15").press(ENTER).sees("▶ ●─╯");
    pty.mouse(0, "h14").sees("▶ │ ● ✓ h14").press("/zebra").press(ENTER).sees("\"zebra\" in no handoff");
    pty.press("f").sees("There is no finding on this branch.");
}

#[test]
fn a_trace_marks_the_rows_that_have_a_phrase_and_the_one_that_drops_it() {
    let sandbox = case("context-lost");
    let mut pty = sandbox.open("open s.jsonl");
    pty.sees("Overview")
        .press("tinvoice 7741")
        .press(ENTER)
        .sees(" •● ✓ h1")
        .sees("▶✗● ✓ h2")
        .sees("Dropped at h2 by the app");
}

#[test]
fn a_finished_run_opens_at_its_fault_and_enter_goes_to_the_evidence() {
    let sandbox = case("stringified-object");
    let mut pty = sandbox.spawn(BATON, "open s.jsonl", 80, 24);
    pty.sees("1 fault").sees("▶ ●─╯ ✓ h3").sees("✗ stringified-object: supervisor gets").sees("Usual cure: Pass on");
    pty.press("f").sees("Enter evidence").press(ENTER).sees("┏ 1 Sender prompt").sees("[object Object]");
    pty.press("f").sees("┏ 4 Checklist").sees("→ h2 reply: Peat grows").press("jj").press(ENTER);
    pty.sees("┏ 2 Raw output").sees("▶✓ h2").press("f").sees("┏ 4 Checklist").sees("▶✓ h3");
    sandbox.open("open s.jsonl --allow stringified-object").sees("4 Checklist").no_longer_sees("1 fault");
    case("tool-error-ignored").open("open s.jsonl").sees("1 hint").sees("4 Checklist").sees("? tool-error-ignored");
}

#[test]
fn interleaved_conversations_are_shown_one_after_the_other() {
    let play = Play::new();
    let mut histories = ["Where is my parcel?", "Why was my card refused?"].map(|text| vec![message("user", text)]);
    for turn in 0..4 {
        let reply = message("assistant", &format!("This is answer {turn}."));
        play.call("You are Clerk.", &histories[turn % 2], &[], &reply);
        histories[turn % 2].extend([reply, message("user", "And then?")]);
    }
    let sandbox = play.end();
    let mut pty = sandbox.open("open s.jsonl");
    pty.sees("Checklist").press("O");
    let rows =
        ["#1 Where is", "h1 clerk", "h3 clerk", "#2 Why was", "h2 clerk", "h4 clerk"].map(|text| pty.locate(text).0);
    assert!(rows.is_sorted(), "{rows:?}");
}

#[test]
fn a_team_that_shares_its_history_is_one_lane_and_a_small_screen_keeps_its_finding() {
    let sandbox = case("healthy-supervisor-two-workers");
    let mut pty = sandbox.open("open s.jsonl");
    pty.sees("Checklist").press("O").sees("● ✓ h2 researcher    → supervisor ").no_longer_sees("├");
    case("ping-pong")
        .spawn(BATON, "open s.jsonl", 40, 10)
        .sees("✓ h3")
        .sees("✗ ping-pong")
        .no_longer_sees("Usual cure");
}
