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
use crate::session::{CallOutcome, Event, Fixture, Log, Replies, Reply, Run, Slot};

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
        let Self { fixture, pipeline, live, model, mut log, mut watcher } = self;
        let (conditions, (old, _), mut cancel) = (expect::read(fixture, pipeline)?, fixture.thaw()?, pin!(cancel));
        let mut replayer = Replayer::begin(fixture, &old, pipeline, model.map_or(Replies::Pipeline, Replies::Model))?;
        let mut live_agents = pipeline.agents.iter().filter(|agent| live.names(&agent.name));
        live_agents.try_for_each(|agent| caller::preflight_one(replayer.engine(), agent))?;
        let mut sync = |replayer: &mut Replayer<'_>, watcher: &mut Watcher| {
            let events = std::mem::take(&mut replayer.unlogged);
            log.as_mut().map_or(Ok(()), |log| log.append(&events)).map(|()| watcher(Update::Logged(events)))
        };

        let (mut caller, mut missing, mut live_calls, mut failure) = (Caller::default(), None, 0, None);
        while let Some(request) = replayer.engine().pending().into_iter().next() {
            let engine = replayer.engine();
            let (slot, prompt) = match request {
                Request::Decide(id)
                    if engine.run.find(id).is_some_and(|(it, _)| it.to.iter().any(|to| live.names(to))) =>
                {
                    replayer.apply(engine.policy(id))?;
                    continue;
                }
                // The fixture was saved at this point.
                Request::Decide(_) => break,
                Request::Call(slot, _) | Request::Stop(slot, _)
                    if replayer.was_left_at(&slot) && !live.names(&slot.agent) =>
                {
                    break;
                }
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
            let stored =
                replayer.stored_reply(&slot).and_then(|handoff| handoff.answer.as_ref()).map(|call| &call.reply);
            if !live.asks(&slot, &prompt, stored) {
                let Some(reply) = stored else {
                    missing = Some(slot);
                    break;
                };
                replayer.apply(engine.call(slot, &prompt, Exchange::recorded(reply.clone())))?;
                continue;
            }
            live_calls += usize::from(!caller.will_try_again());
            sync(&mut replayer, &mut watcher)?;
            let Some(event) = caller.ask(replayer.engine(), slot, prompt, &mut watcher, cancel.as_mut()).await? else {
                break;
            };
            let done = matches!(&event, Event::Call(call) if call.outcome == CallOutcome::Done);
            replayer.apply(event)?;
            if !done && !caller.will_try_again() {
                failure = replayer.run.error();
                break;
            }
        }
        sync(&mut replayer, &mut watcher)?;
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
