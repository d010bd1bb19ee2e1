//! Reads a message in any of the shapes that libraries and tracers give it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::call::Tools;
use crate::base::json::{self, items};
use crate::protocol::{self, Answer, ReplyReader, StopReason};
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
fn unwrapped(value: &Value) -> &Value {
    let is_a_wrapper = value.get("role").is_none() && value.get("content").is_none();
    let inner = field(value, &["kwargs", "data", "message", "message_content", "tool_call"]);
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
        for call in items(&message["tool_calls"]).map(unwrapped) {
            said.add_call(call);
        }
        said.name = name.filter(|name| role != Role::Tool && *name != "user").map(String::from);
        said
    }

    fn add_call(&mut self, call: &Value) {
        let function = call.get("function").filter(|it| it.is_object()).unwrap_or(call);
        let arguments = field(function, &["arguments", "input", "args"]);
        let id = text_in(call, &["call_id", "toolUseId", "toolCallId", "id"]);
        // LangChain has each call twice, as a block and in `tool_calls`.
        if id.is_empty() || self.calls.iter().all(|other| other.id != id) {
            let arguments = match arguments {
                Value::Null => "{}".into(),
                // A custom tool takes free text.
                text if call["type"] == "custom_tool_call" => json!({"input": text}).to_string(),
                other => json::plain(other),
            };
            self.calls.push(ToolRequest {
                id,
                name: text_in(function, &["name", "toolName"]),
                arguments: arguments.into(),
            });
        }
    }

    fn add_result(&mut self, result: &Value) {
        let id = text_in(result, &["tool_use_id", "call_id", "toolUseId", "toolCallId", "id"]);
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
            "" if part["name"].is_string() && part.get("arguments").is_some() => self.add_call(part),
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

/// One message or list of tools is kept once, however many prompts have it.
#[derive(Default)]
pub struct Shared {
    messages: HashSet<Arc<Message>>,
    /// By the digest of their JSON text. Most of a long trace is the same history, which is then read only once.
    by_text: HashMap<[u64; 2], Vec<Arc<Message>>>,
    tools: HashMap<String, Tools>,
}

impl Shared {
    pub fn of(&mut self, message: Message) -> Arc<Message> {
        if let Some(known) = self.messages.get(&message) {
            return known.clone();
        }
        let message = Arc::new(message);
        self.messages.insert(message.clone());
        message
    }

    pub fn all(&mut self, messages: &[Value]) -> Vec<Arc<Message>> {
        messages.iter().flat_map(|message| Said::of(message).messages()).map(|message| self.of(message)).collect()
    }

    /// `None` for a text that is no JSON list.
    pub fn all_in_text(&mut self, list: &str) -> Option<Vec<Arc<Message>>> {
        let mut all = Vec::new();
        for text in serde_json::from_str::<Vec<&RawValue>>(list).ok()?.into_iter().map(RawValue::get) {
            let digest = [std::hash::BuildHasher::hash_one(self.by_text.hasher(), text), text.len() as u64];
            if !self.by_text.contains_key(&digest) {
                let messages = self.all(&[serde_json::from_str(text).ok()?]);
                self.by_text.insert(digest, messages);
            }
            all.extend(self.by_text.get(&digest)?.iter().cloned());
        }
        Some(all)
    }

    /// From a list in any shape, or its JSON text.
    pub fn tools(&mut self, listed: &Value) -> Tools {
        let read = || Some(tools_in(listed)).filter(|tools| !tools.is_empty()).map(|tools| Arc::new(tools.into()));
        self.tools.entry(json::plain(listed)).or_insert_with(read).clone()
    }
}

/// The messages of a prompt that is a list, a text, or a library's own arguments.
pub fn prompt_in(input: &Value) -> Vec<Value> {
    let system = field(field(input, &["config"]), &["system_instruction"]);
    let system = Some(field(input, &["system", "instructions"])).filter(|it| !it.is_null()).unwrap_or(system);
    let system =
        (!system.is_null()).then(|| json!({"role": "system", "content": system.get("parts").unwrap_or(system)}));
    let list = if input.is_object() && input.get("role").is_none() {
        field(input, &["messages", "contents", "input"])
    } else {
        input
    };
    // LangChain has a list for each prompt of a batch.
    let list = Some(&list[0]).filter(|first| first.is_array()).unwrap_or(list);
    system.into_iter().chain(json::one_or_more(list).iter().filter(|it| !it.is_null()).cloned()).collect()
}

/// A reply that is a server's whole document, a library's own result, messages, or a text.
pub fn reply_in(output: &Value) -> Answer {
    let is_a_servers = ["choices", "output", "candidates"].iter().any(|key| output[key].is_array());
    if let Some(protocol) = protocol::ALL.into_iter().find(|it| is_a_servers && it.is_whole_reply(output)) {
        let mut reader = ReplyReader::new(protocol, 200);
        reader.push(output.to_string().as_bytes());
        return reader.finish().answer;
    }
    let (mut answer, generation) = (Answer::default(), &output["generations"][0][0]);
    let messages = match output {
        _ if generation.is_object() => generation.get("message").unwrap_or(&generation["text"]),
        _ if output["content"]["parts"].is_array() => &output["content"],
        messages => messages,
    };
    json::one_or_more(messages)
        .iter()
        .filter(|it| !it.is_null())
        .for_each(|message| Said::of(message).add_to(&mut answer));
    let places = [
        &generation["generation_info"],
        output,
        messages.as_array().and_then(|all| all.last()).unwrap_or(&Value::Null),
    ];
    answer.stop_reason =
        places.into_iter().find_map(|it| stop_reason(field(unwrapped(it), &["finish_reason", "stop_reason"])));
    answer
}

/// As a session has it.
pub fn stop_reason(reason: &Value) -> Option<String> {
    let reason = opened(reason);
    let word = json::one_or_more(&reason).first()?.as_str()?.rsplit('.').next()?.replace('-', "_");
    Some(StopReason::named(if word == "tool_call" { "tool_calls" } else { &word })?.word().to_owned())
}

/// The tools that a request offers, as Chat Completions has them.
fn tools_in(tools: &Value) -> Vec<Value> {
    let declared = |tool: &Value| match field(tool, &["function_declarations", "functionDeclarations"]) {
        Value::Array(inner) => inner.clone(),
        _ => vec![opened(tool)],
    };
    let function = |tool: Value| {
        let own = tool.get("function").filter(|it| it.is_object()).unwrap_or(&tool);
        let schema = opened(field(own, &["parameters", "inputSchema", "input_schema", "parameters_json_schema"]));
        let schema = if schema["type"] == "OBJECT" { protocol::as_json_schema(&schema) } else { schema };
        let function = json!({"name": own["name"].as_str()?, "description": own["description"], "parameters": schema});
        Some(json!({"type": "function", "function": json::without_nulls(function)}))
    };
    items(&opened(tools)).flat_map(declared).filter_map(function).collect()
}
