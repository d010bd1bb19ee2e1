//! What a span says of its request, apart from the messages and the tools. A call that is asked again needs that too.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::call::ModelCall;
use super::span::Span;
use crate::base::json;
use crate::session::NotCaptured;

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

/// Pydantic AI's `model_request_parameters`.
#[derive(Deserialize)]
struct PydanticAi {
    function_tools: Vec<IgnoredAny>,
    output_tools: Vec<IgnoredAny>,
    allow_text_output: bool,
    output_mode: Option<String>,
    output_object: Option<Value>,
}

pub fn add_settings(span: &Span, call: &mut ModelCall) {
    let own: BTreeMap<&str, &RawValue> =
        span.text(&PARAMETERS).and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
    let read = |(name, attribute, others): (&str, &str, &[&str])| {
        let value = match (span.get(&[attribute]), [&name].into_iter().chain(others).find_map(|key| own.get(key))) {
            (Value::Null, written) => json::parse(written?.get()).ok()?,
            (stated, _) => stated.clone(),
        };
        // Some tracers write every number as text.
        let number = value.as_str().filter(|_| name != "stop").and_then(|text| text.parse().ok()).map(Value::Number);
        Some((name.to_owned(), number.unwrap_or(value)))
    };
    let mut settings = Map::from_iter(SETTINGS.into_iter().filter_map(read));
    if let Some(own) = span.text(&["model_request_parameters"]).and_then(|it| serde_json::from_str(it).ok()) {
        add_what_pydantic_ai_says(own, call, &mut settings);
    }
    let asks_for_a_form = settings.get("response_format").is_some_and(|it| !it.is_null() && it["type"] != "text")
        || span.text(&["gen_ai.output.type"]) == Some("json");
    let has_tools = call.tools.as_ref().is_some_and(|tools| !tools[0].is_null());
    settings.retain(|name, value| is_as_chat_has_it(name, value, has_tools));
    if settings.contains_key("max_completion_tokens") {
        settings.shift_remove("max_tokens");
    }
    call.not_captured
        .extend((asks_for_a_form && !settings.contains_key("response_format")).then_some(NotCaptured::Schema));
    call.settings = settings;
}

fn add_what_pydantic_ai_says(own: PydanticAi, call: &mut ModelCall, settings: &mut Map<String, Value>) {
    if own.function_tools.is_empty() && own.output_tools.is_empty() {
        call.not_captured.retain(|part| *part != NotCaptured::Tools);
    } else if !own.allow_text_output {
        settings.insert("tool_choice".into(), "required".into());
    }
    if let Some(output) = own.output_object.filter(|_| own.output_mode.as_deref() == Some("native")) {
        let name = output["name"].as_str().unwrap_or("output");
        let format = json!({"name": name, "schema": output["json_schema"], "strict": output["strict"] == true});
        settings.insert("response_format".into(), json!({"type": "json_schema", "json_schema": format}));
    }
}
