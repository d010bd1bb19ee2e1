//! An app's request in the terms that every protocol has, so that a model of another can be asked.

use std::collections::VecDeque;
use std::sync::Arc;

use serde_json::Value;

use super::message::{Message, Role, ToolRequest, ToolResult};
use super::parts::ToolDefinition;
use super::request::{Outline, either};
use crate::base::json::{self, items};

pub struct Portable {
    pub messages: Vec<Arc<Message>>,
    pub tools: Vec<ToolDefinition>,
    /// Set where the model must call a tool, with the name of the one that it must.
    pub required_tool: Option<Option<String>>,
    pub schema: Option<Value>,
    pub max_tokens: Option<u32>,
    pub temperature: Option<f64>,
    pub stops: Vec<String>,
    /// What has no such terms.
    pub left_out: Vec<&'static str>,
}

impl Portable {
    pub fn of(outline: Outline<'_>, messages: &[Arc<Message>]) -> Self {
        let config = either(outline.0, ["generationConfig", "generation_config"]).unwrap_or(outline.0);
        let setting =
            |keys: &[&str]| keys.iter().map(|key| &config[key]).find(|it| !it.is_null()).unwrap_or(&Value::Null);
        let tools = Vec::from_iter(outline.tools().map(|tool| ToolDefinition {
            name: tool.name.to_owned(),
            description: tool.description.to_owned(),
            schema: tool.schema.and_then(|schema| schema.as_object().cloned()).unwrap_or_default(),
        }));
        let is_hosted =
            |tool: &Value| tool["type"].as_str().is_some_and(|it| !["function", "custom", "namespace"].contains(&it));
        let left_out = [
            messages
                .iter()
                .any(|it| *it.labelled_text() != *it.text || it.text.contains("[file]"))
                .then_some("its images and files"),
            items(&outline.0["tools"]).any(is_hosted).then_some("the tools that its server runs"),
        ];
        let caps = ["max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens"];
        Self {
            messages: portable(messages),
            required_tool: required_tool(outline.0).filter(|_| !tools.is_empty()),
            tools,
            schema: outline.format(),
            max_tokens: setting(&caps).as_u64().and_then(|cap| u32::try_from(cap).ok()),
            temperature: setting(&["temperature"]).as_f64(),
            stops: json::one_or_more(setting(&["stop", "stop_sequences", "stopSequences"]))
                .iter()
                .filter_map(|it| Some(it.as_str()?.into()))
                .collect(),
            left_out: left_out.into_iter().flatten().collect(),
        }
    }
}

fn required_tool(outline: &Value) -> Option<Option<String>> {
    let (choice, googles) = (&outline["tool_choice"], &outline["toolConfig"]["functionCallingConfig"]);
    let only = Some(&googles["allowedFunctionNames"]).filter(|names| names[1].is_null()).map(|names| &names[0]);
    let name = [&choice["function"]["name"], &choice["name"]].into_iter().chain(only).find_map(Value::as_str);
    let is_required = *choice == "required" || choice["type"] == "any" || googles["mode"] == "ANY";
    (is_required || name.is_some()).then(|| name.map(String::from))
}

/// One system prompt comes first, each result is a message of its own, and each call has an id.
fn portable(messages: &[Arc<Message>]) -> Vec<Arc<Message>> {
    let (systems, rest) = messages.split_at(Message::count_system(messages));
    let system = Vec::from_iter(systems.iter().map(|it| &*it.text)).join("\n\n");
    let mut all = Vec::from_iter((!systems.is_empty()).then(|| Message::added(Role::System, system)));
    let mut unanswered = VecDeque::<ToolRequest>::new();
    for (index, message) in rest.iter().enumerate().filter(|(_, it)| it.item_type().is_none()) {
        let outputs = message.outputs();
        for output in &outputs {
            let own = unanswered
                .iter()
                .position(|call| call.id == output.id || output.id.is_empty() && call.name == output.name);
            let id = unanswered.remove(own.unwrap_or(0)).map_or_else(|| output.id.clone(), |call| call.id);
            let result = Some(ToolResult { id, is_error: output.is_error });
            all.push(Message { result, ..Message::added(Role::Tool, output.text.clone()) });
        }
        if !outputs.is_empty() {
            let sent = message.raw.as_ref().and_then(|raw| json::parse(&raw.spelled_out()).ok()).unwrap_or_default();
            let beside = items(&sent["content"]).chain(items(&sent["parts"])).filter(|_| sent["role"] == "user");
            all.extend(beside.filter_map(|part| Some(Message::added(Role::User, part["text"].as_str()?))));
            continue;
        }
        let with_an_id = |(place, call): (usize, &ToolRequest)| match call.id.is_empty() {
            true => ToolRequest { id: format!("call_{index}_{place}"), ..call.clone() },
            false => call.clone(),
        };
        let tool_calls = Vec::from_iter(message.tool_calls.iter().enumerate().map(with_an_id));
        unanswered.extend(tool_calls.iter().cloned());
        let role = if message.role == Role::Assistant { Role::Assistant } else { Role::User };
        match all.last_mut().filter(|last| last.role == Role::Assistant && message.text.is_empty()) {
            // Responses has an item for each call of one reply.
            Some(last) if !tool_calls.is_empty() => last.tool_calls.extend(tool_calls),
            _ => all.push(Message { tool_calls, ..Message::added(role, message.text.clone()) }),
        }
    }
    all.into_iter().map(Arc::new).collect()
}
