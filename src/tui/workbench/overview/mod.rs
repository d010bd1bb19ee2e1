//! The whole run on one screen: its lines, which of them is selected, and its keys.

mod draw;
mod marks;

use std::collections::{HashMap, HashSet};

use ratatui::layout::Rect;

pub use marks::Marks;

use super::found::row_of;
use super::intent::Intent;
use super::row::Row;
use super::state::RunState;
use super::tree::Tree;
use crate::base::{Error, Result};
use crate::inspect::overview::{self, Options};
use crate::session::{HandoffId, Item};
use crate::tui::keys::{Command, hint};

/// Each stands for one row of the layout, or stands below it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Line {
    /// Above the first row of a conversation.
    Heading,
    Row,
    /// By its index among all findings.
    Finding(usize),
    /// By its index among those of the row's mark.
    Remark(usize),
}

#[derive(Default)]
pub struct Overview {
    pub is_open: bool,
    /// The rows are laid out again when next needed.
    pub outdated: bool,
    pub marks: Marks,
    rows: Vec<overview::Row>,
    /// Each with the index of its row.
    lines: Vec<(usize, Line)>,
    /// The line of each handoff.
    places: HashMap<HandoffId, usize>,
    columns: draw::Columns,
    unfolded: HashSet<HandoffId>,
    folds_nothing: bool,
    index: usize,
    top: usize,
    /// The row of the Run pane that the selected line stands for. When that pane has another, the selection follows.
    selected: Option<Row>,
    area: Rect,
    /// The screen row below each line that was drawn.
    bottoms: Vec<u16>,
}

impl Overview {
    pub fn open(&mut self) {
        (self.is_open, self.outdated) = (true, true);
    }

    /// Brings it in step with the run, and with the selection of the Run pane.
    pub fn update(&mut self, state: &RunState, tree: &Tree) {
        let kept = self.lines.get(self.index).map(|(_, line)| *line).filter(|_| tree.selected() == self.selected);
        if std::mem::take(&mut self.outdated) {
            self.lay_out(state, tree);
        } else if tree.selected() == self.selected {
            return;
        }
        self.selected = tree.selected();
        let place = match &self.selected {
            Some(Row::Handoff(id)) => self.places.get(id).copied(),
            Some(Row::Due(slot)) => self.lines.iter().position(|(row, _)| self.rows[*row].slot.as_ref() == Some(slot)),
            _ => None,
        };
        let place = place.or_else(|| self.lines.iter().rposition(|(_, line)| *line == Line::Row)).unwrap_or(0);
        let mut below =
            self.lines.iter().skip(place).take_while(|(row, _)| Some(row) == self.lines.get(place).map(|it| &it.0));
        self.index = place + below.position(|(_, line)| Some(*line) == kept).unwrap_or(0);
    }

    fn lay_out(&mut self, state: &RunState, tree: &Tree) {
        let run = &state.run;
        let mut findings = HashMap::<Item, Vec<usize>>::new();
        state.findings.all().iter().enumerate().for_each(|(index, it)| findings.entry(it.at).or_default().push(index));
        let has_remarks = |id| self.marks.rows.get(&id).is_some_and(|mark| !mark.remarks.is_empty());
        let stays_unfolded = |id| {
            self.folds_nothing
                || self.unfolded.contains(&id)
                || findings.contains_key(&Item::Handoff(id))
                || has_remarks(id)
        };
        let options =
            Options { conversation: tree.conversation(run), awaited: &tree.awaited(), stays_unfolded: &stays_unfolded };
        self.rows = overview::rows(run, &options);
        (self.lines, self.places) = Default::default();
        let mut conversation = None;
        for (index, row) in self.rows.iter().enumerate() {
            let first = row.handoffs.first().and_then(|id| run.handoffs.get(id));
            let own = first.and_then(|it| it.conversation.as_deref()).filter(|_| state.has_several_conversations);
            if own.is_some() && std::mem::replace(&mut conversation, own) != own {
                self.lines.push((index, Line::Heading));
            }
            self.places.extend(row.handoffs.iter().map(|id| (*id, self.lines.len())));
            let calls = row.slot.iter().flat_map(|slot| run.calls_for(slot)).map(|id| Item::Tool(*id));
            let items = first.map(|it| Item::Handoff(it.id)).into_iter().chain(calls);
            let found = items.filter_map(|item| findings.get(&item)).flatten().map(|index| Line::Finding(*index));
            let remarks = first.and_then(|it| self.marks.rows.get(&it.id)).map_or(0, |mark| mark.remarks.len());
            let lines = [Line::Row].into_iter().chain(found).chain((0..remarks).map(Line::Remark));
            self.lines.extend(lines.map(|line| (index, line)));
        }
        self.columns = draw::Columns::of(run, &self.rows);
    }

    fn row(&self) -> Option<&overview::Row> {
        self.rows.get(self.lines.get(self.index)?.0)
    }

    /// The index among all findings of the one that is selected.
    pub fn finding(&self) -> Option<usize> {
        if let Some((_, Line::Finding(index))) = self.lines.get(self.index) { Some(*index) } else { None }
    }

    /// Selects the nearest line that can be selected, looking down or up.
    fn select(&mut self, state: &RunState, tree: &mut Tree, index: usize, looks_down: bool) {
        let index = index.min(self.lines.len().saturating_sub(1));
        let can_be = |index: &usize| matches!(self.lines.get(*index), Some((_, Line::Row | Line::Finding(_))));
        let (down, up) = ((index..self.lines.len()).find(can_be), (0..=index).rfind(can_be));
        self.index = if looks_down { down.or(up) } else { up.or(down) }.unwrap_or(0);
        let row = self
            .row()
            .and_then(|row| row.slot.clone().map(Row::Due).or(row.handoffs.first().copied().map(Row::Handoff)));
        row.into_iter().for_each(|row| _ = tree.select_row(&state.run, &row));
        self.selected = tree.selected();
    }

    pub fn move_by(&mut self, state: &RunState, tree: &mut Tree, lines: isize) {
        self.select(state, tree, self.index.saturating_add_signed(lines), lines > 0);
    }

    /// Gives it a row of its own, if it is folded.
    pub fn go_to(&mut self, state: &RunState, tree: &mut Tree, id: HandoffId) {
        let row = self.places.get(&id).map(|line| &self.rows[self.lines[*line].0]);
        self.outdated |= row.is_none_or(|row| row.handoffs.len() > 1);
        self.unfolded.insert(id);
        tree.select(&state.run, id);
        self.selected = None;
        self.update(state, tree);
    }

    pub fn go_to_finding(&mut self, state: &RunState, tree: &mut Tree, index: usize) {
        let row = state.findings.all().get(index).and_then(|finding| row_of(&state.run, finding.at));
        row.into_iter().for_each(|row| _ = tree.select_row(&state.run, &row));
        self.outdated |= tree.conversation(&state.run).is_some();
        self.update(state, tree);
        self.index = self.lines.iter().position(|(_, line)| *line == Line::Finding(index)).unwrap_or(self.index);
    }

    /// Goes to where they lead, or else to the first from the selected row on.
    pub fn mark(&mut self, state: &RunState, tree: &mut Tree, marks: Marks) -> Result<()> {
        (self.marks, self.outdated) = (marks, true);
        self.update(state, tree);
        match self.marks.first {
            Some(id) => self.go_to(state, tree, id),
            None if self
                .row()
                .is_some_and(|row| matches!(&row.handoffs[..], [id] if self.marks.rows.contains_key(id))) => {}
            None => return self.next_mark(state, tree, true),
        }
        Ok(())
    }

    fn next_mark(&mut self, state: &RunState, tree: &mut Tree, forward: bool) -> Result<()> {
        let here =
            (self.index, self.row().and_then(|row| row.handoffs.first().copied().filter(|_| row.handoffs.len() == 1)));
        let mut marked =
            Vec::from_iter(self.marks.rows.keys().filter_map(|id| Some((*self.places.get(id)?, Some(*id)))));
        marked.sort_unstable();
        let next = match forward {
            true => marked.iter().find(|place| **place > here).or(marked.first()),
            false => marked.iter().rfind(|place| **place < here).or(marked.last()),
        };
        let id = next.and_then(|(_, id)| *id).ok_or_else(|| match self.marks.title.as_str() {
            "" => Error::new("there is nothing to look for").hint("/ starts a search, and t a trace."),
            title => Error::new(format!("there is {}", title.replace("in 0 handoffs", "in no handoff"))),
        })?;
        self.go_to(state, tree, id);
        Ok(())
    }

    pub fn click(&mut self, state: &RunState, tree: &mut Tree, y: u16) {
        if let Some(line) = self.bottoms.iter().position(|bottom| (self.area.y..*bottom).contains(&y)) {
            self.select(state, tree, self.top + line, true);
        }
    }

    /// `None` for a key that is not its own.
    pub fn command(&mut self, state: &RunState, tree: &mut Tree, command: Command) -> Option<Result<Vec<Intent>>> {
        use Command::*;
        let page = isize::try_from(self.bottoms.len()).unwrap_or(1).max(2) - 1;
        match command {
            _ if let Some(lines) = command.rows(page) => self.move_by(state, tree, lines),
            Earlier | Later => self.move_by(state, tree, if command == Later { 1 } else { -1 }),
            Top | Bottom => self.select(state, tree, if command == Top { 0 } else { usize::MAX }, command == Top),
            NextMatch | PreviousMatch => {
                return Some(self.next_mark(state, tree, command == NextMatch).map(|()| Vec::new()));
            }
            Enter if let Some(index) = self.finding() => return Some(Ok(vec![Intent::GoToEvidence(index, 0)])),
            Enter if let Some(row) = self.row().filter(|row| row.handoffs.len() > 1) => {
                self.unfolded.extend(row.handoffs.clone());
                self.outdated = true;
            }
            Zoom => {
                self.folds_nothing = !self.folds_nothing && self.rows.iter().any(|row| row.handoffs.len() > 1);
                (self.unfolded, self.outdated) = (HashSet::new(), true);
            }
            Back if !self.marks.title.is_empty() => (self.marks, self.outdated) = (Marks::default(), true),
            Enter | Back | Overview => self.is_open = false,
            // These work in the panes.
            NextPane | PreviousPane | FocusPane | Edit | EditOutside | AddField | RemoveField | Exact => {
                self.is_open = false;
                return None;
            }
            _ => return None,
        }
        Some(Ok(Vec::new()))
    }

    /// What usually cures the selected finding, or the first of the selected row.
    pub fn cure(&self, state: &RunState) -> Option<String> {
        let below = self
            .lines
            .get(self.index + 1)
            .and_then(|(_, line)| if let Line::Finding(it) = line { Some(*it) } else { None });
        Some(format!("Usual cure: {}", state.findings.all().get(self.finding().or(below)?)?.cure))
    }

    /// `way_on` is the key that takes the run further.
    pub fn hints(&self, state: &RunState, way_on: Option<(&'static str, String)>) -> Vec<(&'static str, String)> {
        let is_folded = self.row().is_some_and(|row| row.handoffs.len() > 1);
        let enter = if self.finding().is_some() {
            "evidence"
        } else if is_folded {
            "unfold"
        } else {
            "open"
        };
        let has_marks = !self.marks.title.is_empty();
        let hints = [
            Some(("Enter", enter.into())),
            way_on,
            has_marks.then(|| hint(Command::NextMatch)),
            state.findings.tally().map(|_| hint(Command::NextFinding)),
            Some(hint(Command::Search)),
            Some(hint(Command::Trace)),
            Some(("Esc", if has_marks { "unmark" } else { "panes" }.into())),
            (self.folds_nothing || self.unfolded.len() > 1).then(|| ("z", "fold".into())),
            Some(hint(Command::Help)),
        ];
        hints.into_iter().flatten().collect()
    }
}
