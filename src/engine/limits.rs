//! The limits that stop a run before its next call: steps, tokens and money.

use super::Engine;
use crate::base::Error;
use crate::pipeline::Budget;
use crate::session::{CallOutcome, Due, Stop};

impl Engine<'_> {
    /// What the operator has set, or else the pipeline.
    pub fn budget(&self) -> Budget {
        self.run.budget.or(self.pipeline.budget)
    }

    pub(super) fn limit_reached(&self, due: &Due) -> Option<Stop> {
        let (steps, Budget { tokens, usd }, spent) = (self.pipeline.steps, self.budget(), &self.run.spent);
        let (agent, again) = match self.run.last_try(due).map(|call| &call.outcome) {
            Some(CallOutcome::Failed(error)) => (&due.slot.agent, format!(" again, after: {}", error.cause)),
            _ => (&due.slot.agent, String::new()),
        };
        let stop = |rule: &str, cause: String, hint: &str| {
            Some(Stop {
                rule: rule.to_owned(),
                error: Error::new(format!("{cause}, so {agent} was not called{again}")).hint(hint),
            })
        };
        let used = spent.tokens().unwrap_or(0);
        if self.run.branch().turns >= steps {
            let hint = "Look for agents that loop, or raise `steps` under [limits] for the next run.";
            stop("steps", format!("the limit of {steps} steps is reached"), hint)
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
