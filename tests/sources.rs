//! What must hold for a run whichever source it has: a pipeline, or an app behind the proxy.

use serde_json::{Value, json};

use crate::support::*;

fn request() -> Value {
    json!({"model": "m", "messages": [{"role": "system", "content": "You are Scout."}, {"role": "user", "content": "Go"}]})
}

#[test]
fn an_empty_completion_never_passes() {
    let sandbox = Sandbox::new(&["", " \n"]);
    sandbox.run("run p.toml").exits(1).reports("the model sent an empty response");

    let spoken =
        json!({"choices": [{"message": {"content": null, "audio": {"data": "AA=="}}, "finish_reason": "stop"}]});
    sandbox.server.queue(Reply::raw(200, &spoken.to_string()));
    let (proxy, client) = sandbox.proxy("");
    assert_eq!([client.chat(&request()).status, client.chat(&request()).status], [200, 200]);
    proxy.end().exits(0);
    let report = sandbox.show("s.jsonl");
    assert_eq!(check(&report["handoffs"][0], "complete"), "fail: the model sent an empty response");
    assert_ne!(report["handoffs"][1]["verdict"], "fail");
}

/// `s.jsonl` with `h1` held for review, and the proxy and the app's call that wait for it.
fn held(is_an_app: bool) -> (Sandbox, Option<(Headless, Pending)>) {
    let sandbox = Sandbox::new(&[GOOD]);
    if !is_an_app {
        sandbox.tune("next = { to = 'scribe', review = 'Is it fine?' }");
        sandbox.change("p.toml", "next = \"scribe\"", "");
        sandbox.run("run p.toml --session s.jsonl").exits(3);
        return (sandbox, None);
    }
    let (proxy, client) = sandbox.proxy("--break from:scout");
    let call = client.post("chat/completions", &request());
    sandbox.until_held("h1");
    (sandbox, Some((proxy, call)))
}

#[test]
fn a_flag_that_cannot_apply_to_a_handoff_is_refused() {
    for is_an_app in [false, true] {
        let (sandbox, _waiting) = held(is_an_app);
        sandbox.run("review approve s.jsonl h1 --result hand.json").exits(2).reports("has no result");
        sandbox.run("review approve s.jsonl h1 --memory m.json").exits(2).reports("--memory");
        assert_eq!(sandbox.show("s.jsonl")["handoffs"][0]["decision"], "held");
        sandbox.run("review approve s.jsonl h1").exits(0).prints("h1 is approved.");
    }
}

#[test]
fn the_queue_decides_nothing_on_a_handoff_that_has_changed_since_it_was_shown() {
    for is_an_app in [false, true] {
        let (sandbox, waiting) = held(is_an_app);
        let mut pty = sandbox.open("review");
        pty.sees("Waiting · 1");
        sandbox.run("review approve s.jsonl h1").exits(0);
        pty.press("xtoo late\r").sees("Nothing was decided, because h1 has changed meanwhile: tester approved");
        assert_eq!(sandbox.show("s.jsonl")["handoffs"][0]["decision"], "approved");
        assert!(waiting.is_none_or(|(_proxy, call)| call.answer().status == 200));
    }
}

#[test]
fn only_x_aborts() {
    for is_an_app in [false, true] {
        let sandbox = Sandbox::new(&[GOOD]);
        let mut pty = sandbox.open(if is_an_app {
            "proxy --session s.jsonl --break from:scout"
        } else {
            "step p.toml --session s.jsonl"
        });
        let _call = is_an_app.then(|| sandbox.client().post("chat/completions", &request()));
        if !is_an_app {
            pty.sees("READY").press(" ");
        }
        pty.sees("h1 passes");
        for key in ["M", "B", "C", "J", "U", "p", "v", "d", "D", "t", "b", "i", "o", "$", "w", "m", "F", "n", "z", "\t"]
        {
            pty.press(key).press("\x1b[27u");
        }
        pty.press("x").sees("ABORTED h1");
        assert_eq!(sandbox.read("s.jsonl").matches(r#""action":"#).count(), 1);
    }
}
