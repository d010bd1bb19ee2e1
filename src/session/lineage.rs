//! How handoffs and branches descend from one another: what replaced what, and where a branch left its parent.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Map;

use super::{Action, Branch, Decision, Driver, Handoff, HandoffId, Origin, Run, Setup, Standing, State};
use crate::base::field_edit::{FieldEdit, Overlap};
use crate::base::{Error, Result};
use crate::pipeline::Pipeline;

impl Run {
    /// The handoff on whichever branch, with the branch to see it on: the current one, or else its own.
    pub fn locate(&self, id: HandoffId) -> Result<(&Handoff, &Branch)> {
        let handoff = self.handoffs.get(&id).ok_or_else(|| {
            let hint = self.handoffs.keys().next_back().map(|last| format!("The last one is {last}."));
            Error::new(format!("there is no handoff {id}")).hint(hint.unwrap_or_else(|| "There is none yet.".into()))
        })?;
        let branch = if self.find(id).is_some() { self.branch() } else { self.branch_named(handoff.branch)? };
        Ok((handoff, branch))
    }

    /// A handoff, then the one that it replaces, and so on back to the first attempt.
    pub fn attempts_up_to<'a>(&'a self, handoff: &'a Handoff) -> impl Iterator<Item = &'a Handoff> {
        std::iter::successors(Some(handoff), |later| self.handoffs.get(&later.slot.replaces?).map(Arc::as_ref))
    }

    /// A handoff as it was judged first.
    pub fn first_judged<'a>(&'a self, handoff: &'a Handoff) -> &'a Handoff {
        self.attempts_up_to(handoff).find(|earlier| !earlier.is_rejudged).unwrap_or(handoff)
    }

    /// The handoff that a model made, past any edits of it.
    pub fn original_of<'a>(&'a self, handoff: &'a Handoff) -> Option<&'a Handoff> {
        self.attempts_up_to(handoff).find(|earlier| earlier.origin != Origin::Edit)
    }

    /// What a person did to get from a model's payload to `edit`. Where that was done again to a later payload, it is
    /// still what they did first, since the model may have come to agree with a part of it.
    pub fn field_edit(&self, edit: &Handoff) -> Option<FieldEdit> {
        let [before, after] = [self.original_of(edit)?, edit].map(|it| it.value().unwrap_or_else(|| Map::new().into()));
        let explains_it = |first: &FieldEdit| {
            [Overlap::Replace, Overlap::Merge].iter().any(|it| first.apply(before.clone(), *it).as_ref() == Ok(&after))
        };
        let first = edit.first_edit.as_deref().and_then(FieldEdit::from_json).filter(explains_it);
        Some(first.unwrap_or(FieldEdit { before, after }))
    }

    /// The last attempt or edit of a turn.
    pub fn latest_in<'a>(&'a self, branch: &'a Branch, turn_id: &str) -> Option<&'a Handoff> {
        self.history_of(branch).map(|(handoff, _)| handoff).rfind(|handoff| handoff.turn_id == turn_id)
    }

    /// The handoffs of the current branch that a re-run or a new judgement has set aside. Nothing owes them anything.
    pub fn set_aside(&self) -> HashSet<HandoffId> {
        let mut aside = HashSet::new();
        for (handoff, standing) in self.history().rev() {
            if standing.is_run_again() || aside.contains(&handoff.id) {
                aside.extend(handoff.slot.replaces.into_iter().chain([handoff.id]));
            }
        }
        aside.extend(self.history().filter(|(_, it)| it.state == State::Rejudged).map(|(handoff, _)| handoff.id));
        aside
    }

    /// A person's latest request to review a handoff of the current branch, or what it replaces.
    pub fn review_mark<'a>(&'a self, handoff: &'a Handoff) -> Option<&'a Decision> {
        let standings = self.attempts_up_to(handoff).filter_map(|attempt| self.branch().standing(attempt.id));
        standings
            .flat_map(|standing| standing.decisions.iter().rev())
            .find(|decision| decision.action == Action::Review && decision.by.is_some())
    }

    /// The handoff that a person last replaced on the way to this one, on the current branch.
    pub fn before_the_change<'a>(&'a self, handoff: &'a Handoff) -> Option<&'a Handoff> {
        let mut earlier = self.attempts_up_to(self.first_judged(handoff)).skip(1);
        if handoff.origin == Origin::Edit {
            return earlier.find(|old| old.origin != Origin::Edit || old.slot.replaces.is_none());
        }
        earlier
            .find(|old| self.branch().standing(old.id).and_then(Standing::asked_again).is_none_or(|it| it.by.is_some()))
    }

    /// The latest handoff of the current branch that a person has edited or had asked again.
    pub fn last_change(&self) -> Option<HandoffId> {
        let latest = self.last_edit_or_retry();
        let is_on_this_branch = |id: &HandoffId| self.handoffs.get(id).is_some_and(|it| it.branch == self.branch().id);
        latest.filter(is_on_this_branch).or(self.kept_at_the_fork().map(|(kept, _)| kept.id)).or(latest)
    }

    /// Where the current branch has kept a handoff and run all after it again: that, and the branch that it is from.
    pub fn kept_at_the_fork(&self) -> Option<(&Handoff, &Branch)> {
        let (branch, (parent, at)) = (self.branch(), self.branch().forked?);
        let is_rejudged = self.first_on(branch).is_some_and(|it| it.is_rejudged && it.slot.replaces == Some(at));
        let parent = self.branch_named(parent).ok().filter(|parent| parent.has_forwarded(at))?;
        (branch.has_forwarded(at) || is_rejudged).then_some((self.handoffs.get(&at)?, parent))
    }

    fn last_edit_or_retry(&self) -> Option<HandoffId> {
        let mut history = self.history().rev();
        let changed =
            history.find(|(handoff, standing)| standing.is_run_again() || self.before_the_change(handoff).is_some());
        changed.map(|(handoff, _)| handoff.id)
    }

    pub fn require_a_change(&self) -> Result<HandoffId> {
        self.last_change().ok_or_else(|| {
            Error::new("nothing on the current branch was edited or re-run")
                .hint("Change something with `baton fork`, or name a handoff to run from.")
        })
    }

    /// The first handoff that was made on a branch, and not taken over from its parent.
    pub fn first_on<'a>(&'a self, branch: &'a Branch) -> Option<&'a Handoff> {
        self.history_of(branch).map(|(handoff, _)| handoff).find(|handoff| handoff.branch == branch.id)
    }

    /// Every branch below its parent, with its depth.
    pub fn branch_tree(&self) -> Vec<(usize, &Branch)> {
        let mut tree: Vec<(usize, &Branch)> = Vec::new();
        for branch in self.branches() {
            let parent = branch.forked.and_then(|(parent, _)| tree.iter().position(|(_, it)| it.id == parent));
            let (depth, after) = parent.map_or((0, tree.len()), |at| (tree[at].0 + 1, at + 1));
            let below = tree[after..].iter().take_while(|(other, _)| *other >= depth).count();
            tree.insert(after + below, (depth, branch));
        }
        tree
    }

    /// `version 2 · ollama/llama3.2`. The version is left out where there is only one.
    pub fn setup_words(&self, setup: &Setup, pipeline: &Pipeline) -> String {
        let version = if self.pipelines.len() > 1 { format!("version {} · ", setup.version) } else { String::new() };
        version + &setup.replies.describe(Some(pipeline))
    }

    /// `edit of h1`: what began a branch. The first one has no such cause.
    pub fn cause_of(&self, branch: &Branch) -> Option<String> {
        let (_, at) = branch.forked?;
        let replacement = self.first_on(branch).filter(|first| first.slot.replaces == Some(at));
        let awaited =
            branch.standing(at).filter(|standing| standing.is_run_again()).map(|_| match branch.request_edits[..] {
                [] => format!("re-run of {at}"),
                _ => format!("{at} with an edited request"),
            });
        Some(replacement.and_then(|first| first.lineage()).or(awaited).unwrap_or_else(|| format!("from {at}")))
    }

    /// Its cause, and whether it is made without the app.
    pub fn facts_of(&self, branch: &Branch) -> impl Iterator<Item = String> {
        self.cause_of(branch).into_iter().chain((branch.driver == Driver::Resend).then(|| "without the app".into()))
    }
}
