//! Another program's request: its messages, what it declares, and changes to it.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::google_schema::as_json_schema;
use super::interface::Protocol;
use super::message::{Message, Role, ToolRequest, ToolResult};
use super::parts;
use crate::base::json::items;
use crate::base::{json, media, text};

/// The fields that hold what a model is told: the instructions where they stand apart, and the conversation.
pub(super) const CONTEXT: [&str; 7] =
    ["instructions", "system", "systemInstruction", "system_instruction", "input", "messages", "contents"];

/// These name history that the provider keeps.
pub(super) const KEPT_HISTORY: [&str; 2] = ["previous_response_id", "conversation"];

/// The text of some content, with a word for each part that is not text.
pub(super) fn words(content: &Value) -> String {
    let part = |part: &Value| match (part.as_str().or(part["text"].as_str()), part["type"].as_str()) {
        (Some(text), _) => Some(text.to_owned()),
        (_, Some("tool_result")) => Some(words(&part["content"])),
        (_, Some("tool_use" | "thinking" | "redacted_thinking")) => None,
        (_, kind) => Some(format!("[{}]", kind.unwrap_or("content"))),
    };
    content.as_str().map_or_else(|| items(content).filter_map(part).collect::<Vec<_>>().join("\n"), String::from)
}

/// A field of Gemini's, which takes both spellings.
pub(super) fn either<'a>(object: &'a Value, [camel, snake]: [&str; 2]) -> Option<&'a Value> {
    object.get(camel).or(object.get(snake)).filter(|value| !value.is_null())
}

/// The results in a message of Gemini's, each with the id of its call, or else with the name of its function.
fn function_responses(item: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let responses =
        json::one_or_more(&item["parts"]).iter().filter_map(|it| either(it, ["functionResponse", "function_response"]));
    responses.map(|it| (it["id"].as_str().or(it["name"].as_str()).unwrap_or_default(), &it["response"]))
}

fn message_of_parts(item: &Value) -> Message {
    let parts = || json::one_or_more(&item["parts"]).iter();
    let calls = parts().filter_map(|part| either(part, ["functionCall", "function_call"]));
    let tool_calls = calls.map(|it| parts::request(&it["id"], &it["name"], parts::arguments(&it["args"]))).collect();
    let said = parts().filter(|part| part["thought"] != true).filter_map(|part| {
        let is_a_file =
            [["inlineData", "inline_data"], ["fileData", "file_data"]].into_iter().any(|it| either(part, it).is_some());
        part["text"].as_str().or(is_a_file.then_some("[file]")).map(String::from)
    });
    let told = function_responses(item).map(|(_, it)| json::text_of(it).map_or_else(|| json::plain(it), String::from));
    let result = function_responses(item).next().map(|(id, _)| ToolResult { id: id.to_owned(), is_error: false });
    let role = match item["role"].as_str() {
        Some("model" | "assistant") => Role::Assistant,
        _ if result.is_some() => Role::Tool,
        _ => Role::User,
    };
    let text = Vec::from_iter(said.chain(told)).join("\n");
    Message { tool_calls, result, raw: Some(item.to_string().into()), ..Message::authored(role, text) }
}

impl Message {
    /// Its text for a person, with each image or file as a label that says what it is.
    pub fn labelled_text(&self) -> String {
        let sent = self.raw.as_deref().filter(|_| self.text.contains('[')).and_then(|raw| json::parse(raw).ok());
        let sent = sent.unwrap_or_default();
        let parts = items(&sent["content"]).chain(items(&sent["output"]));
        let parts = parts.flat_map(|part| std::iter::once(part).chain(items(&part["content"])));
        let (mut shown, mut rest) = (String::new(), &*self.text);
        for part in parts.filter(|part| part.get("text").is_none()) {
            let kind = part["type"].as_str().unwrap_or("content");
            let Some((before, after)) = rest.split_once(&format!("[{kind}]")) else { continue };
            let is_telling = |pointer: &str| !["type", "detail"].iter().any(|word| pointer.ends_with(word));
            let facts = json::leaves(part).into_iter().filter(|(pointer, _)| is_telling(pointer));
            let facts = facts.filter_map(|(_, leaf)| {
                Some(text::excerpt(media::labelled(leaf.as_str()?).trim_matches(['[', ']']), 80))
            });
            let kind = kind.trim_start_matches("input_").trim_end_matches("_url");
            shown.push_str(&format!("{before}[{kind}: {}]", Vec::from_iter(facts).join(", ")));
            rest = after;
        }
        media::labelled(&(shown + rest)).into_owned()
    }
}

pub fn message(item: &Value) -> Message {
    if item.get("parts").is_some() && item.get("content").is_none() {
        return message_of_parts(item);
    }
    let request = |id: &Value, name: &Value, arguments: &Value| parts::request(id, name, json::plain(arguments));
    let blocks = |kind: &'static str| items(&item["content"]).filter(move |block| block["type"] == kind);
    let of_chat =
        items(&item["tool_calls"]).map(|it| request(&it["id"], &it["function"]["name"], &it["function"]["arguments"]));
    let mut tool_calls: Vec<ToolRequest> =
        of_chat.chain(blocks("tool_use").map(|it| request(&it["id"], &it["name"], &it["input"]))).collect();
    let answered = blocks("tool_result").next().map_or(&item["tool_call_id"], |block| &block["tool_use_id"]);
    let (role, content_text, answered) = match (item["role"].as_str(), item["type"].as_str().unwrap_or_default()) {
        (_, "function_call") => {
            tool_calls.push(request(&item["call_id"], &item["name"], &item["arguments"]));
            (Role::Assistant, String::new(), answered)
        }
        (_, "function_call_output") => (Role::Tool, words(&item["output"]), &item["call_id"]),
        (None, kind) => (Role::Assistant, format!("[{kind}]"), answered),
        (Some("system" | "developer"), _) => (Role::System, words(&item["content"]), answered),
        (Some("assistant"), _) => (Role::Assistant, words(&item["content"]), answered),
        _ => (if answered.is_null() { Role::User } else { Role::Tool }, words(&item["content"]), answered),
    };
    let result = answered.as_str().map(|id| ToolResult { id: id.to_owned(), is_error: false });
    let raw = (*item != json!({"role": role, "content": content_text})).then(|| item.to_string().into());
    Message { tool_calls, result, raw, ..Message::authored(role, content_text) }
}

impl dyn Protocol {
    /// The messages that stay in the outline, since they are not items of its conversation.
    fn standing_apart(&self, outline: &Value) -> Vec<Message> {
        let system = self.system_keys().iter().map(|key| &outline[key]).find(|system| !system.is_null());
        let system = system.map(|system| system.get("parts").unwrap_or(system));
        let only = outline[self.conversation_key()].as_str().map(|text| Message::authored(Role::User, text));
        system.map(|system| Message::authored(Role::System, words(system))).into_iter().chain(only).collect()
    }

    /// The request with `null` for its conversation, and all its messages.
    pub fn split(&self, mut body: Value) -> (Value, Vec<Arc<Message>>) {
        let turns = body.get_mut(self.conversation_key()).filter(|turns| turns.is_array()).map(Value::take);
        let turns = turns.unwrap_or_default();
        let messages = self.standing_apart(&body).into_iter().chain(items(&turns).map(message)).map(Arc::new).collect();
        (body, messages)
    }

    /// Undoes `split`. Sessions depend on that, so neither may change what it gives.
    pub fn join(&self, mut outline: Value, messages: &[Arc<Message>]) -> Value {
        let turns = messages.iter().skip(self.standing_apart(&outline).len()).map(|message| {
            let raw = message.raw.as_deref().and_then(|raw| json::parse(raw).ok());
            raw.unwrap_or_else(|| json!({"role": message.role, "content": message.text}))
        });
        let turns: Value = turns.collect();
        if let Some(place) = outline.get_mut(self.conversation_key()).filter(|place| place.is_null()) {
            *place = turns;
        }
        outline
    }

    /// The pointers to the texts of one of the messages that `split` gives of a request.
    pub fn texts_of_message(&self, request: &Value, index: usize) -> Vec<String> {
        let key = self.conversation_key();
        let system = self.system_keys().iter().find(|key| !request[key].is_null());
        let place = match (system, index.checked_sub(usize::from(system.is_some()))) {
            (Some(system), None) => json::child("", system),
            (_, Some(index)) if request[key].is_array() => format!("/{key}/{index}"),
            _ => json::child("", key),
        };
        let is_a_text = |(pointer, leaf): &(String, &Value)| {
            let keys = json::keys(pointer);
            let is_data = keys.iter().any(|key| text::is_among("input args response", key));
            leaf.is_string()
                && (is_data || keys.last().is_none_or(|key| text::is_among("content text output arguments", key)))
        };
        let texts = request.pointer(&place).map(json::leaves).into_iter().flatten().filter(is_a_text);
        texts.map(|(pointer, _)| format!("{place}{pointer}")).collect()
    }

    /// With one more message from the user.
    pub fn with_note(&self, mut body: Value, note: &str) -> Value {
        let from_the_user = |text: &str| self.text_message(Role::User, text);
        match body.get_mut(self.conversation_key()) {
            Some(Value::Array(turns)) => turns.push(from_the_user(note)),
            Some(only) => *only = only.as_str().into_iter().chain([note]).map(from_the_user).collect(),
            None => {}
        }
        body
    }
}

/// The part of a request that a person may edit.
pub fn context_of(body: &Value) -> Value {
    CONTEXT.iter().filter_map(|key| Some((*key, body.get(key).filter(|it| !it.is_null())?.clone()))).collect()
}

/// Any other field of `context` is set too, such as `model`.
pub fn with_context(mut body: Value, context: Value) -> Value {
    if let Some(fields) = body.as_object_mut() {
        fields.retain(|key, _| !CONTEXT.contains(&key.as_str()) || context.get(key).is_some());
    }
    json::extend(&mut body, context);
    body
}

/// A request without its conversation.
#[derive(Clone, Copy)]
pub struct Outline<'a>(pub &'a Value);

/// A function that a request offers.
pub struct Declared<'a> {
    pub name: &'a str,
    pub description: &'a str,
    pub schema: Option<Cow<'a, Value>>,
}

impl<'a> Outline<'a> {
    pub fn model(self) -> &'a str {
        self.0["model"].as_str().unwrap_or_default()
    }

    pub fn is_streamed(self) -> bool {
        self.0["stream"] == true
    }

    /// Whether the server adds messages that it has kept, so that those of the request are not all.
    pub fn has_stored_history(self) -> bool {
        self.has_stored_turns() || self.has_stored_prompt()
    }

    pub fn has_stored_turns(self) -> bool {
        KEPT_HISTORY.iter().any(|key| !self.0[key].is_null())
    }

    /// Whether the server may add instructions and tools that it has kept.
    pub fn has_stored_prompt(self) -> bool {
        self.0["prompt"].is_object() || either(self.0, ["cachedContent", "cached_content"]).is_some()
    }

    /// With those inside a namespace.
    pub fn tools(self) -> impl Iterator<Item = Declared<'a>> {
        let inner = |tool| either(tool, ["functionDeclarations", "function_declarations"]).into_iter().flat_map(items);
        let all =
            items(&self.0["tools"]).flat_map(move |it| std::iter::once(it).chain(items(&it["tools"])).chain(inner(it)));
        let is_googles = self.0.get("contents").is_some();
        all.map(|tool| tool.get("function").unwrap_or(tool)).filter_map(move |tool| {
            let keys = ["parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema"];
            let schema = keys.into_iter().find(|key| tool[key].is_object()).map(|key| match key {
                "parameters" if is_googles => Cow::Owned(as_json_schema(&tool[key])),
                _ => Cow::Borrowed(&tool[key]),
            });
            Some(Declared {
                name: tool["name"].as_str()?,
                description: tool["description"].as_str().unwrap_or_default(),
                schema,
            })
        })
    }

    /// The schema of the output, where it asks for JSON.
    pub fn format(self) -> Option<Value> {
        if let Some(config) = either(self.0, ["generationConfig", "generation_config"]) {
            let plain = either(config, ["responseJsonSchema", "response_json_schema"]).cloned();
            let schema = plain.or_else(|| either(config, ["responseSchema", "response_schema"]).map(as_json_schema));
            let is_json = either(config, ["responseMimeType", "response_mime_type"])? == "application/json";
            return is_json.then(|| schema.unwrap_or_else(|| Map::new().into()));
        }
        let places = ["/response_format", "/text/format", "/output_config/format", "/output_format"];
        let format = places.iter().find_map(|place| self.0.pointer(place).filter(|it| it.is_object()))?;
        let schema = format.pointer("/json_schema/schema").or(format.get("schema")).cloned();
        format["type"].as_str()?.starts_with("json").then(|| schema.unwrap_or_else(|| Map::new().into()))
    }
}
