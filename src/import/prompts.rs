//! Reads a whole prompt, reply or list of tools, in any of the shapes that libraries and tracers give it.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::call::Tools;
use super::messages::{Said, field, opened, unwrapped};
use crate::base::json::{self, items};
use crate::base::words::hash;
use crate::protocol::{self, Answer, Message, ReplyReader, StopReason};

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
            let digest = [hash(text), text.len() as u64];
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
