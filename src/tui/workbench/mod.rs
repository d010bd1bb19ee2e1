//! The workbench. Each pane and overlay has its own state, keys and drawing, and this routes events between them.

mod allowed;
mod app;
mod background;
mod branches;
mod calls;
mod dialog;
mod draw;
mod edit;
mod evidence;
mod field_keys;
mod footer;
mod found;
mod header;
mod intent;
mod item_view;
mod offers;
mod overlay;
mod overview;
mod panes;
mod pipeline_file;
mod pipeline_keys;
mod plan;
mod reports;
mod resend;
mod row;
mod row_text;
mod search;
mod selection;
mod state;
mod status;
mod tree;
mod view;
mod watch;
mod worker;
mod writing;

use std::collections::VecDeque;
use std::path::PathBuf;

use app::App;
use background::{Background, Outcome};
use crossterm::event::Event;
use found::Found;
use intent::{Intent, Subject};
pub use item_view::{ItemView, Request};
pub use overlay::Overlay;
use ratatui::Frame;
pub use reports::help;
use state::RunState;
use view::View;
use worker::{AppNews, Change, Job, Recording, Source, Worker, WorkerMessage};

use super::chrome;
use super::effect::{Effect, LiveScreen, Opened};
use super::keys::{self, Command};
use super::terminal::Edited;
use super::theme::{Theme, Tone};
use crate::base::{Error, Result, files};
use crate::listen::Listener;
use crate::ops::{Rules, Snapshot, Update};
use crate::proxy::{News, Proxy};
use crate::runner::ProbePlan;
use crate::runner::resend::run_of;
use crate::session::{self, FileKind, Fixture, Run, Start, Status};

/// A run with fewer calls has its findings before its first paint.
const QUICK_TO_READ: usize = 200;

pub struct Workbench {
    state: RunState,
    view: View,
    worker: Worker,
    /// Whether the worker has a job.
    busy: bool,
    /// Whether no key has come, while the first findings are awaited.
    is_untouched: bool,
    /// How many reviews from other processes the screen has shown.
    reviews_seen: usize,
    /// Whether the worker has opened the run to go on without its app.
    is_reopened: bool,
    /// What came during work in the background, and is to act on its result.
    typed_ahead: VecDeque<Event>,
}

impl Workbench {
    pub fn open(opened: Opened) -> Result<Self> {
        let (runner, file) = match opened {
            Opened::Run { runner, file } => (runner, file),
            Opened::ReadOnly(opened) => {
                let (follower, snapshot) = *opened;
                let (mut state, view) = read_only(snapshot, Some(follower.path.clone()), follower.is_following());
                if follower.is_of_an_import {
                    state.allow_resending();
                }
                return Self::start(state, view, Source::File(follower.into()));
            }
        };
        let (rules, session) = (runner.pipeline().map(Rules::Pipeline), runner.path().ok().map(Into::into));
        let mut state = RunState {
            opened: file,
            ..RunState::new(runner.run().clone(), rules, runner.breakpoints.clone(), session)
        };
        state.watch_the_pipeline_file();
        let driver = state.run.driver();
        if !driver.follows_a_pipeline() && state.rules.as_ref().is_err_and(|why| *why == driver.why_no_pipeline()) {
            let fixture = state.opened.as_deref().filter(|file| FileKind::of(file) == Ok(FileKind::Fixture));
            match fixture.map(|file| run_of(&Fixture::read(file)?)).transpose() {
                Ok(with_contracts) => {
                    with_contracts.into_iter().for_each(|run| state.run = run);
                    state.allow_resending();
                }
                Err(why) => state.rules = Err(why),
            }
        }
        let mut view = View::new(&state);
        view.notice = runner.notice.clone().map(|notice| (notice, Tone::Warn));
        Self::start(state, view, Source::Pipeline(runner))
    }

    pub fn for_app(proxy: Proxy) -> Result<Self> {
        let (hub, app) = (&proxy.hub, Some(App::of(&proxy)));
        let state = RunState {
            app,
            may_resend: true,
            ..RunState::new(hub.run(), hub.drive(|it| it.rules()), hub.breakpoints(), Some(hub.path.clone()))
        };
        let view = View::new(&state);
        Self::start(state, view, Source::App(Box::new(proxy)))
    }

    pub fn for_spans(listener: Box<Listener>) -> Result<Self> {
        let mut run = Run::default();
        let start = Start { name: listener.name.clone(), imported: Some(Default::default()), ..Start::default() };
        run.apply(session::Event::Start(start)).map_err(Error::new)?;
        let (rules, session) = (Err(run.driver().why_no_pipeline()), Some(listener.session.clone()));
        let app = Some(App::of_listener(&listener));
        let mut state = RunState { app, is_followed: true, ..RunState::new(run, rules, Vec::new(), session) };
        state.allow_resending();
        let mut view = View::new(&state);
        view.overview.open();
        Self::start(state, view, Source::Spans(listener))
    }

    fn start(mut state: RunState, mut view: View, source: Source) -> Result<Self> {
        match state.run.calls.len() {
            ..QUICK_TO_READ => state.findings = Found::at_once(&state.run),
            _ => state.findings.look_again(&state.run),
        }
        let is_untouched = state.findings.is_under_way();
        view.start_at_a_fault(&state);
        Ok(Self {
            is_untouched,
            state,
            view,
            worker: Worker::start(source)?,
            busy: false,
            reviews_seen: 0,
            is_reopened: false,
            typed_ahead: VecDeque::new(),
        })
    }

    /// The first that fails ends them, and is shown.
    fn carry_out(&mut self, intents: Result<Vec<Intent>>) -> Option<Effect> {
        let all =
            |intents: Vec<Intent>| intents.into_iter().try_fold(None, |effect, it| Ok(self.apply(it)?.or(effect)));
        let result = intents.and_then(all);
        self.view.finish_input(result.as_ref().err());
        result.ok()?
    }

    fn apply(&mut self, intent: Intent) -> Result<Option<Effect>> {
        match intent {
            Intent::Send(job) => self.send(job),
            Intent::Cancel => self.worker.cancel(),
            Intent::Probe(id) => {
                self.send(Job::of(Change::Probe(Box::new(ProbePlan::new(&self.state.run, id, None, None, None)?))))
            }
            Intent::EditPipeline(path) => {
                self.state.pipeline_file.watch(path.clone());
                return Ok(Some(Effect::EditFile(path)));
            }
            Intent::Effect(effect) => return Ok(Some(effect)),
            other => return self.view.apply(&self.state, other)?.map_or(Ok(None), |next| self.apply(next)),
        }
        Ok(None)
    }

    fn send(&mut self, job: Job) {
        match &job.change {
            Some(Change::Breakpoints(breakpoints)) => self.state.breakpoints.clone_from(breakpoints),
            Some(Change::Compare(experiment)) => {
                (self.state.rates, self.state.comparing) = (Some(experiment.rates.clone()), true)
            }
            Some(Change::Revise(revision)) => {
                self.view.notice =
                    self.state.idle_changes(revision.pipeline.as_deref(), None).map(|it| (it, Tone::Warn));
            }
            _ => {}
        }
        if !matches!(job.change, Some(Change::Compare(_) | Change::Probe(_) | Change::Rename(..))) {
            let reworked =
                job.change.as_ref().and_then(Change::reworks).and_then(|id| self.state.run.handoffs.get(&id));
            self.view.tree.follow(reworked.map(|handoff| handoff.turn_id.clone()));
        }
        self.busy = true;
        let writes = !matches!(job.change, Some(Change::Compare(_) | Change::Rename(..)));
        let recording = (writes && self.state.can_resend() && !self.is_reopened).then(|| self.recording());
        self.worker.send(job, self.reviews_seen, recording);
    }

    fn recording(&self) -> Recording {
        let is_a_session = |file: &PathBuf| {
            FileKind::may_be_another_tools(file) == Ok(false) && FileKind::of(file).is_ok_and(FileKind::is_session)
        };
        self.state
            .file()
            .filter(is_a_session)
            .map_or_else(|| Recording::Run(self.state.run.clone().into()), Recording::Session)
    }

    fn take_in(&mut self, report: WorkerMessage) -> Result<()> {
        let Self { state, view, .. } = self;
        match report {
            WorkerMessage::Update(Update::Pipeline(pipeline)) => state.rules = pipeline.map(Rules::Pipeline),
            WorkerMessage::Update(Update::Notice(notice)) | WorkerMessage::App(AppNews::Hub(News::Notice(notice))) => {
                view.notice = Some((notice, Tone::Warn));
            }
            WorkerMessage::Update(Update::Reviewed { item, is_a_comment, notice }) => {
                self.reviews_seen += usize::from(!is_a_comment);
                let yours = (!is_a_comment).then(|| view.give_way(state, item)).flatten().unwrap_or_default();
                view.notice = Some((format!("{} {yours}", chrome::sentence(&notice)), Tone::Warn));
            }
            WorkerMessage::Replaced(snapshot) if snapshot.run.start.imported.is_some() => {
                let is_news = snapshot.notice.is_some() && state.run.start.import_notes().is_none();
                view.notice = snapshot.notice.filter(|_| is_news).map(|it| (it, Tone::Warn)).or(view.notice.take());
                state.replace_run(snapshot.run);
                view.tree.forget_rows();
                view.refresh(state, view.tree.following && !view.is_working());
            }
            WorkerMessage::Replaced(snapshot) => {
                (*state, *view) = read_only(*snapshot, state.opened.take(), true);
                state.findings.look_again(&state.run);
            }
            WorkerMessage::Reopened(run, session) => {
                (self.is_reopened, state.is_followed, state.session) = (true, false, Some(session));
                state.replace_run(*run);
                view.tree.forget_rows();
                view.refresh(state, false);
            }
            WorkerMessage::Update(Update::Moved { session, notice }) => {
                (state.session, view.notice) = (Some(session), Some((notice, Tone::Warn)));
            }
            WorkerMessage::Update(Update::Logged(events)) => {
                let branch = state.run.branch().id;
                state.apply_all(events)?;
                // What another person does must not pull the selection from under a text that is being typed.
                let follows = view.tree.following && (self.busy || !view.is_working());
                view.refresh(state, follows || branch != state.run.branch().id);
            }
            WorkerMessage::Update(Update::Calling { slot, work, wait }) => {
                state.begin_call(slot, work, wait);
                view.refresh(state, view.tree.following);
            }
            WorkerMessage::Update(Update::Streamed { slot, text, reasoning }) => {
                match state.stream(&slot, &text, &reasoning) {
                    true if text.is_empty() => view.panes.extend_reply(&slot, &reasoning, Tone::Muted),
                    true => view.panes.extend_reply(&slot, &text, Tone::Text),
                    false => view.panes.outdated = true,
                }
            }
            WorkerMessage::Probe(probe) => view.overlay = Some(Overlay::new("Is the payload enough?", probe.report())),
            WorkerMessage::Rates(rates) => {
                state.rates = Some(*rates);
                view.refresh_overlay(state, Subject::Rates);
            }
            WorkerMessage::App(AppNews::Hub(News::Pace(is_stepping, hit))) => {
                state.hit = hit;
                state.app.iter_mut().for_each(|app| app.is_stepping = is_stepping);
            }
            WorkerMessage::App(AppNews::Printed(bytes)) => {
                state.app.iter_mut().for_each(|app| app.add_output(&bytes));
                view.refresh_overlay(state, Subject::Output);
            }
            WorkerMessage::App(AppNews::Ended(ending)) => {
                state.app.iter_mut().for_each(|app| app.ending = Some(ending.clone()));
                state.in_flight.clear();
                view.refresh(state, view.tree.following);
            }
            WorkerMessage::Done(result) => {
                self.busy = false;
                // A call that was logged has left the list already, and the panes have followed it.
                if state.is_waiting_for_a_call() {
                    state.in_flight.clear();
                    view.refresh(state, false);
                }
                let was_comparing = std::mem::take(&mut state.comparing);
                view.finish_job(state, was_comparing, result.as_ref().err());
                state.hit = result.ok().flatten().or(state.hit.take());
            }
        }
        Ok(())
    }

    /// Stops the worker, and gives the lines that tell the way back to this run.
    pub fn close(mut self) -> Vec<String> {
        self.stop();
        let Some(file) = self.state.file() else { return Vec::new() };
        let mut lines = self.view.editing.drafts.closing_lines();
        let folder = self.state.rates.as_ref().map(|rates| &rates.folder).filter(|folder| folder.is_dir());
        lines.extend(folder.map(|folder| format!("The runs of the last comparison are in {}", folder.display())));
        if Some(&file) != self.state.opened.as_ref()
            || self.state.run.status() != Status::Finished && self.state.run.start.imported.is_none()
        {
            lines.push(format!("To come back: baton open {}", files::quoted(&file)));
        }
        lines
    }

    fn stop(&mut self) {
        self.view.editing.leave(&self.state);
        self.view.background.take().into_iter().for_each(Background::stop);
        self.worker.stop();
    }
}

impl LiveScreen for Workbench {
    fn is_at_work(&self) -> bool {
        !self.state.in_flight.is_empty() || self.view.background.is_some()
    }

    /// An event that has had to wait. An `Esc` among them cancels work that has turned out to be long.
    fn typed_ahead(&mut self) -> Option<Event> {
        let is_listening = self.takes_input();
        let Some(background) = &self.view.background else { return self.typed_ahead.pop_front_if(|_| is_listening) };
        let is_a_stop = |key| keys::browsing(key) == Some(Command::Back) || keys::name(key) == "Ctrl-C";
        let stop = self.typed_ahead.iter().position(|event| event.as_key_event().is_some_and(is_a_stop))?;
        if background.words().is_some() && background.cancel() {
            let notice = Outcome::Notice(format!("{} was cancelled.", background.doing), Tone::Accent);
            self.view.finish_background(&self.state, Ok(notice));
            self.typed_ahead.drain(..=stop);
            // It changes nothing, and has the screen painted.
            return Some(Event::FocusGained);
        }
        None
    }

    /// Keys wait while a decision is being written, so that typing ahead acts on its result.
    fn takes_input(&self) -> bool {
        !self.busy || self.state.is_waiting_for_a_call() || self.state.comparing
    }

    fn draw(&mut self, frame: &mut Frame<'_>, theme: &Theme) {
        self.view.draw(&self.state, frame, theme);
    }

    fn input(&mut self, event: Event) -> Option<Effect> {
        self.is_untouched &= !event.is_key();
        if self.view.background.is_some() {
            self.typed_ahead.push_back(event);
            return None;
        }
        // The file may have been saved a moment ago, and its watcher not have read it yet.
        let command = event.as_key_event().and_then(keys::browsing).filter(|_| !self.view.is_working());
        if matches!(command, Some(Command::UsePipeline | Command::Rerun | Command::RerunAfter | Command::EditPipeline))
        {
            self.state.pipeline_file.read_again();
        }
        let intents = self.view.input(&self.state, event);
        self.carry_out(intents)
    }

    fn back_from_editor(&mut self, edited: Edited) {
        let intent = self.view.editing.back_from_outside(&self.state, edited);
        self.carry_out(intent.map(Vec::from_iter));
    }

    fn back_from_file(&mut self, trouble: Option<Error>) {
        self.state.pipeline_file.read_again();
        self.view.back_from_pipeline(&self.state, trouble);
    }

    async fn next_report(&mut self) -> Result<()> {
        let Self { state, view, worker, .. } = self;
        tokio::select! {
            report = worker.report() => self.take_in(report?)?,
            Some(()) = state.pipeline_file.changed() => {}
            Some(has_changed) = state.findings.arrived(&state.run) => {
                view.take_findings(has_changed);
                if std::mem::take(&mut self.is_untouched) {
                    view.start_at_a_fault(state);
                }
            }
            Some(work) = view.next_work() => view.take_in(state, work),
        }
        Ok(())
    }
}

fn read_only(Snapshot { run, notice, damage }: Snapshot, file: Option<PathBuf>, is_followed: bool) -> (RunState, View) {
    let why = if is_followed {
        "With --read-only, Baton follows it and changes nothing"
    } else {
        "this is opened with --read-only"
    };
    let is_followed = is_followed && damage.is_none();
    let rules = Err(damage.unwrap_or_else(|| Error::new(why)));
    let state = RunState { opened: file, is_followed, ..RunState::new(run, rules, Vec::new(), None) };
    let mut view = View::new(&state);
    view.notice = notice.map(|notice| (notice, Tone::Warn));
    (state, view)
}

impl Drop for Workbench {
    /// Also reached by a panic or a lost terminal.
    fn drop(&mut self) {
        self.stop();
    }
}
