//! Follows a phrase through a run, and finds each hop at which it is dropped, changed or comes in.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value;

use super::matching::Phrase;
use super::{Finding, Presence};
use crate::base::{Error, Result, json, text};
use crate::session::{Handoff, HandoffId, Origin, Role, Run};

pub struct Trace<'a> {
    pub text: String,
    pub input: Finding,
    pub steps: Vec<Step<'a>>,
}

pub struct Step<'a> {
    pub handoff: &'a Handoff,
    /// A retry or an edit has taken its place, so nothing after it depends on it.
    pub replaced: bool,
    pub prompt: Finding,
    pub output: Finding,
    pub payload: Finding,
    pub hops: Vec<Hop>,
}

/// What stands between two places that the phrase can be in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// From what the agent was given to its prompt.
    Template,
    /// From the prompt to the output.
    Model,
    /// From the output to the payload.
    Parsing,
    /// From the model's payload to a person's.
    Edit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Dropped,
    Changed,
    Added,
}

pub struct Hop {
    pub stage: Stage,
    pub fate: Fate,
    /// The words that it has become.
    pub now: Option<String>,
}

fn hop(stage: Stage, before: &Finding, after: &Finding) -> Option<Hop> {
    let fate = match (before.presence, after.presence) {
        (before, after) if before == after => return None,
        (_, Presence::Absent) => Fate::Dropped,
        (Presence::Present, Presence::Changed) => Fate::Changed,
        // Words that happen to be alike, where the phrase was never given.
        (_, Presence::Changed) => return None,
        (_, Presence::Present) => Fate::Added,
    };
    Some(Hop { stage, fate, now: after.now.clone() })
}

/// A field of the same name with another value, where the phrase was the whole value of `given`.
fn overwritten(given: &Finding, payload: &Value) -> Option<Finding> {
    let name = given.field.as_deref().filter(|_| given.is_whole)?.rsplit('.').next()?;
    let is_it =
        |pointer: &str| json::keys(pointer).last().is_some_and(|key| key == name && key.parse::<usize>().is_err());
    let (pointer, value) = json::leaves(payload).into_iter().find(|(pointer, _)| is_it(pointer))?;
    let (field, now) = (Some(json::dotted(&pointer)), Some(text::excerpt(&json::plain(value), 160)));
    Some(Finding { presence: Presence::Changed, field, now, is_whole: true })
}

impl<'a> Trace<'a> {
    /// Through the current branch.
    pub fn of(run: &'a Run, text: &str) -> Result<Self> {
        let phrase = Phrase::new(text)
            .ok_or_else(|| Error::new("there is nothing to trace").hint("Give a word, a number or a phrase."))?;
        let input = phrase.in_payload(&Value::Object(run.start.input.clone()));
        let (mut steps, mut payloads) = (Vec::new(), HashMap::<HandoffId, Finding>::new());
        for (handoff, standing) in run.history() {
            let received = handoff.slot.inputs.iter().filter_map(|id| payloads.get(id));
            let given = received.max_by_key(|finding| finding.presence).unwrap_or(&input).clone();
            let call = handoff.answer.as_deref();
            // The author's words only: the echo of a rejected reply in a retry carries nothing forward.
            let authored: Vec<&str> =
                call.iter().flat_map(|call| &call.messages).map(|message| message.text.as_str()).collect();
            let mut prompt = phrase.in_text(&authored.join("\n"));
            let added = call.iter().flat_map(|call| &call.messages).filter(|message| message.role != Role::Assistant);
            if added.into_iter().any(|message| phrase.in_text(&message.added).presence == Presence::Present) {
                prompt = Finding { presence: Presence::Present, ..Finding::default() };
            }
            let mut output = phrase.in_text(call.map_or("", |call| &call.reply.text));
            let in_payload = |handoff: &Handoff| {
                let Some(payload) = handoff.value() else { return Finding::default() };
                let found = phrase.in_payload(&payload);
                overwritten(&given, &payload).filter(|_| found.presence != Presence::Present).unwrap_or(found)
            };
            let (payload, original) = (in_payload(handoff), run.original_of(handoff));
            let read = original.filter(|_| handoff.origin == Origin::Edit).map_or_else(|| payload.clone(), in_payload);
            if read.presence > output.presence {
                output = Finding { field: None, ..read.clone() };
            }
            // A value that had changed already is carried on in its new form.
            if given.presence == Presence::Changed && prompt.presence == Presence::Absent {
                let carried =
                    given.now.as_deref().and_then(Phrase::new).map(|now| now.in_text(&authored.join("\n")).presence);
                prompt =
                    if carried == Some(Presence::Present) { Finding { field: None, ..given.clone() } } else { prompt };
            }
            let hops = match original {
                Some(_) => vec![
                    hop(Stage::Template, &given, &prompt),
                    hop(Stage::Model, &prompt, &output),
                    hop(Stage::Parsing, &output, &read),
                    hop(Stage::Edit, &read, &payload),
                ],
                None => vec![hop(Stage::Edit, &given, &payload)],
            };
            payloads.insert(handoff.id, payload.clone());
            let hops = hops.into_iter().flatten().filter(|_| !standing.is_replaced()).collect();
            steps.push(Step { handoff, replaced: standing.is_replaced(), prompt, output, payload, hops });
        }
        Ok(Self { text: text.to_owned(), input, steps })
    }

    /// Every hop on the way that the work took, in order. Look-alike words before the phrase itself has appeared
    /// are not yet the phrase.
    pub fn hops(&self) -> impl Iterator<Item = (&Handoff, &Hop)> {
        let hops = self.steps.iter().flat_map(|step| step.hops.iter().map(|hop| (step.handoff, hop)));
        hops.skip_while(|(_, hop)| self.input.presence != Presence::Present && hop.fate != Fate::Added)
    }
}
