//! smolagents. Its agents share one system prompt, and a manager calls the others from code.

use serde_json::json;

use super::habits::{Habits, between};
use crate::session::ToolRequest;

pub const HABITS: Habits = Habits {
    own_name: |system, opening| {
        let is_a_manager = system.contains("You can also give tasks to team members");
        between(opening, "You're a helpful agent named '", "'").or(is_a_manager.then_some("manager"))
    },
    calls_in_text: |text| text.match_indices("(task=").filter_map(|(at, _)| task(text, at)).collect(),
    ..Habits::NONE
};

/// `NAME(task="…")`, with its bracket at `at`.
fn task(code: &str, at: usize) -> Option<ToolRequest> {
    let name = code[..at].rsplit(|c: char| !c.is_alphanumeric() && c != '_').next()?;
    let literal = code[at..].split_once('=')?.1.trim_start_matches('f');
    let quote = literal.chars().next().filter(|c| "\"'".contains(*c))?;
    let task = literal.trim_start_matches(quote).split(quote).next()?;
    Some(ToolRequest { id: String::new(), name: name.into(), arguments: json!({"task": task}).to_string().into() })
}
