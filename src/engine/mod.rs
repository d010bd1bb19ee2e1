//! Run in, pending requests out. No I/O, clock or randomness, so the workbench, the headless commands
//! and replay cannot behave differently.

mod amend;
mod authority;
mod breakpoint;
mod condition;
mod constraint;
mod context;
mod decide;
mod ending;
mod faults;
mod handoff;
mod judge_again;
mod judges;
mod limits;
mod loops;
mod own_steps;
mod printed;
mod probe;
mod prompt;
mod ready;
mod receipt;
mod reuse;
mod route;
mod scope;
mod tools;
mod turn;

pub use amend::{Amendment, Attribution, ToolLocation, amend, find_tool, rewind};
pub use breakpoint::{Breakpoint, Hit};
pub use condition::{Checked, Claim, Condition, OUTPUT};
pub use decide::{Choice, allows, decide, find, fork, replace};
pub use judges::BRIEF;
pub use probe::ProbeRequest;
pub use prompt::{Prompt, complaints, json_terms};
pub use receipt::receipt_offer;
pub use route::start;
pub use tools::{tool_call, tool_state};
pub use turn::Request;

use crate::handoff::Verdict;
use crate::pipeline::Pipeline;
use crate::pipeline::route::HUMAN;
use crate::session::{
    Action, CallEvent, CallOutcome, Decision, Event, Handoff, HandoffId, Origin, Purpose, Run, Slot, Standing, State,
    Stop,
};

#[derive(Clone, Copy)]
pub struct Engine<'a> {
    pub run: &'a Run,
    pub pipeline: &'a Pipeline,
}

impl Engine<'_> {
    /// The handoffs that wait for a decision which Baton may make.
    pub fn undecided(&self) -> impl Iterator<Item = HandoffId> {
        let branch = self.run.branch();
        let undecided =
            |id: &HandoffId| branch.standing(*id).is_some_and(|it| it.state == State::Open && it.hold.is_none());
        let is_judged = |(handoff, standing): (&Handoff, &Standing)| match standing.awaits_judges() {
            Some(asked) => asked.then.is_none() && handoff.pending().next().is_none(),
            None => handoff.verdict != Verdict::Pending,
        };
        let open = branch.open.iter().copied().filter(move |id| branch.aborted.is_none() && undecided(id));
        open.filter(move |&id| self.run.find(id).is_some_and(is_judged))
    }

    /// What the pipeline's rules do with an open handoff when no person is stepping.
    pub fn ruling(&self, id: HandoffId) -> Decision {
        let Some(handoff) = self.run.handoffs.get(&id) else { return Decision::ruled(Action::Hold, None) };
        let (rejected, onward) = (handoff.verdict == Verdict::Fail, &handoff.onward);
        // Asking the model again, or another agent, would throw away what a person typed.
        let agent =
            self.pipeline.agent(&handoff.slot.agent).ok().filter(|_| rejected && handoff.origin != Origin::Edit);
        match agent {
            _ if let Some(mismatch) = handoff.mismatch() => Decision::ruled(Action::Hold, Some(mismatch)),
            _ if handoff.verdict == Verdict::Pending => {
                Decision::ruled(Action::Hold, Some("a check has yet to be judged".into()))
            }
            Some(agent)
                if is_answer(handoff)
                    && handoff.slot.attempt <= agent.retries
                    && !self.was_given_too_little(agent, handoff) =>
            {
                Decision::ruled(Action::Retry, None)
            }
            Some(agent) if let Some(to) = agent.on_fail.clone().filter(|to| to != HUMAN) => {
                Decision { to: Some(to), ..Decision::ruled(Action::Reroute, None) }
            }
            _ if rejected || onward.review.is_some() => Decision::ruled(Action::Hold, onward.review.clone()),
            _ if onward.abort.is_some() => Decision::ruled(Action::Abort, onward.abort.clone()),
            _ => Decision::ruled(Action::Forward, None),
        }
    }

    /// The event that records that ruling.
    pub fn policy(&self, id: HandoffId) -> Event {
        self.run.new_decision(id, self.ruling(id))
    }

    /// What follows at once from how the branch stands, also while a person is stepping: a hold that the pipeline
    /// asks for, or the conclusion of the run.
    pub fn consequence(&self) -> Option<Event> {
        let is_asked_for =
            |id: &HandoffId| matches!(self.ruling(*id), Decision { action: Action::Hold, note: Some(_), .. });
        self.undecided().find(is_asked_for).map(|id| self.policy(id)).or_else(|| self.conclusion())
    }

    /// The event that logs a call to a model for `slot`, which may be a judge's.
    pub fn call(&self, slot: Slot, prompt: &Prompt, exchange: CallEvent) -> Event {
        let stale = !prompt.is_answered_by(&exchange.reply);
        let judged = self.judged(&slot, &exchange, stale);
        let purpose = if judged.is_some() { Purpose::Check } else { Purpose::Answer };
        let call = CallEvent { purpose, judged, stale, ..exchange };
        Event::Call(Box::new(self.run.new_call(slot, &prompt.messages, call)))
    }

    /// The event that records a stop, unless it is on record already.
    pub fn stop(&self, slot: Slot, stop: Stop) -> Option<Event> {
        let branch = self.run.branch();
        (branch.due_for(&slot)?.stop.as_ref() != Some(&stop)).then_some(Event::Stop { branch: branch.id, slot, stop })
    }
}

/// Whether a model answered, so that asking it again may help.
fn is_answer(handoff: &Handoff) -> bool {
    handoff.answer.as_ref().is_some_and(|call| call.outcome == CallOutcome::Done)
}
