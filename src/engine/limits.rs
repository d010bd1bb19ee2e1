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
        let (Budget { tokens, usd }, spent) = (self.budget(), &self.run.spent);
        let error = self.run.branch().due_for(slot).and_then(|due| self.run.last_try(due)?.error());
        let (agent, again) =
            (&slot.agent, error.map(|error| format!(" again, after: {}", error.cause)).unwrap_or_default());
        let stop = |cause: String, hint: &str| {
            Some(Stop {
                rule: Stop::BUDGET.into(),
                error: Error::new(format!("{cause}, so {agent} was not called{again}")).hint(hint),
            })
        };
        let used = spent.tokens().unwrap_or(0);
        if let Some(most) = tokens.filter(|&most| used >= most) {
            stop(format!("{used} tokens are used, of a budget of {most}"), "Resume with a higher --token-budget.")
        } else if let Some(most) = usd.filter(|&most| spent.known_cost >= most) {
            stop(format!("{} is spent, of a budget of {most}", spent.known_cost), "Resume with a higher --usd-budget.")
        } else if tokens.is_some() && spent.uncounted || usd.is_some() && spent.unpriced {
            let hint = "Resume with --token-budget or --usd-budget to go on without counting that call.";
            stop("a call came with no token count or price, and the budget cannot be kept".into(), hint)
        } else {
            None
        }
    }
}
