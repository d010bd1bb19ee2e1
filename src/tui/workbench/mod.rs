//! The workbench's state: its copy of the run, what is selected, and what the operator is in the middle of.

mod actions;
mod branches;
mod breakpoints;
mod calls;
mod comparing;
mod content;
mod dialog;
mod drafts;
mod draw;
mod editing;
mod editor;
mod footer;
mod input;
mod mouse;
mod overlay;
mod panes;
mod proxied;
mod reload;
mod row_looks;
mod search;
mod sheets;
mod spending;
mod status;
mod tools;
mod tree;
mod watch;
mod worker;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ratatui::layout::Rect;

use super::Opened;
use super::theme::Tone;
use crate::base::{Error, Result, files};
use crate::engine::{self, Breakpoint, Engine, Hit, Whereabouts};
use crate::inspect::Rates;
use crate::ops::Update;
use crate::ops::Work;
use crate::pipeline::Pipeline;
use crate::session::{Event, Handoff, HandoffId, Run, Slot, Standing, Status};
use dialog::Dialog;
use drafts::Drafts;
use editor::Editor;
use overlay::{Overlay, Subject};
use panes::Panes;
use proxied::Proxied;
use tree::{Row, Tree};
use watch::{Reading, Watch};
use worker::{Job, Report, Source, Worker};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Pane {
    Run,
    Prompt,
    Raw,
    Payload,
    Checklist,
}

impl Pane {
    const ALL: [Self; 5] = [Self::Run, Self::Prompt, Self::Raw, Self::Payload, Self::Checklist];

    fn neighbour(self, forward: bool) -> Self {
        let count = Self::ALL.len();
        Self::ALL[(self as usize + if forward { 1 } else { count - 1 }) % count]
    }
}

/// A call that is in flight.
struct Flight {
    slot: Slot,
    work: Work,
    /// In the future while a retry waits.
    started: Instant,
    text: String,
    reasoning: String,
}

impl Flight {
    /// The time left until the call is made.
    fn wait(&self) -> Option<Duration> {
        self.started.checked_duration_since(Instant::now())
    }

    fn spinner(&self) -> &'static str {
        const FRAMES: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
        let time = self.wait().unwrap_or_else(|| self.started.elapsed());
        FRAMES[time.subsec_millis() as usize / 100]
    }
}

pub struct Workbench {
    /// Folded only from events that are on disk.
    run: Run,
    /// The error says why the run can only be looked at.
    pipeline: Result<Arc<Pipeline>>,
    /// Set while the workbench stands between an app and its model.
    app: Option<Proxied>,
    watch: Option<Watch>,
    /// The pipeline file as it was last read.
    on_disk: Option<Reading>,
    breakpoints: Vec<Breakpoint>,
    /// The one that the run is paused at.
    hit: Option<Hit>,
    /// The latest comparison, and whether it is still running.
    rates: Option<Rates>,
    comparing: bool,
    session: Option<PathBuf>,
    opened: Option<PathBuf>,
    worker: Worker,
    /// Whether the worker has a job.
    busy: bool,
    flights: Vec<Flight>,
    tree: Tree,
    panes: Panes,
    focus: Pane,
    zoomed: bool,
    areas: [Rect; 5],
    query: String,
    editor: Option<Editor>,
    drafts: Drafts,
    overlay: Option<Overlay>,
    dialog: Option<Dialog>,
    /// Shown in place of the status until the next key.
    flash: Option<(String, Tone)>,
}

/// What a worker has when it is given its thread.
struct Opening {
    run: Run,
    pipeline: Result<Arc<Pipeline>>,
    breakpoints: Vec<Breakpoint>,
    session: Option<PathBuf>,
}

impl Workbench {
    pub fn open(Opened { runner, file }: Opened) -> Result<Self> {
        let (run, pipeline, notice) = (runner.run().clone(), runner.pipeline(), runner.notice.clone());
        let (breakpoints, session) = (runner.breakpoints.clone(), runner.path().ok().map(PathBuf::from));
        let mut workbench = Self::new(
            Opening { run, pipeline, breakpoints, session },
            Worker::start(Source::Pipeline(Box::new(runner)))?,
        );
        (workbench.opened, workbench.flash) = (file, notice.map(|notice| (notice, Tone::Warn)));
        workbench.recall_drafts();
        Ok(workbench)
    }

    fn new(Opening { run, pipeline, breakpoints, session }: Opening, worker: Worker) -> Self {
        let mut workbench = Self {
            tree: Tree::default(),
            app: None,
            watch: run.pipeline_file().filter(|_| pipeline.is_ok()).map(|file| Watch::start(file.to_owned())),
            on_disk: None,
            breakpoints,
            hit: None,
            rates: None,
            comparing: false,
            run,
            pipeline,
            session,
            opened: None,
            flash: None,
            worker,
            busy: false,
            flights: Vec::new(),
            panes: Panes::default(),
            focus: Pane::Run,
            zoomed: false,
            areas: Default::default(),
            query: String::new(),
            editor: None,
            drafts: Drafts::default(),
            overlay: None,
            dialog: None,
        };
        workbench.tree.following = true;
        workbench.refresh(true);
        workbench
    }

    pub fn is_calling(&self) -> bool {
        !self.flights.is_empty()
    }

    /// Keys wait while a decision is being written, so that typing ahead acts on its result.
    pub fn takes_input(&self) -> bool {
        !self.busy || self.is_calling() && self.app.is_none() || self.comparing
    }

    /// Waits for the worker's next report, a change of the pipeline file or a large handoff's panes, and takes it in.
    pub async fn hear(&mut self) -> Result<()> {
        let report = tokio::select! {
            report = self.worker.report() => report?,
            Some(reading) = async { self.watch.as_mut()?.next().await } => {
                self.on_disk = Some(reading);
                return Ok(());
            }
            Some(()) = self.panes.take_built() => {
                self.editor.iter_mut().for_each(|editor| editor.judged = None);
                return Ok(());
            }
        };
        match report {
            Report::Update(Update::Pipeline(pipeline)) => self.pipeline = pipeline,
            Report::Update(Update::Notice(notice)) => self.flash = Some((notice, Tone::Warn)),
            Report::Probe(probe) => self.overlay = Some(Overlay::sheet("Is the payload enough?", probe.sheet())),
            Report::App(news) => self.hear_of_the_app(news),
            Report::Rates(rates) => self.take_rates(*rates),
            Report::Update(Update::Logged(events)) => {
                let branch = self.run.branch().id;
                self.hit = None;
                for event in events {
                    let landed = match &event {
                        Event::Call(call) => Some(&call.slot),
                        Event::Tool { slot, .. } | Event::Stop { slot, .. } => Some(slot),
                        _ => None,
                    };
                    self.flights.retain(|flight| Some(&flight.slot) != landed);
                    self.run.apply(event).map_err(Error::new)?;
                }
                self.refresh(self.tree.following || branch != self.run.branch().id);
            }
            Report::Update(Update::Calling { slot, work, wait }) => {
                self.flights.retain(|flight| flight.slot != slot);
                let (text, reasoning) = Default::default();
                self.flights.push(Flight { slot, work, started: Instant::now() + wait, text, reasoning });
                self.refresh(self.tree.following);
            }
            Report::Update(Update::Streamed { slot, text, reasoning }) => self.stream(&slot, &text, &reasoning),
            Report::Done(result) => {
                self.busy = false;
                self.flash.take_if(|(message, _)| message.starts_with(actions::IN_FLIGHT));
                if std::mem::take(&mut self.comparing) && self.overlay.is_none() && self.dialog.is_none() {
                    self.show_rates();
                }
                // A call that was logged has landed already, and the panes have followed it.
                if self.app.is_none() && !std::mem::take(&mut self.flights).is_empty() {
                    self.refresh(false);
                }
                self.finish_edit(result.is_ok());
                match result {
                    Ok(hit) => self.hit = hit.or(self.hit.take()),
                    Err(error) => self.refuse(&error),
                }
            }
        }
        Ok(())
    }

    fn send(&mut self, job: Job) {
        (self.busy, self.tree.following) = (true, true);
        self.worker.send(job);
    }

    fn refresh(&mut self, follow: bool) {
        let engine = self.pipeline.as_deref().ok().map(|pipeline| Engine { run: &self.run, pipeline });
        // An app's other calls go on while one is being worked on.
        let is_occupied =
            self.app.is_some() && (self.dialog.is_some() || self.editor.as_ref().is_some_and(|it| !it.keeping));
        self.tree.refresh(&self.run, engine, &self.flights, follow && !is_occupied);
        self.panes.outdated = true;
    }

    fn refuse(&mut self, error: &Error) {
        self.flash = Some((error.to_string(), Tone::Fail));
    }

    fn tell(&mut self, message: impl Into<String>) {
        self.flash = Some((message.into(), Tone::Accent));
    }

    fn engine(&self) -> Result<Engine<'_>> {
        Ok(Engine { run: &self.run, pipeline: self.pipeline.as_deref().map_err(Error::clone)? })
    }

    fn subject(&self) -> Option<Subject> {
        self.overlay.as_ref().map(|overlay| overlay.subject)
    }

    fn selected_handoff(&self) -> Option<HandoffId> {
        if let Some(Row::Handoff(id)) = self.tree.selected() { Some(id) } else { None }
    }

    /// The handoff that a decision applies to: the selected one, or the one that a selected attempt comes from.
    fn target(&self) -> Result<(&Handoff, &Standing)> {
        let branch = self.run.branch();
        let id = match self.tree.selected() {
            Some(Row::Handoff(id)) => Some(id),
            Some(Row::Due(slot)) => slot.parent(),
            Some(Row::Tool(id)) => match engine::find_tool(&self.run, id)?.1 {
                Whereabouts::InHandoff(handoff) => Some(handoff.id),
                Whereabouts::Open(slot) | Whereabouts::InAttempt(slot) => slot.parent(),
            },
            Some(Row::Branch(id)) => {
                return Err(Error::new(format!("{id} is a branch, not a handoff")).hint("Enter switches to it."));
            }
            _ => branch.order.last().copied(),
        };
        id.and_then(|id| self.run.find(id))
            .ok_or_else(|| Error::new("there is no handoff yet").hint("Space runs the first agent."))
    }

    /// The file that holds this run now.
    fn file(&self) -> Option<PathBuf> {
        self.session.clone().filter(|session| session.exists()).or_else(|| self.opened.clone())
    }

    /// Stops the worker, and gives the lines that tell the way back to this run.
    pub fn close(mut self) -> Vec<String> {
        self.leave_editor();
        self.worker.stop();
        let Some(file) = self.file() else { return Vec::new() };
        let mut lines = self.drafts.farewell();
        let folder = self.rates.as_ref().map(|rates| &rates.folder).filter(|folder| folder.is_dir());
        lines.extend(folder.map(|folder| format!("The runs of the last comparison are in {}", folder.display())));
        if Some(&file) != self.opened.as_ref() || self.run.status() != Status::Finished {
            lines.push(format!("To come back: baton open {}", files::quoted(&file)));
        }
        lines
    }
}

impl Drop for Workbench {
    /// Also reached by a panic or a lost terminal.
    fn drop(&mut self) {
        self.leave_editor();
        self.worker.stop();
    }
}
