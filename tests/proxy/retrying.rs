//! An app that tries again, after a timeout or an error, gets to the upstream.

use super::*;

fn stall_once(sandbox: &Sandbox) {
    let is_first = std::sync::atomic::AtomicBool::new(true);
    sandbox.server.answer_with(move |_| {
        while is_first.swap(false, std::sync::atomic::Ordering::SeqCst) {
            std::thread::sleep(std::time::Duration::from_secs(120));
        }
        saying("At last")
    });
}

#[test]
fn the_retry_of_a_stalled_call_is_a_new_call() {
    for (flags, has_left) in [("", true), ("", false), ("--break fail", true)] {
        let sandbox = upstream([]);
        stall_once(&sandbox);
        let (_proxy, client) = sandbox.proxy(flags);
        let first = client.post("chat/completions", &triage());
        eventually("the first call", || sandbox.server.requests().len() == 1);
        let first = Some(first).filter(|_| !has_left);
        let retry = client.send("POST /v1/chat/completions", &["x-stainless-retry-count: 1"], &triage().to_string());
        assert!(retry.answer().body.contains("At last"));
        drop(first);
        eventually("the end of the stalled call", || sandbox.read("s.jsonl").contains("the app hung up"));
    }
}

#[test]
fn a_call_that_stalls_after_a_hold_is_sent_again_without_a_second_hold() {
    let sandbox = upstream([]);
    stall_once(&sandbox);
    let (_proxy, client) = sandbox.proxy("--break to:triage");
    let first = client.post("chat/completions", &triage());
    sandbox.until_held("h1");
    sandbox.run("review approve s.jsonl h1").exits(0);
    eventually("the first call", || sandbox.server.requests().len() == 1);
    drop(first);
    let retry = client.send("POST /v1/chat/completions", &["x-stainless-retry-count: 1"], &triage().to_string());
    assert!(retry.answer().body.contains("At last"));
}

#[test]
fn the_retry_after_a_server_error_reaches_the_upstream_with_the_edit() {
    for status in [500, 429] {
        let sandbox = upstream([Reply::error(status, json!({"message": "not now"})), saying("Fine")]);
        let (proxy, client) = sandbox.proxy("--break to:triage");
        let pending = client.post("chat/completions", &triage());
        sandbox.until_held("h1");
        let context = sandbox.show("s.jsonl")["handoffs"][0]["payload"].to_string();
        sandbox.write("edit.json", context.replace("twice", "three times"));
        sandbox.run("review approve s.jsonl h1 --payload edit.json").exits(0);
        assert!(!pending.answer().is_whole);
        assert!(client.chat(&triage()).body.contains("Fine"));
        assert_eq!(sandbox.asked(), ["I was charged three times"; 2]);
        proxy.end().exits(0);

        sandbox.run("save s.jsonl f.json").exits(0);
        let (proxy, client) = sandbox.proxy("--replay f.json");
        assert_eq!([(); 2].map(|()| client.chat(&triage()).status), [status, 200]);
        proxy.end().exits(0);
    }
}
