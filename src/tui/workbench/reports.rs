//! Makes the overlay for each subject: the help, diffs, traces, memory, previews and the rest.

use super::background::{Background, Outcome};
use super::calls;
use super::intent::Subject;
use super::overlay::Overlay;
use super::panes::prompt_to_come;
use super::row::Row;
use super::selection::Selection;
use crate::base::{Error, Progress, Result};
use crate::inspect::{self, Diff, DiffSide, Trace};
use crate::ops::{self, Snapshot};
use crate::session::{Branch, BranchId, HandoffId, Run};
use crate::tui::keys;
use crate::tui::theme::Tone;
use crate::tui::view::Document;

const KEYS_WIDTH: usize = 17;

pub enum Report {
    Ready(Box<Overlay>),
    /// It goes through the whole run.
    UnderWay(Background),
}

fn in_background(
    doing: &'static str,
    run: &Run,
    work: impl FnOnce(&Run, &Progress) -> Result<Overlay> + Send + 'static,
) -> Result<Report> {
    let overlay = |run: &Run, progress: &Progress| work(run, progress).map(|overlay| Outcome::Overlay(overlay.into()));
    Background::start(doing, run, overlay).map(Report::UnderWay)
}

pub fn overlay(here: &Selection<'_>, subject: Subject, is_exact: bool) -> Result<Report> {
    let run = &here.run;
    let mut overlay = match subject.clone() {
        Subject::Help => help(&keys::of_the_workbench()),
        Subject::Costs => Overlay::new("Costs", inspect::cost_report(run)),
        Subject::Request => calls::request_in_flight(here).map_or_else(|| calls::overlay(here, None), Ok)?,
        Subject::Call(id) => calls::overlay(here, Some(id))?,
        Subject::Diff(index) => return diff(here, index),
        Subject::DiffAgainst(path) => {
            return in_background("Comparing", run, move |run, progress| {
                let other = match ops::import_of(&path, progress)? {
                    Some(import) => Snapshot::of_import(&import, ops::pick(&import, None)?)?.run,
                    None => Snapshot::read(&path)?.whole()?,
                };
                let old = DiffSide::of(Some(&path), &other, other.branch());
                Ok(Overlay::new("Diff", Diff::of_lines(old, DiffSide::of(None, run, run.branch())).report()))
            });
        }
        Subject::Preview(index) => preview(here, index, is_exact)?,
        Subject::Trace(_) | Subject::TraceOfField(_) => {
            let as_text =
                |trace: Trace<'_>| Overlay { leads_to: trace.turning_point(), ..Overlay::new("Trace", trace.report()) };
            return trace(here, subject, move |trace| Outcome::Overlay(as_text(trace).into())).map(Report::UnderWay);
        }
        Subject::Memory => {
            let report =
                inspect::memory_report(run, here.target().ok().map(|(handoff, _)| handoff), &run.first_values());
            Overlay { others: Some(("handoffs", [Subject::Memory, Subject::Memory])), ..Overlay::new("Memory", report) }
        }
        Subject::Rates => Overlay::new(
            "Did it work?",
            here.rates.as_ref().ok_or_else(|| Error::new("nothing has been compared"))?.report(),
        ),
        Subject::Output => {
            let app =
                here.app.as_ref().ok_or_else(|| Error::new("there is no app here").hint("`baton proxy` runs one."))?;
            let mut overlay = Overlay::new("The app's output", app.output());
            overlay.viewer.follow = true;
            overlay
        }
    };
    overlay.subject.get_or_insert(subject);
    Ok(Report::Ready(overlay.into()))
}

pub fn help(sections: &keys::Sections) -> Overlay {
    let mut document = Document::default();
    document.hang = KEYS_WIDTH;
    for (index, (section, bindings)) in sections.iter().enumerate() {
        document.push(&format!("{}{section}", if index == 0 { "" } else { "\n" }), Tone::Focus);
        for binding in bindings {
            document.push(&format!("{:<KEYS_WIDTH$}", binding.keys.join(" ")), Tone::Accent);
            document.append(binding.help, Tone::Text);
        }
    }
    document.push(&format!("\n{:<KEYS_WIDTH$}", "A click"), Tone::Accent);
    document.append("Focus a pane, select a handoff or a branch, or go to a failed check's field", Tone::Text);
    Overlay::new("Keys", document)
}

/// Of a text or a field.
pub fn trace(
    here: &Selection<'_>,
    subject: Subject,
    show: impl FnOnce(Trace<'_>) -> Outcome + Send + 'static,
) -> Result<Background> {
    let payload = here.target()?.0.value();
    Background::start("Tracing", &here.run, move |run, progress| match subject {
        Subject::TraceOfField(field) => {
            let is_no_field = payload.as_ref().is_none_or(|it| it.get("input").is_none());
            let input = field.strip_prefix("input.").filter(|_| is_no_field);
            let (field, from) = input.map_or((&*field, payload.as_ref()), |input| (input, None));
            Trace::of_field(run, field, from, progress).map(show)
        }
        Subject::Trace(text) => Trace::of(run, &text, progress).map(show),
        _ => Err(Error::new("there is nothing to trace")),
    })
}

#[derive(Clone, Copy)]
pub enum DiffPair {
    Handoffs(HandoffId, HandoffId),
    Branches(BranchId, BranchId),
}

/// What there is to diff here, the likeliest first. The older side is always the first.
pub fn comparisons(here: &Selection<'_>) -> Result<Vec<DiffPair>> {
    let (run, current) = (&here.run, here.run.branch());
    let mut found = Vec::new();
    if let Some((handoff, _)) = here.selected_handoff().and_then(|id| run.find(id)) {
        let (mut earlier, later) = (run.attempts_up_to(handoff).skip(1), run.latest_in(current, &handoff.turn_id));
        found.extend(
            [earlier.next(), earlier.last()].into_iter().flatten().map(|old| DiffPair::Handoffs(old.id, handoff.id)),
        );
        found
            .extend(later.filter(|later| later.id != handoff.id).map(|later| DiffPair::Handoffs(handoff.id, later.id)));
    }
    let mut others: Vec<&Branch> = run.branches().iter().filter(|other| other.id != current.id).collect();
    let (selected, parent) = (here.row.clone(), current.forked.map(|(parent, _)| parent));
    others.sort_by_key(|other| (selected != Some(Row::Branch(other.id)), parent != Some(other.id)));
    found.extend(others.into_iter().map(|other| match other.id < current.id {
        true => DiffPair::Branches(other.id, current.id),
        false => DiffPair::Branches(current.id, other.id),
    }));
    if found.is_empty() {
        return Err(Error::new("there is no edit, retry or other branch to diff here").hint("D diffs against a file."));
    }
    Ok(found)
}

fn diff(here: &Selection<'_>, index: isize) -> Result<Report> {
    let comparisons = comparisons(here)?;
    let (count, index) = (comparisons.len(), index.rem_euclid(comparisons.len().cast_signed()));
    let title = if count == 1 { "Diff".into() } else { format!("Diff {} of {count}", index + 1) };
    let others = (count > 1).then(|| ("diffs", [index - 1, index + 1].map(Subject::Diff)));
    in_background("Comparing", &here.run, move |run, _| {
        let line = |id| run.branch_named(id).map(|branch| DiffSide::of(None, run, branch));
        let diff = match comparisons[index.unsigned_abs()] {
            DiffPair::Handoffs(old, new) => Diff::of_handoffs([(None, run.locate(old)?.0), (None, run.locate(new)?.0)]),
            DiffPair::Branches(old, new) => Diff::of_lines(line(old)?, line(new)?),
        };
        Ok(Overlay { others, ..Overlay::new(title, diff.report()) })
    })
}

fn preview(here: &Selection<'_>, index: isize, is_exact: bool) -> Result<Overlay> {
    let (engine, slots) = (here.engine()?, here.target()?.0.next_attempts());
    let (count, index) = (slots.len(), index.rem_euclid(slots.len().cast_signed().max(1)));
    let slot = slots.get(index.unsigned_abs()).ok_or_else(|| Error::new("there is no prompt to preview"))?;
    let slot = if engine.waits_at_a_join(slot) { engine.joined(slot) } else { slot.clone() };
    let place = if count == 1 { String::new() } else { format!(", {} of {count}", index + 1) };
    let others = (count > 1).then(|| ("receivers", [index - 1, index + 1].map(Subject::Preview)));
    let document = prompt_to_come(here, &slot, None, is_exact).viewer.document;
    Ok(Overlay { others, ..Overlay::new(format!("Preview of the prompt for {}{place}", slot.agent), document) })
}
