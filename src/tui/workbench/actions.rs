//! The keys that act on the run: whether each can now, why not, and what it sends to the worker.

use std::path::PathBuf;

use super::Workbench;
use super::dialog::Question;
use super::tree::Row;
use super::watch::Watch;
use super::worker::{Change, Job};
use crate::base::{Error, Result};
use crate::engine::{self, Choice};
use crate::handoff::Verdict;
use crate::ops::Pace;
use crate::pipeline::Origin;
use crate::runner::{Probing, Revision};
use crate::session::{Action, HandoffId, Slot};
use crate::tui::Effect;
use crate::tui::keys::Command;

pub const IN_FLIGHT: &str = "a call is in flight";

/// What a key would do if it were pressed now.
pub enum Plan {
    Send(Job),
    Ask(Question),
    EditFile(PathBuf),
    Diff,
    Memory,
    Probe(HandoffId),
    Edit { outside: bool },
    Preview(Vec<Slot>),
}

pub fn decide(handoff: HandoffId, action: Action, pace: Option<Pace>) -> Plan {
    Plan::Send(Job { change: Some(Change::Decide(Choice { handoff, action, note: None })), pace })
}

pub fn advance(pace: Pace) -> Plan {
    Plan::Send(Job { change: None, pace: Some(pace) })
}

impl Workbench {
    pub(super) fn act(&mut self, command: Command) -> Result<Option<Effect>> {
        match self.plan(command)? {
            Plan::Send(job) => {
                if let Some(Change::Revise(revision)) = &job.change {
                    self.warn_of_idle_changes(revision.pipeline.as_deref(), None);
                }
                self.send(job);
            }
            Plan::Ask(question) => self.ask(question)?,
            Plan::EditFile(path) => {
                self.watch.get_or_insert_with(|| Watch::start(path.clone()));
                return Ok(Some(Effect::EditFile(path)));
            }
            Plan::Probe(id) => {
                self.worker.send(Job::of(Change::Probe(Box::new(Probing::new(&self.run, id, None, None, None)?))));
                self.busy = true;
            }
            Plan::Memory => self.show_memory(),
            Plan::Diff => self.show_diff(0)?,
            Plan::Edit { outside } => return self.open_editor(outside),
            Plan::Preview(slots) => self.show_preview(&slots, 0),
        }
        Ok(None)
    }

    /// The footer offers only the keys that have a plan, and the error tells why another has none.
    pub(super) fn plan(&self, command: Command) -> Result<Plan> {
        let branch = self.run.branch();
        match command {
            Command::Save => return self.target().map(|_| Plan::Ask(Question::SavePath { replacing: None })),
            Command::Trace => return self.target().map(|_| Plan::Ask(Question::Trace)),
            Command::Diff => return self.comparisons().map(|_| Plan::Diff),
            Command::Memory => return Ok(Plan::Memory),
            Command::DiffFile => return Ok(Plan::Ask(Question::DiffPath)),
            _ if let Some(app) = &self.app => return self.plan_for_the_app(app, command),
            _ if self.comparing => {
                return Err(Error::new("a comparison is running").hint("C shows it, and Esc cancels it."));
            }
            _ => {}
        }
        let origin = &self.engine()?.pipeline.source.origin;
        if self.is_calling() && command != Command::Preview {
            return Err(Error::new(IN_FLIGHT).hint("Esc cancels it."));
        }
        if let Some(plan) = self.plan_for_tool(command) {
            return plan;
        }
        let awaited = matches!(self.tree.selected(), Some(Row::Due(_)));
        Ok(match command {
            Command::Step => self.plan_run(Pace::Step)?,
            Command::Continue => self.plan_run(Pace::Continue)?,
            Command::Edit | Command::EditOutside => {
                self.target().map(|_| Plan::Edit { outside: command == Command::EditOutside })?
            }
            Command::Retry if awaited && branch.due.iter().any(|due| !due.calls.is_empty()) => advance(Pace::Step),
            Command::Retry => Plan::Ask(Question::RetryNote(self.allowed(Action::Retry)?)),
            Command::Rerun => Plan::Ask(Question::RerunModel(self.allowed(Action::Rerun)?)),
            Command::Breakpoint => Plan::Ask(Question::Breakpoint),
            Command::Compare => Plan::Ask(Question::Runs(self.compared()?)),
            Command::EditPipeline => match (&self.watch, origin) {
                (Some(watch), _) => Plan::EditFile(watch.file.clone()),
                (None, Origin::Builtin(_)) => Plan::Ask(Question::CopyPath),
                (None, _) => Plan::EditFile(origin.require()?.label().into()),
            },
            Command::UsePipeline => {
                let pipeline =
                    self.newer()?.ok_or_else(|| Error::new("the pipeline has not changed").hint("P edits it."))?;
                Plan::Send(Job::of(Change::Revise(Revision { pipeline: Some(pipeline), model: None })))
            }
            Command::Mark => Plan::Ask(Question::ReviewNote(self.allowed(Action::Review)?)),
            Command::Override => decide(self.allowed(Action::Override)?, Action::Override, Some(Pace::Step)),
            Command::Approve
                if let Ok((handoff, standing)) = self.target()
                    && handoff.is_question()
                    && standing.is_open() =>
            {
                Plan::Ask(Question::Answer(handoff.id))
            }
            Command::Approve => decide(self.allowed(Action::Approve)?, Action::Approve, Some(Pace::Judges)),
            Command::Judge => decide(self.allowed(Action::Judge)?, Action::Judge, Some(Pace::Judges)),
            Command::Probe if self.run.replies().is_recording() => {
                return Err(Error::new("a recording cannot answer a probe").hint("M picks a live model."));
            }
            Command::Probe => Plan::Probe(self.target()?.0.id),
            Command::Abort => decide(self.allowed(Action::Abort)?, Action::Abort, None),
            Command::Preview => {
                let (handoff, _) = self.target()?;
                let lacks =
                    |what: &str| Error::new(format!("{} has no {what}, so there is no prompt to preview", handoff.id));
                handoff.payload.as_ref().ok_or_else(|| lacks("payload"))?;
                Plan::Preview(match &handoff.next_attempts()[..] {
                    [] => return Err(lacks("receiver")),
                    slots => slots.to_vec(),
                })
            }
            Command::Model => Plan::Ask(Question::Model),
            _ if let Some(Row::Branch(id)) = self.tree.selected().filter(|_| command == Command::Enter) => {
                Plan::Send(Job::of(Change::Select(id)))
            }
            _ => {
                let mut others = self.run.branches().iter().cycle().skip_while(|other| other.id != branch.id).skip(1);
                let next = others.next().filter(|next| next.id != branch.id).ok_or_else(|| {
                    Error::new("there is only one branch")
                        .hint("Editing or retrying a forwarded handoff starts another.")
                })?;
                Plan::Send(Job::of(Change::Select(next.id)))
            }
        })
    }

    /// Stepping acts where the run stands, whichever handoff is being looked at. Of several that are open, it takes
    /// the selected one, or else the first that can go on.
    fn plan_run(&self, pace: Pace) -> Result<Plan> {
        let (branch, engine) = (self.run.branch(), self.engine()?);
        let can_go = |id: &HandoffId| engine::allows(&self.run, *id, Action::Forward).is_ok();
        let selected = self.selected_handoff().filter(|id| branch.open.contains(id));
        let id = selected
            .filter(can_go)
            .or(branch.open.iter().copied().find(can_go))
            .or(selected)
            .or(branch.open.first().copied());
        let awaits_judges =
            self.run.open_handoffs().any(|(_, it)| it.awaits_judges().is_some_and(|it| it.then.is_some()));
        let by_the_rules = || engine.undecided().next().is_some() || engine.judges(true).next().is_some();
        let has_work = !engine.ready().is_empty() || awaits_judges || pace == Pace::Continue && by_the_rules();
        let held = branch.held_tools().next().filter(|_| !has_work && id.is_none_or(|id| !can_go(&id)));
        match id {
            _ if branch.aborted.is_some() || branch.open.is_empty() && branch.due.is_empty() => {
                Err(Error::new("this branch has ended").hint("e or r on a handoff starts another from there."))
            }
            _ if let Some((_, call)) = held => Err(Error::new(format!("{} waits for approval", call.id))
                .hint("With it selected, a runs it and x denies it.")),
            Some(id)
                if !has_work
                    || pace == Pace::Step
                        && selected == Some(id)
                        && can_go(&id)
                        && branch.open.len() + branch.due.len() > 1
                        && branch.standing(id).is_some_and(|it| it.asked_again().is_none()) =>
            {
                self.permit(id, Action::Forward).map(|()| decide(id, Action::Forward, Some(pace)))
            }
            _ => Ok(advance(pace)),
        }
    }

    fn allowed(&self, action: Action) -> Result<HandoffId> {
        let id = self.target()?.0.id;
        self.permit(id, action).map(|()| id)
    }

    fn permit(&self, id: HandoffId, action: Action) -> Result<()> {
        engine::allows(&self.run, id, action).map_err(|error| self.way_past(id, action, error))
    }

    /// A refusal, with the keys that get past it.
    pub(super) fn way_past(&self, id: HandoffId, action: Action, refusal: Error) -> Error {
        refusal.hint(match self.run.find(id) {
            _ if action == Action::Rerun => "e edits it.",
            Some((_, standing)) if !standing.is_open() => "e or r starts a new branch from it.",
            Some((handoff, _)) if handoff.is_question() => "a answers it.",
            Some((handoff, _)) if handoff.mismatch().is_some() => "e and Ctrl-S take it as your edit, and r retries.",
            _ if action == Action::Judge => "An edit is judged anew.",
            _ if self.engine().is_ok_and(|engine| engine.ruling(id).to.is_some()) => {
                "c hands it to `on_fail`, e edits it, and r retries."
            }
            Some((handoff, _)) if handoff.onward.unknown && handoff.payload.is_some() => "e edits it, and r retries.",
            Some((handoff, _)) if handoff.payload.is_none() => "e edits the raw text, and r retries.",
            Some((handoff, _)) if handoff.verdict == Verdict::Fail => "e edits it, r retries, and F overrides.",
            Some((_, standing)) if standing.hold.is_some() => "a approves it.",
            _ => "Space forwards it.",
        })
    }
}
