//! Branches that are made without the app. Each handoff of one takes the turn of a handoff of the first branch.

use std::collections::HashSet;
use std::sync::Arc;

use super::*;

impl Run {
    /// What a new branch keeps of `parent`. Links are worked out only after the fold, so this goes by order.
    pub(super) fn kept_up_to(&self, parent: &Branch, at: HandoffId) -> Option<Vec<HandoffId>> {
        let (before, mut replaced) =
            (parent.order.get(..=parent.order.iter().position(|id| *id == at)?)?, HashSet::new());
        let mut is_kept = |id: &HandoffId| {
            let is_kept = *id == at || parent.has_forwarded(*id) || replaced.contains(id);
            replaced.extend(self.handoffs.get(id).filter(|_| is_kept).and_then(|it| it.slot.replaces));
            is_kept
        };
        let mut kept = Vec::from_iter(before.iter().copied().rev().filter(&mut is_kept));
        kept.reverse();
        Some(kept)
    }

    /// The handoff of the first branch whose turn this one has.
    pub fn recorded_as<'a>(&'a self, handoff: &'a Handoff) -> &'a Handoff {
        let taken = self.attempts_up_to(handoff).find_map(|it| match it.branch {
            BranchId::FIRST => Some(it),
            _ => self.handoffs.get(&it.in_place_of?).map(Arc::as_ref),
        });
        taken.unwrap_or(handoff)
    }

    /// The calls that went to the app on a branch, in order.
    pub fn answered_on<'a>(&'a self, branch: &'a Branch) -> impl DoubleEndedIterator<Item = &'a Handoff> {
        self.history_of(branch)
            .filter(|(it, standing)| it.answer.is_some() && standing.is_forwarded())
            .map(|(it, _)| it)
    }

    /// The handoff that has the senders of a call, which is its request where that was held.
    pub fn arrived_as<'a>(&'a self, handoff: &'a Handoff) -> &'a Handoff {
        self.preparations(&handoff.slot).last().unwrap_or(handoff)
    }

    /// The edits of a request that are in force once its handoff's reply has been made.
    pub fn request_edits_of<'a>(&'a self, handoff: &'a Handoff) -> &'a [Text] {
        self.original_of(handoff).filter(|it| it.branch != BranchId::FIRST).map_or(&[], |it| &it.request_edits)
    }

    /// The current branch's edits of the requests that come after a handoff, sent or not.
    pub fn request_edits_after(&self, id: HandoffId) -> Vec<(HandoffId, Text)> {
        let branch = self.branch();
        let Some(place) = branch.order.iter().position(|it| *it == id) else { return Vec::new() };
        let turn = |id: &HandoffId| self.handoffs.get(id).map(|it| &*it.turn_id);
        let is_later = |of: &HandoffId| branch.order.iter().take(place + 1).all(|it| turn(it) != turn(of));
        let made = self.history().filter(|(_, standing)| !standing.is_replaced());
        let made = made.flat_map(|(it, _)| self.request_edits_of(it).iter().map(|edit| (it.id, edit.clone())));
        let awaited = branch.forked.iter().flat_map(|(_, at)| branch.request_edits.iter().map(|it| (*at, it.clone())));
        let unreached = branch.later_edits.iter().filter(|(of, _)| branch.order.iter().all(|it| turn(it) != turn(of)));
        made.chain(awaited).chain(unreached.cloned()).filter(|(of, _)| is_later(of)).collect()
    }

    /// The conversation in which the current branch was started without the app.
    pub fn changed_conversation(&self) -> Option<&str> {
        let (_, at) = self.branch().forked.filter(|_| self.driver() == Driver::Resend)?;
        self.handoffs.get(&at)?.conversation.as_deref()
    }

    /// Events that make a run of its own of the current branch of an app's run or an import.
    pub fn branch_as_events(&self) -> Vec<Event> {
        let (branch, mut prompts) = (BranchId::FIRST, Prompts::default());
        let without_app = self.driver() == Driver::Resend;
        let start = Start { without_app, keeps_labels: self.start.keeps_labels || without_app, ..self.start.clone() };
        let mut events = vec![Event::Start(start)];
        for (handoff, standing) in self.history() {
            for call in self.calls_of(&handoff.calls) {
                let (prompt, slot) = (prompts.share(&call.messages), handoff.slot.clone());
                events.push(Event::Call(CallEvent { branch, prompt, slot, ..CallEvent::clone(call) }.into()));
                prompts.add(call.id, call.messages.clone());
            }
            events.push(HandoffEvent { branch, in_place_of: None, ..HandoffEvent::clone(handoff) }.into());
            let decided = |it: &Decision| Event::Decision { branch, handoff: handoff.id, decision: it.clone() };
            events.extend(standing.decisions.iter().map(decided));
        }
        let is_there = |rename: &&Rename| self.find(rename.handoff).is_some();
        events.extend(self.renames.iter().filter(is_there).cloned().map(Event::Rename));
        let output = self.branch().output.clone().or_else(|| self.error().map(Output::Error));
        events.extend(output.map(|output| Event::Output { branch, output }));
        events
    }
}
