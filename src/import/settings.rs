//! What a span says of its request, apart from the messages and the tools. A call that is asked again needs that too.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::span::Span;
use crate::base::json;

/// The attributes that hold a library's own parameters, as JSON text.
const PARAMETERS: [&str; 2] = ["llm.invocation_parameters", "langfuse.observation.model.parameters"];

/// Each as Chat Completions names it, with its attribute in the GenAI conventions and its other names.
const SETTINGS: [(&str, &str, &[&str]); 7] = [
    ("temperature", "gen_ai.request.temperature", &[]),
    ("top_p", "gen_ai.request.top_p", &[]),
    ("max_tokens", "gen_ai.request.max_tokens", &["max_output_tokens"]),
    ("max_completion_tokens", "", &[]),
    ("stop", "gen_ai.request.stop_sequences", &["stop_sequences"]),
    ("tool_choice", "", &[]),
    ("response_format", "", &[]),
];

/// Libraries also write a class's name there, or another protocol's form.
fn is_as_chat_has_it(name: &str, value: &Value, has_tools: bool) -> bool {
    match name {
        "stop" => value.is_string() || value[0].is_string(),
        "tool_choice" => {
            has_tools && (*value == "required" || *value == "none" || value["function"]["name"].is_string())
        }
        "response_format" => value["type"] == "json_object" || value["json_schema"]["schema"].is_object(),
        _ => value.is_number(),
    }
}

pub fn settings(span: &Span, has_tools: bool) -> Map<String, Value> {
    let own: BTreeMap<&str, &RawValue> =
        span.text(&PARAMETERS).and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
    let read = |(name, attribute, others): (&str, &str, &[&str])| {
        let value = match (span.get(&[attribute]), [&name].into_iter().chain(others).find_map(|key| own.get(key))) {
            (Value::Null, written) => json::parse(written?.get()).ok()?,
            (stated, _) => stated.clone(),
        };
        // Some tracers write every number as text.
        let number = value.as_str().filter(|_| name != "stop").and_then(|text| text.parse().ok()).map(Value::Number);
        Some((name.to_owned(), number.unwrap_or(value))).filter(|(_, value)| is_as_chat_has_it(name, value, has_tools))
    };
    let mut settings = Map::from_iter(SETTINGS.into_iter().filter_map(read));
    if settings.contains_key("max_completion_tokens") {
        settings.shift_remove("max_tokens");
    }
    settings
}
