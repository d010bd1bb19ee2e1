//! OpenAI Chat Completions, and the many servers that imitate it.

use serde_json::{Value, json};

use super::tools::{self, Parts};
use super::{Progress, Settings, update};
use crate::base::json::items;
use crate::provider::Answer;
use crate::provider::dialect::Format;
use crate::session::Message;

/// Gemini refuses a call in the history that has no signature, unless it has this one.
const UNSIGNED: &str = "skip_thought_signature_validator";

pub fn outline(settings: &Settings<'_>) -> Value {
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
        let offer = |tool: &tools::Offer| json!({"type": "function", "function": tool.written("parameters")});
        body["tools"] = settings.tools.iter().map(offer).collect();
    }
    body
}

/// A message that asks for tools, or gives a result.
pub fn write(message: &Message, carried: &Value, model: &str) -> Value {
    let mut written = json!({"role": message.role, "content": message.content()});
    if let Some(result) = &message.result {
        written["tool_call_id"] = result.id.as_str().into();
        return written;
    }
    let calls = message.tool_calls.iter().enumerate().map(|(index, call)| {
        let function = json!({"name": call.name, "arguments": tools::sound_arguments(call).to_string()});
        let mut written = json!({"id": call.id, "type": "function", "function": function});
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

/// Gemini's signatures, and DeepSeek's reasoning.
pub fn carried(parts: &Parts) -> Option<Value> {
    let mut carried = json!({});
    let extras = parts.all.iter().filter(|part| part.call.is_some()).map(|part| part.value["extra_content"].clone());
    if extras.clone().any(|extra| !extra.is_null()) {
        carried["extra_content"] = extras.collect();
    }
    if let Some(thought) = parts.all.iter().find(|part| part.call.is_none()) {
        carried["reasoning_content"] = thought.value["reasoning_content"].clone();
    }
    Some(carried).filter(|carried| *carried != json!({}))
}

/// Pieces go by `index`, which some servers leave out and some keep at 0. So a new id starts a new call, and so
/// does a name after arguments that are complete.
fn read_tool_call(piece: &Value, whole: bool, parts: &mut Parts) {
    let (index, function) = (&piece["index"], &piece["function"]);
    let told = tools::request(&piece["id"], &function["name"], tools::arguments(&function["arguments"]));
    let latest = parts.all.iter_mut().rfind(|part| {
        let is_named = |id: &String| told.id.is_empty() || id.is_empty() || *id == told.id;
        part.call.as_ref().is_some_and(|call| is_named(&call.id)) && (index.is_null() || part.index == *index)
    });
    let is_another = |arguments: &str| {
        let begins = !told.name.is_empty() && (told.id.is_empty() || !told.arguments.is_empty());
        whole || begins && serde_json::from_str::<serde::de::IgnoredAny>(arguments).is_ok()
    };
    let known = latest.and_then(|part| Some((part.call.as_mut()?, &mut part.value)));
    match known.filter(|(call, _)| !is_another(&call.arguments)) {
        Some((call, value)) => {
            call.arguments.push_str(&told.arguments);
            parts.bytes += told.arguments.len();
            for (known, told) in [(&mut call.id, told.id), (&mut call.name, told.name)] {
                *known = Some(told).filter(|_| known.is_empty()).unwrap_or_else(|| known.clone());
            }
            piece.get("extra_content").into_iter().for_each(|extra| value["extra_content"] = extra.clone());
        }
        None if told == Default::default() => {}
        None => parts.add(index, piece, Some(told)),
    }
}

pub fn read(document: &Value, whole: bool, progress: &mut Progress, answer: &mut Answer) {
    let choice = &document["choices"][0];
    let delta = &choice[if whole { "message" } else { "delta" }];
    answer.text.extend(delta["content"].as_str());
    for part in items(&delta["content"]) {
        answer.text.extend(part["text"].as_str().filter(|_| part["type"] == "text"));
        answer.reasoning.extend(items(&part["thinking"]).filter_map(|thought| thought["text"].as_str()));
    }
    // A server that sends both names sends the same text under each.
    answer.reasoning.extend(
        ["reasoning_content", "reasoning"].iter().filter_map(|name| delta[name].as_str()).find(|text| !text.is_empty()),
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
    progress.end(&choice["finish_reason"]);
    let usage = &mut answer.usage;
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
