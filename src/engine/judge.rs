//! Turns a reply or an edit into a handoff, with its verdict and its receivers.

use serde_json::Value;

use super::Engine;
use crate::base::{Error, Result, text};
use crate::expr::Scope;
use crate::handoff::{Check, Judgement, Verdict};
use crate::pipeline::Agent;
use crate::session::{Event, Handoff, HandoffEvent, HandoffId, Origin, Slot};

impl Engine<'_> {
    /// The handoff that the last reply logged for `slot` amounts to.
    pub fn judge_reply(&self, slot: &Slot) -> Result<HandoffEvent> {
        let (agent, scope) = self.setting(slot)?;
        let calls = self.run.branch().due_for(slot).map(|due| due.calls.clone()).unwrap_or_default();
        let answer = self
            .run
            .calls_of(&calls)
            .next_back()
            .ok_or_else(|| Error::new(format!("{} has not replied", agent.name)))?;
        let origin = if slot.replaces.is_some() { Origin::Retry } else { Origin::Call };
        let handoff = self.handoff(agent, slot.clone(), origin, agent.contract.judge_reply(&answer.reply.text, &scope));
        Ok(HandoffEvent { calls, is_rerun: slot.replaces.is_some() && self.retried(slot).is_none(), ..handoff })
    }

    /// The handoff that would replace `old`. An edit is judged in full, and its route worked out again.
    pub fn judge_edit(&self, old: &Handoff, payload: Value, by: &str) -> Result<HandoffEvent> {
        self.judge_typed(Slot { replaces: Some(old.id), ..old.slot.clone() }, payload, by)
    }

    /// The first handoff of a run in which a person plays the agent that sends to `receiver`.
    pub fn judge_supplied(&self, receiver: &str, payload: Value, by: &str) -> Result<HandoffEvent> {
        self.pipeline.agent(receiver)?;
        let sender = self.pipeline.sender_to(receiver).ok_or_else(|| {
            let receivers = self.pipeline.agents.iter().filter_map(|agent| agent.next.as_deref());
            Error::new(format!("no agent sends to {receiver}, so there is no payload to give it"))
                .hint(format!("--from names the receiver. {}", text::suggest("", receivers)))
        })?;
        let slot = Slot { agent: sender.name.clone(), inputs: Vec::new(), position: 0, attempt: 0, replaces: None };
        self.judge_typed(slot, payload, by)
    }

    /// A handoff whose payload a person wrote.
    pub fn judge_typed(&self, slot: Slot, payload: Value, by: &str) -> Result<HandoffEvent> {
        let (agent, scope) = self.setting(&slot)?;
        let handoff = self.handoff(agent, slot, Origin::Edit, agent.contract.judge_payload(payload, &scope));
        Ok(HandoffEvent { by: Some(by.to_owned()), ..handoff })
    }

    /// The events that log an edit of `id`, on a new branch if that handoff is no longer open.
    pub fn edit(&self, id: HandoffId, payload: Value, by: &str) -> Result<Vec<Event>> {
        let (old, _) = super::decide::find(self.run, id)?;
        let (branch, mut events) = super::decide::branch_to_change(self.run, id);
        events.push(Event::Handoff(HandoffEvent { branch, ..self.judge_edit(old, payload, by)? }));
        Ok(events)
    }

    /// What this pipeline's checklist says of a reply, whichever version judged it at the time.
    pub fn check_again(&self, handoff: &Handoff) -> Option<Vec<Check>> {
        let (agent, scope) = self.setting(&handoff.slot).ok()?;
        Some(agent.contract.judge_reply(&handoff.answer.as_ref()?.reply.text, &scope).checks)
    }

    /// Checks see no `errors`, so that a payload gets the same verdict however it came about.
    pub(super) fn setting(&self, slot: &Slot) -> Result<(&Agent, Scope)> {
        let agent = self.pipeline.agent(&slot.agent)?;
        Ok((agent, self.scope(Scope::for_checks(), agent, slot, None)))
    }

    fn handoff(&self, agent: &Agent, slot: Slot, origin: Origin, judgement: Judgement) -> HandoffEvent {
        let Judgement { payload, span, repairs, checks } = judgement;
        HandoffEvent {
            id: HandoffId::after(self.run.handoffs.keys().next_back()),
            branch: self.run.branch().id,
            pipeline: Some(self.run.branch().setup.version),
            step: self.run.step(&slot),
            slot,
            origin,
            is_rerun: false,
            by: None,
            calls: Vec::new(),
            payload: payload.map(|payload| payload.to_string()),
            span,
            repairs,
            verdict: Verdict::of(&checks),
            checks,
            to: agent.next.iter().cloned().collect(),
        }
    }
}
