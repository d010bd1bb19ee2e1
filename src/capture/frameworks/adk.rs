//! Google's Agent Development Kit.

use super::habits::{Habits, HandoffTool};

pub const HABITS: Habits =
    Habits { handoff_tools: &[HandoffTool::naming("transfer_to_agent", "agent_name", false)], sender_field: None };
