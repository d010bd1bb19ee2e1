//! Below the panes: news of the pipeline's file, and the keys that make sense now.

use super::plan::plan;
use super::row::{Pane, Part, Row};
use super::selection::Selection;
use crate::base::text;
use crate::tui::chrome;
use crate::tui::keys::Command::*;
use crate::tui::keys::{self, At, Command, hint};
use crate::tui::theme::Tone;

/// The Run pane shows fewer handoffs than these at a glance.
const WORTH_AN_OVERVIEW: usize = 4;

/// `of_the_panes` come first. Of the `offers`, only those that can be used now are shown.
pub fn hints(
    here: &Selection<'_>,
    of_the_panes: Vec<(&'static str, String)>,
    offers: &[Command],
) -> Vec<(&'static str, String)> {
    if let Some(Row::Branch(id)) = here.row {
        return [("Enter", format!("switch to {id}")), hint(Diff), hint(Help)].into();
    }
    let has_memory = here.target().is_ok_and(|(handoff, _)| !handoff.memory.writes.is_empty());
    let can_be_used =
        |command: &Command| [Back, NextPane, Zoom, Earlier, Later].contains(command) || plan(here, *command).is_ok();
    let mut commands: Vec<Command> = offers.iter().copied().filter(can_be_used).collect();
    commands.splice(commands.len().min(3)..commands.len().min(3), has_memory.then_some(Memory));
    commands
        .splice(commands.len().min(2)..commands.len().min(2), here.has_several_conversations.then_some(Conversations));
    let is_long = here.run.branch().order.len() >= WORTH_AN_OVERVIEW;
    let looking = [(!here.findings.all().is_empty()).then_some(NextFinding), is_long.then_some(Overview)];
    commands.splice(commands.len().min(2)..commands.len().min(2), looking.into_iter().flatten());
    let at = match here.target() {
        _ if here.selected_tool().is_some() => At::Tool,
        Ok((handoff, _)) if handoff.is_question() => At::Question,
        _ => At::Handoff,
    };
    let worded = |command| match (here.part_of_tool().filter(|_| command == Edit), keys::hint_at(at, command)) {
        (Some(Part::Result(_)), (key, _)) => (key, "edit result".into()),
        (Some(_), (key, _)) => (key, "edit arguments".into()),
        (None, (key, _)) if command == Edit && matches!(here.part_to_edit(), Ok(Part::Request(_))) => {
            (key, "edit request".into())
        }
        (None, hint) => hint,
    };
    // The first offer is the way on, which stays in sight whatever has the focus.
    let mut hints: Vec<_> = commands.into_iter().chain([Help]).map(worded).collect();
    if here.focus == Pane::Run
        && here.selected_handoff().is_some_and(|id| here.run.handoffs.get(&id).is_some_and(|it| it.payload.is_some()))
    {
        hints.insert(hints.len().saturating_sub(1).min(3), ("Enter", "fields".into()));
    }
    let after_the_first = usize::from(hints.len() > 1);
    hints.splice(after_the_first..after_the_first, of_the_panes);
    hints
}

/// Stays above the footer until it is acted on. A version that some branch has already is no news.
pub fn news(here: &Selection<'_>) -> Option<(String, Tone)> {
    if !here.run.sticky.is_empty() && here.app.as_ref().is_some_and(|app| app.ending.is_none()) {
        let edits = text::join(&here.run.sticky, ", ");
        return Some((format!("Later requests get the edit {edits}, which sticks. K clears it."), Tone::Warn));
    }
    let name = here.pipeline_name();
    match here.pipeline_file.on_disk.as_ref()? {
        Err(error) => {
            let first = error.message.lines().next().unwrap_or_default();
            let first = first.replace(&here.pipeline_file.path()?.with_file_name("").display().to_string(), "");
            Some((format!("✗ {} The run keeps the version that it has.", chrome::sentence(&first)), Tone::Fail))
        }
        Ok(new) if here.run.pipelines.iter().any(|known| known.says_the_same(&new.source)) => None,
        Ok(new) => {
            let name = here.engine().map_or(name, |old| new.source.changed_file(&old.pipeline.source));
            let rerun = here.selected_handoff().filter(|_| plan(here, Rerun).is_ok());
            let rerun = rerun.map(|id| format!("R re-runs {id} with it; ")).unwrap_or_default();
            Some((format!("{name} has changed on disk. {rerun}U uses it from now."), Tone::Warn))
        }
    }
}
