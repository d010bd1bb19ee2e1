//! The handoffs that wait for a person, across sessions. Looking takes no lock.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Map, Value};

use super::{Runner, Snapshot};
use crate::base::{Error, Result};
use crate::engine::Choice;
use crate::inspect;
use crate::session::{Action, BranchId, Decision, Handoff, Run, Standing};

#[derive(Clone)]
pub struct Waiting {
    pub session: PathBuf,
    pub pipeline: String,
    pub input: Map<String, Value>,
    pub handoff: Arc<Handoff>,
    pub standing: Standing,
    /// The request for a review, which may have passed to it from what it replaces.
    pub mark: Option<Decision>,
    branch: BranchId,
}

impl Waiting {
    /// On the session's current branch. A person has moved on from the others.
    pub fn in_session(path: &Path) -> Result<Vec<Self>> {
        let run = Snapshot::read(path)?.whole()?;
        let waiting = run.branch().held().filter_map(|(id, _)| {
            let (handoff, standing) = (run.handoffs.get(&id)?, run.branch().standing(id)?);
            Some(Self {
                session: path.to_owned(),
                pipeline: run.start.name.clone(),
                input: run.start.input.clone(),
                handoff: handoff.clone(),
                standing: standing.clone(),
                mark: run.review_mark(handoff).cloned(),
                branch: run.branch().id,
            })
        });
        Ok(waiting.collect())
    }

    /// Locks the session only for this, and decides only if it still is what the person saw.
    /// Approving a question takes `note` as its answer.
    pub fn decide(&self, action: Action, note: Option<String>) -> Result<()> {
        let mut runner = Runner::open(&self.session)?;
        runner.pipeline()?;
        match self.change_in(runner.run()) {
            Some(change) => Err(Error::new(format!("Nothing was decided, because {change}"))),
            None if action == Action::Approve && self.handoff.is_question() => {
                runner.answer(self.handoff.id, &note.unwrap_or_default())
            }
            None => runner.decide(Choice { handoff: self.handoff.id, action, note }),
        }
    }

    fn change_in(&self, run: &Run) -> Option<String> {
        let id = self.handoff.id;
        let is_same =
            |(now, _): &(&Handoff, _)| (&now.payload, &now.checks) == (&self.handoff.payload, &self.handoff.checks);
        let Some((_, standing)) = run.find(id).filter(is_same).filter(|_| run.branch().id == self.branch) else {
            return Some("the session has moved to another branch or run".into());
        };
        if standing.waiting().is_some() && standing.decisions == self.standing.decisions {
            return None;
        }
        let latest = standing.decisions.get(self.standing.decisions.len()..).and_then(<[Decision]>::last);
        Some(match latest.and_then(inspect::decision_words) {
            Some(words) => format!("{id} has changed meanwhile: {words}"),
            None => format!("{id} was {} meanwhile", standing.word().unwrap_or("changed")),
        })
    }
}
