//! What a person says about a handoff or a tool call without deciding it. Part of the session format.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Item, Run};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comment {
    pub on: Item,
    pub by: String,
    pub at: Timestamp,
    pub text: String,
}

impl Run {
    /// Oldest first. A handoff also has those on what it replaces.
    pub fn comments_on(&self, item: Item) -> impl Iterator<Item = &Comment> {
        self.comments.iter().filter(move |comment| match item {
            Item::Handoff(id) if let Some(handoff) = self.handoffs.get(&id) => {
                self.attempts_up_to(handoff).any(|attempt| comment.on == Item::Handoff(attempt.id))
            }
            _ => comment.on == item,
        })
    }
}
