//! What an exchange does to follow a recording: it keeps its place in the order, and repeats what a person did.

use std::time::{Duration, Instant};

use serde_json::json;

use super::exchange::Exchange;
use super::hub::State;
use super::replay::{Predecessor, Work};
use super::waiters::PULSE;
use crate::base::Result;
use crate::base::field_edit::Overlap;
use crate::engine;
use crate::ops::Drive;
use crate::session::{Action, Decision, HandoffEvent, HandoffId, OPERATOR};

/// For a call that the app made beside this one when it was recorded.
const PATIENCE: Duration = Duration::from_secs(5);
/// Between two replies, for the app to take in the first.
const GAP: Duration = Duration::from_millis(50);

impl Exchange {
    /// Waits until the reply that finished just before this one has gone to the app.
    pub(super) async fn wait_for_its_turn(&self) {
        let (mut changed, deadline) = (self.hub.decided.subscribe(), Instant::now() + PATIENCE);
        loop {
            let earlier = self.hub.state().recording.as_ref().and_then(|it| it.predecessor(self.plan.entry?));
            match earlier {
                None => return,
                Some(Predecessor::Finished(at)) => return tokio::time::sleep_until((at + GAP).into()).await,
                Some(Predecessor::NotAsked) if Instant::now() > deadline => {
                    self.hub.state().recording.iter_mut().for_each(|recording| recording.keeps_order = false);
                }
                Some(_) => drop(tokio::time::timeout(PULSE, changed.changed()).await),
            }
        }
    }
}

impl State {
    /// Does to a handoff that is open what was done to the recorded one, and lets it through. `is_same` is whether its
    /// payload is the one that the person saw. If not, only an edit is made again.
    pub(super) fn repeat(&mut self, mut id: HandoffId, work: &Work, is_same: bool) -> Result<()> {
        let mut holds = is_same;
        if let Some((changes, recorded)) = &work.edit {
            let run = self.session.run();
            let (fresh, _) = engine::find(run, id)?;
            let overlap = if fresh.slot.prepares.is_some() { Overlap::Merge } else { Overlap::Replace };
            let made = changes.apply(fresh.value().unwrap_or_else(|| json!({})), overlap);
            let note = match &made {
                Ok(_) => changes.applied_again(&work.name),
                Err(field) => format!("{} no longer fits the new payload, at `{field}`", work.name),
            };
            self.recording.iter_mut().filter(|_| !is_same).for_each(|recording| recording.notes.push(note.clone()));
            if let Some(payload) = made.ok().or_else(|| is_same.then(|| recorded.clone())) {
                let by = work.decisions.iter().find_map(|it| it.by.as_deref()).unwrap_or(OPERATOR);
                let first_edit = (work.was_moved || !is_same).then(|| changes.to_json().into());
                let edit = HandoffEvent { first_edit, ..self.session.rules()?.judge_edit(run, fresh, payload, by)? };
                (id, holds) = (edit.id, true);
                self.session.writer.commit(vec![edit.into()])?;
            }
        }
        let mut decisions = Vec::from_iter(work.decisions.iter().filter(|_| holds).cloned());
        if !decisions.last().is_some_and(|last| last.action.forwards()) {
            decisions.push(Decision::ruled(Action::Forward, None));
        }
        let events = decisions.into_iter().map(|decision| self.session.run().new_decision(id, decision)).collect();
        self.session.writer.commit(events)
    }
}
