//! OpenAI Responses.

use serde_json::{Value, json};

use super::{Progress, Settings, items, update};
use crate::provider::Answer;
use crate::provider::dialect::Format;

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
    body
}

pub fn read(event: &Value, whole: bool, progress: &mut Progress, answer: &mut Answer) {
    let delta = event["delta"].as_str();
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
    for item in items(&response["output"]) {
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
