//! Where a handoff of an app came from, and which conversations a run has, in words.

use super::first_words::first_words;
use crate::base::text;
use crate::session::{Conversation, Handoff, Role, Run};

/// `from h1 writer: this request quotes its reply`, for each input that was not declared.
pub fn link_lines(run: &Run, handoff: &Handoff) -> Vec<String> {
    let arrival = run.preparations(&handoff.slot).last().unwrap_or(handoff);
    let lines = arrival.links.iter().filter_map(|link| {
        Some(format!("from {} {}: {}", link.from, run.handoffs.get(&link.from)?.slot.agent, link.evidence.words()))
    });
    lines.collect()
}

/// What the user said first, or else what the model did.
pub fn opening_of<'a>(handoffs: impl IntoIterator<Item = &'a Handoff, IntoIter: Clone>) -> String {
    let mut handoffs = handoffs.into_iter();
    let messages = handoffs.clone().filter_map(|it| it.answer.as_ref()).flat_map(|call| &call.messages);
    let said = messages.take(16).find(|it| it.role == Role::User).map(|it| text::excerpt(&it.text, 80));
    said.or_else(|| handoffs.next().map(first_words)).unwrap_or_default()
}

impl Conversation<'_> {
    /// In the order of their first turns.
    pub fn agents(&self) -> Vec<&String> {
        let mut agents = Vec::new();
        for agent in self.handoffs.iter().map(|handoff| handoff.slot.turn_of()) {
            agents.extend((!agents.contains(&agent)).then_some(agent));
        }
        agents
    }

    pub fn opening(&self) -> String {
        opening_of(self.handoffs.iter().copied())
    }

    /// `2: "Where is my parcel?" · 4 handoffs · triage, shipping`
    pub fn summary(&self) -> String {
        let (count, agents) = (text::count(self.handoffs.len(), "handoff"), text::join(self.agents(), ", "));
        format!("{}: \"{}\" · {count} · {}", self.name, self.opening(), text::excerpt(&agents, 80))
    }
}
