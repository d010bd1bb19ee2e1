//! The panes of the selected row together: which has the focus, their keys and their drawing.

use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use tokio::sync::oneshot;

use super::checklist;
use super::content::{Content, Manner};
use super::layout::{self, Mode, Need};
use super::rows::{self, Contents};
use crate::base::json;
use crate::findings::{Excerpt, Finding, Side};
use crate::handoff::Check;
use crate::session::{Handoff, Slot};
use crate::tui::chrome;
use crate::tui::keys::Command;
use crate::tui::theme::{Theme, Tone};
use crate::tui::workbench::row::{Pane, Row};
use crate::tui::workbench::selection::Selection;

/// The panes of a handoff with more text than this are built on another thread, so that no key waits for them.
const LARGE: usize = 256 << 10;

#[derive(Default)]
pub struct Panes {
    pub focus: Pane,
    pub zoomed: bool,
    /// Whether the queue's list takes the place of the Run pane, and needs more room than that.
    pub is_beside_a_list: bool,
    pub manner: Manner,
    /// They are rebuilt when next needed, so a burst of events costs one rebuild.
    pub outdated: bool,
    /// In the order of their numbers, from 1.
    contents: Contents,
    areas: [Rect; 5],
    /// What the contents were built for, and whether the checklist is that of an edit.
    built: (Option<Row>, Manner, bool),
    /// The field to select once the payload has been built again.
    wanted: Option<SelectedField>,
    /// The pane and the key of the item to select once they have been built again.
    wanted_item: Option<(Pane, String)>,
    /// The one build that is under way, and whether it is still what they should show.
    building: Option<(oneshot::Receiver<Contents>, bool)>,
}

/// The selected field of the Payload pane.
pub struct SelectedField {
    pub pointer: String,
    /// The place in its string that the reader is at.
    pub offset: Option<usize>,
}

fn is_large(handoff: &Handoff) -> bool {
    let sent = handoff.answer.iter().flat_map(|call| &call.messages).filter_map(|message| message.raw.as_deref());
    handoff.texts().chain(sent).map(str::len).sum::<usize>() > LARGE
}

impl Panes {
    pub fn content(&mut self, pane: Pane) -> Option<&mut Content> {
        self.contents.get_mut((pane as usize).checked_sub(1)?)
    }

    /// Brings them in step with the selected row. Gives whether anything had to be done.
    pub fn update(&mut self, here: &Selection<'_>, is_editing: bool) -> bool {
        let has_moved = self.built.0 != here.row;
        if !std::mem::take(&mut self.outdated)
            && !has_moved
            && (&self.built.1, self.built.2) == (&self.manner, is_editing)
        {
            return false;
        }
        let replaced = here.selected_handoff().and_then(|id| here.run.handoffs.get(&id)?.slot.replaces);
        if has_moved && replaced.map(Row::Handoff) != self.built.0 {
            self.manner.folds.clear();
            self.wanted = None;
        }
        if here.row == Some(Row::Output) && self.focus != Pane::Run {
            self.focus = Pane::Payload;
        }
        self.built = (here.row.clone(), self.manner.clone(), is_editing);
        self.building.iter_mut().for_each(|(_, is_wanted)| *is_wanted = false);
        let handoff = match here.row {
            Some(Row::Handoff(id)) => here.run.find(id).map(|(handoff, _)| handoff),
            Some(Row::Output) => here.run.last_handoff(),
            _ => None,
        };
        if !handoff.is_some_and(is_large) {
            self.show(rows::of_row(here, &self.manner), !has_moved);
            return true;
        }
        self.build_on_another_thread(here);
        if has_moved {
            self.show([(); 4].map(|()| Content::remark("Laying out a large handoff…", Tone::Muted)), false);
        }
        true
    }

    fn show(&mut self, contents: Contents, is_same_row: bool) {
        let old = Vec::from_iter(self.contents.iter_mut().zip(contents).map(|(old, new)| old.show(new, is_same_row)));
        let payload = &mut self.contents[2];
        self.wanted.take_if(|wanted| payload.go_to(&wanted.pointer, wanted.offset));
        if let Some((pane, key)) = self.wanted_item.take_if(|_| self.building.is_none()) {
            let query = self.manner.query.clone();
            self.content(pane).into_iter().for_each(|content| content.go_to_item(&key, &query));
        }
        // Even freeing a large payload takes longer than a frame.
        if old.iter().any(|content| content.viewer.document.text().len() > LARGE) {
            let _ = json::thread().spawn(move || drop(old));
        }
    }

    /// Keeps the place across an edit.
    pub fn return_to(&mut self, field: SelectedField) {
        (self.wanted, self.outdated) = (Some(field), true);
    }

    /// By its index among all.
    pub fn go_to_finding(&mut self, index: usize) {
        self.manner.query.clear();
        (self.focus, self.outdated) = (Pane::Checklist, true);
        self.wanted_item = Some((Pane::Checklist, checklist::finding_key(index, None)));
    }

    /// The selected finding and the selected piece of its evidence, both by their index.
    pub fn selected_finding(&self) -> Option<(usize, Option<usize>)> {
        checklist::finding_of(&self.contents[3].item()?.key)
    }

    /// Opens its message, and marks its words as a search would.
    pub fn go_to_excerpt(&mut self, excerpt: &Excerpt) {
        let line = excerpt.text.lines().rfind(|line| excerpt.side == Side::Request && !line.trim().is_empty());
        let line = line.or(excerpt.text.lines().next()).unwrap_or_default().trim();
        self.manner.query = line[..line.floor_char_boundary(80)].to_ascii_lowercase();
        let key = excerpt.message.map_or("tools".into(), |index| format!("message {index}"));
        if excerpt.side == Side::Request {
            self.manner.folds.extend([(key.clone(), true), ("earlier".into(), excerpt.message.is_some())]);
        }
        self.focus = if excerpt.side == Side::Request { Pane::Prompt } else { Pane::Raw };
        (self.wanted_item, self.outdated) = (Some((self.focus, key)), true);
    }

    /// Between the document and the JSON, at the same field.
    pub fn switch_view(&mut self) {
        self.manner.is_exact = !self.manner.is_exact;
        self.wanted = self.selected_field().or(self.wanted.take());
    }

    /// The checks of an edit, in place of the handoff's own.
    pub fn show_checks(&mut self, checks: &[Check], receivers: &str, findings: &[Finding]) {
        let findings = Vec::from_iter(findings.iter().cloned().enumerate());
        self.contents[3].show(checklist::content(checks, receivers, &[], &findings), false);
    }

    fn build_on_another_thread(&mut self, here: &Selection<'_>) {
        if self.building.is_none() {
            let (run, (row, manner, _), (done, built)) = (here.run.clone(), self.built.clone(), oneshot::channel());
            let findings = here.findings_here();
            let build = move || match row {
                Some(Row::Handoff(id)) => run.find(id).map(|found| rows::of_handoff(&run, found, &findings, &manner)),
                _ => Some(rows::of_output(&run, &manner)),
            };
            let _ = json::thread().spawn(move || build().map(|contents| drop(done.send(contents))));
            self.building = Some((built, true));
        }
    }

    /// Waits for the build that is under way, and shows it. `None` where there is none.
    pub async fn take_built(&mut self) -> Option<()> {
        let built = (&mut self.building.as_mut()?.0).await.ok();
        let is_wanted = self.building.take()?.1;
        self.outdated |= !is_wanted;
        built.filter(|_| is_wanted).into_iter().for_each(|contents| self.show(contents, true));
        Some(())
    }

    pub fn is_building(&self) -> bool {
        self.building.is_some()
    }

    /// Adds to the reply that is in flight, if that is in view.
    pub fn extend_reply(&mut self, slot: &Slot, more: &str, tone: Tone) {
        if matches!(&self.built.0, Some(Row::Due(shown)) if shown == slot) {
            self.contents[1].viewer.document.append(more, tone);
        }
    }

    /// The first field at fault in the selected check.
    pub fn refused_field(&self) -> Option<&str> {
        self.contents[3].item().map(|item| item.key.as_str()).filter(|key| key.is_empty() || key.starts_with('/'))
    }

    /// Its index in the prompt.
    pub fn selected_message(&self) -> Option<usize> {
        self.contents[0].item()?.key.strip_prefix("message ")?.parse().ok()
    }

    pub fn selected_field(&self) -> Option<SelectedField> {
        let content = &self.contents[2];
        content.item().map(|item| SelectedField { pointer: item.key.clone(), offset: content.place_in_text() })
    }

    /// The keys that their state adds to the footer.
    pub fn hints(&self) -> Vec<(&'static str, String)> {
        let (item, is_exact) =
            (self.contents.get((self.focus as usize).wrapping_sub(1)).and_then(Content::item), self.manner.is_exact);
        let enter = match (self.focus, item.map(|item| item.is_open)) {
            (_, Some(Some(is_open))) => Some(if is_open { "fold" } else { "open" }),
            (Pane::Checklist, _) if self.selected_finding().is_some() => Some("evidence"),
            (Pane::Checklist, _) => self.refused_field().map(|_| "go to field"),
            (Pane::Payload, Some(None)) if self.built.0 != Some(Row::Output) => Some("edit field"),
            _ => None,
        };
        let hints = [
            enter.map(|does| ("Enter", does)),
            (!self.manner.query.is_empty()).then_some(("n", "next match")),
            (is_exact || self.focus == Pane::Payload).then_some(("V", if is_exact { "as a document" } else { "JSON" })),
            (self.focus == Pane::Payload && item.is_some() && self.built.0 != Some(Row::Output))
                .then_some(("+ -", "add, remove")),
            self.zoomed.then_some(("z", "zoom")),
        ];
        hints.into_iter().flatten().map(|(key, does)| (key, does.to_owned())).collect()
    }

    /// Opens or folds the selected item of the focused pane. Gives `false` where that does not fold.
    pub fn toggle_fold(&mut self) -> bool {
        let item = self.content(self.focus).and_then(|content| content.item());
        let toggled = item.and_then(|item| Some((item.key.clone(), !item.is_open?)));
        toggled.map(|(key, is_open)| self.manner.folds.insert(key, is_open)).is_some()
    }

    /// Gives `false` for a key that is not their own. `digit` is the key's, if it is one.
    pub fn command(&mut self, command: Command, digit: Option<usize>) -> bool {
        use Command::*;
        match (command, self.focus) {
            (NextPane | PreviousPane | FocusPane, focus) if self.built.0 == Some(Row::Output) => {
                self.focus =
                    if digit.map_or(focus == Pane::Run, |digit| digit > 0) { Pane::Payload } else { Pane::Run };
            }
            (NextPane | PreviousPane, focus) => self.focus = focus.neighbour(command == NextPane),
            (FocusPane, focus) => self.focus = digit.and_then(|n| Pane::ALL.get(n).copied()).unwrap_or(focus),
            (Back, _) if !self.manner.query.is_empty() => self.end_search(),
            (Back, _) => self.zoomed = false,
            (Enter, Pane::Run) => self.focus = Pane::Payload,
            (Zoom | Enter, _) => self.zoomed = !self.zoomed,
            (_, focus) => {
                let content = self.content(focus).filter(|_| command.is_a_move());
                return content.map(|content| content.move_by_key(command, focus != Pane::Payload)).is_some();
            }
        }
        true
    }

    /// What the search has opened stays open.
    fn end_search(&mut self) {
        let items = self.contents.iter().flat_map(|content| &content.items).filter(|item| item.is_open == Some(true));
        self.manner.folds.extend(items.map(|item| (item.key.clone(), true)));
        self.manner.query.clear();
    }

    /// Of the focused pane. In the Run pane, that is the whole payload.
    pub fn text_to_copy(&self) -> String {
        let content = self.contents.get((self.focus as usize).wrapping_sub(1)).unwrap_or(&self.contents[2]);
        content.text_to_copy(self.focus == Pane::Payload)
    }

    pub fn pane_at(&self, at: Position) -> Option<Pane> {
        Pane::ALL.into_iter().zip(self.areas).find(|(_, area)| area.contains(at)).map(|(pane, _)| pane)
    }

    pub fn scroll(&mut self, pane: Pane, rows: isize) {
        let is_focused = pane == self.focus;
        if let Some(content) = self.content(pane) {
            content.viewer(is_focused).scroll(rows);
            content.keep_selection_in_view();
        }
    }

    /// Gives the field at fault, for a click on a check that has one.
    pub fn click(&mut self, pane: Pane, at: Position) -> Option<String> {
        self.focus = pane;
        let content = self.content(pane)?;
        let offset = content.viewer.offset_at(at)?;
        content.select_at(offset);
        let is_on_it = content.item()?.place.start <= offset;
        self.refused_field().filter(|_| pane == Pane::Checklist && is_on_it).map(String::from)
    }

    /// The panes that are in view, each with its area.
    pub fn lay_out(&mut self, body: Rect, is_editing: bool) -> Vec<(Pane, Rect)> {
        let (mode, focus) = match self.built.0 {
            _ if is_editing => (Mode::Editing, Pane::Payload),
            _ if self.zoomed => (Mode::Zoomed, self.focus),
            Some(Row::Output) => (Mode::PayloadAlone, self.focus),
            _ => (Mode::Browsing, self.focus),
        };
        let has_no_payload = self.contents[2].items.is_empty() && self.contents[1].short.is_none();
        let side = if self.is_beside_a_list { (body.width / 3).clamp(30, 48) } else { (body.width / 4).clamp(25, 42) };
        self.areas = layout::areas(body, side, mode, focus, |pane, width| {
            let content = &mut self.contents[pane as usize - 1];
            let has_objections = content.note.as_ref().is_some_and(|(_, tone)| *tone != Tone::Pass);
            let document = &content.viewer(pane == focus).document;
            let rows = match document.text() {
                _ if is_editing && pane == Pane::Payload => usize::from(body.height),
                "" if pane != focus => 1,
                _ => 2 + document.height(chrome::inner_width(width), usize::from(body.height)).max(1),
            };
            let weight = match pane {
                _ if pane == focus => 12,
                Pane::Payload => 6,
                Pane::Raw if has_no_payload => 6,
                Pane::Prompt => 4,
                Pane::Checklist if has_objections => 3,
                _ => 2,
            };
            Need { rows: u16::try_from(rows).unwrap_or(u16::MAX), weight }
        });
        Pane::ALL.into_iter().zip(self.areas).filter(|(_, area)| !area.is_empty()).collect()
    }

    /// `remark` takes the place of the pane's own note.
    pub fn draw(&mut self, frame: &mut Frame<'_>, pane: Pane, is_active: bool, remark: Option<&str>, theme: &Theme) {
        let (area, title, is_focused) =
            (self.areas[pane as usize], pane.title(self.built.0.as_ref()), pane == self.focus && !self.built.2);
        let Some(content) = self.contents.get_mut((pane as usize).wrapping_sub(1)) else { return };
        let note = remark.map(|remark| (remark.to_owned(), Tone::Warn)).or_else(|| content.note.clone());
        let (note, tone) = note.unwrap_or((String::new(), Tone::Muted));
        let inner = chrome::pane(frame, area, title, (&note, tone), is_active, theme);
        let selected = content.item().filter(|_| is_focused).map(|item| (item.head.clone(), item.place.clone()));
        let has_fields = pane == Pane::Payload && !content.items.is_empty();
        let viewer = content.viewer(is_focused);
        if has_fields {
            viewer.document.bars = Vec::from_iter(Some(selected.clone().map_or(0..0, |(_, place)| place)));
        }
        viewer.selection = selected.map(|(head, _)| head);
        viewer.draw(frame, inner, &self.manner.query, theme);
        viewer.draw_scrollbar(frame, area, theme);
        let beside_the_title = if area.height == 1 {
            area.width.saturating_sub(chrome::room_for_a_note(area, &format!("{title}{note}")))
        } else {
            0
        };
        let edge = Rect { x: area.x + beside_the_title, width: area.width - beside_the_title, ..area };
        chrome::footnote(frame, edge, &content.footnote, theme);
    }
}
