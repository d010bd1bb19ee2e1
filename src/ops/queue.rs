//! The handoffs and tool calls that wait for a person, across sessions. Looking takes no lock.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Map, Value};

use super::drive::{Drive, operator};
use super::remote::submit;
use super::review::{Review, Seen};
use crate::base::{Error, Result};
use crate::engine::{self, Amendment};
use crate::session::{self, Action, BranchId, CallId, Decision, Handoff, Hold, Item, PendingTool, Snapshot, Standing};

#[derive(Clone)]
pub struct Waiting {
    pub session: PathBuf,
    pub pipeline: String,
    pub input: Map<String, Value>,
    pub held: Held,
    /// Those of approve, override and abort that it allows. To abort a tool call is to deny it.
    pub actions: Vec<Action>,
    branch: BranchId,
}

#[derive(Clone)]
pub enum Held {
    Handoff {
        handoff: Arc<Handoff>,
        standing: Standing,
        /// The request for a review, which may have passed to it from what it replaces.
        mark: Option<Decision>,
        seen: Seen,
    },
    Tool {
        agent: String,
        call: PendingTool,
    },
}

impl Waiting {
    /// On the session's current branch. A person has moved on from the others.
    pub fn in_session(path: &Path) -> Result<Vec<Self>> {
        let run = Snapshot::read(path)?.whole()?;
        // What a breakpoint held waits for nothing once its app has gone. A person's mark stays.
        let is_over = run.driver().runs_by_itself() && !session::is_locked(path);
        let held = run.branch().held().filter(|(_, hold)| !is_over || matches!(hold, Hold::Marked(_)));
        let handoffs = held.filter_map(|(id, _)| {
            let (handoff, standing) = (run.handoffs.get(&id)?.clone(), run.branch().standing(id)?.clone());
            let allows = |action: &Action| {
                *action == Action::Approve && handoff.is_question() || engine::allows(&run, id, *action).is_ok()
            };
            let actions = [Action::Approve, Action::Override, Action::Abort].into_iter().filter(allows).collect();
            let (mark, seen) = (run.review_mark(&handoff).cloned(), Seen::of(&run, &handoff, &standing));
            Some((Held::Handoff { handoff, standing, mark, seen }, actions))
        });
        let tools = run.branch().held_tools().map(|(due, call)| {
            (Held::Tool { agent: due.slot.agent.clone(), call: call.clone() }, vec![Action::Approve, Action::Abort])
        });
        let waiting = handoffs.chain(tools).map(|(held, actions)| Self {
            session: path.to_owned(),
            pipeline: run.start.name.clone(),
            input: run.start.input.clone(),
            held,
            actions,
            branch: run.branch().id,
        });
        Ok(waiting.collect())
    }

    pub fn id(&self) -> Item {
        match &self.held {
            Held::Handoff { handoff, .. } => Item::Handoff(handoff.id),
            Held::Tool { call, .. } => Item::Tool(call.id),
        }
    }

    pub fn route(&self) -> String {
        match &self.held {
            Held::Handoff { handoff, .. } => handoff.route(),
            Held::Tool { agent, call } => format!("{agent} calls {}", call.tool.name),
        }
    }

    pub fn note(&self) -> Option<&str> {
        match &self.held {
            Held::Handoff { standing, .. } => standing.review_note(),
            Held::Tool { call, .. } => call.hold(),
        }
    }

    pub fn is_question(&self) -> bool {
        matches!(&self.held, Held::Handoff { handoff, .. } if handoff.is_question())
    }

    /// How many decisions it has had.
    pub fn decisions(&self) -> usize {
        match &self.held {
            Held::Handoff { standing, .. } => standing.decisions.len(),
            Held::Tool { call, .. } => call.tool.decisions.len(),
        }
    }

    /// Locks the session only for this, and decides only if it still is what the person saw. Approving a question takes
    /// `note` as its answer. `open` opens a run that follows a pipeline, and `amend` decides a tool call of one.
    pub fn decide<D: Drive>(
        &self,
        action: Action,
        note: Option<String>,
        open: impl FnOnce(&Path) -> Result<D>,
        amend: impl FnOnce(&mut D, CallId, Amendment, Option<String>) -> Result<()>,
    ) -> Result<()> {
        match &self.held {
            Held::Handoff { handoff, seen, .. } if action == Action::Approve && handoff.is_question() => {
                let mut driver = open(&self.session)?;
                seen.require_unchanged(driver.run(), handoff.id)?;
                driver.answer(handoff.id, &note.unwrap_or_default(), &operator())
            }
            Held::Handoff { handoff, seen, .. } => {
                let review = Review { seen: Some(seen.clone()), ..Review::new(handoff.id, action, note) };
                submit(&self.session, review, || open(&self.session)).map(drop)
            }
            Held::Tool { call, .. } => {
                let mut driver = open(&self.session)?;
                let branch = driver.run().branch();
                if branch.id != self.branch || branch.held_tools().all(|(_, now)| now != call) {
                    return Err(Error::new(format!("Nothing was decided, because {} has changed meanwhile", call.id)));
                }
                amend(&mut driver, call.id, if action.forwards() { Amendment::Approve } else { Amendment::Deny }, note)
            }
        }
    }
}
