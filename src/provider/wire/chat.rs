//! OpenAI Chat Completions, and the many servers that imitate it.

use serde_json::{Value, json};

use super::{Progress, Settings, items, update};
use crate::provider::Answer;
use crate::provider::dialect::Format;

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
    body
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
