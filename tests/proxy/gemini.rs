//! Gemini's own protocol, from an app and from a pipeline.

use super::*;

const WHOLE: &str = "POST /v1beta/models/gemini-3-pro:generateContent";
const STREAMED: &str = "POST /v1beta/models/gemini-3-pro:streamGenerateContent?alt=sse";
const LISTED: &str = "POST /v1beta/models/gemini-3-pro:streamGenerateContent";

fn asked() -> Value {
    let properties = json!({"why": {"type": "STRING"}, "order": {"type": "INTEGER", "nullable": true}});
    let tool = json!({"name": "transfer_to_billing", "parameters": {"type": "OBJECT", "required": ["why"], "properties": properties}});
    json!({
        "systemInstruction": {"parts": [{"text": "You are Triage."}]},
        "contents": [{"role": "user", "parts": [{"text": QUESTION}]}], "tools": [{"functionDeclarations": [tool]}],
    })
}

fn piece(parts: Value, is_last: bool) -> Value {
    let mut event = json!({"candidates": [{"content": {"role": "model", "parts": parts}}], "responseId": "r"});
    if is_last {
        event["candidates"][0]["finishReason"] = "STOP".into();
        event["usageMetadata"] = json!({"promptTokenCount": 20, "candidatesTokenCount": 5, "thoughtsTokenCount": 7});
    }
    event
}

/// A thought, a text in two pieces, and a signed call.
fn scripted(route: &str, name: &str, arguments: Value) -> Reply {
    let call = json!({"functionCall": {"name": name, "args": arguments}, "thoughtSignature": "c2ln"});
    let parts = [json!({"text": "Hm.", "thought": true}), json!({"text": "One "}), json!({"text": "moment"}), call];
    let events = Value::from_iter(parts.iter().enumerate().map(|(index, part)| piece(json!([part]), index == 3)));
    Reply::raw(
        200,
        &match route {
            WHOLE => piece(json!(parts), true).to_string(),
            LISTED => serde_json::to_string_pretty(&events).unwrap(),
            _ => events.as_array().unwrap().iter().map(|event| format!("data: {event}\r\n\r\n")).collect(),
        },
    )
}

fn parts_in(route: &str, answered: &Answered) -> Value {
    let reply = match route {
        WHOLE => answered.json(),
        LISTED => answered.json()[0].take(),
        _ => answered.events().remove(0),
    };
    reply["candidates"][0]["content"]["parts"].clone()
}

#[test]
fn a_reply_is_checked_held_edited_with_its_signature_and_replayed() {
    for route in [WHOLE, STREAMED, LISTED] {
        let sandbox = upstream([scripted(route, "transfer_to_billing", json!({"why": 1, "order": null}))]);
        let (proxy, client) = sandbox.proxy("--break fail");
        let pending = client.send(route, &["x-goog-api-key: AIza-0123456789"], &asked().to_string());
        sandbox.until_held("h1");
        let edit =
            json!({"text": "Wait", "tool_calls": [{"name": "transfer_to_billing", "arguments": {"why": "twice"}}]});
        sandbox.write("e.json", edit.to_string());
        sandbox.run("review approve s.jsonl h1 --payload e.json").exits(0);
        let call = json!({"functionCall": {"name": "transfer_to_billing", "args": {"why": "twice"}}, "thoughtSignature": "c2ln"});
        let expected = json!([{"text": "Hm.", "thought": true}, {"text": "Wait"}, call]);
        assert_eq!(parts_in(route, &pending.answer()), expected);
        proxy.end().exits(0);

        let (sent, first) = (sandbox.server.requests().remove(0), sandbox.show("s.jsonl")["handoffs"][0].take());
        assert_eq!((format!("POST {}", sent.path), sent.body), (route.to_owned(), asked()));
        assert_eq!(check(&first, "schema"), "fail: transfer_to_billing: why must be of type string, not a number");
        assert_eq!(
            [&first["from"], &first["raw"], &first["reasoning"], &first["model"]],
            ["triage", "One moment", "Hm.", "gemini/gemini-3-pro"]
        );
        assert_eq!([&first["usage"]["input_tokens"], &first["usage"]["output_tokens"]], [20, 12]);
        assert_eq!(sandbox.run("show s.jsonl --request h1").json(), asked());

        sandbox.run("save s.jsonl f.json").exits(0);
        assert!(!sandbox.read("s.jsonl").contains("AIza"));
        let (proxy, client) = sandbox.proxy("--replay f.json");
        assert_eq!(parts_in(route, &client.send(route, &[], &asked().to_string()).answer()), expected);
        proxy.end().exits(0);
        let (proxy, client) = sandbox.proxy("--replay f.json");
        client.send(&route.replace("pro", "flash"), &[], &asked().to_string()).answer();
        proxy.end().exits(1).prints("gemini-3-flash");
    }
}

#[test]
fn an_edited_request_is_sent_in_geminis_form_and_an_abort_ends_a_stream_with_an_error() {
    let sandbox = upstream([scripted(WHOLE, "transfer_to_billing", json!({"why": "x"}))]);
    let (_proxy, client) = sandbox.proxy("--break to:triage");
    let pending = client.send(WHOLE, &[], &asked().to_string());
    sandbox.until_held("h1");
    let contents = json!([{"role": "user", "parts": [{"text": "Shorter"}]}]);
    sandbox.write("e.json", json!({"model": "other/one", "contents": contents}).to_string());
    sandbox.run("review approve s.jsonl h1 --payload e.json").exits(0);
    assert_eq!(pending.answer().status, 200);
    let sent = sandbox.server.requests().remove(0);
    assert_eq!(sent.path, "/v1beta/models/other%2Fone:generateContent");
    assert_eq!(sent.body, json!({"contents": contents, "tools": asked()["tools"]}));

    let pending = client.send(STREAMED, &[], &asked().to_string());
    sandbox.until_held("h4");
    sandbox.run("review abort s.jsonl h4").exits(0);
    assert!(pending.answer().body.trim().starts_with("data: {\"error\":"));
}

#[test]
fn a_pipeline_calls_a_tool_and_sends_the_signature_back() {
    let sandbox = Sandbox::with_tools(
        "[agents.a]\nsystem = 'Be brief.'\nprompt = 'Go.'\ntemperature = 0.5\ntools = ['box/read']",
    );
    sandbox.configure("[providers.g]\nbase_url = 'SERVER'\nprotocol = 'gemini'\nkey_env = 'OPENAI_API_KEY'");
    let first = scripted(STREAMED, "read", json!({"a": 1}));
    [first, Reply::events(&[piece(json!([{"text": "done"}]), true)])]
        .into_iter()
        .for_each(|it| sandbox.server.queue(it));
    assert_eq!(sandbox.report("--model g/gemini-3-pro", 0)["output"]["text"], "done");
    let sent = sandbox.server.requests().remove(1);
    assert_eq!(
        (format!("POST {}", sent.path), sent.headers.contains_key("x-goog-api-key")),
        (STREAMED.to_owned(), true)
    );
    assert_eq!(
        Vec::from_iter(sent.body.as_object().unwrap().keys()),
        ["systemInstruction", "contents", "tools", "generationConfig"]
    );
    let (asking, results) = (&sent.body["contents"][1], &sent.body["contents"][2]);
    assert_eq!([&asking["role"], &asking["parts"][1]["thoughtSignature"]], ["model", "c2ln"]);
    assert_eq!([&results["role"], &results["parts"][0]["functionResponse"]["name"]], ["user", "read"]);
    assert_eq!(
        (sandbox.ran(), sandbox.run("show s.jsonl --request h1").json()),
        (vec![r#"read {"a":1}"#.to_owned()], sent.body)
    );
    sandbox.replays("s.jsonl");
}

#[test]
fn a_blocked_prompt_and_a_stream_that_breaks_off_are_no_answers() {
    let cut = Reply::events(&[piece(json!([{"text": "Half"}]), false)]);
    let sandbox = upstream([Reply::raw(200, r#"{"promptFeedback": {"blockReason": "SAFETY"}}"#), cut]);
    let (proxy, client) = sandbox.proxy("");
    [WHOLE, STREAMED].iter().for_each(|route| _ = client.send(route, &[], &asked().to_string()).answer());
    proxy.end().exits(0);
    let handoffs = &sandbox.show("s.jsonl")["handoffs"];
    assert!(
        check(&handoffs[0], "complete").contains("content filter")
            && check(&handoffs[1], "parsed").contains("ended early")
    );
}
