//! Builds what an agent is asked: its templates, its contract, and in a retry what went wrong.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Engine;
use crate::base::{Error, Result, json, text};
use crate::expr::{self, Scope};
use crate::handoff::{Check, Contract, Format, Outcome, section_key};
use crate::pipeline::{Agent, Kind, Receipt, Template};
use crate::session::{Call, Handoff, Message, Origin, Reply, Role, Round, Slot, add_rounds, rounds};

#[derive(Clone, Debug, Default)]
pub struct Prompt {
    pub messages: Vec<Arc<Message>>,
    /// Identifies what is asked, leaving out Baton's own wording. A reply to another fingerprint is stale.
    pub fingerprint: String,
}

impl Prompt {
    /// A reply whose prompt had a key masked in it has the fingerprint of the messages themselves.
    pub fn is_answered_by(&self, reply: &Reply) -> bool {
        reply.answers == self.fingerprint || reply.answers == Message::fingerprint_of(&self.messages)
    }

    /// For a model that Baton asks about a payload. Only `authored` and `subject` make its reply stale.
    pub(super) fn of_assistant(agent: &Agent, brief: &str, authored: String, added: String, subject: &Value) -> Self {
        let fingerprint = text::fingerprint(&format!("{}{subject}", Value::from(authored.as_str())));
        let system = Message::added(Role::System, format!("{brief}{}", contract_terms(&agent.contract)));
        let user = Message { added: added.into(), ..Message::authored(Role::User, authored) };
        Self { messages: [system, user].map(Arc::new).into(), fingerprint }
    }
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

        let (before, own) = (rounds(self.run.earlier_calls(slot)), rounds(self.run.calls_so_far(slot)));
        let offered = agent.tools.listed.iter().map(|tool| tool.name.as_str());
        asked.extend(offered.chain(agent.tools.receipt.map(|_| Receipt::TOOL)).map(Value::from));
        asked.extend(before.iter().chain(&own).map(essence));
        let added = [&*system.added, &tool_terms(agent), &contract_terms(&agent.contract)].concat();
        let added = if system.text.is_empty() { added.trim_start() } else { &added }.into();
        let mut messages = vec![Message { added, ..system }];
        messages.retain(|system| !system.text.is_empty() || !system.added.is_empty());
        messages.extend(earlier);
        messages.push(Message::authored(Role::User, user));
        add_rounds(&mut messages, &before);
        messages.extend(feedback.into_iter().flat_map(Feedback::messages));
        add_rounds(&mut messages, &own);
        Ok(Prompt {
            messages: messages.into_iter().map(Arc::new).collect(),
            fingerprint: text::fingerprint(&Value::from(asked).to_string()),
        })
    }

    /// For showing. While a reply's tool calls are not all settled, it is the prompt that got that reply.
    pub fn prompt_so_far(&self, slot: &Slot) -> Result<Prompt> {
        let last = rounds(self.run.calls_so_far(slot)).pop();
        match last.filter(|round| round.results.len() < round.asking.reply.tool_calls.len()) {
            Some(round) => Ok(Prompt { messages: round.asking.messages.clone(), ..Prompt::default() }),
            None => self.prompt(slot),
        }
    }

    /// The system message and the user's text.
    fn authored(&self, agent: &Agent, slot: &Slot) -> Result<(Message, String)> {
        let is_printed = agent.templates().any(|template| template.text.contains("context"));
        let context = if is_printed || agent.prompt.is_none() { self.context(slot) } else { String::new() };
        self.render_templates(agent, self.prompt_scope(agent, slot), context)
    }

    pub(super) fn render_templates(&self, agent: &Agent, scope: Scope, context: String) -> Result<(Message, String)> {
        let scope = scope.with("context", &context.as_str().into());
        let render = |template: &Template| {
            expr::render(&template.text, &scope).map_err(|why| {
                let place = template.place_of(&why).map(|place| format!("{place}: ")).unwrap_or_default();
                Error::new(format!("the prompt of {} cannot be written: {place}{why}", agent.name))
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
            // A reply that asked for tools is among the rounds.
            _ if old.answer.as_ref().is_some_and(|call| call.asks_for_tools() || call.settled().is_some()) => {
                String::new()
            }
            _ => old.answer.as_ref().filter(|call| call.error().is_none())?.reply.text.to_string(),
        };
        (note.is_some() || !objections.is_empty()).then_some(Feedback { previous, objections, note })
    }
}

/// A payload in the form in which the agent is asked to write it.
fn as_said(agent: &Agent, handoff: &Handoff) -> Option<String> {
    let mut payload = handoff.value()?;
    super::handoff::unfill(agent, &mut payload);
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

    fn messages(self) -> impl Iterator<Item = Message> {
        let mut lines = complaints(&self.objections, self.note);
        lines.push("Send the whole reply again, corrected.".into());
        let additions = [(Role::Assistant, self.previous), (Role::User, lines.join("\n"))];
        additions.into_iter().filter(|(_, added)| !added.is_empty()).map(|(role, added)| Message::added(role, added))
    }
}

/// The lines in which a retry is told what was wrong.
pub fn complaints(objections: &[&Check], note: Option<&str>) -> Vec<String> {
    let mut lines = Vec::from_iter((!objections.is_empty()).then(|| "That reply has these problems:".to_owned()));
    lines.extend(objections.iter().map(|check| format!("- {check}")));
    lines.extend(note.map(|note| format!("A note from the operator: {note}")));
    lines
}

/// A round without Baton's own wording, or the ids that a server made up.
fn essence(Round { asking, results }: &Round<'_>) -> Value {
    let result = |call: &&Call| {
        let tool = call.tool.as_ref()?;
        let text = (tool.is_from_a_server() || tool.is_typed()).then_some(&call.reply.text);
        Some(json!([tool.name, tool.arguments, tool.status, text]))
    };
    json!([asking.reply.text, Value::from_iter(results.iter().filter_map(result))])
}

fn tool_terms(agent: &Agent) -> String {
    let mut terms = String::new();
    if agent.tools.receipt.is_some() {
        terms += &format!("\n\nFirst call the tool {}, before any other. Then do your task.", Receipt::TOOL);
    }
    if agent.contract.format != Format::Text && !agent.tools.is_empty() {
        terms += "\n\nWhat follows is for your last reply, after any tool calls.";
    }
    terms
}

/// What follows a system prompt to ask for JSON.
pub fn json_terms(schema: &serde_json::Value) -> String {
    format!("\n\nReply with JSON and nothing else. It must match this JSON Schema:\n{schema}")
}

/// The contract, in words for the model. It comes from the same data as the verdict, so the two cannot drift.
fn contract_terms(contract: &Contract) -> String {
    let mut terms = match contract.format {
        Format::Json => json_terms(&contract.schema.source),
        Format::Markdown => "\n\nReply in Markdown, with each of these headings and its text below it:".into(),
        Format::Text => String::new(),
    };
    terms.extend(contract.sections.iter().map(|title| format!("\n## {title}")));
    if !contract.rules.is_empty() {
        terms.push_str("\n\nYour reply is checked against this list:");
        for rule in &contract.rules {
            let optional = if rule.level == Outcome::Warn { " (advised)" } else { "" };
            terms.push_str(&format!("\n- {}{optional}", rule.describe()));
        }
    }
    terms
}
