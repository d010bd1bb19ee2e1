//! What one pane holds: its text, and the fields or messages in it that can be selected and folded.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use crate::base::{json, nested};
use crate::session::Message;
use crate::tui::keys::Command;
use crate::tui::theme::Tone;
use crate::tui::view::{Document, Viewer};

/// How the person wants things shown.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Manner {
    /// Whether each item that they have opened or folded is open, by its key.
    pub folds: HashMap<String, bool>,
    /// What is searched for, in lower case. Whatever holds it is open.
    pub query: String,
    /// As JSON and as it was sent, and not as a document.
    pub is_exact: bool,
}

impl Manner {
    pub fn finds(&self, text: &str) -> bool {
        !self.query.is_empty() && text.to_ascii_lowercase().contains(&self.query)
    }
}

/// A field of a payload, or a part of a prompt.
pub struct Item {
    /// For a field, its JSON Pointer.
    pub key: String,
    /// Its name.
    pub head: Range<usize>,
    /// Its own text from its name on, without the items inside it.
    pub place: Range<usize>,
    /// Where its string begins, if that is shown as it is.
    pub text_start: Option<usize>,
    /// For one that folds, whether all of it is shown.
    pub is_open: Option<bool>,
}

/// What a pane stands for, where that is not the text that it shows.
#[derive(Default)]
pub enum Subject {
    #[default]
    Shown,
    Part(Range<usize>),
    Text(String),
    Payload(Value),
    Prompt(Vec<Arc<Message>>),
}

#[derive(Default)]
pub struct Content {
    pub viewer: Viewer,
    /// Shown instead while the pane lacks the focus. An empty one folds the pane to a line.
    pub short: Option<Viewer>,
    /// Follows the pane's title.
    pub note: Option<(String, Tone)>,
    /// Figures for the bottom edge.
    pub footnote: Vec<String>,
    pub subject: Subject,
    pub items: Vec<Item>,
    pub selected: usize,
}

impl Content {
    pub fn new(document: Document, note: Option<(String, Tone)>) -> Self {
        Self { viewer: Viewer::new(document), note, ..Self::default() }
    }

    pub fn remark(text: &str, tone: Tone) -> Self {
        let mut document = Document::default();
        document.push(text, tone);
        Self::new(document, None)
    }

    /// Takes on other content, and gives the old. The place is kept where that is the same thing, folded otherwise.
    pub fn show(&mut self, other: Self, is_same_row: bool) -> Self {
        let mut old = std::mem::replace(self, other);
        let same_item = old.item().and_then(|item| self.items.iter().position(|it| it.key == item.key));
        if is_same_row && (same_item.is_some() || old.viewer.document.text() == self.viewer.document.text()) {
            std::mem::swap(&mut self.viewer, &mut old.viewer);
            self.viewer.replace(std::mem::take(&mut old.viewer.document));
            self.selected = same_item.unwrap_or(0);
            if let Some((old, new)) = old.item().zip(self.item()).filter(|(old, new)| old.is_open != new.is_open) {
                let end = if old.is_open == Some(false) { usize::MAX } else { new.place.end };
                self.viewer.reveal_all(new.head.start..end);
            }
        }
        old
    }

    pub fn viewer(&mut self, is_focused: bool) -> &mut Viewer {
        self.short.as_mut().filter(|_| !is_focused).unwrap_or(&mut self.viewer)
    }

    pub fn item(&self) -> Option<&Item> {
        self.items.get(self.selected)
    }

    pub fn select(&mut self, index: usize) {
        self.selected = index.min(self.items.len().saturating_sub(1));
        self.item().map(|item| item.place.clone()).into_iter().for_each(|place| self.viewer.reveal_all(place));
    }

    /// Selects a field, or the nearest where that is gone. Gives `false` while there are no fields to select, as in JSON.
    pub fn go_to(&mut self, pointer: &str, offset: Option<usize>) -> bool {
        if self.items.is_empty() {
            let place = json::Positions::of(self.viewer.document.text()).and_then(|all| all.find(pointer));
            place.into_iter().for_each(|place| self.viewer.reveal(place.start + offset.unwrap_or(0)));
            return false;
        }
        let (parent, _) = pointer.rsplit_once('/').unwrap_or_default();
        let beside = || self.items.iter().rposition(|item| item.key.starts_with(parent)).filter(|_| !parent.is_empty());
        self.select(self.items.iter().position(|item| item.key == pointer).or_else(beside).unwrap_or(0));
        let start = self.item().filter(|item| item.key == pointer).and_then(|item| item.text_start);
        start.zip(offset).into_iter().for_each(|(start, offset)| self.viewer.reveal(start + offset));
        true
    }

    /// Selects an item if there is one with that key, and the first match of `query` from there on.
    pub fn go_to_item(&mut self, key: &str, query: &str) {
        let index = self.items.iter().position(|item| item.key == key);
        index.into_iter().for_each(|index| self.select(index));
        let text = self.viewer.document.text();
        let place = index.map_or(0..text.len(), |index| self.items[index].place.clone());
        let found = text[place.clone()].to_ascii_lowercase().find(query).filter(|_| !query.is_empty());
        self.viewer.found = found.map(|at| place.start + at);
        self.viewer.found.into_iter().for_each(|at| self.viewer.reveal(at));
    }

    pub fn select_at(&mut self, offset: usize) {
        self.selected = self.items.partition_point(|item| item.place.start <= offset).saturating_sub(1);
    }

    /// Goes to the next item. Where it `reads_on`, it first scrolls through the selected one.
    pub fn move_by_key(&mut self, command: Command, reads_on: bool) {
        let (view, next) = (self.viewer.in_view(), self.items.get(self.selected + 1));
        let has_its_head_in_view = self.item().is_some_and(|item| item.head.start >= view.start);
        match command {
            Command::Down if next.is_some_and(|next| !reads_on || next.head.start <= view.end) => {
                self.select(self.selected + 1)
            }
            Command::Up if self.selected > 0 && has_its_head_in_view => {
                match reads_on && self.items[self.selected - 1].head.start < view.start {
                    true => {
                        self.selected -= 1;
                        self.viewer.scroll(-1);
                    }
                    false => self.select(self.selected - 1),
                }
            }
            _ => {
                self.viewer.move_by_key(command);
                match command {
                    Command::Top => self.selected = 0,
                    Command::Bottom => self.selected = self.items.len().saturating_sub(1),
                    _ => self.keep_selection_in_view(),
                }
            }
        }
    }

    pub fn keep_selection_in_view(&mut self) {
        let view = self.viewer.in_view();
        if self.item().is_some_and(|item| item.place.end < view.start || item.place.start > view.end) {
            self.select_at(view.start);
        }
    }

    /// Where in the selected field's string the reader is: at the match, or else at the top of the pane.
    pub fn place_in_text(&self) -> Option<usize> {
        let item = self.item()?;
        let (start, is_in_it) = (item.text_start?, |at: &usize| item.place.contains(at));
        self.viewer.found.filter(is_in_it).or(Some(self.viewer.scrolled_to()).filter(is_in_it))?.checked_sub(start)
    }

    /// `of_the_field` takes only the selected one, where there are fields.
    pub fn text_to_copy(&self, of_the_field: bool) -> String {
        let shown = self.viewer.document.text();
        match (&self.subject, self.item().filter(|_| of_the_field)) {
            (Subject::Shown, _) => shown.to_owned(),
            (Subject::Part(part), _) => shown.get(part.clone()).unwrap_or(shown).to_owned(),
            (Subject::Text(text), _) => text.clone(),
            (Subject::Payload(payload), None) => json::pretty(payload),
            (Subject::Payload(payload), Some(item)) => {
                let text = |value: &Value| value.as_str().map_or_else(|| json::pretty(value), String::from);
                nested::get(payload, &item.key).map(|value| text(&value)).unwrap_or_default()
            }
            (Subject::Prompt(messages), _) => {
                Vec::from_iter(messages.iter().map(|it| format!("{}\n{}", it.role.word(), it.content()))).join("\n\n")
            }
        }
    }
}
