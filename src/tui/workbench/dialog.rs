//! Questions that take one line to answer, and what each answer does.

use std::path::{Path, PathBuf};

use crossterm::event::Event;

use super::Workbench;
use super::worker::{Change, Job};
use crate::base::{Error, Result};
use crate::engine::{Amendment, Choice};
use crate::ops::Pace;
use crate::provider::Endpoint;
use crate::runner::{self, Redo, Revision};
use crate::session::{Action, CallId, FileKind, HandoffId, catalog};
use crate::tui::Effect;
use crate::tui::picker::{Picker, Reply};
use crate::tui::theme::Tone;

#[derive(Clone, PartialEq, Eq)]
pub enum Question {
    ReviewNote(HandoffId),
    Answer(HandoffId),
    DenyNote(CallId),
    RetryNote(HandoffId),
    RerunModel(HandoffId),
    /// `replacing` is the fixture that the operator has been warned about.
    SavePath {
        replacing: Option<PathBuf>,
    },
    CopyPath,
    DiffPath,
    Model,
    Search,
    Trace,
    Breakpoint,
    Runs(HandoffId),
}

pub struct Dialog {
    pub question: Question,
    pub picker: Picker,
}

/// A path as it is typed at a shell.
fn typed_path(typed: &str) -> Result<PathBuf> {
    let in_home = typed.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    let path = in_home.unwrap_or_else(|| typed.into());
    if typed.is_empty() || typed.ends_with('/') || path.is_dir() {
        return Err(Error::new("this needs a file name").hint("Type one, with its ending."));
    }
    Ok(path)
}

impl Workbench {
    pub(super) fn ask(&mut self, question: Question) -> Result<()> {
        let stem = catalog::file_stem(&self.run.start.name);
        let free =
            |folder: &str, ending: &str| catalog::free_path(Path::new(folder), &stem, ending).display().to_string();
        let picker = match &question {
            Question::ReviewNote(id) => {
                Picker::new(format!("Mark {id} for review"), "mark", "", "A note for the reviewer")
            }
            Question::DenyNote(id) => Picker::new(format!("Deny {id}"), "deny", "", "An optional reason for the model"),
            Question::RetryNote(id) => {
                Picker::new(format!("Retry {id}"), "retry", "", "An optional note for the model")
            }
            Question::Answer(id) => {
                Picker::new(format!("Answer {id}"), "answer", "", "Your answer to the question below")
            }
            Question::RerunModel(id) => {
                let newer = self.newer()?;
                self.warn_of_idle_changes(newer.as_deref(), Some(*id));
                let with = newer.map(|_| format!(" with the changed {}", self.file_name())).unwrap_or_default();
                Picker::new(
                    format!("Re-run {id}{with}"),
                    "re-run",
                    "",
                    "On the same model, or type another: provider/name",
                )
            }
            Question::SavePath { .. } => Picker::new("Save as a fixture", "save", &free("sessions", ".json"), "A path"),
            Question::CopyPath => {
                Picker::new("Edit a copy of the built-in", "copy and edit", &free("", ".toml"), "A path")
            }
            Question::DiffPath => Picker::new("Diff against a file", "diff", "", "A session or a fixture"),
            Question::Model => {
                let model = self.run.replies().model().unwrap_or_default();
                Picker::new("Model", "use it", model, "provider/name, such as ollama/llama3.2")
            }
            Question::Search => Picker::new("Search", "find", "", ""),
            Question::Trace => self.what_to_trace()?,
            Question::Breakpoint => self.which_breakpoint()?,
            Question::Runs(id) => self.how_many_runs(*id)?,
        };
        self.dialog = Some(Dialog { question, picker });
        Ok(())
    }

    /// On an error the dialog stays open, with its text.
    pub(super) fn dialog_input(&mut self, event: &Event) -> Result<Option<Effect>> {
        let Some(mut dialog) = self.dialog.take() else { return Ok(None) };
        let (result, stays) = match dialog.picker.input(event) {
            Some(Reply::Picked(field)) if dialog.question == Question::Trace => {
                (self.trace_field(&field).map(|()| None), false)
            }
            Some(Reply::Typed(text) | Reply::Picked(text)) => (self.answer(&mut dialog.question, text), false),
            reply => (Ok(None), reply.is_none()),
        };
        self.dialog = Some(dialog).filter(|_| stays || result.is_err());
        result
    }

    fn answer(&mut self, question: &mut Question, typed: String) -> Result<Option<Effect>> {
        let text = typed.trim();
        let decide = |handoff, action| Change::Decide(Choice { handoff, action, note: Some(text.to_owned()) });
        match question {
            Question::Answer(id) => self.send(Job::of(Change::Answer(*id, typed))),
            Question::DenyNote(id) => self.send(Job::of(Change::Amend(*id, Amendment::Deny, Some(text.to_owned())))),
            Question::ReviewNote(id) => self.send(Job::of(decide(*id, Action::Review))),
            Question::RetryNote(id) => {
                self.send(Job { change: Some(decide(*id, Action::Retry)), pace: Some(Pace::Step) })
            }
            Question::RerunModel(id) => {
                let model = Some(text.to_owned()).filter(|model| !model.is_empty());
                model.as_deref().map(Endpoint::resolve).transpose()?;
                let change = Change::Redo(*id, Redo::Rerun(None), Revision { pipeline: self.newer()?, model });
                self.send(Job { change: Some(change), pace: Some(Pace::Step) });
            }
            Question::Model => {
                Endpoint::resolve(text)?;
                self.send(Job::of(Change::Model(text.to_owned())));
                self.tell(format!("Calls from here on go to {text}. r asks it for the selected handoff."));
            }
            Question::Search => self.search_for(typed),
            Question::SavePath { replacing } => self.save(text, replacing)?,
            Question::CopyPath => return self.copy_built_in(&typed_path(text)?).map(Some),
            Question::DiffPath => self.diff_against(&typed_path(text)?)?,
            Question::Trace => self.show_trace(text)?,
            Question::Breakpoint => self.toggle_breakpoint(text)?,
            Question::Runs(id) => self.compare(*id, text)?,
        }
        Ok(None)
    }

    fn save(&mut self, typed: &str, replacing: &mut Option<PathBuf>) -> Result<()> {
        let path = typed_path(typed)?;
        let exists = FileKind::of(&path) == Ok(FileKind::Fixture);
        if exists && replacing.replace(path.clone()).as_ref() != Some(&path) {
            return Err(Error::new(format!("{typed} already exists")).hint("Press Enter again to replace it."));
        }
        let (_, masked) = runner::save(&self.run, &path, exists, &[])?;
        self.flash = Some(match masked {
            Some(masked) => (format!("Saved. {masked}"), Tone::Warn),
            None => {
                (format!("Saved {typed}. Replay it with: {}", self.run.driver().replay_command(&path)), Tone::Accent)
            }
        });
        Ok(())
    }
}
