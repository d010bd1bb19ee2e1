//! Tool calls in each protocol, as servers really stream them.

use serde_json::{Value, json};

use crate::support::*;

/// Gives the calls that the tool server had, and the request that brought their results.
fn exchange(model: &str, reply: Reply) -> (Vec<String>, Value) {
    let sandbox = Sandbox::with_tools("[agents.a]\nprompt = 'Go.'\ntools = ['box/read', 'box/write']");
    let done = json!({
        "choices": [{"message": {"content": "done"}, "finish_reason": "stop"}], "content": [{"type": "text", "text": "done"}],
        "output": [{"type": "message", "content": [{"text": "done"}]}],
    });
    [reply, Reply::raw(200, &done.to_string())].into_iter().for_each(|reply| sandbox.server.queue(reply));
    assert_eq!(sandbox.report(&format!("--model {model}"), 0)["output"]["text"], "done");
    let second = sandbox.server.requests().remove(1).body;
    assert_eq!(sandbox.run("show s.jsonl --request h1").json(), second);
    (sandbox.ran(), second)
}

fn chat(pieces: &[Value], finish: &str) -> Reply {
    let chunks = pieces.iter().map(|piece| json!({"choices": [{"delta": {"content": null, "tool_calls": [piece]}}]}));
    Reply::events(&chunks.chain([json!({"choices": [{"delta": {}, "finish_reason": finish}]})]).collect::<Vec<_>>())
}

fn piece(index: Option<u32>, id: Option<&str>, name: Option<&str>, arguments: impl Into<Value>) -> Value {
    json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments.into()}})
}

const BOTH: [&str; 2] = [r#"read {"a":1}"#, r#"write {"b":2}"#];

#[test]
fn chat_pieces_are_joined_whatever_the_server_does_with_indexes_and_ids() {
    let (read, write, a, b) = (Some("read"), Some("write"), r#"{"a":1}"#, r#"{"b":2}"#);
    let interleaved = [
        piece(Some(0), Some("x"), read, ""),
        piece(Some(1), Some("y"), write, r#"{"b""#),
        piece(Some(0), None, None, a),
        piece(Some(1), Some(""), None, ":2}"),
    ];
    let repeating = [
        piece(Some(0), Some("x"), read, r#"{"a""#),
        piece(Some(0), Some("x"), read, ":1}"),
        piece(Some(0), Some("x"), read, ""),
        piece(Some(1), Some("y"), write, b),
    ];
    for (pieces, finish) in [
        (&interleaved[..], "tool_calls"),
        (&repeating, "tool_calls"),
        (
            &[
                piece(None, Some("x"), read, a),
                piece(None, Some("y"), write, r#"{"b""#),
                piece(None, None, None, ":2}"),
            ],
            "stop",
        ),
        (&[piece(Some(0), Some("x"), read, a), piece(Some(0), Some("y"), write, b)], "tool_calls"),
        (&[piece(None, None, read, a), piece(None, None, write, json!({"b": 2}))], "stop"),
        (&[piece(Some(0), Some("x"), read, a), piece(Some(0), Some("x"), write, b)], "tool_calls"),
    ] {
        let (ran, second) = exchange("openai/test", chat(pieces, finish));
        assert_eq!(ran, BOTH, "{pieces:?}");
        let (messages, calls) = (&second["messages"], &second["messages"][1]["tool_calls"]);
        assert_eq!([&calls[0]["id"], &calls[1]["id"]], [&messages[2]["tool_call_id"], &messages[3]["tool_call_id"]]);
        assert!(calls[0]["id"] != calls[1]["id"] && calls[0]["id"] != "");
    }
}

#[test]
fn chat_gives_back_signatures_and_reasoning() {
    let mut signed = piece(None, Some("x"), Some("read"), "{}");
    signed["extra_content"] = json!({"google": {"thought_signature": "sig"}});
    let message = json!({"content": "One moment", "reasoning_content": "hm", "tool_calls": [signed]});
    let whole = json!({"choices": [{"message": message, "finish_reason": "stop"}]});
    let said = &exchange("openai/test", Reply::raw(200, &whole.to_string())).1["messages"][1];
    assert_eq!((&said["content"], &said["reasoning_content"]), (&json!("One moment"), &json!("hm")));
    assert_eq!(said["tool_calls"][0]["extra_content"]["google"]["thought_signature"], "sig");
}

#[test]
fn a_call_that_is_cut_off_is_never_run() {
    let sandbox = Sandbox::with_tools("[agents.a]\ntools = ['box/write']");
    sandbox.server.queue(chat(&[piece(Some(0), Some("x"), Some("write"), "{}")], "length"));
    sandbox.run("run p.toml").exits(1).reports("token limit");
    sandbox.server.queue(chat(&[], "tool_calls"));
    sandbox.run("run p.toml").exits(1).reports("named none");
    assert!(sandbox.ran().is_empty());
}

#[test]
fn messages_gives_back_signed_thinking_in_its_place() {
    let start =
        |index: u32, block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |index: u32, delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let input = |index, text: &str| delta(index, json!({"type": "input_json_delta", "partial_json": text}));
    let events = [
        start(0, json!({"type": "thinking", "thinking": ""})),
        delta(0, json!({"type": "thinking_delta", "thinking": "hm"})),
        delta(0, json!({"type": "signature_delta", "signature": "sig"})),
        start(1, json!({"type": "tool_use", "id": "x", "name": "read", "input": {}})),
        input(1, r#"{"a""#),
        input(1, ":1}"),
        start(2, json!({"type": "redacted_thinking", "data": "opaque"})),
        start(3, json!({"type": "tool_use", "id": "y", "name": "write", "input": {}})),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}),
        json!({"type": "message_stop"}),
    ];
    let (ran, second) = exchange("anthropic/test", Reply::events(&events));
    assert_eq!(ran, [BOTH[0], "write {}"]);
    assert_eq!(second["tools"][0]["input_schema"]["type"], "object");
    let said = json!([
        {"type": "thinking", "thinking": "hm", "signature": "sig"},
        {"type": "tool_use", "id": "x", "name": "read", "input": {"a": 1}},
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "tool_use", "id": "y", "name": "write", "input": {}},
    ]);
    assert_eq!(second["messages"][1]["content"], said);
    let results = second["messages"][2]["content"].as_array().unwrap();
    assert_eq!(Vec::from_iter(results.iter().map(|result| &result["tool_use_id"])), ["x", "y"]);
}

#[test]
fn responses_gives_back_reasoning_and_phase() {
    let item = |kind: &str, index: u32, item: &Value| json!({"type": format!("response.output_item.{kind}"), "output_index": index, "item": item});
    let call = |arguments: &str| json!({"type": "function_call", "id": "fc", "call_id": "x", "name": "read", "arguments": arguments});
    let reasoning = json!({"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "opaque"});
    let aside = json!({"type": "message", "id": "m", "role": "assistant", "phase": "commentary", "content": [{"type": "output_text", "text": "Looking"}]});
    for output in [json!([]), json!([{"type": "reasoning", "id": "rs", "summary": []}, aside, call(r#"{"a":1}"#)])] {
        let events = [
            item("done", 0, &reasoning),
            item("done", 1, &aside),
            item("added", 2, &call("")),
            json!({"type": "response.function_call_arguments.delta", "output_index": 2, "delta": r#"{"a":1}"#}),
            json!({"type": "response.completed", "response": {"status": "completed", "output": output}}),
        ];
        let (ran, second) = exchange("openai-responses/test", Reply::events(&events));
        assert_eq!(ran, BOTH[..1]);
        assert_eq!(
            (&second["include"][0], &second["tools"][0]["strict"]),
            (&json!("reasoning.encrypted_content"), &json!(false))
        );
        let expected = [
            reasoning.clone(),
            aside.clone(),
            json!({"type": "function_call", "call_id": "x", "name": "read", "arguments": r#"{"a":1}"#}),
            json!({"type": "function_call_output", "call_id": "x", "output": r#"read #1 of {"a":1}"#}),
        ];
        assert_eq!(second["input"].as_array().unwrap()[1..], expected);
    }
}

#[test]
fn what_one_model_signed_does_not_go_to_its_fallback() {
    let sandbox = Sandbox::with_tools("[agents.a]\ntools = ['box/read']\nfallback = 'openai/gemini-x'");
    let message = json!({"reasoning_content": "hm", "tool_calls": [piece(None, Some("x"), Some("read"), "{}")]});
    sandbox.server.queue(Reply::raw(200, &json!({"choices": [{"message": message}]}).to_string()));
    sandbox.server.queue(Reply::error(404, json!({"message": "gone"})));
    sandbox.report("", 0);
    let said = &sandbox.server.requests()[2].body["messages"][1];
    assert!(said.get("reasoning_content").is_none());
    assert_eq!(
        said["tool_calls"][0]["extra_content"]["google"]["thought_signature"],
        "skip_thought_signature_validator"
    );
    assert_eq!(sandbox.ran().len(), 1);
}
