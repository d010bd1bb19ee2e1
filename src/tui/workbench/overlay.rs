//! Text laid over the panes, with its keys and its drawing.

use ratatui::Frame;
use ratatui::layout::{Constraint, Margin, Rect};

use super::intent::{Intent, Subject};
use crate::session::{CallId, HandoffId};
use crate::tui::chrome;
use crate::tui::keys::{Command, hint};
use crate::tui::theme::{Theme, Tone};
use crate::tui::view::{Document, Viewer};

pub struct Overlay {
    pub title: String,
    pub viewer: Viewer,
    /// `None` for one that cannot be made again.
    pub subject: Option<Subject>,
    /// Where it is one of several: what the others are, and the one before it and after it.
    pub others: Option<(&'static str, [Subject; 2])>,
    /// The handoff that Enter goes to.
    pub leads_to: Option<HandoffId>,
}

impl Overlay {
    pub fn new(title: impl Into<String>, document: impl Into<Document>) -> Self {
        Self { title: title.into(), viewer: Viewer::new(document.into()), subject: None, others: None, leads_to: None }
    }

    pub fn is_of(&self, subject: &Subject) -> bool {
        self.subject.as_ref() == Some(subject)
    }

    pub fn call(&self) -> Option<CallId> {
        if let Some(Subject::Call(id)) = self.subject { Some(id) } else { None }
    }

    /// `None` for a key that is not its own. `is_running` is whether what it shows is still under way.
    pub fn command(&mut self, command: Command, is_running: bool) -> Option<Vec<Intent>> {
        use Command::*;
        Some(match command {
            Back if is_running => vec![Intent::Cancel],
            Enter => self.leads_to.map(Intent::Select).into_iter().chain([Intent::CloseOverlay]).collect(),
            Back | Help | Preview | Request | Costs | Diff | Memory | Output => vec![Intent::CloseOverlay],
            Earlier | Later => {
                let step = self.is_of(&Subject::Memory).then_some(Intent::MoveSelection(if command == Later {
                    1
                } else {
                    -1
                }));
                let next = self.others.as_ref()?.1[usize::from(command == Later)].clone();
                step.into_iter().chain([Intent::Show(next)]).collect()
            }
            _ if command.is_a_move() => {
                self.viewer.move_by_key(command);
                Vec::new()
            }
            _ => return None,
        })
    }

    pub fn hints(&self, is_running: bool) -> Vec<(&'static str, String)> {
        let others = self.others.as_ref().map(|(what, _)| ("[ ]", format!("other {what}")));
        let leave = if is_running { hint(Command::Back) } else { ("Esc", "close".into()) };
        if self.call().is_some() {
            return [hint(Command::Curl), ("y", "copy the body".into())]
                .into_iter()
                .chain(others)
                .chain([leave])
                .collect();
        }
        let own = others.or(self.leads_to.map(|id| ("Enter", format!("go to {id}"))));
        own.into_iter().chain([Command::Down, Command::Search, Command::Copy].map(hint)).chain([leave]).collect()
    }

    /// For one that takes no key but those that scroll.
    pub fn closing_hints(&self) -> Vec<(&'static str, String)> {
        vec![hint(Command::Down), ("Esc", "close".into())]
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
