//! What a message holds beside its text and its calls: the results of tools, and reasoning.

use serde_json::Value;

use super::message::{Message, Role, Text};
use super::request::{either, words};
use crate::base::json::{self, items};

/// The result of one tool call. A message may have several.
#[derive(Hash)]
pub struct ToolOutput {
    /// Of the call. Empty where the client sends none.
    pub id: String,
    /// Of the function, where the protocol pairs results by that.
    pub name: String,
    pub text: Text,
    /// Whether the protocol's own flag says so.
    pub is_error: bool,
}

impl Message {
    /// The message as it was sent, if that has one of these texts.
    fn sent_with(&self, texts: &[&str]) -> Option<Value> {
        let raw = self.raw.as_ref()?.spelled_out();
        texts.iter().any(|text| raw.contains(text)).then(|| json::parse(&raw).ok())?
    }

    pub fn outputs(&self) -> Vec<ToolOutput> {
        let text_of = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let whole = |id: &str, is_error| {
            let text = if self.added.is_empty() { &self.text } else { &self.added }.clone();
            ToolOutput { id: id.to_owned(), name: String::new(), text, is_error }
        };
        let Some(result) = &self.result else {
            let has_no_id = self.role == Role::User && self.sent_with(&[r#""role":"tool""#]).is_some();
            return Vec::from_iter(has_no_id.then(|| whole("", false)));
        };
        let sent = self.sent_with(&["\"tool_result\"", "\"functionResponse\"", "\"function_response\""]);
        let sent = sent.unwrap_or_default();
        let blocks = items(&sent["content"]).filter(|block| block["type"] == "tool_result").map(|block| ToolOutput {
            id: text_of(&block["tool_use_id"]),
            name: String::new(),
            text: words(&block["content"]).into(),
            is_error: block["is_error"] == true,
        });
        let parts = json::one_or_more(&sent["parts"]).iter();
        let parts = parts.filter_map(|part| either(part, ["functionResponse", "function_response"])).map(|part| {
            let response = &part["response"];
            let only = response.as_object().filter(|it| it.len() == 1).and_then(|it| it.values().next()?.as_str());
            ToolOutput {
                id: text_of(&part["id"]),
                name: text_of(&part["name"]),
                text: only.map_or_else(|| json::plain(response), String::from).into(),
                is_error: response["error"].is_object() || response["error"].as_str().is_some_and(|it| !it.is_empty()),
            }
        });
        let outputs = Vec::from_iter(blocks.chain(parts));
        if outputs.is_empty() { vec![whole(&result.id, result.is_error)] } else { outputs }
    }

    /// For an item of Responses that is no message, call or result: `reasoning`, `item_reference` and so on.
    pub fn item_type(&self) -> Option<&str> {
        let name = self.text.strip_prefix('[')?.strip_suffix(']').filter(|_| self.role == Role::Assistant)?;
        let raw = self.raw.as_ref().filter(|_| name.len() < 40)?.spelled_out();
        (!raw.contains(r#""role":"assistant""#)).then_some(name)
    }

    /// Whether it is a model's reasoning, or has some in it.
    pub fn has_reasoning(&self) -> bool {
        let raw = self.raw.as_ref().filter(|_| self.role == Role::Assistant);
        raw.is_some_and(|raw| has_reasoning(&raw.spelled_out()))
    }
}

/// Whether the JSON text of a message or a reply has reasoning that its server wants back.
pub fn has_reasoning(json: &str) -> bool {
    let signs = [
        r#""type":"reasoning""#,
        r#""type":"thinking""#,
        r#""type":"redacted_thinking""#,
        "\"thoughtSignature\":",
        "\"thought_signature\":",
    ];
    signs.iter().any(|sign| json.contains(sign))
}
