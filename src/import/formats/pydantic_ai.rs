//! Pydantic AI's own messages, as `all_messages_json()` gives them.

use serde_json::{Value, json};

use super::format::{Format, Reader};
use super::message_list;
use crate::base::json::items;
use crate::import::call::Recorded;

pub const FORMAT: Format = Format {
    name: "message list",
    reader: Reader::OfDocuments {
        is_it,
        read: |documents, _, collected| {
            let lists = documents.iter().filter(|list| is_it(list)).map(as_a_message_list);
            lists.for_each(|list| collected.add_run(Recorded::of("", message_list::calls(&list))));
        },
    },
};

fn is_it(list: &Value) -> bool {
    items(list).any(|message| message["parts"][0]["part_kind"].is_string())
}

fn part_of_a_request(part: &Value) -> Value {
    let (kind, content) = (part["part_kind"].as_str().unwrap_or_default(), &part["content"]);
    if part["tool_name"].is_null() {
        return json!({"role": if kind == "system-prompt" { "system" } else { "user" }, "content": content});
    }
    let result = json!({"type": "tool_result", "id": part["tool_call_id"], "content": content, "is_error": kind == "retry-prompt"});
    json!({"role": "tool", "content": [result]})
}

fn response(message: &Value) -> Value {
    let part = |part: &Value| {
        json!({
            "type": part["part_kind"], "content": part["content"],
            "id": part["tool_call_id"], "name": part["tool_name"], "args": part["args"],
        })
    };
    let parts = Value::from_iter(items(&message["parts"]).map(part));
    json!({"role": "assistant", "parts": parts, "model": message["model_name"], "usage": message["usage"]})
}

fn as_a_message_list(list: &Value) -> Value {
    let messages = items(list).flat_map(|message| match message["kind"] == "response" {
        true => vec![response(message)],
        false => items(&message["parts"]).map(part_of_a_request).collect(),
    });
    json!({"instructions": list[0]["instructions"], "messages": Value::from_iter(messages)})
}
