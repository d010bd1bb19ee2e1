//! What a framework's file says of it.

use crate::session::ToolRequest;

pub struct Habits {
    pub handoff_tools: &'static [HandoffTool],
    /// The field of a message that has the name of its sender.
    pub sender_field: Option<&'static str>,
    /// The name that a system prompt or a first message gives its own agent.
    pub own_name: for<'a> fn(system: &'a str, opening: &'a str) -> Option<&'a str>,
    /// What is left of a system prompt without the text that the framework gives every agent.
    pub own_instructions: fn(&str) -> Option<&str>,
    /// The calls in a reply's text, where the model has no function calling.
    pub calls_in_text: fn(&str) -> Vec<ToolRequest>,
    /// How a user's message begins that only passes on the history.
    pub history_opening: Option<&'static str>,
}

impl Habits {
    pub const NONE: Self = Self {
        handoff_tools: &[],
        sender_field: None,
        own_name: |_, _| None,
        own_instructions: |_| None,
        calls_in_text: |_| Vec::new(),
        history_opening: None,
    };
}

/// What stands after the first `before`, up to the next `after`.
pub fn between<'a>(text: &'a str, before: &str, after: &str) -> Option<&'a str> {
    Some(text.split_once(before)?.1.split_once(after)?.0)
}

pub struct HandoffTool {
    pub receiver: Receiver,
    /// Whether it gets the receiver's answer as the tool's result.
    pub sender_goes_on: bool,
}

/// Where a call of the tool names its receiver.
pub enum Receiver {
    AfterPrefix(&'static str),
    InArgument { tool: &'static str, argument: &'static str },
}

impl HandoffTool {
    pub const fn prefixed(prefix: &'static str) -> Self {
        Self { receiver: Receiver::AfterPrefix(prefix), sender_goes_on: false }
    }

    pub const fn naming(tool: &'static str, argument: &'static str, sender_goes_on: bool) -> Self {
        Self { receiver: Receiver::InArgument { tool, argument }, sender_goes_on }
    }
}
