//! Text laid over the panes: the help, a report, a call, or the preview of a receiver's prompt.

use ratatui::Frame;
use ratatui::layout::{Constraint, Margin, Rect};

use crate::inspect::Sheet;
use crate::session::{CallId, HandoffId};
use crate::tui::theme::{Theme, Tone};
use crate::tui::view::{Document, Viewer};
use crate::tui::{chrome, keys};

const KEYS_WIDTH: usize = 17;

/// What is shown, where keys depend on it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Call(CallId),
    /// By its place among several.
    Diff(isize),
    Preview(isize),
    /// With the handoff that Enter goes to.
    Trace(HandoffId),
    Memory,
    Rates,
    Output,
    Other,
}

pub struct Overlay {
    pub title: String,
    pub viewer: Viewer,
    pub subject: Subject,
}

impl Overlay {
    pub fn sheet(title: impl Into<String>, sheet: Sheet) -> Self {
        Self { title: title.into(), viewer: Viewer::new(sheet.into()), subject: Subject::Other }
    }

    pub fn help() -> Self {
        let mut document = Document::default();
        document.hang = KEYS_WIDTH;
        for (index, (section, bindings)) in keys::SECTIONS.into_iter().enumerate() {
            document.push(&format!("{}{section}", if index == 0 { "" } else { "\n" }), Tone::Focus);
            for binding in bindings {
                document.push(&format!("{:<KEYS_WIDTH$}", binding.keys.join(" ")), Tone::Accent);
                document.append(binding.help, Tone::Text);
            }
        }
        document.push(&format!("\n{:<KEYS_WIDTH$}", "A click"), Tone::Accent);
        document.append("Focus a pane, select a handoff or a branch, or go to a failed check's field", Tone::Text);
        Self { title: "Keys".into(), viewer: Viewer::new(document), subject: Subject::Other }
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, within: Rect, query: &str, theme: &Theme) {
        let room = if within.width > 110 { within.inner(Margin::new(0, 1)) } else { within };
        let width = room.width.min(104);
        let rows = self.viewer.document.height(width.saturating_sub(4), usize::from(room.height));
        let height = if room == within { room.height } else { u16::try_from(rows + 2).unwrap_or(room.height) };
        let area = room.centered(Constraint::Length(width), Constraint::Max(height));
        chrome::clear(frame, area, theme);
        let inner = chrome::pane(frame, area, &self.title, ("", Tone::Muted), true, theme);
        self.viewer.draw(frame, inner, query, theme);
        self.viewer.draw_scrollbar(frame, area, theme);
    }
}
