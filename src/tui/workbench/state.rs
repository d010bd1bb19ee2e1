//! The workbench's copy of the run, and of all that goes on around it. The parts of the screen only read this.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::app::App;
use super::found::Found;
use super::pipeline_file::PipelineFile;
use crate::base::{Error, Result};
use crate::capture::{Checker, Graph};
use crate::engine::{Breakpoint, Engine, Hit};
use crate::inspect::Rates;
use crate::ops::{Rules, Work};
use crate::pipeline::Pipeline;
use crate::runner;
use crate::session::{Event, HandoffId, Run, Slot};

pub struct CallInFlight {
    pub slot: Slot,
    pub work: Work,
    /// In the future while a retry waits.
    pub started: Instant,
    pub text: String,
    pub reasoning: String,
}

impl CallInFlight {
    /// The time left until the call is made.
    pub fn wait(&self) -> Option<Duration> {
        self.started.checked_duration_since(Instant::now())
    }

    pub fn spinner(&self) -> &'static str {
        const FRAMES: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
        let time = self.wait().unwrap_or_else(|| self.started.elapsed());
        FRAMES[time.subsec_millis() as usize / 100]
    }
}

pub struct RunState {
    /// Folded only from events that are on disk.
    pub run: Run,
    pub(super) graph: Graph,
    pub findings: Found,
    pub has_several_conversations: bool,
    /// The error says why the run can only be looked at.
    pub rules: Result<Rules>,
    pub pipeline_file: PipelineFile,
    pub app: Option<App>,
    pub in_flight: Vec<CallInFlight>,
    pub breakpoints: Vec<Breakpoint>,
    /// The one that the run is paused at.
    pub hit: Option<Hit>,
    /// The latest comparison, and whether it is still running.
    pub rates: Option<Rates>,
    pub comparing: bool,
    /// Whether another process may write more of it.
    pub is_followed: bool,
    /// Whether its calls may be sent again, once any app has ended.
    pub may_resend: bool,
    pub session: Option<PathBuf>,
    /// The file that was opened, which for a fixture is not the session.
    pub opened: Option<PathBuf>,
}

impl RunState {
    pub fn new(run: Run, rules: Result<Rules>, breakpoints: Vec<Breakpoint>, session: Option<PathBuf>) -> Self {
        let (pipeline_file, app, in_flight, hit, rates, opened) = Default::default();
        Self {
            has_several_conversations: run.has_several_conversations(),
            run,
            graph: Graph::default(),
            findings: Found::default(),
            rules,
            pipeline_file,
            app,
            in_flight,
            breakpoints,
            hit,
            rates,
            comparing: false,
            is_followed: false,
            may_resend: false,
            session,
            opened,
        }
    }

    /// For an app's run or an import.
    pub fn allow_resending(&mut self) {
        self.rules = Checker::of(&self.run).map(|checker| Rules::Requests(checker.into()));
        self.may_resend = self.rules.is_ok();
    }

    pub fn can_resend(&self) -> bool {
        self.may_resend && self.app.as_ref().is_none_or(|app| app.ending.is_some())
    }

    pub fn watch_the_pipeline_file(&mut self) {
        if let (Some(file), Ok(_)) = (self.run.pipeline_file(), &self.rules) {
            self.pipeline_file.watch(file.to_owned());
        }
    }

    pub fn apply_all(&mut self, events: Vec<Event>) -> Result<()> {
        events.into_iter().try_for_each(|event| self.apply(event))?;
        self.graph.catch_up(&mut self.run);
        self.findings.look_again(&self.run);
        self.has_several_conversations = self.run.has_several_conversations();
        Ok(())
    }

    /// For one that has its names and links.
    pub fn replace_run(&mut self, run: Run) {
        (self.has_several_conversations, self.graph, self.run) =
            (run.has_several_conversations(), Graph::default(), run);
        self.findings.look_again(&self.run);
    }

    fn apply(&mut self, event: Event) -> Result<()> {
        let ended = match &event {
            Event::Call(call) => Some(&call.slot),
            Event::Tool { slot, .. } | Event::Stop { slot, .. } => Some(slot),
            _ => None,
        };
        self.in_flight.retain(|flight| Some(&flight.slot) != ended);
        self.hit = None;
        self.run.apply(event).map_err(Error::new)
    }

    pub fn begin_call(&mut self, slot: Slot, work: Work, wait: Duration) {
        self.in_flight.retain(|flight| flight.slot != slot);
        let (text, reasoning) = Default::default();
        self.in_flight.push(CallInFlight { slot, work, started: Instant::now() + wait, text, reasoning });
    }

    /// Takes in more of a reply. Gives whether it only adds to the end of what was there.
    pub fn stream(&mut self, slot: &Slot, text: &str, reasoning: &str) -> bool {
        let Some(flight) = self.in_flight.iter_mut().find(|flight| flight.slot == *slot) else { return true };
        let part = if text.is_empty() { &flight.reasoning } else { &flight.text };
        let extends = !part.is_empty() && (reasoning.is_empty() || text.is_empty() && flight.text.is_empty());
        flight.text.push_str(text);
        flight.reasoning.push_str(reasoning);
        extends
    }

    pub fn rules(&self) -> Result<&Rules> {
        self.rules.as_ref().map_err(Error::clone)
    }

    pub fn engine(&self) -> Result<Engine<'_>> {
        let pipeline = self
            .rules()?
            .pipeline()
            .ok_or_else(|| Error::new("that key needs a pipeline, and this is an app's run"))?;
        Ok(Engine { run: &self.run, pipeline })
    }

    pub fn call_in_flight(&self, slot: &Slot) -> Option<&CallInFlight> {
        self.in_flight.iter().find(|flight| flight.slot == *slot)
    }

    /// Whether the worker's job is making a call, which `Esc` cancels.
    pub fn is_waiting_for_a_call(&self) -> bool {
        !self.in_flight.is_empty() && !self.run.driver().runs_by_itself()
    }

    /// The file that holds this run now.
    pub fn file(&self) -> Option<PathBuf> {
        self.session.clone().filter(|session| session.exists()).or_else(|| self.opened.clone())
    }

    pub fn pipeline_name(&self) -> String {
        let name = self.pipeline_file.path().and_then(|path| path.file_name());
        name.map_or_else(|| self.run.start.name.clone(), |name| name.to_string_lossy().into_owned())
    }

    /// The pipeline on disk, if the current branch runs with another version.
    pub fn newer(&self) -> Result<Option<Arc<Pipeline>>> {
        match (&self.pipeline_file.on_disk, self.engine()) {
            (Some(Ok(new)), Ok(old)) => Ok((!new.source.says_the_same(&old.pipeline.source)).then(|| new.clone())),
            (Some(Err(_)), _) => {
                Err(Error::new(format!("{} cannot be used as it is", self.pipeline_name())).hint("P opens it."))
            }
            _ => Ok(None),
        }
    }

    /// What the new version changes to no effect, if it is taken on at `id` or where the run stands.
    pub fn idle_changes(&self, new: Option<&Pipeline>, id: Option<HandoffId>) -> Option<String> {
        let idle = runner::idle_changes(&self.run, self.engine().ok()?.pipeline, new?, id);
        (!idle.is_empty()).then(|| idle.join(" "))
    }
}
