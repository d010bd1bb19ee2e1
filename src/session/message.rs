//! What goes to a model, and the token counts that come back.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::exact::is_default;
use super::{CallId, HandoffId, ToolRequest};
use crate::base::text;

/// A prompt, a reply or a payload. These are most of a run, so their copies share them.
pub type Text = Arc<str>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    /// Rendered from the pipeline's template.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub text: Text,
    /// What Baton put after it: the contract, the errors of a retry, or what a model or a tool said.
    #[serde(default, skip_serializing_if = "str::is_empty")]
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

/// What makes a message the result of a tool call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolResult {
    /// Of the request.
    pub id: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_error: bool,
}

/// The parts of a reply that its server wants back with the results, such as signed reasoning. They mean nothing
/// to another model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Carried {
    pub protocol: String,
    /// As the request names it.
    pub model: String,
    /// JSON text.
    pub parts: String,
}

impl Message {
    /// Of a prompt word for word, Baton's own wording included. Unlike the fingerprint that the engine gives a prompt,
    /// it can be worked out with no pipeline.
    pub fn fingerprint_of(messages: &[Arc<Self>]) -> String {
        let said = |it: &Arc<Self>| json!([it.role, it.text, it.added, it.tool_calls]);
        text::fingerprint(&Value::from_iter(messages.iter().map(said)).to_string())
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

/// A piece of a logged prompt.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PromptPart {
    Message(Arc<Message>),
    Repeat {
        call: CallId,
        start: usize,
        count: usize,
    },
    /// A message from the user whose text is that handoff's payload.
    Payload(HandoffId),
}

/// A count is `None` where the server sent none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
