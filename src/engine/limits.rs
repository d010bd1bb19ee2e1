//! The limits that stop a run before its next call: steps, tokens and money.

use super::Engine;
use crate::base::Error;
use crate::pipeline::Budget;
use crate::session::{Slot, Stop};

impl Engine<'_> {
    /// What the operator has set, or else the pipeline.
    pub fn budget(&self) -> Budget {
        self.run.budget.or(self.pipeline.budget)
    }

    pub(super) fn limit_reached(&self, slot: &Slot, in_flight: usize) -> Option<Stop> {
        let send = self.run.send_to(slot);
        if let Some(stop) = send.and_then(|send| send.stop.clone()) {
            return Some(stop);
        }
        let (steps, Budget { tokens, usd }, spent) = (self.pipeline.steps, self.budget(), &self.run.spent);
        let error = self.run.branch().due_for(slot).and_then(|due| self.run.last_try(due)?.error());
        let (agent, again) =
            (&slot.agent, error.map(|error| format!(" again, after: {}", error.cause)).unwrap_or_default());
        let stop = |rule: &str, cause: String, hint: &str| {
            Some(Stop {
                rule: rule.to_owned(),
                error: Error::new(format!("{cause}, so {agent} was not called{again}")).hint(hint),
            })
        };
        let used = spent.tokens().unwrap_or(0);
        if (self.run.branch().turns as usize).saturating_add(in_flight) >= steps as usize
            && !send.is_some_and(|send| send.takeover)
        {
            let sender = self.sender_of(slot).filter(|sender| sender.visits.contains_key(agent));
            let hint = match sender.map(|sender| self.cycle(&sender.slot, agent).join(" → ")) {
                Some(cycle) => format!(
                    "The cycle is {cycle} → {agent}. Give it an exit or a `decider`, or raise `steps` under [limits]."
                ),
                None => "Raise `steps` under [limits], and resume with --reload.".into(),
            };
            stop("steps", format!("the limit of {steps} steps is reached"), &hint)
        } else if self.served(slot).is_some_and(|agent| !agent.calls_a_model()) {
            None
        } else if let Some(most) = tokens.filter(|&most| used >= most) {
            stop(
                Stop::BUDGET,
                format!("{used} tokens are used, of a budget of {most}"),
                "Resume with a higher --token-budget.",
            )
        } else if let Some(most) = usd.filter(|&most| spent.known_cost >= most) {
            stop(
                Stop::BUDGET,
                format!("{} is spent, of a budget of {most}", spent.known_cost),
                "Resume with a higher --usd-budget.",
            )
        } else if tokens.is_some() && spent.uncounted || usd.is_some() && spent.unpriced {
            let hint = "Resume with --token-budget or --usd-budget to go on without counting that call.";
            stop(Stop::BUDGET, "a call came with no token count or price, and the budget cannot be kept".into(), hint)
        } else {
            None
        }
    }
}
