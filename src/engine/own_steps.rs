//! The handoffs that no model makes: of an expression, a question, a merge and a cut.

use serde_json::{Map, Value, json};

use super::{Engine, context};
use crate::base::{json, text};
use crate::expr::{Scope, count_tokens};
use crate::handoff::{Check, Judgement, Outcome};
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
            Kind::Emit(emit) => (
                emit.value(scope)
                    .map_or_else(|why| contract.unreadable(why), |payload| contract.judge_payload(payload, scope)),
                None,
            ),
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
                let details = conflicts.iter().map(|(key, writes)| {
                    format!("{key} is {}", writes.iter().map(written).collect::<Vec<_>>().join(", and "))
                });
                let check = Check::plain("writes agree", Outcome::Fail, Some(details.collect::<Vec<_>>().join("; ")));
                let fields = last.keys().map(|key| json::child("", key)).collect();
                let note = "Parallel arms wrote different values. Edit in the ones to keep, or override to keep the \
                 last in route order";
                (with(last.into(), Check { fields, ..check }), Some(note.into()))
            }
            Kind::Helper(_) => {
                let (whole, most) = (
                    self.context(slot),
                    self.served(slot).and_then(|agent| agent.context.budget).unwrap_or(usize::MAX),
                );
                let detail = format!("an estimated {} tokens were cut to the budget of {most}", count_tokens(&whole));
                (
                    with(
                        json!({"text": context::truncated(&whole, most)}),
                        Check::plain("nothing left out", Outcome::Warn, Some(detail)),
                    ),
                    None,
                )
            }
            Kind::Person | Kind::Model | Kind::Tool(_) | Kind::Judge(_) => {
                let question = self
                    .run
                    .send_to(slot)
                    .and_then(|send| send.question.as_ref())
                    .map(|question| question.text.clone());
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
