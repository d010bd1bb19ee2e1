//! What a framework's file says of it.

pub struct Habits {
    pub handoff_tools: &'static [HandoffTool],
    /// The field of a message that has the name of its sender.
    pub sender_field: Option<&'static str>,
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
