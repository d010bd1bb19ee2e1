//! The thread that owns the runner or the proxy, so that the screen never waits on the disk or a model.

use std::sync::Arc;
use std::thread::JoinHandle;

use futures_util::FutureExt;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::base::{self, Error, Result, json};
use crate::engine::{Amendment, Breakpoint, Choice, Hit};
use crate::inspect::{Probe, Rates};
use crate::ops::{Drive, LOCK_PAUSE, Pace, Update, Watcher, operator};
use crate::proxy::{Ending, News, Proxy};
use crate::runner::{Experiment, ProbePlan, Redo, Revision, Runner};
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
    Probe(Box<ProbePlan>),
    Amend(CallId, Amendment, Option<String>),
}

impl Change {
    /// The handoff that it works on, without letting that go.
    pub fn reworks(&self) -> Option<HandoffId> {
        match self {
            Self::Edit(id, _) | Self::Redo(id, ..) => Some(*id),
            Self::Decide(choice) if !choice.action.forwards() => Some(choice.handoff),
            _ => None,
        }
    }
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

pub enum WorkerMessage {
    Update(Update),
    Rates(Box<Rates>),
    Probe(Box<Probe>),
    App(AppNews),
    Done(Result<Option<Hit>>),
}

pub enum AppNews {
    Hub(News),
    Printed(Vec<u8>),
    Ended(Ending),
}

/// What the worker owns.
pub enum Source {
    Pipeline(Box<Runner>),
    App(Box<Proxy>),
}

type Inbox = mpsc::UnboundedReceiver<(Job, oneshot::Receiver<()>)>;
type Outbox = mpsc::UnboundedSender<WorkerMessage>;

pub struct Worker {
    jobs: Option<mpsc::UnboundedSender<(Job, oneshot::Receiver<()>)>>,
    reports: mpsc::UnboundedReceiver<WorkerMessage>,
    /// Dropping this cancels the job in progress.
    carry_on: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Worker {
    pub fn start(source: Source) -> Result<Self> {
        let ((jobs, inbox), (outbox, reports)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let work = move || {
            let Ok(runtime) = base::runtime() else { return };
            runtime.block_on(source.serve(inbox, outbox));
            runtime.shutdown_background();
        };
        let thread = json::thread().spawn(work).map_err(|error| Error::cannot("start", error))?;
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

    pub async fn report(&mut self) -> Result<WorkerMessage> {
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

fn watcher(outbox: &Outbox) -> Watcher {
    let updates = outbox.clone();
    Arc::new(move |update| drop(updates.send(WorkerMessage::Update(update))))
}

impl Source {
    /// Carries out jobs until there are no more. An app is served between them.
    async fn serve(mut self, mut inbox: Inbox, outbox: Outbox) {
        let has_no_command = matches!(&self, Self::App(proxy) if proxy.app.is_none());
        self.connect(&outbox);
        loop {
            tokio::select! {
                job = inbox.recv() => match job {
                    Some((job, cancel)) => drop(outbox.send(WorkerMessage::Done(self.carry_out(job, cancel, &outbox).await))),
                    None => break,
                },
                Some(reports) = self.news() => reports.into_iter().for_each(|report| drop(outbox.send(report))),
            }
        }
        if let (Self::App(proxy), true) = (self, has_no_command) {
            let _ = proxy.hub.end(None);
        }
    }

    fn connect(&mut self, outbox: &Outbox) {
        match self {
            Self::Pipeline(runner) => runner.watch(watcher(outbox)),
            Self::App(proxy) => {
                let news = outbox.clone();
                proxy.hub.watch(watcher(outbox), move |it| drop(news.send(WorkerMessage::App(AppNews::Hub(it)))));
                if let Err(error) = proxy.serve() {
                    let _ = outbox.send(WorkerMessage::Update(Update::Notice(error.to_string())));
                }
            }
        }
    }

    /// Waits for an app to print something, or to end.
    async fn news(&mut self) -> Option<Vec<WorkerMessage>> {
        let Self::App(proxy) = self else { return None };
        let Proxy { hub, app, printed, .. } = &mut **proxy;
        tokio::select! {
            Some(bytes) = printed.recv() => Some(vec![WorkerMessage::App(AppNews::Printed(bytes))]),
            Some(ending) = async { Some(app.as_mut()?.ended().await) } => {
                *app = None;
                let faults = hub.end(Some(ending.clone())).unwrap_or_else(|error| vec![error.to_string()]);
                let printed = faults.iter().flat_map(|fault| format!("\nBaton: {fault}\n").into_bytes()).collect();
                let unused = hub.unused_names().into_iter().reduce(|all, next| format!("{all} {next}"));
                let news = [AppNews::Printed(printed), AppNews::Ended(ending)].map(WorkerMessage::App);
                Some(news.into_iter().chain(unused.map(|words| WorkerMessage::Update(Update::Notice(words)))).collect())
            }
            else => None,
        }
    }

    fn drive<T>(&mut self, work: impl FnOnce(&mut dyn Drive) -> Result<T>) -> Result<T> {
        match self {
            Self::Pipeline(runner) => work(&mut **runner),
            Self::App(proxy) => proxy.hub.drive(work),
        }
    }

    fn runner(&mut self) -> Result<&mut Runner> {
        if let Self::Pipeline(runner) = self { Ok(runner) } else { Err(Error::new("that needs a pipeline")) }
    }

    async fn carry_out(&mut self, job: Job, cancel: oneshot::Receiver<()>, outbox: &Outbox) -> Result<Option<Hit>> {
        let (cancel, by) = (cancel.map(drop).shared(), operator());
        match job.change {
            Some(Change::Decide(choice)) => {
                while !self.drive(|driver| driver.try_to_decide(choice.clone(), &by))? {
                    if tokio::time::timeout(LOCK_PAUSE, cancel.clone()).await.is_ok() {
                        return Err(
                            Error::new("the memory store is still locked, so nothing was decided").hint("Try again.")
                        );
                    }
                }
            }
            Some(Change::Edit(id, payload)) => self.drive(|driver| driver.edit(id, payload, &by).map(drop))?,
            Some(Change::Answer(id, text)) => self.drive(|driver| driver.answer(id, &text, &by))?,
            Some(Change::Breakpoints(breakpoints)) => match self {
                Self::Pipeline(runner) => runner.breakpoints = breakpoints,
                Self::App(proxy) => proxy.hub.set_breakpoints(breakpoints),
            },
            Some(Change::Model(model)) => self.runner()?.use_model(&model)?,
            Some(Change::Select(branch)) => self.runner()?.select(branch)?,
            Some(Change::Redo(id, redo, revision)) => self.runner()?.redo(id, redo, revision)?,
            Some(Change::Revise(revision)) => self.runner()?.revise(revision)?,
            Some(Change::Amend(id, amendment, note)) => self.runner()?.amend(id, vec![amendment], note, None)?,
            Some(Change::Compare(experiment)) => {
                let report = |rates: &Rates| drop(outbox.send(WorkerMessage::Rates(Box::new(rates.clone()))));
                report(&experiment.run(report, cancel.clone()).await);
            }
            Some(Change::Probe(plan)) => {
                let probe = plan.run(watcher(outbox), cancel.clone()).await?;
                let _ = outbox.send(WorkerMessage::Probe(Box::new(probe)));
            }
            None => {}
        }
        match (self, job.pace) {
            (Self::Pipeline(runner), Some(pace)) => runner.advance(pace, cancel).await,
            (Self::App(proxy), Some(pace)) => proxy.hub.set_pace(pace).map(|()| None),
            (_, None) => Ok(None),
        }
    }
}
