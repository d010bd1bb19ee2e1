//! An edit of a request that lasts for the rest of its conversation.

use super::testing::test_with;
use super::*;
use crate::support::keys::*;

const SYSTEM: &str = "You are the tutor. Answer at length.";

/// The request of a chat after so many replies, which the model numbers.
fn turn(opening: &str, replies: usize) -> Value {
    let rounds = (1..=replies).flat_map(|n| {
        [message("assistant", &format!("Answer {n} about {opening}")), message("user", &format!("More {n}"))]
    });
    request(SYSTEM, &Vec::from_iter([message("user", opening)].into_iter().chain(rounds)), &[])
}

fn tutor() -> Sandbox {
    let sandbox = upstream([]);
    sandbox.server.answer_with(|request| {
        let messages = request.body["messages"].as_array().unwrap();
        saying(&format!("Answer {} about {}", messages.len() / 2, messages[1]["content"].as_str().unwrap()))
    });
    sandbox
}

fn are_brief(sandbox: &Sandbox) -> Vec<bool> {
    sandbox.server.requests().iter().map(|it| it.text.contains("in one line")).collect()
}

#[test]
fn it_holds_in_its_own_conversation_until_it_is_cleared_and_is_replayed() {
    let sandbox = tutor();
    let (proxy, client) = sandbox.proxy("--break to:tutor");
    let exchange = |request: Value, id: &str, flags: &str| {
        let pending = client.post("chat/completions", &request);
        sandbox.until_held(id);
        let ran = sandbox.run(&format!("review approve s.jsonl {id} {flags}")).exits(0);
        pending.answer();
        ran
    };
    sandbox.write(
        "e.json",
        json!({"messages": turn("tides", 0)["messages"]}).to_string().replace("at length", "in one line"),
    );
    exchange(turn("tides", 0), "h1", "--payload e.json --stick").prints("It sticks");
    exchange(turn("tides", 1), "h4", "");
    exchange(turn("volcanoes", 0), "h6", "");
    sandbox
        .run("show s.jsonl")
        .prints("it sticks for the rest of its conversation")
        .prints("sent with the edit h2, which sticks");
    sandbox.run("review unstick s.jsonl h4").exits(2).reports("These do: h2");
    sandbox.run("review unstick s.jsonl h2").exits(0);
    exchange(turn("tides", 2), "h8", "");
    proxy.end().exits(0);
    assert_eq!(are_brief(&sandbox), [true, true, false, false]);

    sandbox.run("save s.jsonl f.json").exits(0);
    let app = |client: &Client| {
        [("tides", 0), ("tides", 1), ("volcanoes", 0), ("tides", 2)]
            .into_iter()
            .for_each(|(about, n)| drop(client.chat(&turn(about, n))))
    };
    test_with(&sandbox, "", 0, app).exits(0);
    test_with(&sandbox, "--record --live all", 0, app).exits(0);
    assert_eq!(are_brief(&sandbox)[4..], [true, true, false, false]);

    // What was edited while the app ran is compared with what the app had asked.
    sandbox.run("compare s.jsonl h2 -n 1").exits(0).prints("original").prints("edited");
}

#[test]
fn the_workbench_shows_what_sticks_and_one_key_sets_and_clears_it() {
    let sandbox = tutor();
    let mut pty = sandbox.open("proxy --session s.jsonl --break to:tutor");
    let client = sandbox.client();
    let pending = client.post("chat/completions", &turn("tides", 0));
    pty.sees("BREAK h1").press("K").sees("h1 is not edited").press("e");
    pty.retype(&json!({"messages": turn("tides", 0)["messages"]}).to_string().replace("at length", "in one line"))
        .press(KEEP);
    pty.sees("K stick").press("K").sees("Later requests get the edit h2, which sticks");
    pty.press("b").press("to:tutor").press(ENTER).sees("is cleared").press("c");
    pending.answer();
    client.chat(&turn("tides", 1));
    pty.sees("h4 tutor").press("K").no_longer_sees("which sticks. K clears");
    client.chat(&turn("tides", 2));
    pty.press("q").exits();
    assert_eq!(are_brief(&sandbox), [true, true, false]);
}
