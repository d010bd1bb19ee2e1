//! `baton proxy`, with the test as the app and a scripted upstream.

mod comparing;
mod holding;
mod naming;
mod passing;
mod replaying;
mod retrying;
mod safety;
mod stepping;
mod testing;

use serde_json::{Value, json};

use crate::support::*;

const QUESTION: &str = "I was charged twice";

fn function(name: &str) -> Value {
    let parameters = json!({"type": "object", "required": ["why"], "properties": {"why": {"type": "string"}}});
    json!({"name": name, "parameters": parameters})
}

fn asking(system: &str, tools: &[&str], history: &[Value]) -> Value {
    let opening = [json!({"role": "system", "content": system}), json!({"role": "user", "content": QUESTION})];
    let mut body = json!({"model": "test", "messages": ([&opening[..], history].concat())});
    if !tools.is_empty() {
        body["tools"] = tools.iter().map(|name| json!({"type": "function", "function": function(name)})).collect();
    }
    body
}

fn triage() -> Value {
    asking("You are Triage. Route the user.", &["transfer_to_billing", "transfer_to_sales"], &[])
}

/// The request that an app makes after this reply to `triage`.
fn billing(reply: &Value) -> Value {
    let said = &reply["choices"][0]["message"];
    let result = json!({"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": "Transferred"});
    asking("Resolve billing problems.", &[], &[said.clone(), result])
}

fn whole(message: Value) -> Reply {
    let choices = json!([{"index": 0, "message": message, "finish_reason": "stop"}]);
    let usage = json!({"prompt_tokens": 20, "completion_tokens": 5});
    Reply::raw(
        200,
        &json!({"id": "r", "created": 1_700_000_000, "choices": choices, "usage": usage, "x_own": 1}).to_string(),
    )
}

fn saying(text: &str) -> Reply {
    whole(json!({"role": "assistant", "content": text}))
}

fn calling(name: &str, arguments: &str) -> Reply {
    let call =
        json!({"id": format!("id-{name}"), "type": "function", "function": {"name": name, "arguments": arguments}});
    whole(json!({"role": "assistant", "content": null, "tool_calls": [call]}))
}

fn transfer() -> Reply {
    calling("transfer_to_billing", r#"{"why": "a charge"}"#)
}

fn upstream(replies: impl IntoIterator<Item = Reply>) -> Sandbox {
    let sandbox = Sandbox::new(&[]);
    replies.into_iter().for_each(|reply| sandbox.server.queue(reply));
    sandbox
}

fn routes(report: &Value) -> Vec<String> {
    let route = |it: &Value| format!("{}→{}", it["from"].as_str().unwrap(), it["to"][0].as_str().unwrap_or_default());
    report["handoffs"].as_array().unwrap().iter().map(route).collect()
}
