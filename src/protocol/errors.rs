//! Errors as servers and clients of every protocol have them.

use serde_json::{Value, json};

use crate::base::text;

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
    words.map(|words| format!(": {}", text::excerpt(&words, 4000))).unwrap_or_default()
}

/// In a shape that the clients of every protocol read.
pub fn error_body(message: &str) -> Value {
    json!({"type": "error", "error": {"type": "invalid_request_error", "code": "baton", "message": message}})
}
