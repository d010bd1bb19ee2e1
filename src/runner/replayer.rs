//! Builds a run from a stored one: finds the reply that answers each attempt, and repeats what people did.

use std::collections::{HashMap, HashSet};

use serde_json::json;

use crate::base::Result;
use crate::base::field_edit::Overlap;
use crate::engine::{self, Engine, Prompt, Request};
use crate::ops::Writer;
use crate::pipeline::Pipeline;
use crate::session::{
    Action, Counterparts, Decision, Event, Fixture, Handoff, HandoffEvent, HandoffId, Message, Origin, Replies, Run,
    Slot, Start, Stop, read_the_clock,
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
    pub counterparts: Counterparts,
    /// Whether an edit is made again on a payload that has changed.
    pub moves_edits: bool,
    /// What came of that.
    pub notes: Vec<String>,
    /// The turns whose requests have been looked for ahead of their time.
    looked_for: HashSet<String>,
    /// The edit that each stored turn ended on, until the turn has had one.
    last_edits: HashMap<&'a str, &'a Handoff>,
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
        let (mut stored_replies, mut edits, mut last_edits) = (HashMap::new(), HashMap::new(), HashMap::new());
        for (handoff, standing) in old.history() {
            match handoff.origin {
                Origin::Edit => edits.insert(handoff.slot.replaces, handoff),
                _ => stored_replies.insert((handoff.turn_id.clone(), handoff.slot.attempt), handoff),
            };
            if handoff.origin == Origin::Edit && !standing.is_replaced() {
                last_edits.insert(handoff.turn_id.as_str(), handoff);
            }
        }
        let supplied = edits.get(&None).copied();
        let mut this = Self {
            fixture,
            old,
            pipeline,
            writer,
            aborts: Vec::new(),
            fresh: None,
            counterparts: Counterparts::new(old, |agent| pipeline.agent(agent).is_ok()),
            moves_edits: false,
            notes: Vec::new(),
            looked_for: HashSet::new(),
            last_edits,
            stored_replies,
            edits,
        };
        let mut input = pipeline.input.clone();
        input.extend(fixture.input.clone());
        let time = fixture.time.clone().or_else(|| read_the_clock(pipeline));
        let start = match supplied {
            Some(_) => Start { name: pipeline.name.clone(), input, ..Start::default() },
            None => engine::start(pipeline, input, time.as_deref())?,
        };
        this.apply(Event::Start(Start { memory: fixture.memory.clone(), ..start }))?;
        this.apply(Event::Pipeline(pipeline.source.clone()))?;
        this.apply(Event::Replies(replies))?;
        time.map(|time| this.apply(Event::time_of_the_run(time))).transpose()?;
        if let Some(stored) = supplied {
            this.counterparts.set(&stored.turn_id, &stored.turn_id);
            this.add(this.retype(stored, stored.slot.clone())?, supplied)?;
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

    /// Settles which stored turn that of an attempt stands for. `prompt` is what it asks a model, if it does.
    pub fn pair(&mut self, slot: &Slot, prompt: Option<&Prompt>) {
        let (engine, counterparts) =
            (Engine { run: &self.writer.run, pipeline: self.pipeline }, &mut self.counterparts);
        if counterparts.is_settled(&engine.run.turn_id(slot)) {
            return;
        }
        let request = prompt.map(|prompt| request_of(prompt, counterparts));
        if request.as_ref().is_some_and(|request| !counterparts.pair_by_request(engine.run, slot, request)) {
            // It must not take the reply of an arm that has only moved.
            for other in engine.ready().into_iter().filter(|it| self.looked_for.insert(engine.run.turn_id(it))) {
                if let Request::Call(other, prompt) = engine.request(other) {
                    counterparts.pair_by_request(engine.run, &other, &request_of(&prompt, counterparts));
                }
            }
        }
        counterparts.pair(engine.run, slot, request.as_deref());
    }

    pub fn stored_reply(&self, slot: &Slot) -> Option<&'a Handoff> {
        let turn = self.counterparts.old_turn(&self.writer.run.turn_id(slot))?;
        self.stored_replies.get(&(turn.to_owned(), slot.attempt)).copied()
    }

    /// Whether the fixture was saved while this attempt had yet to be made.
    pub fn was_left_at(&self, slot: &Slot) -> bool {
        let (branch, run) = (self.old.branch(), &self.writer.run);
        let is_it = |due: &Slot| {
            let is_its = due.agent == *slot.turn_of() || self.pipeline.agent(&due.agent).is_err();
            let inputs = self.old.inputs_of(due).map(|input| input.turn_id.clone());
            is_its && due.attempt == slot.attempt && self.counterparts.sources(run, slot) == inputs.collect()
        };
        let has_no_turn = || slot.attempt > 1 || self.counterparts.in_its_place(run, slot, None).is_none();
        let moved =
            || branch.due.iter().find(|due| is_it(&due.slot) && self.stored_reply(slot).is_none() && has_no_turn());
        branch.due_for(slot).or_else(moved).is_some_and(|due| due.stop.is_none())
    }

    /// See [`Fixture::stop_among_arms`].
    pub fn stop_at(&self, slot: &Slot) -> Option<&'a Stop> {
        self.fixture.stop_among_arms().filter(|_| self.old.branch().due_for(slot).is_some())
    }

    fn retype(&self, stored: &Handoff, slot: Slot) -> Result<HandoffEvent> {
        let (payload, by) = (stored.value().unwrap_or_default(), stored.by.as_deref().unwrap_or_default());
        Ok(HandoffEvent {
            first_edit: stored.first_edit.clone(),
            ..self.engine().judge_typed(slot, stored.id, payload, by)?
        })
    }

    /// Gives a turn the time that the stored one had.
    pub fn repeat_time(&mut self, slot: &Slot) -> Result<()> {
        let (run, times) = (&self.writer.run, &self.old.times);
        let Some(turn) = (!times.is_empty()).then(|| run.turn_id(slot)).filter(|it| !run.times.contains_key(it)) else {
            return Ok(());
        };
        let paired = || self.counterparts.old_turn(&turn).or_else(|| self.counterparts.in_its_place(run, slot, None));
        let time = times.get(&turn).or_else(|| times.get(paired()?)).cloned();
        time.map_or(Ok(()), |time| self.apply(Event::Time { turn, time }))
    }

    /// Gives an attempt what the stored one read from a store, so that a replay needs none.
    pub fn repeat_read(&mut self, slot: &Slot) -> Result<()> {
        if self.fixture.memory.is_empty() {
            return Ok(());
        }
        let (run, branch) = (&self.writer.run, self.writer.run.branch());
        let turn_id = run.turn_id(slot);
        let paired = self.counterparts.old_turn(&turn_id).or_else(|| self.counterparts.in_its_place(run, slot, None));
        let is_it = |stored: &&Handoff| {
            let own = self.old.turn_id(&Slot { agent: stored.slot.turn_of().clone(), ..stored.slot.clone() });
            !stored.memory.read.is_empty()
                && stored.slot.attempt == slot.attempt
                && (own == turn_id || Some(&*own) == paired)
        };
        let stored = self.old.history().map(|(stored, _)| stored).find(is_it);
        match stored.filter(|_| branch.due_for(slot).is_some_and(|due| due.read.is_none())) {
            Some(stored) => {
                self.apply(Event::Read { branch: branch.id, slot: slot.clone(), entries: stored.memory.read.clone() })
            }
            None => Ok(()),
        }
    }

    /// Makes the handoff of an attempt, under the id of the stored one that it repeats.
    pub fn judge(&mut self, slot: &Slot) -> Result<()> {
        self.pair(slot, None);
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
        if edit.is_none() && self.move_edit(id, is_same)? {
            return Ok(());
        } else if !is_same || !self.repeat_decisions(id, edit.is_some())? {
            return self.decide(id, self.engine().ruling(id));
        }
        let Some(edit) = edit else { return Ok(()) };
        self.last_edits.remove(edit.turn_id.as_str());
        self.add(self.retype(edit, self.slot_of_edit(id))?, Some(edit))
    }

    fn slot_of_edit(&self, id: HandoffId) -> Slot {
        let edited = self.writer.run.handoffs.get(&id).map(|it| it.slot.clone());
        Slot { replaces: Some(id), ..edited.unwrap_or_default() }
    }

    /// Where a turn that was edited now ends on another payload, makes the same changes to that. Gives whether it did.
    fn move_edit(&mut self, id: HandoffId, is_same: bool) -> Result<bool> {
        let (old, Some(fresh)) = (self.old, self.writer.run.handoffs.get(&id).cloned()) else { return Ok(false) };
        let turn = self.counterparts.old_turn(&fresh.turn_id).filter(|_| self.moves_edits);
        let Some(edit) = turn.and_then(|turn| self.last_edits.get(turn)).copied() else { return Ok(false) };
        let was_retried = old.find(id).and_then(|(_, it)| it.asked_again()).is_some_and(|again| again.by.is_some());
        let goes_on = is_same && was_retried || self.engine().ruling(id).action == Action::Retry;
        // An answer is no answer to another question.
        let Some((original, changes)) =
            old.original_of(edit).zip(old.field_edit(edit)).filter(|_| !goes_on && !fresh.is_question())
        else {
            return Ok(false);
        };
        self.last_edits.remove(edit.turn_id.as_str());
        let name = format!("the hand edit of {} {}", original.id, original.slot.agent);
        let by = edit.by.as_deref().unwrap_or_default();
        let made = match changes.apply(fresh.value().unwrap_or_else(|| json!({})), Overlap::Replace) {
            Ok(payload) => self.engine().judge_typed(self.slot_of_edit(id), edit.id, payload, by)?,
            Err(field) => {
                self.notes.push(format!("{name} no longer fits: the new payload has no such `{field}`"));
                return Ok(false);
            }
        };
        if let Some(check) = made.failures().find(|check| edit.failures().all(|then| then.name != check.name)) {
            self.notes.push(format!("{name} no longer fits: with it, the check `{}` fails", check.name));
            return Ok(false);
        }
        self.notes.push(changes.applied_again(&name));
        let edited = old.attempts_up_to(edit).skip(1).take_while(|it| it.slot.attempt == edit.slot.attempt);
        let marks = edited.filter_map(|it| old.find(it.id)).flat_map(|(_, standing)| &standing.decisions);
        for mark in marks.filter(|it| it.action == Action::Review && it.by.is_some()) {
            self.decide(id, mark.clone())?;
        }
        self.fresh = Some(NewHandoff { id: edit.id, stored: Some(edit), is_same: true });
        self.apply(Event::from(HandoffEvent { first_edit: Some(changes.to_json().into()), ..made })).map(|()| true)
    }

    fn is_same_output(&self, handoff: &HandoffEvent, stored: &Handoff) -> bool {
        let raw = self.writer.run.calls_of(&handoff.calls).next_back().map(|call| &call.reply.text);
        (handoff.payload == stored.payload || handoff.value() == stored.value())
            && (!handoff.is_question() || handoff.onward.review == stored.onward.review)
            && (handoff.payload.is_some() || raw == stored.answer.as_ref().map(|call| &call.reply.text))
    }

    /// A template can print `errors`, so a check that came out the same keeps the words it was stored
    /// with. Otherwise a new Baton's wording would change the author's prompt.
    fn keep_wording(&self, handoff: &mut HandoffEvent, stored: &Handoff) {
        let agent = &stored.slot.agent;
        let today = self
            .pipeline
            .agent(&handoff.slot.agent)
            .ok()
            .map(|agent| &agent.contract.definition)
            .filter(|it| !it.is_null());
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
                // What it let through now passes, and the person has still agreed to it.
                Some(_) if decision.action == Action::Override && self.still_applies(id, &approval(decision)) => {
                    approval(decision)
                }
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

/// The fingerprint under which a stored run would have it.
fn request_of(prompt: &Prompt, counterparts: &Counterparts) -> String {
    let is_known = counterparts.has_request(&prompt.fingerprint);
    if is_known { prompt.fingerprint.clone() } else { Message::fingerprint_of(&prompt.messages) }
}

fn approval(overriding: &Decision) -> Decision {
    Decision { action: Action::Approve, excuses: Vec::new(), ..overriding.clone() }
}
