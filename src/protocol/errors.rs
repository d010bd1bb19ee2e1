//! Errors as servers and clients of every protocol have them.

use serde_json::{Value, json};

use crate::base::json::items;
use crate::base::{json, text};

pub const OUTPUT_REJECTED: &str = "the server rejected the model's output";

/// Where servers put an error, also under HTTP 200.
pub fn error_in(document: &Value) -> Option<&Value> {
    let nested = [document, &document[0], &document["x_groq"], &document["choices"][0], &document["response"]]
        .map(|place| &place["error"]);
    let has_message = |error: &&Value| {
        error.as_object().is_some_and(|fields| !fields.is_empty())
            || error.as_str().is_some_and(|text| !text.is_empty())
    };
    nested
        .into_iter()
        .find(has_message)
        .or((document["type"] == "error" || document["object"] == "error").then_some(document))
}

/// The server's own words after a colon, unless they are a web page.
pub fn error_message(error: &Value) -> String {
    let worded = [&error["message"], &error["detail"], error].into_iter().find_map(Value::as_str).map(String::from);
    let words = worded.or_else(|| (!error.is_null()).then(|| error.to_string()));
    let words = words.filter(|words| !words.trim().is_empty() && !words.trim_start().starts_with('<'));
    let words = words.map(|words| format!(": {}", text::excerpt(&words, 4000))).unwrap_or_default();
    words + &cause_behind(&error["metadata"]).unwrap_or_default()
}

/// OpenRouter passes on the error of the provider that it asked, often as JSON in a string.
fn cause_behind(metadata: &Value) -> Option<String> {
    metadata.as_object()?;
    let raw = metadata["raw"].as_str().and_then(|raw| json::parse(raw).ok()).unwrap_or_else(|| metadata["raw"].clone());
    let reasons = text::join(items(&metadata["reasons"]).map(json::plain), ", ");
    let cause = if reasons.is_empty() { error_message(error_in(&raw).unwrap_or(&raw)) } else { format!(": {reasons}") };
    let provider = metadata["provider_name"].as_str().unwrap_or("the provider");
    (!cause.is_empty()).then(|| format!(" ({provider}{cause})"))
}

/// What the model wrote, where Groq answers with an error because that is no valid tool call or JSON.
pub fn rejected_output(body: &Value) -> Option<&str> {
    let error = error_in(body)?;
    let is_the_models = error["code"] == "tool_use_failed" || error["code"] == "json_validate_failed";
    error["failed_generation"].as_str().or(is_the_models.then_some(""))
}

/// In a shape that the clients of every protocol read.
pub fn error_body(message: &str) -> Value {
    json!({"type": "error", "error": {"type": "invalid_request_error", "code": "baton", "message": message}})
}
