//! Carries out the engine's requests and logs the results. Nothing is reported as done before it is on disk.

mod advance;
mod cache;
mod caller;
mod dispatch;
mod expect;
mod experiment;
#[cfg(test)]
mod guarantees;
mod keys;
mod launch;
mod memory;
#[cfg(test)]
mod patterns;
mod probe;
mod queue;
mod recorded;
mod redo;
mod replay;
mod replayer;
mod sides;
mod stored;
mod toolbox;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

pub use expect::Expectation;
pub use experiment::{Experiment, Terms};
pub use keys::own_keys;
pub use launch::{Launch, answers_from_recording};
pub use probe::Probing;
pub use queue::{Held, Waiting};
pub use redo::{Redo, Revision, idle_changes};
pub use replay::{Live, Replay, Replaying};
pub use stored::{Replayable, Snapshot, replay_command, save};

use crate::base::{Error, Result};
use crate::engine::{self, Breakpoint, Choice, Engine, Prompt};
use crate::pipeline::{Budget, Pipeline};
use crate::provider::Endpoint;
use crate::session::{Action, BranchId, Event, HandoffId, Log, Replies, Run, Slot, Text, ToolUse};
use crate::store::Store;
use dispatch::Dispatch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// Only ask the judges that are waited for, and carry out what a person decided before they had answered.
    Judges,
    /// Stop at the next handoffs, for the operator to decide.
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
    Calling { slot: Slot, work: Work, wait: Duration },
    /// Why nothing seems to happen.
    Notice(String),
    /// More of the reply to a call in flight.
    Streamed { slot: Slot, text: String, reasoning: String },
}

pub enum Work {
    Ask {
        model: String,
        prompt: Prompt,
        /// Of the request, as JSON text.
        body: Text,
        notes: Vec<String>,
    },
    /// A tool server.
    Start(String),
    Tool(ToolUse),
}

impl Work {
    /// What its agent is doing.
    pub fn words(&self) -> String {
        match self {
            Self::Ask { model, .. } => format!("is asking {model}"),
            Self::Start(server) => format!("waits for the tool server {server} to start"),
            Self::Tool(tool) => format!("is calling {}", tool.summary()),
        }
    }

    pub fn notes(&self) -> &[String] {
        if let Self::Ask { notes, .. } = self { notes } else { &[] }
    }
}

pub type Watcher = Arc<dyn Fn(Update) + Send + Sync>;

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
    dispatch: Dispatch,
    store: Option<Store>,
    /// How often in a row another process has had the store's lock.
    tries_for_lock: u32,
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
pub fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}

/// `None` where `cancel` comes first.
async fn unless<T>(cancel: impl Future<Output = ()>, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        () = cancel => None,
        result = work => Some(result),
    }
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

    /// For a caller that does not take signals itself, so that one ends its wait for a store's lock.
    pub fn decide(&mut self, choice: Choice) -> Result<()> {
        while !self.try_to_decide(choice.clone())? {
            std::thread::sleep(memory::LOCK_PAUSE);
        }
        Ok(())
    }

    /// Decides nothing if `cancel` completes while it waits for a store's lock.
    pub async fn decide_unless(&mut self, choice: Choice, cancel: impl Future<Output = ()>) -> Result<()> {
        let mut cancel = std::pin::pin!(cancel);
        while !self.try_to_decide(choice.clone())? {
            let waited = unless(cancel.as_mut(), tokio::time::sleep(memory::LOCK_PAUSE)).await;
            waited.ok_or_else(|| {
                Error::new("the memory store is still locked, so nothing was decided").hint("Try again.")
            })?;
        }
        Ok(())
    }

    fn try_to_decide(&mut self, choice: Choice) -> Result<bool> {
        let events = engine::decide(&self.run, choice, &operator(), now())?;
        let published: Option<Vec<Event>> =
            events.into_iter().map(|event| self.publish(event)).collect::<Result<_>>()?;
        published.map_or(Ok(false), |events| self.commit(events).map(|()| true))
    }

    /// Answers a question, and lets the answer through.
    pub fn answer(&mut self, id: HandoffId, text: &str) -> Result<()> {
        if !self.run.find(id).is_some_and(|(handoff, standing)| handoff.is_question() && standing.is_open()) {
            return Err(Error::new(format!("{id} is no open question")).hint("`baton review list` shows what waits."));
        } else if text.trim().is_empty() {
            return Err(Error::new("an answer needs some words").hint("To end the run instead, abort it."));
        }
        let handoff = self.run.next_id();
        self.edit(id, json!({"text": text.trim()}))?;
        self.decide(Choice { handoff, action: Action::Approve, note: None })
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
        caller::preflight(Engine { run: &self.run, pipeline: &*self.pipeline()? }, self.agents_ahead())
    }

    /// Those that are awaited, or are sent a handoff that can go on.
    fn agents_ahead(&self) -> Vec<&str> {
        let receivers = self.run.open_handoffs().filter(|(_, standing)| standing.waiting().is_none());
        let awaited = self.run.branch().due.iter().map(|due| &due.slot.agent);
        awaited.chain(receivers.flat_map(|(handoff, _)| &handoff.to)).map(String::as_str).collect()
    }

    fn stage(&mut self, event: Event) -> Result<()> {
        self.run.apply(event.clone()).map_err(Error::new)?;
        self.staged.push(event);
        Ok(())
    }

    /// Logs a person's decision. If the write fails, the run is as it was.
    fn commit(&mut self, events: Vec<Event>) -> Result<()> {
        self.flush()?;
        self.log.as_mut().map_err(|error| error.clone())?.append_as_one(&events)?;
        let version = self.run.branch().setup.version;
        events.iter().try_for_each(|event| self.run.apply(event.clone())).map_err(Error::new)?;
        if version != self.run.branch().setup.version {
            self.pipeline = self.run.current_pipeline().map(Arc::new);
            (self.watcher)(Update::Pipeline(self.pipeline.clone()));
        }
        cache::forget(&self.run, &events);
        (self.watcher)(Update::Logged(events));
        self.settle().and_then(|()| self.flush())
    }

    /// Stages what follows at once from how the branch stands.
    fn settle(&mut self) -> Result<()> {
        let Ok(pipeline) = self.pipeline() else { return Ok(()) };
        while let Some(event) = (Engine { run: &self.run, pipeline: &pipeline }).consequence() {
            self.stage(event)?;
        }
        Ok(())
    }

    /// Syncs all that has happened. If the write fails, a reply that was paid for waits here for the next try.
    pub fn flush(&mut self) -> Result<()> {
        self.write()?;
        self.sync()
    }

    fn write(&mut self) -> Result<()> {
        let log = self.log.as_mut().map_err(|error| error.clone())?;
        if !self.opening.is_empty() {
            log.append(&self.opening)?;
            self.opening.clear();
        }
        if self.staged.is_empty() { Ok(()) } else { log.write(&self.staged) }
    }

    /// Nothing may have been staged since the write.
    fn sync(&mut self) -> Result<()> {
        self.log.as_mut().map_or(Ok(()), Log::sync)?;
        if !self.staged.is_empty() {
            (self.watcher)(Update::Logged(std::mem::take(&mut self.staged)));
        }
        Ok(())
    }
}
