//! What goes to a model, and the token counts that come back.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::CallId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    System,
    User,
    Assistant,
}

impl Role {
    pub fn word(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::User => "user",
            Self::Assistant => "assistant",
        }
    }
}

/// The author's words are kept apart from Baton's, because fixtures compare only the author's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    /// Rendered from the pipeline's template.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// What Baton put after it: the contract, or the errors of a retry.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub added: String,
}

impl Message {
    pub fn authored(role: Role, text: String) -> Self {
        Self { role, text, added: String::new() }
    }

    pub fn content(&self) -> String {
        [self.text.as_str(), &self.added].concat()
    }
}

/// A piece of a logged prompt. Referring back keeps a log linear in the length of a conversation.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PromptPart {
    Message(Arc<Message>),
    Repeat { call: CallId, start: usize, count: usize },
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
