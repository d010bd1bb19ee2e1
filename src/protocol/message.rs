//! A message, whichever protocol carries it, and the token counts that come back. Part of the stored formats.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::base::json::is_default;
pub use crate::base::shared_text::Text;
use crate::base::{Error, Result, json, text};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    System,
    #[default]
    User,
    Assistant,
    Tool,
}

impl Role {
    pub fn word(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::User => "user",
            Self::Assistant => "assistant",
            Self::Tool => "tool",
        }
    }
}

/// The author's words are kept apart from Baton's, because fixtures compare only the author's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    /// Rendered from the pipeline's template.
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub text: Text,
    /// What Baton put after it: the contract, the errors of a retry, or what a model or a tool said.
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub added: Text,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolRequest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub carried: Option<Carried>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<ToolResult>,
    /// JSON text: the message as an app sent it through the proxy, where its role and text are not all of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub raw: Option<Text>,
}

/// What a model's reply asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ToolRequest {
    /// The model server's own. Some send none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub id: String,
    pub name: String,
    /// As the model wrote them, which need not be JSON.
    pub arguments: Text,
}

/// Models send no text at all for a tool that takes no arguments.
pub fn parse_arguments(text: &str) -> Result<serde_json::Map<String, Value>> {
    match json::parse(if text.trim().is_empty() { "{}" } else { text }) {
        Ok(Value::Object(arguments)) => Ok(arguments),
        Ok(other) => Err(Error::new(format!("the arguments are {}, not an object", json::kind(&other)))),
        Err(invalid) => Err(Error::new(format!("the arguments are not JSON: {}", invalid.reason))),
    }
}

/// What makes a message the result of a tool call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ToolResult {
    /// Of the request.
    pub id: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_error: bool,
}

/// The parts of a reply that its server wants back with the results, such as signed reasoning. They mean nothing
/// to another model.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Carried {
    pub protocol: String,
    /// As the request names it.
    pub model: String,
    /// JSON text.
    pub parts: String,
    /// The fingerprint of the request and the calls that it came with. It holds with no others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bound_to: Option<String>,
}

impl Message {
    /// The JSON comes first, since the text may be joined from several of its strings.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut Text> {
        let arguments = self.tool_calls.iter_mut().map(|call| &mut call.arguments);
        self.raw.iter_mut().chain([&mut self.text, &mut self.added]).chain(arguments)
    }

    /// Of a prompt word for word, Baton's own wording included. Unlike the fingerprint that the engine gives a prompt,
    /// it can be worked out with no pipeline.
    pub fn fingerprint_of(messages: &[Arc<Self>]) -> String {
        let identity = |it: &Arc<Self>| json!([it.role, it.text, it.added, it.tool_calls]);
        text::fingerprint(&Value::from_iter(messages.iter().map(identity)).to_string())
    }

    /// How many of a prompt's messages are its system prompt.
    pub fn count_system(messages: &[Arc<Self>]) -> usize {
        messages.iter().take_while(|message| message.role == Role::System).count()
    }

    pub fn authored(role: Role, text: impl Into<Text>) -> Self {
        Self { role, text: text.into(), ..Self::default() }
    }

    pub fn added(role: Role, added: impl Into<Text>) -> Self {
        Self { role, added: added.into(), ..Self::default() }
    }

    pub fn content(&self) -> String {
        [&*self.text, &self.added].concat()
    }
}

/// A count is `None` where the server sent none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Usage {
    /// Includes cached tokens.
    pub input_tokens: Option<u64>,
    /// Includes reasoning tokens.
    pub output_tokens: Option<u64>,
    /// The input tokens that were read from the provider's cache.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cached_tokens: Option<u64>,
    /// The input tokens that were written to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write_tokens: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning_tokens: Option<u64>,
}
