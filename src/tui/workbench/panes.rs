//! The panes of the selected row: what they hold, which has the focus, their keys and their layout.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use tokio::sync::oneshot;
use unicode_width::UnicodeWidthStr;

use super::content::Content;
use super::pane_contents::{self, CheckPlaces, Contents};
use super::row::{Pane, Row};
use super::selection::Selection;
use crate::base::json;
use crate::handoff::Check;
use crate::session::{HandoffId, Run, Slot};
use crate::tui::chrome;
use crate::tui::keys::Command;
use crate::tui::theme::{Theme, Tone};

/// The panes of a handoff with more text than this are built on another thread, so that no key waits for them.
const LARGE: usize = 256 << 10;

/// Below this, only the focused pane is shown.
const SMALLEST_GRID: (u16, u16) = (60, 12);

#[derive(Default)]
pub struct Panes {
    pub focus: Pane,
    pub zoomed: bool,
    /// The text that is searched for, which is marked in every pane.
    pub query: String,
    /// Whether there is room for a whole prompt.
    pub tall: bool,
    /// They are rebuilt when next needed, so a burst of events costs one rebuild.
    pub outdated: bool,
    /// In the order of their numbers, from 1.
    contents: [Content; 4],
    checks: CheckPlaces,
    check_index: usize,
    areas: [Rect; 5],
    showing: Option<Row>,
    /// Whether the prompt's contract is folded, and whether the checklist is that of an edit.
    manner: (bool, bool),
    /// The one build that is under way, and whether it is still what they should show.
    building: Option<(oneshot::Receiver<Contents>, bool)>,
}

impl Panes {
    pub fn content(&self, pane: Pane) -> Option<&Content> {
        self.contents.get((pane as usize).checked_sub(1)?)
    }

    pub fn content_mut(&mut self, pane: Pane) -> Option<&mut Content> {
        self.contents.get_mut((pane as usize).checked_sub(1)?)
    }

    /// Brings them in step with the selected row. Gives whether anything had to be done.
    pub fn update(&mut self, here: &Selection<'_>, is_editing: bool) -> bool {
        let folded = self.focus != Pane::Prompt && self.query.is_empty() && !self.tall;
        let has_moved = self.showing != here.row;
        if !std::mem::take(&mut self.outdated) && !has_moved && self.manner == (folded, is_editing) {
            return false;
        }
        (self.showing, self.manner) = (here.row.clone(), (folded, is_editing));
        self.check_index = if has_moved { 0 } else { self.check_index };
        self.building.iter_mut().for_each(|(_, is_wanted)| *is_wanted = false);
        let is_large = |id: &HandoffId| {
            here.run.handoffs.get(id).is_some_and(|it| it.texts().map(str::len).sum::<usize>() > LARGE)
        };
        match here.selected_handoff().filter(is_large) {
            None => self.show(pane_contents::of_row(here, folded)),
            Some(id) => {
                self.build_on_another_thread(&here.run, id, folded);
                if has_moved {
                    self.show((
                        [(); 4].map(|()| Content::remark("Laying out a large handoff…", Tone::Muted)),
                        Vec::new(),
                    ));
                }
            }
        }
        true
    }

    fn show(&mut self, (contents, checks): Contents) {
        self.contents.iter_mut().zip(contents).for_each(|(old, new)| old.show(new));
        self.set_checks(checks);
    }

    /// The checks of an edit, in place of the handoff's own.
    pub fn show_checks(&mut self, checks: &[Check]) {
        let (checklist, places) = pane_contents::checklist(checks, &[]);
        self.contents[3].show(checklist);
        self.set_checks(places);
    }

    fn set_checks(&mut self, checks: CheckPlaces) {
        (self.check_index, self.checks) = (self.check_index.min(checks.len().saturating_sub(1)), checks);
    }

    fn build_on_another_thread(&mut self, run: &Run, id: HandoffId, folded: bool) {
        if self.building.is_none() {
            let (run, (done, built)) = (run.clone(), oneshot::channel());
            let build =
                move || run.find(id).map(|found| drop(done.send(pane_contents::of_handoff(&run, found, folded))));
            let _ = json::thread().spawn(build);
            self.building = Some((built, true));
        }
    }

    /// Waits for the build that is under way, and shows it. `None` where there is none.
    pub async fn take_built(&mut self) -> Option<()> {
        let built = (&mut self.building.as_mut()?.0).await.ok();
        let is_wanted = self.building.take()?.1;
        self.outdated |= !is_wanted;
        built.filter(|_| is_wanted).into_iter().for_each(|contents| self.show(contents));
        Some(())
    }

    /// Adds to the reply that is in flight, if that is in view.
    pub fn extend_reply(&mut self, slot: &Slot, more: &str, tone: Tone) {
        if matches!(&self.showing, Some(Row::Due(shown)) if shown == slot) {
            self.contents[1].viewer.document.append(more, tone);
        }
    }

    /// The first field at fault in the selected check.
    pub fn selected_field(&self) -> Option<&str> {
        self.checks.get(self.check_index)?.1.as_deref()
    }

    /// The keys that their state adds to the footer.
    pub fn offers(&self) -> Vec<Command> {
        let on_field = self.focus == Pane::Checklist && self.selected_field().is_some();
        let offers =
            [(on_field, Command::Enter), (!self.query.is_empty(), Command::NextMatch), (self.zoomed, Command::Zoom)];
        offers.into_iter().filter_map(|(applies, command)| applies.then_some(command)).collect()
    }

    /// Gives `false` for a key that is not their own. `digit` is the key's, if it is one.
    pub fn command(&mut self, command: Command, digit: Option<usize>) -> bool {
        use Command::*;
        match (command, self.focus) {
            (NextPane | PreviousPane, focus) => self.focus = focus.neighbour(command == NextPane),
            (FocusPane, focus) => self.focus = digit.and_then(|n| Pane::ALL.get(n).copied()).unwrap_or(focus),
            (Back, _) if !self.query.is_empty() => self.query.clear(),
            (Back, _) => self.zoomed = false,
            (Enter, Pane::Run) => self.focus = Pane::Payload,
            (Zoom | Enter, _) => self.zoomed = !self.zoomed,
            _ => return command.is_a_move() && self.move_by_key(command),
        }
        true
    }

    fn move_by_key(&mut self, command: Command) -> bool {
        if self.focus == Pane::Checklist {
            let (viewer, last) = (&mut self.contents[3].viewer, self.checks.len().saturating_sub(1));
            let next = command.rows(viewer.page()).map(|rows| self.check_index.checked_add_signed(rows));
            match next.map(|index| index.and_then(|index| Some((index, self.checks.get(index)?.0.start)))) {
                Some(Some((index, start))) => {
                    self.check_index = index;
                    viewer.reveal(start);
                    return true;
                }
                Some(None) => {}
                None => self.check_index = if command == Command::Bottom { last } else { 0 },
            }
        }
        self.content_mut(self.focus).map(|content| content.viewer.move_by_key(command)).is_some()
    }

    /// Of the focused pane. In the Run pane, that is the payload.
    pub fn text_to_copy(&self) -> &str {
        let content = self.content(self.focus).unwrap_or(&self.contents[2]);
        let whole = content.viewer.document.text();
        content.copy.clone().and_then(|part| whole.get(part)).unwrap_or(whole)
    }

    pub fn pane_at(&self, at: Position) -> Option<Pane> {
        Pane::ALL.into_iter().zip(self.areas).find(|(_, area)| area.contains(at)).map(|(pane, _)| pane)
    }

    /// Gives the field at fault, for a click on a check that has one.
    pub fn click(&mut self, pane: Pane, at: Position) -> Option<String> {
        self.focus = pane;
        let offset = self.contents[3].viewer.offset_at(at.y).filter(|_| pane == Pane::Checklist)?;
        self.check_index = self.checks.iter().position(|(place, _)| place.contains(&offset))?;
        self.selected_field().map(String::from)
    }

    /// The panes that are in view, each with its area.
    pub fn lay_out(&mut self, body: Rect, is_editing: bool) -> Vec<(Pane, Rect)> {
        let (hidden, halves) = (Rect::default(), [Constraint::Fill(1); 2]);
        let tree_width = if is_editing && body.width < 120 { 0 } else { (body.width / 5).clamp(25, 38) };
        let [run, rest] = Layout::horizontal([Constraint::Length(tree_width), Constraint::Fill(1)]).areas(body);
        self.areas = if body.width < SMALLEST_GRID.0 || body.height < SMALLEST_GRID.1 || self.zoomed && !is_editing {
            Pane::ALL
                .map(|pane| if pane == if is_editing { Pane::Payload } else { self.focus } { body } else { hidden })
        } else if is_editing {
            let [payload, side] = Layout::horizontal([Constraint::Fill(3), Constraint::Fill(2)]).areas(rest);
            let [raw, checklist] = Layout::vertical([Constraint::Fill(2), Constraint::Fill(3)]).areas(side);
            [run, hidden, raw, payload, checklist]
        } else {
            let [[prompt, raw], [payload, checklist]] =
                Layout::vertical(halves).areas::<2>(rest).map(|row| Layout::horizontal(halves).areas(row));
            [run, prompt, raw, payload, checklist]
        };
        Pane::ALL.into_iter().zip(self.areas).filter(|(_, area)| !area.is_empty()).collect()
    }

    /// `remark` takes the place of the pane's own note.
    pub fn draw(&mut self, frame: &mut Frame<'_>, pane: Pane, focused: bool, remark: Option<&str>, theme: &Theme) {
        let (area, title) = (self.areas[pane as usize], pane.title(matches!(self.showing, Some(Row::Tool(_)))));
        let Some(content) = self.contents.get_mut((pane as usize).wrapping_sub(1)) else { return };
        let note = remark.map(|remark| (remark.to_owned(), Tone::Warn)).or_else(|| content.note.clone());
        let (note, tone) = note.unwrap_or((String::new(), Tone::Muted));
        // The sender's name moves to the bottom edge, where it would be cut short at the top.
        let is_below = pane == Pane::Prompt && note.width() > chrome::room_for_a_note(area, title);
        let inner = chrome::pane(frame, area, title, (if is_below { "" } else { &note }, tone), focused, theme);
        let selected = self.checks.get(self.check_index).filter(|_| focused && pane == Pane::Checklist);
        content.viewer.selection = selected.map(|(place, _)| place.clone());
        content.viewer.draw(frame, inner, &self.query, theme);
        content.viewer.draw_scrollbar(frame, area, theme);
        chrome::footnote(frame, area, if is_below { std::slice::from_ref(&note) } else { &content.footnote }, theme);
    }
}
