//! One line of a run's history: its handoffs, what was decided on each, and what is still to come.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde::Serialize;

use super::{
    Action, BranchId, CallId, Decision, Driver, HandoffEvent, HandoffId, Origin, Output, PendingTool, Reads, Replies,
    Slot, Start, Stop, Text,
};
use crate::handoff::Verdict;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Finished,
    Paused,
    NeedsReview,
    Failed,
    /// Only the app could take it further.
    Stopped,
}

impl Status {
    pub fn words(self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Paused => "paused",
            Self::NeedsReview => "needs review",
            Self::Failed => "failed",
            Self::Stopped => "stopped",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Open,
    /// A retry or a re-run was asked for and has not arrived. Any other decision withdraws it.
    Retrying,
    Forwarded,
    Approved,
    Overridden,
    Aborted,
    Edited,
    Retried,
    Rejudged,
    Rerouted,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hold {
    /// By a person, with a note. It passes to whatever replaces the handoff.
    Marked(Option<String>),
    /// By Baton. It passes to an edit that is rejected too.
    Rejected,
    /// By the pipeline or a store, for this reason. What replaces the handoff is routed anew.
    Asked(String),
}

/// Where one handoff stands on one branch.
#[derive(Clone, Debug, Default)]
pub struct Standing {
    pub state: State,
    pub hold: Option<Hold>,
    pub decisions: Vec<Decision>,
}

impl Standing {
    pub fn is_open(&self) -> bool {
        matches!(self.state, State::Open | State::Retrying)
    }

    /// The hold, while it keeps the run waiting.
    pub fn waiting(&self) -> Option<&Hold> {
        self.hold.as_ref().filter(|_| self.state == State::Open && self.awaits_judges().is_none())
    }

    pub fn is_forwarded(&self) -> bool {
        matches!(self.state, State::Forwarded | State::Approved | State::Overridden)
    }

    pub fn is_rerouted(&self) -> bool {
        self.state == State::Rerouted
    }

    pub fn is_replaced(&self) -> bool {
        matches!(self.state, State::Edited | State::Retried | State::Rejudged)
    }

    /// The retry or re-run that has replaced the handoff, or is about to.
    pub fn asked_again(&self) -> Option<&Decision> {
        self.decisions.last().filter(|_| matches!(self.state, State::Retrying | State::Retried))
    }

    /// A person's request to have its checks judged, while nothing has come of it.
    pub fn awaits_judges(&self) -> Option<&Decision> {
        self.decisions.last().filter(|decision| decision.action == Action::Judge && self.state == State::Open)
    }

    pub fn is_run_again(&self) -> bool {
        self.asked_again().is_some_and(|decision| decision.action == Action::Rerun)
    }

    /// Why a person or the pipeline has asked for a review.
    pub fn review_note(&self) -> Option<&str> {
        match &self.hold {
            Some(Hold::Marked(note)) => note.as_deref(),
            Some(Hold::Asked(note)) => Some(note),
            _ => None,
        }
    }

    /// What became of the handoff, as reports name it.
    pub fn word(&self) -> Option<&'static str> {
        Some(match self.state {
            State::Open => return self.waiting().map(|_| "held"),
            State::Retrying => "retrying",
            State::Forwarded => "forwarded",
            State::Approved => "approved",
            State::Overridden => "overridden",
            State::Aborted => "aborted",
            State::Edited => "edited",
            State::Retried => "retried",
            State::Rejudged => "rejudged",
            State::Rerouted => "rerouted",
        })
    }
}

/// An attempt that the branch is waiting for, with what has been tried so far.
#[derive(Clone, Debug, Default)]
pub struct Due {
    pub slot: Slot,
    pub calls: Vec<CallId>,
    pub stop: Option<Stop>,
    /// What a store held for it.
    pub read: Option<Reads>,
    pub tool: Option<PendingTool>,
}

/// What a branch runs with. A new branch begins with that of its parent.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// Of the pipeline, counted from 1.
    pub version: usize,
    pub replies: Arc<Replies>,
}

#[derive(Clone, Debug, Default)]
pub struct Branch {
    pub id: BranchId,
    /// Its parent, and the handoff at which it left it.
    pub forked: Option<(BranchId, HandoffId)>,
    pub setup: Setup,
    /// Its handoffs in order, rejected attempts included.
    pub order: Vec<HandoffId>,
    pub open: BTreeSet<HandoffId>,
    pub due: Vec<Due>,
    /// The forwarded handoffs with which an arm has ended.
    pub ends: Vec<HandoffId>,
    pub aborted: Option<HandoffId>,
    pub output: Option<Output>,
    /// The handoffs that count towards the step limit.
    pub turns: u32,
    standings: HashMap<HandoffId, Standing>,
    pub driver: Driver,
    /// Those for the request that it is about to send without the app.
    pub request_edits: Vec<Text>,
    /// Those for later requests, each with a handoff of that turn.
    pub later_edits: Vec<(HandoffId, Text)>,
}

impl Branch {
    pub(super) fn new(id: BranchId, start: &Start) -> Self {
        let setup = Setup { version: 1, ..Setup::default() };
        let mut branch = Self { id, setup, driver: start.first_driver(), ..Self::default() };
        branch.expect(Slot::first_attempts(None, &start.to, &start.sends));
        branch
    }

    /// One that is made without the app, and has these of its handoffs. `at` is open again.
    pub(super) fn resent(&self, id: BranchId, order: Vec<HandoffId>, at: HandoffId) -> Self {
        let kept = order.iter().filter_map(|id| Some((*id, self.standing(*id)?.clone())));
        Self {
            id,
            forked: Some((self.id, at)),
            setup: self.setup.clone(),
            standings: kept.chain([(at, Standing::default())]).collect(),
            order,
            open: [at].into(),
            driver: Driver::Resend,
            ..Self::default()
        }
    }

    pub fn standing(&self, id: HandoffId) -> Option<&Standing> {
        self.standings.get(&id)
    }

    pub fn has_forwarded(&self, id: HandoffId) -> bool {
        self.standing(id).is_some_and(Standing::is_forwarded)
    }

    /// Whether it starts at this handoff or has made it anew. A copy of a recorded one is not its own.
    pub fn owns(&self, handoff: &HandoffEvent) -> bool {
        handoff.branch == self.id && !handoff.is_unchanged || self.forked.is_some_and(|(_, at)| at == handoff.id)
    }

    pub fn held(&self) -> impl Iterator<Item = (HandoffId, &Hold)> {
        self.open.iter().filter_map(|&id| Some((id, self.standing(id)?.waiting()?)))
    }

    /// The tool calls that wait for a person.
    pub fn held_tools(&self) -> impl Iterator<Item = (&Due, &PendingTool)> {
        self.due.iter().filter_map(|due| Some((due, due.tool.as_ref().filter(|call| call.hold().is_some())?)))
    }

    pub fn due_for(&self, slot: &Slot) -> Option<&Due> {
        self.due.iter().find(|due| slot.stands_for(&due.slot))
    }

    /// The attempts that `slot` stands for become that one.
    pub(super) fn due_mut(&mut self, slot: &Slot) -> Option<&mut Due> {
        let first = self.due.iter().position(|due| slot.stands_for(&due.slot))?;
        self.due.extract_if(first + 1.., |due| slot.stands_for(&due.slot)).for_each(drop);
        let due = self.due.get_mut(first)?;
        due.slot.clone_from(slot);
        Some(due)
    }

    /// The attempt that a call is for. Without the app there is one at a time, whose name may be another since.
    pub(super) fn due_of_call(&mut self, slot: &Slot) -> Option<&mut Due> {
        if self.driver == Driver::Resend {
            let calls = self.due.pop().map(|due| due.calls).unwrap_or_default();
            self.due = vec![Due { slot: slot.clone(), calls, ..Due::default() }];
        }
        self.due_mut(slot)
    }

    fn expect(&mut self, slots: Vec<Slot>) {
        self.due.extend(slots.into_iter().map(|slot| Due { slot, ..Due::default() }));
    }

    pub(super) fn add(&mut self, handoff: &HandoffEvent) -> Result<(), String> {
        let slot = &handoff.slot;
        if let Some(absent) = slot.inputs.iter().find(|input| !self.standings.contains_key(input)) {
            return Err(format!("{} receives {absent}, which is not on {}", handoff.id, self.id));
        }
        let is_edit = handoff.origin == Origin::Edit;
        let mut hold = None;
        if let Some(old) = slot.replaces {
            let standing = self.reopen(old)?;
            standing.state = match is_edit {
                _ if handoff.is_rejudged => State::Rejudged,
                true => State::Edited,
                false => State::Retried,
            };
            hold = standing.hold.clone().filter(|hold| match hold {
                Hold::Marked(_) => true,
                Hold::Rejected => is_edit && handoff.verdict == Verdict::Fail,
                Hold::Asked(_) => false,
            });
            self.open.remove(&old);
        }
        self.due.retain(|due| !slot.stands_for(&due.slot) && self.driver != Driver::Resend);
        self.request_edits.clear();
        self.turns += u32::from(!is_edit && !handoff.is_rejudged);
        self.order.push(handoff.id);
        self.open.insert(handoff.id);
        self.standings.insert(handoff.id, Standing { hold, ..Standing::default() });
        Ok(())
    }

    pub(super) fn decide(&mut self, handoff: &HandoffEvent, decision: Decision) -> Result<(), String> {
        let (id, action, stand_in) = (handoff.id, decision.action, decision.to.clone());
        // A turn that lost a race for a store is made again, and only that one counts.
        self.turns = self.turns.saturating_sub(u32::from(action == Action::Rerun && decision.by.is_none()));
        let standing = self.reopen(id)?;
        match action {
            Action::Forward => standing.state = State::Forwarded,
            Action::Approve => standing.state = State::Approved,
            Action::Override => standing.state = State::Overridden,
            Action::Abort => standing.state = State::Aborted,
            Action::Retry | Action::Rerun => standing.state = State::Retrying,
            Action::Review if decision.by.is_none() => standing.hold = decision.note.clone().map(Hold::Asked),
            Action::Review => standing.hold = Some(Hold::Marked(decision.note.clone())),
            Action::Hold => _ = standing.hold.get_or_insert(decision.note.clone().map_or(Hold::Rejected, Hold::Asked)),
            Action::Reroute => standing.state = State::Rerouted,
            // The rules put back a hold of theirs that still applies.
            Action::Judge => _ = standing.hold.take_if(|hold| !matches!(hold, Hold::Marked(_))),
        }
        // Most handoffs get one, and a list would make room for four.
        standing.decisions.reserve_exact(1);
        standing.decisions.push(decision);
        match action {
            Action::Review | Action::Hold | Action::Judge => {}
            Action::Retry | Action::Rerun => {
                let attempt = if action == Action::Rerun { 1 } else { handoff.slot.attempt.saturating_add(1) };
                self.expect(vec![Slot { attempt, replaces: Some(id), ..handoff.slot.clone() }]);
            }
            Action::Reroute => {
                self.open.remove(&id);
                self.expect(Slot::first_attempts(Some(id), stand_in.as_slice(), &[]));
            }
            Action::Abort => {
                self.open.remove(&id);
                self.aborted = Some(id);
            }
            _ if !self.driver.follows_a_pipeline() => _ = self.open.remove(&id),
            Action::Forward | Action::Approve | Action::Override => {
                self.open.remove(&id);
                self.expect(handoff.next_attempts());
                self.ends.extend(handoff.ends_an_arm().then_some(id));
            }
        }
        Ok(())
    }

    /// The standing of an open handoff, with any retry that it was waiting for withdrawn.
    fn reopen(&mut self, id: HandoffId) -> Result<&mut Standing, String> {
        let standing = self.standings.get_mut(&id).filter(|standing| standing.is_open());
        let standing = standing.ok_or_else(|| format!("{id} is not open on {}", self.id))?;
        self.due.retain(|due| due.slot.replaces != Some(id));
        standing.state = State::Open;
        Ok(standing)
    }
}
