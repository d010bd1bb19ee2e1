//! Anthropic Messages.

use std::sync::Arc;

use serde_json::{Value, json};

use super::bill;
use super::dialect::{Dialect, Format};
use super::effort::Effort;
use super::interface::{Feature, NewReply, Protocol, Settings};
use super::message::{Message, Role, ToolRequest};
use super::parts::{self, Parts};
use super::progress::{Progress, update};
use crate::base::json::{self, items};

/// The protocol requires a cap, and it covers thinking too.
const DEFAULT_MAX_TOKENS: u32 = 8192;
/// Every Claude model that thinks takes this.
const HIGHEST_COMMON_CAP: u64 = 32_000;
/// About 1,000 tokens. A shorter prefix is not cached.
const CACHEABLE_BYTES: usize = 4000;

pub struct Messages;

impl Protocol for Messages {
    fn name(&self) -> &'static str {
        "messages"
    }

    fn route(&self) -> &'static str {
        "/messages"
    }

    fn provider(&self) -> &'static str {
        "anthropic"
    }

    /// Anthropic's base addresses do not end in their version.
    fn path(&self, base: &str, _: &str, _: bool) -> String {
        format!("{}/v1/messages", base.trim_end_matches("/v1"))
    }

    fn key_header(&self) -> (&'static str, &'static str) {
        ("x-api-key", "")
    }

    /// The last version that takes a temperature.
    fn fixed_headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("anthropic-version", "2023-06-01")]
    }

    fn usual_dialect(&self) -> Dialect {
        Dialect::Anthropic
    }

    fn system_keys(&self) -> &'static [&'static str] {
        &["system"]
    }

    fn outline(&self, settings: &Settings<'_>, messages: &[Arc<Message>]) -> Value {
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

    fn set_effort(&self, outline: &mut Value, effort: Effort, as_budget: bool, has_own_cap: bool) {
        let cap = outline["max_tokens"].as_u64().unwrap_or_default();
        let budget = if has_own_cap { effort.budget().min(cap / 2).max(Effort::Low.budget()) } else { effort.budget() };
        let fields = match effort {
            Effort::None => json!({"thinking": {"type": "disabled"}}),
            _ if as_budget => json!({"thinking": {"type": "enabled", "budget_tokens": budget}}),
            _ => json!({"thinking": {"type": "adaptive"}, "output_config": {"effort": effort.max(Effort::Low).word()}}),
        };
        json::extend_deeply(outline, fields);
        if !has_own_cap {
            outline["max_tokens"] = (cap + budget).min(HIGHEST_COMMON_CAP).into();
        }
    }

    fn optional_features(&self, _: &Settings<'_>) -> Vec<Feature> {
        Vec::new()
    }

    fn fill_system<'a>(&self, outline: &mut Value, messages: &'a [Arc<Message>]) -> &'a [Arc<Message>] {
        let place = if outline["system"].is_array() { "/system/0/text" } else { "/system" };
        match outline.pointer_mut(place).zip(messages.split_first()) {
            Some((place, (system, turns))) => {
                *place = system.content().into();
                turns
            }
            None => messages,
        }
    }

    /// The results of one reply must share a message.
    fn write_tool_message(&self, message: &Message, carried: &Value, _: &str, written: &mut Vec<Value>) {
        let Some(result) = &message.result else {
            let text_part = (!message.added.trim().is_empty()).then(|| json!({"type": "text", "text": message.added}));
            let calls = message.tool_calls.iter().map(tool_use);
            return written
                .push(json!({"role": "assistant", "content": parts::interleaved(carried, text_part, calls)}));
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

    fn set_stops(&self, outline: &mut Value, stops: &[String]) {
        outline["stop_sequences"] = stops.into();
    }

    fn require_tool(&self, outline: &mut Value, name: Option<&str>) {
        outline["tool_choice"] = name.map_or(json!({"type": "any"}), |name| json!({"type": "tool", "name": name}));
    }

    fn is_whole_reply(&self, document: &Value) -> bool {
        document["content"].is_array()
    }

    fn read(&self, event: &Value, whole: bool, progress: &mut Progress) {
        match event["type"].as_str().unwrap_or_default() {
            _ if whole => {
                for block in items(&event["content"]) {
                    content(block, progress);
                    begin_block(&Value::Null, block, &mut progress.parts);
                }
                conclude(event, &event["usage"], progress);
            }
            "message_start" => {
                conclude(&event["message"], &event["message"]["usage"], progress);
                // This early count is a placeholder, and would pass for the real one if the stream broke.
                progress.answer.usage.output_tokens = None;
                progress.answer.steps.clear();
            }
            "content_block_start" => {
                content(&event["content_block"], progress);
                begin_block(&event["index"], &event["content_block"], &mut progress.parts);
            }
            "content_block_delta" => {
                content(&event["delta"], progress);
                extend_block(&event["index"], &event["delta"], &mut progress.parts);
            }
            "message_delta" => conclude(&event["delta"], &event["usage"], progress),
            "message_stop" => progress.closed = true,
            _ => {}
        }
    }

    /// Thinking must come back as it was signed.
    fn carried(&self, parts: &Parts) -> Option<Value> {
        parts.outline(
            |block| {
                block["type"] == "redacted_thinking" || block["signature"].as_str().is_some_and(|it| !it.is_empty())
            },
            |block| block["text"].as_str().is_some_and(|text| !text.trim().is_empty()),
        )
    }

    fn envelope(&self, mut event: Value, document: &mut Value) -> Value {
        if event["type"] != "message_delta" {
            return event["message"].take();
        }
        json::extend(&mut document["usage"], json::without_nulls(event["usage"].take()));
        event["delta"].take()
    }

    fn add_content(&self, progress: &Progress, document: &mut Value) {
        document["content"] = progress.parts.with_arguments("input", |text| json::parse(text).unwrap_or(json!({})));
    }

    fn reply_fields(&self, old: &Value, new: &NewReply<'_>) -> (Value, Value) {
        let text_part = new.has_text().then(|| json!({"type": "text", "text": new.text}));
        let others = items(&old["content"]).filter(|block| block["type"] != "text" && block["type"] != "tool_use");
        let mut fields = json!({"stop_reason": if new.calls.is_empty() { "end_turn" } else { "tool_use" }});
        fields["content"] = others.cloned().chain(text_part).chain(new.calls.iter().map(tool_use)).collect();
        (json!({"type": "message", "role": "assistant", "usage": {"input_tokens": 0, "output_tokens": 0}}), fields)
    }

    fn events(&self, document: &Value, _: bool) -> Vec<Value> {
        events(document)
    }

    fn keep_alive(&self, _: &str, _: &str) -> String {
        "event: ping\ndata: {\"type\": \"ping\"}\n\n".into()
    }
}

fn tool_use(call: &ToolRequest) -> Value {
    let mut block = json!({"type": "tool_use", "id": call.id, "name": call.name});
    block["input"] = parts::sound_arguments(call);
    block
}

fn begin_block(index: &Value, block: &Value, parts: &mut Parts) {
    // In a stream, the input is an empty placeholder and its text follows.
    let input = Some(&block["input"]).filter(|input| **input != json!({})).map(parts::arguments).unwrap_or_default();
    parts.add(index, block, (block["type"] == "tool_use").then(|| parts::request(&block["id"], &block["name"], input)));
}

fn extend_block(index: &Value, delta: &Value, parts: &mut Parts) {
    match delta["type"].as_str().and_then(|kind| kind.strip_suffix("_delta")) {
        Some("input_json") => parts.extend_arguments(index, &delta["partial_json"]),
        Some(key @ ("text" | "thinking" | "signature")) => parts.extend_text(index, key, &delta[key]),
        _ => {}
    }
}

fn content(block: &Value, progress: &mut Progress) {
    match block["type"].as_str().unwrap_or_default() {
        "text" | "text_delta" => progress.answer.text.extend(block["text"].as_str()),
        "thinking" | "thinking_delta" => progress.answer.reasoning.extend(block["thinking"].as_str()),
        "tool_use" | "redacted_thinking" => {}
        kind => progress.has_other_content |= !kind.ends_with("_delta"),
    }
}

fn conclude(message: &Value, reported: &Value, progress: &mut Progress) {
    progress.stop(&message["stop_reason"]);
    progress
        .refusal
        .extend(message["stop_details"]["explanation"].as_str().filter(|_| message["stop_reason"] == "refusal"));
    let usage = &mut progress.answer.usage;
    update(&mut progress.uncached, &reported["input_tokens"]);
    update(&mut usage.output_tokens, &reported["output_tokens"]);
    update(&mut usage.cached_tokens, &reported["cache_read_input_tokens"]);
    update(&mut usage.cache_write_tokens, &reported["cache_creation_input_tokens"]);
    let cache = [usage.cached_tokens, usage.cache_write_tokens];
    usage.input_tokens =
        progress.uncached.map(|uncached| cache.into_iter().flatten().fold(uncached, u64::saturating_add));
    bill::read_cost(reported, &mut progress.answer);
    bill::read_steps(reported, &mut progress.answer);
}

fn events(document: &Value) -> Vec<Value> {
    let begun = json::merged(document, json!({"content": [], "stop_reason": null, "stop_sequence": null}));
    let mut events = vec![json!({"type": "message_start", "message": begun})];
    for (index, block) in items(&document["content"]).enumerate() {
        let (mut empty, mut deltas) = (json::merged(block, json!({})), Vec::new());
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
