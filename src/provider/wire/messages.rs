//! Anthropic Messages.

use std::sync::Arc;

use serde_json::{Value, json};

use super::tools::{self, Parts};
use super::{Progress, Settings, update};
use crate::base::json::items;
use crate::provider::Answer;
use crate::provider::dialect::Format;
use crate::session::{Message, Role};

/// The protocol requires a cap, and it covers thinking too.
const DEFAULT_MAX_TOKENS: u32 = 8192;
/// About 1,000 tokens. A shorter prefix is not cached.
const CACHEABLE_BYTES: usize = 4000;

pub fn outline(settings: &Settings<'_>, messages: &[Arc<Message>]) -> Value {
    let mut body = json!({"model": settings.model, "max_tokens": settings.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS), "stream": true});
    if let Some(system) = messages.first().filter(|first| first.role == Role::System) {
        let is_long = system.text.len() + system.added.len() >= CACHEABLE_BYTES;
        body["system"] = if is_long {
            json!([{"type": "text", "text": null, "cache_control": {"type": "ephemeral"}}])
        } else {
            Value::Null
        };
    }
    body["messages"] = Value::Null;
    if let Some((_, Format::Schema { schema, .. })) = &settings.format {
        body["output_config"] = json!({"format": {"type": "json_schema", "schema": schema}});
    }
    if !settings.tools.is_empty() {
        body["tools"] = settings.tools.iter().map(|tool| tool.written("input_schema")).collect();
    }
    body
}

/// Adds a message that asks for tools, or gives a result. The results of one reply must share a message.
pub fn write(message: &Message, carried: &Value, written: &mut Vec<Value>) {
    let Some(result) = &message.result else {
        let said = (!message.added.trim().is_empty()).then(|| json!({"type": "text", "text": message.added}));
        let calls = message.tool_calls.iter().map(|call| {
            let mut block = json!({"type": "tool_use", "id": call.id, "name": call.name});
            block["input"] = tools::sound_arguments(call);
            block
        });
        return written.push(json!({"role": "assistant", "content": tools::interleaved(carried, said, calls)}));
    };
    let block = json!({
        "type": "tool_result", "tool_use_id": result.id, "content": message.added, "is_error": result.is_error,
    });
    let last = written.last_mut().filter(|last| last["role"] == "user");
    match last.and_then(|last| last["content"].as_array_mut()) {
        Some(results) => results.push(block),
        None => written.push(json!({"role": "user", "content": [block]})),
    }
}

/// Thinking must come back as it was signed.
pub fn carried(parts: &Parts) -> Option<Value> {
    parts.outline(
        |block| block["type"] == "redacted_thinking" || block["signature"].as_str().is_some_and(|it| !it.is_empty()),
        |block| block["text"].as_str().is_some_and(|text| !text.trim().is_empty()),
    )
}

fn begin_block(index: &Value, block: &Value, parts: &mut Parts) {
    // In a stream, the input is an empty placeholder and its text follows.
    let input = Some(&block["input"]).filter(|input| **input != json!({})).map(tools::arguments).unwrap_or_default();
    parts.add(index, block, (block["type"] == "tool_use").then(|| tools::request(&block["id"], &block["name"], input)));
}

fn extend_block(index: &Value, delta: &Value, parts: &mut Parts) {
    match delta["type"].as_str().and_then(|kind| kind.strip_suffix("_delta")) {
        Some("input_json") => parts.extend_arguments(index, &delta["partial_json"]),
        Some(key @ ("text" | "thinking" | "signature")) => parts.extend_text(index, key, &delta[key]),
        _ => {}
    }
}

/// Puts the system prompt in its place, and gives the other messages.
pub fn fill_system<'a>(outline: &mut Value, messages: &'a [Arc<Message>]) -> &'a [Arc<Message>] {
    let place = if outline["system"].is_array() { "/system/0/text" } else { "/system" };
    match outline.pointer_mut(place).zip(messages.split_first()) {
        Some((place, (system, turns))) => {
            *place = system.content().into();
            turns
        }
        None => messages,
    }
}

pub fn read(event: &Value, whole: bool, progress: &mut Progress, answer: &mut Answer) {
    match event["type"].as_str().unwrap_or_default() {
        _ if whole => {
            for block in items(&event["content"]) {
                content(block, answer);
                begin_block(&Value::Null, block, &mut progress.parts);
            }
            conclude(event, &event["usage"], progress, answer);
        }
        "message_start" => {
            conclude(&event["message"], &event["message"]["usage"], progress, answer);
            // This early count is a placeholder, and would pass for the real one if the stream broke.
            answer.usage.output_tokens = None;
        }
        "content_block_start" => {
            content(&event["content_block"], answer);
            begin_block(&event["index"], &event["content_block"], &mut progress.parts);
        }
        "content_block_delta" => {
            content(&event["delta"], answer);
            extend_block(&event["index"], &event["delta"], &mut progress.parts);
        }
        "message_delta" => conclude(&event["delta"], &event["usage"], progress, answer),
        "message_stop" => progress.closed = true,
        _ => {}
    }
}

fn content(block: &Value, answer: &mut Answer) {
    match block["type"].as_str().unwrap_or_default() {
        "text" | "text_delta" => answer.text.extend(block["text"].as_str()),
        "thinking" | "thinking_delta" => answer.reasoning.extend(block["thinking"].as_str()),
        _ => {}
    }
}

fn conclude(message: &Value, reported: &Value, progress: &mut Progress, answer: &mut Answer) {
    progress.end(&message["stop_reason"]);
    progress
        .refusal
        .extend(message["stop_details"]["explanation"].as_str().filter(|_| message["stop_reason"] == "refusal"));
    let usage = &mut answer.usage;
    update(&mut progress.uncached, &reported["input_tokens"]);
    update(&mut usage.output_tokens, &reported["output_tokens"]);
    update(&mut usage.cached_tokens, &reported["cache_read_input_tokens"]);
    update(&mut usage.cache_write_tokens, &reported["cache_creation_input_tokens"]);
    let cache = [usage.cached_tokens, usage.cache_write_tokens];
    usage.input_tokens =
        progress.uncached.map(|uncached| cache.into_iter().flatten().fold(uncached, u64::saturating_add));
}
