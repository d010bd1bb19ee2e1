//! `review` with no command.

use crate::support::keys::*;
use crate::support::*;

/// `held.jsonl` has waited longest, at a rejected h2. `marked.jsonl` waits at h1, with a note.
fn waiting() -> Sandbox {
    let sandbox = Sandbox::new(&[THIN, THIN, GOOD, "Done."]);
    sandbox.run("run p.toml --session held.jsonl").exits(3);
    sandbox
        .open("step p.toml --session marked.jsonl")
        .sees("READY")
        .press(" ")
        .sees("PASSED h1")
        .press("mask legal\r")
        .sees("REVIEW h1")
        .press("q")
        .exits();
    sandbox
}

#[test]
fn the_queue_shows_what_waits_and_records_who_decided_when_and_why() {
    let sandbox = waiting();
    let mut pty = sandbox.spawn(BATON, "review", 80, 24);
    pty.sees("Waiting · 2").sees("✗ enough facts").sees("facts: moon").sees("input topic: tides");
    pty.press("a").sees("h2 is rejected").press("xtoo thin\r").sees("Waiting · 1");
    pty.sees("tester asked for a review on 20")
        .sees("- spin")
        .press("alegal agrees\r")
        .sees("Waiting · 0")
        .press("q")
        .exits();
    assert!(pty.screen().contents().contains("To go on: baton resume"));
    sandbox.run("show held.jsonl").prints("tester aborted on 20").prints("UTC: too thin");
    sandbox.run("show marked.jsonl").prints("tester approved on 20").prints("UTC: legal agrees");
    assert_eq!(sandbox.asked().len(), 3);
    sandbox.run("save marked.jsonl f.json").exits(0);
    assert!(!sandbox.read("f.json").contains("\"at\""));
}

#[test]
fn it_holds_no_lock_and_looks_again_before_it_decides() {
    let sandbox = waiting();
    let mut pty = sandbox.open("review");
    pty.sees("Waiting · 2").press("Fone will do").sees("one will do");
    sandbox.run("review approve held.jsonl h2 --payload hand.json").exits(0);
    let log = sandbox.read("held.jsonl");
    pty.press(ENTER)
        .sees("Nothing was decided, because h2 was edited meanwhile")
        .sees("approved by tester")
        .sees("Waiting · 1")
        .no_longer_sees("one will do");
    assert_eq!(sandbox.read("held.jsonl"), log);
}

#[test]
fn enter_opens_the_run_and_quitting_that_comes_back() {
    let sandbox = waiting();
    let mut pty = sandbox.open("review");
    pty.sees("Waiting · 2").press(ENTER).sees("HELD h2").press("e").retype(BY_HAND).press(KEEP).sees("PASSED h3");
    pty.press("c")
        .sees("FINISHED")
        .press("q")
        .sees("Waiting · 1")
        .resize(1, 1)
        .resize(60, 12)
        .sees("ask legal")
        .press("q")
        .exits();
}

#[test]
fn in_a_script_it_is_still_the_list() {
    waiting().run("review").exits(0).prints("note: ask legal");
}

#[test]
fn a_long_payload_is_read_whole_and_edited_by_field_and_the_edit_waits() {
    let sandbox = Sandbox::post_mortem(draft());
    sandbox.change("p.toml", "## Takeaways", "## Lessons for everyone");
    sandbox.run("run p.toml --session s.jsonl").exits(3);
    let mut pty = sandbox.spawn(BATON, "review .", 100, 30);
    pty.sees("Waiting · 1").sees("Checkout outage").press("3G").sees("chart").press("/").press("Action 13\r");
    pty.sees("Action 13 of the plan").press("4").press(ENTER).sees("Still rejected");
    pty.paste("\n## Lessons for everyone\n").sees("It passes").press(KEEP).sees("h3 is your edit of h2");
    pty.sees("Waiting · 1").sees("an edit of h2, not yet approved");
    sandbox.run("resume s.jsonl").exits(3);
    pty.press("amended\r").sees("h3 is approved").press("e").sees("This is decided").press("q").exits();
    assert_eq!(sandbox.payload(2)["body"].as_str().unwrap(), format!("{BODY}\n## Lessons for everyone\n"));
    assert_eq!(sandbox.asked().len(), 2);
    sandbox.replays("s.jsonl");
}

#[test]
fn text_in_the_editor_outlives_another_persons_decision() {
    let sandbox = Sandbox::held(&["s.jsonl", "t.jsonl"]);
    let mut pty = sandbox.open("review .");
    pty.sees("Waiting · 2").press("e").retype(r#"{"facts": ["mine", "own"]}"#).sees("It passes");
    sandbox.run("review approve s.jsonl h2 --force").exits(0);
    pty.sees("Waiting · 1").press(KEEP).sees("Nothing was decided").sees("mine").press("\x03").sees("stays as a draft");
    pty.press("q").exits().sees("Your draft of h2");
    assert_eq!(sandbox.show("s.jsonl")["handoffs"].as_array().unwrap().len(), 2);
}

#[test]
fn a_filter_and_a_selection_decide_those_and_no_others() {
    let sandbox = Sandbox::held(&["0.jsonl", "1.jsonl", "2.jsonl"]);
    sandbox.write("q.toml", PIPELINE.replace("scout", "spy"));
    sandbox.reply(&["{}", "{}"]);
    sandbox.run("run q.toml --session 3.jsonl").exits(3);
    let mut pty = sandbox.open("review .");
    pty.sees("Waiting · 4").press("*").sees("4 selected").press("/TOPIC 1\r").sees("1 of 4").sees("1 selected");
    pty.press(ESC).no_longer_sees("selected").press(ESC).sees("Waiting · 4");
    for (typed, shown) in
        [("check: sch", "1 of 4"), ("agent: scout", "0 of 4"), ("Show all", "Waiting · 4"), ("pipeline: p", "3 of 4")]
    {
        pty.press("/").press(typed).press(TAB).press(ENTER).sees(shown);
    }
    pty.press("g j ").sees("2 selected").press("F").sees("Override the failed checks of 2 handoffs").press("enough\r");
    pty.sees("2 handoffs are overridden").sees("1 of 2").press("?").sees("Select or unselect").press("qq").exits();
    let decisions =
        ["0", "1", "2", "3"].map(|it| sandbox.show(&format!("{it}.jsonl"))["handoffs"][1]["decision"].clone());
    assert_eq!(decisions, ["overridden", "held", "overridden", "held"]);
}

#[test]
fn arrivals_appear_and_a_handoff_that_is_sent_back_returns_to_its_row() {
    let sandbox = Sandbox::held(&["s.jsonl"]);
    let mut pty = sandbox.open("review .");
    pty.sees("Waiting · 1").press("mAsked Ann\r").sees("tester commented on 20").sees("1 comment");
    sandbox.reply(&[THIN; 3]);
    sandbox.run("run p.toml --session night/t.jsonl").exits(3);
    pty.sees("Waiting · 2").press("sAdd the Sun\r").sees("sent back by tester").sees("Waiting · 1");
    pty.press("C").sees(&format!("Model: openai/test at {}", sandbox.server.url()));
    assert_eq!(sandbox.asked().len(), 4);
    pty.press(ENTER).sees("Waiting · 2").sees("s h3 topic 0").no_longer_sees("running");
    assert!(sandbox.asked()[4].contains("Add the Sun"));
    std::fs::remove_file(sandbox.path("night/t.jsonl")).unwrap();
    pty.sees("Waiting · 1").sees("Asked Ann").press("q").exits();
}

#[test]
fn approving_can_go_on_once_the_models_and_servers_are_shown() {
    let mut sandbox = Sandbox::with_tools(
        "[agents.a]\nprompt = 'Go.'\nnext = { to = 'b', review = 'Fine?' }\n[agents.b]\nmodel = 'anthropic/next'\ntools = ['box/read']",
    );
    sandbox.reply(&["First"]);
    sandbox.run("run p.toml --session s.jsonl --model openai/test").exits(3);
    let before = sandbox.read("s.jsonl");
    sandbox.set("OPENAI_API_KEY", "");
    let mut pty = sandbox.open("review .");
    pty.sees("Waiting · 1").press("c").sees("OPENAI_API_KEY is not set").press(ENTER).sees("Nothing was decided");
    assert_eq!(sandbox.read("s.jsonl"), before);

    sandbox.set("OPENAI_API_KEY", KEY);
    sandbox.reply(&["Second"]);
    let mut pty = sandbox.open("review .");
    pty.sees("Waiting · 1").press("c").sees("Model: openai/test at").sees("Tool server: box, which runs");
    pty.press("fine\r").sees("finished · approved by tester").press("q").exits();
    assert!(!pty.screen().contents().contains("baton resume"));
    assert_eq!(sandbox.show("s.jsonl")["output"]["text"], "Second");
}

#[test]
fn it_decides_and_follows_a_run_that_is_open_elsewhere() {
    let sandbox = Sandbox::held(&["s.jsonl"]);
    let (mut owner, mut pty) = (sandbox.open("open s.jsonl"), sandbox.open("review ."));
    owner.sees("HELD h2");
    pty.sees("Waiting · 1").press("e").retype(BY_HAND).press(KEEP).sees("h3 is your edit").press("cfine\r");
    pty.sees("and goes on from there").sees("Waiting · 0").press(ENTER).sees("READ-ONLY");
    owner.sees("tester approved h3: fine").press("c").sees("FINISHED");
    pty.sees("The run is finished").press("q").sees("finished · approved by tester").press("q").exits();
}

#[test]
fn a_reason_typed_for_what_was_just_decided_is_not_taken_for_keys() {
    let sandbox = Sandbox::held(&["s.jsonl", "t.jsonl"]);
    let (mut pty, before) = (sandbox.open("review ."), sandbox.read("t.jsonl"));
    pty.sees("Waiting · 2");
    sandbox.run("review abort s.jsonl h2").exits(0);
    pty.sees("Waiting · 1").press("F").sees("h2 has just been aborted by tester").press("it is fine\r");
    pty.sees("Nothing was decided").press("q").exits();
    assert_eq!(sandbox.read("t.jsonl"), before);
}
