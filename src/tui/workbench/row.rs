//! What can be selected, and what can have the focus.

use crate::session::{BranchId, CallId, HandoffId, Slot};

/// A row of the Run pane.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Row {
    Branch(BranchId),
    Handoff(HandoffId),
    Due(Slot),
    /// Below the handoff or attempt that it belongs to.
    Tool(CallId),
    /// An agent that work has yet to be sent to.
    Later(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pane {
    #[default]
    Run,
    Prompt,
    Raw,
    Payload,
    Checklist,
}

impl Pane {
    pub const ALL: [Self; 5] = [Self::Run, Self::Prompt, Self::Raw, Self::Payload, Self::Checklist];

    pub fn title(self, on_a_tool: bool) -> &'static str {
        match self {
            Self::Raw if on_a_tool => "2 Tool result",
            Self::Payload if on_a_tool => "3 Arguments",
            Self::Checklist if on_a_tool => "4 Tool call",
            Self::Run => "0 Run",
            Self::Prompt => "1 Sender prompt",
            Self::Raw => "2 Raw output",
            Self::Payload => "3 Payload",
            Self::Checklist => "4 Checklist",
        }
    }

    pub fn neighbour(self, forward: bool) -> Self {
        let count = Self::ALL.len();
        Self::ALL[(self as usize + if forward { 1 } else { count - 1 }) % count]
    }
}
