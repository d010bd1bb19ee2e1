//! The review queue: everything that waits for a person, across sessions.

mod draw;

use crossterm::event::{Event, KeyEvent, MouseButton, MouseEventKind};
use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use ratatui::widgets::ListState;

use super::effect::{Effect, Menu, Opened};
use super::keys::{self, Command};
use super::picker::{Picker, Reply};
use super::theme::{Theme, Tone};
use super::view::Viewer;
use crate::base::{Error, Result, files, text};
use crate::ops::{Held, Waiting};
use crate::runner::Runner;
use crate::session::{Action, Snapshot, Status, catalog};

struct Item {
    waiting: Waiting,
    /// When its session last changed.
    since: Timestamp,
    /// What was decided since the queue was opened. It stays in the list, as the way to its run.
    decided: Option<Action>,
}

#[derive(Default)]
pub struct Queue {
    /// The longest wait first.
    items: Vec<Item>,
    list: ListState,
    list_area: Rect,
    details: Viewer,
    /// The decision whose reason is being typed.
    asking: Option<(Action, Picker)>,
    flash: Option<(String, Tone)>,
}

impl Item {
    /// The decisions that it allows.
    fn actions(&self) -> &[Action] {
        if self.decided.is_some() { &[] } else { &self.waiting.actions }
    }

    fn is_tool(&self) -> bool {
        matches!(self.waiting.held, Held::Tool { .. })
    }

    fn outcome(&self, action: Action) -> &'static str {
        match action {
            Action::Abort if self.is_tool() => "denied",
            Action::Abort => "aborted",
            Action::Override => "overridden",
            _ => "approved",
        }
    }

    fn is(&self, other: &Waiting) -> bool {
        (&self.waiting.session, self.waiting.id()) == (&other.session, other.id())
    }
}

impl Queue {
    pub fn new() -> Self {
        let mut queue = Self::default();
        queue.look_again();
        queue
    }

    fn selected(&self) -> Option<&Item> {
        self.items.get(self.list.selected()?)
    }

    fn select(&mut self, index: usize) {
        self.list.select(Some(index.min(self.items.len().saturating_sub(1))));
        self.details = Viewer::new(self.selected().map(Item::details).unwrap_or_default());
    }

    /// Reads every session anew, and keeps the selection where it can.
    pub fn look_again(&mut self) {
        let was = self.selected().map(|item| item.waiting.clone());
        self.items.retain(|item| item.decided.is_some());
        let mut unread = Vec::new();
        for (since, path) in catalog::all().unwrap_or_default() {
            let found = Waiting::in_session(&path).map_err(|error| unread.push(error)).unwrap_or_default();
            self.items.extend(found.into_iter().map(|waiting| Item { waiting, since, decided: None }));
        }
        self.items.sort_by_key(|item| item.since);
        self.flash = unread.first().map(|first| {
            (format!("{} could not be read: {}", text::count(unread.len(), "session"), first.message), Tone::Warn)
        });
        let same = was.and_then(|was| self.items.iter().position(|item| item.is(&was)));
        self.select(same.or(self.list.selected()).unwrap_or(0));
    }

    /// The commands that take the approved runs further.
    pub fn closing_lines(&self) -> Vec<String> {
        let approved =
            self.items.iter().filter(|item| item.decided.is_some_and(|action| action.forwards() || item.is_tool()));
        let paused = approved.map(|item| &item.waiting.session).filter(|path| {
            Snapshot::read(path).is_ok_and(|it| it.run.status() == Status::Paused && it.run.driver().can_go_back())
        });
        paused.map(|path| format!("To go on: baton resume {}", files::quoted(path))).collect()
    }

    fn key(&mut self, key: KeyEvent) -> Result<Option<Effect>> {
        let (index, page) = (self.list.selected().unwrap_or(0), self.details.page());
        match keys::queueing(key) {
            Some(Command::Quit) => return Ok(Some(Effect::Quit)),
            Some(Command::Suspend) => return Ok(Some(Effect::Suspend)),
            Some(Command::Down) => self.select(index + 1),
            Some(Command::Up) => self.select(index.saturating_sub(1)),
            Some(Command::Top) => self.select(0),
            Some(Command::Bottom) => self.select(usize::MAX),
            Some(Command::PageDown) => self.details.scroll(page),
            Some(Command::PageUp) => self.details.scroll(-page),
            Some(Command::Refresh) => self.look_again(),
            Some(Command::Approve) => self.ask(Action::Approve, "Approve", "approve")?,
            Some(Command::Override) => self.ask(Action::Override, "Override the failed checks of", "override")?,
            Some(Command::Abort) => self.ask(Action::Abort, "Abort", "abort")?,
            Some(Command::Open) if let Some(Item { waiting, .. }) = self.selected() => {
                let opened = Opened { runner: Runner::open(&waiting.session)?, file: Some(waiting.session.clone()) };
                return Ok(Some(Effect::Open(Box::new(opened))));
            }
            _ => {}
        }
        Ok(None)
    }

    fn ask(&mut self, action: Action, title: &str, verb: &'static str) -> Result<()> {
        let Some(item) = self.selected() else { return Ok(()) };
        let id = item.waiting.id();
        let (title, verb) = if action == Action::Abort && item.is_tool() { ("Deny", "deny") } else { (title, verb) };
        let (cause, hint) = match item.actions() {
            [Action::Approve, ..] if action == Action::Approve && item.waiting.is_question() => {
                self.asking = Some((action, Picker::new(format!("Answer {id}"), "answer", "", "Your answer")));
                return Ok(());
            }
            allowed if allowed.contains(&action) => {
                self.asking = Some((action, Picker::new(format!("{title} {id}"), verb, "", "Why, for the record")));
                return Ok(());
            }
            [] => ("is decided", "Enter opens its run."),
            [Action::Abort] => ("cannot be forwarded as it is", "Enter opens it for editing."),
            [Action::Override, ..] => ("is rejected", "Enter opens it for editing, and F overrides."),
            _ => ("has no failed check to override", "a approves it."),
        };
        Err(Error::new(format!("{id} {cause}")).hint(hint))
    }

    /// If the session is only busy, the reason stays typed for another try.
    fn decide(&mut self, action: Action, note: String) -> Result<()> {
        let Some(index) = self.list.selected().filter(|&index| index < self.items.len()) else { return Ok(()) };
        let (waiting, outcome) = (self.items[index].waiting.clone(), self.items[index].outcome(action));
        let note = Some(note.trim().to_owned());
        let amend = |runner: &mut Runner, id, amendment, note| runner.amend(id, vec![amendment], note, None);
        let result = waiting.decide(action, note, Runner::open, amend);
        self.items[index].decided = result.is_ok().then_some(action);
        self.look_again();
        let unchanged = |item: &Item| item.is(&waiting) && item.waiting.decisions() == waiting.decisions();
        if result.is_ok() || !self.selected().is_some_and(unchanged) {
            self.asking = None;
        }
        result?;
        self.flash = Some((format!("{} of {} is {outcome}.", waiting.id(), waiting.pipeline), Tone::Accent));
        let next = self
            .items
            .iter()
            .enumerate()
            .cycle()
            .skip(index)
            .take(self.items.len())
            .find(|(_, it)| it.decided.is_none());
        self.select(next.map_or(index, |(next, _)| next));
        Ok(())
    }

    fn route(&mut self, event: Event) -> Result<Option<Effect>> {
        match (event, &mut self.asking) {
            (event, Some((action, picker))) => match (*action, picker.input(&event)) {
                (action, Some(Reply::Typed(note) | Reply::Picked(note))) => self.decide(action, note)?,
                (_, Some(Reply::Cancelled)) => self.asking = None,
                (_, None) => {}
            },
            (Event::Key(key), None) => return self.key(key),
            (Event::Mouse(mouse), None) => match mouse.kind {
                MouseEventKind::ScrollDown => self.details.scroll(3),
                MouseEventKind::ScrollUp => self.details.scroll(-3),
                MouseEventKind::Down(MouseButton::Left)
                    if self.list_area.contains(Position::new(mouse.column, mouse.row)) =>
                {
                    self.select(self.list.offset() + usize::from(mouse.row - self.list_area.y) / 2);
                }
                _ => {}
            },
            _ => {}
        }
        Ok(None)
    }
}

impl Menu for Queue {
    fn draw(&mut self, frame: &mut Frame<'_>, theme: &Theme) {
        self.draw_panes(frame, theme);
    }

    fn input(&mut self, event: Event) -> Option<Effect> {
        if matches!(event, Event::Key(_)) {
            self.flash = None;
        }
        self.route(event).unwrap_or_else(|error| {
            self.flash = Some((error.to_string(), Tone::Fail));
            None
        })
    }
}
