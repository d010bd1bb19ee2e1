//! Runs today's pipeline on a fixture's replies, edits and decisions, asking a model for some of them.

use std::future::Future;
use std::pin::pin;

use super::caller::{self, Caller, Sequel};
use super::expect::{self, Expectation};
use super::replayer::Replayer;
use super::{Update, Watcher};
use crate::base::{Error, Result};
use crate::engine::{Exchange, Prompt, Request};
use crate::pipeline::Pipeline;
use crate::session::{Fixture, HandoffId, Log, Replies, Reply, Run, Slot};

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
        let Self { fixture, pipeline, live, model, log, watcher } = self;
        let (conditions, (old, _), mut cancel) = (expect::read(fixture, pipeline)?, fixture.thaw()?, pin!(cancel));
        let replayer = Replayer::begin(fixture, &old, pipeline, model.map_or(Replies::Pipeline, Replies::Model))?;
        let mut live_agents = pipeline.agents.iter().filter(|agent| live.names(&agent.name));
        live_agents.try_for_each(|agent| caller::preflight_one(replayer.engine(), agent))?;

        let mut course = Course {
            replayer,
            live,
            log,
            watcher,
            caller: Caller::default(),
            left: Vec::new(),
            missing: None,
            live_calls: 0,
        };
        let mut failure = None;
        while let Some((slot, prompt)) = course.next_call()? {
            if course.answer(slot, prompt, cancel.as_mut()).await? == Sequel::GiveUp {
                failure = course.replayer.run.error();
                break;
            }
        }
        course.sync()?;
        let Course { replayer, missing, live_calls, .. } = course;
        let (expectations, not_repeated) =
            (expect::judge(conditions, &old, replayer.engine()), replayer.not_repeated());
        let run = replayer.run;
        Ok(Replay { old, run, missing, live_calls, failure, expectations, not_repeated })
    }
}

/// A replay under way. It makes one attempt at a time.
struct Course<'a> {
    replayer: Replayer<'a>,
    live: Live,
    log: Option<Log>,
    watcher: Watcher,
    caller: Caller,
    /// The attempts that go no further. The other arms do.
    left: Vec<Slot>,
    missing: Option<Slot>,
    live_calls: usize,
}

impl Course<'_> {
    fn sync(&mut self) -> Result<()> {
        let events = std::mem::take(&mut self.replayer.unlogged);
        self.log.as_mut().map_or(Ok(()), |log| log.append(&events)).map(|()| (self.watcher)(Update::Logged(events)))
    }

    /// Does all that needs no reply, up to the next attempt that does.
    fn next_call(&mut self) -> Result<Option<(Slot, Prompt)>> {
        loop {
            let Some(slot) =
                self.replayer.engine().ready().into_iter().find(|slot| !self.left.iter().any(|it| it.stands_for(slot)))
            else {
                match self.conclude()? {
                    true => continue,
                    false => return Ok(None),
                }
            };
            self.replayer.repeat_read(&slot)?;
            let (engine, was_left) = (self.replayer.engine(), self.replayer.was_left_at(&slot));
            let stopped = self.replayer.stop_at(&slot);
            match stopped.map_or_else(|| engine.request(slot.clone()), |stop| Request::Stop(slot.clone(), stop.clone()))
            {
                Request::Judge(slot) if engine.has_reply(&slot) || !was_left => self.replayer.judge(&slot)?,
                Request::Call(slot, prompt) if self.live.names(&slot.agent) || !was_left => {
                    return Ok(Some((slot, prompt)));
                }
                Request::Stop(slot, stop) if stopped.is_some() || !was_left => {
                    self.left.push(slot.clone());
                    engine.stop(slot, stop).map(|event| self.replayer.apply(event)).transpose()?;
                }
                // The fixture was saved at this point.
                Request::Judge(slot) | Request::Call(slot, _) | Request::Stop(slot, _) => self.left.push(slot),
            }
        }
    }

    /// With no attempt to make. Gives `false` where nothing is left to do either.
    fn conclude(&mut self) -> Result<bool> {
        std::mem::take(&mut self.replayer.aborts).into_iter().try_for_each(|abort| self.replayer.apply(abort))?;
        let engine = self.replayer.engine();
        let leads_to_a_live_agent =
            |id: &HandoffId| engine.run.find(*id).is_some_and(|(it, _)| it.to.iter().any(|to| self.live.names(to)));
        let undecided = engine.undecided().find(leads_to_a_live_agent).map(|id| engine.policy(id));
        match (engine.final_merge(), undecided.or_else(|| engine.consequence())) {
            (Some(slot), _) => self.replayer.judge(&slot)?,
            (None, Some(event)) => self.replayer.apply(event)?,
            (None, None) => return Ok(false),
        }
        Ok(true)
    }

    async fn answer(&mut self, slot: Slot, prompt: Prompt, cancel: impl Future<Output = ()>) -> Result<Sequel> {
        let (engine, stored) =
            (self.replayer.engine(), self.replayer.stored_reply(&slot).and_then(|it| it.answer.as_ref()));
        let event = match stored {
            _ if self.live.asks(&slot, &prompt, stored.map(|call| &call.reply)) => {
                self.live_calls += usize::from(!self.caller.will_try_again(&slot));
                let Some(flight) = self.caller.begin(engine, slot.clone(), prompt)? else { return Ok(Sequel::GiveUp) };
                self.sync()?;
                self.caller.land(self.replayer.engine(), flight.fly(self.watcher.clone(), cancel).await)
            }
            Some(call) => {
                Some(engine.call(slot.clone(), &prompt, Exchange::recorded(call.reply.clone(), call.error().cloned())))
            }
            None => {
                self.left.push(self.missing.insert(slot).clone());
                return Ok(Sequel::GoOn);
            }
        };
        let sent = event.map(|event| self.replayer.apply(event)).transpose()?.is_some();
        // A recording is not to be replaced by the failure of the call that was meant to renew it.
        let may_fail = stored.is_some_and(|call| call.error().is_some()) || self.live.names(&slot.agent);
        match self.caller.sequel(self.replayer.engine(), &slot, sent) {
            Sequel::Report if may_fail => self.replayer.judge(&slot).map(|()| Sequel::GoOn),
            Sequel::Report => Ok(Sequel::GiveUp),
            sequel => Ok(sequel),
        }
    }
}

impl Replay {
    /// What `stored` would be if it were saved today.
    pub fn replacement_for(&self, stored: &Fixture) -> Result<Fixture> {
        let mut fixture = Fixture::freeze(&self.run)?;
        expect::carry_over(stored, &mut fixture).map(|()| fixture)
    }
}
