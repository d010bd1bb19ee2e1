//! AutoGen. The agent that picks the next speaker has no name of its own.

use super::habits::Habits;

const SELECTOR: &str = "You are in a role play game";

pub const HABITS: Habits = Habits {
    sender_field: Some("name"),
    own_name: |system, opening| [system, opening].iter().any(|text| text.starts_with(SELECTOR)).then_some("selector"),
    ..Habits::NONE
};
