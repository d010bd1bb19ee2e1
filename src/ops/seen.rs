//! A handoff or a tool call as a reviewer was shown it, so that nothing else is decided in its place.

use serde::{Deserialize, Serialize};

use crate::base::{Error, Result, text};
use crate::inspect;
use crate::session::{BranchId, Item, Run};

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen {
    branch: BranchId,
    /// Of a handoff's payload and checks, or of the tool call.
    fingerprint: String,
    decisions: usize,
}

impl Seen {
    /// `None` for one that is not on the current branch, and for a tool call that does not wait.
    pub fn of(run: &Run, item: Item) -> Option<Self> {
        let (shown, decisions) = match item {
            Item::Handoff(id) => {
                let (handoff, standing) = run.find(id)?;
                let payload = handoff.payload.as_deref().or(handoff.answer.as_ref().map(|call| &*call.reply.text));
                (format!("{:?} {}", handoff.checks, payload.unwrap_or_default()), standing.decisions.len())
            }
            Item::Tool(id) => (format!("{:?}", run.branch().held_tools().find(|(_, call)| call.id == id)?.1), 0),
        };
        Some(Self { branch: run.branch().id, fingerprint: text::fingerprint(&shown), decisions })
    }

    pub fn require_unchanged(&self, run: &Run, item: Item) -> Result<()> {
        let now = Self::of(run, item).filter(|now| (now.branch, &now.fingerprint) == (self.branch, &self.fingerprint));
        let change = match (item, now) {
            (Item::Tool(_), Some(_)) => return Ok(()),
            (Item::Tool(_), None) => format!("{item} has changed meanwhile"),
            (Item::Handoff(id), Some(now)) if let Some((_, standing)) = run.find(id) => {
                match standing.decisions.iter().skip(self.decisions).next_back().and_then(inspect::decision_words) {
                    _ if now == *self && standing.waiting().is_some() => return Ok(()),
                    Some(words) => format!("{id} has changed meanwhile: {words}"),
                    None => format!("{id} was {} meanwhile", standing.word().unwrap_or("changed")),
                }
            }
            (Item::Handoff(_), _) => "the session has moved to another branch or run".into(),
        };
        Err(Error::new(format!("Nothing was decided, because {change}")))
    }
}
