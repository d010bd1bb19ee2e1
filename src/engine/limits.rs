//! The limits that stop a run before its next call: steps, tokens, money, and a payload that is not what was forwarded.

use super::Engine;
use crate::base::Error;
use crate::pipeline::Budget;
use crate::session::{Handoff, Slot, Stop};

impl Engine<'_> {
    /// What the operator has set, or else the pipeline.
    pub fn budget(&self) -> Budget {
        self.run.budget.or(self.pipeline.budget)
    }

    /// The attempts that are awaited count already, so that a fan-out which cannot fit is stopped before it is paid
    /// for.
    fn out_of_steps(&self, slot: &Slot) -> Option<Stop> {
        let (branch, steps, agent) = (self.run.branch(), self.pipeline.steps as usize, &slot.agent);
        let others =
            branch.due.iter().filter(|due| !slot.stands_for(&due.slot) && !self.waits_at_a_join(&due.slot)).count();
        let needed = (branch.turns as usize).saturating_add(others + 1);
        if needed <= steps || needed <= steps.saturating_mul(2) && self.has_a_decider(slot) {
            return None;
        }
        let cause = match others {
            0 => format!("the limit of {steps} steps is reached, so {agent} was not called"),
            _ => {
                format!("{} awaited turns would pass the limit of {steps} steps, so {agent} was not called", others + 1)
            }
        };
        let hint = match self.cycle_to(slot) {
            Some(cycle) => format!(
                "The cycle is {} → {agent}. Give it an exit or a `decider`, or raise `steps` under [limits].",
                cycle.join(" → ")
            ),
            None => "Raise `steps` under [limits], and resume with --reload.".into(),
        };
        Some(Stop { rule: Stop::STEPS.into(), error: Error::new(cause).hint(hint) })
    }

    pub(super) fn limit_reached(&self, slot: &Slot) -> Option<Stop> {
        let cut = self.run.send_to(slot).and_then(|send| send.stop.clone());
        let is_paid = self.served(slot).is_none_or(|agent| agent.calls_a_model());
        cut.or_else(|| self.damaged(slot))
            .or_else(|| self.out_of_steps(slot))
            .or_else(|| self.over_budget(slot).filter(|_| is_paid))
    }

    /// A payload that was changed in the file after it was forwarded.
    fn damaged(&self, slot: &Slot) -> Option<Stop> {
        let cause =
            format!("{}, so {} was not called", self.run.inputs_of(slot).find_map(Handoff::mismatch)?, slot.agent);
        Some(Stop {
            rule: Stop::CHECKSUM.into(),
            error: Error::new(cause).hint("Restore the file, or edit that handoff."),
        })
    }

    pub fn over_budget(&self, slot: &Slot) -> Option<Stop> {
        let overrun = self.run.spent.overrun(self.budget())?;
        let error = self.run.branch().due_for(slot).and_then(|due| self.run.last_try(due)?.error());
        let again = error.map(|error| format!(" again, after: {}", error.message)).unwrap_or_default();
        let error = overrun.suffixed(&format!(", so {} was not called{again}", slot.agent));
        Some(Stop { rule: Stop::BUDGET.into(), error })
    }
}
