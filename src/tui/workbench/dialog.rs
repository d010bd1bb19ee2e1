//! Questions that take one line to answer: a note, a path, a model, a search.

use std::path::{Path, PathBuf};

use crossterm::event::Event;
use ratatui::Frame;
use ratatui::layout::{Constraint, Rect};

use super::Workbench;
use super::worker::{Change, Job};
use crate::base::{Error, Result, files};
use crate::engine::Choice;
use crate::provider::Endpoint;
use crate::runner::{self, Pace};
use crate::session::{Action, Fixture, HandoffId, catalog};
use crate::tui::line_input::LineInput;
use crate::tui::theme::{Theme, Tone};
use crate::tui::{chrome, keys};

#[derive(Clone, PartialEq, Eq)]
pub enum Question {
    ReviewNote(HandoffId),
    RetryNote(HandoffId),
    /// `replacing` is the fixture that the operator has been warned about.
    SavePath {
        replacing: Option<PathBuf>,
    },
    Model,
    Search,
}

pub struct Dialog {
    pub question: Question,
    input: LineInput,
}

impl Question {
    /// The title, the placeholder, and what Enter does.
    fn words(&self) -> (String, &'static str, &'static str) {
        match self {
            Self::ReviewNote(id) => (format!("Mark {id} for review"), "A note for the reviewer", "mark"),
            Self::RetryNote(id) => (format!("Retry {id}"), "An optional note for the model", "retry"),
            Self::SavePath { .. } => ("Save as a fixture".into(), "A path", "save"),
            Self::Model => ("Model".into(), "provider/name, such as ollama/llama3.2", "use it"),
            Self::Search => ("Search".into(), "", "find"),
        }
    }
}

impl Dialog {
    pub fn new(question: Question, offered: &str) -> Self {
        Self { input: LineInput::new(offered, question.words().1), question }
    }

    pub fn hints(&self) -> Vec<(&'static str, String)> {
        [("Enter", self.question.words().2), ("Ctrl-U", "clear"), ("Esc", "cancel")]
            .map(|(key, does)| (key, does.to_owned()))
            .into()
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, within: Rect, theme: &Theme) {
        let area = within.centered(Constraint::Max(76), Constraint::Max(3));
        chrome::clear(frame, area, theme);
        let inner = chrome::pane(frame, area, &self.question.words().0, ("", Tone::Muted), true, theme);
        self.input.draw(frame, inner, true, theme);
    }
}

/// The first of `sessions/NAME.json`, `sessions/NAME-2.json`, … that is free.
pub fn offered_path(pipeline: &str) -> String {
    let stem = catalog::file_stem(pipeline);
    let mut paths =
        (1..).map(|n| if n == 1 { format!("sessions/{stem}.json") } else { format!("sessions/{stem}-{n}.json") });
    paths.find(|path| !Path::new(path).exists()).unwrap_or_default()
}

impl Workbench {
    pub(super) fn dialog_input(&mut self, event: &Event) {
        let Some(mut dialog) = self.dialog.take() else { return };
        let key = if let Event::Key(key) = event { keys::name(*key) } else { String::new() };
        match key.as_str() {
            "Esc" | "Ctrl-C" => return,
            "Enter" => match self.answer(&mut dialog.question, dialog.input.text()) {
                Ok(()) => return,
                Err(error) => self.refuse(&error),
            },
            _ => dialog.input.input(event),
        }
        self.dialog = Some(dialog);
    }

    /// On an error the dialog stays open, with its text.
    fn answer(&mut self, question: &mut Question, text: String) -> Result<()> {
        let decide =
            |handoff, action| Some(Change::Decide(Choice { handoff, action, note: Some(text.trim().to_owned()) }));
        match question {
            Question::ReviewNote(id) => self.send(Job { change: decide(*id, Action::Review), pace: None }),
            Question::RetryNote(id) => self.send(Job { change: decide(*id, Action::Retry), pace: Some(Pace::Step) }),
            Question::Model => {
                let model = text.trim();
                Endpoint::resolve(model)?;
                self.send(Job { change: Some(Change::Model(model.to_owned())), pace: None });
                self.tell(format!("Calls from here on go to {model}. r asks it for the selected handoff."));
            }
            Question::Search => self.search_for(text),
            Question::SavePath { replacing } => self.save(text.trim(), replacing)?,
        }
        Ok(())
    }

    fn save(&mut self, typed: &str, replacing: &mut Option<PathBuf>) -> Result<()> {
        let in_home = typed.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        let path = in_home.unwrap_or_else(|| typed.into());
        if typed.is_empty() || typed.ends_with('/') || path.is_dir() {
            return Err(Error::new("a fixture needs a file name").hint("Type one that ends in .json."));
        }
        if Fixture::is_claimed_by(&path) && replacing.replace(path.clone()).as_ref() != Some(&path) {
            return Err(Error::new(format!("{typed} already exists")).hint("Press Enter again to replace it."));
        }
        runner::save(&self.run, &path, true)?;
        self.tell(format!("Saved {typed}. Replay it with: baton test {}", files::quoted(&path)));
        Ok(())
    }
}
