//! Builds a run from a stored one: finds the reply that answers each attempt, and repeats what people did.

use std::collections::HashMap;

use crate::base::Result;
use crate::engine::{self, Engine};
use crate::ops::Writer;
use crate::pipeline::Pipeline;
use crate::session::{
    Action, Decision, Event, Fixture, Handoff, HandoffEvent, HandoffId, Origin, Replies, Run, Slot, Start, Stop,
};

pub struct Replayer<'a> {
    fixture: &'a Fixture,
    pub old: &'a Run,
    pipeline: &'a Pipeline,
    pub writer: Writer,
    /// Those that are still to be applied.
    pub aborts: Vec<Event>,
    /// The handoff that has been added and not yet decided, while its judges answer.
    pub fresh: Option<NewHandoff<'a>>,
    /// By turn id and attempt, never by order or id.
    stored_replies: HashMap<(String, u32), &'a Handoff>,
    /// By the handoff that each replaces. One that replaces nothing was supplied to start the run.
    edits: HashMap<Option<HandoffId>, &'a Handoff>,
}

#[derive(Clone, Copy)]
pub struct NewHandoff<'a> {
    pub id: HandoffId,
    pub stored: Option<&'a Handoff>,
    /// Whether the stored one had the same output. What a person decided holds only for what they saw.
    pub is_same: bool,
}

impl<'a> Replayer<'a> {
    pub fn begin(
        fixture: &'a Fixture,
        old: &'a Run,
        pipeline: &'a Pipeline,
        replies: Replies,
        writer: Writer,
    ) -> Result<Self> {
        let (mut stored_replies, mut edits) = (HashMap::new(), HashMap::new());
        for (handoff, _) in old.history() {
            match handoff.origin {
                Origin::Edit => edits.insert(handoff.slot.replaces, handoff),
                _ => stored_replies.insert((handoff.turn_id.clone(), handoff.slot.attempt), handoff),
            };
        }
        let supplied = edits.get(&None).copied();
        let mut this = Self { fixture, old, pipeline, writer, aborts: Vec::new(), fresh: None, stored_replies, edits };
        let mut input = pipeline.input.clone();
        input.extend(fixture.input.clone());
        let start = match supplied {
            Some(_) => Start { name: pipeline.name.clone(), input, ..Start::default() },
            None => engine::start(pipeline, input)?,
        };
        this.apply(Event::Start(Start { memory: fixture.memory.clone(), ..start }))?;
        this.apply(Event::Pipeline(pipeline.source.clone()))?;
        this.apply(Event::Replies(replies))?;
        if let Some(stored) = supplied {
            this.add(this.retype(stored)?, supplied)?;
        }
        Ok(this)
    }

    pub fn engine(&self) -> Engine<'_> {
        Engine { run: &self.writer.run, pipeline: self.pipeline }
    }

    /// An abort ends every arm, so it waits until the others have got as far as they had.
    fn decide(&mut self, id: HandoffId, decision: Decision) -> Result<()> {
        let (is_abort, event) = (decision.action == Action::Abort, self.writer.run.new_decision(id, decision));
        if is_abort {
            self.aborts.push(event);
            return Ok(());
        }
        self.apply(event)
    }

    pub fn apply(&mut self, event: Event) -> Result<()> {
        self.writer.stage(event)
    }

    pub fn stop(&mut self, slot: Slot, stop: Stop) -> Result<()> {
        self.engine().stop(slot, stop).map_or(Ok(()), |event| self.apply(event))
    }

    /// What people did in the stored run that has no place in this one.
    pub fn not_repeated(&self) -> Vec<String> {
        let mut lost = Vec::new();
        for (stored, standing) in self.old.history() {
            let (id, now) = (stored.id, self.writer.run.find(stored.id).map(|(_, now)| now.decisions.as_slice()));
            if let (Origin::Edit, Some(old), None) = (stored.origin, stored.slot.replaces, now) {
                lost.push(format!("the hand edit of {old}"));
                continue;
            }
            let gone = standing.decisions.iter().filter(|decision| !now.unwrap_or_default().contains(decision));
            lost.extend(gone.filter(|decision| decision.by.is_some()).filter_map(|decision| match decision.action {
                Action::Approve => Some(format!("the approval of {id}")),
                Action::Override => Some(format!("the override of {id}")),
                Action::Abort => Some(format!("the abort of {id}")),
                Action::Retry => Some(format!("the retry of {id}")),
                _ => None,
            }));
        }
        lost
    }

    pub fn stored_reply(&self, slot: &Slot) -> Option<&'a Handoff> {
        self.stored_replies.get(&(self.writer.run.turn_id(slot), slot.attempt)).copied()
    }

    /// Whether the fixture was saved while this attempt had yet to be made.
    pub fn was_left_at(&self, slot: &Slot) -> bool {
        self.old.branch().due_for(slot).is_some_and(|due| due.stop.is_none())
    }

    /// See [`Fixture::stop_among_arms`].
    pub fn stop_at(&self, slot: &Slot) -> Option<&'a Stop> {
        self.fixture.stop_among_arms().filter(|_| self.old.branch().due_for(slot).is_some())
    }

    fn retype(&self, stored: &Handoff) -> Result<HandoffEvent> {
        let (payload, by) = (stored.value().unwrap_or_default(), stored.by.as_deref().unwrap_or_default());
        self.engine().judge_typed(stored.slot.clone(), stored.id, payload, by)
    }

    /// Gives an attempt what the stored one read from a store, so that a replay needs none.
    pub fn repeat_read(&mut self, slot: &Slot) -> Result<()> {
        let (branch, turn_id) = (self.writer.run.branch(), self.writer.run.turn_id(slot));
        let is_it = |stored: &&Handoff| {
            let own = Slot { agent: stored.slot.turn_of().clone(), ..stored.slot.clone() };
            !stored.memory.read.is_empty() && stored.slot.attempt == slot.attempt && self.old.turn_id(&own) == turn_id
        };
        let stored =
            self.old.history().map(|(stored, _)| stored).take_while(|_| !self.fixture.memory.is_empty()).find(is_it);
        match stored.filter(|_| branch.due_for(slot).is_some_and(|due| due.read.is_none())) {
            Some(stored) => {
                self.apply(Event::Read { branch: branch.id, slot: slot.clone(), entries: stored.memory.read.clone() })
            }
            None => Ok(()),
        }
    }

    /// Makes the handoff of an attempt, under the id of the stored one that it repeats.
    pub fn judge(&mut self, slot: &Slot) -> Result<()> {
        let stored = self.stored_reply(slot);
        let last = self.writer.run.handoffs.keys().next_back().max(self.old.handoffs.keys().next_back());
        self.add(self.engine().judge(slot, stored.map_or_else(|| HandoffId::after(last), |stored| stored.id))?, stored)
    }

    fn add(&mut self, mut handoff: HandoffEvent, stored: Option<&'a Handoff>) -> Result<()> {
        let same = stored.filter(|stored| self.is_same_output(&handoff, stored));
        if let Some(same) = same {
            self.keep_wording(&mut handoff, same);
        }
        self.fresh = Some(NewHandoff { id: handoff.id, stored, is_same: same.is_some() });
        self.apply(Event::from(handoff))
    }

    /// Does to the fresh handoff what was done to the stored one.
    pub fn settle(&mut self) -> Result<()> {
        let Some(NewHandoff { id, is_same, .. }) = self.fresh.take() else { return Ok(()) };
        let edit = self.edits.get(&Some(id)).copied().filter(|_| is_same);
        if !is_same || !self.repeat_decisions(id, edit.is_some())? {
            return self.decide(id, self.engine().ruling(id));
        }
        edit.map_or(Ok(()), |edit| self.add(self.retype(edit)?, Some(edit)))
    }

    fn is_same_output(&self, handoff: &HandoffEvent, stored: &Handoff) -> bool {
        let raw = self.writer.run.calls_of(&handoff.calls).next_back().map(|call| &call.reply.text);
        handoff.value() == stored.value()
            && (!handoff.is_question() || handoff.onward.review == stored.onward.review)
            && (handoff.payload.is_some() || raw == stored.answer.as_ref().map(|call| &call.reply.text))
    }

    /// A template can print `errors`, so a check that came out the same keeps the words it was stored
    /// with. Otherwise a new Baton's wording would change the author's prompt.
    fn keep_wording(&self, handoff: &mut HandoffEvent, stored: &Handoff) {
        let agent = &stored.slot.agent;
        let today = self.pipeline.agent(agent).ok().map(|agent| &agent.contract.definition).filter(|it| !it.is_null());
        let received =
            |run: &Run, slot: &Slot| run.inputs_of(slot).map(|input| input.payload.clone()).collect::<Vec<_>>();
        let same_contract = today == self.fixture.contracts.get(agent).map(|contract| &contract.0);
        if same_contract
            && handoff.to == stored.to
            && received(&self.writer.run, &handoff.slot) == received(self.old, &stored.slot)
        {
            for (check, then) in handoff.checks.iter_mut().zip(&stored.checks) {
                if (&check.name, check.result) == (&then.name, then.result) && !check.judged {
                    check.detail.clone_from(&then.detail);
                }
            }
        }
    }

    /// Gives `false` where a person's decision no longer applies, and the pipeline's rules must decide.
    fn repeat_decisions(&mut self, id: HandoffId, edit_follows: bool) -> Result<bool> {
        let stored = self.old.find(id).map(|(_, standing)| standing.decisions.as_slice()).unwrap_or_default();
        for (index, decision) in stored.iter().enumerate() {
            let decision = match decision.by {
                // What a store said then is on record, and no rule could say it again.
                None if decision.action == Action::Review => decision.clone(),
                None => self.engine().ruling(id),
                Some(_) if self.still_applies(id, decision) => decision.clone(),
                Some(_) => return Ok(false),
            };
            // Baton once held what now passes. The person who then stepped in still has the last word.
            let closes = decision.action == Action::Forward
                || decision.by.is_none() && matches!(decision.action, Action::Reroute | Action::Abort);
            if !(closes && (edit_follows || index + 1 < stored.len())) {
                self.decide(id, decision)?;
            }
        }
        Ok(true)
    }

    fn still_applies(&self, id: HandoffId, decision: &Decision) -> bool {
        let is_excused = self.writer.run.find(id).is_some_and(|(handoff, _)| {
            handoff.failures().chain(handoff.pending()).all(|check| decision.excuses.contains(&check.name))
        });
        engine::allows(&self.writer.run, id, decision.action).is_ok() && (is_excused || !decision.action.forwards())
    }
}
