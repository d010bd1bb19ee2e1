//! What has gone wrong in a run, worked out from the form of its calls and with no model. It changes nothing.

mod allowed;
mod finding;
mod history;
mod kind;
mod kinds;
mod lost;
mod message;
mod pairing;
mod reading;
mod report;
mod slots;
mod terms;
mod turn;
mod values;

use std::collections::HashSet;
use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;

pub use allowed::{allow, kind_names, reported_kinds};
pub use finding::{Excerpt, Finding, Findings, Level, Side};
use kinds::ALL;
pub use reading::Pending;
use reading::Reader;
use turn::Turns;

use crate::session::{Evidence, Handoff, HandoffId, Item, Link, Message, Run};

/// While a run is live, so many of a conversation's last handoffs are read to judge the next.
const LIVE_HANDOFFS: usize = 64;

/// Those of the current branch. What an edit or a retry has replaced did no damage, and has none.
pub fn of(run: &Run) -> Findings {
    let mut reader = Reader::new(run);
    run.history().for_each(|(handoff, standing)| reader.add_handoff(handoff, standing));
    run.branch().due.iter().for_each(|due| reader.add_unfinished(due));
    examine(&reader.turns)
}

/// Reads the end of the conversation that these handoffs are in.
fn before<'a>(run: &'a Run, ends: &[HandoffId]) -> Reader<'a> {
    let (mut reader, last) = (Reader::new(run), ends.iter().max().and_then(|id| run.handoffs.get(id)));
    let is_near = |it: &Handoff| last.is_none_or(|last| it.conversation == last.conversation);
    let is_a_request = |it: &Handoff| run.driver().holds_requests() && it.answer.is_none() && !ends.contains(&it.id);
    let near = run
        .history()
        .rev()
        .filter(|(it, standing)| is_near(it) && !is_a_request(it) && standing.asked_again().is_none());
    let near = near.take(LIVE_HANDOFFS);
    Vec::from_iter(near).into_iter().rev().for_each(|(handoff, standing)| reader.add_handoff(handoff, standing));
    reader
}

/// The first fault on that side of a call which is not logged yet.
pub fn fault_in(run: &Run, pending: Pending<'_>, side: Side) -> Option<Finding> {
    let mut reader = before(run, &Vec::from_iter(pending.links.iter().map(|link: &Link| link.from)));
    let at = Item::Handoff(run.next_id());
    reader.add_pending(at, pending);
    examine(&reader.turns).0.into_iter().find(|it| (it.at, it.level, it.side) == (at, Level::Fault, side))
}

/// A fault in the prompt that a handoff would lead to, as a finding of that handoff.
pub fn fault_ahead(run: &Run, sender: HandoffId, receiver: &str, messages: &[Arc<Message>]) -> Option<Finding> {
    let links = &[Link { from: sender, evidence: Evidence::Declared }];
    let pending = Pending { agent: receiver, links, messages, request: None, call: None };
    let (mut finding, at) = (fault_in(run, pending, Side::Request)?, Item::Handoff(sender));
    for excerpt in finding.evidence.iter_mut().filter(|excerpt| excerpt.at == finding.at) {
        (excerpt.at, excerpt.message, excerpt.is_ahead) = (at, None, true);
    }
    Some(Finding { at, first_at: None, ..finding })
}

/// Those of a handoff that has just been made.
pub fn at(run: &Run, id: HandoffId) -> Vec<Finding> {
    let mut found = examine(&before(run, &[id]).turns).0;
    found.retain(|it| it.at == Item::Handoff(id));
    found
}

fn examine(turns: &Turns) -> Findings {
    let (mut findings, mut subjects, mut causes) = (Vec::<Finding>::new(), HashSet::new(), HashMap::new());
    for turn in turns.iter().filter(|turn| !turn.messages.is_empty()) {
        let kinds = ALL.iter().filter(|kind| kind.applies_to(turn));
        let here = Vec::from_iter(kinds.filter_map(|kind| Some((kind, (kind.find)(turn)?))));
        let names = Vec::from_iter(here.iter().map(|(kind, _)| kind.name));
        for (kind, found) in here {
            let is_new = found.subject.is_none_or(|subject| subjects.insert((kind.name, subject)));
            let is_explained = kind.gives_way_to.iter().any(|other| names.contains(other));
            if !is_new || is_explained || allowed::is_allowed(kind.name) {
                continue;
            }
            let cause = (kind.name, found.level, found.cause.ok_or(&turn.get().agent));
            let first_at = match causes.entry(cause) {
                Entry::Vacant(place) => {
                    place.insert(findings.len());
                    None
                }
                Entry::Occupied(place) => {
                    let first = &mut findings[*place.get()];
                    if first.also_at.last().unwrap_or(&first.at) == &turn.at {
                        continue;
                    }
                    first.also_at.push(turn.at);
                    Some(first.at)
                }
            };
            findings.push(Finding {
                kind: kind.name,
                level: found.level,
                at: turn.at,
                side: kind.side,
                summary: found.summary,
                evidence: found.evidence,
                cure: kind.cure,
                checks: kind.checks,
                first_at,
                also_at: Vec::new(),
            });
        }
    }
    Findings(findings)
}
