//! Which part of the queue gets an event, and what its own keys do.

use crossterm::event::{Event, KeyEvent, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::decision::Decision;
use super::rows::Row;
use super::worker::{self, Job};
use super::{Prompt, Queue, Task};
use crate::base::{Error, ErrorKind, Result, text};
use crate::tui::effect::{Effect, Opened};
use crate::tui::keys::{self, Command};
use crate::tui::picker::Reply;
use crate::tui::theme::Tone;
use crate::tui::workbench::{ItemView, help};

impl Queue {
    pub(super) fn route(&mut self, event: Event) -> Result<Option<Effect>> {
        if let Some(prompt) = self.prompt.take() {
            return self.answer(prompt, &event).map(|()| None);
        }
        let is_a_step = |key| matches!(keys::queueing(key), Some(Command::Earlier | Command::Later | Command::Select));
        let is_in_the_list = self.detail.as_ref().is_some_and(|it| !it.view.has_the_focus() && !it.view.is_typing());
        // A run of keys through the list reads no session on the way.
        if !(is_in_the_list && event.as_key_event().is_some_and(|key| is_a_step(key) || is_a_move(key))) {
            self.update_detail();
        }
        match event {
            Event::Key(key) if !self.detail.as_ref().is_some_and(|it| it.view.is_typing()) => {
                let result = self.key(key);
                self.rows.forget_news();
                result
            }
            Event::Mouse(mouse) if self.use_the_mouse(mouse) => Ok(None),
            event => Ok(self.pass_on(event)),
        }
    }

    fn pass_on(&mut self, event: Event) -> Option<Effect> {
        let requests = self.detail.as_mut()?.view.input(event);
        self.grant(requests)
    }

    fn answer(&mut self, mut prompt: Prompt, event: &Event) -> Result<()> {
        let reply = match &mut prompt {
            Prompt::Filter(picker) | Prompt::Reason(Decision { picker, .. }) => picker.input(event),
            Prompt::Help(help) => match event.as_key_event().map(keys::browsing) {
                Some(Some(command)) if command.is_a_move() => {
                    help.viewer.move_by_key(command);
                    None
                }
                key => key.map(|_| Reply::Cancelled),
            },
        };
        match (prompt, reply) {
            (prompt, None) => self.prompt = Some(prompt),
            (Prompt::Filter(_), Some(reply)) => self.rows.change_filter(|filter| filter.change(reply)),
            (Prompt::Reason(decision), Some(Reply::Typed(note))) => {
                if decision.needs.as_ref().is_some_and(|needs| !needs.is_met()) {
                    self.prompt = Some(Prompt::Reason(decision));
                    return Err(Error::new("nothing was decided, since your config lacks what going on needs")
                        .hint("Esc, and then a, only approves."));
                }
                let reviews = decision.reviews(&note);
                self.begin(Task::Deciding(decision, 0), Job::Decide(reviews));
            }
            _ => {}
        }
        Ok(())
    }

    /// Gives `false` for an event that is the panes'.
    fn use_the_mouse(&mut self, mouse: MouseEvent) -> bool {
        let is_covered = self.detail.as_ref().is_some_and(|it| it.view.is_typing() || it.view.has_an_overlay());
        let Some(place) = self.list.row_at(Position::new(mouse.column, mouse.row)).filter(|_| !is_covered) else {
            return false;
        };
        match mouse.kind {
            MouseEventKind::ScrollDown => self.rows.go_to(self.rows.cursor() + 1),
            MouseEventKind::ScrollUp => self.rows.go_to(self.rows.cursor().saturating_sub(1)),
            MouseEventKind::Down(MouseButton::Left) => {
                self.rows.go_to(place);
                self.detail.iter_mut().for_each(|detail| detail.view.give_up_the_focus());
            }
            _ => {}
        }
        true
    }

    /// Whether the panes take a key, and not the list.
    fn is_for_the_panes(&self, key: KeyEvent) -> bool {
        use Command::*;
        let Some((view, command)) = self.detail.as_ref().map(|it| &it.view).zip(keys::browsing(key)) else {
            return false;
        };
        match command {
            Back => view.has_an_overlay() || view.has_a_way_back(),
            Earlier | Later => view.has_an_overlay(),
            Quit => view.has_an_overlay() && keys::name(key) == "q",
            _ if command.is_a_move() || [Enter, Search].contains(&command) => {
                view.has_an_overlay() || view.has_the_focus()
            }
            _ => ItemView::takes(command),
        }
    }

    fn key(&mut self, key: KeyEvent) -> Result<Option<Effect>> {
        use Command::*;
        let was_leaving = std::mem::take(&mut self.is_leaving);
        if self.is_for_the_panes(key) {
            let effect = self.pass_on(Event::Key(key));
            return self.require_waiting_to_edit().map(|()| effect);
        }
        let (cursor, has_a_selection) = (self.rows.cursor(), self.rows.selected().next().is_some());
        let mut view = self.detail.as_mut().map(|detail| &mut detail.view);
        view.iter_mut().for_each(|view| view.put_away());
        let Some(command) = keys::queueing(key) else { return Ok(None) };
        match command {
            Quit => return Ok(self.quit(was_leaving)),
            Suspend => return Ok(Some(Effect::Suspend)),
            Open => return self.open(),
            Down | Later => self.rows.go_to(cursor + 1),
            Up | Earlier => self.rows.go_to(cursor.saturating_sub(1)),
            Top => self.rows.go_to(0),
            Bottom => self.rows.go_to(usize::MAX),
            PageDown | PageUp => view.into_iter().for_each(|view| view.scroll_the_payload(command)),
            Select => {
                self.rows.toggle_selected();
                self.rows.go_to(cursor + 1);
            }
            SelectAll => {
                let is_any_left = self.rows.shown().any(|row| row.waits() && !row.is_selected);
                self.rows.select_all(is_any_left);
            }
            Back if let Some(view) = view.filter(|view| view.has_the_focus()) => view.give_up_the_focus(),
            Back if has_a_selection => self.rows.select_all(false),
            Back => self.rows.change_filter(|filter| *filter = Default::default()),
            Filter => {
                let waiting = self.rows.all().filter(|row| row.waits()).map(|row| &row.waiting);
                self.prompt = Some(Prompt::Filter(self.rows.filter.picker(waiting)));
            }
            Refresh => self.look_again(),
            Help => self.prompt = Some(Prompt::Help(help(&keys::of_the_queue()))),
            Approve | Override | Abort | Retry | Comment | Continue | ContinueAll => {
                let decision = Decision::new(command, &self.rows)?;
                match decision.approvals() {
                    runs if runs.is_empty() => self.prompt = Some(Prompt::Reason(decision)),
                    runs => self.begin(Task::FindingNeeds(decision), Job::FindNeeds(runs)),
                }
            }
            _ => {}
        }
        Ok(None)
    }

    /// Closes an editor that has just opened on what is decided.
    fn require_waiting_to_edit(&mut self) -> Result<()> {
        let Some(detail) = self.detail.as_mut().filter(|it| it.view.is_editing() && it.waiting.is_none()) else {
            return Ok(());
        };
        detail.view.leave();
        Err(Error::new("this is decided").hint("Enter in the list opens its run, where an edit starts a new branch."))
    }

    fn quit(&mut self, was_leaving: bool) -> Option<Effect> {
        let running = self.rows.runs.values().filter(|run| run.is_running).count();
        self.is_leaving = running > 0 && !was_leaving;
        let warning = format!("Still going on with {}. q again pauses and quits.", text::count(running, "run"));
        self.flash = Some((warning, Tone::Warn));
        (!self.is_leaving).then_some(Effect::Quit)
    }

    /// A run that another process writes is followed.
    fn open(&mut self) -> Result<Option<Effect>> {
        let Some((session, _)) = self.rows.current().map(Row::key) else { return Ok(None) };
        let opened = match worker::open(&session, self.memory.as_deref()) {
            Err(error) if error.kind == ErrorKind::InUse => Opened::read_only(&session)?,
            runner => Opened::Run { runner: runner?.into(), file: Some(session.clone()) },
        };
        self.rows.runs.entry(session).or_default().is_decided_here = true;
        Ok(Some(Effect::Open(opened)))
    }
}

fn is_a_move(key: KeyEvent) -> bool {
    matches!(keys::queueing(key), Some(Command::Down | Command::Up))
}
