//! The handoffs and tool calls that wait for a person, across sessions. Looking takes no lock.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Map, Value};

use super::{Runner, Snapshot};
use crate::base::{Error, Result};
use crate::engine::{self, Amendment, Choice};
use crate::inspect;
use crate::session::{self, Action, BranchId, Decision, Handoff, Hold, Item, PendingTool, Run, Standing};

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
        let is_over = run.start.proxied && !session::is_locked(path);
        let held = run.branch().held().filter(|(_, hold)| !is_over || matches!(hold, Hold::Marked(_)));
        let handoffs = held.filter_map(|(id, _)| {
            let (handoff, standing) = (run.handoffs.get(&id)?.clone(), run.branch().standing(id)?.clone());
            let allows = |action: &Action| {
                *action == Action::Approve && handoff.is_question() || engine::allows(&run, id, *action).is_ok()
            };
            let actions = [Action::Approve, Action::Override, Action::Abort].into_iter().filter(allows).collect();
            Some((Held::Handoff { mark: run.review_mark(&handoff).cloned(), handoff, standing }, actions))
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

    /// Locks the session only for this, and decides only if it still is what the person saw.
    /// Approving a question takes `note` as its answer.
    pub fn decide(&self, action: Action, note: Option<String>) -> Result<()> {
        let mut runner = Runner::open(&self.session)?;
        runner.pipeline()?;
        match (self.change_in(runner.run()), self.id()) {
            (Some(change), _) => Err(Error::new(format!("Nothing was decided, because {change}"))),
            (None, Item::Handoff(id)) if action == Action::Approve && self.is_question() => {
                runner.answer(id, &note.unwrap_or_default())
            }
            (None, Item::Handoff(handoff)) => runner.decide(Choice { handoff, action, note }),
            (None, Item::Tool(id)) => {
                runner.amend(id, vec![if action.forwards() { Amendment::Approve } else { Amendment::Deny }], note, None)
            }
        }
    }

    fn change_in(&self, run: &Run) -> Option<String> {
        let (id, moved) = (self.id(), || Some("the session has moved to another branch or run".into()));
        let (handoff, seen) = match &self.held {
            _ if run.branch().id != self.branch => return moved(),
            Held::Handoff { handoff, standing, .. } => (handoff, standing),
            Held::Tool { call, .. } => {
                return run
                    .branch()
                    .held_tools()
                    .all(|(_, now)| now != call)
                    .then(|| format!("{id} has changed meanwhile"));
            }
        };
        let is_same = |(now, _): &(&Handoff, _)| (&now.payload, &now.checks) == (&handoff.payload, &handoff.checks);
        let Some((_, standing)) = run.find(handoff.id).filter(is_same) else { return moved() };
        if standing.waiting().is_some() && standing.decisions == seen.decisions {
            return None;
        }
        let latest = standing.decisions.get(seen.decisions.len()..).and_then(<[Decision]>::last);
        Some(match latest.and_then(inspect::decision_words) {
            Some(words) => format!("{id} has changed meanwhile: {words}"),
            None => format!("{id} was {} meanwhile", standing.word().unwrap_or("changed")),
        })
    }
}
