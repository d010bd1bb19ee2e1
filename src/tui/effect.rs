//! What a screen hands back to the loop that owns the terminal.

use std::path::PathBuf;

use crossterm::event::Event;
use ratatui::Frame;

use super::theme::Theme;
use crate::runner::Runner;

pub struct Opened {
    pub runner: Runner,
    /// The file that was opened, which for a fixture is not the session.
    pub file: Option<PathBuf>,
}

/// A screen that leads to the workbench.
pub trait Menu {
    fn draw(&mut self, frame: &mut Frame<'_>, theme: &Theme);
    fn input(&mut self, event: Event) -> Option<Effect>;
}

/// What a screen wants done that takes the terminal itself.
pub enum Effect {
    Quit,
    Suspend,
    Copy(String),
    EditOutside { text: String, extension: &'static str },
    EditFile(PathBuf),
    Open(Box<Opened>),
}
