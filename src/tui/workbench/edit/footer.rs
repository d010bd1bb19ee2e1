//! The footer while the editor is open: what the text amounts to, and the editor's keys.

use super::editor::Editor;
use super::judge::Judged;
use super::target::Target;
use crate::base::{json, text};
use crate::engine::ToolLocation;
use crate::findings::Level;
use crate::handoff::{Check, Form, Verdict};
use crate::session::Driver;
use crate::tui::chrome::Footer;
use crate::tui::keys::Command::*;
use crate::tui::keys::hint;
use crate::tui::theme::Tone;
use crate::tui::view::Language;
use crate::tui::workbench::row::Part;
use crate::tui::workbench::selection::Selection;

pub fn footer(here: &Selection<'_>, editor: &Editor) -> Footer {
    let forks = here
        .target()
        .is_ok_and(|(_, standing)| !standing.is_open() || here.can_resend() && here.run.driver() != Driver::Resend)
        && here.selected_tool().is_none_or(|(.., location)| matches!(location, ToolLocation::InHandoff(_)));
    let keeps = format!("Ctrl-S keeps it{}", if forks { ", on a new branch" } else { "" });
    let (state, tone) = match (editor.judged(), editor.part) {
        (None, _) => ("Checking…".to_owned(), Tone::Muted),
        (Some(Judged { invalid: Some(invalid), .. }), _) => match editor.target.language() {
            Some(Language::Json) => (format!("Not JSON yet, at {invalid}"), Tone::Warn),
            _ => (format!("It cannot be kept yet: {}", invalid.reason), Tone::Warn),
        },
        (Some(Judged { checks, .. }), _) if Verdict::of(checks) == Verdict::Fail => {
            let was_rejected = editor.part.handoff(&here.run).is_some_and(|old| old.verdict == Verdict::Fail);
            let why = Check::summary(checks.iter().filter(|check| check.failed()));
            (format!("{} rejected: {why}", if was_rejected { "Still" } else { "Now" }), Tone::Fail)
        }
        (Some(Judged { left_out: Some(what), .. }), _) => (format!("{what} {keeps}"), Tone::Warn),
        (Some(Judged { findings, .. }), _) if let Some(finding) = findings.iter().min_by_key(|it| it.level) => {
            let has = if finding.level == Level::Fault { "has the fault" } else { "passes, with the hint" };
            (format!("It {has} {}. {keeps}", finding.kind), Tone::Warn)
        }
        (_, Part::Request(_)) => (format!("It is not sent yet. {keeps}"), Tone::Pass),
        (_, Part::Arguments(_)) => (format!("They are not run until you approve. {keeps}"), Tone::Pass),
        (_, Part::Result(_)) => (format!("The turn goes on from this result. {keeps}"), Tone::Pass),
        (Some(Judged { checks, .. }), _) if checks.iter().any(Check::is_pending) => {
            (format!("It passes, and has yet to be judged. {keeps}"), Tone::Pass)
        }
        _ => (format!("It passes. {keeps}"), Tone::Pass),
    };
    let is_unreadable = editor.judged().is_some_and(|judged| judged.invalid.is_some());
    let jump = match editor.next_problem() {
        _ if editor.is_untouched_prose() => Some("start an empty object".to_owned()),
        _ if is_unreadable && editor.target.language() == Some(Language::Json) => Some("go to the error".to_owned()),
        _ if is_unreadable && matches!(editor.target, Target::Whole(Form::Markdown(_))) => {
            Some("add a section".to_owned())
        }
        Some((field, is_missing)) => {
            Some(format!("{} {}", if *is_missing { "add" } else { "go to" }, text::excerpt(&json::dotted(field), 24)))
        }
        None => None,
    };
    let own = [
        jump.map(|does| (hint(NextProblem).0, does)),
        (!editor.choices().is_empty()).then(|| ("↑↓", "choose".into())),
        editor.target.field().filter(|field| field.is_nullable).map(|_| hint(SetNull)),
    ];
    let others = match editor.target.language() {
        None => &[Keep, Leave][..],
        Some(_) => &[Keep, MoveOutside, Undo, Revert, SelectAll, Leave],
    };
    let hints = own.into_iter().flatten().chain(others.iter().copied().map(hint)).collect();
    Footer { message: format!("Editing {}. {state}", editor.part.item()), tone, hints }
}
