//! The footer: a sentence on where things stand, and the keys that make sense now.

use super::editor::{Editor, Judged, Part};
use super::overlay::Subject;
use super::status::{Situation, gist};
use super::tree::Row;
use super::{Pane, Workbench};
use crate::base::{json, text};
use crate::engine::Whereabouts;
use crate::handoff::{Check, Verdict};
use crate::tui::chrome::{self, Footer};
use crate::tui::keys::{self, At, Command, Command::*, hint};
use crate::tui::theme::Tone;

impl Workbench {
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
                Subject::Trace(id) => Some(("Enter", format!("go to {id}"))),
                Subject::Memory => Some(("[ ]", "other handoffs".into())),
                _ => None,
            };
            let leave = if subject == Subject::Rates && self.comparing { hint(Back) } else { ("Esc", "close".into()) };
            footer.hints = others.into_iter().chain([hint(Down), hint(Search), hint(Copy), leave]).collect();
        } else if let Some(Row::Branch(id)) = self.tree.selected() {
            footer.hints = [("Enter", format!("switch to {id}")), hint(Diff), hint(Help)].into();
        } else {
            let on_field = self.focus == Pane::Checklist && self.panes.selected_field().is_some();
            let has_memory = self.target().is_ok_and(|(handoff, _)| !handoff.memory.writes.is_empty());
            let local = [(on_field, Enter), (!self.query.is_empty(), NextMatch), (self.zoomed, Zoom)];
            let local = local.into_iter().filter_map(|(applies, command)| applies.then_some(command));
            let only_looks = |command: &Command| {
                [Back, NextPane, Zoom, Earlier, Later, Request, Costs, Output, Quit].contains(command)
            };
            let offers =
                situation.offers.iter().copied().filter(|command| only_looks(command) || self.plan(*command).is_ok());
            let mut commands: Vec<Command> = local.chain(offers).collect();
            commands.splice(commands.len().min(3)..commands.len().min(3), has_memory.then_some(Memory));
            let at = match self.target() {
                _ if self.selected_tool().is_some() => At::Tool,
                Ok((handoff, _)) if handoff.is_question() => At::Question,
                _ => At::Handoff,
            };
            let worded = |command| match (self.part_of_tool().filter(|_| command == Edit), keys::hint_at(at, command)) {
                (Some(Part::Result(_)), (key, _)) => (key, "edit result".into()),
                (Some(_), (key, _)) => (key, "edit arguments".into()),
                (None, hint) => hint,
            };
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
        let forks = self.target().is_ok_and(|(_, standing)| !standing.is_open())
            && self.selected_tool().is_none_or(|(.., whereabouts)| matches!(whereabouts, Whereabouts::InHandoff(_)));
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
                (format!("Still rejected: {}", gist(checks.iter().filter(|check| check.failed()))), Tone::Fail)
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
}
