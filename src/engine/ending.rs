//! What is left to do once every arm has ended: settle their writes, and work out the output.

use serde_json::Value;

use super::Engine;
use crate::base::Error;
use crate::expr::Scope;
use crate::pipeline::HelperStep;
use crate::pipeline::route::END;
use crate::session::{Event, Exact, HandoffId, Output, Slot, Status};

impl Engine<'_> {
    /// Arms that were never joined meet here.
    pub fn final_merge(&self) -> Option<Slot> {
        let (branch, helper) = (self.run.branch(), self.pipeline.helper(END, HelperStep::Merge)?);
        let ends: Vec<HandoffId> = self.run.endings().iter().map(|handoff| handoff.id).collect();
        let unmerged = ends.len() > 1 && ends.len() == branch.ends.len() && self.run.status() == Status::Finished;
        let slot = Slot { prepares: Some(END.into()), ..Slot::first_attempt(&helper.name, ends, 0) };
        (unmerged && !self.memory(&slot).conflicts().is_empty()).then_some(slot)
    }

    /// The next event that a run needs after its last arm has ended.
    pub(super) fn conclusion(&self) -> Option<Event> {
        let branch = self.run.branch();
        if !branch.open.is_empty() || !branch.due.is_empty() {
            return None;
        } else if let Some(slot) = self.final_merge() {
            return self.judge(&slot, self.run.next_id()).ok().map(Event::from);
        }
        let is_due = |_: &_| branch.output.is_none() && self.run.status() == Status::Finished;
        let expression = self.pipeline.output.as_ref().filter(is_due)?;
        let (ends, keys): (Vec<Value>, _) =
            (self.run.endings().iter().filter_map(|end| end.value()).collect(), self.pipeline.memory_keys());
        let scope = (Scope::default()
            .at(self.run.endings().last().and_then(|end| self.run.time_of(&end.slot)))
            .with("input", &self.input())
            .with("payload", ends.last()?)
            .with("ends", &ends.clone().into()))
        .with_memory(&self.run.memory_now(&self.pipeline.memory).values(&keys), &keys, "output");
        let output = match expression.value(&scope) {
            Ok(value) => Output::Value(Exact(value)),
            Err(why) => Output::Error(
                Error::new(format!("the output cannot be worked out: {why}"))
                    .hint("Correct `output`, and fork the last handoff with --reload."),
            ),
        };
        Some(Event::Output { branch: branch.id, output })
    }
}
