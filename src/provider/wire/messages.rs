//! Anthropic Messages.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Progress, Settings, items, update};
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
    body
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
            items(&event["content"]).for_each(|block| content(block, answer));
            conclude(event, &event["usage"], progress, answer);
        }
        "message_start" => {
            conclude(&event["message"], &event["message"]["usage"], progress, answer);
            // This early count is a placeholder, and would pass for the real one if the stream broke.
            answer.usage.output_tokens = None;
        }
        "content_block_start" => content(&event["content_block"], answer),
        "content_block_delta" => content(&event["delta"], answer),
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
