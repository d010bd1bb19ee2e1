//! Runs today's pipeline on a fixture's replies, edits and decisions, asking a model for some of them.

use std::future::Future;
use std::pin::pin;

use super::caller::{self, Caller};
use super::expect::{self, Expectation};
use super::replayer::Replayer;
use super::{Update, Watcher};
use crate::base::{Error, Result};
use crate::engine::{Exchange, Prompt, Request};
use crate::pipeline::Pipeline;
use crate::session::{CallOutcome, Event, Fixture, HandoffId, Log, Replies, Reply, Run, Slot};

/// Which replies come from a model.
pub enum Live {
    None,
    /// Those that are stale or missing.
    Outdated,
    Agents(Vec<String>),
}

impl Live {
    fn names(&self, agent: &str) -> bool {
        matches!(self, Self::Agents(agents) if agents.iter().any(|name| name == agent))
    }

    fn asks(&self, slot: &Slot, prompt: &Prompt, stored: Option<&Reply>) -> bool {
        let outdated = stored.is_none_or(|reply| reply.answers != prompt.fingerprint);
        self.names(&slot.agent) || matches!(self, Self::Outdated) && outdated
    }
}

/// A replay that is about to be made.
pub struct Replaying<'a> {
    pub fixture: &'a Fixture,
    pub pipeline: &'a Pipeline,
    pub live: Live,
    /// In place of those that the pipeline names.
    pub model: Option<String>,
    /// Where to keep the new run as a session.
    pub log: Option<Log>,
    pub watcher: Watcher,
}

pub struct Replay {
    pub old: Run,
    pub run: Run,
    /// The attempt at which the replay had no reply to give.
    pub missing: Option<Slot>,
    pub live_calls: usize,
    /// Why a model could not be asked again.
    pub failure: Option<Error>,
    pub expectations: Vec<Expectation>,
    /// The edits and decisions that were made on payloads which this run does not have.
    pub not_repeated: Vec<String>,
}

impl Replaying<'_> {
    pub async fn run(self, cancel: impl Future<Output = ()>) -> Result<Replay> {
        let Self { fixture, pipeline, live, model, mut log, watcher } = self;
        let (conditions, (old, _), mut cancel) = (expect::read(fixture, pipeline)?, fixture.thaw()?, pin!(cancel));
        let mut replayer = Replayer::begin(fixture, &old, pipeline, model.map_or(Replies::Pipeline, Replies::Model))?;
        let mut live_agents = pipeline.agents.iter().filter(|agent| live.names(&agent.name));
        live_agents.try_for_each(|agent| caller::preflight_one(replayer.engine(), agent))?;
        let mut sync = |replayer: &mut Replayer<'_>| {
            let events = std::mem::take(&mut replayer.unlogged);
            log.as_mut().map_or(Ok(()), |log| log.append(&events)).map(|()| watcher(Update::Logged(events)))
        };

        let (mut caller, mut missing, mut live_calls, mut failure) = (Caller::default(), None, 0, None);
        // The attempts that go no further. The other arms do.
        let mut left: Vec<Slot> = Vec::new();
        loop {
            let engine = replayer.engine();
            let leads_to_a_live_agent =
                |id: &HandoffId| engine.run.find(*id).is_some_and(|(it, _)| it.to.iter().any(|to| live.names(to)));
            let undecided = engine.undecided().find(leads_to_a_live_agent);
            let ready = engine.ready().into_iter().find(|slot| !left.iter().any(|it| it.stands_for(slot)));
            let Some(slot) = ready else {
                match (undecided, engine.final_merge()) {
                    (Some(id), _) => replayer.apply(engine.policy(id))?,
                    (None, Some(slot)) => replayer.judge(&slot)?,
                    (None, None) if let Some(event) = engine.consequence() => replayer.apply(event)?,
                    (None, None) => break,
                }
                continue;
            };
            if let Some(stop) = fixture.stop_among_arms().filter(|_| old.branch().due_for(&slot).is_some()) {
                left.push(slot.clone());
                engine.stop(slot, stop.clone()).map(|event| replayer.apply(event)).transpose()?;
                continue;
            }
            replayer.repeat_read(&slot)?;
            let engine = replayer.engine();
            let (slot, prompt) = match engine.request(slot) {
                Request::Judge(slot) if engine.has_reply(&slot) || !replayer.was_left_at(&slot) => {
                    replayer.judge(&slot)?;
                    continue;
                }
                Request::Call(slot, prompt) if live.names(&slot.agent) || !replayer.was_left_at(&slot) => {
                    (slot, prompt)
                }
                Request::Stop(slot, stop) if !replayer.was_left_at(&slot) => {
                    left.push(slot.clone());
                    engine.stop(slot, stop).map(|event| replayer.apply(event)).transpose()?;
                    continue;
                }
                // The fixture was saved at this point.
                Request::Judge(slot) | Request::Call(slot, _) | Request::Stop(slot, _) => {
                    left.push(slot);
                    continue;
                }
            };
            let (stored, survives) = (
                replayer.stored_reply(&slot).and_then(|handoff| handoff.answer.as_ref()),
                engine.survives_failure(&slot),
            );
            let event = match stored {
                _ if live.asks(&slot, &prompt, stored.map(|call| &call.reply)) => {
                    live_calls += usize::from(!caller.will_try_again(&slot));
                    let Some(flight) = caller.begin(engine, slot.clone(), prompt)? else { break };
                    sync(&mut replayer)?;
                    caller.land(replayer.engine(), flight.fly(watcher.clone(), cancel.as_mut()).await)
                }
                Some(call) => Some(engine.call(
                    slot.clone(),
                    &prompt,
                    Exchange::recorded(call.reply.clone(), call.error().cloned()),
                )),
                None => {
                    left.push(missing.insert(slot).clone());
                    continue;
                }
            };
            let outcome =
                if let Some(Event::Call(call)) = &event { call.outcome.clone() } else { CallOutcome::Cancelled };
            event.map(|event| replayer.apply(event)).transpose()?;
            match outcome {
                CallOutcome::Done => {}
                CallOutcome::Failed(_) if caller.will_try_again(&slot) => {}
                // A recording is not to be replaced by the failure of the call that was meant to renew it.
                CallOutcome::Failed(_)
                    if survives && (stored.is_some_and(|call| call.error().is_some()) || live.names(&slot.agent)) =>
                {
                    replayer.judge(&slot)?
                }
                _ => {
                    failure = replayer.run.error();
                    break;
                }
            }
        }
        sync(&mut replayer)?;
        let (expectations, not_repeated) =
            (expect::judge(conditions, &old, replayer.engine()), replayer.not_repeated());
        let run = replayer.run;
        Ok(Replay { old, run, missing, live_calls, failure, expectations, not_repeated })
    }
}

impl Replay {
    /// What `stored` would be if it were saved today.
    pub fn replacement_for(&self, stored: &Fixture) -> Result<Fixture> {
        let mut fixture = Fixture::freeze(&self.run)?;
        expect::carry_over(stored, &mut fixture).map(|()| fixture)
    }
}
