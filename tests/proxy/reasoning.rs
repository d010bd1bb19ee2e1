//! Signed reasoning after an edit, of which the app knows nothing.

use super::*;

/// An app's conversation in one protocol.
pub struct Wire {
    pub route: &'static str,
    pub key: &'static str,
    pub opening: Value,
    /// A reply with this signature, and what the app adds to its history after it.
    pub round: fn(&str) -> (Value, Vec<Value>),
}

pub fn wires() -> [Wire; 3] {
    let messages = |id: &str| {
        let content = json!([
            {"type": "thinking", "thinking": "hm", "signature": format!("signed-{id}")},
            {"type": "tool_use", "id": id, "name": "look", "input": {"signature": id}},
        ]);
        let result = json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": id}]});
        (json!({"content": content}), vec![json!({"role": "assistant", "content": content}), result])
    };
    let responses = |id: &str| {
        let reasoning =
            json!({"type": "reasoning", "id": format!("rs_{id}"), "encrypted_content": format!("signed-{id}")});
        let call = json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": "look", "arguments": "{}"});
        let result = json!({"type": "function_call_output", "call_id": id, "output": id});
        (json!({"output": [reasoning, call]}), vec![reasoning, call, result])
    };
    let gemini = |id: &str| {
        let call =
            json!({"functionCall": {"name": "look", "args": {"at": id}}, "thoughtSignature": format!("signed-{id}")});
        let said = json!({"role": "model", "parts": [call]});
        let result =
            json!({"role": "user", "parts": [{"functionResponse": {"name": "look", "response": {"output": id}}}]});
        (json!({"candidates": [{"content": said, "finishReason": "STOP"}]}), vec![said, result])
    };
    let (user, parts) = (message("user", QUESTION), json!({"role": "user", "parts": [{"text": QUESTION}]}));
    [
        Wire { route: "/v1/messages", key: "messages", opening: user.clone(), round: messages },
        Wire { route: "/v1/responses", key: "input", opening: user, round: responses },
        Wire { route: "/v1beta/models/test:generateContent", key: "contents", opening: parts, round: gemini },
    ]
}

#[test]
fn reasoning_that_an_edit_has_unbound_never_goes_back_to_the_server() {
    for Wire { route, key, opening, round } in wires() {
        let rounds = ["a", "b", "c", "d"].map(round);
        let sandbox = upstream(rounds.iter().map(|(reply, _)| Reply::raw(200, &reply.to_string())));
        let (proxy, client) = sandbox.proxy("--break to:clerk");
        let mut history = vec![opening];
        for (index, (_, added)) in rounds.iter().enumerate() {
            let body = json!({"model": "test", key: history, "tools": [{"name": "look"}]});
            let pending = client.send(&format!("POST {route}"), &["x-baton-agent: clerk"], &body.to_string());
            let id = format!("h{}", 2 * index + 1 + usize::from(index > 1));
            sandbox.until_held(&id);
            let context = json!({key: history}).to_string();
            sandbox.write("edit.json", context.replace("twice", "three times"));
            let edit = if index == 1 { "--payload edit.json" } else { "" };
            sandbox.run(&format!("review approve s.jsonl {id} {edit}")).exits(0);
            pending.answer();
            history.extend(added.clone());
        }
        proxy.end().exits(0);
        let sent = sandbox.server.requests();
        let signed =
            |it: &Request| String::from_iter("abcd".chars().filter(|id| it.text.contains(&format!("signed-{id}"))));
        // The edit unbinds what came before it for one call, and what its reply thought for good.
        assert_eq!(sent.iter().map(signed).collect::<Vec<_>>(), ["", "", "a", "ac"], "{route}");
        assert!(!sent[3].text.contains("fc_b") && (key != "input" || sent[3].text.contains("fc_c")));
        assert_eq!(sent[3].text.contains("skip_thought_signature_validator"), key == "contents");
        sandbox.run("show s.jsonl").prints("earlier signed reasoning is left out");
        assert_eq!(findings(&sandbox.show("s.jsonl")), [""; 0], "{route}");
    }
}

#[test]
fn a_call_is_priced_by_the_server_that_answered_it() {
    let mut body = triage();
    body["model"] = "gpt-4o-2024-08-06".into();
    // 20 tokens at $2.50 and 5 at $10, each for a million.
    for (is_ollama, dollars) in [(false, 0.0001), (true, 0.0)] {
        let mut sandbox = upstream([saying("Hello")]);
        sandbox.set("OLLAMA_HOST", &if is_ollama { sandbox.server.url() } else { "127.0.0.1:1".into() });
        let (proxy, client) = sandbox.proxy("");
        client.chat(&body);
        proxy.end().exits(0);
        assert_eq!(sandbox.show("s.jsonl")["totals"]["cost_usd"], dollars);
    }
}
