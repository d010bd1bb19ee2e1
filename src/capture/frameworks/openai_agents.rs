//! The OpenAI Agents SDK, whose name for a handoff most other frameworks use too.

use super::habits::{Habits, HandoffTool};

pub const HABITS: Habits = Habits {
    handoff_tools: &[HandoffTool::prefixed("transfer_to_")],
    // The SDK recommends one opening paragraph for every agent.
    own_instructions: |system| Some(system.strip_prefix("# System context\n")?.split_once('\n')?.1),
    ..Habits::NONE
};
