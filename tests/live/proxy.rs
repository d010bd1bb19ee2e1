//! Real frameworks and clients through the proxy. The upstream is scripted, so that what it was sent can be read.

use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

/// Never calls a tool, and says whether the receiver's context was edited.
fn answer(request: &Request) -> Reply {
    let text = if request.text.contains("order 9999") { "Refunded 9999" } else { "No idea" };
    let id = format!("r{}", request.text.len());
    let (document, events): (Value, Vec<Value>) = if request.path.ends_with("/responses") {
        let part = json!({"type": "output_text", "text": text, "annotations": []});
        let item = json!({"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [part]});
        let response = json!({"id": id, "object": "response", "created_at": 1, "model": "mock", "status": "completed", "output": [item]});
        let begun = json!({"id": id, "object": "response", "created_at": 1, "model": "mock", "output": []});
        let events = [
            json!({"type": "response.created", "response": begun}),
            json!({"type": "response.completed", "response": response}),
        ];
        (response, events.into())
    } else if request.path.ends_with("/messages") {
        let (block, usage) = (json!({"type": "text", "text": text}), json!({"input_tokens": 9, "output_tokens": 2}));
        let message = |content: Value| json!({"id": id, "type": "message", "role": "assistant", "model": "mock", "content": content, "usage": usage});
        let events = [
            json!({"type": "message_start", "message": message(json!([]))}),
            json!({"type": "content_block_start", "index": 0, "content_block": block}),
            json!({"type": "message_stop"}),
        ];
        (message(json!([block])), events.into())
    } else {
        let said = json!({"role": "assistant", "content": text});
        let reply = |object: &str, key: &str| json!({"id": id, "object": object, "created": 1, "model": "mock", "choices": [{"index": 0, key: said, "finish_reason": "stop"}]});
        (reply("chat.completion", "message"), vec![reply("chat.completion.chunk", "delta")])
    };
    if request.body["stream"] != true {
        return Reply::raw(200, &document.to_string()).with("content-type", "application/json");
    }
    let event = |event: &Value| {
        format!("{}data: {event}\n\n", event["type"].as_str().map(|it| format!("event: {it}\n")).unwrap_or_default())
    };
    Reply::raw(200, &events.iter().map(event).collect::<String>()).with("content-type", "text/event-stream")
}

/// Makes the sender hand over by an edit, edits the receiver's context, and replays the result. Each hold lasts `hold`.
fn edits_and_replays(app: &str, tool: Option<&str>, hold: Duration) {
    let mut sandbox = Sandbox::new(&[]);
    sandbox.server.answer_with(answer);
    sandbox.set("PYTHONDONTWRITEBYTECODE", "1");
    sandbox.write("c.toml", "[agents.billing]\nsystem = 'Resolve billing'");
    let command = format!("--contracts c.toml -- python3 {}/tests/live/apps/{app}", env!("CARGO_MANIFEST_DIR"));
    let mut proxy = sandbox
        .command(&format!("proxy --headless --session s.jsonl --break from:route_user --break to:billing {command}"));
    let proxy = proxy.stdout(Stdio::piped()).spawn().unwrap();
    let edit = |id: &str, change: &dyn Fn(&Value) -> String| {
        sandbox.until_held(id);
        std::thread::sleep(hold);
        sandbox.write(
            "edit.json",
            change(&sandbox.show("s.jsonl")["handoffs"].as_array().unwrap().last().unwrap()["payload"]),
        );
        sandbox.run(&format!("review approve s.jsonl {id} --payload edit.json")).exits(0);
    };
    edit("h1", &|_| {
        json!({"text": "Over to billing", "tool_calls": Vec::from_iter(tool.map(|name| json!({"name": name})))})
            .to_string()
    });
    edit("h3", &|context| context.to_string().replace("1234", "9999"));
    let output = proxy.wait_with_output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && printed.contains("Refunded 9999"), "{app}: {printed}");
    let requests = sandbox.server.requests();
    assert!(
        requests.len() == 2 && (app.starts_with("impatient") || requests[1].text.contains("Over to billing")),
        "{app}"
    );

    sandbox.run("save s.jsonl f.json").exits(0);
    sandbox.env.retain(|(name, _)| !name.contains("_URL") && !name.contains("_KEY"));
    sandbox.run(&format!("proxy --replay f.json {command}")).exits(0).prints(&printed);
    assert_eq!(sandbox.server.requests().len(), 2);
}

#[test]
#[ignore = "needs tests/live/apps/requirements.txt"]
fn the_agents_sdk() {
    for flags in ["", "--stream", "--chat", "--chat --stream"] {
        edits_and_replays(
            &format!("agents_sdk_app.py {flags}"),
            Some("transfer_to_billing_specialist"),
            Duration::ZERO,
        );
    }
}

#[test]
#[ignore = "needs tests/live/apps/requirements.txt"]
fn langgraph() {
    for flags in ["", "--responses", "--edge"] {
        let tool = (flags != "--edge").then_some("transfer_to_billing");
        edits_and_replays(&format!("langgraph_app.py {flags}"), tool, Duration::ZERO);
    }
}

#[test]
#[ignore = "needs tests/live/apps/requirements.txt"]
fn a_hold_outlasts_the_timeout_of_each_client() {
    for client in ["anthropic", "chat", "responses", "langchain"] {
        for flags in ["", "--stream"] {
            edits_and_replays(
                &format!("impatient_app.py {client} {flags}"),
                Some("transfer_to_billing"),
                Duration::from_secs(3),
            );
        }
    }
}
