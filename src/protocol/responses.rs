//! OpenAI Responses.

use std::sync::Arc;

use serde_json::{Value, json};

use super::bill;
use super::dialect::Format;
use super::effort::Effort;
use super::interface::{Feature, NewReply, Protocol, Settings};
use super::message::{Message, ToolRequest};
use super::parts::{self, Parts};
use super::progress::{Progress, update};
use crate::base::json::{self, items};

/// A lower cap is refused.
const LOWEST_CAP: u32 = 16;

pub struct Responses;

impl Protocol for Responses {
    fn name(&self) -> &'static str {
        "responses"
    }

    fn route(&self) -> &'static str {
        "/responses"
    }

    fn conversation_key(&self) -> &'static str {
        "input"
    }

    fn system_keys(&self) -> &'static [&'static str] {
        &["instructions"]
    }

    fn outline(&self, settings: &Settings<'_>, _: &[Arc<Message>]) -> Value {
        // Unless it is told not to, the provider keeps the exchange.
        let mut body = json!({"model": settings.model, "input": null, "stream": true, "store": false});
        if let Some(cap) = settings.max_tokens {
            body["max_output_tokens"] = cap.max(LOWEST_CAP).into();
        }
        match &settings.format {
            Some((name, Format::Schema { schema, strict })) => {
                body["text"] =
                    json!({"format": {"type": "json_schema", "name": name, "schema": schema, "strict": strict}});
            }
            Some((_, Format::AnyJson)) => body["text"] = json!({"format": {"type": "json_object"}}),
            None => {}
        }
        if !settings.tools.is_empty() {
            let offer = |tool: &parts::ToolDefinition| {
                let mut offer = tool.written("parameters");
                // Left unsaid, it would make every optional argument a required one.
                (offer["type"], offer["strict"]) = ("function".into(), false.into());
                offer
            };
            body["tools"] = settings.tools.iter().map(offer).collect();
            if settings.ask_for_reasoning {
                body["include"] = json!(["reasoning.encrypted_content"]);
            }
        }
        body
    }

    fn require_tool(&self, outline: &mut Value, name: Option<&str>) {
        outline["tool_choice"] = name.map_or("required".into(), |name| json!({"type": "function", "name": name}));
    }

    fn set_effort(&self, outline: &mut Value, effort: Effort, _: bool, _: bool) {
        json::extend_deeply(outline, json!({"reasoning": {"effort": effort.word()}}));
    }

    fn optional_features(&self, settings: &Settings<'_>) -> Vec<Feature> {
        Vec::from_iter(settings.tools.first().map(|_| Feature::EncryptedReasoning))
    }

    fn write_tool_message(&self, message: &Message, carried: &Value, _: &str, written: &mut Vec<Value>) {
        if let Some(result) = &message.result {
            return written
                .push(json!({"type": "function_call_output", "call_id": result.id, "output": message.added}));
        }
        let text_part =
            (!message.added.trim().is_empty()).then(|| json!({"role": "assistant", "content": message.added}));
        let calls = message.tool_calls.iter().map(|call| {
            let arguments = parts::sound_arguments(call).to_string();
            json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments})
        });
        written.extend(parts::interleaved(carried, text_part, calls));
    }

    fn is_whole_reply(&self, document: &Value) -> bool {
        document["output"].is_array()
    }

    fn read(&self, event: &Value, whole: bool, progress: &mut Progress) {
        let delta = event["delta"].as_str();
        // An output item is known by its id or by its index.
        let marks = |id| [id, &event["output_index"]].into_iter().filter(|mark| !mark.is_null());
        if event["item"].is_object() {
            note_item(&event["output_index"], &event["item"], &mut progress.parts);
        }
        match event["type"].as_str().unwrap_or_default() {
            _ if whole => conclude(event, progress),
            "response.output_item.added" if event["item"]["phase"] == "commentary" => {
                progress.commentary.extend(marks(&event["item"]["id"]).cloned());
            }
            "response.output_text.delta" if marks(&event["item_id"]).any(|mark| progress.commentary.contains(mark)) => {
                progress.answer.reasoning.extend(delta);
            }
            "response.output_text.delta" => progress.answer.text.extend(delta),
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                progress.answer.reasoning.extend(delta)
            }
            "response.function_call_arguments.delta" => {
                progress.parts.extend_arguments(&event["output_index"], &event["delta"]);
            }
            "response.refusal.delta" => progress.refusal.extend(delta),
            kind @ ("response.completed" | "response.incomplete" | "response.failed") => {
                conclude(&event["response"], progress);
                progress.stop(&kind.trim_start_matches("response.").into());
                progress.closed = true;
            }
            _ => {}
        }
    }

    /// Encrypted reasoning, and which messages were commentary.
    fn carried(&self, parts: &Parts) -> Option<Value> {
        parts.outline(
            |item| item["encrypted_content"].is_string() || item["phase"].is_string(),
            |item| item["type"] == "message",
        )
    }

    fn envelope(&self, mut event: Value, _: &mut Value) -> Value {
        event["response"].take()
    }

    fn add_content(&self, progress: &Progress, document: &mut Value) {
        if items(&document["output"]).next().is_none() {
            document["output"] = progress.parts.with_arguments("arguments", |text| text.into());
        }
    }

    fn reply_fields(&self, old: &Value, new: &NewReply<'_>) -> (Value, Value) {
        let of_kind = |kind: &'static str| items(&old["output"]).filter(move |item| item["type"] == kind);
        let id = of_kind("message").next().map_or_else(|| format!("msg_{}", new.id).into(), |it| it["id"].clone());
        let text_part = new.has_text().then(|| {
            let part = json!({"type": "output_text", "text": new.text, "annotations": []});
            json!({"type": "message", "id": id, "role": "assistant", "status": "completed", "content": [part]})
        });
        let mut old_calls = of_kind("function_call");
        let calls = new.calls.iter().enumerate().map(|(n, ToolRequest { id, name, arguments })| {
            let item = old_calls.next().cloned().unwrap_or_else(|| json!({"id": format!("fc_{}_{n}", new.id)}));
            let fields = json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments, "status": "completed"});
            json::merged(&item, fields)
        });
        let others = items(&old["output"]).filter(|item| item["type"] != "message" && item["type"] != "function_call");
        let output: Value = others.cloned().chain(text_part).chain(calls).collect();
        let usual = json!({"object": "response", "created_at": 0, "tools": [], "tool_choice": "auto", "parallel_tool_calls": true});
        (usual, json!({"status": "completed", "incomplete_details": null, "output": output}))
    }

    fn events(&self, document: &Value, _: bool) -> Vec<Value> {
        let numbered = |(n, event): (usize, Value)| json::merged(&event, json!({"sequence_number": n}));
        events(document).into_iter().enumerate().map(numbered).collect()
    }

    /// A stream may not begin with any event but its own first.
    fn keep_alive(&self, _: &str, _: &str) -> String {
        ": held\n\n".into()
    }
}

/// Takes an output item in place of what is known of it. Not every telling of it has every field.
fn note_item(index: &Value, item: &Value, parts: &mut Parts) {
    let arguments = parts::arguments(&item["arguments"]);
    let call = (item["type"] == "function_call").then(|| parts::request(&item["call_id"], &item["name"], arguments));
    let is_it = |part: &&mut parts::Part| match ["call_id", "id"].iter().find(|key| item[key].is_string()) {
        Some(key) => part.value[key] == item[key],
        None => part.index == *index && part.value["type"] == item["type"],
    };
    let Some(known) = parts.all.iter_mut().rfind(is_it) else { return parts.add(index, item, call) };
    known.call = call.filter(|call| !call.arguments.is_empty()).or(known.call.take());
    json::extend(&mut known.value, json::without_nulls(item.clone()));
}

/// Reads the finished response. Its output has the last word, since it alone is sure to say what was commentary.
fn conclude(response: &Value, progress: &mut Progress) {
    let (mut text, mut reasoning, mut refusal) = (String::new(), String::new(), String::new());
    for (index, item) in items(&response["output"]).enumerate() {
        note_item(&index.into(), item, &mut progress.parts);
        progress.has_other_content |=
            !["message", "reasoning", "function_call"].iter().any(|kind| item["type"] == *kind);
        let is_answer = item["type"] == "message" && item["phase"] != "commentary";
        for part in items(&item["summary"]).chain(items(&item["content"])) {
            if is_answer { &mut text } else { &mut reasoning }.extend(part["text"].as_str());
            refusal.extend(part["refusal"].as_str());
        }
    }
    for (streamed, whole) in [
        (&mut progress.answer.text, text),
        (&mut progress.answer.reasoning, reasoning),
        (&mut progress.refusal, refusal),
    ] {
        if !whole.is_empty() {
            *streamed = whole;
        }
    }
    progress.stop(&response["incomplete_details"]["reason"]);
    progress.stop(&response["status"]);
    // Ollama calls a reply completed although the cap cut it off.
    let (cap, reported) = (response["max_output_tokens"].as_u64(), &response["usage"]);
    if cap.is_some() && reported["output_tokens"].as_u64() >= cap {
        progress.stop(&"max_output_tokens".into());
    }
    if items(&response["output"]).any(|item| item["status"] == "incomplete") {
        progress.stop(&"incomplete".into());
    }

    bill::read_cost(reported, &mut progress.answer);
    let usage = &mut progress.answer.usage;
    update(&mut usage.input_tokens, &reported["input_tokens"]);
    update(&mut usage.output_tokens, &reported["output_tokens"]);
    update(&mut usage.cached_tokens, &reported["input_tokens_details"]["cached_tokens"]);
    update(&mut usage.cache_write_tokens, &reported["input_tokens_details"]["cache_write_tokens"]);
    update(&mut usage.reasoning_tokens, &reported["output_tokens_details"]["reasoning_tokens"]);
}

fn events(document: &Value) -> Vec<Value> {
    let begun = json::merged(document, json!({"status": "in_progress", "output": [], "usage": null}));
    let mut events = vec![
        json!({"type": "response.created", "response": begun}),
        json!({"type": "response.in_progress", "response": begun}),
    ];
    for (index, item) in items(&document["output"]).enumerate() {
        let mut add = |kind: &str, fields: Value| {
            events.push(json::merged(&json!({"type": format!("response.{kind}"), "output_index": index}), fields));
        };
        let (id, empty) = (&item["id"], |key: &str, nothing: Value| {
            json::merged(item, json!({"status": "in_progress", key: nothing}))
        });
        match item["type"].as_str() {
            Some("message") => {
                add("output_item.added", json!({"item": empty("content", json!([]))}));
                for (n, part) in items(&item["content"]).enumerate() {
                    let at = |fields: Value| json::merged(&json!({"item_id": id, "content_index": n}), fields);
                    let (kind, key) =
                        if part["type"] == "refusal" { ("refusal", "refusal") } else { ("output_text", "text") };
                    add("content_part.added", at(json!({"part": json::merged(part, json!({key: ""}))})));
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
