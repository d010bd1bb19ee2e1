//! Reads a message in any of the shapes that libraries and tracers give it.

use serde_json::{Value, json};

use crate::base::json::{self, items};
use crate::protocol::{self, Answer};
use crate::session::{Message, Role, ToolRequest, ToolResult};

#[derive(Default)]
pub struct Said {
    pub role: Role,
    /// The agent, where the message names one.
    pub name: Option<String>,
    pub texts: Vec<String>,
    pub reasoning: Vec<String>,
    pub calls: Vec<ToolRequest>,
    pub results: Vec<(ToolResult, String)>,
}

/// The first of these fields that is there.
pub fn field<'a>(object: &'a Value, keys: &[&str]) -> &'a Value {
    keys.iter().map(|key| &object[key]).find(|value| !value.is_null()).unwrap_or(&Value::Null)
}

pub fn text_in(object: &Value, keys: &[&str]) -> String {
    field(object, keys).as_str().unwrap_or_default().to_owned()
}

/// A value that may be given as its JSON text. Text that is no JSON stays text.
pub fn opened(value: &Value) -> Value {
    let text = value.as_str().filter(|text| text.trim_start().starts_with(['{', '[']));
    text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| value.clone())
}

/// Many formats put an object inside another that only says what it is.
pub fn unwrapped(value: &Value) -> &Value {
    let is_a_wrapper = value.get("role").is_none() && value.get("content").is_none();
    let inner = field(value, &["kwargs", "data", "message", "tool_call", "message_content"]);
    if is_a_wrapper && inner.is_object() { unwrapped(inner) } else { value }
}

fn output_text(output: &Value) -> String {
    let are_parts = output.as_array().is_some_and(|parts| {
        !parts.is_empty() && parts.iter().all(|part| part["text"].is_string() || part["type"] == "image")
    });
    match output {
        Value::Null => String::new(),
        _ if are_parts => {
            Vec::from_iter(items(output).map(|part| part["text"].as_str().unwrap_or("[image]"))).join("\n")
        }
        other => json::plain(other),
    }
}

impl Said {
    pub fn of(value: &Value) -> Self {
        let message = unwrapped(value);
        let class = value["id"].as_array().and_then(|path| path.last()).unwrap_or(&Value::Null);
        let word = [&message["role"], &value["type"], &message["type"], class].into_iter().filter_map(Value::as_str);
        let known = word.clone().find_map(role_named);
        let name = [
            field(message, &["name", "source", "sender"]).as_str(),
            message["role"].as_str().filter(|_| known.is_none()),
        ];
        let name = name.into_iter().flatten().find(|name| !name.is_empty());
        let role = known.unwrap_or(if name.is_none_or(|name| name == "user") { Role::User } else { Role::Assistant });
        let mut said = Self { role, ..Self::default() };
        let content = field(message, &["parts", "content", "contents"]);
        match message {
            Value::String(text) => said.texts.push(text.clone()),
            // An item of Responses is a part by itself.
            _ if message.get("role").is_none() && message["type"].as_str().is_some_and(is_an_item) => {
                said.add_part(message);
                said.role = if said.results.is_empty() { Role::Assistant } else { Role::Tool };
                return said;
            }
            _ if message["role"] == "thinking" => said.reasoning.push(output_text(content)),
            _ if message["tool_responses"].is_array() => {
                items(&message["tool_responses"]).for_each(|it| said.add_result(it))
            }
            _ if role == Role::Tool && items(content).all(|part| part["text"].is_string()) => {
                let id = text_in(message, &["tool_call_id", "call_id", "id"]);
                let result = ToolResult { id, is_error: message["status"] == "error" };
                said.results.push((result, output_text(&contents(content))));
            }
            _ => json::one_or_more(content)
                .iter()
                .filter(|it| !it.is_null())
                .for_each(|part| said.add_part(unwrapped(part))),
        }
        // AutoGen's summary of the results lists their calls again.
        for call in items(&message["tool_calls"]).map(unwrapped).filter(|_| !message["results"].is_array()) {
            said.add_call(call);
        }
        said.name = name.filter(|name| role != Role::Tool && *name != "user").map(String::from);
        said
    }

    fn add_call(&mut self, call: &Value) {
        let function = call.get("function").filter(|it| it.is_object()).unwrap_or(call);
        let arguments = field(function, &["arguments", "input", "args"]);
        let id = text_in(call, &["call_id", "toolUseId", "toolCallId", "id"]);
        let name = text_in(function, &["name", "toolName"]);
        // Some have each call twice, as a block and in `tool_calls`.
        if !name.is_empty() && (id.is_empty() || self.calls.iter().all(|other| other.id != id)) {
            let arguments = match arguments {
                Value::Null => "{}".into(),
                // A custom tool takes free text.
                text if call["type"] == "custom_tool_call" => json!({"input": text}).to_string(),
                other => json::plain(other),
            };
            self.calls.push(ToolRequest { id, name, arguments: arguments.into() });
        }
    }

    fn add_result(&mut self, result: &Value) {
        let id = text_in(result, &["tool_use_id", "tool_call_id", "call_id", "toolUseId", "toolCallId", "id"]);
        let is_error = result["is_error"] == true || result["status"] == "error";
        let text = output_text(field(result, &["response", "result", "output", "content"]));
        self.results.push((ToolResult { id, is_error }, text));
    }

    fn add_part(&mut self, part: &Value) {
        let kind = part["type"].as_str().unwrap_or_default().replace('-', "_");
        let text = part.as_str().or(field(part, &["text", "thinking", "content"]).as_str());
        match kind.as_str() {
            "tool_call" | "tool_use" | "function_call" | "custom_tool_call" => self.add_call(part),
            "tool_call_response" | "tool_result" | "function_call_output" | "custom_tool_call_output" => {
                self.add_result(part)
            }
            "reasoning" | "thinking" | "redacted_thinking" => {
                let summary = items(&part["summary"]).filter_map(|it| it["text"].as_str());
                self.reasoning.extend(text.into_iter().chain(summary).filter(|it| !it.is_empty()).map(String::from));
            }
            _ if let call @ Value::Object(_) = field(part, &["toolUse", "functionCall", "function_call"]) => {
                self.add_call(call)
            }
            _ if let result @ Value::Object(_) =
                field(part, &["toolResult", "functionResponse", "function_response"]) =>
            {
                self.add_result(result)
            }
            "" if part["name"].is_string() && part.get("arguments").is_some() || part["function"].is_object() => {
                self.add_call(part)
            }
            "" if part["call_id"].is_string() => self.add_result(part),
            _ if part["thought"] == true => self.reasoning.extend(text.map(String::from)),
            _ if let Some(text) = text.filter(|_| !["blob", "uri", "file"].contains(&&*kind)) => {
                self.texts.push(text.to_owned())
            }
            "" if part.get("reasoningContent").is_some() => {}
            "" => self.texts.push("[content]".into()),
            kind => self.texts.push(format!("[{kind}]")),
        }
    }

    pub fn text(&self) -> String {
        self.texts.join("\n")
    }

    /// Each result is a message of its own, as in Chat Completions.
    pub fn messages(&self) -> Vec<Message> {
        let result = |(result, text): &(ToolResult, String)| {
            let message = protocol::message_of(&json!({"role": "tool", "tool_call_id": result.id, "content": text}));
            Message { result: Some(result.clone()), ..message }
        };
        let (text, role) = (self.text(), if self.role == Role::Tool { Role::User } else { self.role });
        let call = |it: &ToolRequest| json!({"id": it.id, "type": "function", "function": {"name": it.name, "arguments": it.arguments}});
        let own = match (&self.name, &self.calls[..]) {
            (_, []) if text.is_empty() => None,
            (None, []) => Some(Message::authored(role, text)),
            (name, calls) => {
                let calls = (!calls.is_empty()).then(|| Value::from_iter(calls.iter().map(call)));
                let message = json!({"role": role, "name": name, "content": text, "tool_calls": calls});
                Some(protocol::message_of(&json::without_nulls(message)))
            }
        };
        self.results.iter().map(result).chain(own).collect()
    }

    pub fn add_to(self, answer: &mut Answer) {
        let add = |all: &mut String, more: String| {
            all.extend((!all.is_empty() && !more.is_empty()).then_some('\n'));
            all.push_str(&more);
        };
        add(&mut answer.text, self.text());
        add(&mut answer.reasoning, self.reasoning.join("\n"));
        answer.tool_calls.extend(self.calls);
    }
}

/// The parts of OpenInference's `contents`, without their wrappers.
fn contents(content: &Value) -> Value {
    content
        .as_array()
        .map_or_else(|| content.clone(), |parts| parts.iter().map(|part| unwrapped(part).clone()).collect())
}

fn is_an_item(kind: &str) -> bool {
    kind == "reasoning" || kind == "compaction" || kind.ends_with("_call") || kind.ends_with("_call_output")
}

fn role_named(word: &str) -> Option<Role> {
    Some(match word.to_lowercase().trim_end_matches("chunk").trim_end_matches("message") {
        "system" | "developer" => Role::System,
        "user" | "human" => Role::User,
        "assistant" | "ai" | "model" | "thinking" => Role::Assistant,
        "tool" | "function" | "toolcallexecutionevent" | "functionexecutionresult" => Role::Tool,
        _ => return None,
    })
}
