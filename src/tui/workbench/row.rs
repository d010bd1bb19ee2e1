//! What can be selected, and what can have the focus.

use std::sync::Arc;

use crate::session::{BranchId, CallId, Handoff, HandoffId, Item, Run, Slot};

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
    /// The result of a run that has finished.
    Output,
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

    pub fn title(self, row: Option<&Row>) -> &'static str {
        let on_a_tool = matches!(row, Some(Row::Tool(_)));
        match self {
            Self::Payload if row == Some(&Row::Output) => "3 Output",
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

/// What of a row can be edited.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Payload(HandoffId),
    /// That of a recorded call, to be sent again.
    Request(HandoffId),
    Arguments(CallId),
    Result(CallId),
}

impl Part {
    pub fn handoff(self, run: &Run) -> Option<&Handoff> {
        if let Self::Payload(id) = self { run.handoffs.get(&id).map(Arc::as_ref) } else { None }
    }

    pub fn item(self) -> Item {
        match self {
            Self::Payload(id) | Self::Request(id) => Item::Handoff(id),
            Self::Arguments(id) | Self::Result(id) => Item::Tool(id),
        }
    }
}
