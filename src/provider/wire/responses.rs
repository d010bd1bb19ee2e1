//! OpenAI Responses.

use serde_json::{Value, json};

use super::tools::{self, Parts};
use super::{Progress, Settings, update};
use crate::base::json::items;
use crate::provider::Answer;
use crate::provider::dialect::Format;
use crate::session::Message;

pub fn outline(settings: &Settings<'_>) -> Value {
    // Unless it is told not to, the provider keeps the exchange.
    let mut body = json!({"model": settings.model, "input": null, "stream": true, "store": false});
    if let Some(cap) = settings.max_tokens {
        body["max_output_tokens"] = cap.into();
    }
    match &settings.format {
        Some((name, Format::Schema { schema, strict })) => {
            body["text"] = json!({"format": {"type": "json_schema", "name": name, "schema": schema, "strict": strict}});
        }
        Some((_, Format::AnyJson)) => body["text"] = json!({"format": {"type": "json_object"}}),
        None => {}
    }
    if !settings.tools.is_empty() {
        let offer = |tool: &tools::Offer| {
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

/// The items of a message that asks for tools, or gives a result.
pub fn write(message: &Message, carried: &Value) -> Vec<Value> {
    if let Some(result) = &message.result {
        return vec![json!({"type": "function_call_output", "call_id": result.id, "output": message.added})];
    }
    let said = (!message.added.trim().is_empty()).then(|| json!({"role": "assistant", "content": message.added}));
    let calls = message.tool_calls.iter().map(|call| {
        let arguments = tools::sound_arguments(call).to_string();
        json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments})
    });
    tools::interleaved(carried, said, calls)
}

/// Encrypted reasoning, and which messages were commentary.
pub fn carried(parts: &Parts) -> Option<Value> {
    parts.outline(
        |item| item["encrypted_content"].is_string() || item["phase"].is_string(),
        |item| item["type"] == "message",
    )
}

/// Takes an output item in place of what is known of it. Not every telling of it has every field.
fn note_item(index: &Value, item: &Value, parts: &mut Parts) {
    let arguments = tools::arguments(&item["arguments"]);
    let call = (item["type"] == "function_call").then(|| tools::request(&item["call_id"], &item["name"], arguments));
    let is_it = |part: &&mut tools::Part| match ["call_id", "id"].iter().find(|key| item[key].is_string()) {
        Some(key) => part.value[key] == item[key],
        None => part.index == *index && part.value["type"] == item["type"],
    };
    let Some(known) = parts.all.iter_mut().rfind(is_it) else { return parts.add(index, item, call) };
    known.call = call.filter(|call| !call.arguments.is_empty()).or(known.call.take());
    let told = item.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    if let Some(fields) = known.value.as_object_mut() {
        fields.extend(told.map(|(key, value)| (key.clone(), value.clone())));
    }
}

pub fn read(event: &Value, whole: bool, progress: &mut Progress, answer: &mut Answer) {
    let delta = event["delta"].as_str();
    if event["item"].is_object() {
        note_item(&event["output_index"], &event["item"], &mut progress.parts);
    }
    match event["type"].as_str().unwrap_or_default() {
        _ if whole => conclude(event, progress, answer),
        "response.output_item.added" if event["item"]["phase"] == "commentary" => {
            progress.commentary.extend(
                [&event["item"]["id"], &event["output_index"]].into_iter().filter(|mark| !mark.is_null()).cloned(),
            );
        }
        "response.output_text.delta"
            if [&event["item_id"], &event["output_index"]].iter().any(|mark| progress.commentary.contains(mark)) =>
        {
            answer.reasoning.extend(delta);
        }
        "response.output_text.delta" => answer.text.extend(delta),
        "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => answer.reasoning.extend(delta),
        "response.function_call_arguments.delta" => {
            progress.parts.extend_arguments(&event["output_index"], &event["delta"]);
        }
        "response.refusal.delta" => progress.refusal.extend(delta),
        kind @ ("response.completed" | "response.incomplete" | "response.failed") => {
            conclude(&event["response"], progress, answer);
            progress.end(&kind.trim_start_matches("response.").into());
            progress.closed = true;
        }
        _ => {}
    }
}

/// Reads the finished response. Its output has the last word, since it alone is sure to say what was commentary.
fn conclude(response: &Value, progress: &mut Progress, answer: &mut Answer) {
    let (mut text, mut reasoning, mut refusal) = (String::new(), String::new(), String::new());
    for (index, item) in items(&response["output"]).enumerate() {
        note_item(&index.into(), item, &mut progress.parts);
        let is_answer = item["type"] == "message" && item["phase"] != "commentary";
        for part in items(&item["summary"]).chain(items(&item["content"])) {
            if is_answer { &mut text } else { &mut reasoning }.extend(part["text"].as_str());
            refusal.extend(part["refusal"].as_str());
        }
    }
    for (streamed, whole) in
        [(&mut answer.text, text), (&mut answer.reasoning, reasoning), (&mut progress.refusal, refusal)]
    {
        if !whole.is_empty() {
            *streamed = whole;
        }
    }
    progress.end(&response["incomplete_details"]["reason"]);
    progress.end(&response["status"]);
    // Ollama calls a reply completed although the cap cut it off.
    if response["max_output_tokens"]
        .as_u64()
        .is_some_and(|cap| response["usage"]["output_tokens"].as_u64() >= Some(cap))
    {
        progress.end(&"max_output_tokens".into());
    }
    if items(&response["output"]).any(|item| item["status"] == "incomplete") {
        progress.end(&"incomplete".into());
    }

    let (usage, reported) = (&mut answer.usage, &response["usage"]);
    update(&mut usage.input_tokens, &reported["input_tokens"]);
    update(&mut usage.output_tokens, &reported["output_tokens"]);
    update(&mut usage.cached_tokens, &reported["input_tokens_details"]["cached_tokens"]);
    update(&mut usage.cache_write_tokens, &reported["input_tokens_details"]["cache_write_tokens"]);
    update(&mut usage.reasoning_tokens, &reported["output_tokens_details"]["reasoning_tokens"]);
}
