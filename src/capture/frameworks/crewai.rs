//! CrewAI.

use super::habits::{Habits, HandoffTool, between};
use crate::base::text;
use crate::session::ToolRequest;

pub const HABITS: Habits = Habits {
    handoff_tools: &[
        HandoffTool::naming("delegate_work_to_coworker", "coworker", true),
        HandoffTool::naming("ask_question_to_coworker", "coworker", true),
    ],
    own_name: |system, opening| role(system).or_else(|| role(opening)),
    calls_in_text: |text| Vec::from_iter(action(text)),
    ..Habits::NONE
};

/// `You are ROLE. BACKSTORY`, where a role may have a full stop of its own.
fn role(prompt: &str) -> Option<&str> {
    let (about, _) = prompt.trim_start().strip_prefix("You are ")?.split_once("\nYour personal goal is:")?;
    let is_the_end = |end: &usize| {
        let word = about[..*end].rsplit([' ', '.']).next().unwrap_or_default();
        word.len() != 1 && !text::is_among("Sr Jr Dr Mr Mrs Ms Prof St Asst Assoc Inc Co vs", word)
    };
    Some(&about[..about.match_indices(". ").map(|(end, _)| end).find(is_the_end).unwrap_or(about.len())])
}

fn action(text: &str) -> Option<ToolRequest> {
    let (name, input) = (between(text, "Action:", "\n")?, text.split_once("Action Input:")?.1);
    let input = input.split("\nObservation").next()?;
    let arguments = input.get(input.find('{')?..=input.rfind('}')?)?;
    Some(ToolRequest {
        id: String::new(),
        name: name.trim().to_lowercase().replace(' ', "_"),
        arguments: arguments.into(),
    })
}
