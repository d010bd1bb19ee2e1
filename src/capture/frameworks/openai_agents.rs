//! The OpenAI Agents SDK, whose name for a handoff most other frameworks use too.

use super::habits::{Habits, HandoffTool};

pub const HABITS: Habits = Habits { handoff_tools: &[HandoffTool::prefixed("transfer_to_")], sender_field: None };
