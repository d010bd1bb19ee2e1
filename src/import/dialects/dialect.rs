//! What a dialect's file says of it.

use std::sync::Arc;

use serde_json::Value;

use crate::import::call::Tools;
use crate::import::prompts::{Shared, prompt_in, reply_in};
use crate::import::span::Span;
use crate::protocol::{Answer, Message};

pub struct Dialect {
    /// `None` where the span says nothing of that in this dialect.
    pub is_a_call: fn(&Span) -> Option<bool>,
    /// The agent that the span is, or is a part of.
    pub agent: fn(&Span) -> Option<String>,
    pub content: fn(&Span, &mut Shared) -> Content,
}

#[derive(Default)]
pub struct Content {
    pub prompt: Vec<Arc<Message>>,
    pub reply: Option<Answer>,
    pub tools: Tools,
    /// Whether JSON text that has a part of it ends early.
    pub is_cut_short: bool,
    /// Whether the prompt is from many attributes, of which some may have been dropped.
    pub is_flattened: bool,
}

/// What OpenInference puts in the place of a text.
pub const HIDDEN: &str = "__REDACTED__";

fn is_hidden(value: &Value) -> bool {
    *value == HIDDEN || value.as_object().is_some_and(|fields| fields.is_empty())
}

/// Where content is off, only a message's role may be left.
fn has_content(message: &Value) -> bool {
    let message = message.get("message").unwrap_or(message);
    let parts = ["content", "contents", "tool_calls"].map(|key| &message[key]);
    parts.iter().any(|part| !part.is_null()) && !parts.iter().any(|part| is_hidden(part))
}

impl Content {
    /// From an input and an output that should be JSON, and are null where they are missing.
    pub fn of_json(input: &Value, output: &Value, shared: &mut Shared) -> Self {
        let is_cut = |value: &Value| value.as_str().is_some_and(|text| text.starts_with(['{', '[']));
        let [input_is_there, output_is_there] =
            [input, output].map(|it| !it.is_null() && !is_cut(it) && !is_hidden(it));
        Self {
            prompt: if input_is_there { shared.all(&prompt_in(input)) } else { Vec::new() },
            reply: output_is_there.then(|| reply_in(output)),
            tools: None,
            is_flattened: false,
            is_cut_short: is_cut(input) || is_cut(output),
        }
    }

    /// From messages that were flattened into attributes.
    pub fn of_lists(prompt: Vec<Value>, reply: Vec<Value>, shared: &mut Shared) -> Self {
        Self {
            prompt: if prompt.iter().any(has_content) { shared.all(&prompt) } else { Vec::new() },
            reply: reply.iter().any(has_content).then(|| reply_in(&reply.into())),
            is_flattened: true,
            ..Self::default()
        }
    }

    pub fn with_tools(self, tools: Tools) -> Self {
        Self { tools, ..self }
    }

    /// The tools alone are not worth reading another copy of the messages for.
    pub fn or_else(self, other: impl FnOnce() -> Self) -> Self {
        if !self.prompt.is_empty() && self.reply.is_some() {
            return self;
        }
        let other = other();
        let (prompt, is_flattened) =
            if self.prompt.is_empty() { (other.prompt, other.is_flattened) } else { (self.prompt, self.is_flattened) };
        let reply = self.reply.or(other.reply);
        let is_cut_short = (self.is_cut_short || other.is_cut_short) && (prompt.is_empty() || reply.is_none());
        Self { prompt, reply, tools: self.tools.or(other.tools), is_cut_short, is_flattened }
    }
}
