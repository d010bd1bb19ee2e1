//! The queue's two threads: one watches the sessions and logs decisions, and one goes on with runs.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self as jobs, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use futures_util::{FutureExt, stream};
use tokio::sync::{mpsc, oneshot};

use crate::base::{self, Error, Result, json};
use crate::ops::{self, Listing, Review, Reviewed, Scanner, Snapshot};
use crate::runner::{self, Needs, Runner};
use crate::session::HandoffId;

/// Between looks. It asks the files and not the system, which tells nothing of a folder that another machine writes.
const PAUSE: Duration = Duration::from_millis(500);
/// A look that takes long is followed by this many times as much rest.
const REST: u32 = 5;

pub enum Job {
    Look,
    Decide(Vec<(PathBuf, Review)>),
    /// For each run, with the handoffs that are about to be approved.
    FindNeeds(Vec<(PathBuf, Vec<HandoffId>)>),
}

pub enum News {
    Sessions(Vec<(PathBuf, Result<Listing>)>),
    /// How many decisions of a job have been dealt with.
    Progress(usize),
    Done(Done),
    Stopped(PathBuf, Option<Error>),
}

/// What a job came to, after the news of the sessions that it has changed.
pub enum Done {
    Looked,
    Decided(Vec<Result<Reviewed>>),
    Needs(Result<Needs>),
}

/// A run to go on with, and what the reviewer was shown that it may use.
struct Going(PathBuf, Needs);

pub struct Worker {
    jobs: jobs::Sender<Job>,
    runs: mpsc::UnboundedSender<Going>,
    news: mpsc::UnboundedReceiver<News>,
    /// Dropping the first pauses the runs.
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

/// `memory` is for the runs that have a store.
pub fn open(session: &Path, memory: Option<&str>) -> Result<Runner> {
    let mut runner = Runner::open(session)?;
    memory.filter(|_| runner.run().start.writer.is_some()).map(|address| runner.attach(address)).transpose()?;
    Ok(runner)
}

impl Worker {
    pub fn start(scanner: Scanner, memory: Option<String>) -> Result<Self> {
        let ((jobs, inbox), (runs, going)) = (jobs::channel(), mpsc::unbounded_channel());
        let ((outbox, news), (carry_on, cancel)) = (mpsc::unbounded_channel(), oneshot::channel());
        let (own_outbox, own_memory) = (outbox.clone(), memory.clone());
        let watching = json::thread().spawn(move || watch(scanner, own_memory.as_deref(), &inbox, &own_outbox));
        let running = json::thread().spawn(move || go_on(going, memory.as_deref(), &outbox, cancel));
        let running = watching.and(running).map_err(|error| Error::cannot("start", error))?;
        Ok(Self { jobs, runs, news, running: Some((carry_on, running)) })
    }

    pub fn send(&self, job: Job) {
        // A thread that has gone is noticed by `news`.
        let _ = self.jobs.send(job);
    }

    pub fn go_on(&self, session: PathBuf, needs: Needs) {
        let _ = self.runs.send(Going(session, needs));
    }

    pub async fn news(&mut self) -> Result<News> {
        self.news.recv().await.ok_or_else(|| Error::new("the queue stopped unexpectedly").hint("Open it again."))
    }

    /// Waits until the calls in flight are logged as cancelled.
    pub fn stop(&mut self) {
        if let Some((carry_on, thread)) = self.running.take() {
            drop(carry_on);
            let _ = thread.join();
        }
    }
}

fn watch(
    mut scanner: Scanner,
    memory: Option<&str>,
    inbox: &jobs::Receiver<Job>,
    outbox: &mpsc::UnboundedSender<News>,
) {
    let mut pause = PAUSE;
    loop {
        let done = match inbox.recv_timeout(pause) {
            Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) => None,
            Ok(Job::Look) => Some(Done::Looked),
            Ok(Job::FindNeeds(runs)) => Some(Done::Needs(needs_of(&runs))),
            Ok(Job::Decide(reviews)) => {
                let decide = |(count, (session, review)): (usize, &(PathBuf, Review))| {
                    let _ = outbox.send(News::Progress(count));
                    ops::submit(session, review, || open(session, memory)).map(|(reviewed, _)| reviewed)
                };
                Some(Done::Decided(reviews.iter().enumerate().map(decide).collect()))
            }
        };
        let began = Instant::now();
        let sessions = Some(scanner.look()).filter(|changed| !changed.is_empty());
        pause = PAUSE.max(REST * began.elapsed());
        sessions.map(News::Sessions).into_iter().chain(done.map(News::Done)).for_each(|news| drop(outbox.send(news)));
    }
}

fn needs_of(runs: &[(PathBuf, Vec<HandoffId>)]) -> Result<Needs> {
    let mut needs = Needs::default();
    for (session, approved) in runs {
        let run = Snapshot::read(session)?.whole()?;
        needs.add(Needs::of(&run, &run.current_pipeline()?, approved));
    }
    Ok(needs)
}

fn go_on(
    mut runs: mpsc::UnboundedReceiver<Going>,
    memory: Option<&str>,
    outbox: &mpsc::UnboundedSender<News>,
    cancel: oneshot::Receiver<()>,
) {
    let open = |Going(session, shown): &Going| {
        let runner = open(session, memory)?;
        if !shown.covers(&Needs::of(runner.run(), &*runner.pipeline()?, &[])) {
            return Err(
                Error::new("it would now use other models or tool servers than you were shown").hint("c shows them.")
            );
        }
        Ok(runner)
    };
    let report = |Going(session, _), result: Result<_>| drop(outbox.send(News::Stopped(session, result.err())));
    let Ok(runtime) = base::runtime() else { return };
    let runs = stream::poll_fn(|context| runs.poll_recv(context));
    runtime.block_on(runner::resume_all(runs, runner::JOBS, open, report, cancel.map(drop)));
    runtime.shutdown_background();
}
