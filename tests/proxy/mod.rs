//! `baton proxy`, with the test as the app and a scripted upstream.

mod carrying;
mod comparing;
mod conversations;
mod findings;
mod gemini;
mod graphs;
mod holding;
mod naming;
mod overview;
mod passing;
mod proving;
mod reasoning;
mod replaying;
mod resending;
mod retrying;
mod safety;
mod stepping;
mod sticking;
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

/// Plays an app, and the scripted model that answers it.
struct Play {
    sandbox: Sandbox,
    proxy: Headless,
    client: Client,
    headers: Vec<String>,
}

fn message(role: &str, text: &str) -> Value {
    json!({"role": role, "content": text})
}

/// An assistant's message that calls these tools.
fn calls(id: &str, calls: &[(&str, Value)]) -> Value {
    let call = |(index, (name, arguments)): (usize, &(&str, Value))| json!({"id": format!("{id}{index}"), "type": "function", "function": {"name": name, "arguments": arguments.to_string()}});
    json!({"role": "assistant", "tool_calls": Value::from_iter(calls.iter().enumerate().map(call))})
}

fn result(id: &str, text: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": text})
}

fn request(system: &str, messages: &[Value], tools: &[&str]) -> Value {
    let system = (!system.is_empty()).then(|| message("system", system));
    let tools = Value::from_iter(tools.iter().map(|name| json!({"type": "function", "function": {"name": name}})));
    json!({"model": "test", "messages": Value::from_iter(system.into_iter().chain(messages.iter().cloned())), "tools": tools})
}

impl Play {
    fn new() -> Self {
        Self::with(upstream([]), "")
    }

    fn with(sandbox: Sandbox, flags: &str) -> Self {
        let (proxy, client) = sandbox.proxy(flags);
        Self { sandbox, proxy, client, headers: Vec::new() }
    }

    fn call(&self, system: &str, messages: &[Value], tools: &[&str], reply: &Value) {
        self.sandbox.server.queue(whole(reply.clone()));
        let (headers, body) =
            (Vec::from_iter(self.headers.iter().map(String::as_str)), request(system, messages, tools));
        assert_eq!(self.client.send("POST /v1/chat/completions", &headers, &body.to_string()).answer().status, 200);
    }

    /// One text in, and one out.
    fn ask(&self, system: &str, prompt: &str, reply: &str) {
        self.call(system, &[message("user", prompt)], &[], &message("assistant", reply));
    }

    fn end(self) -> Sandbox {
        self.proxy.end().exits(0);
        self.sandbox
    }
}

/// Each handoff as its agent, then the numbers of its inputs, with `?` after a guess. Each link is in its sender's `to`.
fn graph(report: &Value) -> String {
    let all = report["handoffs"].as_array().unwrap();
    let line = |handoff: &Value| {
        let links = handoff["links"].as_array().unwrap().iter().map(|link| {
            let sender = all.iter().find(|it| it["id"] == link["from"]).unwrap();
            assert_eq!(sender["conversation"], handoff["conversation"]);
            let name = handoff["from"].as_str().unwrap().trim_end_matches(":request");
            assert!(sender["from"] == name || sender["to"].as_array().unwrap().contains(&name.into()), "{sender}");
            format!(" {}{}", &link["from"].as_str().unwrap()[1..], if link["kind"] == "guessed" { "?" } else { "" })
        });
        format!("{}{}", handoff["from"].as_str().unwrap(), String::from_iter(links))
    };
    Vec::from_iter(all.iter().map(line)).join(", ")
}
