//! Which awaited attempts can be made now. A join waits until nothing else can still reach it.

use std::collections::HashSet;

use super::Engine;
use crate::pipeline::route::{HUMAN, SENDER};
use crate::session::{Handoff, HandoffId, Slot};

/// How far back the place where two arms parted is looked for.
const LOOKBACK: usize = 4096;

impl Engine<'_> {
    /// In the order in which they came to be awaited, joins last. Empty where the branch is aborted.
    pub fn ready(&self) -> Vec<Slot> {
        let branch = self.run.branch();
        let awaited = branch.due.iter().map(|due| &due.slot).filter(|_| branch.aborted.is_none());
        let (arrivals, others): (Vec<&Slot>, Vec<&Slot>) = awaited.partition(|slot| self.waits_at_a_join(slot));
        let open = branch.open.iter().filter_map(|id| self.run.handoffs.get(id)).map(|handoff| &handoff.slot);
        // One slot stands for all the work that is at one agent.
        let mut work: Vec<&Slot> = others.iter().copied().chain(open).collect();
        work.dedup_by(|one, other| one.agent == other.agent && one.agent != HUMAN);
        let mut seen = HashSet::new();
        let joins: Vec<&Slot> = arrivals.into_iter().filter(|arrival| seen.insert(&arrival.agent)).collect();
        let may_go_ahead = |join: &&&Slot| {
            let feeds = |one: &Slot, other: &Slot| self.feeds(&self.joined(one), &self.joined(other));
            let is_ahead = |other: &&Slot| {
                other.agent != join.agent && feeds(other, join) && (!feeds(join, other) || other.agent < join.agent)
            };
            !work.iter().any(|work| self.leads_to(work, &join.agent, None)) && !joins.iter().any(is_ahead)
        };
        let mut going: Vec<&&Slot> = joins.iter().filter(may_go_ahead).collect();
        // Three joins can each wait for another. One of them must begin.
        going.extend(joins.iter().min_by_key(|join| &join.agent).filter(|_| going.is_empty() && work.is_empty()));
        let held: Vec<&Slot> = branch.held_tools().map(|(due, _)| &due.slot).collect();
        let ready = others.into_iter().cloned().chain(going.into_iter().map(|arrival| self.joined(arrival)));
        ready.filter(|slot| !held.contains(&slot)).collect()
    }

    /// Whether this is one arm's arrival at a join, and not a later step or attempt of the join itself.
    pub fn waits_at_a_join(&self, slot: &Slot) -> bool {
        let is_arrival =
            slot.replaces.is_none() && !slot.inputs.is_empty() && self.run.preparations(slot).next().is_none();
        is_arrival && self.pipeline.agent(&slot.agent).is_ok_and(|agent| agent.join)
    }

    /// The one attempt that takes the place of this arrival and all the others so far, in route order.
    pub fn joined(&self, arrival: &Slot) -> Slot {
        let awaited = self.run.branch().due.iter().map(|due| &due.slot);
        let mut arrivals: Vec<&Slot> =
            awaited.filter(|slot| slot.agent == arrival.agent && self.waits_at_a_join(slot)).collect();
        arrivals.extend((!arrivals.contains(&arrival)).then_some(arrival));
        arrivals.sort_by_cached_key(|slot| (self.run.place(slot), self.run.step(slot)));
        match arrivals[..] {
            [only] => only.clone(),
            _ => Slot::first_attempt(&arrival.agent, arrivals.iter().flat_map(|slot| slot.inputs.clone()).collect(), 0),
        }
    }

    /// Whether one waiting join leads to another, other than round a cycle through the agent where their arms parted.
    fn feeds(&self, one: &Slot, other: &Slot) -> bool {
        let shared: HashSet<HandoffId> = self.run.ancestors(one).take(LOOKBACK).map(|handoff| handoff.id).collect();
        let parting = self.run.ancestors(other).take(LOOKBACK).find(|handoff| shared.contains(&handoff.id));
        self.leads_to(one, &other.agent, parting.map(|handoff| handoff.slot.agent.as_str()))
    }

    /// Whether work that is now at `slot` may come to `agent` later.
    fn leads_to(&self, slot: &Slot, agent: &str, not_through: Option<&str>) -> bool {
        let at = slot.turn_of();
        let first: Vec<&str> = match self.pipeline.agent(at) {
            Ok(_) if at == HUMAN => self.answer_goes_to(slot).into_iter().collect(),
            Ok(at) => self.pipeline.successors_of(at).iter().map(|next| next.name.as_str()).collect(),
            Err(_) => Vec::new(),
        };
        self.pipeline.reach_around(first, not_through).iter().any(|later| later.name == agent)
    }

    /// For the slot of a person who is asked a question.
    pub(super) fn answer_goes_to<'a>(&'a self, slot: &'a Slot) -> Option<&'a str> {
        let then = self.run.question_for(slot)?.then.as_str();
        if then == SENDER { self.sender_of(slot).map(|asker| asker.slot.agent.as_str()) } else { Some(then) }
    }

    /// The agent's handoff that sent the work, past Baton's own steps and a person's answer.
    pub(super) fn sender_of<'a>(&'a self, slot: &'a Slot) -> Option<&'a Handoff> {
        self.run.way_to(slot).find(|handoff| handoff.slot.prepares.is_none() && handoff.slot.agent != HUMAN)
    }
}
