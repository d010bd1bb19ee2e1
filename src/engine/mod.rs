//! Run in, pending requests out. No I/O, clock or randomness, so the workbench, the headless commands
//! and replay cannot behave differently.

mod breakpoint;
mod condition;
mod decide;
mod judge;
mod limits;
mod prompt;

pub use breakpoint::{Breakpoint, Hit};
pub use condition::Condition;
pub use decide::{Choice, allows, decide, fork};
pub use prompt::Prompt;

use crate::handoff::Verdict;
use crate::pipeline::Pipeline;
use crate::session::{
    Action, CallEvent, CallId, CallOutcome, Decision, Due, Event, HandoffId, Origin, Purpose, Reply, Run, SentRequest,
    Slot, State, Stop,
};

/// Something that must happen for the run to go on. A pause is a request that has not been carried out.
pub enum Request {
    Call(Slot, Prompt),
    /// A reply is logged, and no handoff has been made of it yet.
    Judge(Slot),
    Stop(Slot, Stop),
    Decide(HandoffId),
}

/// How a call went.
pub struct Exchange {
    pub reply: Reply,
    pub outcome: CallOutcome,
    pub latency_ms: Option<u64>,
    pub request: Option<SentRequest>,
    pub notes: Vec<String>,
}

impl Exchange {
    pub fn recorded(reply: Reply) -> Self {
        Self { reply, outcome: CallOutcome::Done, latency_ms: None, request: None, notes: Vec::new() }
    }
}

#[derive(Clone, Copy)]
pub struct Engine<'a> {
    pub run: &'a Run,
    pub pipeline: &'a Pipeline,
}

impl Engine<'_> {
    /// Empty where the branch has ended or waits for a person.
    pub fn pending(&self) -> Vec<Request> {
        let branch = self.run.branch();
        if branch.aborted.is_some() {
            return Vec::new();
        }
        let undecided =
            |id: &HandoffId| branch.standing(*id).is_some_and(|it| it.state == State::Open && it.hold.is_none());
        let decisions = branch.open.iter().copied().filter(undecided).map(Request::Decide);
        branch.due.iter().map(|due| self.request_for(due)).chain(decisions).collect()
    }

    fn request_for(&self, due: &Due) -> Request {
        let slot = due.slot.clone();
        if self.run.last_try(due).is_some_and(|call| call.outcome == CallOutcome::Done) {
            Request::Judge(slot)
        } else if let Some(stop) = self.limit_reached(due) {
            Request::Stop(slot, stop)
        } else {
            match self.prompt(&slot) {
                Ok(prompt) => Request::Call(slot, prompt),
                Err(error) => Request::Stop(slot, Stop { rule: "template".into(), error }),
            }
        }
    }

    /// What the pipeline's rules do with an open handoff when no person is stepping.
    pub fn ruling(&self, id: HandoffId) -> Action {
        match self.run.handoffs.get(&id) {
            Some(handoff) if handoff.verdict != Verdict::Fail => Action::Forward,
            // Asking the model again would throw away what a person typed.
            Some(handoff) if handoff.origin != Origin::Edit && self.has_retries(&handoff.slot) => Action::Retry,
            _ => Action::Hold,
        }
    }

    /// The event that records that ruling.
    pub fn policy(&self, id: HandoffId) -> Event {
        let decision = Decision { action: self.ruling(id), by: None, at: None, note: None, excuses: Vec::new() };
        Event::Decision { branch: self.run.branch().id, handoff: id, decision }
    }

    fn has_retries(&self, slot: &Slot) -> bool {
        self.pipeline.agent(&slot.agent).is_ok_and(|agent| slot.attempt <= agent.retries)
    }

    /// The event that logs a call for `slot`.
    pub fn call(&self, slot: Slot, prompt: &Prompt, exchange: Exchange) -> Event {
        let Exchange { reply, outcome, latency_ms, request, notes } = exchange;
        Event::Call(Box::new(CallEvent {
            id: CallId::after(self.run.calls.keys().next_back()),
            branch: self.run.branch().id,
            purpose: Purpose::Answer,
            prompt: self.run.compact(&slot.agent, &prompt.messages),
            slot,
            request,
            notes,
            stale: reply.answers != prompt.fingerprint,
            reply,
            latency_ms,
            outcome,
        }))
    }

    /// The event that records a stop, unless it is on record already.
    pub fn stop(&self, slot: Slot, stop: Stop) -> Option<Event> {
        let branch = self.run.branch();
        (branch.due_for(&slot)?.stop.as_ref() != Some(&stop)).then_some(Event::Stop { branch: branch.id, slot, stop })
    }
}
