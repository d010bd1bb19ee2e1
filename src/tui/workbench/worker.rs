//! The thread that owns the runner or the proxy, so that the screen never waits on the disk or a model.

use std::sync::Arc;
use std::thread::JoinHandle;

use futures_util::FutureExt;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::relaying::AppNews;
use crate::base::{Error, Result, json};
use crate::engine::{Amendment, Breakpoint, Choice, Hit};
use crate::inspect::{Probe, Rates};
use crate::runner::{self, Experiment, Pace, Probing, Redo, Revision, Runner, Update, Watcher};
use crate::session::{BranchId, CallId, HandoffId};

pub enum Change {
    Decide(Choice),
    Edit(HandoffId, Value),
    Answer(HandoffId, String),
    Model(String),
    Select(BranchId),
    Redo(HandoffId, Redo, Revision),
    Revise(Revision),
    Breakpoints(Vec<Breakpoint>),
    /// Its runs have sessions of their own, and leave this one alone.
    Compare(Box<Experiment>),
    Probe(Box<Probing>),
    Amend(CallId, Amendment, Option<String>),
}

/// Something to do, then how far to run.
pub struct Job {
    pub change: Option<Change>,
    pub pace: Option<Pace>,
}

impl Job {
    pub fn of(change: Change) -> Self {
        Self { change: Some(change), pace: None }
    }
}

pub enum Report {
    Update(Update),
    Rates(Box<Rates>),
    Probe(Box<Probe>),
    App(AppNews),
    Done(Result<Option<Hit>>),
}

pub type Inbox = mpsc::UnboundedReceiver<(Job, oneshot::Receiver<()>)>;
pub type Outbox = mpsc::UnboundedSender<Report>;

pub struct Worker {
    jobs: Option<mpsc::UnboundedSender<(Job, oneshot::Receiver<()>)>>,
    reports: mpsc::UnboundedReceiver<Report>,
    /// Dropping this cancels the job in progress.
    carry_on: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Worker {
    pub fn running(mut runner: Runner) -> Result<Self> {
        Self::spawn(async move |mut inbox, outbox| {
            runner.watch(watcher(&outbox));
            while let Some((job, cancel)) = inbox.recv().await {
                let _ = outbox.send(Report::Done(carry_out(&mut runner, job, cancel, &outbox).await));
            }
        })
    }

    /// `work` ends when its inbox does.
    pub fn spawn(work: impl AsyncFnOnce(Inbox, Outbox) + Send + 'static) -> Result<Self> {
        let ((jobs, inbox), (outbox, reports)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let work = move || {
            let Ok(runtime) = runner::runtime() else { return };
            runtime.block_on(work(inbox, outbox));
            runtime.shutdown_background();
        };
        let thread = json::thread().spawn(work).map_err(|error| Error::new(format!("cannot start: {error}")))?;
        Ok(Self { jobs: Some(jobs), reports, carry_on: None, thread: Some(thread) })
    }

    pub fn send(&mut self, job: Job) {
        let (carry_on, cancel) = oneshot::channel();
        self.carry_on = Some(carry_on);
        // A worker that has gone is noticed by `report`.
        if let Some(jobs) = &self.jobs {
            let _ = jobs.send((job, cancel));
        }
    }

    pub fn cancel(&mut self) {
        self.carry_on = None;
    }

    pub async fn report(&mut self) -> Result<Report> {
        self.reports
            .recv()
            .await
            .ok_or_else(|| Error::new("the run stopped unexpectedly").hint("Open its session again."))
    }

    /// Waits until a call in flight is logged as cancelled and the session is unlocked.
    pub fn stop(&mut self) {
        (self.carry_on, self.jobs) = (None, None);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

pub fn watcher(outbox: &Outbox) -> Watcher {
    let updates = outbox.clone();
    Arc::new(move |update| drop(updates.send(Report::Update(update))))
}

async fn carry_out(
    runner: &mut Runner,
    job: Job,
    cancel: oneshot::Receiver<()>,
    outbox: &Outbox,
) -> Result<Option<Hit>> {
    let cancel = cancel.map(drop).shared();
    match job.change {
        Some(Change::Decide(choice)) => runner.decide_unless(choice, cancel.clone()).await?,
        Some(Change::Edit(id, payload)) => runner.edit(id, payload)?,
        Some(Change::Answer(id, text)) => runner.answer(id, &text)?,
        Some(Change::Model(model)) => runner.use_model(&model)?,
        Some(Change::Select(branch)) => runner.select(branch)?,
        Some(Change::Redo(id, redo, revision)) => runner.redo(id, redo, revision)?,
        Some(Change::Revise(revision)) => runner.revise(revision)?,
        Some(Change::Breakpoints(breakpoints)) => runner.breakpoints = breakpoints,
        Some(Change::Compare(experiment)) => {
            let report = |rates: &Rates| drop(outbox.send(Report::Rates(Box::new(rates.clone()))));
            report(&experiment.run(report, cancel).await);
            return Ok(None);
        }
        Some(Change::Probe(probing)) => {
            let probe = probing.run(watcher(outbox), cancel).await?;
            let _ = outbox.send(Report::Probe(Box::new(probe)));
            return Ok(None);
        }
        Some(Change::Amend(id, amendment, note)) => runner.amend(id, vec![amendment], note, None)?,
        None => {}
    }
    match job.pace {
        Some(pace) => runner.advance(pace, cancel).await,
        None => Ok(None),
    }
}
