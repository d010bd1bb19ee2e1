//! A run, folded from its events. Folding only files outcomes away; it judges and routes nothing.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::Value;

use super::memory::Revisions;
use super::*;
use crate::base::{Error, json, text};
use crate::handoff::{Check, Verdict};
use crate::pipeline::{Budget, Source};

#[derive(Clone, Debug, Default)]
pub struct Run {
    pub start: Start,
    pub pipelines: Vec<Source>,
    pub budget: Budget,
    /// Over every call on every branch.
    pub total: Totals,
    /// In the order of their first calls.
    pub by_agent: Vec<(String, Totals)>,
    /// What counts against a budget: the live calls that ended or reported their usage.
    pub spent: Totals,
    pub calls: BTreeMap<CallId, Arc<Call>>,
    pub handoffs: BTreeMap<HandoffId, Arc<Handoff>>,
    pub comments: Vec<Comment>,
    pub renames: Vec<Rename>,
    /// The edits of held requests that last for the rest of their conversations.
    pub sticky: BTreeSet<HandoffId>,
    /// See [`Event::Time`].
    pub times: HashMap<String, String>,
    pub(super) revisions: Revisions,
    branches: Branches,
    /// A tool call has its id before it is made.
    last_call_id: Option<CallId>,
    /// The calls that went to a tool server, on whichever branch, by their turn id.
    pub(super) tool_runs: HashMap<String, Vec<CallId>>,
    /// The same calls in the order in which they ended. One that was held has an id from before that.
    pub(super) tool_order: Vec<CallId>,
}

/// Never empty, and `current` always indexes them.
#[derive(Clone, Debug)]
struct Branches {
    all: Vec<Branch>,
    current: usize,
}

impl Default for Branches {
    fn default() -> Self {
        Self { all: vec![Branch::new(BranchId::FIRST, &Start::default())], current: 0 }
    }
}

impl Run {
    /// A handoff on the current branch, with what follows from its slot, its payload and its checks. It goes nowhere.
    pub fn new_handoff(&self, id: HandoffId, slot: Slot, payload: Option<&Value>, checks: Vec<Check>) -> HandoffEvent {
        HandoffEvent {
            id,
            branch: self.branch().id,
            step: self.step(&slot),
            origin: if slot.replaces.is_some() { Origin::Retry } else { Origin::Call },
            slot,
            payload: payload.map(|payload| payload.to_string().into()),
            checksum: payload.map(json::checksum),
            verdict: Verdict::of(&checks),
            checks,
            ..HandoffEvent::default()
        }
    }

    /// Gives a call its place as the next on the current branch, in answer to `messages`.
    pub fn new_call(&self, slot: Slot, messages: &[Arc<Message>], call: CallEvent) -> CallEvent {
        let prompt = messages.iter().cloned().map(PromptPart::Message).collect();
        CallEvent { id: self.next_call_id(), branch: self.branch().id, slot, prompt, ..call }
    }

    /// The event that logs a decision on the current branch.
    pub fn new_decision(&self, handoff: HandoffId, decision: Decision) -> Event {
        Event::Decision { branch: self.branch().id, handoff, decision }
    }

    /// Fails, with the reason, on an event that cannot follow those before it.
    pub fn apply(&mut self, event: Event) -> Result<(), String> {
        match event {
            Event::Start(_) if !self.handoffs.is_empty() || !self.calls.is_empty() => {
                return Err("the run starts twice".into());
            }
            Event::Start(start) => {
                let all = vec![Branch::new(BranchId::FIRST, &start)];
                *self = Self { branches: Branches { all, current: 0 }, start, ..Self::default() }
            }
            Event::Pipeline(source) => self.pipelines.push(source),
            Event::Replies(replies) => {
                let replies = Arc::new(replies);
                self.branches.all.iter_mut().for_each(|branch| branch.setup.replies = replies.clone());
            }
            Event::Setup { pipeline: Some(version), .. } if self.source_of(version).is_none() => {
                return Err(format!("there is no version {version} of the pipeline"));
            }
            Event::Setup { branch, pipeline, replies } => {
                let setup = &mut self.branch_mut(branch)?.setup;
                setup.version = pipeline.unwrap_or(setup.version);
                setup.replies = replies.map_or_else(|| setup.replies.clone(), Arc::new);
            }
            Event::Budget(budget) => {
                self.budget = budget.or(self.budget);
                // Whoever sets a budget accepts what could not be counted so far.
                (self.spent.uncounted, self.spent.unpriced) = (false, false);
            }
            Event::Call(call) => self.add_call(*call)?,
            Event::Handoff(handoff) => self.add_handoff(*handoff)?,
            Event::Decision { branch, handoff, decision } => {
                let handoff = self.known(handoff)?.clone();
                self.branch_mut(branch)?.decide(&handoff, decision)?;
            }
            Event::Comment(comment) => self.comments.push(comment),
            Event::Rename(rename) => self.known(rename.handoff).map(drop).map(|()| self.renames.push(rename))?,
            Event::Stop { branch, slot, stop } => self.awaited(branch, &slot, "a stop")?.stop = Some(stop),
            Event::Tool { branch, slot, call } => {
                self.last_call_id = self.last_call_id.max(Some(call.id));
                let due = self.awaited(branch, &slot, "a tool call")?;
                (due.tool, due.stop) = (Some(*call), None);
            }
            Event::Rewind { branch, slot, calls } => {
                if let Some(absent) = calls.iter().find(|id| !self.calls.contains_key(id)) {
                    return Err(format!("a rewind cites {absent}, which is not in the log"));
                }
                let due = self.awaited(branch, &slot, "a rewind")?;
                (due.calls, due.tool, due.stop) = (calls, None, None);
            }
            Event::Read { branch, slot, entries } => self.awaited(branch, &slot, "a read")?.read = Some(entries),
            Event::Time { turn, time } => _ = self.times.entry(turn).or_insert(time),
            Event::Output { branch, output } => self.branch_mut(branch)?.output = Some(output),
            Event::Branch { id, parent, at } => self.fork(id, parent, at)?,
            Event::Resend { id, parent, at } => {
                let parent = &self.branches.all[self.index_of(parent)?];
                let order = self.kept_up_to(parent, at).filter(|_| self.index_of(id).is_err());
                let branch = parent.resent(id, order.ok_or_else(|| format!("{id} cannot start at {at}"))?, at);
                self.branches.all.push(branch);
            }
            Event::RequestEdit { branch, of: None, edit } => self.branch_mut(branch)?.request_edits.push(edit),
            Event::RequestEdit { branch, of: Some(of), edit } => {
                let of = self.known(of)?.id;
                self.branch_mut(branch)?.later_edits.push((of, edit));
            }
            Event::Stick { handoff, sticks: true, .. } => _ = self.sticky.insert(self.known(handoff)?.id),
            Event::Stick { handoff, .. } => _ = self.sticky.remove(&handoff),
            Event::Select { branch } => self.branches.current = self.index_of(branch)?,
        }
        Ok(())
    }

    fn awaited(&mut self, branch: BranchId, slot: &Slot, event: &str) -> Result<&mut Due, String> {
        self.branch_mut(branch)?.due_mut(slot).ok_or_else(|| format!("{event} names no awaited attempt"))
    }

    fn add_call(&mut self, event: CallEvent) -> Result<(), String> {
        if self.calls.contains_key(&event.id) {
            return Err(format!("{} appears twice", event.id));
        }
        let messages = self.expand(&event.prompt)?;
        if let Some(judged) = &event.judged {
            self.answer_check(event.id, judged)?;
        } else if let Some(due) = self.branch_mut(event.branch)?.due_of_call(&event.slot) {
            due.calls.push(event.id);
            (due.stop, due.tool) = (None, None);
        }
        self.last_call_id = self.last_call_id.max(Some(event.id));
        if event.reuses.is_none() && event.tool.as_ref().is_some_and(ToolUse::is_from_a_server) {
            let turn_id = self.turn_id(&event.slot);
            self.tool_runs.entry(turn_id).or_default().push(event.id);
            self.tool_order.push(event.id);
        }
        self.count(&event);
        if event.reply.source == ReplySource::Live
            && (event.outcome == CallOutcome::Done || event.reply.usage.output_tokens.is_some())
        {
            self.spent.add(&event);
        }
        let call = Arc::new(Call { event, messages });
        self.calls.insert(call.id, call);
        Ok(())
    }

    pub(super) fn count(&mut self, call: &CallEvent) {
        self.total.add(call);
        match self.by_agent.iter_mut().find(|(agent, _)| *agent == call.slot.agent) {
            Some((_, totals)) => totals.add(call),
            None => self.by_agent.push((call.slot.agent.clone(), Totals::of_one(call))),
        }
    }

    /// The answer holds on every branch that has the handoff, since the payload is the same.
    fn answer_check(&mut self, call: CallId, Judged { handoff: id, check, verdict }: &Judged) -> Result<(), String> {
        let handoff = Arc::make_mut(self.handoffs.get_mut(id).ok_or_else(|| format!("there is no handoff {id}"))?);
        let asked = handoff.event.checks.iter_mut().find(|asked| asked.judged && asked.name == check.name);
        asked.ok_or_else(|| format!("{id} has no judged check `{}`", check.name))?.clone_from(check);
        handoff.event.verdict = *verdict;
        handoff.event.calls.push(call);
        Ok(())
    }

    fn add_handoff(&mut self, event: HandoffEvent) -> Result<(), String> {
        if self.handoffs.contains_key(&event.id) {
            return Err(format!("{} appears twice", event.id));
        }
        let mut answer = event.slot.replaces.and_then(|old| self.handoffs.get(&old)?.answer.clone());
        for id in &event.calls {
            let call = self.calls.get(id).ok_or_else(|| format!("{} cites {id}, which is not in the log", event.id))?;
            if call.purpose != Purpose::Check {
                answer = Some(call.clone());
            }
        }
        self.branch_mut(event.branch)?.add(&event)?;
        if event.origin == Origin::Edit && event.slot.replaces.is_some_and(|old| self.sticky.remove(&old)) {
            self.sticky.insert(event.id);
        }
        let (branch, slot) = (&self.branches.all[self.index_of(event.branch)?], &event.slot);
        let (setup, heads) = (branch.setup.clone(), self.heads_before(branch, slot));
        let (seen, left) = self.revisions.add(heads, event.id, &event.memory);
        let taken = event.in_place_of.map(|id| self.known(id).map(|it| it.turn_id.clone())).transpose()?;
        let turn_id = taken.unwrap_or_else(|| self.turn_id(slot));
        let (place, visits) = (self.place(slot), Arc::new(self.visits(slot)));
        let handoff = Handoff {
            turn_id,
            visits,
            answer,
            setup,
            place,
            seen,
            left,
            event,
            logged_agent: None,
            actual_checksum: Default::default(),
        };
        self.handoffs.insert(handoff.id, Arc::new(handoff));
        Ok(())
    }

    fn fork(&mut self, id: BranchId, parent: BranchId, at: HandoffId) -> Result<(), String> {
        let parent = &self.branches.all[self.index_of(parent)?];
        if self.index_of(id).is_ok() || parent.standing(at).is_none() {
            return Err(format!("{id} cannot start at {at}"));
        }
        let mut branch = Branch::new(id, &self.start);
        (branch.forked, branch.setup) = (Some((parent.id, at)), parent.setup.clone());
        for handoff in parent.order.iter().filter_map(|id| self.handoffs.get(id)) {
            let mut ancestors = handoff.slot.inputs.iter().chain(&handoff.slot.replaces);
            if ancestors.any(|&ancestor| ancestor == at || branch.standing(ancestor).is_none()) {
                continue;
            }
            branch.add(handoff)?;
            let decisions =
                parent.standing(handoff.id).filter(|_| handoff.id != at).into_iter().flat_map(|kept| &kept.decisions);
            for decision in decisions {
                branch.decide(handoff, decision.clone())?;
            }
        }
        self.branches.all.push(branch);
        Ok(())
    }

    pub(super) fn known(&self, id: HandoffId) -> Result<&Arc<Handoff>, String> {
        self.handoffs.get(&id).ok_or_else(|| format!("there is no handoff {id}"))
    }

    fn index_of(&self, id: BranchId) -> Result<usize, String> {
        self.branches.all.iter().position(|branch| branch.id == id).ok_or_else(|| format!("there is no branch {id}"))
    }

    fn branch_mut(&mut self, id: BranchId) -> Result<&mut Branch, String> {
        let index = self.index_of(id)?;
        Ok(&mut self.branches.all[index])
    }

    pub(super) fn current_branch_mut(&mut self) -> &mut Branch {
        &mut self.branches.all[self.branches.current]
    }

    /// Has `work` done with the first branch as the current one.
    pub fn on_the_first_branch(&mut self, work: impl FnOnce(&mut Self)) {
        let current = std::mem::take(&mut self.branches.current);
        work(self);
        self.branches.current = current;
    }

    pub fn first_branch(&self) -> &Branch {
        &self.branches.all[0]
    }

    pub fn branch(&self) -> &Branch {
        &self.branches.all[self.branches.current]
    }

    pub fn branches(&self) -> &[Branch] {
        &self.branches.all
    }

    pub fn branch_named(&self, id: BranchId) -> Result<&Branch, Error> {
        self.branches.all.iter().find(|branch| branch.id == id).ok_or_else(|| {
            let ids = text::join(self.branches().iter().map(|branch| branch.id), ", ");
            Error::new(format!("there is no branch {id}")).hint(format!("Choose from: {ids}."))
        })
    }

    /// Who answers on the current branch.
    pub fn replies(&self) -> &Replies {
        &self.branch().setup.replies
    }

    /// A handoff of the current branch, and where it stands there.
    pub fn find(&self, id: HandoffId) -> Option<(&Handoff, &Standing)> {
        Some((self.handoffs.get(&id)?, self.branch().standing(id)?))
    }

    /// The handoffs of the current branch, in order.
    pub fn history(&self) -> impl DoubleEndedIterator<Item = (&Handoff, &Standing)> {
        self.history_of(self.branch())
    }

    /// The handoffs of the current branch that can still be decided.
    pub fn open_handoffs(&self) -> impl Iterator<Item = (&Handoff, &Standing)> {
        self.branch().open.iter().filter_map(|&id| self.find(id))
    }

    /// The agents that are awaited, and those that `handoffs` go to.
    pub fn agents_after<'a>(
        &'a self,
        handoffs: impl Iterator<Item = (&'a Handoff, &'a Standing)>,
    ) -> impl Iterator<Item = &'a str> {
        let awaited = self.branch().due.iter().map(|due| &due.slot.agent);
        awaited.chain(handoffs.flat_map(|(handoff, _)| &handoff.to)).map(String::as_str)
    }

    pub fn history_of<'a>(
        &'a self,
        branch: &'a Branch,
    ) -> impl DoubleEndedIterator<Item = (&'a Handoff, &'a Standing)> {
        branch.order.iter().filter_map(|id| Some((self.handoffs.get(id)?.as_ref(), branch.standing(*id)?)))
    }

    pub fn calls_of<'a>(&'a self, ids: &'a [CallId]) -> impl DoubleEndedIterator<Item = &'a Call> {
        ids.iter().filter_map(|id| self.calls.get(id).map(Arc::as_ref))
    }

    /// The latest call that was made for an awaited attempt.
    pub fn last_try(&self, due: &Due) -> Option<&Call> {
        self.calls.get(due.calls.last()?).map(Arc::as_ref)
    }

    pub fn next_call_id(&self) -> CallId {
        CallId::after(self.last_call_id.as_ref())
    }

    pub fn next_branch_id(&self) -> BranchId {
        BranchId::after(self.branches().iter().map(|branch| &branch.id).max())
    }

    pub fn next_id(&self) -> HandoffId {
        HandoffId::after(self.handoffs.keys().next_back())
    }
}
