//! Diffs, traces, memory and previews, laid over the panes.

use std::path::Path;

use serde_json::Value;

use super::overlay::{Overlay, Subject};
use super::tree::Row;
use super::{Pane, Workbench};
use crate::base::{Error, Result, json, text};
use crate::inspect::{self, Diff, Line, Trace};
use crate::session::Snapshot;
use crate::session::{Branch, Handoff, Slot};
use crate::tui::picker::{Offer, Picker};

/// Past this, a field is quicker typed than found in a list.
const MOST_FIELDS: usize = 500;

pub enum Versus<'a> {
    Handoffs(&'a Handoff, &'a Handoff),
    Branches(&'a Branch, &'a Branch),
}

fn overlay_of(trace: &Trace<'_>) -> Overlay {
    Overlay {
        subject: trace.turning_point().map_or(Subject::Other, Subject::Trace),
        ..Overlay::sheet("Trace", trace.sheet())
    }
}

impl Workbench {
    /// What there is to diff here, the likeliest first. The older side is always the first.
    pub(super) fn comparisons(&self) -> Result<Vec<Versus<'_>>> {
        let (run, current) = (&self.run, self.run.branch());
        let mut found = Vec::new();
        if let Some((handoff, _)) = self.selected_handoff().and_then(|id| run.find(id)) {
            let (mut earlier, later) = (run.attempts_up_to(handoff).skip(1), run.latest_in(current, &handoff.seat));
            found.extend(
                [earlier.next(), earlier.last()].into_iter().flatten().map(|old| Versus::Handoffs(old, handoff)),
            );
            found.extend(later.filter(|later| later.id != handoff.id).map(|later| Versus::Handoffs(handoff, later)));
        }
        let mut others: Vec<&Branch> = run.branches().iter().filter(|other| other.id != current.id).collect();
        let (selected, parent) = (self.tree.selected(), current.forked.map(|(parent, _)| parent));
        others.sort_by_key(|other| (selected != Some(Row::Branch(other.id)), parent != Some(other.id)));
        found.extend(others.into_iter().map(|other| match other.id < current.id {
            true => Versus::Branches(other, current),
            false => Versus::Branches(current, other),
        }));
        if found.is_empty() {
            return Err(
                Error::new("there is no edit, retry or other branch to diff here").hint("D diffs against a file.")
            );
        }
        Ok(found)
    }

    pub(super) fn show_diff(&mut self, index: isize) -> Result<()> {
        let comparisons = self.comparisons()?;
        let (count, index) = (comparisons.len(), index.rem_euclid(comparisons.len().cast_signed()));
        let line = |branch| Line::of(None, &self.run, branch);
        let diff = match comparisons[index.unsigned_abs()] {
            Versus::Handoffs(old, new) => Diff::of_handoffs([(None, old), (None, new)]),
            Versus::Branches(old, new) => Diff::of_lines(line(old), line(new)),
        };
        let (title, subject) = match count {
            1 => ("Diff".into(), Subject::Other),
            _ => (format!("Diff {} of {count}", index + 1), Subject::Diff(index)),
        };
        self.overlay = Some(Overlay { subject, ..Overlay::sheet(title, diff.sheet()) });
        Ok(())
    }

    pub(super) fn diff_against(&mut self, path: &Path) -> Result<()> {
        let other = Snapshot::read(path)?.whole()?;
        let diff =
            Diff::of_lines(Line::of(Some(path), &other, other.branch()), Line::of(None, &self.run, self.run.branch()));
        self.overlay = Some(Overlay::sheet("Diff", diff.sheet()));
        Ok(())
    }

    /// Offers the fields of the selected payload and the inputs, starting on the one that has the focus.
    pub(super) fn what_to_trace(&self) -> Result<Picker> {
        let payload = self.target()?.0.value().unwrap_or_default();
        let input = Value::Object(self.run.start.input.clone());
        let fields = [("", &payload), ("/input", &input)].into_iter().flat_map(|(root, value)| {
            let leaves = json::leaves(value)
                .into_iter()
                .filter(|(_, leaf)| leaf.is_string() || leaf.is_number() || leaf.is_boolean());
            leaves.map(move |(pointer, leaf)| (format!("{root}{pointer}"), json::plain(leaf)))
        });
        let fields: Vec<(String, String)> =
            fields.filter(|(_, text)| !text.trim().is_empty()).take(MOST_FIELDS).collect();
        let pointers = || fields.iter().map(|(pointer, _)| pointer);
        let selected = match self.focus {
            Pane::Checklist => self
                .panes
                .selected_field()
                .and_then(|field| pointers().position(|it| it == field || it.starts_with(&format!("{field}/")))),
            Pane::Payload => {
                let viewer = &self.panes.payload.viewer;
                let positions = json::Positions::of(viewer.document.text());
                pointers().position(|it| {
                    positions.as_ref().and_then(|all| all.find(it)).is_some_and(|at| at.end > viewer.scrolled_to())
                })
            }
            _ => None,
        };
        let offer = |(pointer, text): &(String, String)| Offer {
            label: format!("{}: {}", json::dotted(pointer), text::excerpt(text, 200)),
            answer: json::dotted(pointer),
        };
        let picker = Picker::new("Trace", "trace", "", "Type a word, a number or a phrase, or choose a field");
        Ok(picker.offering(fields.iter().map(offer).collect(), selected.or((!fields.is_empty()).then_some(0))))
    }

    pub(super) fn show_memory(&mut self) {
        let at = self.target().ok().map(|(handoff, _)| handoff);
        let sheet = inspect::memory_sheet(&self.run, at, &self.run.first_values());
        self.overlay = Some(Overlay { subject: Subject::Memory, ..Overlay::sheet("Memory", sheet) });
    }

    pub(super) fn show_preview(&mut self, slots: &[Slot], index: isize) {
        let index = index.rem_euclid(slots.len().cast_signed().max(1));
        let Some(slot) = slots.get(index.unsigned_abs()) else { return };
        let slot = self
            .engine()
            .ok()
            .filter(|engine| engine.waits_at_a_join(slot))
            .map_or_else(|| slot.clone(), |engine| engine.joined(slot));
        let (subject, place) = match slots.len() {
            1 => (Subject::Other, String::new()),
            count => (Subject::Preview(index), format!(", {} of {count}", index + 1)),
        };
        let title = format!("Preview of the prompt for {}{place}", slot.agent);
        self.overlay = Some(Overlay { title, viewer: self.prompt_to_come(&slot, false).viewer, subject });
    }

    /// `[` and `]` over a sheet that is one of several. Gives `false` over any other.
    pub(super) fn leaf(&mut self, by: isize) -> Result<bool> {
        match self.subject() {
            Some(Subject::Call(_)) => self.show_call(by)?,
            Some(Subject::Diff(index)) => self.show_diff(index + by)?,
            Some(Subject::Preview(index)) => self.show_preview(&self.target()?.0.next_attempts(), index + by),
            Some(Subject::Memory) => {
                self.tree.move_by(by);
                self.show_memory();
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub(super) fn trace_field(&mut self, field: &str) -> Result<()> {
        let trace = match field
            .strip_prefix("input.")
            .filter(|_| self.target().is_ok_and(|(it, _)| it.value().is_none_or(|it| it.get("input").is_none())))
        {
            Some(input) => Trace::of_field(&self.run, input, None),
            None => Trace::of_field(&self.run, field, self.target()?.0.value().as_ref()),
        };
        self.overlay = Some(overlay_of(&trace?));
        Ok(())
    }

    pub(super) fn show_trace(&mut self, text: &str) -> Result<()> {
        self.overlay = Some(overlay_of(&Trace::of(&self.run, text)?));
        Ok(())
    }
}
