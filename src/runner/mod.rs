//! Carries out the engine's requests and logs the results. Nothing is reported as done before it is on disk.

mod caller;
mod expect;
mod experiment;
#[cfg(test)]
mod guarantees;
mod launch;
mod queue;
mod redo;
mod replay;
mod replayer;
mod sides;
mod stored;

use std::future::Future;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use jiff::Timestamp;
use serde_json::Value;

pub use expect::Expectation;
pub use experiment::{Experiment, Terms};
pub use launch::{Launch, answers_from_recording};
pub use queue::Waiting;
pub use redo::{Redo, Revision, idle_changes};
pub use replay::{Live, Replay, Replaying};
pub use stored::{Snapshot, save};

use crate::base::{Error, Result};
use crate::engine::{self, Breakpoint, Choice, Engine, Hit, Prompt, Request};
use crate::pipeline::{Budget, Pipeline};
use crate::provider::Endpoint;
use crate::session::{BranchId, CallOutcome, Event, HandoffId, Log, Replies, Run, Slot};
use caller::Caller;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// Stop at the next handoff, for the operator to decide.
    Step,
    /// Follow the pipeline's rules until the run ends, needs a person or meets a breakpoint.
    Continue,
}

pub enum Update {
    /// These events are now on disk.
    Logged(Vec<Event>),
    /// The current branch now runs with this version.
    Pipeline(Result<Arc<Pipeline>>),
    /// A call begins, once `wait` is over.
    Calling { slot: Slot, model: String, prompt: Prompt, notes: Vec<String>, wait: Duration },
    /// More of the reply to the call in flight.
    Streamed { text: String, reasoning: String },
}

pub type Watcher = Box<dyn FnMut(Update) + Send>;

pub struct Runner {
    run: Run,
    /// Either error says why this run can only be looked at.
    log: Result<Log>,
    /// The version that the current branch runs with.
    pipeline: Result<Arc<Pipeline>>,
    /// The events that begin a new session. They are written with the first thing that happens in it.
    opening: Vec<Event>,
    /// Applied to the run, and waiting for the next sync.
    staged: Vec<Event>,
    caller: Caller,
    watcher: Watcher,
    /// They last as long as the process, and are no part of the session.
    pub breakpoints: Vec<Breakpoint>,
    /// Something to tell the person about the file, such as a torn last line.
    pub notice: Option<String>,
}

/// Who is deciding, for the record.
pub fn operator() -> String {
    ["USER", "USERNAME"].iter().find_map(|name| std::env::var(name).ok()).unwrap_or_else(|| "operator".into())
}

/// The time of a decision, to the second.
fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}

pub fn runtime() -> Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| Error::new(format!("cannot start: {error}")))
}

impl Runner {
    pub fn run(&self) -> &Run {
        &self.run
    }

    pub fn pipeline(&self) -> Result<Arc<Pipeline>> {
        self.pipeline.clone()
    }

    /// The session file, which may not have been written yet.
    pub fn path(&self) -> Result<&Path> {
        self.log.as_ref().map(Log::path).map_err(Error::clone)
    }

    pub fn watch(&mut self, watcher: Watcher) {
        self.watcher = watcher;
    }

    pub fn decide(&mut self, choice: Choice) -> Result<()> {
        self.commit(engine::decide(&self.run, choice, &operator(), now())?)
    }

    pub fn edit(&mut self, id: HandoffId, payload: Value) -> Result<()> {
        let pipeline = self.pipeline()?;
        self.commit(Engine { run: &self.run, pipeline: &pipeline }.edit(id, payload, &operator())?)
    }

    pub fn select(&mut self, branch: BranchId) -> Result<()> {
        self.run.branch_named(branch)?;
        if branch == self.run.branch().id { Ok(()) } else { self.commit(vec![Event::Select { branch }]) }
    }

    pub fn use_model(&mut self, model: &str) -> Result<()> {
        Endpoint::resolve(model)?;
        self.commit(vec![Event::Replies(Replies::Model(model.to_owned()))])
    }

    pub fn set_budget(&mut self, budget: Budget) -> Result<()> {
        self.commit(vec![Event::Budget(budget)])
    }

    /// Finds what would stop the agents that are still to run: a missing model, key or price.
    pub fn preflight(&self) -> Result<()> {
        let (pipeline, branch) = (self.pipeline()?, self.run.branch());
        let receivers =
            branch.open.iter().filter_map(|&id| self.run.find(id)).filter(|(_, standing)| standing.waiting().is_none());
        let mut agents =
            branch.due.iter().map(|due| &due.slot.agent).chain(receivers.flat_map(|(handoff, _)| &handoff.to));
        agents.try_for_each(|agent| caller::preflight(Engine { run: &self.run, pipeline: &pipeline }, agent))
    }

    /// Goes on until `pace` says to stop, a call fails for good, or `cancel` completes.
    /// Gives the breakpoint that paused it, if one did. None applies to a handoff that is there already.
    pub async fn advance(&mut self, pace: Pace, cancel: impl Future<Output = ()>) -> Result<Option<Hit>> {
        let (pipeline, mut cancel) = (self.pipeline()?, pin!(cancel));
        let (seen, mut hit) = (self.run.branch().open.clone(), None);
        self.caller.start_over();
        loop {
            let engine = Engine { run: &self.run, pipeline: &pipeline };
            match engine.pending().into_iter().next() {
                None => break,
                Some(Request::Decide(_)) if pace == Pace::Step => break,
                Some(Request::Decide(id)) => {
                    hit = engine.hit(if seen.contains(&id) { &[] } else { &self.breakpoints }, id);
                    if hit.is_some() {
                        break;
                    }
                    self.stage(engine.policy(id))?;
                }
                Some(Request::Judge(slot)) => self.stage(Event::Handoff(engine.judge_reply(&slot)?))?,
                Some(Request::Stop(slot, stop)) => {
                    engine.stop(slot, stop).map(|event| self.stage(event)).transpose()?;
                    break;
                }
                Some(Request::Call(slot, prompt)) => {
                    self.flush()?;
                    if cancel.as_mut().now_or_never().is_some() {
                        break;
                    }
                    let engine = Engine { run: &self.run, pipeline: &pipeline };
                    let Some(event) = self.caller.ask(engine, slot, prompt, &mut self.watcher, cancel.as_mut()).await?
                    else {
                        break;
                    };
                    let done = matches!(&event, Event::Call(call) if call.outcome == CallOutcome::Done);
                    self.stage(event)?;
                    if !done && !self.caller.will_try_again() {
                        break;
                    }
                }
            }
        }
        self.flush().map(|()| hit)
    }

    fn stage(&mut self, event: Event) -> Result<()> {
        self.run.apply(event.clone()).map_err(Error::new)?;
        self.staged.push(event);
        Ok(())
    }

    /// Logs a person's decision. If the write fails, the run is as it was.
    fn commit(&mut self, events: Vec<Event>) -> Result<()> {
        self.flush()?;
        self.log.as_mut().map_err(|error| error.clone())?.append(&events)?;
        let version = self.run.branch().setup.version;
        events.iter().try_for_each(|event| self.run.apply(event.clone())).map_err(Error::new)?;
        if version != self.run.branch().setup.version {
            self.pipeline = self.run.pipeline(self.run.branch().setup.version).map(Arc::new);
            (self.watcher)(Update::Pipeline(self.pipeline.clone()));
        }
        (self.watcher)(Update::Logged(events));
        Ok(())
    }

    /// Syncs all that has happened. If the write fails, a reply that was paid for waits here for the next try.
    pub fn flush(&mut self) -> Result<()> {
        let log = self.log.as_mut().map_err(|error| error.clone())?;
        if !self.opening.is_empty() {
            log.append(&self.opening)?;
            self.opening.clear();
        }
        if !self.staged.is_empty() {
            log.append(&self.staged)?;
            (self.watcher)(Update::Logged(std::mem::take(&mut self.staged)));
        }
        Ok(())
    }
}
