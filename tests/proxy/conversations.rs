//! One server, and many people at once.

use super::*;
use crate::support::keys::ENTER;

const GREETING: &str = "Thank you for writing to us, I will look into that for you right away.";

/// Each step is taken for every person before the next, and all get the same ids and the same words.
fn serve(play: &Play, people: &[&str]) {
    let (transfer, greeting) = (calls("call_", &[("transfer_to_billing", json!({}))]), message("assistant", GREETING));
    let history = |name: &str, length: usize| {
        let opening = message("user", &format!("I am {name}, and {QUESTION}"));
        [opening, transfer.clone(), result("call_0", "ok"), greeting.clone(), message("user", "Thanks")][..length]
            .to_vec()
    };
    for name in people {
        play.call(&format!("Route the messages of {name}."), &history(name, 1), &["transfer_to_billing"], &transfer);
    }
    people.iter().for_each(|name| play.call("Sort it out.", &history(name, 3), &[], &greeting));
    people
        .iter()
        .rev()
        .for_each(|name| play.call("Sort it out.", &history(name, 5), &[], &message("assistant", "Bye")));
}

#[test]
fn conversations_stay_apart_and_each_can_be_shown_saved_and_replayed_alone() {
    let play = Play::new();
    serve(&play, &["Ann", "Bob"]);
    let sandbox = play.end();
    let report = sandbox.show("s.jsonl");
    assert_eq!(graph(&report), "route_messages, route_messages, billing 1, billing 2, billing 4, billing 3");
    assert_eq!(
        (&report["conversations"][1]["id"], &report["conversations"][1]["handoffs"]),
        (&json!("2"), &json!(["h2", "h4", "h5"]))
    );
    sandbox.run("show s.jsonl").prints("2 conversations").prints("2: \"I am Bob");
    sandbox.run("save s.jsonl f.json --conversation 3").exits(2).reports("no conversation `3`");
    sandbox.run("save s.jsonl f.json --conversation 2").exits(0).prints("3 handoffs");
    assert!(!sandbox.read("f.json").contains("Ann"));

    let mut pty = sandbox.open("open s.jsonl");
    pty.sees("#2")
        .press("L")
        .sees("All 2 conversations")
        .press("ann")
        .press(ENTER)
        .sees("only #1")
        .no_longer_sees("h4 billing");
    pty.press("w").sees("Save conversation 1").press(ENTER).sees("Saved").press("q").exits();
    assert_eq!(graph(&sandbox.show("sessions/cat.json")), "route_messages, billing 1, billing 3");

    let replay = Play::with(sandbox, "--replay f.json");
    serve(&replay, &["Bob"]);
    replay.end();
}

#[test]
fn plain_edges_of_two_people_do_not_cross_and_nor_does_the_same_run_made_twice() {
    let (play, notes) = (
        Play::new(),
        ["Barley was ground here until the great flood.", "Herring was salted on this quay each autumn."],
    );
    notes
        .iter()
        .zip(["The mill", "The quay"])
        .for_each(|(notes, topic)| play.ask("You are the researcher.", topic, notes));
    notes.iter().for_each(|notes| play.ask("You are the writer.", &format!("Notes: {notes}"), GREETING));
    play.ask("You are the researcher.", "The mill", notes[0]);
    play.ask("You are the writer.", &format!("Notes: {}", notes[0]), GREETING);
    let report = play.end().show("s.jsonl");
    assert_eq!(graph(&report), "researcher, researcher, writer 1, writer 2, researcher, writer 5");
    assert_eq!(report["conversations"].as_array().unwrap().len(), 3);
}

#[test]
fn the_headers_settle_name_and_conversation_and_are_not_sent_on() {
    let mut play = Play::new();
    for (agent, conversation, prompt) in
        [("Greeter", "ann", "Hi"), ("Clerk", "bob", GREETING), ("Clerk", "ann", GREETING)]
    {
        play.headers = vec![format!("x-baton-agent: {agent}"), format!("X-Baton-Conversation: {conversation}")];
        play.ask("You are Someone.", prompt, if prompt == "Hi" { GREETING } else { "Bye" });
    }
    let sandbox = play.end();
    assert_eq!(graph(&sandbox.show("s.jsonl")), "greeter, clerk, clerk 1");
    assert_eq!(graph(&sandbox.run("show s.jsonl --conversation ann --json").json()), "greeter, clerk 1");
    assert!(sandbox.server.requests().iter().flat_map(|it| it.headers.keys()).all(|name| !name.contains("baton")));
}

#[test]
fn users_who_open_alike_or_come_one_after_another_are_not_joined() {
    let play = Play::new();
    for name in ["Ann Lee", "Bob Roy"] {
        let system = format!("You are talking to {name} from York. Greet people warmly.");
        play.call(&system, &[message("user", "Hi")], &["look_up"], &message("assistant", GREETING));
    }
    assert_eq!(graph(&play.end().show("s.jsonl")), "greet_people, greet_people");
    let play = Play::new();
    play.ask("You are the help desk.", "How long is the warranty?", "Three years from the day that you bought it.");
    play.ask("You are the returns desk.", "Can I send back an opened plug?", "Yes");
    assert_eq!(graph(&play.end().show("s.jsonl")), "help_desk, returns_desk");
}

#[test]
fn a_router_or_a_rewriter_that_sees_one_message_stays_with_its_user() {
    let (play, router) = (Play::new(), "Answer support or sales.");
    let turns =
        [message("user", "Do you ship to Cork?"), message("assistant", GREETING), message("user", "At what cost?")];
    for length in [1, 3] {
        play.call(router, &turns[length - 1..length], &[], &message("assistant", "support"));
        play.call("Help them.", &turns[..length], &[], &turns[1]);
    }
    let sandbox = play.end();
    assert_eq!(graph(&sandbox.show("s.jsonl")), "answer_support, support 1, answer_support, support 2 3");

    let (play, question) = (Play::new(), "What does shipping to Cork cost?");
    let answerer = |passage: &str| format!("You are the answerer. Use the retrieved context.\n\n{passage}");
    play.ask(&answerer("We deliver in Ireland."), "Do you ship to Cork?", GREETING);
    play.ask("You are the rewriter.", &format!("{GREETING}\nAt what cost?"), question);
    play.ask(&answerer("Parcels are nine euros."), question, "Nine euros");
    let sandbox = play.end();
    assert_eq!(graph(&sandbox.show("s.jsonl")), "answerer, rewriter 1, answerer 2");
    sandbox.run("trace s.jsonl euros --conversation 1").exits(0).prints("Added at h3");
}
