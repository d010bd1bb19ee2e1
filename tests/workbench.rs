//! The workbench in a pty, beginning with the three jobs that it exists for.

use serde_json::json;

use crate::support::keys::*;
use crate::support::*;

/// The workbench at the first handoff.
fn stepped(sandbox: &Sandbox) -> Pty {
    let mut pty = sandbox.open("step p.toml --session s.jsonl");
    pty.sees("READY").press(" ").sees("h1 scout→scribe");
    pty
}

#[test]
fn debugging_a_pipeline_one_handoff_at_a_time() {
    let sandbox = Sandbox::new(&["Well:\n{\"facts\": [\"moon\"]}", GOOD, "Two tides."]);
    let mut pty = stepped(&sandbox);
    for text in [
        "Sender prompt",
        "Look into tides.",
        "Raw output · 5 tok",
        "Well:",
        "Payload",
        "Checklist · 2 passed, 1 failed",
        "✗ enough facts",
        "REJECTED h1",
    ] {
        pty.sees(text);
    }
    pty.press(" ").sees("h1 is rejected");
    assert_eq!(sandbox.server.requests().len(), 1);

    pty.press("r").sees("Retry h1").press("add the spin").press(ENTER).sees("PASSED h2");
    let retry = sandbox.server.requests()[1].last_message().to_owned();
    assert!(retry.contains("enough facts") && retry.contains("add the spin"));
    pty.press("p").sees("Preview of the prompt for scribe").sees("moon, spin").press("p").no_longer_sees("Preview of");
    assert_eq!(sandbox.server.requests().len(), 2);

    pty.press(" ").sees("PASSED h3").sees("Two tides.").press(" ").sees("FINISHED").sees("3 calls · 75 tok");
    pty.press("[[").sees("Well:").press("q").exits();
    assert_eq!(sandbox.server.requests()[2].last_message(), "Write this up:\nmoon, spin");
}

#[test]
fn hand_editing_a_rejected_handoff() {
    let sandbox = Sandbox::new(&["{\"n\": 0.10}", "Two tides."]);
    let mut pty = stepped(&sandbox);
    pty.press("e").sees("Tab add facts").press(TAB).press("moon").sees("is false (facts is [\"moon\"])");
    pty.press("\", \"by hand").sees("Checklist · 3 passed");
    assert_eq!(story(&sandbox.show("s.jsonl")), ["h1 scout call fail -"]);

    pty.press(KEEP).sees("Your edit, h2, passes");
    assert_eq!(sandbox.server.requests().len(), 1);
    pty.press(" ").sees("PASSED h3").sees("Two tides.");
    let (row, column) = pty.locate("moon, by hand");
    assert!(
        pty.screen().cell(row, column + 6).unwrap().underline()
            && !pty.screen().cell(row, column + 4).unwrap().underline()
    );
    pty.press(" q").exits();
    assert_eq!(sandbox.server.requests()[1].last_message(), "Write this up:\nmoon, by hand");
    let report = sandbox.show("s.jsonl");
    assert_eq!(
        story(&report),
        ["h1 scout call fail edited", "h2 scout edit pass forwarded", "h3 scribe call pass forwarded"]
    );
    assert_eq!(report["handoffs"][1]["payload"].to_string(), r#"{"n":0.10,"facts":["moon","by hand"]}"#);
}

#[test]
fn saving_a_session_as_a_fixture() {
    let sandbox = Sandbox::new(&[THIN, "Two tides."]);
    let mut pty = stepped(&sandbox);
    pty.press("e").retype(GOOD).press(KEEP).press("c").sees("FINISHED");
    pty.press("w")
        .sees("sessions/p.json")
        .press(CLEAR)
        .press("kept/tides.json")
        .press(ENTER)
        .sees("Saved kept/tides.json");
    pty.press("w").press(CLEAR).press("kept/tides.json").press(ENTER).sees("Enter again").press(ENTER).sees("Saved");
    pty.press("w").press(CLEAR).press("p.toml").press(ENTER).sees("not a fixture").press("\x03q").exits();
    sandbox.run("test kept").exits(0).prints("PASS (1 hand edit)");
    sandbox.change("p.toml", "Write this up", "Write it down");
    sandbox.run("test kept").exits(1).prints("- Write this up:").prints("+ Write it down:");
}

#[test]
fn a_newcomer_gets_from_the_start_screen_to_a_fixture_in_a_small_terminal() {
    let sandbox = Sandbox::new(&[]);
    let mut pty = sandbox.spawn(BATON, "", 80, 24);
    pty.sees("▶ researcher-writer").sees("locked without a model").press(ENTER).sees("recorded replies (scripted)");
    pty.press(" ").sees("Rejected: next_action is missing").sees("e edit · r retry · m mark for review");
    pty.press("e").press(TAB).press("Write a limerick").press(KEEP).sees("PASSED h2");
    pty.press(" ").sees("Your task: Write a").sees("Raw output · stale").sees("live model");
    pty.press(" w").press(ENTER).sees("Saved").press("q").exits().sees("To come back: baton open");
    sandbox.run("test").exits(0).prints("1 hand edit, 1 stale reply, 2 scripted replies");
    assert!(sandbox.server.requests().is_empty());
}

#[test]
fn every_action_works_on_the_recording() {
    let sandbox = Sandbox::new(&["Live at last."]);
    let mut pty = sandbox.open("step researcher-writer");
    pty.sees("READY").press(" F").sees("PASSED h2").sees("Your task: (none given)");
    pty.press("[r").press(ENTER).sees("PASSED h3").sees("Raw output · scripted");
    pty.press("r").press(ENTER).sees("PASSED h4").sees("Raw output · stale");
    pty.press("M")
        .press("ollama/m")
        .press(ENTER)
        .sees("Calls from here on go to ollama/m")
        .press(" ")
        .sees("Live at last.");
}

#[test]
fn the_start_screen_takes_a_pipeline_a_model_and_inputs_or_reopens_a_session() {
    let sandbox = Sandbox::new(&[GOOD]);
    let mut pty = sandbox.open("");
    pty.sees("p.toml")
        .press("j")
        .sees("scout → scribe")
        .press(TAB)
        .press("nope/m")
        .press(ENTER)
        .sees("Unknown provider `nope`");
    pty.press(CLEAR).press("ollama/picked").press(TAB).press(CLEAR).press("bees").press(ENTER).sees("READY");
    pty.press(" ").sees("PASSED h1").press("q").exits();
    let request = &sandbox.server.requests()[0];
    assert_eq!((request.body["model"].as_str(), request.last_message()), (Some("picked"), "Look into bees."));
    sandbox.open("").sees("paused").press("G").sees("topic: \"bees\"").press(ENTER).sees("PASSED h1");
}

#[test]
fn output_streams_while_the_screen_stays_live_and_esc_cancels() {
    let sandbox = Sandbox::new(&[]);
    sandbox.server.queue(Reply::stalling("{\"facts\": [\"half a fa"));
    sandbox.server.queue(Reply::text(GOOD));
    let mut pty = sandbox.open("step p.toml --session s.jsonl");
    pty.sees("READY").press(" ").sees("half a fa").sees("RUNNING");
    pty.press("e").sees("call is in flight").press("?").sees("Running").press("?").no_longer_sees("Running");
    pty.press(ESC).sees("CANCELLED").sees("half a fa");
    assert_eq!(sandbox.show("s.jsonl")["status"], "paused");
    pty.press(" ").sees("PASSED h1");
}

#[test]
fn a_failed_call_can_be_tried_again() {
    let sandbox = Sandbox::new(&[]);
    sandbox.server.queue(Reply::raw(404, r#"{"error": {"message": "no such model"}}"#));
    sandbox.server.queue(Reply::text(GOOD));
    sandbox
        .open("step p.toml")
        .sees("READY")
        .press(" ")
        .sees("FAILED")
        .sees("no such model")
        .press("r")
        .sees("PASSED h1");
}

#[test]
fn continuing_retries_once_and_then_holds() {
    let sandbox = Sandbox::new(&[THIN, THIN, "One tide."]);
    let mut pty = stepped(&sandbox);
    pty.press("c")
        .sees("HELD h2")
        .press("a")
        .sees("h2 is rejected")
        .press("F")
        .sees("PASSED h3")
        .press("[")
        .sees("tester overrode enough facts on 20");
    pty.press("]x").sees("ABORTED h3").press("q").exits();
    assert_eq!(
        story(&sandbox.show("s.jsonl")),
        ["h1 scout call fail retried", "h2 scout retry fail overridden", "h3 scribe call pass aborted"]
    );
}

#[test]
fn a_review_survives_an_edit_a_resume_and_a_restart() {
    let sandbox = Sandbox::new(&[GOOD, "Two tides."]);
    let mut pty = stepped(&sandbox);
    pty.press("m").press("check the spin").press(ENTER).sees("REVIEW h1").press(" ").sees("h1 is held for review");
    pty.press("e").retype(r#"{"facts": ["moon", "turn"]}"#).press(KEEP).sees("REVIEW h2").press("q").exits();
    sandbox.run("resume s.jsonl").exits(3);
    sandbox.run("review list").prints("note: check the spin");

    let mut pty = sandbox.open("open s.jsonl");
    pty.sees("h2 waits for review: check the spin").press("a").sees("Why, for the record");
    pty.press("it spins\r").sees("Space runs scribe").press("c").sees("FINISHED");
    sandbox.run("log s.jsonl").prints(r#""action":"approve","by":"tester","note":"it spins""#);
    pty.press("w").press(ENTER).sees("Saved");
    sandbox.run("test").exits(0);
    assert_eq!(sandbox.server.requests().len(), 2);
}

#[test]
fn text_that_is_not_json_is_never_kept_and_never_lost() {
    let sandbox = Sandbox::new(&["facts: moon and spin"]);
    let mut pty = stepped(&sandbox);
    pty.sees("No payload could be read").press("e").sees("┃ facts: moon and spin");
    pty.retype("{\"facts\": [\"slow work\",").press(KEEP).sees("Not kept, because it is not JSON").sees("slow work");
    pty.press(ESC).sees("draft left").press(" ").sees("h1 has no payload").press("q").exits().sees("Your draft of h1");
    assert_eq!(story(&sandbox.show("s.jsonl")), ["h1 scout call fail -"]);

    let mut pty = sandbox.open("open s.jsonl");
    pty.sees("REJECTED h1").press("e").sees("slow work").press("\x05 \"more\"]}").press(KEEP).sees("PASSED h2");
    assert_eq!(sandbox.show("s.jsonl")["handoffs"][1]["payload"], json!({"facts": ["slow work", "more"]}));
}

#[test]
fn a_failed_check_leads_to_its_field_by_key_or_by_click() {
    for by_mouse in [false, true] {
        let sandbox = Sandbox::new(&[THIN]);
        let mut pty = stepped(&sandbox);
        if by_mouse {
            pty.mouse(0, "✗ enough facts:")
        } else {
            pty.press("4").sees("Enter go to field").press(ENTER)
        };
        pty.sees("Editing h1").press("\", \"spin").press(KEEP).sees("PASSED h2");
    }
}

#[test]
fn changing_a_forwarded_handoff_starts_a_branch_and_keeps_the_first() {
    let sandbox = Sandbox::new(&[GOOD, "First answer.", "Second answer."]);
    let mut pty = stepped(&sandbox);
    pty.press("c")
        .sees("FINISHED")
        .press("[e")
        .retype(r#"{"facts": ["sun", "wind"]}"#)
        .sees("on a new branch")
        .press(KEEP);
    pty.sees("b2 of 2").press("c").sees("Second answer.").sees("FINISHED").press("w").press(ENTER).sees("Saved");
    assert_eq!(
        story(&sandbox.show("s.jsonl")),
        ["h1 scout call pass edited", "h3 scout edit pass forwarded", "h4 scribe call pass forwarded"]
    );
    sandbox.run("test").exits(0);
    pty.press("B").sees("First answer.");
    assert_eq!(story(&sandbox.show("s.jsonl")), ["h1 scout call pass forwarded", "h2 scribe call pass forwarded"]);
    assert_eq!(sandbox.server.requests().len(), 3);
}

#[test]
fn browsing_writes_nothing_and_acting_on_a_fixture_starts_a_session() {
    let sandbox = Sandbox::new(&[GOOD, "Done."]);
    sandbox.run("run p.toml --session s.jsonl").exits(0);
    sandbox.run("save s.jsonl f.json").exits(0);
    let before = [sandbox.read("s.jsonl"), sandbox.read("f.json")];
    for file in ["s.jsonl", "f.json"] {
        sandbox.open(&format!("open {file}")).sees("FINISHED").press("[]1jz2zpp??q").exits();
    }
    assert!(!sandbox.path("home/data/baton/sessions").exists());

    sandbox
        .open("open f.json")
        .sees("FINISHED")
        .press("[e")
        .retype(THIN)
        .press(KEEP)
        .press("m")
        .press(ENTER)
        .sees("REVIEW h3")
        .press("q")
        .exits();
    sandbox.run("review list").prints("baton/sessions/p-");
    assert_eq!([sandbox.read("s.jsonl"), sandbox.read("f.json")], before);
}

#[test]
fn long_output_can_be_scrolled_searched_zoomed_and_copied() {
    let lines: Vec<String> = (0..300).map(|n| format!("line {n}.")).collect();
    let sandbox = Sandbox::new(&[&format!("{}\nA Needle", lines.join("\n")), "hello"]);
    let mut pty = stepped(&sandbox);
    pty.press("2g")
        .mouse(65, "┃ line 0.")
        .no_longer_sees("┃ line 0.")
        .sees("line 3.")
        .press("G")
        .sees("line 299.")
        .press("g")
        .sees("┃ line 0.");
    pty.press("1/needle")
        .press(ENTER)
        .sees("A Needle")
        .sees("┏ 2 Raw output")
        .press("/absent")
        .press(ENTER)
        .sees("No match");
    pty.press("z").no_longer_sees("Checklist").press("z").sees("Checklist");
    pty.press("r").press(ENTER).sees("REJECTED h2").press("y").sees("Copied 5 characters");
    assert!(pty.wrote("\x1b]52;c;aGVsbG8="));
    pty.mouse(0, "h1 scout").sees("│ line 0.");
}

#[test]
fn prose_can_be_swapped_for_an_empty_object_and_a_wrong_choice_is_typed_over() {
    let sandbox = Sandbox::new(&["Sorry, no."]);
    sandbox.change("p.toml", "n = {}", "n = { enum = [\"low\", \"high\"] }");
    let mut pty = stepped(&sandbox);
    pty.press("e").sees("start an empty object").press(TAB).press("moon").sees("\"facts\": [\"moon\"]");
    pty.retype(r#"{"facts": ["a", "b"], "n": "huge"}"#).press(TAB).press("high").sees("It passes");
    pty.press("\x12")
        .sees("┃ Sorry, no.")
        .press("\x1a")
        .sees("\"n\": \"high\"")
        .press(ESC)
        .sees("draft left")
        .press("q")
        .exits();
    sandbox.open("open s.jsonl").sees("Your draft is not kept: e on h1 goes back");
}

#[test]
fn a_large_handoff_is_shown_whole_however_the_selection_moves_meanwhile() {
    let sandbox = Sandbox::finished(&[GOOD, &format!("The opening\n{}The close", "and more\n".repeat(50_000))]);
    let mut pty = sandbox.open("open s.jsonl");
    pty.sees("The opening").press("kjkjk").sees("enough facts").no_longer_sees("│  The opening");
    pty.press("jkj").sees("│  The opening").press("2G").sees("The close").press("q").exits();
}
