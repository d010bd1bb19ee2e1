//! Gemini's `generateContent`. Its address says which model is asked, and whether it streams. Baton keeps both in the
//! request as `model` and `stream`, as the other protocols have them, and takes them out when it is sent.

use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Value, json};

use super::dialect::{Dialect, Format};
use super::effort::Effort;
use super::interface::{Feature, NewReply, Protocol, Settings};
use super::message::{Message, Role, ToolRequest};
use super::parts::{self, Parts};
use super::progress::{Progress, StopReason, update};
use super::signed::UNSIGNED;
use crate::base::json::{self, items};

const SIGNATURE: &str = "thoughtSignature";
/// The `stream` of a request that has no `alt=sse`, and so gets its events as one JSON list.
const AS_A_LIST: &str = "list";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub struct Gemini;

impl Protocol for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn route(&self) -> &'static str {
        "/models"
    }

    fn provider(&self) -> &'static str {
        "gemini"
    }

    fn path(&self, base: &str, model: &str, is_streamed: bool) -> String {
        let base = base.trim_end_matches("/openai");
        let has_a_version = base.split('/').any(|part| part.starts_with("v1"));
        let method = if is_streamed { "streamGenerateContent?alt=sse" } else { "generateContent" };
        let model = utf8_percent_encode(model.trim_start_matches("models/"), ESCAPED);
        format!("{base}{}/models/{model}:{method}", if has_a_version { "" } else { "/v1beta" })
    }

    fn fields_in_address(&self, path: &str, query: &str) -> Option<Value> {
        let path = percent_decode_str(path).decode_utf8_lossy();
        let (model, method) = path.rsplit_once('/')?.1.rsplit_once(':')?;
        match method {
            "generateContent" => Some(json!({"model": model})),
            "streamGenerateContent" if query.split('&').any(|it| it == "alt=sse") => {
                Some(json!({"model": model, "stream": true}))
            }
            "streamGenerateContent" => Some(json!({"model": model, "stream": AS_A_LIST})),
            _ => None,
        }
    }

    fn path_for_model(&self, path: &str, model: &str) -> Option<String> {
        let (before, last) = path.rsplit_once('/')?;
        let method = last.rsplit([':', 'A']).next()?;
        Some(format!("{before}/{}:{method}", utf8_percent_encode(model, ESCAPED)))
    }

    fn as_sent(&self, mut body: Value) -> Value {
        body.as_object_mut().into_iter().for_each(|fields| fields.retain(|key, _| key != "model" && key != "stream"));
        body
    }

    fn key_header(&self) -> (&'static str, &'static str) {
        ("x-goog-api-key", "")
    }

    fn usual_dialect(&self) -> Dialect {
        Dialect::Gemini
    }

    fn conversation_key(&self) -> &'static str {
        "contents"
    }

    fn system_keys(&self) -> &'static [&'static str] {
        &["systemInstruction", "system_instruction"]
    }

    fn choices_key(&self) -> &'static str {
        "candidates"
    }

    fn outline(&self, settings: &Settings<'_>, messages: &[Arc<Message>]) -> Value {
        let mut body = json!({"model": settings.model, "stream": true});
        if messages.first().is_some_and(|first| first.role == Role::System) {
            body["systemInstruction"] = json!({"parts": [{"text": null}]});
        }
        body["contents"] = Value::Null;
        settings.max_tokens.into_iter().for_each(|most| body["generationConfig"]["maxOutputTokens"] = most.into());
        if let Some((_, format)) = &settings.format {
            body["generationConfig"]["responseMimeType"] = "application/json".into();
            if let Format::Schema { schema, .. } = format {
                body["generationConfig"]["responseJsonSchema"] = schema.clone();
            }
        }
        if !settings.tools.is_empty() {
            let declared = Value::from_iter(settings.tools.iter().map(|tool| tool.written("parametersJsonSchema")));
            body["tools"] = json!([{"functionDeclarations": null}]);
            body["tools"][0]["functionDeclarations"] = declared;
        }
        body
    }

    fn set_temperature(&self, outline: &mut Value, temperature: f64) {
        json::extend_deeply(outline, json!({"generationConfig": {"temperature": temperature}}));
    }

    fn set_effort(&self, outline: &mut Value, effort: Effort, as_budget: bool, _: bool) {
        let level = effort.clamp(Effort::Minimal, Effort::High).word();
        let config =
            if as_budget { json!({"thinkingBudget": effort.budget()}) } else { json!({"thinkingLevel": level}) };
        json::extend_deeply(outline, json!({"generationConfig": {"thinkingConfig": config}}));
    }

    fn optional_features(&self, _: &Settings<'_>) -> Vec<Feature> {
        Vec::new()
    }

    fn fill_system<'a>(&self, outline: &mut Value, messages: &'a [Arc<Message>]) -> &'a [Arc<Message>] {
        match outline.pointer_mut("/systemInstruction/parts/0/text").zip(messages.split_first()) {
            Some((place, (system, turns))) => {
                *place = system.content().into();
                turns
            }
            None => messages,
        }
    }

    fn text_message(&self, role: Role, text: &str) -> Value {
        json!({"role": if role == Role::Assistant { "model" } else { "user" }, "parts": [{"text": text}]})
    }

    /// A result names its function, and the results of one reply must share a message.
    fn write_tool_message(&self, message: &Message, carried: &Value, model: &str, written: &mut Vec<Value>) {
        let Some(result) = &message.result else {
            let text_part = (!message.added.trim().is_empty()).then(|| json!({"text": message.added}));
            let calls = signed_calls(&message.tool_calls, items(carried), model);
            let mut turn = json!({"role": "model"});
            turn["parts"] = text_part.into_iter().chain(calls).collect();
            return written.push(turn);
        };
        if written.last().is_none_or(|last| last["role"] == "model") {
            written.push(json!({"role": "user", "parts": []}));
        }
        let [.., asking, results] = &mut written[..] else { return };
        let mut calls = items(&asking["parts"]).filter_map(|part| part.get("functionCall"));
        let call = calls.nth(items(&results["parts"]).count()).unwrap_or(&Value::Null);
        let key = if result.is_error { "error" } else { "output" };
        let answer =
            json::without_nulls(json!({"id": call["id"], "name": call["name"], "response": {key: message.added}}));
        results["parts"].as_array_mut().into_iter().for_each(|parts| parts.push(json!({"functionResponse": answer})));
    }

    fn set_stops(&self, outline: &mut Value, stops: &[String]) {
        outline["generationConfig"]["stopSequences"] = stops.into();
    }

    fn require_tool(&self, outline: &mut Value, name: Option<&str>) {
        let config = json::without_nulls(json!({"mode": "ANY", "allowedFunctionNames": name.map(|name| [name])}));
        outline["toolConfig"] = json!({"functionCallingConfig": config});
    }

    fn is_whole_reply(&self, document: &Value) -> bool {
        document["candidates"].is_array() || document["promptFeedback"].is_object()
    }

    fn streams_whole_replies(&self) -> bool {
        true
    }

    fn read(&self, event: &Value, _: bool, progress: &mut Progress) {
        let (candidate, reported) = (&event["candidates"][0], &event["usageMetadata"]);
        items(&candidate["content"]["parts"]).for_each(|part| read_part(part, progress));
        if candidate["finishReason"] != "FINISH_REASON_UNSPECIFIED" {
            progress.stop(&candidate["finishReason"]);
        }
        if event["promptFeedback"]["blockReason"].is_string() {
            progress.stop_reason = Some(StopReason::Filtered);
        }
        let sum =
            |keys: [&str; 2]| keys.into_iter().filter_map(|key| reported[key].as_u64()).reduce(u64::saturating_add);
        let usage = &mut progress.answer.usage;
        usage.input_tokens = sum(["promptTokenCount", "toolUsePromptTokenCount"]).or(usage.input_tokens);
        usage.output_tokens = sum(["candidatesTokenCount", "thoughtsTokenCount"]).or(usage.output_tokens);
        update(&mut usage.cached_tokens, &reported["cachedContentTokenCount"]);
        update(&mut usage.reasoning_tokens, &reported["thoughtsTokenCount"]);
    }

    /// The signature of each call, which must come back on that call.
    fn carried(&self, parts: &Parts) -> Option<Value> {
        let signatures = parts.all.iter().filter(|part| part.call.is_some()).map(|part| part.value[SIGNATURE].clone());
        Some(Value::from_iter(signatures)).filter(|signatures| items(signatures).any(Value::is_string))
    }

    fn envelope(&self, mut event: Value, document: &mut Value) -> Value {
        let Some(candidate) = event.get_mut("candidates").map(Value::take) else { return event };
        event["candidates"] = json!([{}]);
        json::extend(&mut event["candidates"][0], document["candidates"][0].clone());
        json::extend(&mut event["candidates"][0], candidate[0].clone());
        event
    }

    fn add_content(&self, progress: &Progress, document: &mut Value) {
        if let Some(candidate) = document.pointer_mut("/candidates/0").filter(|it| it.is_object()) {
            candidate["content"] = json!({"role": "model"});
            candidate["content"]["parts"] = progress.parts.all.iter().map(|part| part.value.clone()).collect();
        }
    }

    /// A signature is of the model's thinking, so each stays on the part that takes the place of its own.
    fn reply_fields(&self, old: &Value, new: &NewReply<'_>) -> (Value, Value) {
        let parts = || items(&old["candidates"][0]["content"]["parts"]);
        let is_a_call = |part: &&Value| part.get("functionCall").is_some();
        let is_text = |part: &&Value| part["text"].is_string() && part["thought"] != true;
        let signature = parts().filter(is_text).find_map(|part| part.get(SIGNATURE));
        let text_part = new.has_text().then(|| json::without_nulls(json!({"text": new.text, SIGNATURE: signature})));
        let calls = signed_calls(new.calls, parts().filter(is_a_call).map(|part| &part[SIGNATURE]), new.model);
        let others = parts().filter(|part| !is_a_call(part) && !is_text(part)).cloned();
        let mut candidate = json::merged(&json!({"index": 0}), old["candidates"][0].clone());
        json::extend(&mut candidate, json!({"content": {"role": "model"}, "finishReason": "STOP"}));
        candidate["content"]["parts"] = others.chain(text_part).chain(calls).collect();
        let mut fields = json!({"candidates": [null], "promptFeedback": null});
        fields["candidates"][0] = candidate;
        (json!({}), fields)
    }

    /// Google's client refuses fields that it does not know.
    fn blank_reply(&self, new: &NewReply<'_>) -> Value {
        json!({"responseId": format!("baton_{}", new.id), "modelVersion": new.model})
    }

    fn events(&self, document: &Value, _: bool) -> Vec<Value> {
        vec![document.clone()]
    }

    fn write_whole(&self, outline: &Value, document: &Value) -> String {
        if outline["stream"] == AS_A_LIST { format!("[{document}]") } else { document.to_string() }
    }

    fn write_stream(&self, events: Vec<Value>) -> String {
        events.into_iter().map(|event| format!("data: {event}\r\n\r\n")).collect()
    }

    fn error_event(&self, message: &str) -> String {
        self.write_stream(vec![json!({"error": {"code": 400, "status": "FAILED_PRECONDITION", "message": message}})])
    }

    /// Google's client takes a comment for the start of an error.
    fn keep_alive(&self, _: &str, _: &str) -> String {
        "\r\n\r\n".into()
    }
}

/// From Gemini 3 on, the first call of a reply must have a signature.
fn signed_calls<'a>(calls: &[ToolRequest], mut signatures: impl Iterator<Item = &'a Value>, model: &str) -> Vec<Value> {
    let checks = !["gemini-1", "gemini-2"].iter().any(|older| model.contains(older));
    let part = |(index, call): (usize, &ToolRequest)| {
        let signature = signatures.next().and_then(Value::as_str).or((checks && index == 0).then_some(UNSIGNED));
        let id = Some(&call.id).filter(|id| !id.is_empty());
        let mut part = json::without_nulls(json!({"functionCall": {}, SIGNATURE: signature}));
        part["functionCall"] = json::without_nulls(json!({"id": id, "name": call.name}));
        part["functionCall"]["args"] = parts::sound_arguments(call);
        part
    };
    calls.iter().enumerate().map(part).collect()
}

fn read_part(part: &Value, progress: &mut Progress) {
    let Some(text) = part["text"].as_str() else {
        let call =
            part.get("functionCall").map(|it| parts::request(&it["id"], &it["name"], parts::arguments(&it["args"])));
        progress.has_other_content |= call.is_none() && part.get(SIGNATURE).is_none();
        return progress.parts.add(&Value::Null, part, call);
    };
    if part["thought"] == true { &mut progress.answer.reasoning } else { &mut progress.answer.text }.push_str(text);
    // A part that is signed must stay as it came.
    let is_plain_text =
        |it: &Value| it["text"].is_string() && it["thought"] == part["thought"] && it.get(SIGNATURE).is_none();
    match progress.parts.all.last().is_some_and(|last| is_plain_text(&last.value) && is_plain_text(part)) {
        true => progress.parts.extend_text(&Value::Null, "text", &part["text"]),
        false => progress.parts.add(&Value::Null, part, None),
    }
}
