//! Messages as the GenAI conventions have them.

use serde_json::{Value, json};

use crate::base::json;
use crate::import::Said;
use crate::session::{Call, Message, Role, ToolRequest, ToolUse};

pub fn call_part(call: &ToolRequest) -> Value {
    json!({"type": "tool_call", "id": call.id, "name": call.name, "arguments": ToolUse::value_of(&call.arguments)})
}

/// As the app sent it, whichever protocol that was in.
pub fn said_in(message: &Message) -> Said {
    let sent = message.raw.as_ref().and_then(|raw| json::parse(&raw.spelled_out()).ok());
    sent.as_ref().map(Said::of).unwrap_or_else(|| match message.result.clone() {
        Some(result) => Said { results: vec![(result, message.content())], ..Said::default() },
        None => Said { texts: vec![message.content()], calls: message.tool_calls.clone(), ..Said::default() },
    })
}

/// Each result is a message of its own, since Phoenix shows only the last of several in one.
pub fn messages_of(message: &Message) -> Vec<Value> {
    let said = said_in(message);
    let results = said.results.iter().map(|(result, text)| {
        let is_error = (result.is_error || message.result.as_ref().is_some_and(|it| it.is_error)).then_some(true);
        let part = json!({"type": "tool_call_response", "id": result.id, "response": text, "is_error": is_error});
        json!({"role": Role::Tool, "parts": [json::without_nulls(part)]})
    });
    let texts = said.texts.iter().filter(|text| !text.is_empty()).map(|text| json!({"type": "text", "content": text}));
    let parts = Vec::from_iter(texts.chain(said.calls.iter().map(call_part)));
    let role = if message.role == Role::Tool { Role::User } else { message.role };
    let own = (!parts.is_empty() || said.results.is_empty())
        .then(|| json!({"role": role, "name": said.name, "parts": parts}));
    results.chain(own.map(json::without_nulls)).collect()
}

pub fn finish_reason(call: &Call) -> Option<&str> {
    Some(match call.reply.stop_reason.as_deref()? {
        "complete" => "stop",
        "token_limit" => "length",
        "context_full" => "model_context_window_exceeded",
        "filtered" => "content_filter",
        "refused" => "refusal",
        "server_error" => "error",
        other => other,
    })
}
