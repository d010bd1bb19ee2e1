//! Turns a reply or an edit into a handoff, with its verdict, its writes and its receivers.

use serde_json::Value;

use super::Engine;
use super::route::{RouteInput, Routing};
use crate::base::{Error, Result, text};
use crate::expr::Scope;
use crate::handoff::{Check, Judgement, Outcome, Verdict};
use crate::pipeline::route::END;
use crate::pipeline::{Agent, HelperStep, Kind, MemoryWrite};
use crate::session::{Exact, Handoff, HandoffEvent, HandoffId, MemoryUse, Onward, Origin, Slot, Write};

/// The most reasons that a route's check lists.
const MOST_REASONS: usize = 6;

/// Takes out the fields that are Baton's to fill in, whatever a model or a person put there.
pub(super) fn unfill(agent: &Agent, payload: &mut Value) {
    if let Some(fields) = payload.as_object_mut() {
        agent.fill.iter().for_each(|(field, _)| _ = fields.shift_remove(field));
    }
}

fn outcome(name: &str, result: Result<Option<String>, String>) -> Check {
    result.map_or_else(|why| Check::fail(name, why), |detail| Check::plain(name, Outcome::Pass, detail))
}

impl Engine<'_> {
    /// The handoff `id` that an awaited attempt amounts to: of its last call, or of what needs no call.
    pub fn judge(&self, slot: &Slot, id: HandoffId) -> Result<HandoffEvent> {
        let (agent, scope) = self.setting(slot, id)?;
        let calls = self.run.calls_for(slot).to_vec();
        let (judgement, review) = match self.run.calls_of(&calls).next_back() {
            Some(call) => (self.read(agent, slot, call, &scope), None),
            None if agent.makes_calls() => return Err(Error::new(format!("{} has not replied", agent.name))),
            None => self.made(agent, slot, &scope),
        };
        let origin = if slot.replaces.is_some() { Origin::Retry } else { Origin::Call };
        let mut handoff = self.handoff(id, agent, slot.clone(), origin, judgement, scope);
        handoff.onward.review = review.or(handoff.onward.review);
        Ok(HandoffEvent { calls, is_rerun: slot.replaces.is_some() && self.retried(slot).is_none(), ..handoff })
    }

    /// The handoff that would replace `old`. An edit is judged in full, and its route worked out again.
    pub fn judge_edit(&self, old: &Handoff, payload: Value, by: &str) -> Result<HandoffEvent> {
        self.judge_typed(Slot { replaces: Some(old.id), ..old.slot.clone() }, self.run.next_id(), payload, by)
    }

    /// The first handoff of a run in which a person plays the agent that sends to `receiver`.
    pub fn judge_supplied(&self, receiver: &str, payload: Value, by: &str) -> Result<HandoffEvent> {
        let sender = self.pipeline.played_sender(receiver)?;
        let receiver = sender.next.plain().is_none().then(|| receiver.to_owned());
        self.judge_typed(
            Slot { agent: sender.name.clone(), receiver, ..Slot::default() },
            self.run.next_id(),
            payload,
            by,
        )
    }

    /// A handoff whose payload a person wrote.
    pub fn judge_typed(&self, slot: Slot, id: HandoffId, mut payload: Value, by: &str) -> Result<HandoffEvent> {
        let (agent, scope) = self.setting(&slot, id)?;
        unfill(agent, &mut payload);
        let handoff = self.handoff(id, agent, slot, Origin::Edit, agent.contract.judge_payload(payload, &scope), scope);
        Ok(HandoffEvent { by: Some(by.to_owned()), ..handoff })
    }

    /// What this pipeline's checklist says of a handoff, whichever version judged it at the time.
    pub fn check_again(&self, handoff: &Handoff) -> Option<Vec<Check>> {
        let (agent, scope) = self.setting(&handoff.slot, handoff.id).ok()?;
        let judgement = agent.contract.judge_reply(&handoff.answer.as_ref()?.reply.text, &scope);
        let checks = self.handoff(handoff.id, agent, handoff.slot.clone(), handoff.origin, judgement, scope).checks;
        // No judge is asked here, so a judged check has the answer that it got then, or is left out.
        let answered = |check: Check| match check.judged {
            true => handoff.checks.iter().find(|it| it.judged && it.name == check.name && !it.is_pending()).cloned(),
            false => Some(check),
        };
        Some(checks.into_iter().filter_map(answered).collect())
    }

    pub(super) fn handoff(
        &self,
        id: HandoffId,
        agent: &Agent,
        slot: Slot,
        origin: Origin,
        judgement: Judgement,
        scope: Scope,
    ) -> HandoffEvent {
        let Judgement { mut payload, span, repairs, mut checks } = judgement;
        let repairs = repairs.into_iter().map(String::from).collect();
        checks.extend(self.receipt_check(agent, &slot, id, origin == Origin::Edit));
        checks.extend(self.authority_check(agent, &slot, id));
        let (mut writes, mut routing) =
            (Vec::new(), self.fixed_route(agent, &slot).map(|name| Routing::to(name, None)));
        if let Some(payload) = &mut payload {
            checks.extend(fill(agent, payload, &scope));
            let scope = scope.with("payload", payload);
            match self.writes(agent, &slot, payload, &scope) {
                Ok(made) if made.is_empty() => {}
                Ok(made) => {
                    let verb = |write: &Write| if write.append { "appends to" } else { "writes" };
                    let verbs = made.iter().map(|write| format!("{} {}", verb(write), write.key));
                    checks.push(outcome(Check::MEMORY, Ok(Some(text::join(verbs, ", ")))));
                    writes = made;
                }
                Err(why) => checks.push(Check::fail(Check::MEMORY, why)),
            }
            routing = self.route(agent, &slot, payload, &scope, routing, &mut checks);
            if let Some(routing) = routing.as_mut().filter(|_| slot.prepares.is_none()) {
                checks.extend(self.cut_loops(agent, &slot, payload, origin == Origin::Edit, routing));
                checks.extend(self.acceptance(routing, payload, &scope));
            }
        }
        let unknown = || (Vec::new(), Onward { unknown: true, ..Onward::default() });
        let (to, onward) = routing.map_or_else(unknown, |routing| routing.finish(self.pipeline));
        let memory = MemoryUse { read: self.run.reads_for(&slot).cloned().unwrap_or_default(), writes };
        let (pipeline, handoff) =
            (Some(self.run.branch().setup.version), self.run.new_handoff(id, slot, payload.as_ref(), checks));
        HandoffEvent { pipeline, origin, memory, span, repairs, to, onward, ..handoff }
    }

    fn writes(&self, agent: &Agent, slot: &Slot, payload: &Value, scope: &Scope) -> Result<Vec<Write>, String> {
        if agent.kind == Kind::Helper(HelperStep::Merge) {
            return self.settled(slot, payload);
        }
        let mut writes = Vec::new();
        for MemoryWrite { key, append, value, when } in &agent.writes {
            let cannot = |why: String| format!("{key} cannot be written: {why}");
            if when.as_ref().map_or(Ok(true), |when| when.is_true(scope)).map_err(cannot)? {
                writes.push(Write {
                    key: key.clone(),
                    append: *append,
                    value: Exact(value.value(scope).map_err(cannot)?),
                });
            }
        }
        Ok(writes)
    }

    /// The receiver, where no payload can change it.
    fn fixed_route<'a>(&'a self, agent: &'a Agent, slot: &'a Slot) -> Option<&'a str> {
        match agent.kind {
            Kind::Person => self.answer_goes_to(slot),
            _ => slot.receiver.as_deref().or(agent.next.plain()),
        }
    }

    /// Adds the check that says why, unless there was nothing to decide. `None` where the payload has no route.
    fn route(
        &self,
        agent: &Agent,
        slot: &Slot,
        payload: &Value,
        scope: &Scope,
        fixed: Option<Routing>,
        checks: &mut Vec<Check>,
    ) -> Option<Routing> {
        let done = match self.pipeline.done.as_ref().filter(|_| slot.prepares.is_none()) {
            None => Ok(None),
            Some(done) => match self.is_met(done, agent, scope) {
                Ok(is_met) => Ok(is_met.then_some(done)),
                Err(why) => Err(format!("{}: {why}", done.explained("cannot be worked out", scope))),
            },
        };
        let sender = self.sender_of(slot).map(|sender| sender.slot.agent.as_str());
        let own = || Routing::of(&agent.next, &RouteInput { scope: scope.clone(), sender, payload, item: None });
        let routing = match (done, fixed) {
            (Err(why), _) => Err(why),
            (Ok(Some(done)), _) => {
                let what = if self.run.place(slot).is_empty() { "the run" } else { "this arm" };
                let mut routing =
                    Routing::to(END, Some(format!("{what} is done: {}", done.explained("is true", scope))));
                routing.reviews = own().map(|own| own.reviews).unwrap_or_default();
                Ok(routing)
            }
            (Ok(None), Some(fixed)) => return Some(fixed),
            (Ok(None), None) => own(),
        };
        let explained = routing.as_ref().map_err(String::clone).map(|routing| {
            let mut reasons: Vec<&str> = routing.reasons.iter().map(String::as_str).take(MOST_REASONS).collect();
            reasons.extend((routing.reasons.len() > MOST_REASONS).then_some("…"));
            reasons.extend(routing.abort.as_deref());
            Some(reasons.join("; ")).filter(|reasons| !reasons.is_empty())
        });
        let fields = agent.next.parts().into_iter().filter(|_| routing.is_err()).flat_map(|part| part.fields());
        checks.push(Check { fields: fields.collect(), ..outcome(Check::ROUTE, explained) });
        routing.ok()
    }

    /// Holds what each receiver is sent to the contract that it `accepts`.
    fn acceptance(&self, routing: &Routing, payload: &Value, scope: &Scope) -> Option<Check> {
        let mut objections = Vec::new();
        let mut names: Vec<&str> = Vec::new();
        for (position, (name, delivery)) in routing.receivers.iter().enumerate() {
            let Some(contract) = self.pipeline.agent(name).ok().and_then(|receiver| receiver.accepts.as_ref()) else {
                continue;
            };
            names.extend((!names.contains(&name.as_str())).then_some(name.as_str()));
            let (sent, what) = match &delivery.item {
                Some(item) => (&item.0, format!("item {}", position + 1)),
                None => (payload, "it".into()),
            };
            for check in contract.judge_payload(sent.clone(), scope).checks.into_iter().filter(Check::objects) {
                let fields = if delivery.item.is_some() { Vec::new() } else { check.fields.clone() };
                objections.push(Check {
                    fields,
                    detail: Some(format!("{name} needs {what} to meet {}: {check}", contract.name)),
                    ..check
                });
            }
        }
        let details: Vec<String> =
            objections.iter().filter_map(|check| check.detail.clone()).take(MOST_REASONS).collect();
        let detail = if details.is_empty() { format!("by {}", names.join(", ")) } else { details.join("; ") };
        let check = Check::plain(Check::ACCEPTED, Verdict::of(&objections).outcome(), Some(detail));
        (!names.is_empty())
            .then(|| Check { fields: objections.into_iter().flat_map(|check| check.fields).collect(), ..check })
    }
}

/// Adds Baton's own fields, in front of the model's.
fn fill(agent: &Agent, payload: &mut Value, scope: &Scope) -> Option<Check> {
    let names = || agent.fill.iter().map(|(name, _)| name.clone());
    let mut fill = || {
        let scope = scope.clone().with("payload", payload);
        let values: Vec<Value> = agent.fill.iter().map(|(_, it)| it.value(&scope)).collect::<Result<_, _>>()?;
        unfill(agent, payload);
        let fields = payload.as_object_mut().ok_or("only an object has fields to fill in")?;
        *fields = names().zip(values).chain(std::mem::take(fields)).collect();
        Ok(Some(format!("by Baton: {}", text::join(names(), ", "))))
    };
    (!agent.fill.is_empty()).then(|| outcome(Check::FILLED, fill()))
}
