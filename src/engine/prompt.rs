//! Builds what an agent is asked: its templates, its contract, and in a retry what went wrong.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::Engine;
use crate::base::{Error, Result, json, text};
use crate::expr::{self, Scope};
use crate::handoff::{Check, Contract, Format, Outcome};
use crate::pipeline::Agent;
use crate::session::{Handoff, Message, Origin, Role, Slot, Standing};

#[derive(Clone, Debug)]
pub struct Prompt {
    pub messages: Vec<Arc<Message>>,
    /// Identifies what is asked, leaving out Baton's own wording. A reply to another fingerprint is stale.
    pub fingerprint: String,
}

impl Engine<'_> {
    pub fn prompt(&self, slot: &Slot) -> Result<Prompt> {
        let agent = self.pipeline.agent(&slot.agent)?;
        let scope = self.scope(Scope::default(), agent, slot, self.retried(slot).map(|(old, _)| old));
        let render = |template: &String| {
            expr::render(template, &scope).map_err(|why| {
                Error::new(format!("the prompt of {} cannot be written: {why}", agent.name))
                    .hint("Edit the payload that it receives, or give the template a `| default(…)` for the next run.")
            })
        };
        let system = agent.system.as_ref().map(render).transpose()?.unwrap_or_default();
        let user = match (&agent.prompt, self.received(slot)) {
            (Some(template), _) => render(template)?,
            (None, Some(received)) => json::pretty(&received),
            (None, None) => json::pretty(&self.input()),
        };
        let feedback = self.feedback(slot);
        let asked = json!([system, user, sorted(&agent.contract.definition), feedback.as_ref().map(Feedback::essence)]);

        let terms = terms(&agent.contract);
        let added = if system.is_empty() { terms.trim_start().to_owned() } else { terms };
        let mut messages = vec![Message { role: Role::System, text: system, added }];
        messages.retain(|system| !system.text.is_empty() || !system.added.is_empty());
        messages.push(Message { role: Role::User, text: user, added: String::new() });
        messages.extend(feedback.into_iter().flat_map(Feedback::messages));
        Ok(Prompt {
            messages: messages.into_iter().map(Arc::new).collect(),
            fingerprint: text::fingerprint(&asked.to_string()),
        })
    }

    /// The run's inputs, and the defaults of any that a later version of the pipeline has added.
    fn input(&self) -> Value {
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

    fn received(&self, slot: &Slot) -> Option<Value> {
        self.run.inputs_of(slot).next()?.value()
    }

    /// What the templates and checks of one attempt can see. `retried` is the attempt that it answers for.
    pub(super) fn scope(&self, empty: Scope, agent: &Agent, slot: &Slot, retried: Option<&Handoff>) -> Scope {
        let counted = self.run.visits(slot);
        let visits: Map<String, Value> = self
            .pipeline
            .agents
            .iter()
            .map(|agent| (agent.name.clone(), json!(counted.get(&agent.name).unwrap_or(&0))))
            .collect();
        let senders: Vec<&str> = self.run.inputs_of(slot).map(|input| input.slot.agent.as_str()).collect();
        let parent = self.retried(slot).map(|(old, _)| old.id).or(slot.inputs.first().copied());
        let receivers = agent.next.iter().filter_map(|name| self.pipeline.agent(name).ok());
        let receivers =
            receivers.map(|it| json!({"name": it.name, "description": it.description.as_deref().unwrap_or_default()}));
        let errors = retried.into_iter().flat_map(|old| old.failures()).map(Check::to_string);
        empty
            .with("received", &self.received(slot).unwrap_or_default())
            .with("input", &self.input())
            .with("step", &self.run.step(slot).into())
            .with("visits", &visits.into())
            .with(
                "handoff",
                &json!({"from": agent.name, "parent_id": parent, "inputs": slot.inputs, "senders": senders}),
            )
            .with("receivers", &receivers.collect())
            .with("errors", &errors.collect())
    }

    /// `None` where there is nothing to tell the model, so that it is simply asked again.
    fn feedback(&self, slot: &Slot) -> Option<Feedback<'_>> {
        let (old, standing) = self.retried(slot)?;
        let note = standing.asked_again().and_then(|decision| decision.note.as_deref());
        let objections: Vec<&Check> = old.objections().collect();
        let is_text = self.pipeline.agent(&slot.agent).is_ok_and(|agent| agent.contract.format == Format::Text);
        let previous = match (old.origin, old.value()) {
            (Origin::Edit, Some(payload)) => match payload["text"].as_str().filter(|_| is_text) {
                Some(text) => text.to_owned(),
                None => payload.to_string(),
            },
            _ => old.answer.as_ref()?.reply.text.clone(),
        };
        (note.is_some() || !objections.is_empty()).then_some(Feedback { previous, objections, note })
    }
}

struct Feedback<'a> {
    previous: String,
    objections: Vec<&'a Check>,
    note: Option<&'a str>,
}

impl Feedback<'_> {
    fn essence(&self) -> Value {
        let names: Vec<&str> = self.objections.iter().map(|check| check.name.as_str()).collect();
        json!([self.previous, names, self.note])
    }

    fn messages(self) -> [Message; 2] {
        let mut lines = Vec::new();
        if !self.objections.is_empty() {
            lines.push("That reply has these problems:".to_owned());
            lines.extend(self.objections.iter().map(|check| format!("- {check}")));
        }
        lines.extend(self.note.map(|note| format!("A note from the operator: {note}")));
        lines.push("Send the whole reply again, corrected.".into());
        [(Role::Assistant, self.previous), (Role::User, lines.join("\n"))].map(|(role, added)| Message {
            role,
            text: String::new(),
            added,
        })
    }
}

/// The contract, in words for the model. It comes from the same data as the verdict, so the two cannot drift.
fn terms(contract: &Contract) -> String {
    let mut terms = String::new();
    if contract.format == Format::Json {
        terms = format!(
            "\n\nReply with JSON and nothing else. It must match this JSON Schema:\n{}",
            contract.schema.source
        );
    }
    if !contract.rules.is_empty() {
        terms.push_str("\n\nYour reply is checked against this list:");
        for rule in &contract.rules {
            let optional = if rule.level == Outcome::Warn { " (advised)" } else { "" };
            terms.push_str(&format!("\n- {}{optional}", rule.describe()));
        }
    }
    terms
}

/// Moving a key within a contract does not make its replies stale.
fn sorted(value: &Value) -> Value {
    let mut value = value.clone();
    value.sort_all_objects();
    value
}
