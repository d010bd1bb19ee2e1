//! Builds what an agent is asked: its templates, its contract, and in a retry what went wrong.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Engine;
use crate::base::{Error, Result, json, text};
use crate::expr;
use crate::handoff::{Check, Contract, Format, Outcome, section_key};
use crate::pipeline::{Agent, Kind};
use crate::session::{Handoff, Message, Origin, Role, Slot};

#[derive(Clone, Debug)]
pub struct Prompt {
    pub messages: Vec<Arc<Message>>,
    /// Identifies what is asked, leaving out Baton's own wording. A reply to another fingerprint is stale.
    pub fingerprint: String,
}

impl Engine<'_> {
    pub fn prompt(&self, slot: &Slot) -> Result<Prompt> {
        let agent = self.pipeline.agent(&slot.agent)?;
        let (system, user) = match &agent.kind {
            Kind::Helper(help) => self.helper_prompt(*help, slot)?,
            _ => self.authored(agent, slot)?,
        };
        let (feedback, earlier) = (self.feedback(slot), self.earlier_turns(agent, slot));
        // Moving a key within a contract does not make its replies stale.
        let mut asked = vec![
            json!(system.text),
            json!(user),
            json::sorted(&agent.contract.definition),
            json!(feedback.as_ref().map(Feedback::essence)),
        ];
        asked.extend(earlier.iter().map(|message| json!(message.text)));

        let added = system.added + &terms(&agent.contract);
        let added = if system.text.is_empty() { added.trim_start().to_owned() } else { added };
        let mut messages = vec![Message { added, ..system }];
        messages.retain(|system| !system.text.is_empty() || !system.added.is_empty());
        messages.extend(earlier);
        messages.push(Message::authored(Role::User, user));
        messages.extend(feedback.into_iter().flat_map(Feedback::messages));
        Ok(Prompt {
            messages: messages.into_iter().map(Arc::new).collect(),
            fingerprint: text::fingerprint(&Value::from(asked).to_string()),
        })
    }

    /// The system message and the user's text.
    fn authored(&self, agent: &Agent, slot: &Slot) -> Result<(Message, String)> {
        let mut scope = self.prompt_scope(agent, slot);
        let is_printed =
            [&agent.system, &agent.prompt].into_iter().flatten().any(|template| template.contains("context"));
        let context = if is_printed || agent.prompt.is_none() { self.context(slot) } else { String::new() };
        scope = scope.with("context", &context.as_str().into());
        let render = |template: &String| {
            expr::render(template, &scope).map_err(|why| {
                Error::new(format!("the prompt of {} cannot be written: {why}", agent.name))
                    .hint("Edit the payload that it receives, or give the template a `| default(…)` and reload it.")
            })
        };
        let system = agent.system.as_ref().map(render).transpose()?.unwrap_or_default();
        Ok((Message::authored(Role::System, system), agent.prompt.as_ref().map_or(Ok(context), render)?))
    }

    /// What the agent was asked on the way here and what went on as its answer, so that an edit reaches it too.
    fn earlier_turns(&self, agent: &Agent, slot: &Slot) -> Vec<Message> {
        let own = self.run.ancestors(slot).filter(|turn| turn.slot.agent == agent.name && !self.run.is_rerouted(turn));
        let turn = |turn: &Handoff| {
            let asked =
                turn.answer.as_ref()?.messages.iter().rfind(|it| it.role == Role::User && !it.text.is_empty())?;
            Some([
                Message::authored(Role::User, asked.text.clone()),
                Message::authored(Role::Assistant, as_said(agent, turn)?),
            ])
        };
        let turns: Vec<[Message; 2]> = own.take(agent.remember).filter_map(turn).collect();
        turns.into_iter().rev().flatten().collect()
    }

    /// `None` where there is nothing to tell the model, so that it is simply asked again.
    fn feedback(&self, slot: &Slot) -> Option<Feedback<'_>> {
        let (old, standing) = self.retried(slot)?;
        let note = standing.asked_again().and_then(|decision| decision.note.as_deref());
        let objections: Vec<&Check> = old.objections().collect();
        let previous = match (old.origin, self.pipeline.agent(&slot.agent)) {
            (Origin::Edit, Ok(agent)) => as_said(agent, old)?,
            _ => old.answer.as_ref().filter(|call| call.error().is_none())?.reply.text.clone(),
        };
        (note.is_some() || !objections.is_empty()).then_some(Feedback { previous, objections, note })
    }
}

/// A payload in the form in which the agent is asked to write it.
fn as_said(agent: &Agent, handoff: &Handoff) -> Option<String> {
    let mut payload = handoff.value()?;
    super::judge::unfill(agent, &mut payload);
    let section = |title: &String| Some(format!("## {title}\n{}", json::plain(payload.get(section_key(title))?)));
    Some(match agent.contract.format {
        Format::Text if let Some(text) = payload["text"].as_str() => text.to_owned(),
        Format::Markdown => agent.contract.sections.iter().filter_map(section).collect::<Vec<_>>().join("\n\n"),
        _ => payload.to_string(),
    })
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
    if contract.format == Format::Markdown {
        terms.push_str("\n\nReply in Markdown, with each of these headings and its text below it:");
        contract.sections.iter().for_each(|title| terms.push_str(&format!("\n## {title}")));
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
