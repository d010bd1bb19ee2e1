//! Writes replies for a client: a changed one, one as a stream, a sign of life and an error.

use serde_json::{Value, json};

use crate::base::json;
use crate::base::json::items;
use crate::config::Protocol;
use crate::provider::wire::sound_arguments;
use crate::session::ToolRequest;

pub(super) fn chat_call(call: &ToolRequest) -> Value {
    json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}})
}

/// `base` with the fields of `changes`.
fn over(base: Option<&Value>, changes: Value) -> Value {
    let mut value = base.filter(|base| base.is_object()).cloned().unwrap_or_else(|| json!({}));
    json::extend(&mut value, changes);
    value
}

/// A whole reply that says `text` and makes these calls. All else in `document` stays, such as ids, usage and signed
/// reasoning. It is `null` where no reply came. `mark` goes into any id that has to be made up.
pub fn rewritten(
    protocol: Protocol,
    document: &Value,
    model: &str,
    mark: &str,
    text: &str,
    calls: &[ToolRequest],
) -> Value {
    let (has_calls, has_text) = (!calls.is_empty(), !text.is_empty() || calls.is_empty());
    let of_kind = |key: &str, kind: &'static str| items(&document[key]).filter(move |part| part["type"] == kind);
    let others = |key: &str, own: [&'static str; 2]| {
        items(&document[key]).filter(move |part| own.iter().all(|it| part["type"] != *it)).cloned()
    };
    let (blank, content) = match protocol {
        Protocol::Chat => {
            let choice = &document["choices"][0];
            let mut message =
                over(choice.get("message"), json!({"role": "assistant", "content": has_text.then_some(text)}));
            let old = message.as_object_mut().and_then(|it| it.shift_remove("tool_calls")).unwrap_or_default();
            if has_calls {
                message["tool_calls"] =
                    calls.iter().enumerate().map(|(n, call)| over(old.get(n), chat_call(call))).collect();
            }
            message.get_mut("refusal").map(Value::take);
            let choice =
                json!({"index": 0, "message": message, "finish_reason": if has_calls { "tool_calls" } else { "stop" }});
            (json!({"object": "chat.completion", "created": 0}), json!({"choices": [choice]}))
        }
        Protocol::Responses => {
            let id =
                of_kind("output", "message").next().map_or_else(|| format!("msg_{mark}").into(), |it| it["id"].clone());
            let said = has_text.then(|| {
                let part = json!({"type": "output_text", "text": text, "annotations": []});
                json!({"type": "message", "id": id, "role": "assistant", "status": "completed", "content": [part]})
            });
            let mut old = of_kind("output", "function_call");
            let calls = calls.iter().enumerate().map(|(n, ToolRequest { id, name, arguments })| {
                let item = old.next().cloned().unwrap_or_else(|| json!({"id": format!("fc_{mark}_{n}")}));
                let told = json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments, "status": "completed"});
                over(Some(&item), told)
            });
            let output: Value = others("output", ["message", "function_call"]).chain(said).chain(calls).collect();
            let blank = json!({"object": "response", "created_at": 0, "tools": [], "tool_choice": "auto", "parallel_tool_calls": true});
            (blank, json!({"status": "completed", "incomplete_details": null, "output": output}))
        }
        Protocol::Messages => {
            let said = has_text.then(|| json!({"type": "text", "text": text}));
            let calls = calls.iter().map(|call| {
                let mut block = json!({"type": "tool_use", "id": call.id, "name": call.name});
                block["input"] = sound_arguments(call);
                block
            });
            let content: Value = others("content", ["text", "tool_use"]).chain(said).chain(calls).collect();
            let mut told = json!({"stop_reason": if has_calls { "tool_use" } else { "end_turn" }});
            told["content"] = content;
            (json!({"type": "message", "role": "assistant", "usage": {"input_tokens": 0, "output_tokens": 0}}), told)
        }
    };
    let blank = over(Some(&json!({"id": format!("baton_{mark}"), "model": model})), blank);
    over(Some(&over(Some(&blank), document.clone())), content)
}

/// A whole reply as the events that would have carried it. Each text comes in one piece.
pub fn streamed(protocol: Protocol, document: &Value, with_usage: bool) -> String {
    let named = |event: Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default());
    match protocol {
        Protocol::Chat => {
            let chunks = chat_chunks(document, with_usage).into_iter().map(|chunk| format!("data: {chunk}\n\n"));
            chunks.chain(["data: [DONE]\n\n".into()]).collect()
        }
        Protocol::Responses => {
            let numbered = |(n, event): (usize, Value)| over(Some(&event), json!({"sequence_number": n}));
            response_events(document).into_iter().enumerate().map(numbered).map(named).collect()
        }
        Protocol::Messages => message_events(document).into_iter().map(named).collect(),
    }
}

fn chat_chunks(document: &Value, with_usage: bool) -> Vec<Value> {
    let chunk = |choices: Value, usage: &Value| {
        over(Some(document), json!({"object": "chat.completion.chunk", "choices": choices, "usage": usage}))
    };
    let mut chunks = Vec::new();
    for (index, choice) in items(&document["choices"]).enumerate() {
        let mut delta = over(choice.get("message"), json!({}));
        for (n, call) in delta.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten().enumerate() {
            json::extend(call, json!({"index": n}));
        }
        chunks.push(chunk(json!([{"index": index, "delta": delta, "finish_reason": null}]), &Value::Null));
        chunks.push(chunk(
            json!([{"index": index, "delta": {}, "finish_reason": choice["finish_reason"]}]),
            &Value::Null,
        ));
    }
    chunks.extend((with_usage && document["usage"].is_object()).then(|| chunk(json!([]), &document["usage"])));
    chunks
}

fn response_events(document: &Value) -> Vec<Value> {
    let begun = over(Some(document), json!({"status": "in_progress", "output": [], "usage": null}));
    let mut events = vec![
        json!({"type": "response.created", "response": begun}),
        json!({"type": "response.in_progress", "response": begun}),
    ];
    for (index, item) in items(&document["output"]).enumerate() {
        let mut add = |kind: &str, fields: Value| {
            events.push(over(Some(&json!({"type": format!("response.{kind}"), "output_index": index})), fields));
        };
        let (id, empty) =
            (&item["id"], |key: &str, nothing: Value| over(Some(item), json!({"status": "in_progress", key: nothing})));
        match item["type"].as_str() {
            Some("message") => {
                add("output_item.added", json!({"item": empty("content", json!([]))}));
                for (n, part) in items(&item["content"]).enumerate() {
                    let at = |fields: Value| over(Some(&json!({"item_id": id, "content_index": n})), fields);
                    let (kind, key) =
                        if part["type"] == "refusal" { ("refusal", "refusal") } else { ("output_text", "text") };
                    add("content_part.added", at(json!({"part": over(Some(part), json!({key: ""}))})));
                    add(&format!("{kind}.delta"), at(json!({"delta": part[key], "logprobs": []})));
                    add(&format!("{kind}.done"), at(json!({key: part[key], "logprobs": []})));
                    add("content_part.done", at(json!({"part": part})));
                }
            }
            Some("function_call") => {
                add("output_item.added", json!({"item": empty("arguments", json!(""))}));
                add("function_call_arguments.delta", json!({"item_id": id, "delta": item["arguments"]}));
                add(
                    "function_call_arguments.done",
                    json!({"item_id": id, "name": item["name"], "arguments": item["arguments"]}),
                );
            }
            _ => add("output_item.added", json!({"item": item})),
        }
        add("output_item.done", json!({"item": item}));
    }
    let end = if document["status"] == "incomplete" { "response.incomplete" } else { "response.completed" };
    events.push(json!({"type": end, "response": document}));
    events
}

fn message_events(document: &Value) -> Vec<Value> {
    let begun = over(Some(document), json!({"content": [], "stop_reason": null, "stop_sequence": null}));
    let mut events = vec![json!({"type": "message_start", "message": begun})];
    for (index, block) in items(&document["content"]).enumerate() {
        let (mut empty, mut deltas) = (over(Some(block), json!({})), Vec::new());
        for key in ["text", "thinking", "signature"].into_iter().filter(|key| block[key].is_string()) {
            empty[key] = "".into();
            deltas.push(json!({"type": format!("{key}_delta"), key: block[key]}));
        }
        if block["input"].is_object() {
            empty["input"] = json!({});
            deltas.push(json!({"type": "input_json_delta", "partial_json": block["input"].to_string()}));
        }
        events.push(json!({"type": "content_block_start", "index": index, "content_block": empty}));
        events.extend(
            deltas.into_iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let end = json!({"stop_reason": document["stop_reason"], "stop_sequence": document["stop_sequence"]});
    events.extend([
        json!({"type": "message_delta", "delta": end, "usage": document["usage"]}),
        json!({"type": "message_stop"}),
    ]);
    events
}

/// Bytes that keep a client waiting, and change nothing that follows them. Some clients time a chat stream by its
/// chunks. A Responses stream may not begin with any event but its own first.
pub fn keep_alive(protocol: Protocol, is_streamed: bool, model: &str, mark: &str) -> String {
    match protocol {
        _ if !is_streamed => " ".into(),
        Protocol::Chat => {
            let choices = json!([{"index": 0, "delta": {}, "finish_reason": null}]);
            let chunk = json!({"id": format!("baton_{mark}"), "object": "chat.completion.chunk", "created": 0, "model": model, "choices": choices});
            format!("data: {chunk}\n\n")
        }
        Protocol::Responses => ": held\n\n".into(),
        Protocol::Messages => "event: ping\ndata: {\"type\": \"ping\"}\n\n".into(),
    }
}

/// In a shape that the clients of all three protocols read.
pub fn error_body(message: &str) -> Value {
    json!({"type": "error", "error": {"type": "invalid_request_error", "code": "baton", "message": message}})
}

/// For a stream that has begun.
pub fn error_event(message: &str) -> String {
    format!("event: error\ndata: {}\n\n", error_body(message))
}
