//! What is valid in a pipeline, and probably not what its author meant.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::{Agent, Kind, Pipeline};
use crate::handoff::{Contract, Test};

/// From this many fields on, models leave some out or fill them with noise.
const MANY_FIELDS: usize = 30;

fn count_fields(schema: &Value) -> usize {
    match schema {
        Value::Object(map) => {
            let inner = |(key, value): (&String, &Value)| match value.as_object().filter(|_| key == "properties") {
                Some(fields) => fields.len() + fields.values().map(count_fields).sum::<usize>(),
                None => count_fields(value),
            };
            map.iter().map(inner).sum()
        }
        Value::Array(items) => items.iter().map(count_fields).sum(),
        _ => 0,
    }
}

impl Pipeline {
    /// Each warning, with the agent that it is about.
    pub fn warnings(&self) -> Vec<(&Agent, String)> {
        let reached: HashSet<&str> = self.reach(self.start.names()).iter().map(|agent| agent.name.as_str()).collect();
        let has_exit = |agent: &&Agent| {
            self.done.is_some() || self.decider.is_some() || agent.on_limit.is_some() || agent.next.has_exit()
        };
        let gets_out = self.leading_to(self.agents.iter().filter(has_exit).collect());
        let (mut warnings, mut reported) = (Vec::new(), HashSet::new());
        for agent in &self.agents {
            let (name, contract) = (&agent.name, &agent.contract);
            let mut warn = |warning: String| warnings.push((agent, warning));
            if !reached.contains(name.as_str()) {
                warn(format!(
                    "{name} is unreachable: no route from the start leads to it. Name it in a `next`, or remove it."
                ));
            }
            if !gets_out.contains(name.as_str())
                && !reported.contains(&("cycle", name))
                && let Some(cycle) = self.cycle_from(agent)
            {
                reported.extend(cycle.iter().map(|agent| ("cycle", &agent.name)));
                let names: Vec<&str> = std::iter::once(agent).chain(cycle).map(|agent| agent.name.as_str()).collect();
                warn(format!(
                    "the cycle {} has no exit or decider, so it can only fail. Add a route to \"end\", or \
                     max_visits and on_limit.",
                    names.join(" → ")
                ));
            }
            let receivers = self.receivers_of(agent);
            if let Some(receiver) = receivers
                .iter()
                .find(|it| it.accepts.is_none() && contract.name.is_empty() && agent.kind == Kind::Model)
            {
                warn(format!(
                    "the handoff {name}→{} has no contract, so any text passes. Give {name} a `contract`.",
                    receiver.name
                ));
            }
            for contract in
                std::iter::once(contract).chain(&agent.accepts).filter(|it| reported.insert(("contract", &it.name)))
            {
                let fields = count_fields(&contract.schema.source);
                if fields >= MANY_FIELDS {
                    warn(format!(
                        "the contract {} has {fields} fields, and a model will leave some out. Hand over less.",
                        contract.name
                    ));
                }
            }
            if agent.accepts.is_some() && self.agents.iter().any(|other| other.on_fail.as_ref() == Some(name)) {
                warn(format!(
                    "{name} is sent reports of failures, which its `accepts` does not keep out. Send those to \
                     another agent."
                ));
            }
            let asks = |contract: &&Arc<Contract>| contract.rules.iter().any(|it| matches!(it.test, Test::Ask { .. }));
            for receiver in &receivers {
                if let Some(wanted) = receiver.accepts.as_ref().filter(asks).filter(|it| it.name != contract.name) {
                    warn(format!(
                        "`accepts` asks no model, so the judged checks of {} do not apply to {name}→{}. Put them in \
                         the contract of {name}.",
                        wanted.name, receiver.name
                    ));
                }
            }
            if agent.tools.receipt.is_some() && self.sender_to(name).is_none() {
                warn(format!("no agent sends to {name}, so its `receipt` has nothing to compare."));
            }
            if agent.join && self.done.is_some() {
                warn(format!(
                    "`done` ends only the arm that meets it, so {name} would not get that arm. Put the condition in \
                     its route instead."
                ));
            }
            let is_set = |key: &String| {
                self.memory.contains_key(key)
                    || self.agents.iter().flat_map(|it| &it.writes).any(|write| write.key == *key)
            };
            for key in agent.reads.iter().filter(|key| !is_set(key)) {
                warn(format!(
                    "{name} reads the memory key `{key}`, which is never written. Write it, or give it a value \
                     under [memory]."
                ));
            }
        }
        warnings
    }

    /// The agents after this one and then itself, if they lead back to it.
    fn cycle_from<'a>(&'a self, agent: &'a Agent) -> Option<Vec<&'a Agent>> {
        let mut after = self.after(agent);
        let back = after.iter().position(|later| later.name == agent.name)?;
        after[back..].rotate_left(1);
        Some(after)
    }
}
