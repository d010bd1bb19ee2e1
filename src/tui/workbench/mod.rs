//! The workbench's state: its copy of the run, what is selected, and what the operator is in the middle of.

mod actions;
mod calls;
mod content;
mod dialog;
mod drafts;
mod draw;
mod editing;
mod editor;
mod input;
mod overlay;
mod panes;
mod status;
mod tree;
mod worker;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ratatui::layout::Rect;

use super::Opened;
use super::theme::Tone;
use crate::base::{Error, Result, files};
use crate::engine::{Engine, Prompt};
use crate::pipeline::Pipeline;
use crate::runner::Update;
use crate::session::{Event, Handoff, Run, Slot, Standing, Status};
use dialog::Dialog;
use drafts::Drafts;
use editor::Editor;
use overlay::Overlay;
use panes::Panes;
use tree::{Row, Tree};
use worker::{Job, Report, Worker};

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
}

/// The call that is in flight.
struct Flight {
    slot: Slot,
    model: String,
    prompt: Prompt,
    notes: Vec<String>,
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
    session: Option<PathBuf>,
    opened: Option<PathBuf>,
    worker: Worker,
    /// Whether the worker has a job.
    busy: bool,
    flight: Option<Flight>,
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

impl Workbench {
    pub fn new(Opened { runner, file }: Opened) -> Result<Self> {
        let run = runner.run().clone();
        let mut workbench = Self {
            tree: Tree::default(),
            run,
            pipeline: runner.pipeline(),
            session: runner.path().ok().map(PathBuf::from),
            opened: file,
            flash: runner.notice.clone().map(|notice| (notice, Tone::Warn)),
            worker: Worker::spawn(runner)?,
            busy: false,
            flight: None,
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
        workbench.recall_drafts();
        Ok(workbench)
    }

    pub fn is_calling(&self) -> bool {
        self.flight.is_some()
    }

    /// Keys wait while a decision is being written, so that typing ahead acts on its result.
    pub fn takes_input(&self) -> bool {
        !self.busy || self.is_calling()
    }

    /// Waits for the worker's next report, and takes it in.
    pub async fn hear(&mut self) -> Result<()> {
        match self.worker.report().await? {
            Report::Update(Update::Logged(events)) => {
                let branch = self.run.branch().id;
                for event in events {
                    if matches!(event, Event::Call(_)) {
                        self.flight = None;
                    }
                    self.run.apply(event).map_err(Error::new)?;
                }
                self.refresh(self.tree.following || branch != self.run.branch().id);
            }
            Report::Update(Update::Calling { slot, model, prompt, notes, wait }) => {
                self.flight = Some(Flight {
                    slot,
                    model,
                    prompt,
                    notes,
                    started: Instant::now() + wait,
                    text: String::new(),
                    reasoning: String::new(),
                });
                self.refresh(self.tree.following);
            }
            Report::Update(Update::Streamed { text, reasoning }) => self.stream(&text, &reasoning),
            Report::Done(result) => {
                self.busy = false;
                // A call that was logged has landed already, and the panes have followed it.
                if self.flight.take().is_some() {
                    self.refresh(false);
                }
                self.finish_edit(result.is_ok());
                if let Err(error) = result {
                    self.refuse(&error);
                }
            }
        }
        Ok(())
    }

    fn send(&mut self, job: Job) {
        (self.busy, self.tree.following) = (true, true);
        if let Some(notice) = job.pace.and(self.pipeline.as_ref().ok()).and_then(|pipeline| pipeline.source.outdated())
        {
            self.flash = Some((notice, Tone::Warn));
        }
        self.worker.send(job);
    }

    fn refresh(&mut self, follow: bool) {
        self.tree.refresh(&self.run, self.pipeline.as_deref().ok(), follow);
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

    /// The handoff that a decision applies to: the selected one, or the one that a selected attempt comes from.
    fn target(&self) -> Result<(&Handoff, &Standing)> {
        let branch = self.run.branch();
        let id = match self.tree.selected(&self.run) {
            Some(Row::Handoff(id)) => Some(id),
            Some(Row::Due(slot)) => slot.replaces.or(slot.inputs.first().copied()),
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
