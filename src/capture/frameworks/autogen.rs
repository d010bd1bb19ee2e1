//! AutoGen.

use super::habits::Habits;

pub const HABITS: Habits = Habits { handoff_tools: &[], sender_field: Some("name") };
