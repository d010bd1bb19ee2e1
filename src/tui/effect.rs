//! What a screen hands back to the loop that owns the terminal, and what that loop asks of a screen.

use std::path::{Path, PathBuf};

use crossterm::event::Event;
use ratatui::Frame;

use super::terminal::Edited;
use super::theme::Theme;
use crate::base::{Error, Result};
use crate::import::{Import, Recorded};
use crate::ops::{Follower, Snapshot};
use crate::runner::Runner;

pub enum Opened {
    Run {
        runner: Box<Runner>,
        /// The file that was opened, which for a fixture is not the session.
        file: Option<PathBuf>,
    },
    /// With the run as it stood then.
    ReadOnly(Box<(Follower, Snapshot)>),
}

impl Opened {
    pub fn imported(import: &Import, recorded: &Recorded) -> Result<Self> {
        Follower::of_import(import, recorded).map(Box::new).map(Self::ReadOnly)
    }

    pub fn read_only(file: &Path) -> Result<Self> {
        Follower::open(file).map(Box::new).map(Self::ReadOnly)
    }
}

pub trait LiveScreen {
    fn draw(&mut self, frame: &mut Frame<'_>, theme: &Theme);
    fn input(&mut self, event: Event) -> Option<Effect>;

    /// While it does not, events wait in the terminal.
    fn takes_input(&self) -> bool {
        true
    }

    /// An event that it has been given, and has had to keep for later.
    fn typed_ahead(&mut self) -> Option<Event> {
        None
    }

    /// Whether it changes with the time.
    fn is_at_work(&self) -> bool {
        false
    }

    /// Waits for news from another thread, and takes it in. It may be dropped before that.
    async fn next_report(&mut self) -> Result<()> {
        std::future::pending().await
    }

    /// After [`Effect::EditOutside`].
    fn back_from_editor(&mut self, _edited: Edited) {}

    /// After [`Effect::EditFile`].
    fn back_from_file(&mut self, _trouble: Option<Error>) {}
}

/// What a screen wants done that takes the terminal itself.
pub enum Effect {
    Quit,
    Suspend,
    Copy(String),
    EditOutside { text: String, extension: &'static str },
    EditFile(PathBuf),
    Open(Opened),
}
