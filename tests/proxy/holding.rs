//! Holds, decided from another process: edits in each protocol, and clients that do not wait.

use super::*;

const REROUTED: &str =
    r#"{"text": "One moment", "tool_calls": [{"name": "transfer_to_sales", "arguments": {"why": "edited"}}]}"#;

/// Holds the reply, lets an edit through, and gives what the client gets and what a second proxy reads in that.
fn edited(route: &str, mut request: Value, reply: &Reply, is_streamed: bool) -> (Answered, Value) {
    request["stream"] = is_streamed.into();
    let sandbox = upstream([reply.clone()]);
    sandbox.write("edit.json", REROUTED);
    let (proxy, client) = sandbox.proxy("--break from:triage");
    let pending = client.post(route, &request);
    sandbox.until_held("h1");
    sandbox.run("review approve s.jsonl h1 --payload edit.json").exits(0).prints("h2, your edit of h1, is approved");
    let answered = pending.answer();
    proxy.end().exits(0);
    sandbox.run("diff s.jsonl h2").prints("transfer_to_sales");

    sandbox.server.queue(Reply::raw(200, &answered.body));
    let (proxy, client) = sandbox.proxy("");
    client.post(route, &request).answer();
    proxy.end().exits(0);
    (answered, sandbox.show("s.jsonl")["handoffs"][0].clone())
}

#[test]
fn an_edit_is_written_in_the_protocol_that_the_app_spoke() {
    let (tools, usage) =
        (["transfer_to_billing", "transfer_to_sales"].map(function), json!({"input_tokens": 20, "output_tokens": 5}));
    let responses = json!({"model": "test", "instructions": "You are Triage.", "input": QUESTION, "tools": tools});
    let output = json!([
        {"type": "reasoning", "id": "rs", "encrypted_content": "opaque"},
        {"type": "function_call", "id": "fc", "call_id": "id-transfer_to_billing", "name": "transfer_to_billing", "arguments": "{}"},
    ]);
    let response = json!({"id": "r", "status": "completed", "output": output, "usage": usage, "x_own": 1});
    let messages = json!({"model": "test", "system": [{"type": "text", "text": "You are Triage."}], "messages": [], "tools": tools});
    let blocks = [
        json!({"type": "thinking", "thinking": "hm", "signature": "opaque"}),
        json!({"type": "tool_use", "id": "id-transfer_to_billing", "name": "transfer_to_billing", "input": {}}),
    ];
    let message = json!({"id": "r", "content": blocks, "stop_reason": "tool_use", "usage": usage, "x_own": 1});
    let message_events = [
        json!({"type": "message_start", "message": {"id": "r", "content": [], "usage": {"input_tokens": 20}, "x_own": 1}}),
        json!({"type": "content_block_start", "index": 0, "content_block": blocks[0]}),
        json!({"type": "content_block_start", "index": 1, "content_block": blocks[1]}),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 5}}),
        json!({"type": "message_stop"}),
    ];
    let mut chat = triage();
    chat["stream_options"] = json!({"include_usage": true});
    let chunks = Reply::calling(&[("transfer_to_billing", "{}")]).body.replace("id0", "id-transfer_to_billing");
    let document = |value: &Value| Reply::raw(200, &value.to_string());
    for (route, request, replies) in [
        (
            "chat/completions",
            chat,
            [transfer(), Reply::raw(200, &chunks.replace("\"usage\"", "\"x_own\":1,\"usage\""))],
        ),
        (
            "responses",
            responses,
            [document(&response), Reply::events(&[json!({"type": "response.completed", "response": response})])],
        ),
        ("messages", messages, [document(&message), Reply::events(&message_events)]),
    ] {
        for (reply, is_streamed) in replies.iter().zip([false, true]) {
            let (answered, read) = edited(route, request.clone(), reply, is_streamed);
            assert_eq!(read["payload"], serde_json::from_str::<Value>(REROUTED).unwrap(), "{answered:?}");
            assert_eq!((&read["usage"]["output_tokens"], answered.events().is_empty()), (&json!(5), !is_streamed));
            assert!(
                answered.is_whole
                    && ["id-transfer_to_billing", "x_own"].iter().all(|kept| answered.body.contains(kept))
            );
            assert_eq!(answered.body.contains("opaque"), route != "chat/completions");
        }
    }
}

#[test]
fn a_request_is_held_and_its_edit_applies_to_that_one_exchange() {
    let sandbox = upstream([transfer(), saying("a"), saying("b")]);
    let (proxy, client) = sandbox.proxy("--break to:billing");
    let request = billing(&client.chat(&triage()).json());
    let pending = client.post("chat/completions", &request);
    sandbox.until_held("h2");
    assert_eq!(sandbox.server.requests().len(), 1);
    let context = sandbox.show("s.jsonl")["handoffs"][1]["payload"].to_string();
    sandbox.write("edit.json", "{\"messages\": []}");
    sandbox.run("review approve s.jsonl h2 --payload edit.json").exits(2).reports("must be a list of messages");
    sandbox.write("edit.json", context.replace("twice", "three times"));
    sandbox.run("review approve s.jsonl h2 --payload edit.json").exits(0);
    assert_eq!(pending.answer().body.trim_start(), saying("a").body);

    let pending = client.post("chat/completions", &request);
    sandbox.until_held("h5");
    sandbox.run("review approve s.jsonl h5").exits(0);
    pending.answer();
    let sent: Vec<String> = sandbox.server.requests().into_iter().map(|it| it.text).collect();
    assert_eq!(sent[1..], [request.to_string().replace("twice", "three times"), request.to_string()]);
    proxy.end().exits(0).reports("baton review approve s.jsonl h2");
}

#[test]
fn a_client_is_kept_alive_and_its_retry_joins_the_held_call() {
    let sandbox = upstream([transfer()]);
    let (_proxy, client) = sandbox.proxy("--break from:triage");
    let mut first = client.post("chat/completions", &triage());
    first.skip_to("200 OK");
    (0..3).for_each(|_| first.skip_to("\r\n \r\n"));
    let retry = |count: &str| {
        client.send("POST /v1/chat/completions", &[&format!("x-stainless-retry-count: {count}")], &triage().to_string())
    };
    retry("1").skip_to("200 OK");
    drop(first);
    let last = retry("2");
    sandbox.run("review approve s.jsonl h1").exits(0);
    assert_eq!(last.answer().body.trim_start(), transfer().body);
    assert_eq!((sandbox.server.requests().len(), story(&sandbox.show("s.jsonl")).len()), (1, 1));
}

#[test]
fn concurrent_calls_are_held_separately() {
    let sandbox = upstream([saying("one"), saying("two")]);
    let (_proxy, client) = sandbox.proxy("--break from:triage");
    let first = client.post("chat/completions", &triage());
    sandbox.until_held("h1");
    let second = client.post("chat/completions", &triage());
    sandbox.until_held("h2");
    sandbox.run("review approve s.jsonl h2").exits(0);
    assert!(second.answer().body.contains("two"));
    let mut queue = sandbox.open("review");
    queue.sees("h1 triage→app").press("a\r").sees("is approved");
    assert!(first.answer().body.contains("one"));
}

#[test]
fn an_error_after_a_hold_reaches_the_client_all_the_same() {
    let refusal = || Reply::error(400, json!({"message": "too long"}));
    let sandbox = upstream([refusal(), refusal()]);
    let (_proxy, client) = sandbox.proxy("--break to:triage");
    let pending = client.post("chat/completions", &triage());
    sandbox.until_held("h1");
    sandbox.run("review approve s.jsonl h1").exits(0);
    assert!(!pending.answer().is_whole);
    assert_eq!((client.chat(&triage()).status, sandbox.server.requests().len()), (400, 1));

    let mut streamed = triage();
    streamed["stream"] = true.into();
    let pending = client.post("chat/completions", &streamed);
    sandbox.until_held("h3");
    sandbox.run("review approve s.jsonl h3").exits(0);
    assert!(pending.answer().events().pop().unwrap()["error"]["message"].as_str().unwrap().contains("too long"));
}

#[test]
fn a_rejected_reply_needs_an_override_and_an_abort_refuses_the_app() {
    let wrong = || calling("transfer_to_billing", "{}");
    let sandbox = upstream([transfer(), wrong(), wrong()]);
    let (_proxy, client) = sandbox.proxy("--break fail");
    assert_eq!(client.chat(&triage()).body, transfer().body);
    let pending = client.post("chat/completions", &triage());
    sandbox.until_held("h2");
    sandbox.run("review approve s.jsonl h2").exits(2).reports("why is missing");
    sandbox
        .run("review approve s.jsonl h2 --payload hand.json --force")
        .exits(2)
        .reports("the app would not get `facts`");
    sandbox.run("review approve s.jsonl h2 --force").exits(0).prints("overridden");
    assert_eq!(pending.answer().body.trim_start(), wrong().body);
    sandbox.run("review approve s.jsonl h2").exits(2).reports("--from h2");

    let pending = client.post("chat/completions", &triage());
    sandbox.until_held("h3");
    sandbox.run("review abort s.jsonl h3").exits(0);
    assert!(!pending.answer().is_whole);
    for request in [triage(), asking("Other.", &[], &[])] {
        let refused = client.chat(&request);
        assert!(
            refused.status == 400 && refused.body.contains("aborted") && refused.head.contains("x-should-retry: false")
        );
    }
    assert_eq!(sandbox.server.requests().len(), 3);
}

#[test]
fn a_call_can_be_decided_after_the_session_was_deleted() {
    let sandbox = upstream([saying("one"), transfer()]);
    let (proxy, client) = sandbox.proxy("--break from:triage");
    client.chat(&asking("You are Greeter.", &[], &[]));
    std::fs::remove_file(sandbox.path("s.jsonl")).unwrap();
    let pending = client.post("chat/completions", &triage());
    sandbox.until_held("h2");
    sandbox.run("review approve s.jsonl h2").exits(0);
    assert!(pending.answer().is_whole);
    proxy.end().exits(0).reports("written there again");
    assert_eq!(agents(&sandbox.show("s.jsonl")), "greeter triage");
}
