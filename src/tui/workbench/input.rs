//! Routes input, and handles the keys that only change what is in view.

use crossterm::event::{Event, KeyEvent};

use super::dialog::Question;
use super::overlay::{Overlay, Subject};
use super::tree::Row;
use super::worker::Job;
use super::{Pane, Workbench};
use crate::base::{Error, Result, text};
use crate::inspect;
use crate::ops::Pace;
use crate::tui::Effect;
use crate::tui::keys::{self, Command};
use crate::tui::view::Viewer;

impl Workbench {
    pub(in crate::tui) fn input(&mut self, event: Event) -> Option<Effect> {
        if matches!(event, Event::Key(_) | Event::Paste(_)) {
            self.flash = None;
        }
        self.update_panes();
        self.route(event).unwrap_or_else(|error| {
            self.refuse(&error);
            None
        })
    }

    fn route(&mut self, event: Event) -> Result<Option<Effect>> {
        match (event, &mut self.editor) {
            (event, _) if self.dialog.is_some() => return self.dialog_input(&event),
            (Event::Key(key), Some(_)) => return Ok(self.editor_key(key)),
            (Event::Key(key), None) => {
                return keys::browsing(key).map_or(Ok(None), |command| self.command(command, key));
            }
            (Event::Paste(text), Some(editor)) => editor.paste(&text),
            (Event::Mouse(mouse), _) => self.mouse(mouse)?,
            _ => {}
        }
        Ok(None)
    }

    fn editor_key(&mut self, key: KeyEvent) -> Option<Effect> {
        match keys::editing(key) {
            Some(Command::Keep) => self.keep_edit(),
            Some(Command::Leave) => self.leave_editor(),
            Some(Command::NextProblem) => self.go_to_problem(None),
            Some(Command::MoveOutside) => return Some(Effect::EditOutside(self.editor.as_ref()?.text())),
            command => self.editor.as_mut()?.key(key, command),
        }
        None
    }

    fn command(&mut self, command: Command, key: KeyEvent) -> Result<Option<Effect>> {
        let opens = [
            Command::Help,
            Command::Preview,
            Command::Request,
            Command::Costs,
            Command::Diff,
            Command::Memory,
            Command::Output,
        ];
        let closes =
            matches!(command, Command::Back | Command::Enter) || opens.contains(&command) || keys::name(key) == "q";
        let cancels =
            command == Command::Back && self.comparing && self.subject().is_none_or(|it| it == Subject::Rates);
        if let (Command::Enter, Some(Subject::Trace(id))) = (command, self.subject()) {
            self.tree.select(id);
        }
        if closes && !cancels && self.overlay.take().is_some() {
            return Ok(None);
        }
        let page = self.viewer().map(|viewer| viewer.page()).unwrap_or(self.tree.page());
        let on_call = matches!(self.subject(), Some(Subject::Call(_)));
        match command {
            Command::Quit => return Ok(Some(Effect::Quit)),
            Command::Suspend => return Ok(Some(Effect::Suspend)),
            Command::Curl => return self.copy_request(true).map(Some),
            Command::Copy if on_call => return self.copy_request(false).map(Some),
            Command::Request => self.show_call(0)?,
            Command::Earlier | Command::Later if self.leaf(if command == Command::Later { 1 } else { -1 })? => {}
            Command::Compare if self.comparing => self.show_rates(),
            Command::Costs => self.overlay = Some(Overlay::sheet("Costs", inspect::cost_sheet(&self.run))),
            Command::Copy => return self.copy().map(Some),
            Command::Output => self.show_output()?,
            Command::Back if self.app.as_ref().is_some_and(|app| !app.is_stepping) => {
                self.send(Job { change: None, pace: Some(Pace::Step) });
            }
            Command::Back if self.is_calling() && self.app.is_none() || cancels => self.worker.cancel(),
            Command::Back if !self.query.is_empty() => self.query.clear(),
            Command::Back => self.zoomed = false,
            Command::Help => self.overlay = Some(Overlay::help()),
            Command::Search => self.ask(Question::Search)?,
            Command::NextMatch | Command::PreviousMatch => self.find(command == Command::NextMatch),
            Command::Down => self.move_in(self.focus, 1),
            Command::Up => self.move_in(self.focus, -1),
            Command::PageDown => self.move_in(self.focus, page),
            Command::PageUp => self.move_in(self.focus, -page),
            Command::Top | Command::Bottom => self.jump_to_end(command == Command::Bottom),
            _ => {
                self.overlay = None;
                return self.command_on_panes(command, key);
            }
        }
        Ok(None)
    }

    fn command_on_panes(&mut self, command: Command, key: KeyEvent) -> Result<Option<Effect>> {
        match command {
            Command::NextPane | Command::PreviousPane => {
                self.focus = self.focus.neighbour(command == Command::NextPane)
            }
            Command::Pane => {
                self.focus =
                    keys::name(key).parse().ok().and_then(|n: usize| Pane::ALL.get(n).copied()).unwrap_or(self.focus)
            }
            Command::Zoom => self.zoomed = !self.zoomed,
            Command::Earlier => self.tree.move_by(-1),
            Command::Later => self.tree.move_by(1),
            Command::Enter if self.focus == Pane::Checklist => self.edit_selected_check()?,
            Command::Enter if self.focus == Pane::Run && matches!(self.tree.selected(), Some(Row::Branch(_))) => {
                return self.act(command);
            }
            Command::Enter if self.focus == Pane::Run => self.focus = Pane::Payload,
            Command::Enter => self.zoomed = !self.zoomed,
            _ => return self.act(command),
        }
        Ok(None)
    }

    /// The text that scrolling, searching and copying apply to.
    pub(super) fn viewer(&mut self) -> Option<&mut Viewer> {
        match &mut self.overlay {
            Some(overlay) => Some(&mut overlay.viewer),
            None => self.panes.get(self.focus).map(|content| &mut content.viewer),
        }
    }

    pub(super) fn move_in(&mut self, pane: Pane, rows: isize) {
        let panes = &mut self.panes;
        match (&mut self.overlay, pane) {
            (Some(overlay), _) => overlay.viewer.scroll(rows),
            (None, Pane::Run) => self.tree.walk(&self.run, rows),
            (None, Pane::Checklist)
                if panes.check_index.checked_add_signed(rows).is_some_and(|index| index < panes.checks.len()) =>
            {
                panes.check_index = panes.check_index.saturating_add_signed(rows);
                panes
                    .checks
                    .get(panes.check_index)
                    .into_iter()
                    .for_each(|(place, _)| panes.checklist.viewer.reveal(place.start));
            }
            (None, _) => panes.get(pane).into_iter().for_each(|content| content.viewer.scroll(rows)),
        }
    }

    fn jump_to_end(&mut self, bottom: bool) {
        if self.overlay.is_none() && self.focus == Pane::Checklist {
            self.panes.check_index = if bottom { self.panes.checks.len().saturating_sub(1) } else { 0 };
        }
        match self.viewer() {
            Some(viewer) => viewer.jump_to_end(bottom),
            None => self.tree.move_by(if bottom { isize::MAX } else { isize::MIN }),
        }
    }

    pub(super) fn edit_selected_check(&mut self) -> Result<()> {
        let field = self.panes.selected_field().map(String::from);
        if self.editor.is_none() {
            self.act(Command::Edit)?;
        }
        self.go_to_problem(field);
        Ok(())
    }

    fn copy(&mut self) -> Result<Effect> {
        let text =
            match (&self.overlay, self.panes.get(if self.focus == Pane::Run { Pane::Payload } else { self.focus })) {
                (Some(overlay), _) => overlay.viewer.document.text(),
                (None, Some(content)) => {
                    let whole = content.viewer.document.text();
                    content.copy.clone().and_then(|part| whole.get(part)).unwrap_or(whole)
                }
                (None, None) => "",
            };
        let text = Some(text.to_owned())
            .filter(|text| !text.is_empty())
            .ok_or_else(|| Error::new("there is nothing here to copy"))?;
        self.tell(format!("Copied {} to the terminal's clipboard.", text::count(text.chars().count(), "character")));
        Ok(Effect::Copy(text))
    }
}
