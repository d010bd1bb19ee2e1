//! The payload editor: a text area that knows where a payload's fields are.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui_textarea::{CursorMove, DataCursor, TextArea, WrapMode};
use serde_json::Value;

use super::row::Pane;
use crate::base::json::{self, Invalid, Positions};
use crate::handoff::{Check, Schema};
use crate::session::{CallId, Handoff, HandoffId, Item, Run};
use crate::tui::chrome;
use crate::tui::keys::Command;
use crate::tui::theme::{Theme, Tone};
use crate::tui::view::{Language, highlight};

/// What the text amounts to.
pub struct Judged {
    pub payload: Result<Value, Invalid>,
    pub checks: Vec<Check>,
    /// Whether the checklist has them.
    pub is_shown: bool,
}

/// What is being edited.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Payload(HandoffId),
    Arguments(CallId),
    Result(CallId),
}

impl Part {
    pub fn handoff(self, run: &Run) -> Option<&Handoff> {
        if let Self::Payload(id) = self { run.handoffs.get(&id).map(|it| &**it) } else { None }
    }

    pub fn item(self) -> Item {
        match self {
            Self::Payload(id) => Item::Handoff(id),
            Self::Arguments(id) | Self::Result(id) => Item::Tool(id),
        }
    }
}

pub struct Editor {
    pub part: Part,
    /// The handoff's own payload, or its raw text where it has none.
    pub original: String,
    /// `None` since the last change.
    pub judged: Option<Judged>,
    /// The text has been sent to be logged, and the editor closes once it is.
    pub keeping: bool,
    /// The field that the last jump went to.
    visited: Option<String>,
    text: TextArea<'static>,
    area: Rect,
}

impl Editor {
    pub fn new(part: Part, original: String, draft: Option<&str>) -> Self {
        let mut text = TextArea::from(draft.unwrap_or(&original).split('\n'));
        text.set_wrap_mode(WrapMode::WordOrGlyph);
        text.set_cursor_line_style(Style::new());
        text.set_selection_style(Style::new().reversed());
        text.set_max_histories(1000);
        Self { part, original, judged: None, keeping: false, visited: None, text, area: Rect::default() }
    }

    pub fn text(&self) -> String {
        self.text.lines().join("\n")
    }

    pub fn replace_all(&mut self, text: &str) {
        self.text.select_all();
        self.paste(text);
    }

    /// Terminals send pasted line ends as CR.
    pub fn paste(&mut self, text: &str) {
        self.text.insert_str(json::escape_hidden(&text.replace("\r\n", "\n").replace('\r', "\n")));
        self.judged = None;
    }

    pub fn key(&mut self, key: KeyEvent, command: Option<Command>) {
        let changed = match command {
            Some(Command::Undo) => self.travel(TextArea::undo),
            Some(Command::Redo) => self.travel(TextArea::redo),
            Some(Command::ClearLine) => self.text.delete_line_by_head(),
            Some(Command::SelectAll) => return self.text.select_all(),
            Some(Command::Revert) => {
                self.replace_all(&self.original.clone());
                return self.go_to(0);
            }
            _ if key.code == KeyCode::Enter => {
                let DataCursor(row, column) = self.text.cursor();
                let line = self.text.lines().get(row).map_or("", String::as_str);
                let indent: String = line.chars().take(column).take_while(|&c| c == ' ').collect();
                self.text.insert_str(format!("\n{indent}"))
            }
            _ => self.text.input(key),
        };
        if changed {
            self.judged = None;
        }
    }

    /// Replacing all the text is two steps of history, with nothing between them worth stopping at.
    fn travel(&mut self, step: fn(&mut TextArea<'static>) -> bool) -> bool {
        let moved = step(&mut self.text);
        if self.text.is_empty() {
            step(&mut self.text);
        }
        moved
    }

    /// Whether this is still a reply with no JSON to start from.
    pub fn is_untouched_prose(&self) -> bool {
        let unreadable = self.judged.as_ref().is_some_and(|judged| judged.payload.is_err());
        unreadable && !self.original.contains('{') && self.text() == self.original
    }

    pub fn scroll(&mut self, rows: i16) {
        self.text.scroll((rows, 0));
    }

    pub fn click(&mut self, at: Position) {
        if self.area.contains(at) {
            let DataCursor(row, column) = self.under(at);
            self.jump(row, column);
        }
    }

    fn under(&self, at: Position) -> DataCursor {
        let row = usize::from(self.text.scroll_offset().0) + usize::from(at.y - self.area.y);
        self.text.screen_to_data(row, usize::from(at.x - self.area.x))
    }

    fn jump(&mut self, row: usize, column: usize) {
        let [row, column] = [row, column].map(|n| u16::try_from(n).unwrap_or(u16::MAX));
        self.text.cancel_selection();
        self.text.move_cursor(CursorMove::Jump(row, column));
    }

    pub fn go_to(&mut self, offset: usize) {
        let text = self.text();
        let before = &text[..text.floor_char_boundary(offset)];
        self.jump(before.matches('\n').count(), before.rsplit('\n').next().unwrap_or_default().chars().count());
    }

    /// The field that the next jump goes to, failures before warnings, and whether it has to be added.
    pub fn next_problem(&self) -> Option<(String, bool)> {
        let Judged { payload, checks, .. } = self.judged.as_ref()?;
        let mut fields: Vec<&String> = Vec::new();
        for field in checks.iter().filter(|check| check.failed()).chain(checks).flat_map(|check| &check.fields) {
            fields.extend((!fields.contains(&field)).then_some(field));
        }
        let after = fields.iter().position(|field| Some(*field) == self.visited.as_ref()).map_or(0, |last| last + 1);
        let field = *fields.get(after).or(fields.first())?;
        Some((field.clone(), payload.as_ref().ok()?.pointer(field).is_none()))
    }

    /// Puts the cursor where typing extends the field's text, or selects a value that must be replaced.
    /// A missing field is added first, empty.
    pub fn go_to_field(&mut self, pointer: &str, schema: Option<&Schema>) {
        self.visited = Some(pointer.to_owned());
        if Positions::of(&self.text()).is_some_and(|positions| positions.find(pointer).is_none()) {
            self.add_field(pointer, schema);
        }
        let text = self.text();
        let Some(place) = Positions::of(&text).and_then(|positions| positions.find(pointer)) else { return };
        let value = &text[place.clone()];
        let inside = value.strip_suffix([']', '}']).map_or(value, str::trim_end);
        let end = place.start + inside.strip_suffix('"').unwrap_or(inside).len();
        let is_choice = value.starts_with('"') && schema.is_some_and(|schema| schema.is_choice(pointer));
        if is_choice || !value.starts_with(['"', '[', '{']) {
            self.go_to(place.start + usize::from(is_choice));
            self.text.start_selection();
            text[place.start + usize::from(is_choice)..end]
                .chars()
                .for_each(|_| self.text.move_cursor(CursorMove::Forward));
        } else {
            self.go_to(end);
        }
    }

    fn add_field(&mut self, pointer: &str, schema: Option<&Schema>) -> Option<()> {
        let (text, keys) = (self.text(), json::keys(pointer));
        let (parent, _) = pointer.rsplit_once('/')?;
        let object = Positions::of(&text)?.find(parent)?;
        let members = text[object.clone()].strip_suffix('}')?.trim_end();
        let type_at = |pointer: &str| schema?.type_at(pointer);
        let empty = match type_at(pointer) {
            Some("array") if type_at(&format!("{pointer}/0")) == Some("string") => "[\"\"]",
            Some("array") => "[]",
            Some("object") => "{}",
            Some("number" | "integer") => "0",
            Some("boolean") => "false",
            _ => "\"\"",
        };
        let (comma, indent) = (if members == "{" { "" } else { "," }, "  ".repeat(keys.len()));
        self.go_to(object.start + members.len());
        self.paste(&format!("{comma}\n{indent}{}: {empty}", Value::from(keys.last()?.as_str())));
        Some(())
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
        let title = match self.part {
            Part::Result(_) => "Result",
            part => Pane::Payload.title(matches!(part, Part::Arguments(_))),
        };
        let area = chrome::pane(frame, area, title, ("editing", Tone::Warn), true, theme);
        self.area = area;
        if area.is_empty() {
            return;
        }
        frame.render_widget(&self.text, area);
        // The text area has no highlighting of its own, so the cells that it drew are coloured afterwards.
        for row in area.rows() {
            let Some(line) = self.text.lines().get(self.under(row.as_position()).0) else { continue };
            let tones = highlight(line, Language::Json);
            let offsets: Vec<usize> = line
                .char_indices()
                .map(|(offset, _)| offset)
                .take(if tones.is_empty() { 0 } else { usize::MAX })
                .collect();
            for at in row.positions().filter(|_| !offsets.is_empty()) {
                let offset = offsets.get(self.under(at).1);
                let tone = tones
                    .iter()
                    .find(|(range, _)| offset.is_some_and(|offset| range.contains(offset)))
                    .map(|(_, tone)| *tone);
                if let Some((cell, tone)) =
                    frame.buffer_mut().cell_mut(at).zip(tone.filter(|tone| *tone != Tone::Muted))
                {
                    cell.set_style(theme.style(tone));
                }
            }
        }
    }
}
