//! Where the run stands, in a word for the header and a sentence for the footer, with the keys to go on.

use super::Pane;
use super::Workbench;
use super::editor::{Editor, Judged};
use super::overlay::Subject;
use super::tree::Row;
use crate::base::{json, text};
use crate::handoff::{Check, Verdict};
use crate::session::{CallOutcome, Due, Handoff, Hold, Origin, Standing, State, Status};
use crate::tui::chrome::{self, Footer};
use crate::tui::keys::{self, Command, Command::*, hint};
use crate::tui::theme::Tone;

const BAR: usize = 20;

pub struct Situation {
    pub badge: String,
    pub tone: Tone,
    message: String,
    offers: &'static [Command],
}

fn situation(
    badge: impl Into<String>,
    tone: Tone,
    message: impl Into<String>,
    offers: &'static [Command],
) -> Situation {
    Situation { badge: badge.into(), tone, message: message.into(), offers }
}

/// The first objection, and how many follow it.
fn gist<'a>(mut objections: impl Iterator<Item = &'a Check>) -> String {
    let first = objections.next().map(|check| check.detail.as_ref().unwrap_or(&check.name));
    let first = text::excerpt(first.map_or("", String::as_str), 120);
    match objections.count() {
        0 => first,
        more => format!("{first} (and {})", text::count(more, "more check")),
    }
}

impl Workbench {
    pub(super) fn situation(&self) -> Situation {
        let branch = self.run.branch();
        if let [_, _, ..] = self.flights[..] {
            let agents: Vec<&str> = self.flights.iter().map(|flight| flight.slot.agent.as_str()).collect();
            let message = format!("{} calls are in flight: {}", agents.len(), agents.join(", "));
            return situation("RUNNING", Tone::Accent, message, &[Back, Later, NextPane, Zoom]);
        } else if let Some(flight) = self.flights.first() {
            let (agent, model) = (&flight.slot.agent, &flight.model);
            if let Some(wait) = flight.wait() {
                let message =
                    format!("{agent} asks {model} again in {:.1} s: {}", wait.as_secs_f64(), flight.notes.join("; "));
                return situation("WAITING", Tone::Warn, message, &[Back, Request]);
            }
            let message = format!("{agent} is asking {model} ({:.1} s)", flight.started.elapsed().as_secs_f64());
            return situation("RUNNING", Tone::Accent, message, &[Back, NextPane, Zoom]);
        }
        if let Some(rates) = self.rates.as_ref().filter(|_| self.comparing) {
            let (done, planned) = (rates.ended().count(), rates.planned);
            let filled = done * BAR / planned.max(1);
            let message =
                format!("{}{} {done} of {planned} runs have ended", "█".repeat(filled), "░".repeat(BAR - filled));
            return situation("COMPARING", Tone::Accent, message, &[Back]);
        }
        if let Err(error) = &self.pipeline {
            return situation(
                "READ-ONLY",
                Tone::Warn,
                error.to_string(),
                &[Earlier, Later, NextPane, Trace, Diff, Quit],
            );
        }
        // Of several arms, it is the selected one that the footer speaks of.
        let ready = self.engine().map(|engine| engine.ready()).unwrap_or_default();
        let selected =
            self.selected_handoff().filter(|id| branch.standing(*id).is_some_and(|it| it.state == State::Open));
        let shown = ready.iter().find(|slot| self.tree.selected(&self.run) == Some(Row::Due((*slot).clone())));
        let due = shown.or(ready.first()).filter(|_| selected.is_none()).and_then(|slot| branch.due_for(slot));
        match (branch.aborted, due, selected.or(branch.open.first().copied()).and_then(|id| self.run.find(id))) {
            (Some(id), ..) => {
                let why = self
                    .run
                    .find(id)
                    .and_then(|(handoff, _)| handoff.onward.abort.as_ref())
                    .map(|why| format!(": {}", why.trim_end_matches('.')));
                let message =
                    format!("Aborted at {id}{}. Acting on a handoff starts a new branch.", why.unwrap_or_default());
                situation(format!("ABORTED {id}"), Tone::Fail, message, &[Edit, Retry, Approve, Save, Branch, Quit])
            }
            (None, Some(due), _) => self.before(due),
            (None, None, Some((handoff, standing)))
                if let Some(hit) = self.hit.as_ref().filter(|hit| hit.handoff == handoff.id) =>
            {
                let at = self.at(handoff, standing);
                Situation {
                    badge: format!("BREAK {}", handoff.id),
                    message: format!("{}. {}", hit.words(), at.message),
                    ..at
                }
            }
            (None, None, Some((handoff, standing))) if self.drafts.has(handoff.id) => {
                let at = self.at(handoff, standing);
                Situation {
                    message: format!("Your draft is not part of {}: e goes back to it. {}", handoff.id, at.message),
                    ..at
                }
            }
            (None, None, Some((handoff, standing))) => self.at(handoff, standing),
            _ if self.run.status() == Status::Finished => {
                let message = "Finished. Editing or retrying a handoff now starts a new branch.";
                let offers: &[Command] = match self.run.branches().len() {
                    1 => &[Save, Earlier, Edit, Trace, EditPipeline, Costs, Retry, Rerun, Quit],
                    _ => &[Diff, Compare, Save, Branch, Trace, Earlier, Edit, EditPipeline, Quit],
                };
                situation("FINISHED", Tone::Pass, message, offers)
            }
            _ if let Some(error) = self.run.error() => {
                situation("FAILED", Tone::Fail, error.to_string(), &[EditPipeline, Rerun, Quit])
            }
            _ => situation("EMPTY", Tone::Muted, "Nothing has happened in this session.", &[Quit]),
        }
    }

    fn before(&self, due: &Due) -> Situation {
        let agent = &due.slot.agent;
        match (self.run.failure_of(due), self.run.last_try(due).map(|call| &call.outcome)) {
            (Some(error), _) if due.stop.is_some() => {
                situation("FAILED", Tone::Fail, error.to_string(), &[Edit, EditPipeline, Save, Branch, Quit])
            }
            (Some(error), _) => {
                situation("FAILED", Tone::Fail, error.to_string(), &[Retry, Model, Request, Edit, Quit])
            }
            (None, Some(CallOutcome::Cancelled)) => situation(
                "CANCELLED",
                Tone::Warn,
                format!("Cancelled. Space asks {agent} again."),
                &[Step, Continue, Model, Edit, Quit],
            ),
            (None, _) => situation(
                "READY",
                Tone::Accent,
                format!("Ready. Space runs {agent}."),
                &[Step, Continue, Breakpoint, Model, Edit, Save, Quit],
            ),
        }
    }

    fn at(&self, handoff: &Handoff, standing: &Standing) -> Situation {
        let (id, rejected) = (handoff.id, handoff.verdict == Verdict::Fail);
        match standing.waiting() {
            Some(_) if handoff.is_question() => situation(
                format!("QUESTION {id}"),
                Tone::Warn,
                standing.review_note().unwrap_or_default(),
                &[Approve, Edit, Earlier, Abort, Quit],
            ),
            Some(Hold::Marked(_) | Hold::Asked(_)) => {
                let note = standing.review_note().map(|note| format!(": {note}")).unwrap_or_default();
                situation(
                    format!("REVIEW {id}"),
                    Tone::Warn,
                    format!("{id} waits for review{note}"),
                    &[Approve, Edit, Override, Retry, Abort, Quit],
                )
            }
            Some(Hold::Rejected) => {
                let message = format!("Held for review, rejected: {}", gist(handoff.failures()));
                situation(
                    format!("HELD {id}"),
                    Tone::Fail,
                    message,
                    &[Edit, Retry, Override, Abort, EditPipeline, Diff, Mark, Quit],
                )
            }
            None if rejected => {
                let message = format!("Rejected: {}", gist(handoff.failures()));
                if let Some(to) = self.engine().ok().and_then(|engine| engine.ruling(id).to) {
                    let message = format!("{} c reports it to {to}.", chrome::sentence(&message));
                    return situation(
                        format!("REJECTED {id}"),
                        Tone::Fail,
                        message,
                        &[Continue, Edit, Retry, Mark, Override, Abort],
                    );
                }
                situation(
                    format!("REJECTED {id}"),
                    Tone::Fail,
                    message,
                    &[Edit, Retry, Mark, Override, EditPipeline, Diff, Preview, Abort],
                )
            }
            None => {
                let warnings = handoff.objections().count();
                let with =
                    if warnings > 0 { format!(" with {}", text::count(warnings, "warning")) } else { String::new() };
                let branch = self.run.branch();
                let then = match &handoff.onward.abort {
                    Some(why) => format!("aborts the run: {}", why.trim_end_matches('.')),
                    None if !handoff.to.is_empty() => format!("forwards it to {}", handoff.receivers()),
                    None if branch.open.len() + branch.due.len() > 1 => "ends this arm".into(),
                    None => "ends the run".into(),
                };
                let subject = if handoff.origin == Origin::Edit { format!("Your edit, {id},") } else { id.to_string() };
                let message = format!("{subject} passes{with}. Space {then}.");
                situation(
                    format!("PASSED {id}"),
                    handoff.verdict.outcome().into(),
                    message,
                    &[Step, Continue, Edit, Diff, Preview, Mark, Trace, Retry, Save],
                )
            }
        }
    }

    /// Who answers the calls, for the header.
    pub(super) fn source(&self) -> (String, Tone) {
        let replies = self.run.replies();
        (replies.describe(self.pipeline.as_deref().ok()), if replies.is_recording() { Tone::Warn } else { Tone::Muted })
    }

    pub(super) fn footer(&self, situation: Situation) -> Footer {
        let calm = if situation.tone == Tone::Fail { Tone::Fail } else { Tone::Text };
        let mut footer = Footer { message: situation.message, tone: calm, hints: Vec::new() };
        if let Some(dialog) = &self.dialog {
            footer.hints = dialog.picker.hints();
        } else if let Some(editor) = &self.editor {
            footer = self.editor_footer(editor);
        } else if matches!(self.subject(), Some(Subject::Call(_))) {
            footer.hints =
                [hint(Curl), ("y", "copy the body".into()), ("[ ]", "other calls".into()), ("Esc", "close".into())]
                    .into();
        } else if let Some(subject) = self.subject() {
            let others = match subject {
                Subject::Diff(_) => Some(("[ ]", "other diffs".into())),
                Subject::Preview(_) => Some(("[ ]", "other receivers".into())),
                Subject::Memory => Some(("[ ]", "other handoffs".into())),
                _ => None,
            };
            let leave = if subject == Subject::Rates && self.comparing { hint(Back) } else { ("Esc", "close".into()) };
            footer.hints = others.into_iter().chain([hint(Down), hint(Search), hint(Copy), leave]).collect();
        } else if let Some(Row::Branch(id)) = self.tree.selected(&self.run) {
            footer.hints = [("Enter", format!("switch to {id}")), hint(Diff), hint(Help)].into();
        } else {
            let on_field = self.focus == Pane::Checklist && self.panes.selected_field().is_some();
            let has_memory = self.target().is_ok_and(|(handoff, _)| !handoff.memory.writes.is_empty());
            let local = [(on_field, Enter), (!self.query.is_empty(), NextMatch), (self.zoomed, Zoom)];
            let local = local.into_iter().filter_map(|(applies, command)| applies.then_some(command));
            let only_looks =
                |command: &Command| [Back, NextPane, Zoom, Earlier, Later, Request, Costs, Quit].contains(command);
            let offers =
                situation.offers.iter().copied().filter(|command| only_looks(command) || self.plan(*command).is_ok());
            let mut commands: Vec<Command> = local.chain(offers).collect();
            commands.splice(commands.len().min(3)..commands.len().min(3), has_memory.then_some(Memory));
            let asked = self.target().is_ok_and(|(handoff, _)| handoff.is_question());
            let worded = |command| keys::hint_at(asked, command);
            footer.hints = commands.into_iter().chain([Help]).map(worded).collect();
            footer.hints.dedup();
        }
        if let Some((message, tone)) = &self.flash {
            (footer.message, footer.tone) = (message.clone(), *tone);
        }
        if self.flash.is_some() && footer.tone != Tone::Fail || self.is_calling() && self.flash.is_none() {
            return footer;
        }
        Footer { message: chrome::sentence(&footer.message), ..footer }
    }

    fn editor_footer(&self, editor: &Editor) -> Footer {
        let forks = self.run.find(editor.id).is_some_and(|(_, standing)| !standing.is_open());
        let (state, tone) = match &editor.judged {
            Some(Judged { payload: Err(invalid), .. }) => (format!("Not JSON yet, at {invalid}"), Tone::Warn),
            Some(Judged { checks, .. }) if Verdict::of(checks) == Verdict::Fail => {
                (format!("Still rejected: {}", gist(checks.iter().filter(|check| check.failed()))), Tone::Fail)
            }
            _ if forks => ("It passes. Ctrl-S keeps it, on a new branch".into(), Tone::Pass),
            _ => ("It passes. Ctrl-S keeps it".into(), Tone::Pass),
        };
        let jump = match (editor.next_problem(), editor.judged.as_ref().map(|judged| &judged.payload)) {
            _ if editor.is_untouched_prose() => Some("start an empty object".to_owned()),
            (_, Some(Err(_))) => Some("go to the error".to_owned()),
            (Some((field, missing)), _) => {
                Some(format!("{} {}", if missing { "add" } else { "go to" }, text::excerpt(&json::dotted(&field), 24)))
            }
            (None, _) => None,
        };
        let jump = jump.map(|does| (keys::hint(NextProblem).0, does));
        let hints = jump.into_iter().chain([Keep, Undo, Revert, SelectAll, MoveOutside, Leave].map(hint)).collect();
        Footer { message: format!("Editing {}. {state}", editor.id), tone, hints }
    }
}
