//! The rules that cut a loop short, and who takes over from it.

use std::cmp::Reverse;

use serde_json::Value;

use super::Engine;
use super::route::Routing;
use crate::base::Error;
use crate::handoff::Check;
use crate::pipeline::route::HUMAN;
use crate::pipeline::{Agent, Kind};
use crate::session::{Delivery, Handoff, Slot, Stop};

/// How far back a cycle or a repeated turn is looked for.
const LOOKBACK: usize = 64;
/// The turns of its own that an agent's new one is compared with.
const OWN_TURNS: usize = 3;
/// A shorter payload is a verdict or a choice, which may rightly come out the same for another input.
const WORDS_OF_A_TEXT: usize = 12;

/// Case and spacing aside.
fn reads_the_same(one: &str, other: &str) -> bool {
    let letters = |text| str::chars(text).filter(|c| !c.is_whitespace()).flat_map(char::to_lowercase);
    letters(one).eq(letters(other))
}

impl Engine<'_> {
    /// Sends work that would go round once too often to a decider, or marks it to be stopped.
    pub(super) fn cut_loops(
        &self,
        agent: &Agent,
        slot: &Slot,
        payload: &Value,
        is_edit: bool,
        routing: &mut Routing,
    ) -> Option<Check> {
        let (visits, mut first_detail) = (self.run.visits(slot), None);
        let turns_of = |name: &str| visits.get(name).copied().unwrap_or(0);
        let repeated = (self.pipeline.stop_on_repeat && turns_of(&agent.name) > 1)
            .then(|| self.repeated(agent, slot, payload))
            .flatten();
        // Inside an arm, how far the others have got is a matter of timing.
        let depth = self.run.place(slot).len();
        let used =
            if depth == 0 { self.run.branch().turns.saturating_add((!is_edit).into()) } else { self.run.step(slot) };
        // One arm of a round cannot end the loop alone. That is for the handoff after their join.
        let closes_a_round = |name: &str| {
            let last = || self.run.ancestors(slot).take(LOOKBACK).find(|turn| turn.slot.agent == name);
            turns_of(name) > 0 && last().is_none_or(|last| last.place.len() >= depth)
        };
        let mut receivers: Vec<(String, Delivery)> = Vec::new();
        for (name, delivery) in std::mem::take(&mut routing.receivers) {
            let receiver = self.pipeline.own_agent(&name);
            let fired = receiver.and_then(|receiver| match (receiver.max_visits, repeated) {
                (Some(most), _) if turns_of(&name) >= most => {
                    Some(("max_visits", format!("{name} has had its {most} of max_visits")))
                }
                (_, Some(earlier)) if closes_a_round(&name) => Some((
                    "repeat",
                    format!("{} adds nothing new to its turn {}", agent.name, earlier.visits[&agent.name]),
                )),
                _ => (used >= self.pipeline.steps && closes_a_round(&name))
                    .then(|| (Stop::STEPS, format!("the limit of {} steps is reached", self.pipeline.steps))),
            });
            let Some((rule, what)) = fired else {
                receivers.push((name, delivery));
                continue;
            };
            let cycle = self.cycle(slot, &name);
            let cause = format!("{what}, in the cycle {} → {name}", cycle.join(" → "));
            let decider = self.decider_of(&cycle);
            let outcome = decider.map_or("the run stops".into(), |decider| format!("{decider} takes over"));
            let receiver = match decider {
                Some(decider) => (decider.clone(), Delivery { takeover: true, ..Delivery::default() }),
                // The step limit stops the run by itself.
                None if rule == Stop::STEPS => {
                    receivers.push((name, delivery));
                    continue;
                }
                None => {
                    let error = Error::new(format!("the rule `{rule}` stopped the run: {cause}"))
                        .hint("Name a decider with `on_limit`, or edit a handoff to go on from it.");
                    (name, Delivery { stop: Some(Stop { rule: rule.into(), error }), ..delivery })
                }
            };
            let detail = format!("`{rule}`: {cause}, so {outcome}");
            routing.reviews.extend((receiver.0 == HUMAN && first_detail.is_none()).then(|| detail.clone()));
            first_detail.get_or_insert(detail);
            receivers.extend((!receivers.contains(&receiver)).then_some(receiver));
        }
        routing.receivers = receivers;
        first_detail.map(|detail| Check::warn(Check::LOOP, detail))
    }

    fn decider_of(&self, cycle: &[&str]) -> Option<&String> {
        let own =
            cycle.iter().filter_map(|name| self.pipeline.agent(name).ok()).filter_map(|agent| agent.on_limit.as_ref());
        own.chain(&self.pipeline.decider).next().filter(|decider| !cycle.contains(&decider.as_str()))
    }

    /// The cycle that an attempt goes round again, if it does.
    pub(super) fn cycle_to<'a>(&'a self, slot: &'a Slot) -> Option<Vec<&'a str>> {
        let agent = slot.turn_of();
        Some(self.cycle(&self.sender_of(slot).filter(|sender| sender.visits.contains_key(agent))?.slot, agent))
    }

    /// Whether an attempt is on the way to a decider, which needs the round to be finished, or comes after one.
    pub(super) fn has_a_decider(&self, slot: &Slot) -> bool {
        let mut way = self.run.way_to(slot).take(LOOKBACK);
        way.any(|turn| turn.onward.sends.iter().any(|send| send.takeover))
            || self.cycle_to(slot).is_some_and(|cycle| self.decider_of(&cycle).is_some())
    }

    /// The earlier turn that this one only repeats.
    fn repeated<'a>(&'a self, agent: &Agent, slot: &'a Slot, payload: &Value) -> Option<&'a Handoff> {
        let words_of = |payload: &Value| {
            let mut payload = payload.clone();
            super::handoff::unfill(agent, &mut payload);
            payload.to_string()
        };
        let now = words_of(payload);
        let is_text = agent.kind == Kind::Model && now.split_whitespace().nth(WORDS_OF_A_TEXT - 1).is_some();
        let says_it = |turn: &Handoff| match (&turn.payload, agent.fill.is_empty()) {
            (Some(text), true) => reads_the_same(text, &now),
            _ => turn.value().is_some_and(|then| reads_the_same(&words_of(&then), &now)),
        };
        let knew_the_same = |turn: &Handoff| {
            self.received(&turn.slot) == self.received(slot)
                && self.run.memory_of(turn, false, &self.pipeline.memory).values(&agent.reads)
                    == self.memory(slot).values(&agent.reads)
        };
        let recent = self.run.ancestors(slot).take(LOOKBACK);
        let own = recent.filter(|turn| turn.slot.agent == agent.name && !self.run.is_rerouted(turn));
        own.take(OWN_TURNS).find(|turn| says_it(turn) && (is_text || knew_the_same(turn)))
    }

    /// The agents from the last turn of `receiver` to the one at `slot`.
    fn cycle<'a>(&'a self, slot: &'a Slot, receiver: &'a str) -> Vec<&'a str> {
        // At a join, the arm in which the receiver has had most turns.
        let before = |slot: &&'a Slot| {
            self.run.inputs_of(slot).min_by_key(|input| Reverse(input.visits.get(receiver))).map(|input| &input.slot)
        };
        let turns = std::iter::successors(Some(slot), before).take(LOOKBACK).filter(|slot| slot.prepares.is_none());
        let mut cycle: Vec<&str> = Vec::new();
        for name in turns.map(|slot| slot.agent.as_str()) {
            if name == receiver || cycle.contains(&name) {
                break;
            }
            cycle.push(name);
        }
        cycle.push(receiver);
        cycle.reverse();
        cycle
    }
}
