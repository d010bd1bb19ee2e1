//! What the templates and expressions of one attempt can see.

use serde_json::{Map, Value, json};

use super::Engine;
use crate::base::{Result, text};
use crate::expr::Scope;
use crate::handoff::Check;
use crate::pipeline::Agent;
use crate::session::{Handoff, HandoffId, Memory, Slot, Standing, TIMED_OUT};

/// What a report of a failure quotes of the reply.
const LONGEST_RAW: usize = 20_000;

impl Engine<'_> {
    /// The run's inputs, and the defaults of any that a later version of the pipeline has added.
    pub(super) fn input(&self) -> Value {
        let mut input = self.run.start.input.clone();
        for (name, default) in &self.pipeline.input {
            input.entry(name).or_insert_with(|| default.clone());
        }
        Value::Object(input)
    }

    /// The handoff that `slot` follows up. A re-run starts afresh, and follows up none.
    pub(super) fn retried(&self, slot: &Slot) -> Option<(&Handoff, &Standing)> {
        self.run.find(slot.replaces?).filter(|(_, standing)| !standing.is_run_again())
    }

    pub(super) fn served(&self, slot: &Slot) -> Option<&Agent> {
        self.pipeline.agent(slot.turn_of()).ok()
    }

    /// A payload, an item of one, a report of a failure, or at a join a list of those. `None` at the start.
    pub(super) fn received(&self, slot: &Slot) -> Option<Value> {
        let slot = self.run.arrival(slot);
        let mut handed = self.run.inputs_of(slot).map(|input| self.handed_over(input));
        match self.run.item_for(slot) {
            Some(item) => Some(item.clone()),
            None if self.served(slot).is_some_and(|agent| agent.join) => Some(handed.collect()),
            None => handed.next(),
        }
    }

    /// Nothing of a rerouted handoff goes on as a payload.
    pub(super) fn handed_over(&self, handoff: &Handoff) -> Value {
        if !self.run.is_rerouted(handoff) {
            return handoff.value().unwrap_or_default();
        }
        let failure = handoff.answer.as_ref().and_then(|call| call.error());
        let error = failure.map_or_else(|| text::join(handoff.failures(), "; "), |error| error.message.clone());
        let raw = handoff.answer.as_ref().map_or("", |call| &call.reply.text);
        let raw = if raw.len() > LONGEST_RAW { text::excerpt(raw, LONGEST_RAW) } else { raw.to_owned() };
        let checks =
            handoff.failures().map(|check| json!({"name": check.name, "result": check.result, "detail": check.detail}));
        let mut report =
            json!({"error": error, "raw": raw, "checks": Value::from_iter(checks), "from": handoff.slot.agent});
        report["timed_out"] = failure.is_some_and(|error| error.message.starts_with(TIMED_OUT)).into();
        // Only what the agent was sent itself, so that reports of reports do not nest.
        let was_a_report = self.run.inputs_of(self.run.arrival(&handoff.slot)).any(|input| self.run.is_rerouted(input));
        report["received"] = if was_a_report { Value::Null } else { self.received(&handoff.slot).unwrap_or_default() };
        report
    }

    pub(super) fn memory(&self, slot: &Slot) -> Memory<'_> {
        self.run.memory_before(slot, &self.pipeline.memory)
    }

    /// For a prompt. It has `errors` in a retry.
    pub(super) fn prompt_scope(&self, agent: &Agent, slot: &Slot) -> Scope {
        let errors = self.retried(slot).into_iter().flat_map(|(old, _)| old.failures()).map(Check::to_string);
        self.scope(Scope::default(), agent, slot, None, self.memory(slot)).with("errors", &errors.collect())
    }

    /// The agent, and its scope for judging the handoff `id`. That has no `errors`, so that a payload gets the same
    /// verdict however it came about.
    pub(super) fn setting(&self, slot: &Slot, id: HandoffId) -> Result<(&Agent, Scope)> {
        self.setting_as(slot, id, id)
    }

    /// The same, for a handoff that is to have the id `new`.
    pub(super) fn setting_as(&self, slot: &Slot, id: HandoffId, new: HandoffId) -> Result<(&Agent, Scope)> {
        let agent = self.pipeline.agent(&slot.agent)?;
        let made = self.run.handoffs.get(&id).filter(|made| made.slot == *slot);
        let memory =
            made.map_or_else(|| self.memory(slot), |made| self.run.memory_of(made, false, &self.pipeline.memory));
        let scope = self.scope(Scope::for_checks(), agent, slot, Some(new), memory);
        Ok((agent, scope.with("errors", &json!([])).with("tools", &self.tools_seen(slot, id))))
    }

    fn scope(&self, empty: Scope, agent: &Agent, slot: &Slot, id: Option<HandoffId>, memory: Memory<'_>) -> Scope {
        let counted = self.run.visits(slot);
        let visits: Map<String, Value> = (self.pipeline.agents.iter())
            .map(|agent| (agent.name.clone(), json!(counted.get(&agent.name).unwrap_or(&0))))
            .collect();
        let arrival = self.run.arrival(slot);
        let senders: Vec<&str> = self.run.inputs_of(arrival).map(|input| input.slot.agent.as_str()).collect();
        let parent = self.retried(slot).map(|(old, _)| old.id).or(arrival.inputs.first().copied());
        let mut handoff =
            json!({"from": agent.name, "parent_id": parent, "inputs": arrival.inputs, "senders": senders});
        id.into_iter().for_each(|id| handoff["id"] = json!(id));
        let receivers = self.pipeline.receivers_of(agent).into_iter();
        let receivers =
            receivers.map(|it| json!({"name": it.name, "description": it.description.as_deref().unwrap_or_default()}));
        empty
            .at(self.run.time_of(slot))
            .with("received", &self.received(slot).unwrap_or_default())
            .with("input", &self.input())
            .with("step", &self.run.step(slot).into())
            .with("visits", &visits.into())
            .with("handoff", &handoff)
            .with("receivers", &receivers.collect())
            .with_memory(&memory.values(&agent.reads), &agent.reads, &agent.name)
    }
}
