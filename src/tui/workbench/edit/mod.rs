//! Editing a payload, one of its fields, or a tool call's arguments or result.

mod drafts;
mod editing;
mod editor;
mod field;
mod footer;
mod json_text;
mod judge;
mod rescue;
mod target;

pub use drafts::Drafts;
pub use editing::Editing;
pub use footer::footer;
