//! The start screen: pick a pipeline, its inputs and a model, or reopen a session.

mod draw;
mod entries;
mod field;

use std::sync::{Arc, mpsc};
use std::time::Duration;

use crossterm::event::{Event, KeyEvent, MouseButton, MouseEventKind};
use entries::{Entry, Session};
use field::Field;
use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use ratatui::widgets::ListState;

use super::effect::{Effect, LiveScreen, Opened};
use super::keys::{self, Command};
use super::line_input::LineInput;
use super::terminal::Edited;
use super::theme::Theme;
use crate::base::{Error, Progress, Result, json};
use crate::import::Import;
use crate::ops::{self, ListedRun};
use crate::pipeline::Pipeline;
use crate::runner::{self, Launch, Runner};
use crate::session::catalog;

/// The screen waits so long for the sessions, and then comes up without them.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Choosing,
    /// The keys go to the filter.
    Filtering,
    /// The next key says whether to delete the selected session.
    Deleting,
}

pub struct Start {
    /// Pipelines, then the sessions that pass the filter.
    entries: Vec<Entry>,
    pipelines: usize,
    sessions: Vec<Arc<Session>>,
    /// Set while those are being read.
    reading: Option<mpsc::Receiver<Vec<Arc<Session>>>>,
    filter: LineInput,
    mode: Mode,
    selected: usize,
    /// Of the selected session.
    details: String,
    /// The model, the selected pipeline's inputs, the run's name, and any memory store.
    fields: Vec<Field>,
    inputs: usize,
    /// `None` is the list.
    focus: Option<usize>,
    error: Option<String>,
    lists: [(Rect, ListState); 2],
}

impl Start {
    pub fn new() -> Self {
        let (sender, reading) = mpsc::channel();
        let _ = json::thread().spawn(move || sender.send(entries::sessions()));
        let entries = entries::pipelines();
        let mut start = Self {
            pipelines: entries.len(),
            entries,
            sessions: Vec::new(),
            reading: Some(reading),
            filter: LineInput::new("", "words in a name, a status, an input or a finding"),
            mode: Mode::Choosing,
            selected: 0,
            details: String::new(),
            fields: vec![Field::new("model", "", "such as ollama/llama3.2")],
            inputs: 0,
            focus: None,
            error: None,
            lists: Default::default(),
        };
        start.take_sessions(PATIENCE);
        start.select(0);
        start
    }

    fn take_sessions(&mut self, wait: Duration) {
        match self.reading.as_ref().map(|reading| reading.recv_timeout(wait)) {
            None | Some(Err(mpsc::RecvTimeoutError::Timeout)) => {}
            Some(read) => {
                (self.sessions, self.reading) = (read.unwrap_or_default(), None);
                self.list_sessions();
            }
        }
    }

    fn list_sessions(&mut self) {
        let typed = self.filter.text().to_lowercase();
        let words = Vec::from_iter(typed.split_whitespace());
        self.entries.truncate(self.pipelines);
        self.entries.extend(self.sessions.iter().filter(|it| it.has_all(&words)).cloned().map(Entry::Session));
    }

    fn session(&self) -> Option<&Arc<Session>> {
        if let Entry::Session(session) = self.entries.get(self.selected)? { Some(session) } else { None }
    }

    fn filter_by(&mut self, event: &Event) {
        self.filter.input(event);
        self.list_sessions();
        self.select(self.pipelines);
    }

    fn delete(&mut self) -> Result<()> {
        let Some(path) = self.session().map(|session| session.path.clone()) else { return Ok(()) };
        catalog::delete(&path)?;
        self.sessions.retain(|session| session.path != path);
        self.list_sessions();
        self.select(self.selected);
        // The index has its first words.
        ListedRun::all(&Progress::default()).map(drop)
    }

    fn pipeline(&self) -> Option<&Arc<Pipeline>> {
        match self.entries.get(self.selected)? {
            Entry::Pipeline(_, pipeline) => pipeline.as_ref().ok(),
            Entry::Session(_) => None,
        }
    }

    fn model(&self) -> Option<String> {
        Some(self.fields.first()?.text().trim().to_owned()).filter(|model| !model.is_empty())
    }

    fn is_recorded(&self) -> bool {
        self.model().is_none() && self.pipeline().is_some_and(|pipeline| runner::answers_from_recording(pipeline))
    }

    fn select(&mut self, index: usize) {
        (self.selected, self.focus) = (index.min(self.entries.len().saturating_sub(1)), None);
        let inputs = self.pipeline().map(|pipeline| pipeline.input.clone()).unwrap_or_default();
        self.fields.truncate(1);
        self.fields.extend(inputs.iter().map(|(name, value)| Field::new(name, &json::plain(value), "")));
        self.inputs = inputs.len();
        self.fields.push(Field::new("name of the run", "", "optional"));
        if self.pipeline().is_some_and(|pipeline| !pipeline.memory_keys().is_empty()) {
            self.fields.push(Field::new("where to keep its memory", "", "optional, such as MEMORY.md"));
        }
        self.details = self.session().map(|session| session.details()).unwrap_or_default();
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
        let (mode, name) = (std::mem::replace(&mut self.mode, Mode::Choosing), keys::name(key));
        match (name.as_str(), self.focus) {
            ("y", _) if mode == Mode::Deleting => self.error = self.delete().err().map(|error| error.to_string()),
            _ if mode == Mode::Deleting => {}
            ("Enter", _) if mode == Mode::Filtering && self.session().is_none() => self.mode = mode,
            (other, _)
                if mode == Mode::Filtering && !["Enter", "Esc", "Up", "Down", "Ctrl-C", "Ctrl-Z"].contains(&other) =>
            {
                self.mode = mode;
                self.filter_by(event);
            }
            ("/", None) => self.mode = Mode::Filtering,
            ("x" | "Delete", None) => match self.session().is_some_and(|session| session.listed.is_some()) {
                true => self.mode = Mode::Deleting,
                false => self.error = Some("only a session of Baton's own can be deleted".into()),
            },
            ("Esc", None) => {
                self.filter.clear();
                self.list_sessions();
                self.select(self.selected.min(self.pipelines));
            }
            ("Ctrl-O", Some(field)) => {
                return Some(Effect::EditOutside { text: self.fields.get(field)?.text(), extension: "md" });
            }
            ("Enter", _) | ("Space", None) => match self.open() {
                Ok(opened) => return Some(Effect::Open(opened?)),
                Err(error) => self.error = Some(error.to_string()),
            },
            ("Ctrl-C", _) => return Some(Effect::Quit),
            ("Ctrl-Z", _) => return Some(Effect::Suspend),
            ("Esc", _) => self.focus = None,
            ("Tab" | "Down", Some(_)) => self.move_focus(true),
            ("Shift-Tab" | "Up", Some(_)) => self.move_focus(false),
            (_, Some(field)) => self.fields.get_mut(field)?.input(event),
            (_, None) => match keys::browsing(key)? {
                Command::Quit => return Some(Effect::Quit),
                Command::NextPane => self.move_focus(true),
                Command::PreviousPane => self.move_focus(false),
                Command::Down => self.select(self.selected + 1),
                Command::Up => self.select(self.selected.saturating_sub(1)),
                Command::PageDown | Command::PageUp => {
                    let page = self.lists[1].0.height.try_into().unwrap_or(1);
                    self.select(self.selected.saturating_add_signed(keys::browsing(key)?.rows(page)?));
                }
                Command::Top => self.select(0),
                Command::Bottom => self.select(usize::MAX),
                _ => {}
            },
        }
        None
    }

    fn click(&mut self, at: Position) {
        self.mode = Mode::Choosing;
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
            Some(Entry::Session(session)) if session.listed.is_none() => {
                let import = Import::read(&[&session.path], &Progress::default())?;
                Some(Opened::imported(&import, ops::pick(&import, None)?)?)
            }
            Some(Entry::Session(session)) => {
                Some(Opened::Run { runner: Runner::open(&session.path)?.into(), file: Some(session.path.clone()) })
            }
            Some(Entry::Pipeline(_, pipeline)) => {
                let open = self.fields.iter().take(self.open_fields()).skip(1);
                let inputs =
                    open.clone().take(self.inputs).filter_map(|it| Some((it.name.clone(), it.typed()?))).collect();
                let mut rest =
                    open.skip(self.inputs).map(|it| Some(it.text().trim().to_owned()).filter(|it| !it.is_empty()));
                let title = rest.next().flatten().map(|name| catalog::run_name(&name)).transpose();
                let launch = Launch {
                    pipeline: pipeline.clone()?,
                    inputs,
                    model: self.model(),
                    budget: Default::default(),
                    session: None,
                    title: title.map_err(|why| Error::new(format!("that cannot be its name: {why}")))?,
                    memory: rest.next().flatten(),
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
            Event::Paste(_) if self.mode == Mode::Filtering => self.filter_by(&event),
            _ => self.fields.get_mut(self.focus?)?.input(&event),
        }
        None
    }

    fn back_from_editor(&mut self, Edited { text, trouble, .. }: Edited) {
        let field = self.focus.and_then(|field| self.fields.get_mut(field));
        field.zip(text).filter(|_| trouble.is_none()).into_iter().for_each(|(field, text)| field.set(&text));
        self.error = trouble.as_ref().map(Error::to_string);
    }

    async fn next_report(&mut self) -> Result<()> {
        if self.reading.is_none() {
            std::future::pending::<()>().await;
        }
        tokio::time::sleep(PATIENCE / 10).await;
        self.take_sessions(Duration::ZERO);
        Ok(())
    }
}
