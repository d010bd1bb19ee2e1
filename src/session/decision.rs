//! What is done with a handoff. Part of the stored formats.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Reads;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    pub action: Action,
    /// The person who decided. `None` is Baton following the pipeline's rules.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// When a person decided, or memory was written. A fixture has no times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The failed checks that an override lets through.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excuses: Vec<String>,
    /// The agent that a reroute goes to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    /// The decision that waits for the judges.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub then: Option<Action>,
    /// What another writer had put into the store when Baton asked for this review. An approval overwrites only that.
    #[serde(default, skip_serializing_if = "Reads::is_empty")]
    pub conflicts: Reads,
}

impl Decision {
    /// One of Baton's own.
    pub fn ruled(action: Action, note: Option<String>) -> Self {
        Self { action, by: None, at: None, note, excuses: Vec::new(), to: None, then: None, conflicts: Reads::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Forward,
    Approve,
    Override,
    /// Ask again, with what was wrong.
    Retry,
    /// Ask afresh, as if for the first time.
    Rerun,
    /// A person asks for a review, or Baton does because a store has changed under the handoff.
    Review,
    /// Baton waits for a person.
    Hold,
    /// A report of its failure goes to another agent, and its payload goes nowhere.
    Reroute,
    /// Have the pending checks judged.
    Judge,
    Abort,
}

impl Action {
    pub fn forwards(self) -> bool {
        matches!(self, Self::Forward | Self::Approve | Self::Override)
    }
}
