//! The start screen: pick a pipeline, its inputs and a model, or reopen a session.

mod draw;
mod entries;

use std::sync::Arc;

use crossterm::event::{Event, KeyEvent, MouseButton, MouseEventKind};
use entries::Entry;
use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use ratatui::widgets::ListState;

use super::effect::{Effect, LiveScreen, Opened};
use super::keys::{self, Command};
use super::line_input::LineInput;
use super::theme::Theme;
use crate::base::{Progress, Result, json};
use crate::import::Import;
use crate::ops;
use crate::pipeline::Pipeline;
use crate::runner::{self, Launch, Runner};

struct Field {
    name: String,
    default: String,
    input: LineInput,
    area: Rect,
}

pub struct Start {
    /// Pipelines, then sessions.
    entries: Vec<Entry>,
    pipelines: usize,
    selected: usize,
    /// The model, then the selected pipeline's inputs.
    fields: Vec<Field>,
    /// `None` is the list.
    focus: Option<usize>,
    error: Option<String>,
    lists: [(Rect, ListState); 2],
}

fn field(name: &str, default: &str, placeholder: &str) -> Field {
    let input = LineInput::new(default, placeholder);
    Field { name: name.to_owned(), default: input.text(), input, area: Rect::default() }
}

impl Start {
    pub fn new() -> Self {
        let mut entries = entries::pipelines();
        let pipelines = entries.len();
        entries.extend(entries::sessions());
        let fields = vec![field("model", "", "such as ollama/llama3.2")];
        let mut start =
            Self { entries, pipelines, selected: 0, fields, focus: None, error: None, lists: Default::default() };
        start.select(0);
        start
    }

    fn pipeline(&self) -> Option<&Arc<Pipeline>> {
        match self.entries.get(self.selected)? {
            Entry::Pipeline(_, pipeline) => pipeline.as_ref().ok(),
            Entry::Session { .. } => None,
        }
    }

    fn model(&self) -> Option<String> {
        Some(self.fields.first()?.input.text().trim().to_owned()).filter(|model| !model.is_empty())
    }

    fn is_recorded(&self) -> bool {
        self.model().is_none() && self.pipeline().is_some_and(|pipeline| runner::answers_from_recording(pipeline))
    }

    fn select(&mut self, index: usize) {
        (self.selected, self.focus) = (index.min(self.entries.len().saturating_sub(1)), None);
        let inputs = self.pipeline().map(|pipeline| pipeline.input.clone()).unwrap_or_default();
        self.fields.truncate(1);
        self.fields.extend(inputs.iter().map(|(name, value)| field(name, &json::plain(value), "")));
    }

    /// The fields that can be typed in. A recording answers only its own inputs.
    fn open_fields(&self) -> usize {
        match self.pipeline() {
            None => 0,
            Some(_) if self.is_recorded() => 1,
            Some(_) => self.fields.len(),
        }
    }

    fn move_focus(&mut self, forward: bool) {
        let stops = self.open_fields() + 1;
        let here = self.focus.map_or(0, |field| field + 1);
        self.focus = ((here + if forward { 1 } else { stops - 1 }) % stops).checked_sub(1);
    }

    fn key(&mut self, key: KeyEvent, event: &Event) -> Option<Effect> {
        self.error = None;
        match (keys::name(key).as_str(), self.focus) {
            ("Enter", _) | ("Space", None) => match self.open() {
                Ok(opened) => return Some(Effect::Open(opened?)),
                Err(error) => self.error = Some(error.to_string()),
            },
            ("Ctrl-C", _) => return Some(Effect::Quit),
            ("Ctrl-Z", _) => return Some(Effect::Suspend),
            ("Esc", _) => self.focus = None,
            ("Tab" | "Down", Some(_)) => self.move_focus(true),
            ("Shift-Tab" | "Up", Some(_)) => self.move_focus(false),
            (_, Some(field)) => self.fields.get_mut(field)?.input.input(event),
            (_, None) => match keys::browsing(key)? {
                Command::Quit => return Some(Effect::Quit),
                Command::NextPane => self.move_focus(true),
                Command::PreviousPane => self.move_focus(false),
                Command::Down => self.select(self.selected + 1),
                Command::Up => self.select(self.selected.saturating_sub(1)),
                Command::Top => self.select(0),
                Command::Bottom => self.select(usize::MAX),
                _ => {}
            },
        }
        None
    }

    fn click(&mut self, at: Position) {
        for ((area, list), range) in self.lists.into_iter().zip([0..self.pipelines, self.pipelines..self.entries.len()])
        {
            let index = range.start + list.offset() + usize::from(at.y.saturating_sub(area.y));
            if area.contains(at) && range.contains(&index) {
                return self.select(index);
            }
        }
        self.focus =
            self.fields.iter().take(self.open_fields()).position(|field| field.area.contains(at)).or(self.focus);
    }

    fn open(&self) -> Result<Option<Opened>> {
        Ok(match self.entries.get(self.selected) {
            None => None,
            Some(Entry::Session { path, is_another_tools: true, .. }) => {
                let import = Import::read(&[path], &Progress::default())?;
                Some(Opened::imported(&import, ops::pick(&import, None)?)?)
            }
            Some(Entry::Session { path, .. }) => {
                Some(Opened::Run { runner: Runner::open(path)?.into(), file: Some(path.clone()) })
            }
            Some(Entry::Pipeline(_, pipeline)) => {
                let changed = self.fields.iter().skip(1).filter(|field| field.input.text() != field.default);
                let inputs = changed
                    .filter(|_| !self.is_recorded())
                    .map(|field| (field.name.clone(), field.input.text()))
                    .collect();
                let launch = Launch {
                    pipeline: pipeline.clone()?,
                    inputs,
                    model: self.model(),
                    budget: Default::default(),
                    session: None,
                    memory: None,
                    from: None,
                };
                Some(Opened::Run { runner: Runner::start(launch)?.into(), file: None })
            }
        })
    }
}

impl LiveScreen for Start {
    fn draw(&mut self, frame: &mut Frame<'_>, theme: &Theme) {
        self.draw_lists(frame, theme);
    }

    fn input(&mut self, event: Event) -> Option<Effect> {
        match &event {
            Event::Key(key) => return self.key(*key, &event),
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::Down(MouseButton::Left) => {
                self.click(Position::new(mouse.column, mouse.row))
            }
            _ => self.fields.get_mut(self.focus?)?.input.input(&event),
        }
        None
    }
}
