//! The thread that owns the runner or the proxy, or follows a file, so that the screen never waits on the disk or a model.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::base::{self, Error, Result, json};
use crate::engine::{Amendment, Breakpoint, Choice, Hit};
use crate::inspect::{Probe, Rates};
use crate::listen::{Listener, Report};
use crate::ops::{AppSession, Drive, Follower, Growth, LOCK_PAUSE, Pace, Snapshot, Update, Watcher, operator};
use crate::proxy::{Ending, News, Proxy};
use crate::runner::resend::{Again, Resender};
use crate::runner::{Experiment, ProbePlan, Redo, Revision, Runner};
use crate::session::{BranchId, CallId, Event, HandoffId, Rename, Run, Text};
use crate::tui::chrome;

/// Between looks at a file that another process writes, perhaps on another machine.
const FOLLOWING_PAUSE: Duration = Duration::from_millis(200);

pub enum Change {
    Decide(Choice),
    Edit(HandoffId, Value),
    Answer(HandoffId, String),
    /// With the session, which is not kept open once its app has ended.
    Rename(HandoffId, String, Option<PathBuf>),
    Model(String),
    Select(BranchId),
    Redo(HandoffId, Redo, Revision),
    Revise(Revision),
    Breakpoints(Vec<Breakpoint>),
    /// Its runs have sessions of their own, and leave this one alone.
    Compare(Box<Experiment>),
    Probe(Box<ProbePlan>),
    Amend(CallId, Amendment, Option<String>),
    /// Without the app, on a new branch. With the model to ask in place of its own.
    AskAgain(HandoffId, Option<String>),
    /// The same for all that follow from it.
    AskAfter(HandoffId),
    EditRequest(HandoffId, Text),
    Stick(HandoffId, bool),
}

/// Where a run is that is to go on without its app.
pub enum Recording {
    Session(PathBuf),
    /// A fixture's or a trace's, which begins a new session.
    Run(Box<Run>),
}

impl Change {
    fn decides(&self) -> bool {
        matches!(self, Self::Decide(_) | Self::Edit(..) | Self::Answer(..) | Self::Redo(..) | Self::Amend(..))
    }

    /// The handoff that it works on, without letting that go.
    pub fn reworks(&self) -> Option<HandoffId> {
        match self {
            Self::Redo(_, Redo::After, _) => None,
            Self::Edit(id, _) | Self::Redo(id, ..) | Self::AskAgain(id, _) | Self::EditRequest(id, _) => Some(*id),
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
    /// The run that is followed has been read again.
    Replaced(Box<Snapshot>),
    /// The run goes on without its app, in this session.
    Reopened(Box<Run>, PathBuf),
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
    File(Box<Follower>),
    Spans(Box<Listener>),
    Resend(Box<Resender>),
}

struct Order {
    job: Job,
    cancel: oneshot::Receiver<()>,
    /// How many reviews from other processes the person had been shown.
    reviews_seen: usize,
    /// What to open for writing first.
    recording: Option<Recording>,
}

type Outbox = mpsc::UnboundedSender<WorkerMessage>;

pub struct Worker {
    jobs: Option<mpsc::UnboundedSender<Order>>,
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

    pub fn send(&mut self, job: Job, reviews_seen: usize, recording: Option<Recording>) {
        let (carry_on, cancel) = oneshot::channel();
        self.carry_on = Some(carry_on);
        // A worker that has gone is noticed by `report`.
        if let Some(jobs) = &self.jobs {
            let _ = jobs.send(Order { job, cancel, reviews_seen, recording });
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

async fn news_of(listener: &mut Listener) -> Option<WorkerMessage> {
    loop {
        let notice = tokio::select! {
            Some(bytes) = listener.printed.recv() => return Some(WorkerMessage::App(AppNews::Printed(bytes))),
            Some(ending) = async { Some(listener.app.as_mut()?.ended().await) } => {
                listener.app = None;
                listener.end(Some(ending.clone()));
                return Some(WorkerMessage::App(AppNews::Ended(ending)));
            }
            Some(report) = listener.reports.recv() => match report {
                Report::Run(snapshot) => return Some(WorkerMessage::Replaced(snapshot)),
                Report::Notice(notice) => notice,
                Report::Ended(Err(error)) => chrome::sentence(&error.to_string()),
                Report::Ended(Ok(())) => continue,
            },
            else => return None,
        };
        return Some(WorkerMessage::Update(Update::Notice(notice)));
    }
}

impl Source {
    /// Carries out jobs until there are no more. An app and other processes' reviews are served between them.
    async fn serve(mut self, mut inbox: mpsc::UnboundedReceiver<Order>, outbox: Outbox) {
        let (has_no_command, reviews) = (matches!(&self, Self::App(proxy) if proxy.app.is_none()), Arc::default());
        self.connect(&outbox, Arc::clone(&reviews));
        loop {
            let Order { job, cancel, reviews_seen, recording } = tokio::select! {
                order = inbox.recv() => match order {
                    Some(order) => order,
                    None => break,
                },
                Some(reports) = self.news() => {
                    reports.into_iter().for_each(|report| drop(outbox.send(report)));
                    continue;
                }
            };
            // Of two decisions at once, the first stands.
            let is_overtaken =
                reviews_seen != reviews.load(Ordering::SeqCst) && job.change.as_ref().is_some_and(Change::decides);
            let result = match is_overtaken {
                true => Err(Error::new("nothing was done, because someone else has just decided")
                    .hint("Look again. An edit stays as a draft.")),
                false if let Some(Err(error)) = recording.map(|it| self.reopen(it, &outbox)) => Err(error),
                false => self.carry_out(job, cancel, &outbox).await,
            };
            let _ = outbox.send(WorkerMessage::Done(result));
        }
        match self {
            Self::App(proxy) if has_no_command => drop(proxy.hub.end(None)),
            Self::Spans(listener) => listener.close(),
            _ => {}
        }
    }

    /// Takes the session over from the proxy or the receiver, whose app has ended.
    fn reopen(&mut self, recording: Recording, outbox: &Outbox) -> Result<()> {
        match self {
            Self::App(proxy) => proxy.hub.close(),
            Self::Spans(listener) => listener.close(),
            _ => {}
        }
        let mut resender = match recording {
            Recording::Session(path) => Resender::open(&path)?.0,
            Recording::Run(run) => Resender::in_a_new_session(&run, None)?,
        };
        resender.watch(watcher(outbox));
        let _ = outbox.send(WorkerMessage::Reopened(resender.run().clone().into(), resender.path()?.to_owned()));
        *self = Self::Resend(resender.into());
        Ok(())
    }

    /// `reviews` counts the decisions and edits that come from other processes.
    fn connect(&mut self, outbox: &Outbox, reviews: Arc<AtomicUsize>) {
        let tell = watcher(outbox);
        let counting: Watcher = Arc::new(move |update| {
            let is_a_review = matches!(update, Update::Reviewed { is_a_comment: false, .. });
            reviews.fetch_add(usize::from(is_a_review), Ordering::SeqCst);
            tell(update);
        });
        match self {
            Self::File(_) | Self::Resend(_) => {}
            Self::Spans(listener) => {
                let failure = listener.serve().err();
                failure
                    .into_iter()
                    .for_each(|it| drop(outbox.send(WorkerMessage::Update(Update::Notice(it.to_string())))));
            }
            Self::Pipeline(runner) => {
                runner.watch(counting);
                runner.listen();
            }
            Self::App(proxy) => {
                let news = outbox.clone();
                proxy.hub.watch(counting, move |it| drop(news.send(WorkerMessage::App(AppNews::Hub(it)))));
                if let Err(error) = proxy.serve() {
                    let _ = outbox.send(WorkerMessage::Update(Update::Notice(error.to_string())));
                }
            }
        }
    }

    /// Waits for a review, for a file to grow, or for an app to print something or to end.
    async fn news(&mut self) -> Option<Vec<WorkerMessage>> {
        let proxy = match self {
            Self::App(proxy) => proxy,
            Self::Resend(_) => return None,
            Self::Spans(listener) => return news_of(listener).await.map(|news| vec![news]),
            Self::Pipeline(runner) => {
                runner.next_review().await?.answer(&mut **runner, false);
                return Some(Vec::new());
            }
            Self::File(follower) => {
                follower.is_following().then(|| tokio::time::sleep(FOLLOWING_PAUSE))?.await;
                return Some(Vec::from_iter(follower.look().map(|growth| match growth {
                    Growth::Events(events) => WorkerMessage::Update(Update::Logged(events)),
                    Growth::Replaced(snapshot) => WorkerMessage::Replaced(snapshot),
                })));
            }
        };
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
            Self::Resend(resender) => work(&mut **resender),
            Self::File(_) | Self::Spans(_) => Err(Error::new("this only looks")),
        }
    }

    fn runner(&mut self) -> Result<&mut Runner> {
        if let Self::Pipeline(runner) = self { Ok(runner) } else { Err(Error::new("that needs a pipeline")) }
    }

    fn resender(&mut self) -> Result<&mut Resender> {
        if let Self::Resend(resender) = self {
            Ok(resender)
        } else {
            Err(Error::new("that needs an app that has ended"))
        }
    }

    /// Takes reviews during work that leaves a pipeline's session alone.
    async fn meanwhile<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                result = &mut work => return result,
                Some(_) = self.news() => {}
            }
        }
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
            Some(Change::Rename(handoff, name, session)) => {
                let events = vec![Event::Rename(Rename { handoff, name, by })];
                match (&*self, session) {
                    (Self::Pipeline(_), Some(session)) => {
                        let mut ended = AppSession::open(&session)?;
                        ended.writer.watcher = watcher(outbox);
                        ended.writer.commit(events)?
                    }
                    _ => self.drive(|driver| driver.try_commit(events).map(drop))?,
                }
            }
            Some(Change::Breakpoints(breakpoints)) => match self {
                Self::App(proxy) => proxy.hub.set_breakpoints(breakpoints),
                _ => self.runner()?.breakpoints = breakpoints,
            },
            Some(Change::Stick(id, sticks)) => self.drive(|driver| driver.stick(id, sticks, &by))?,
            Some(Change::AskAgain(id, model)) => self.resender()?.fork(id, Again::Ask(Vec::new()), model.as_deref())?,
            Some(Change::AskAfter(id)) => self.resender()?.fork(id, Again::Forward, None)?,
            Some(Change::EditRequest(id, edit)) => self.resender()?.edit_request(id, edit)?,
            Some(Change::Model(model)) if let Self::Resend(resender) = self => resender.use_model(&model)?,
            Some(Change::Select(branch)) if let Self::Resend(resender) = self => resender.select(branch)?,
            Some(Change::Model(model)) => self.runner()?.use_model(&model)?,
            Some(Change::Select(branch)) => self.runner()?.select(branch)?,
            Some(Change::Redo(id, redo, revision)) => self.runner()?.redo(id, redo, revision)?,
            Some(Change::Revise(revision)) => self.runner()?.revise(revision)?,
            Some(Change::Amend(id, amendment, note)) => {
                self.drive(|driver| driver.amend(id, vec![amendment], note, &by))?
            }
            Some(Change::Compare(experiment)) => {
                let report = |rates: &Rates| drop(outbox.send(WorkerMessage::Rates(Box::new(rates.clone()))));
                report(&self.meanwhile(experiment.run(report, cancel.clone())).await);
            }
            Some(Change::Probe(plan)) => {
                let probe = self.meanwhile(plan.run(watcher(outbox), cancel.clone())).await?;
                let _ = outbox.send(WorkerMessage::Probe(Box::new(probe)));
            }
            None => {}
        }
        match (self, job.pace) {
            (Self::Pipeline(runner), Some(pace)) => runner.advance(pace, cancel).await,
            (Self::Resend(resender), Some(pace)) => resender.advance(pace, cancel).await.map(|()| None),
            (Self::App(proxy), Some(pace)) => proxy.hub.set_pace(pace).map(|()| None),
            _ => Ok(None),
        }
    }
}
