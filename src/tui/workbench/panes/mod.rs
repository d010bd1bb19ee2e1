//! The four panes of the selected row: what they hold, how they are laid out, and their keys.

mod checklist;
mod content;
mod fields;
mod group;
mod layout;
mod prompt;
mod reply;
mod rows;

pub use group::{Panes, SelectedField};
pub use rows::prompt_to_come;
