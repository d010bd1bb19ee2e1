//! A box that takes one line of text, or one of the answers that it offers.

use crossterm::event::Event;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::widgets::{List, ListState};

use super::line_input::LineInput;
use super::theme::{Theme, Tone};
use super::view::{Document, Viewer};
use super::{chrome, keys};

const MOST_ROWS: usize = 10;

#[derive(Clone)]
pub struct Offer {
    pub label: String,
    pub answer: String,
}

pub enum Reply {
    Typed(String),
    /// The answer of an offer.
    Picked(String),
    Cancelled,
}

pub struct Picker {
    title: String,
    /// What Enter does.
    verb: &'static str,
    input: LineInput,
    offers: Vec<Offer>,
    /// Among the offers that match the text. With none selected, the text is the answer.
    list: ListState,
    /// What to read before answering.
    preface: Option<Viewer>,
}

impl Picker {
    pub fn new(title: impl Into<String>, verb: &'static str, text: &str, placeholder: &str) -> Self {
        let input = LineInput::new(text, placeholder);
        Self { title: title.into(), verb, input, offers: Vec::new(), list: ListState::default(), preface: None }
    }

    pub fn offering(self, offers: Vec<Offer>, selected: Option<usize>) -> Self {
        Self { offers, list: self.list.with_selected(selected), ..self }
    }

    pub fn set_preface(&mut self, preface: impl Into<Document>) {
        self.preface = Some(Viewer::new(preface.into()));
    }

    fn matching(&self) -> Vec<&Offer> {
        let typed = self.input.text().trim().to_lowercase();
        self.offers.iter().filter(|offer| offer.label.to_lowercase().contains(&typed)).collect()
    }

    pub fn input(&mut self, event: &Event) -> Option<Reply> {
        let key = if let Event::Key(key) = event { keys::name(*key) } else { String::new() };
        let (selected, count) = (self.list.selected(), self.matching().len());
        match key.as_str() {
            "Esc" | "Ctrl-C" => return Some(Reply::Cancelled),
            "Enter" => {
                let offer = selected.and_then(|index| Some(self.matching().get(index)?.answer.clone()));
                return Some(offer.map_or_else(|| Reply::Typed(self.input.text()), Reply::Picked));
            }
            "Down" | "Tab" => {
                self.list.select(Some(selected.map_or(0, |index| index + 1)).filter(|&index| index < count))
            }
            "Up" | "Shift-Tab" => self.list.select(selected.unwrap_or(count).checked_sub(1)),
            _ => {
                let before = self.input.text();
                self.input.input(event);
                self.list.select(selected.filter(|_| before == self.input.text()));
            }
        }
        None
    }

    pub fn hints(&self) -> Vec<(&'static str, String)> {
        let choose = (!self.offers.is_empty()).then_some(("↑↓", "choose"));
        let hints = [Some(("Enter", self.verb)), choose, Some(("Ctrl-U", "clear")), Some(("Esc", "cancel"))];
        hints.into_iter().flatten().map(|(key, does)| (key, does.to_owned())).collect()
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, within: Rect, theme: &Theme) {
        let rows = u16::try_from(self.offers.len().min(MOST_ROWS)).unwrap_or(0);
        let (width, most) = (within.width.min(76).saturating_sub(4), usize::from(within.height.saturating_sub(4)));
        let above = self.preface.as_ref().map_or(0, |preface| preface.document.height(width, most) + 1);
        let above = u16::try_from(above).unwrap_or(0);
        let area = within.centered(Constraint::Max(76), Constraint::Max(3 + above + rows));
        chrome::clear(frame, area, theme);
        let inner = chrome::pane(frame, area, &self.title, ("", Tone::Muted), true, theme);
        let [preface, line, list] =
            Layout::vertical([Constraint::Max(above), Constraint::Length(1), Constraint::Fill(1)]).areas(inner);
        self.preface.iter_mut().for_each(|viewer| viewer.draw(frame, preface, "", theme));
        self.input.draw(frame, line, true, theme);
        let row = |(index, offer): (usize, &Offer)| {
            let pointer = if self.list.selected() == Some(index) { "▶" } else { " " };
            chrome::span(&chrome::fit(&format!("{pointer} {}", offer.label), list.width.into()), Tone::Text, theme)
        };
        let rows = List::new(self.matching().into_iter().enumerate().map(row).collect::<Vec<_>>());
        frame.render_stateful_widget(rows.highlight_style(theme.style(Tone::Selected)), list, &mut self.list);
    }
}
