//! Carries out the engine's requests and logs the results.

mod advance;
mod batch;
mod cache;
mod caller;
mod comparison;
mod dispatch;
pub mod expect;
mod experiment;
#[cfg(test)]
mod guarantees;
mod judge;
mod keys;
mod launch;
mod memory;
mod needs;
#[cfg(test)]
mod patterns;
mod probe;
mod recorded;
mod redo;
mod replay;
mod replayable;
mod replayer;
pub mod resend;
mod sides;
mod stored;
mod toolbox;
mod trial;

use std::path::Path;
use std::sync::Arc;

pub use batch::{JOBS, resume_all};
pub use comparison::{Accept, Comparison, TestResult};
use dispatch::Dispatch;
pub use expect::Expectation;
pub use experiment::{Experiment, RunOptions};
pub use judge::Judge;
pub use keys::own_keys;
pub use launch::{Launch, answers_from_recording};
pub use needs::Needs;
pub use probe::ProbePlan;
pub use redo::{Redo, Revision, idle_changes, require_a_sequel};
pub use replay::{ALL_AGENTS, Live, Replay, ReplayPlan};
pub use replayable::Replayable;
pub use stored::{Saving, save};

use crate::base::Result;
use crate::engine::{Amendment, Attribution, Breakpoint, Engine};
use crate::ops::{Drive, IncomingReview, Reviews, Rules, Update, Watcher, Writer, now};
use crate::pipeline::{Budget, Pipeline};
use crate::provider::Endpoint;
use crate::session::{BranchId, CallId, Event, HandoffEvent, Replies, Run};
use crate::store::Store;

pub struct Runner {
    writer: Writer,
    /// The version that the current branch runs with. An error says why this run can only be looked at.
    pipeline: Result<Arc<Pipeline>>,
    dispatch: Dispatch,
    store: Option<Store>,
    reviews: Reviews,
    /// How often in a row another process has had the store's lock.
    tries_for_lock: u32,
    /// They last as long as the process, and are no part of the session.
    pub breakpoints: Vec<Breakpoint>,
    /// Something to tell the person about the file, such as a torn last line.
    pub notice: Option<String>,
}

impl Drive for Runner {
    fn writer(&self) -> &Writer {
        &self.writer
    }

    fn rules(&self) -> Result<Rules> {
        self.pipeline().map(Rules::Pipeline)
    }

    fn try_commit(&mut self, events: Vec<Event>) -> Result<bool> {
        let published: Option<Vec<Event>> =
            events.into_iter().map(|event| self.publish(event)).collect::<Result<_>>()?;
        published.map_or(Ok(false), |events| self.commit(events).map(|()| true))
    }

    fn amend(&mut self, id: CallId, amendments: Vec<Amendment>, note: Option<String>, by: &str) -> Result<()> {
        self.amend_as(id, amendments, Attribution { by: by.to_owned(), at: now(), note }, None)
    }

    fn can_forward(&self, handoff: &HandoffEvent) -> Result<()> {
        if handoff.memory.writes.is_empty() { Ok(()) } else { self.require_store(self.run().branch().id).map(drop) }
    }
}

impl Runner {
    pub fn run(&self) -> &Run {
        &self.writer.run
    }

    pub fn pipeline(&self) -> Result<Arc<Pipeline>> {
        self.pipeline.clone()
    }

    pub fn path(&self) -> Result<&Path> {
        self.writer.path()
    }

    pub fn watch(&mut self, watcher: Watcher) {
        self.writer.watcher = watcher;
    }

    /// From here on, other processes can decide what waits. [`Self::advance`] takes their reviews while it runs.
    pub fn listen(&mut self) {
        self.reviews = Reviews::listen(&mut self.writer, None);
    }

    /// `None` where it does not listen.
    pub async fn next_review(&mut self) -> Option<IncomingReview> {
        self.reviews.next().await
    }

    pub fn flush(&mut self) -> Result<()> {
        self.writer.flush()
    }

    pub fn select(&mut self, branch: BranchId) -> Result<()> {
        self.writer.run.branch_named(branch)?;
        if branch == self.writer.run.branch().id { Ok(()) } else { self.commit(vec![Event::Select { branch }]) }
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
        caller::preflight(Engine { run: &self.writer.run, pipeline: &*self.pipeline()? }, self.agents_ahead())
    }

    /// Those that are awaited, or are sent a handoff that can go on.
    fn agents_ahead(&self) -> Vec<&str> {
        let receivers = self.writer.run.open_handoffs().filter(|(_, standing)| standing.waiting().is_none());
        self.writer.run.agents_after(receivers).collect()
    }

    /// Logs what a person did, and what follows at once from how the branch then stands.
    fn commit(&mut self, events: Vec<Event>) -> Result<()> {
        let (version, turned_down) = (self.run().branch().setup.version, cache::turned_down(self.run(), &events));
        self.writer.commit(events)?;
        turned_down.iter().for_each(|digest| cache::forget(digest));
        if version != self.run().branch().setup.version {
            self.pipeline = self.run().current_pipeline().map(Arc::new);
            (self.writer.watcher)(Update::Pipeline(self.pipeline.clone()));
        }
        let Ok(pipeline) = self.pipeline() else { return Ok(()) };
        while let Some(event) = (Engine { run: self.run(), pipeline: &pipeline }).consequence() {
            self.writer.stage(event)?;
        }
        self.writer.flush()
    }
}
