//! What is known of a turn, as the labels of its handoffs.

use std::collections::HashMap;
use std::sync::Arc;

use super::agents::settle_names;
use super::known::Known;
use super::learning::Changes;
use super::turn::Turn;
use crate::session::{Evidence, Handoff, HandoffId, Label, Run, Slot};

#[derive(Default)]
pub struct Labels {
    /// Of each agent.
    pub names: Vec<String>,
    /// Of each conversation. One that is a part of another has none.
    conversations: Vec<Option<Arc<str>>>,
    /// Of each turn, among those with the same senders.
    positions: Vec<usize>,
    followers: HashMap<Vec<usize>, usize>,
    /// The last that a conversation has been given.
    number: usize,
}

impl Labels {
    /// For the handoffs that the changes bear on, in order.
    pub fn of(&mut self, known: &Known, run: &Run, mut changes: Changes) -> Vec<(HandoffId, Label)> {
        let names = if changes.names { settle_names(known.agents.iter()) } else { self.names.clone() };
        if changes.shape || !names.starts_with(&self.names) {
            changes.turns = (0..known.turns.len()).collect();
            *self = Self::default();
        }
        self.names = names;
        for (index, conversation) in known.conversations.iter().enumerate().skip(self.conversations.len()) {
            let numbers = std::iter::repeat_with(|| {
                self.number += 1;
                self.number.to_string()
            });
            let mut free = numbers.filter(|number| !known.named_conversations.contains_key(number));
            let name = (conversation.part_of == index).then(|| conversation.name.clone().or_else(|| free.next()));
            self.conversations.push(name.flatten().map(Arc::from));
        }
        for turn in &known.turns[self.positions.len()..] {
            let count = self.followers.entry(turn.links.iter().map(|(sender, _)| *sender).collect()).or_default();
            self.positions.push(std::mem::replace(count, *count + 1));
        }
        let handoffs =
            changes.turns.into_iter().flat_map(|turn| known.turns[turn].handoffs.iter().map(move |id| (turn, id)));
        let label = |(turn, id): (usize, &HandoffId)| Some((*id, self.label(known, run, turn, run.handoffs.get(id)?)));
        let mut labels = Vec::from_iter(handoffs.filter_map(label));
        labels.sort_by_key(|(id, _)| *id);
        labels
    }

    pub fn conversation(&self, index: usize) -> Option<Arc<str>> {
        self.conversations.get(index)?.clone()
    }

    fn label(&self, known: &Known, run: &Run, index: usize, handoff: &Handoff) -> Label {
        let (turn, mut links) = (&known.turns[index], Vec::new());
        let name = &self.names[turn.agent];
        let mut slot = Slot { agent: name.clone(), ..handoff.slot.clone() };
        // A call whose request was held comes from that, and the request from the senders.
        if run.preparations(&slot).next().is_none() {
            links.extend(turn.links.iter().filter_map(|link| known.link(*link)));
            (slot.inputs, slot.position) = (links.iter().map(|link| link.from).collect(), self.positions[index]);
        }
        let slot = if slot.prepares.is_some() { slot.held_request() } else { slot };
        let (to, guessed) = match &turn.said {
            _ if slot.prepares.is_some() => (vec![name.clone()], Vec::new()),
            Some(said) if said.handoff == handoff.id && !turn.receivers.is_empty() => {
                self.receivers(known, index, turn)
            }
            _ => (handoff.to.clone(), Vec::new()),
        };
        Label { slot, links, to, guessed, conversation: self.conversations[known.conversation_of(index)].clone() }
    }

    /// All of them, and those that are only guessed. An agent that goes on by itself has handed nothing over.
    fn receivers(&self, known: &Known, index: usize, turn: &Turn) -> (Vec<String>, Vec<String>) {
        let receivers = turn.receivers.iter().map(|receiver| &known.turns[*receiver]).filter(|it| !it.has_failed);
        let mut all =
            Vec::from_iter(receivers.map(|it| (&self.names[it.agent], it.links.contains(&(index, Evidence::Order)))));
        if all.is_empty() {
            all.extend(turn.receivers.first().map(|failed| (&self.names[known.turns[*failed].agent], false)));
        }
        all.retain(|(name, _)| **name != self.names[turn.agent]);
        let mut order = HashMap::new();
        all.iter().enumerate().for_each(|(place, (name, _))| _ = order.entry(*name).or_insert(place));
        all.sort_by_key(|(name, _)| order.get(name).copied());
        let guessed =
            all.chunk_by(|one, next| one.0 == next.0).filter(|same| same.iter().all(|(_, is_a_guess)| *is_a_guess));
        (all.iter().map(|(name, _)| (*name).clone()).collect(), guessed.map(|same| same[0].0.clone()).collect())
    }
}
