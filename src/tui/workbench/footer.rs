//! Below the panes: news of the pipeline's file, and the keys that make sense now.

use super::editor::{Editor, Judged, Part};
use super::plan::plan;
use super::row::Row;
use super::selection::Selection;
use super::status::summary;
use crate::base::{json, text};
use crate::engine::ToolLocation;
use crate::handoff::{Check, Verdict};
use crate::tui::chrome::{self, Footer};
use crate::tui::keys::Command::*;
use crate::tui::keys::{self, At, Command, hint};
use crate::tui::theme::Tone;

/// `of_the_panes` come first. Of the `offers`, only those that can be used now are shown.
pub fn hints(here: &Selection<'_>, of_the_panes: Vec<Command>, offers: &[Command]) -> Vec<(&'static str, String)> {
    if let Some(Row::Branch(id)) = here.row {
        return [("Enter", format!("switch to {id}")), hint(Diff), hint(Help)].into();
    }
    let has_memory = here.target().is_ok_and(|(handoff, _)| !handoff.memory.writes.is_empty());
    let can_be_used =
        |command: &Command| [Back, NextPane, Zoom, Earlier, Later].contains(command) || plan(here, *command).is_ok();
    let mut commands: Vec<Command> =
        of_the_panes.into_iter().chain(offers.iter().copied().filter(can_be_used)).collect();
    commands.splice(commands.len().min(3)..commands.len().min(3), has_memory.then_some(Memory));
    let at = match here.target() {
        _ if here.selected_tool().is_some() => At::Tool,
        Ok((handoff, _)) if handoff.is_question() => At::Question,
        _ => At::Handoff,
    };
    let worded = |command| match (here.part_of_tool().filter(|_| command == Edit), keys::hint_at(at, command)) {
        (Some(Part::Result(_)), (key, _)) => (key, "edit result".into()),
        (Some(_), (key, _)) => (key, "edit arguments".into()),
        (None, hint) => hint,
    };
    let mut hints: Vec<_> = commands.into_iter().chain([Help]).map(worded).collect();
    hints.dedup();
    hints
}

/// Stays above the footer until it is acted on. A version that some branch has already is no news.
pub fn news(here: &Selection<'_>) -> Option<(String, Tone)> {
    let name = here.pipeline_name();
    match here.pipeline_file.on_disk.as_ref()? {
        Err(error) => {
            let first = error.message.lines().next().unwrap_or_default();
            let first = first.replace(&here.pipeline_file.path()?.display().to_string(), &name);
            Some((format!("✗ {} The run keeps the version that it has.", chrome::sentence(&first)), Tone::Fail))
        }
        Ok(new) if here.run.pipelines.iter().any(|known| known.says_the_same(&new.source)) => None,
        Ok(_) => {
            let rerun = here.selected_handoff().filter(|_| plan(here, Rerun).is_ok());
            let rerun = rerun.map(|id| format!("R re-runs {id} with it; ")).unwrap_or_default();
            Some((format!("{name} has changed on disk. {rerun}U uses it from now."), Tone::Warn))
        }
    }
}

pub fn of_editor(here: &Selection<'_>, editor: &Editor) -> Footer {
    let forks = here.target().is_ok_and(|(_, standing)| !standing.is_open())
        && here.selected_tool().is_none_or(|(.., location)| matches!(location, ToolLocation::InHandoff(_)));
    let (how, state) = (
        if forks { ", on a new branch" } else { "" },
        match editor.part {
            Part::Arguments(_) => "They are not run until you approve",
            Part::Result(_) => "The turn goes on from this result",
            Part::Payload(_) if editor.judged.iter().flat_map(|it| &it.checks).any(Check::is_pending) => {
                "It passes, and has yet to be judged"
            }
            Part::Payload(_) => "It passes",
        },
    );
    let (state, tone) = match &editor.judged {
        Some(Judged { payload: Err(invalid), .. }) => (format!("Not JSON yet, at {invalid}"), Tone::Warn),
        Some(Judged { checks, .. }) if Verdict::of(checks) == Verdict::Fail => {
            (format!("Still rejected: {}", summary(checks.iter().filter(|check| check.failed()))), Tone::Fail)
        }
        _ => (format!("{state}. Ctrl-S keeps it{how}"), Tone::Pass),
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
    Footer { message: format!("Editing {}. {state}", editor.part.item()), tone, hints }
}
