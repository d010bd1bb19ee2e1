//! The start screen: pick a pipeline, its inputs and a model, or reopen a session.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crossterm::event::{Event, KeyEvent, MouseButton, MouseEventKind};
use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::Line;
use ratatui::widgets::{List, ListState};

use super::chrome::{self, Footer, span};
use super::keys::{self, Command};
use super::line_input::LineInput;
use super::theme::{Theme, Tone};
use super::view::{Document, Viewer};
use super::{Effect, Opened};
use crate::base::{Result, files, text};
use crate::pipeline::{Origin, Pipeline, builtin};
use crate::runner::{self, Launch, Runner, Snapshot};
use crate::session::catalog;

/// Each is read to learn its status, so older ones are left to `baton open`.
const RECENT_SESSIONS: usize = 30;

enum Entry {
    Pipeline(String, Result<Arc<Pipeline>>),
    Session { path: PathBuf, line: String, about: String },
}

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

fn pipelines() -> Vec<Entry> {
    let nearby = [".", "pipelines"].into_iter().flat_map(|folder| files::list(Path::new(folder), "toml"));
    let is_pipeline =
        |text: String| text.contains("[agents") && builtin::ALL.iter().all(|builtin| builtin.text != text);
    let nearby = nearby.filter(|path| files::read_text(path, files::TYPED_LIMIT).is_ok_and(is_pipeline));
    let nearby = nearby.map(|path| Origin::Path(path.strip_prefix(".").unwrap_or(&path).to_owned()));
    let origins = builtin::names().map(|name| Origin::Builtin(name.to_owned())).chain(nearby);
    origins.map(|origin| Entry::Pipeline(origin.label(), Pipeline::load(&origin).map(Arc::new))).collect()
}

fn session((changed, path): (Timestamp, PathBuf)) -> Option<Entry> {
    let Snapshot { run, damage, .. } = Snapshot::read(&path).ok()?;
    let age = match Timestamp::now().duration_since(changed).as_mins() {
        minutes @ ..60 => format!("{}m", minutes.max(0)),
        minutes @ ..1440 => format!("{}h", minutes / 60),
        minutes => format!("{}d", minutes / 1440),
    };
    let status = if damage.is_some() { "damaged" } else { run.status().words() };
    let mut about =
        vec![format!("{} · {status} · {age} ago", run.start.name), path.display().to_string(), String::new()];
    about.extend(
        run.start.input.iter().map(|(name, value)| format!("{name}: {}", text::excerpt(&value.to_string(), 200))),
    );
    about.extend([run.total.summary(), String::new()]);
    about.extend(run.history().take(100).map(|(handoff, standing)| {
        format!(
            "{} {} {}  {}",
            handoff.verdict.outcome().sign(),
            handoff.id,
            handoff.route(),
            standing.word().unwrap_or_default()
        )
    }));
    let first_input = run.start.input.values().find_map(|value| value.as_str()).unwrap_or_default();
    let line = format!("{age:>3} {status:<12} {}  {}", run.start.name, text::excerpt(first_input, 60));
    Some(Entry::Session { path, line, about: about.join("\n") })
}

impl Start {
    pub fn new() -> Self {
        let mut entries = pipelines();
        let pipelines = entries.len();
        entries.extend(catalog::all().unwrap_or_default().into_iter().take(RECENT_SESSIONS).filter_map(session));
        let fields = vec![field("model", "", "provider/name, such as ollama/llama3.2")];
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
        self.fields.extend(
            inputs
                .iter()
                .map(|(name, value)| field(name, &value.as_str().map_or_else(|| value.to_string(), String::from), "")),
        );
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

    pub(super) fn input(&mut self, event: Event) -> Option<Effect> {
        match &event {
            Event::Key(key) => return self.key(*key, &event),
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::Down(MouseButton::Left) => {
                self.click(Position::new(mouse.column, mouse.row))
            }
            _ => self.fields.get_mut(self.focus?)?.input.input(&event),
        }
        None
    }

    fn key(&mut self, key: KeyEvent, event: &Event) -> Option<Effect> {
        self.error = None;
        match (keys::name(key).as_str(), self.focus) {
            ("Enter", _) | ("Space", None) => match self.open() {
                Ok(opened) => return Some(Effect::Open(Box::new(opened?))),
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
            Some(Entry::Session { path, .. }) => Some(Opened { runner: Runner::open(path)?, file: Some(path.clone()) }),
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
                    from: None,
                };
                Some(Opened { runner: Runner::start(launch)?, file: None })
            }
        })
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, theme: &Theme) {
        chrome::clear(frame, frame.area(), theme);
        let rest = self.footer().draw(frame, frame.area(), theme);
        let [header, body] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(rest);
        let title = [
            span(" baton  ", Tone::Accent, theme),
            span("step through a multi-agent run, one handoff at a time", Tone::Muted, theme),
        ];
        frame.render_widget(Line::from(title.to_vec()), header);
        let [left, right] =
            Layout::horizontal([Constraint::Length((body.width / 2 - body.width / 40).min(52)), Constraint::Fill(1)])
                .areas(body);
        let height = u16::try_from(self.pipelines + 2).unwrap_or(u16::MAX).min(left.height / 2);
        let areas: [Rect; 2] = Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(left);
        let lists = [("Pipelines", 0..self.pipelines), ("Sessions", self.pipelines..self.entries.len())];
        for (((title, range), outer), (area, state)) in lists.into_iter().zip(areas).zip(&mut self.lists) {
            let here = range.contains(&self.selected);
            let note = if range.is_empty() { "none yet" } else { "" };
            *area = chrome::pane(frame, outer, title, (note, Tone::Muted), here && self.focus.is_none(), theme);
            state.select(here.then(|| self.selected - range.start));
            let lines = range.clone().zip(&self.entries[range]).map(
                |(index, Entry::Pipeline(line, _) | Entry::Session { line, .. })| {
                    span(&format!("{} {line}", if index == self.selected { "▶" } else { " " }), Tone::Text, theme)
                },
            );
            frame.render_stateful_widget(List::new(lines).highlight_style(theme.style(Tone::Selected)), *area, state);
        }
        self.draw_details(frame, right, theme);
    }

    fn draw_details(&mut self, frame: &mut Frame<'_>, outer: Rect, theme: &Theme) {
        let mut about = Document::default();
        let title = match self.entries.get(self.selected) {
            None => return,
            Some(Entry::Session { about: text, .. }) => {
                about.push(text, Tone::Text);
                "Session"
            }
            Some(Entry::Pipeline(_, Err(error))) => {
                about.push(&error.to_string(), Tone::Fail);
                "Mistakes"
            }
            Some(Entry::Pipeline(_, Ok(pipeline))) => {
                about.push(&pipeline.outline(), Tone::Accent);
                about.push(pipeline.description.as_deref().unwrap_or_default(), Tone::Text);
                "New run"
            }
        };
        let area = chrome::pane(frame, outer, title, ("", Tone::Muted), self.focus.is_some(), theme);
        if self.pipeline().is_none() {
            return Viewer::new(about).draw(frame, area, "", theme);
        }
        let height = u16::try_from(about.height(area.width, 6) + 1).unwrap_or(0);
        let [top, form] = Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(area);
        Viewer::new(about).draw(frame, top, "", theme);

        let (open, fitting) = (self.open_fields(), usize::from(form.height.div_ceil(3)).max(1));
        let first = (self.focus.unwrap_or(0) + 1).saturating_sub(fitting);
        self.fields.iter_mut().for_each(|field| field.area = Rect::default());
        for ((index, field), y) in
            self.fields.iter_mut().enumerate().skip(first).zip((form.top()..form.bottom()).step_by(3))
        {
            let (focused, locked) = (self.focus == Some(index), index >= open);
            let label = format!("{} {}", if focused { "▶" } else { " " }, field.name);
            let lock = if locked { " (locked without a model)" } else { "" };
            let label = Line::from(vec![
                span(&label, if focused { Tone::Focus } else { Tone::Key }, theme),
                span(lock, Tone::Muted, theme),
            ]);
            frame.render_widget(label, Rect { y, height: 1, ..form });
            field.area = Rect { x: form.x + 2, y: y + 1, height: 1, ..form }.intersection(form);
            field.input.draw(frame, field.area, focused, theme);
        }
    }

    fn footer(&self) -> Footer {
        let (message, enter) = match (self.entries.get(self.selected), self.model()) {
            (Some(Entry::Session { .. }), _) => ("Reopen this session where it stopped.".into(), "open"),
            (Some(Entry::Pipeline(_, Err(_))), _) => {
                ("This pipeline has mistakes. Correct the file, then start Baton again.".into(), "start")
            }
            (_, Some(model)) => (format!("Every agent will call {model}."), "start"),
            _ if self.is_recorded() => {
                ("No model is named, so the replies are recorded. No key is needed.".into(), "start")
            }
            _ => ("Each agent will call the model that the pipeline names.".into(), "start"),
        };
        let hints = match self.focus {
            None if self.open_fields() == 0 => vec![("Enter", enter), ("j/k", "choose"), ("q", "quit")],
            None => vec![("Enter", enter), ("j/k", "choose"), ("Tab", "model and inputs"), ("q", "quit")],
            Some(_) => vec![("Enter", enter), ("Tab", "next field"), ("Ctrl-U", "clear"), ("Esc", "back")],
        };
        let hints = hints.into_iter().map(|(key, does)| (key, does.to_owned())).collect();
        match &self.error {
            Some(error) => Footer { message: chrome::sentence(error), tone: Tone::Fail, hints },
            None => Footer { message, tone: Tone::Text, hints },
        }
    }
}
