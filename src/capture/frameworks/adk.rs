//! Google's Agent Development Kit.

use super::habits::{Habits, HandoffTool, between};

pub const HABITS: Habits = Habits {
    handoff_tools: &[HandoffTool::naming("transfer_to_agent", "agent_name", false)],
    own_name: |system, _| between(system, "Your internal name is \"", "\""),
    history_opening: Some("For context:"),
    ..Habits::NONE
};
