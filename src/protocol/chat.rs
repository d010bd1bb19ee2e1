//! OpenAI Chat Completions, and the many servers that imitate it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::bill;
use super::dialect::Format;
use super::effort::Effort;
use super::interface::{Feature, NewReply, Protocol, Settings};
use super::message::{Message, ToolRequest};
use super::parts::{self, Parts};
use super::progress::{Progress, update};
use super::signed::UNSIGNED;
use crate::base::json::{self, items};

pub struct Chat;

impl Protocol for Chat {
    fn name(&self) -> &'static str {
        "chat"
    }

    fn route(&self) -> &'static str {
        "/chat/completions"
    }

    fn outline(&self, settings: &Settings<'_>, _: &[Arc<Message>]) -> Value {
        let mut body = json!({"model": settings.model, "messages": null, "stream": true});
        if settings.ask_for_usage {
            body["stream_options"] = json!({"include_usage": true});
        }
        if let Some(cap) = settings.max_tokens {
            body[if settings.newer_cap_name { "max_completion_tokens" } else { "max_tokens" }] = cap.into();
        }
        match &settings.format {
            Some((name, Format::Schema { schema, strict })) => {
                body["response_format"] =
                    json!({"type": "json_schema", "json_schema": {"name": name, "schema": schema, "strict": strict}});
            }
            Some((_, Format::AnyJson)) => body["response_format"] = json!({"type": "json_object"}),
            None => {}
        }
        if !settings.tools.is_empty() {
            let offer =
                |tool: &parts::ToolDefinition| json!({"type": "function", "function": tool.written("parameters")});
            body["tools"] = settings.tools.iter().map(offer).collect();
        }
        body
    }

    fn set_stops(&self, outline: &mut Value, stops: &[String]) {
        outline["stop"] = stops.into();
    }

    fn require_tool(&self, outline: &mut Value, name: Option<&str>) {
        outline["tool_choice"] =
            name.map_or("required".into(), |name| json!({"type": "function", "function": {"name": name}}));
    }

    fn set_effort(&self, outline: &mut Value, effort: Effort, _: bool, _: bool) {
        outline["reasoning_effort"] = effort.word().into();
    }

    fn optional_features(&self, settings: &Settings<'_>) -> Vec<Feature> {
        [Feature::UsageOption].into_iter().chain(settings.max_tokens.map(|_| Feature::CapName)).collect()
    }

    fn write_tool_message(&self, message: &Message, carried: &Value, model: &str, written: &mut Vec<Value>) {
        written.push(tool_message(message, carried, model));
    }

    fn is_whole_reply(&self, document: &Value) -> bool {
        document["choices"][0]["message"].is_object() && !document["choices"][0]["delta"].is_object()
    }

    fn read(&self, document: &Value, whole: bool, progress: &mut Progress) {
        let answer = &mut progress.answer;
        let choice = &document["choices"][0];
        let delta = &choice[if whole { "message" } else { "delta" }];
        answer.text.extend(delta["content"].as_str());
        for part in items(&delta["content"]) {
            answer.text.extend(part["text"].as_str().filter(|_| part["type"] == "text"));
            answer.reasoning.extend(items(&part["thinking"]).filter_map(|thought| thought["text"].as_str()));
        }
        // A server that sends both names sends the same text under each.
        answer.reasoning.extend(
            ["reasoning_content", "reasoning"]
                .iter()
                .filter_map(|name| delta[name].as_str())
                .find(|text| !text.is_empty()),
        );
        if let Some(thought) = delta.get("reasoning_content").filter(|thought| thought.is_string()) {
            let index = Value::from("reasoning");
            if progress.parts.at(&index).is_none() {
                progress.parts.add(&index, &json!({}), None);
            }
            progress.parts.extend_text(&index, "reasoning_content", thought);
        }
        items(&delta["tool_calls"]).for_each(|piece| read_tool_call(piece, whole, &mut progress.parts));
        progress.refusal.extend(delta["refusal"].as_str());
        progress.stop(&choice["finish_reason"]);
        progress.has_other_content |= ["audio", "images", "function_call"].iter().any(|key| !delta[key].is_null());
        bill::read_cost(&document["usage"], &mut progress.answer);
        let usage = &mut progress.answer.usage;
        for reported in [&document["x_groq"]["usage"], &document["usage"]] {
            update(&mut usage.input_tokens, &reported["prompt_tokens"]);
            update(&mut usage.output_tokens, &reported["completion_tokens"]);
            // Some servers count a model's thinking only in the total.
            let beyond_prompt = reported["total_tokens"]
                .as_u64()
                .zip(reported["prompt_tokens"].as_u64())
                .map(|(all, prompt)| all.saturating_sub(prompt));
            usage.output_tokens = usage.output_tokens.max(beyond_prompt);
            update(&mut usage.cached_tokens, &reported["prompt_cache_hit_tokens"]);
            update(&mut usage.cached_tokens, &reported["prompt_tokens_details"]["cached_tokens"]);
            update(&mut usage.cache_write_tokens, &reported["prompt_tokens_details"]["cache_write_tokens"]);
            update(&mut usage.reasoning_tokens, &reported["completion_tokens_details"]["reasoning_tokens"]);
        }
    }

    /// Gemini's signatures, and DeepSeek's reasoning.
    fn carried(&self, parts: &Parts) -> Option<Value> {
        let mut carried = json!({});
        let extras =
            parts.all.iter().filter(|part| part.call.is_some()).map(|part| part.value["extra_content"].clone());
        if extras.clone().any(|extra| !extra.is_null()) {
            carried["extra_content"] = extras.collect();
        }
        if let Some(thought) = parts.all.iter().find(|part| part.call.is_none()) {
            carried["reasoning_content"] = thought.value["reasoning_content"].clone();
        }
        Some(carried).filter(|carried| *carried != json!({}))
    }

    fn envelope(&self, mut event: Value, _: &mut Value) -> Value {
        event["finish_reason"] = event["choices"][0]["finish_reason"].clone();
        json::without_nulls(event)
    }

    fn add_content(&self, progress: &Progress, document: &mut Value) {
        let text = Some(&progress.answer.text).filter(|text| !text.is_empty());
        let (mut message, mut calls) = (json!({"role": "assistant", "content": text}), Vec::new());
        for part in &progress.parts.all {
            let extra = json::without_nulls(json!({"extra_content": part.value["extra_content"]}));
            match &part.call {
                Some(call) => calls.push(json::merged(&written_call(call), extra)),
                None => json::extend(&mut message, part.value.clone()),
            }
        }
        if !calls.is_empty() {
            message["tool_calls"] = calls.into();
        }
        if !progress.refusal.is_empty() {
            message["refusal"] = progress.refusal.as_str().into();
        }
        let mut take = |key: &str| document.as_object_mut()?.shift_remove(key);
        let (reason, _padding) = (take("finish_reason"), take("obfuscation"));
        document["object"] = "chat.completion".into();
        document["choices"] = json!([{"index": 0, "message": message, "finish_reason": reason}]);
    }

    fn reply_fields(&self, old: &Value, new: &NewReply<'_>) -> (Value, Value) {
        let new_message = json!({"role": "assistant", "content": new.has_text().then_some(new.text)});
        let mut message = json::merged(&old["choices"][0]["message"], new_message);
        let old_calls = message.as_object_mut().and_then(|it| it.shift_remove("tool_calls")).unwrap_or_default();
        if !new.calls.is_empty() {
            message["tool_calls"] =
                new.calls.iter().enumerate().map(|(n, call)| json::merged(&old_calls[n], written_call(call))).collect();
        }
        message.get_mut("refusal").map(Value::take);
        let reason = if new.calls.is_empty() { "stop" } else { "tool_calls" };
        let choice = json!({"index": 0, "message": message, "finish_reason": reason});
        (json!({"object": "chat.completion", "created": 0}), json!({"choices": [choice]}))
    }

    fn events(&self, document: &Value, with_usage: bool) -> Vec<Value> {
        chunks(document, with_usage)
    }

    fn write_stream(&self, events: Vec<Value>) -> String {
        let chunks = events.into_iter().map(|chunk| format!("data: {chunk}\n\n"));
        chunks.chain(["data: [DONE]\n\n".into()]).collect()
    }

    /// Some clients time a stream by its chunks, so a comment would not do.
    fn keep_alive(&self, model: &str, id: &str) -> String {
        let choices = json!([{"index": 0, "delta": {}, "finish_reason": null}]);
        let chunk = json!({"id": format!("baton_{id}"), "object": "chat.completion.chunk", "created": 0, "model": model, "choices": choices});
        format!("data: {chunk}\n\n")
    }
}

fn written_call(call: &ToolRequest) -> Value {
    json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}})
}

/// A message that asks for tools, or gives a result.
fn tool_message(message: &Message, carried: &Value, model: &str) -> Value {
    let mut written = json!({"role": message.role, "content": message.content()});
    if let Some(result) = &message.result {
        written["tool_call_id"] = result.id.as_str().into();
        return written;
    }
    let calls = message.tool_calls.iter().enumerate().map(|(index, call)| {
        let mut written =
            written_call(&ToolRequest { arguments: parts::sound_arguments(call).to_string().into(), ..call.clone() });
        match &carried["extra_content"][index] {
            Value::Null if carried.is_null() && index == 0 && model.starts_with("gemini") => {
                written["extra_content"] = json!({"google": {"thought_signature": UNSIGNED}});
            }
            Value::Null => {}
            extra => written["extra_content"] = extra.clone(),
        }
        written
    });
    written["tool_calls"] = calls.collect();
    if message.added.is_empty() {
        written["content"] = Value::Null;
    }
    if let Some(reasoning) = carried.get("reasoning_content") {
        written["reasoning_content"] = reasoning.clone();
    }
    written
}

/// Pieces go by `index`, which some servers leave out and some keep at 0. So a new id starts a new call, and so
/// does a name after arguments that are complete.
fn read_tool_call(piece: &Value, whole: bool, parts: &mut Parts) {
    let (index, function) = (&piece["index"], &piece["function"]);
    let received = parts::request(&piece["id"], &function["name"], parts::arguments(&function["arguments"]));
    let latest = parts.all.iter_mut().rfind(|part| {
        let is_named = |id: &String| received.id.is_empty() || id.is_empty() || *id == received.id;
        part.call.as_ref().is_some_and(|call| is_named(&call.id)) && (index.is_null() || part.index == *index)
    });
    let is_another = |arguments: &str| {
        let begins = !received.name.is_empty() && (received.id.is_empty() || !received.arguments.is_empty());
        whole || begins && serde_json::from_str::<serde::de::IgnoredAny>(arguments).is_ok()
    };
    let known = latest.and_then(|part| Some((part.call.as_mut()?, &mut part.value)));
    match known.filter(|(call, _)| !is_another(&call.arguments)) {
        Some((call, value)) => {
            call.arguments.push_str(&received.arguments);
            parts.bytes += received.arguments.len();
            for (known, received) in [(&mut call.id, received.id), (&mut call.name, received.name)] {
                *known = Some(received).filter(|_| known.is_empty()).unwrap_or_else(|| known.clone());
            }
            piece.get("extra_content").into_iter().for_each(|extra| value["extra_content"] = extra.clone());
        }
        None if received == Default::default() => {}
        None => parts.add(index, piece, Some(received)),
    }
}

fn chunks(document: &Value, with_usage: bool) -> Vec<Value> {
    let chunk = |choices: Value, usage: &Value| {
        json::merged(document, json!({"object": "chat.completion.chunk", "choices": choices, "usage": usage}))
    };
    let mut chunks = Vec::new();
    for (index, choice) in items(&document["choices"]).enumerate() {
        let mut delta = json::merged(&choice["message"], json!({}));
        for (n, call) in delta.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten().enumerate() {
            json::extend(call, json!({"index": n}));
        }
        for (delta, reason) in [(delta, &Value::Null), (json!({}), &choice["finish_reason"])] {
            chunks.push(chunk(json!([{"index": index, "delta": delta, "finish_reason": reason}]), &Value::Null));
        }
    }
    chunks.extend((with_usage && document["usage"].is_object()).then(|| chunk(json!([]), &document["usage"])));
    chunks
}
