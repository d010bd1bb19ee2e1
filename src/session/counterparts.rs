//! Which turn of a stored run each turn of a later run stands for. Ids shift, and agents are renamed, added and moved.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::{Handoff, HandoffId, Origin, Purpose, Run, Slot};

/// What the first turns follow.
const START: &str = "";

/// A stored turn.
struct Turn {
    first: Arc<Handoff>,
    /// The fingerprint of its first request, if it asked a model.
    request: Option<String>,
}

/// Turns go by their ids.
#[derive(Default)]
pub struct Counterparts {
    stored: HashMap<String, Turn>,
    by_request: HashMap<String, Vec<String>>,
    by_agent: HashMap<String, Vec<String>>,
    followers: HashMap<String, Vec<String>>,
    /// The stored agents that there are no longer. A new name may be one of them.
    gone: HashSet<String>,
    new_to_old: HashMap<String, String>,
    old_to_new: HashMap<String, String>,
    /// For a new turn that stands for none: the stored turns that it comes after.
    added_after: HashMap<String, BTreeSet<String>>,
}

fn request_of(run: &Run, handoff: &Handoff) -> Option<String> {
    run.calls_of(&handoff.calls).find(|call| call.purpose == Purpose::Answer).map(|call| call.reply.answers.clone())
}

/// The first handoff of each turn.
fn turns(run: &Run) -> Vec<&Handoff> {
    let (aside, mut seen) = (run.set_aside(), HashSet::new());
    run.history().map(|(it, _)| it).filter(|it| !aside.contains(&it.id) && seen.insert(&it.turn_id)).collect()
}

impl Counterparts {
    /// With nothing paired yet.
    pub fn new(old: &Run, has_agent: impl Fn(&str) -> bool) -> Self {
        let mut this = Self::default();
        for first in turns(old).into_iter().filter_map(|it| old.handoffs.get(&it.id)) {
            let (turn, request) = (&first.turn_id, request_of(old, first));
            let inputs = old.inputs_of(&first.slot).map(|input| input.turn_id.as_str());
            for input in inputs.chain(first.slot.inputs.is_empty().then_some(START)) {
                this.followers.entry(input.to_owned()).or_default().push(turn.clone());
            }
            request.iter().for_each(|it| this.by_request.entry(it.clone()).or_default().push(turn.clone()));
            this.by_agent.entry(first.slot.agent.clone()).or_default().push(turn.clone());
            this.stored.insert(turn.clone(), Turn { first: first.clone(), request });
        }
        this.gone = this.by_agent.keys().filter(|agent| !has_agent(agent)).cloned().collect();
        this
    }

    /// For a run that was made without the stored one.
    pub fn between(old: &Run, new: &Run) -> Self {
        let mut this = Self::new(old, |agent| new.history().any(|(it, _)| it.slot.agent == agent));
        turns(new).into_iter().for_each(|first| this.pair(new, &first.slot, request_of(new, first).as_deref()));
        this
    }

    pub fn has_request(&self, request: &str) -> bool {
        self.by_request.contains_key(request)
    }

    pub fn old_turn(&self, new_turn: &str) -> Option<&str> {
        self.new_to_old.get(new_turn).map(String::as_str)
    }

    pub fn new_turn(&self, old_turn: &str) -> Option<&str> {
        self.old_to_new.get(old_turn).map(String::as_str)
    }

    pub fn is_settled(&self, new_turn: &str) -> bool {
        self.new_to_old.contains_key(new_turn) || self.added_after.contains_key(new_turn)
    }

    pub fn set(&mut self, old_turn: &str, new_turn: &str) {
        self.new_to_old.insert(new_turn.to_owned(), old_turn.to_owned());
        self.old_to_new.insert(old_turn.to_owned(), new_turn.to_owned());
    }

    /// The stored turns that an attempt comes after, past any that have been added.
    pub fn sources(&self, new: &Run, slot: &Slot) -> BTreeSet<String> {
        let mut sources = BTreeSet::from_iter(slot.inputs.is_empty().then(|| START.to_owned()));
        for input in new.inputs_of(slot) {
            sources.extend(self.new_to_old.get(&input.turn_id).cloned());
            sources.extend(self.added_after.get(&input.turn_id).into_iter().flatten().cloned());
        }
        sources
    }

    /// The stored turns that came next, past those of agents that are gone.
    fn next_turns(&self, new: &Run, slot: &Slot) -> Vec<&String> {
        let followers = |turn: &str| self.followers.get(turn).into_iter().flatten();
        let mut next = Vec::from_iter(self.sources(new, slot).iter().flat_map(|source| followers(source)));
        let (mut seen, mut done) = (HashSet::new(), 0);
        while let Some(&turn) = next.get(done) {
            let is_gone = self.stored.get(turn).is_some_and(|it| self.gone.contains(&it.first.slot.agent));
            if is_gone && !self.old_to_new.contains_key(turn) && seen.insert(turn) {
                next.extend(followers(turn));
            }
            done += 1;
        }
        next
    }

    /// Those that nothing stands for yet, and that are of the same agent under this name or another.
    fn open<'a>(&'a self, slot: &Slot, turns: impl IntoIterator<Item = &'a String>) -> impl Iterator<Item = &'a Turn> {
        let is_new_name = !self.by_agent.contains_key(&slot.agent);
        let is_its = move |agent: &String| *agent == slot.agent || is_new_name && self.gone.contains(agent);
        let open = turns.into_iter().filter(|turn| !self.old_to_new.contains_key(*turn));
        open.filter_map(|turn| self.stored.get(turn)).filter(move |it| is_its(&it.first.slot.agent))
    }

    /// The likeliest turn by its place alone. `asks` is whether it must be one that asked a model, where that is known.
    pub fn in_its_place(&self, new: &Run, slot: &Slot, asks: Option<bool>) -> Option<&str> {
        let is_alike =
            |it: &&Turn| it.first.slot.agent == slot.agent || asks.is_none_or(|asks| asks == it.request.is_some());
        let next = self.open(slot, self.next_turns(new, slot)).filter(is_alike);
        let only = || self.open(slot, self.by_agent.get(&slot.agent).filter(|turns| turns.len() == 1)?).next();
        let found = next.min_by_key(|it| it.first.slot.position != slot.position).or_else(only);
        found.map(|it| it.first.turn_id.as_str())
    }

    /// Pairs the turn of an attempt only with one that made the same request. Gives whether it is settled.
    pub fn pair_by_request(&mut self, new: &Run, slot: &Slot, request: &str) -> bool {
        let turn = new.turn_id(slot);
        if self.is_settled(&turn) {
            return true;
        }
        let next = self.open(slot, self.next_turns(new, slot)).filter(|it| it.request.as_deref() == Some(request));
        let anywhere = || self.open(slot, self.by_request.get(request)?).next();
        let found = next.min_by_key(|it| it.first.slot.position != slot.position).or_else(anywhere);
        found.map(|it| it.first.turn_id.clone()).map(|old| self.set(&old, &turn)).is_some()
    }

    /// Settles which stored turn that of an attempt stands for, if any.
    pub fn pair(&mut self, new: &Run, slot: &Slot, request: Option<&str>) {
        let turn = new.turn_id(slot);
        if self.is_settled(&turn) || request.is_some_and(|request| self.pair_by_request(new, slot, request)) {
            return;
        }
        match self.in_its_place(new, slot, Some(request.is_some())).map(String::from) {
            Some(old) => self.set(&old, &turn),
            None => drop(self.added_after.insert(turn, self.sources(new, slot))),
        }
    }

    /// What a turn ended on answers to what it ends on now, however many attempts that takes. Any other handoff
    /// answers to the same attempt.
    pub fn handoff<'a>(&self, old: &Run, id: HandoffId, new: &'a Run) -> Option<&'a Handoff> {
        let (stored, standing) = old.find(id)?;
        let turn = self.new_turn(&stored.turn_id)?;
        if !standing.is_replaced() {
            return new.latest_in(new.branch(), turn);
        }
        let place = |handoff: &Handoff| (handoff.slot.attempt, handoff.origin == Origin::Edit);
        let alike = |run: &'_ Run, turn: &str| -> Vec<HandoffId> {
            let alike = run.history().filter(|(handoff, _)| handoff.turn_id == turn && place(handoff) == place(stored));
            alike.map(|(handoff, _)| handoff.id).collect()
        };
        let nth = alike(old, &stored.turn_id).iter().position(|&other| other == id)?;
        new.find(*alike(new, turn).get(nth)?).map(|(handoff, _)| handoff)
    }

    /// Where the new run ends although the stored one went on: the stored handoff there, and one that came next.
    pub fn cut_short(&self, new: &Run) -> Option<(&Handoff, &Handoff)> {
        let turns = turns(new);
        let followed: HashSet<&String> =
            turns.iter().flat_map(|it| new.inputs_of(&it.slot)).map(|it| &it.turn_id).collect();
        turns.iter().filter(|it| !followed.contains(&it.turn_id)).find_map(|last| {
            let old = self.old_turn(&last.turn_id)?;
            let unreached = self.followers.get(old)?.iter().find(|turn| !self.old_to_new.contains_key(*turn))?;
            Some((&*self.stored.get(old)?.first, &*self.stored.get(unreached)?.first))
        })
    }
}
