//! The handoffs that no model makes: of an expression, a question, a merge and a cut.

use serde_json::{Map, Value, json};

use super::{Engine, context};
use crate::base::{json, text};
use crate::expr::{Scope, count_tokens};
use crate::handoff::{Check, Judgement};
use crate::pipeline::{Agent, HelperStep, Kind};
use crate::session::{Exact, Slot, Write};

impl Engine<'_> {
    /// With why a person must look at it, if one must.
    pub(super) fn made(&self, agent: &Agent, slot: &Slot, scope: &Scope) -> (Judgement, Option<String>) {
        let contract = &agent.contract;
        let with = |payload: Value, check: Check| {
            let mut judgement = contract.judge_payload(payload, scope);
            judgement.checks.push(check);
            judgement
        };
        match &agent.kind {
            Kind::Emit(emit) => match emit.value(scope) {
                Ok(payload) => (contract.judge_payload(payload, scope), None),
                Err(why) => (contract.unreadable(why), None),
            },
            Kind::Helper(HelperStep::Merge) => {
                let memory = self.memory(slot);
                let conflicts = memory.conflicts();
                let last: Map<String, Value> = conflicts
                    .iter()
                    .filter_map(|(key, writes)| Some(((*key).clone(), writes.last()?.1.clone())))
                    .collect();
                let written = |(id, value): &(_, &Value)| {
                    let agent = self.run.handoffs.get(id).map_or("", |handoff| &handoff.slot.agent);
                    format!("{} by {agent} in {id}", text::excerpt(&value.to_string(), 200))
                };
                let detail = |(key, writes): &(_, Vec<_>)| {
                    format!("{key} is {}", text::join(writes.iter().map(written), ", and "))
                };
                let check = Check::fail("writes agree", text::join(conflicts.iter().map(detail), "; "));
                let fields = last.keys().map(|key| json::child("", key)).collect();
                let note = "Parallel arms wrote different values. Edit in the ones to keep, or override to keep the \
                 last in route order";
                (with(last.into(), Check { fields, ..check }), Some(note.into()))
            }
            Kind::Helper(_) => {
                let whole = self.context(slot);
                let most = self.served(slot).and_then(|agent| agent.context.budget).unwrap_or(usize::MAX);
                let detail = format!("an estimated {} tokens were cut to the budget of {most}", count_tokens(&whole));
                (with(json!({"text": context::truncated(&whole, most)}), Check::warn("nothing left out", detail)), None)
            }
            Kind::Person | Kind::Model | Kind::Tool(_) | Kind::Judge(_) => {
                let question = self.run.question_for(slot).map(|question| question.text.clone());
                (contract.unreadable("a person has yet to answer".into()), question)
            }
        }
    }

    /// A merge writes its payload, and must settle every key that is in doubt.
    pub(super) fn settled(&self, slot: &Slot, payload: &Value) -> Result<Vec<Write>, String> {
        let write = |key: &String| {
            let value = payload.get(key).ok_or_else(|| format!("{key} is missing"))?;
            Ok(Write { key: key.clone(), append: false, value: Exact(value.clone()) })
        };
        self.memory(slot).conflicts().into_iter().map(|(key, _)| write(key)).collect()
    }
}
