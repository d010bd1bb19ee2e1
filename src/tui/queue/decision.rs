//! A decision on one row or many, from its key to its reviews: what it applies to, and the reason that is typed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::rows::{Row, Rows};
use crate::base::{Error, Result, text};
use crate::engine::Amendment;
use crate::inspect::{Report, TextStyle};
use crate::ops::{Outlook, Review, Verb, Waiting};
use crate::runner::Needs;
use crate::session::{Action, HandoffId, Item};
use crate::tui::keys::Command;
use crate::tui::picker::Picker;

pub struct Decision {
    command: Command,
    /// As they were shown when the key was pressed.
    pub items: Vec<Waiting>,
    /// The runs to go on with afterwards.
    pub runs: BTreeSet<PathBuf>,
    /// What those may use, once that is known.
    pub needs: Option<Needs>,
    pub picker: Picker,
}

/// `h2 of held/12.jsonl`, or `5 handoffs`.
pub fn subject(items: &[Waiting]) -> String {
    match items {
        [one] => format!("{} of {}", one.id(), one.session.file_name().unwrap_or_default().to_string_lossy()),
        all if all.iter().all(|it| it.handoff().is_some()) => text::count(all.len(), "handoff"),
        all if all.iter().all(|it| it.handoff().is_none()) => text::count(all.len(), "tool call"),
        all => format!("{} handoffs and tool calls", all.len()),
    }
}

/// Whether a key can act on a row, as one of several or `alone`.
pub fn applies(command: Command, row: &Row, alone: bool) -> bool {
    let action = match command {
        Command::Comment => return true,
        Command::Approve | Command::Continue if row.waiting.is_question() && !alone => return false,
        Command::Approve | Command::Continue => Action::Approve,
        Command::Override => Action::Override,
        Command::Retry => Action::Retry,
        _ => Action::Abort,
    };
    row.waits() && row.waiting.actions.contains(&action)
}

/// Whether it is decided, and its run has something to do.
pub fn can_go_on(rows: &Rows, row: &Row) -> bool {
    !row.waits()
        && rows.runs.get(&row.waiting.session).is_some_and(|run| run.outlook == Outlook::GoesOn && !run.is_running)
}

fn refusal(command: Command, targets: &[&Row]) -> Error {
    let (row, allows) = match targets {
        _ if command == Command::ContinueAll => return Error::new("no run that you have decided is left to go on"),
        [] => return Error::new("nothing waits here"),
        [row] => (row, |action| row.waiting.actions.contains(&action)),
        _ => {
            return Error::new("this key applies to none of those that are selected")
                .hint("The footer has those that do.");
        }
    };
    let (cause, hint) = match (&row.settled, command) {
        (Some(settled), _) => (format!("is {}", settled.words), "Enter opens its run."),
        (_, Command::Retry) if row.waiting.handoff().is_none() => {
            ("is a tool call".into(), "x denies it, and tells its agent why.")
        }
        (_, Command::Retry) => ("has no model to go back to".into(), "e edits it."),
        (_, Command::Override) if allows(Action::Approve) => {
            ("has no failed check to override".into(), "a approves it.")
        }
        _ if allows(Action::Override) => ("is rejected".into(), "e edits it, s sends it back, and F overrides."),
        _ => ("cannot be forwarded as it is".into(), "e edits it, and s sends it back."),
    };
    Error::new(format!("{} {cause}", row.item())).hint(hint)
}

impl Decision {
    pub fn new(command: Command, rows: &Rows) -> Result<Self> {
        let is_own = |row: &&Row| rows.runs.get(&row.waiting.session).is_some_and(|run| run.is_decided_here);
        let targets = match command {
            Command::ContinueAll => rows.all().filter(is_own).filter(|row| !row.waits()).collect(),
            _ => rows.targets(),
        };
        let goes_on = matches!(command, Command::Continue | Command::ContinueAll);
        // The person may not have noticed that it is settled. The reason that they type must not pass for keys.
        let is_overtaken = matches!(targets[..], [row] if row.is_news) && !goes_on;
        let (decided, others): (Vec<&Row>, Vec<&Row>) =
            targets.iter().partition(|row| is_overtaken || applies(command, row, targets.len() == 1));
        let ready = Vec::from_iter(others.iter().filter(|row| goes_on && can_go_on(rows, row)));
        if decided.is_empty() && ready.is_empty() {
            return Err(refusal(command, &targets));
        }
        let sessions = decided.iter().chain(ready.iter().copied()).map(|row| &row.waiting.session);
        let is_for_baton = |path: &&PathBuf| rows.runs.get(*path).is_some_and(|run| run.outlook != Outlook::App);
        let runs = BTreeSet::from_iter(sessions.filter(is_for_baton).filter(|_| goes_on).cloned());
        let items = Vec::from_iter(decided.iter().map(|row| row.waiting.clone()));
        let left = if command == Command::ContinueAll { 0 } else { others.len() - ready.len() };
        let mut picker = picker(command, &items, runs.len(), left);
        if let Some(settled) = targets.first().and_then(|row| row.settled.as_ref()).filter(|_| is_overtaken) {
            let mut warning = Report::default();
            warning.line(TextStyle::Warn, format!("{} has just been {}.", settled.item, settled.words));
            picker.set_preface(warning);
        }
        Ok(Self { picker, command, items, runs, needs: None })
    }

    /// Each run to go on with, and its handoffs that this approves.
    pub fn approvals(&self) -> Vec<(PathBuf, Vec<HandoffId>)> {
        let mut runs = BTreeMap::from_iter(self.runs.iter().map(|run| (run.clone(), Vec::new())));
        for item in &self.items {
            runs.get_mut(&item.session).into_iter().for_each(|ids| ids.extend(item.handoff().map(|it| it.id)));
        }
        runs.into_iter().collect()
    }

    pub fn reviews(&self, note: &str) -> Vec<(PathBuf, Review)> {
        let review = |item: &Waiting| {
            let verb = match (self.command, item.id()) {
                (Command::Comment, _) => Verb::Comment,
                (Command::Abort, Item::Tool(_)) => Verb::Amend(vec![Amendment::Deny]),
                (_, Item::Tool(_)) => Verb::Amend(vec![Amendment::Approve]),
                (Command::Abort, _) => Verb::Abort,
                (Command::Retry, _) => Verb::Retry,
                _ if item.is_question() => Verb::Answer,
                (command, _) => Verb::Approve { payload: None, is_forced: command == Command::Override },
            };
            (item.session.clone(), item.review(verb, Some(note.to_owned())))
        };
        self.items.iter().map(review).collect()
    }

    pub fn is_a_comment(&self) -> bool {
        self.command == Command::Comment
    }

    /// For the footer, once it is carried out on many.
    pub fn past_tense(&self) -> &'static str {
        match self.command {
            Command::Comment => "have your comment",
            Command::Abort => "are aborted or denied",
            Command::Retry => "are sent back",
            Command::Override => "are overridden",
            _ => "are approved",
        }
    }
}

/// `left` are selected, and do not allow it.
fn picker(command: Command, items: &[Waiting], runs: usize, left: usize) -> Picker {
    const REASON: &str = "Why, for the record";
    let (doing, verb, placeholder) = match command {
        _ if items.is_empty() => {
            return Picker::new(format!("Go on with {}", text::count(runs, "run")), "go on", "", "Enter starts");
        }
        Command::Comment => ("Comment on", "comment", "For the other reviewers"),
        Command::Retry => ("Send back", "send back", "What the model should do differently"),
        Command::Override => ("Override the failed checks of", "override", REASON),
        Command::Abort if items.iter().all(|it| it.handoff().is_none()) => ("Deny", "deny", "Why, for its agent"),
        Command::Abort => ("Abort", "abort", REASON),
        _ if items.iter().all(Waiting::is_question) => ("Answer", "answer", "Your answer"),
        _ => ("Approve", "approve", REASON),
    };
    let then = if runs > 0 { ", and go on" } else { "" };
    let left = if left > 0 { format!(" ({left} left out)") } else { String::new() };
    Picker::new(format!("{doing} {}{then}{left}", subject(items)), verb, "", placeholder)
}
