//! An attempt's place in the flow of a run: what it was sent, by whom, in which arm, and the memory that it sees.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::memory::{self, Heads};
use super::{Branch, Delivery, Handoff, HandoffId, Memory, Question, Reads, Run, Slot, Standing};
use crate::base::text;

impl Run {
    pub fn inputs_of<'a>(&'a self, slot: &'a Slot) -> impl Iterator<Item = &'a Handoff> {
        slot.inputs.iter().filter_map(|id| self.handoffs.get(id).map(Arc::as_ref))
    }

    /// The steps that Baton took just before this attempt, the latest first.
    pub fn preparations<'a>(&'a self, slot: &'a Slot) -> impl Iterator<Item = &'a Handoff> {
        let before = |slot: &'a Slot| self.inputs_of(slot).next().filter(|input| input.slot.prepares.is_some());
        std::iter::successors(before(slot), move |step| before(&step.slot))
    }

    /// The slot that the work arrived in, before any such step.
    pub fn arrival<'a>(&'a self, slot: &'a Slot) -> &'a Slot {
        self.preparations(slot).last().map_or(slot, |first| &first.slot)
    }

    /// How the work was sent, where it came from one sender or the start.
    pub fn send_to<'a>(&'a self, slot: &'a Slot) -> Option<&'a Delivery> {
        let slot = self.arrival(slot);
        match self.inputs_of(slot).collect::<Vec<_>>()[..] {
            [] => self.start.sends.get(slot.position),
            [input] => input.onward.sends.get(slot.position).filter(|_| !self.is_rerouted(input)),
            _ => None,
        }
    }

    pub fn question_for<'a>(&'a self, slot: &'a Slot) -> Option<&'a Question> {
        self.send_to(slot)?.question.as_ref()
    }

    /// What an attempt gets in place of a whole payload.
    pub fn item_for<'a>(&'a self, slot: &'a Slot) -> Option<&'a Value> {
        Some(&self.send_to(slot)?.item.as_ref()?.0)
    }

    /// Whether only a report of its failure went on.
    pub fn is_rerouted(&self, handoff: &Handoff) -> bool {
        self.branch().standing(handoff.id).is_some_and(Standing::is_rerouted)
    }

    /// Each handoff that led to this attempt along first inputs, the latest first.
    pub fn way_to<'a>(&'a self, slot: &'a Slot) -> impl Iterator<Item = &'a Handoff> {
        std::iter::successors(self.inputs_of(slot).next(), |handoff| self.inputs_of(&handoff.slot).next())
    }

    /// Every handoff that led to it through any arm, the latest first, and arms in reverse route order.
    pub fn ancestors<'a>(&'a self, slot: &'a Slot) -> impl Iterator<Item = &'a Handoff> {
        let key = |handoff: &'a Handoff| ((handoff.step, handoff.place.clone(), handoff.id), handoff);
        let mut front: BTreeMap<_, _> = self.inputs_of(slot).map(key).collect();
        let mut seen: HashSet<HandoffId> = slot.inputs.iter().copied().collect();
        std::iter::from_fn(move || {
            let (_, latest) = front.pop_last()?;
            front.extend(self.inputs_of(&latest.slot).filter(|input| seen.insert(input.id)).map(key));
            Some(latest)
        })
    }

    pub fn turn_id(&self, slot: &Slot) -> String {
        // An app's turn may have got another name or other inputs since it began.
        let replaced = slot.replaces.filter(|_| !self.driver().follows_a_pipeline());
        if let Some(old) = replaced.and_then(|id| self.handoffs.get(&id)) {
            return old.turn_id.clone();
        }
        let inputs: Vec<&str> = self.inputs_of(slot).map(|input| input.turn_id.as_str()).collect();
        text::fingerprint(&json!([slot.agent, slot.position, inputs]).to_string())
    }

    pub fn step(&self, slot: &Slot) -> u32 {
        self.inputs_of(slot).map(|input| input.step).max().unwrap_or(0).saturating_add(1)
    }

    /// The position that its arm took at each fan-out which has not been joined yet. Route order is the order of these.
    pub fn place(&self, slot: &Slot) -> Vec<usize> {
        let mut inputs = self.inputs_of(slot);
        let Some(first) = inputs.next() else {
            return Vec::from_iter((self.start.to.len() > 1).then_some(slot.position));
        };
        let mut place = first.place.clone();
        place.extend((slot.inputs.len() == 1 && first.to.len() > 1).then_some(slot.position));
        for other in inputs {
            place.truncate(place.iter().zip(&other.place).take_while(|(one, other)| one == other).count());
        }
        place
    }

    pub fn visits(&self, slot: &Slot) -> BTreeMap<String, u32> {
        let mut visits = BTreeMap::new();
        for (agent, &count) in self.inputs_of(slot).flat_map(|input| input.visits.iter()) {
            let most: &mut u32 = visits.entry(agent.clone()).or_default();
            *most = count.max(*most);
        }
        *visits.entry(slot.agent.clone()).or_default() += 1;
        visits
    }

    pub(super) fn heads_before(&self, branch: &Branch, slot: &Slot) -> Heads {
        let rerouted = |input: &Handoff| branch.standing(input.id).is_some_and(Standing::is_rerouted);
        memory::merged(self.inputs_of(slot).map(|input| if rerouted(input) { &input.seen } else { &input.left }))
    }

    /// What a store held for an attempt. One that has not read it takes over what the handoff that it replaces read.
    pub fn reads_for(&self, slot: &Slot) -> Option<&Reads> {
        let fresh = self.branch().due_for(slot).and_then(|due| due.read.as_ref());
        fresh.or_else(|| Some(&self.handoffs.get(&slot.replaces?)?.memory.read))
    }

    /// What an attempt that is yet to be made sees. `first` are the pipeline's first values.
    pub fn memory_before<'a>(&'a self, slot: &Slot, first: &'a Map<String, Value>) -> Memory<'a> {
        Memory { fresh: self.reads_for(slot), ..self.memory_at(self.heads_before(self.branch(), slot), first) }
    }

    /// What a handoff saw, with its own writes or without.
    pub fn memory_of<'a>(&'a self, handoff: &Handoff, written: bool, first: &'a Map<String, Value>) -> Memory<'a> {
        self.memory_at(if written { &handoff.left } else { &handoff.seen }.clone(), first)
    }

    /// With the writes of every handoff that the current branch has forwarded.
    pub fn memory_now<'a>(&'a self, first: &'a Map<String, Value>) -> Memory<'a> {
        let mut forwarded: Vec<&Handoff> =
            self.history().filter(|(_, it)| it.is_forwarded()).map(|(handoff, _)| handoff).collect();
        let received: HashSet<_> = forwarded.iter().flat_map(|handoff| &handoff.slot.inputs).collect();
        forwarded.retain(|handoff| !received.contains(&handoff.id));
        forwarded.sort_by_key(|handoff| &handoff.place);
        self.memory_at(memory::merged(forwarded.into_iter().map(|handoff| &handoff.left)), first)
    }

    fn memory_at<'a>(&'a self, heads: Heads, first: &'a Map<String, Value>) -> Memory<'a> {
        Memory { revisions: &self.revisions, heads, fresh: None, stored: &self.start.memory, first }
    }
}
