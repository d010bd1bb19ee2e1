//! Runs today's pipeline on a fixture's replies, edits and decisions.

use std::collections::HashMap;

use super::Watcher;
use super::caller::Caller;
use crate::base::{Error, Result};
use crate::engine::{self, Engine, Exchange, Request};
use crate::pipeline::{Budget, Pipeline};
use crate::session::{
    Action, Event, Fixture, Handoff, HandoffEvent, HandoffId, Origin, Replies, Run, Slot, Start, Status,
};

pub struct Replay {
    /// What the fixture would be if it were saved today.
    pub fixture: Fixture,
    /// The attempt at which the replay had no reply to give.
    pub missing: Option<Slot>,
    pub live_calls: usize,
    /// Where the replayed run stands.
    pub status: Status,
    /// Why a model could not be asked again.
    pub failure: Option<Error>,
}

/// With a `model`, a reply that is stale or missing is asked for again.
pub async fn replay(fixture: &Fixture, model: Option<&str>) -> Result<Replay> {
    // A budget is for what a run spends, and a replay repeats what was spent already.
    let (pipeline, (old, _)) = (Pipeline { budget: Budget::default(), ..fixture.load_pipeline()? }, fixture.thaw()?);
    let mut replayer = Replayer {
        fixture,
        old: &old,
        pipeline: &pipeline,
        run: Run::default(),
        replies: HashMap::new(),
        edits: HashMap::new(),
    };
    for (handoff, _) in old.history() {
        match handoff.origin {
            Origin::Edit => replayer.edits.insert(handoff.slot.replaces, handoff),
            _ => replayer.replies.insert((handoff.seat.clone(), handoff.slot.attempt), handoff),
        };
    }
    replayer.begin(model)?;

    let (mut caller, mut watcher): (_, Watcher) = (Caller::default(), Box::new(drop));
    let (mut missing, mut live_calls, mut failure) = (None, 0, None);
    while let Some(request) = replayer.engine().pending().into_iter().next() {
        let engine = replayer.engine();
        let (slot, prompt) = match request {
            // The fixture was saved at this point.
            Request::Decide(_) => break,
            Request::Call(slot, _) | Request::Stop(slot, _) if replayer.was_left_at(&slot) => break,
            Request::Judge(slot) => {
                let stored = replayer.stored_reply(&slot);
                replayer.add(engine.judge_reply(&slot)?, stored)?;
                continue;
            }
            Request::Stop(slot, stop) => {
                engine.stop(slot, stop).map(|event| replayer.apply(event)).transpose()?;
                break;
            }
            Request::Call(slot, prompt) => (slot, prompt),
        };
        let stored = replayer.stored_reply(&slot).and_then(|handoff| handoff.answer.as_ref()).map(|call| &call.reply);
        let event = match stored.filter(|reply| model.is_none() || reply.answers == prompt.fingerprint) {
            Some(reply) => Some(engine.call(slot, &prompt, Exchange::recorded(reply.clone()))),
            None if model.is_some() => {
                live_calls += usize::from(!caller.will_try_again());
                caller.ask(engine, slot, prompt, &mut watcher, std::future::pending()).await?
            }
            None => {
                missing = Some(slot);
                break;
            }
        };
        event.map(|event| replayer.apply(event)).transpose()?;
        failure = replayer.run.error().filter(|_| !caller.will_try_again());
        if failure.is_some() {
            break;
        }
    }
    Ok(Replay {
        fixture: Fixture::freeze(&replayer.run, &pipeline),
        missing,
        live_calls,
        status: replayer.run.status(),
        failure,
    })
}

struct Replayer<'a> {
    fixture: &'a Fixture,
    old: &'a Run,
    pipeline: &'a Pipeline,
    run: Run,
    /// By seat and attempt, never by order or id.
    replies: HashMap<(String, u32), &'a Handoff>,
    /// By the handoff that each replaces. One that replaces nothing was supplied to start the run.
    edits: HashMap<Option<HandoffId>, &'a Handoff>,
}

impl<'a> Replayer<'a> {
    fn engine(&self) -> Engine<'_> {
        Engine { run: &self.run, pipeline: self.pipeline }
    }

    fn apply(&mut self, event: Event) -> Result<()> {
        self.run.apply(event).map_err(Error::new)
    }

    fn begin(&mut self, model: Option<&str>) -> Result<()> {
        let supplied = self.edits.get(&None).copied();
        let mut input = self.pipeline.input.clone();
        input.extend(self.fixture.input.clone());
        let to = if supplied.is_some() { Vec::new() } else { vec![self.pipeline.start.clone()] };
        self.apply(Event::Start(Start { name: self.pipeline.name.clone(), input, to }))?;
        self.apply(Event::Pipeline(self.pipeline.source.clone()))?;
        self.apply(Event::Replies(model.map_or(Replies::Pipeline, |model| Replies::Model(model.to_owned()))))?;
        match supplied {
            Some(stored) => self.add(self.retype(stored)?, supplied),
            None => Ok(()),
        }
    }

    fn stored_reply(&self, slot: &Slot) -> Option<&'a Handoff> {
        self.replies.get(&(self.run.seat(slot), slot.attempt)).copied()
    }

    /// Whether the fixture was saved while this attempt had yet to be made.
    fn was_left_at(&self, slot: &Slot) -> bool {
        self.old.branch().due_for(slot).is_some_and(|due| due.stop.is_none())
    }

    fn retype(&self, stored: &Handoff) -> Result<HandoffEvent> {
        let (payload, by) = (stored.value().unwrap_or_default(), stored.by.as_deref().unwrap_or_default());
        self.engine().judge_typed(stored.slot.clone(), payload, by)
    }

    /// Adds a handoff under the id of the stored one that it repeats, then does to it what was done then.
    fn add(&mut self, mut handoff: HandoffEvent, mut stored: Option<&'a Handoff>) -> Result<()> {
        loop {
            let last = self.run.handoffs.keys().next_back().max(self.old.handoffs.keys().next_back());
            let id = stored.map_or_else(|| HandoffId::after(last), |stored| stored.id);
            // What a person decided holds only for what they saw.
            let same = stored.filter(|stored| self.is_same_output(&handoff, stored));
            if let Some(same) = same {
                self.keep_wording(&mut handoff, same);
            }
            self.apply(Event::Handoff(HandoffEvent { id, ..handoff }))?;
            let edit = same.and_then(|_| self.edits.get(&Some(id)).copied());
            if same.is_none() || !self.repeat_decisions(id, edit.is_some())? {
                return self.apply(self.engine().policy(id));
            }
            let Some(edit) = edit else { return Ok(()) };
            (handoff, stored) = (self.retype(edit)?, Some(edit));
        }
    }

    fn is_same_output(&self, handoff: &HandoffEvent, stored: &Handoff) -> bool {
        let raw = self.run.calls_of(&handoff.calls).next_back().map(|call| &call.reply.text);
        handoff.payload == stored.payload
            && (handoff.payload.is_some() || raw == stored.answer.as_ref().map(|call| &call.reply.text))
    }

    /// A template can print `errors`, so a check that came out the same keeps the words it was stored
    /// with. Otherwise a new Baton's wording would change the author's prompt.
    fn keep_wording(&self, handoff: &mut HandoffEvent, stored: &Handoff) {
        let agent = &stored.slot.agent;
        let today = self.pipeline.agent(agent).ok().map(|agent| &agent.contract.definition);
        let received =
            |run: &Run, slot: &Slot| run.inputs_of(slot).map(|input| input.payload.clone()).collect::<Vec<_>>();
        let same_contract = today == self.fixture.contracts.get(agent).map(|contract| &contract.0);
        if same_contract && received(&self.run, &handoff.slot) == received(self.old, &stored.slot) {
            for (check, then) in handoff.checks.iter_mut().zip(&stored.checks) {
                if (&check.name, check.result) == (&then.name, then.result) {
                    check.detail.clone_from(&then.detail);
                }
            }
        }
    }

    /// Gives `false` where a person's decision no longer applies, and the pipeline's rules must decide.
    fn repeat_decisions(&mut self, id: HandoffId, edit_follows: bool) -> Result<bool> {
        let stored = self.old.find(id).map(|(_, standing)| standing.decisions.as_slice()).unwrap_or_default();
        for (index, decision) in stored.iter().enumerate() {
            let event = match decision.by {
                None => self.engine().policy(id),
                Some(_) => {
                    let excused = self.run.find(id).is_some_and(|(handoff, _)| {
                        handoff.failures().all(|check| decision.excuses.contains(&check.name))
                    });
                    if engine::allows(&self.run, id, decision.action).is_err()
                        || decision.action == Action::Override && !excused
                    {
                        return Ok(false);
                    }
                    Event::Decision { branch: self.run.branch().id, handoff: id, decision: decision.clone() }
                }
            };
            // Baton once held what now passes. The person who then stepped in still has the last word.
            let forwards = matches!(&event, Event::Decision { decision, .. } if decision.action == Action::Forward);
            if !(forwards && (edit_follows || index + 1 < stored.len())) {
                self.apply(event)?;
            }
        }
        Ok(true)
    }
}
