//! The faults that a handoff of a pipeline has, or would pass on.

use super::Engine;
use crate::findings::{self, Finding, Level, Side};
use crate::handoff::Verdict;
use crate::session::{Handoff, Slot};

impl Engine<'_> {
    /// In the prompt of a receiver. That of a join is not known until its last arm has arrived.
    pub fn fault_ahead(&self, handoff: &Handoff) -> Option<Finding> {
        let in_the_prompt = |slot: Slot| {
            self.pipeline.agent(&slot.agent).ok().filter(|agent| agent.calls_a_model() && !agent.join)?;
            findings::fault_ahead(self.run, handoff.id, &slot.agent, &self.prompt(&slot).ok()?.messages)
        };
        // Arms with one receiver differ only in their items.
        let mut next = handoff.next_attempts();
        next.dedup_by(|one, other| one.agent == other.agent);
        next.into_iter().filter(|_| handoff.verdict != Verdict::Fail).find_map(in_the_prompt)
    }

    /// In its own calls, or ahead. The run has paused for its own prompt already, if that followed from one handoff.
    pub(super) fn fault_at(&self, handoff: &Handoff) -> Option<Finding> {
        let was_seen_ahead = handoff.slot.inputs.len() == 1 && handoff.calls.len() == 1;
        let mut own = findings::at(self.run, handoff.id).into_iter().filter(|it| it.level == Level::Fault);
        own.find(|it| it.side == Side::Reply || !was_seen_ahead).or_else(|| self.fault_ahead(handoff))
    }
}
