//! LangGraph's supervisor and swarm, and the names that their users give such tools.

use super::habits::{Habits, HandoffTool};

pub const HABITS: Habits = Habits {
    handoff_tools: &[
        HandoffTool::prefixed("transfer_back_to_"),
        HandoffTool::prefixed("handoff_to_"),
        HandoffTool::prefixed("delegate_to_"),
    ],
    ..Habits::NONE
};
