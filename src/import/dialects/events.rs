//! Content as one event or log record for each message, as Strands and OpenTelemetry's older libraries write it.

use serde_json::{Value, json};

use super::dialect::{Content, Dialect};
use crate::import::messages::opened;
use crate::import::prompts::Shared;
use crate::import::span::{Attributes, Span};

pub const DIALECT: Dialect = Dialect { is_a_call: |_| None, agent: |_| None, content };

/// Content is a list of blocks as JSON text, or else plain text.
fn blocks(content: &Value) -> Value {
    let list = opened(content);
    let is_a_block = |block: &Value| {
        ["text", "toolUse", "toolResult", "type", "reasoningContent"].iter().any(|key| block.get(key).is_some())
    };
    if list.as_array().is_some_and(|all| !all.is_empty() && all.iter().all(is_a_block)) {
        list
    } else {
        content.clone()
    }
}

fn message(role: &str, fields: &Attributes) -> Value {
    let mut message = Value::Object(fields.clone());
    (message["role"], message["content"]) = (role.into(), blocks(&message["content"]));
    message
}

fn content(span: &Span, shared: &mut Shared) -> Content {
    let prompt = span
        .events
        .iter()
        .filter_map(|(name, fields)| Some(message(name.strip_prefix("gen_ai.")?.strip_suffix(".message")?, fields)));
    let reply = span.events.iter().find(|(name, _)| name == "gen_ai.choice").and_then(|(_, fields)| {
        let mut reply = match fields.get("message")? {
            Value::Object(inner) => message("assistant", inner),
            text => json!({"role": "assistant", "content": blocks(text)}),
        };
        reply["finish_reason"] = fields.get("finish_reason").cloned().unwrap_or_default();
        Some(reply)
    });
    let details = span.events.iter().find(|(name, _)| name == "gen_ai.client.inference.operation.details");
    let detail = |key: &str| details.and_then(|(_, fields)| fields.get(key)).map(opened).unwrap_or_default();
    let in_details = Content::of_json(&detail("gen_ai.input.messages"), &detail("gen_ai.output.messages"), shared);
    in_details.or_else(|| Content::of_lists(prompt.collect(), Vec::from_iter(reply), shared))
}
