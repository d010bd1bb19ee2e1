//! Judging a held handoff by another version of the pipeline, with no call.

use super::Engine;
use super::decide::find;
use super::handoff::unfill;
use super::judges::assistant_payload;
use crate::base::Result;
use crate::handoff::{Check, Opinion, Outcome, Verdict};
use crate::session::{Action, Call, Decision, Event, Handoff, HandoffEvent, HandoffId, Origin, Slot};

impl Engine<'_> {
    /// The events that put the handoff, as this pipeline judges it, in its own place. There are none where that comes
    /// to the same. One that is still rejected stays held, and a review that its route asked for still stands.
    pub fn judge_again(&self, id: HandoffId) -> Result<Vec<Event>> {
        let (old, _) = find(self.run, id)?;
        let has_no_answer = old.answer.as_ref().is_some_and(|call| call.asks_for_tools()) && old.origin != Origin::Edit;
        let is_beyond_checks =
            old.is_question() || old.slot.prepares.is_some() || old.mismatch().is_some() || has_no_answer;
        if is_beyond_checks || self.pipeline.agent(&old.slot.agent).is_err() {
            return Ok(Vec::new());
        }
        let outcome = |it: &HandoffEvent| {
            (it.payload.clone(), it.checks.clone(), it.to.clone(), it.onward.clone(), it.memory.writes.clone())
        };
        if outcome(&self.judged_as(old, id)?) == outcome(old) {
            return Ok(Vec::new());
        }
        let new = self.judged_as(old, self.run.next_id())?;
        let hold = Decision::ruled(Action::Hold, new.onward.review.clone());
        let hold = (new.verdict == Verdict::Fail).then(|| self.run.new_decision(new.id, hold));
        Ok(std::iter::once(new.into()).chain(hold).collect())
    }

    fn judged_as(&self, old: &Handoff, id: HandoffId) -> Result<HandoffEvent> {
        let first = self.run.first_judged(old);
        let (agent, scope) = self.setting_as(&first.slot, first.id, id)?;
        let (judgement, review) = match (&old.answer, old.value()) {
            (_, Some(mut payload)) if old.origin == Origin::Edit => {
                unfill(agent, &mut payload);
                (agent.contract.judge_payload(payload, &scope), None)
            }
            (Some(call), _) => (self.read(agent, &first.slot, call, &scope), None),
            (None, _) => self.made(agent, &first.slot, &scope),
        };
        let mut new = self.handoff(first.id, agent, first.slot.clone(), old.origin, judgement, scope);
        new.onward.review = review.or(new.onward.review).or_else(|| old.onward.review.clone());
        new.memory.read.clone_from(&old.memory.read);
        new.calls = self.run.calls_of(&old.calls).filter(|call| call.judged.is_none()).map(|call| call.id).collect();
        for check in new.checks.iter_mut().filter(|check| check.judged && new.payload == old.payload) {
            new.calls.extend(self.answer_again(old, check).map(|call| call.id));
        }
        let (slot, verdict) = (Slot { replaces: Some(old.id), ..old.slot.clone() }, Verdict::of(&new.checks));
        let (by, first_edit) = (old.by.clone(), old.first_edit.clone());
        Ok(HandoffEvent { id, slot, verdict, is_rejudged: true, by, first_edit, ..new })
    }

    /// Gives a judged check the answer that it got before, if the question is still the same, and gives that call.
    fn answer_again(&self, old: &Handoff, check: &mut Check) -> Option<&Call> {
        let slot = self.judge_of(old, &check.name)?;
        let (prompt, judge) = (self.judge_prompt(&slot).ok()?, self.pipeline.agent(&slot.agent).ok()?);
        let mut calls = old.calls.iter().filter_map(|id| self.run.calls.get(id));
        let call = calls.rfind(|call| call.check() == Some(&check.name) && prompt.is_answered_by(&call.reply))?;
        let Opinion { yes, reason } = Opinion::read(&assistant_payload(judge, &call.reply.text).ok()?).ok()?;
        let rules = &self.pipeline.agent(&old.slot.agent).ok()?.contract.rules;
        let level = rules.iter().find(|rule| rule.name == check.name)?.level;
        (check.result, check.detail) = (if yes { Outcome::Pass } else { level }, Some(reason));
        Some(call)
    }
}
