//! CrewAI.

use super::habits::{Habits, HandoffTool};

pub const HABITS: Habits = Habits {
    handoff_tools: &[
        HandoffTool::naming("delegate_work_to_coworker", "coworker", true),
        HandoffTool::naming("ask_question_to_coworker", "coworker", true),
    ],
    sender_field: None,
};
