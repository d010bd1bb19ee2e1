//! The editor: a text, what it stands for, its keys and its drawing.

use std::sync::Arc;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::widgets::{List, ListState};
use serde_json::Value;

use super::drafts::DraftKey;
use super::field::{Field, Kind};
use super::judge::{Judge, Judged};
use super::target::Target;
use crate::base::{json, text};
use crate::handoff::Form;
use crate::session::Run;
use crate::tui::chrome;
use crate::tui::keys::{self, Command};
use crate::tui::theme::{Theme, Tone};
use crate::tui::view::{Language, TextArea};
use crate::tui::workbench::row::Part;
use crate::tui::workbench::state::RunState;

pub struct Editor {
    pub part: Part,
    pub key: DraftKey,
    pub target: Target,
    /// The text before any typing.
    pub original: String,
    pub area: TextArea,
    pub judge: Judge,
    /// The other fields that this edit has changed, with their texts.
    pub earlier: Vec<(DraftKey, String)>,
    /// The text has been sent to be logged, and the editor closes once it is.
    pub keeping: bool,
    /// The field at fault that the last jump went to.
    pub visited: Option<String>,
}

impl Editor {
    pub fn new(part: Part, key: DraftKey, target: Target, original: String) -> Self {
        let (area, judge) = (TextArea::new(&original, target.language()), Judge::default());
        Self { part, key, target, original, area, judge, earlier: Vec::new(), keeping: false, visited: None }
    }

    /// The cursor starts at `offset`. Without one, it is where typing extends a short text or replaces a value.
    pub fn of_field(run: &Run, part: Part, field: Field, offset: Option<usize>) -> Self {
        let (key, text) = (DraftKey::of_field(run, part, &field.pointer, &field.text), field.text.clone());
        let mut editor = Self::new(part, key, Target::Field(Arc::new(field)), text.clone());
        match (offset, editor.target.language()) {
            (_, None) => editor.area.select(0..text.len()),
            (Some(offset), _) => editor.area.go_to(offset),
            (None, Some(Language::Json)) if let Some(first) = text.find("\"\"") => editor.area.go_to(first + 1),
            (None, _) if !text.contains('\n') => editor.area.go_to(text.len()),
            (None, _) => {}
        }
        editor
    }

    pub fn is_untouched(&self) -> bool {
        self.area.text() == self.original
    }

    /// What is worth a draft, in this field and in those that were edited before it.
    pub fn typed(&self) -> Vec<(DraftKey, String)> {
        let text = Some(self.area.text()).filter(|text| !self.is_untouched() && !text.trim().is_empty());
        self.earlier.iter().cloned().chain(text.map(|text| (self.key.clone(), text.to_owned()))).collect()
    }

    /// Unless it `must_wait`, the verdict on a large text comes later.
    pub fn judge(&mut self, state: &RunState, must_wait: bool) {
        self.judge.judge(state, self.part, &self.target, (self.area.version(), self.area.text()), must_wait);
    }

    /// `None` while the text as it is now has yet to be judged.
    pub fn judged(&self) -> Option<&Judged> {
        self.judge.verdict_on(self.area.version())
    }

    fn kind(&self) -> Option<&Kind> {
        self.target.field().map(|field| &field.kind)
    }

    /// For an edit that has no text: what it does to the field.
    pub fn fixed(&self) -> Option<&str> {
        if let Some(Kind::Fixed(what)) = self.kind() { Some(what) } else { None }
    }

    pub fn choices(&self) -> &[Value] {
        if let Some(Kind::Choice(choices)) = self.kind() { choices } else { &[] }
    }

    fn chosen(&self) -> Option<usize> {
        self.choices().iter().position(|choice| json::plain(choice) == self.area.text())
    }

    /// Terminals send pasted line ends as CR.
    pub fn paste(&mut self, pasted: &str) {
        let pasted = pasted.replace("\r\n", "\n").replace('\r', "\n");
        match self.target.language() {
            _ if self.fixed().is_some() => {}
            Some(Language::Json) => self.area.insert(&json::escape_hidden(&pasted)),
            Some(_) => self.area.insert(&pasted),
            None => self.area.insert(pasted.trim()),
        }
    }

    pub fn key(&mut self, key: KeyEvent, command: Option<Command>) {
        let (name, is_json) = (keys::name(key), self.target.language() == Some(Language::Json));
        let is_a_letter_of_a_choice =
            self.chosen().is_none() || self.choices().iter().any(|it| json::plain(it).starts_with(&name));
        match (command, name.as_str()) {
            _ if self.fixed().is_some() => {}
            (Some(Command::Undo), _) => self.area.undo(),
            (Some(Command::Redo), _) => self.area.redo(),
            (Some(Command::ClearLine), _) => self.area.delete_to_line_start(),
            (Some(Command::SelectAll), _) => self.area.select(0..usize::MAX),
            (Some(Command::TypeTab | Command::NextProblem), _) => self.area.insert(if is_json { "\\t" } else { "\t" }),
            (Some(Command::Revert), _) => {
                self.area.replace_all(&self.original);
                self.area.go_to(0);
            }
            (_, "Down" | "Up") if !self.choices().is_empty() => self.choose(key.code == KeyCode::Down),
            (_, "j" | "k") if !is_a_letter_of_a_choice => self.choose(name == "j"),
            (_, "Enter" | "Ctrl-J") => {
                self.area.insert(&format!("\n{}", if is_json { self.area.indent() } else { String::new() }))
            }
            _ => self.area.key(key),
        }
    }

    fn choose(&mut self, is_next: bool) {
        let count = self.choices().len();
        let index = self.chosen().map_or(0, |index| (index + if is_next { 1 } else { count - 1 }) % count);
        self.area.replace_all(&json::plain(&self.choices()[index]));
        self.area.select(0..usize::MAX);
    }

    /// Whether this is still a reply with no JSON to start from.
    pub fn is_untouched_prose(&self) -> bool {
        let is_unreadable = self.judged().is_some_and(|judged| judged.invalid.is_some());
        matches!(self.target, Target::Whole(Form::Json))
            && is_unreadable
            && self.is_untouched()
            && !self.original.contains('{')
    }

    /// The field that `Tab` goes to, and whether it has to be added.
    pub fn next_problem(&self) -> Option<&(String, bool)> {
        let (problems, own) = (
            &self.judged().filter(|_| self.fixed().is_none())?.problems,
            self.target.field().map(|field| &field.pointer),
        );
        let is_here = |field: &String| {
            matches!(self.target, Target::Whole(Form::Text))
                || own.is_some() && [own, self.visited.as_ref()].contains(&Some(field))
        };
        let after = problems
            .iter()
            .position(|(field, _)| Some(field) == self.visited.as_ref().or(own))
            .map_or(0, |last| last + 1);
        let mut in_turn = problems[after..].iter().chain(&problems[..after]);
        // Whoever is typing in the field at fault means a tab.
        in_turn.clone().find(|(field, _)| !is_here(field)).or_else(|| in_turn.next().filter(|_| self.is_untouched()))
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
        let title = match self.part {
            Part::Payload(_) => "3 Payload",
            Part::Request(_) => "Request",
            Part::Arguments(_) => "3 Arguments",
            Part::Result(_) => "Result",
        };
        let name =
            self.target.field().map(|field| text::excerpt(&json::dotted(&field.pointer), 60)).unwrap_or_default();
        let inner = chrome::pane(frame, area, title, (format!("editing {name}").trim_end(), Tone::Warn), true, theme);
        if let Some(what) = self.fixed() {
            return frame.render_widget(chrome::span(what, Tone::Warn, theme), inner);
        } else if self.choices().is_empty() {
            self.area.draw(frame, inner, theme);
            return self.area.viewer.draw_scrollbar(frame, area, theme);
        }
        let [line, list] = Layout::vertical([Constraint::Length(2), Constraint::Fill(1)]).areas(inner);
        self.area.draw(frame, line, theme);
        let row = |(index, choice): (usize, &Value)| {
            let sign = if self.chosen() == Some(index) { "●" } else { "○" };
            chrome::span(&format!("{sign} {}", json::plain(choice)), Tone::Text, theme)
        };
        let rows = List::new(Vec::from_iter(self.choices().iter().enumerate().map(row)));
        frame.render_stateful_widget(rows, list, &mut ListState::default().with_selected(self.chosen()));
    }
}
