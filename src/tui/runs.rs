//! The list of the runs in a file that has several, to open one from.

use crossterm::event::{Event, MouseButton, MouseEventKind};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::Line;
use ratatui::widgets::{List, ListState};

use super::chrome::{self, Footer, span};
use super::effect::{Effect, LiveScreen, Opened};
use super::keys::{self, Command};
use super::line_input::LineInput;
use super::theme::{Theme, Tone};
use crate::base::text;
use crate::import::Import;
use crate::inspect::TextStyle;
use crate::ops::RunSummary;

type Pieces = Vec<(TextStyle, String)>;

pub struct Runs {
    import: Import,
    heading: Pieces,
    /// For each run its row, and all that it can be found by.
    rows: Vec<(Pieces, String)>,
    /// The places of the runs that match the filter.
    shown: Vec<usize>,
    filter: LineInput,
    is_typing: bool,
    list: ListState,
    area: Rect,
    error: Option<String>,
}

impl Runs {
    /// It begins at the latest run with a fault, or else at the latest.
    pub fn new(import: Import, summaries: &[RunSummary]) -> Self {
        let table = RunSummary::table(summaries).0;
        let mut lines = table.split(|(_, text)| text == "\n").map(<[_]>::to_vec);
        let heading = lines.next().unwrap_or_default();
        let rows = Vec::from_iter(lines.zip(summaries).map(|(pieces, run)| {
            let (shown, kinds) = (pieces.iter().map(|(_, text)| text), run.findings.iter().map(|(kind, _)| kind));
            let words = [text::join(shown, ""), run.id.clone(), run.agents.join(" "), text::join(kinds, " ")];
            (pieces, words.join(" ").to_lowercase())
        }));
        let first = summaries.iter().rposition(|run| run.has_a_fault).or(summaries.len().checked_sub(1));
        Self {
            import,
            heading,
            shown: (0..rows.len()).collect(),
            rows,
            filter: LineInput::new("", "an agent, a finding, an id or any words"),
            is_typing: false,
            list: ListState::default().with_selected(first),
            area: Rect::default(),
            error: None,
        }
    }

    fn move_by(&mut self, rows: isize) {
        let index = self.list.selected().unwrap_or(0).saturating_add_signed(rows);
        self.list.select(Some(index.min(self.shown.len().saturating_sub(1))));
    }

    fn apply_filter(&mut self) {
        let typed = self.filter.text().to_lowercase();
        let matches = |index: &usize| typed.split_whitespace().all(|word| self.rows[*index].1.contains(word));
        self.shown = (0..self.rows.len()).filter(matches).collect();
        self.list = ListState::default();
        self.move_by(isize::MAX);
    }

    fn open(&mut self) -> Option<Effect> {
        let recorded = &self.import.runs[*self.shown.get(self.list.selected()?)?];
        Opened::imported(&self.import, recorded)
            .map_err(|error| self.error = Some(error.to_string()))
            .ok()
            .map(Effect::Open)
    }

    fn footer(&self) -> Footer {
        let hints: &[_] = match self.is_typing {
            true => &[("Enter", "keep the filter"), ("Esc", "clear it")],
            false => &[("Enter", "open"), ("j/k", "choose"), ("/", "filter"), ("q", "quit")],
        };
        let (message, tone) = match (&self.error, self.import.about.notes.first()) {
            (Some(error), _) => (chrome::sentence(error), Tone::Fail),
            (None, Some(note)) => (note.clone(), Tone::Warn),
            (None, None) => ("Pick a run. Quitting it leads back here.".into(), Tone::Text),
        };
        Footer { message, tone, hints: hints.iter().map(|(key, does)| (*key, (*does).to_owned())).collect() }
    }
}

fn line(pointer: &str, pieces: &Pieces, theme: &Theme) -> Line<'static> {
    let pieces = pieces.iter().map(|(style, text)| span(text, (*style).into(), theme));
    [span(pointer, Tone::Text, theme)].into_iter().chain(pieces).collect()
}

impl LiveScreen for Runs {
    fn draw(&mut self, frame: &mut Frame<'_>, theme: &Theme) {
        chrome::clear(frame, frame.area(), theme);
        let rest = self.footer().draw(frame, frame.area(), theme);
        let [header, body] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(rest);
        let title = [span(" baton  ", Tone::Accent, theme), span(&self.import.shown_name(), Tone::Text, theme)];
        frame.render_widget(Line::from(title.to_vec()), header);
        let has_a_filter = self.is_typing || !self.filter.text().is_empty();
        let count = if has_a_filter {
            format!("{} of {}", self.shown.len(), self.rows.len())
        } else {
            self.rows.len().to_string()
        };
        let inner = chrome::pane(frame, body, "Runs", (&count, Tone::Muted), true, theme);
        let heights = [Constraint::Length(has_a_filter.into()), Constraint::Length(1), Constraint::Fill(1)];
        let [filter, heading, list] = Layout::vertical(heights).areas(inner);
        if has_a_filter {
            self.filter.draw(frame, filter, self.is_typing, theme);
        }
        frame.render_widget(line("  ", &self.heading, theme), heading);
        let rows = self.shown.iter().enumerate().map(|(place, index)| {
            line(if self.list.selected() == Some(place) { "▶ " } else { "  " }, &self.rows[*index].0, theme)
        });
        frame.render_stateful_widget(
            List::new(rows).highlight_style(theme.style(Tone::Selected)),
            list,
            &mut self.list,
        );
        self.area = list;
    }

    fn input(&mut self, event: Event) -> Option<Effect> {
        let (key, page) = (event.as_key_event(), isize::try_from(self.area.height).unwrap_or(1));
        self.error.take_if(|_| key.is_some());
        match (key.map(keys::name).as_deref(), key.and_then(keys::browsing), &event) {
            (Some("Ctrl-C"), ..) => return Some(Effect::Quit),
            (Some("Esc"), ..) => {
                (self.filter, self.is_typing) = (LineInput::new("", ""), false);
                self.apply_filter();
            }
            (Some("Enter"), ..) if self.is_typing => self.is_typing = false,
            (Some("Enter"), ..) => return self.open(),
            (.., Event::Mouse(mouse)) => match mouse.kind {
                MouseEventKind::ScrollDown => self.move_by(1),
                MouseEventKind::ScrollUp => self.move_by(-1),
                MouseEventKind::Down(MouseButton::Left)
                    if self.area.contains(Position::new(mouse.column, mouse.row)) =>
                {
                    self.list.select(Some(self.list.offset() + usize::from(mouse.row - self.area.y)));
                    self.move_by(0);
                }
                _ => {}
            },
            (name, ..) if self.is_typing && !matches!(name, Some("Up" | "Down")) => {
                self.filter.input(&event);
                self.apply_filter();
            }
            (_, Some(Command::Quit), _) => return Some(Effect::Quit),
            (_, Some(Command::Suspend), _) => return Some(Effect::Suspend),
            (_, Some(Command::Search), _) => self.is_typing = true,
            (_, Some(Command::Top), _) => self.move_by(isize::MIN),
            (_, Some(Command::Bottom), _) => self.move_by(isize::MAX),
            (_, command, _) => self.move_by(command?.rows(page)?),
        }
        None
    }
}
