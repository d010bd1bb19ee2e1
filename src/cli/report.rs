//! A run in plain text, for a person.

use std::path::Path;

use serde_json::Value;

use super::json_report;
use crate::base::{files, json, text};
use crate::inspect;
use crate::session::{
    Action, Call, CallEvent, CallOutcome, Event, HandoffEvent, Origin, ReplySource, Run, Status, Totals,
};

/// Plain text as itself, and anything else as JSON.
pub fn payload(payload: &Value) -> String {
    match payload["text"].as_str().filter(|_| payload.as_object().is_some_and(|map| map.len() == 1)) {
        Some(text) => text.trim_end().replace("\r\n", "\n"),
        None => json::escape_hidden(&json::pretty(payload)),
    }
}

fn headline(handoff: &HandoffEvent) -> String {
    let origin = match (handoff.origin, handoff.slot.replaces) {
        (Origin::Retry, Some(old)) => format!("  retry of {old}"),
        (Origin::Edit, Some(old)) => format!("  edit of {old}"),
        (Origin::Edit, None) => "  supplied by hand".into(),
        _ => String::new(),
    };
    let verdict = handoff.verdict.outcome();
    format!("{} {} {}  {}{origin}", verdict.sign(), handoff.id, handoff.route(), verdict.word())
}

pub fn objections(handoff: &HandoffEvent) -> impl Iterator<Item = String> {
    handoff.checks.iter().filter(|check| check.objects()).map(|check| format!("    {} {check}", check.result.sign()))
}

pub fn verdict(handoff: &HandoffEvent) -> Vec<String> {
    std::iter::once(headline(handoff)).chain(objections(handoff)).collect()
}

fn provenance(call: &CallEvent) -> String {
    match (call.reply.source, call.stale) {
        (ReplySource::Live, _) => call.reply.model.clone(),
        (ReplySource::Recorded, false) => format!("recorded reply from {}", call.reply.model),
        (ReplySource::Scripted, false) => "scripted reply".into(),
        (source, true) => format!("stale reply: {} for another prompt", source.word()),
    }
}

fn call_lines(call: &Call) -> Vec<String> {
    let mut lines =
        vec![format!("    {} {} · {}", call.id, provenance(call), Totals::of([call]).figures().join(" · "))];
    lines.extend(call.notes.iter().map(|note| format!("      ! {note}")));
    match &call.outcome {
        CallOutcome::Done => return lines,
        CallOutcome::Cancelled => lines.push("      cancelled".into()),
        CallOutcome::Failed(error) => lines.push(format!("      ✗ {}", error.cause)),
    }
    lines.extend(
        (!call.reply.text.is_empty())
            .then(|| format!("      partial output: {}", text::excerpt(&call.reply.text, 400))),
    );
    lines
}

/// What a headless run prints as an event is logged.
pub fn progress(event: &Event) -> Vec<String> {
    match event {
        Event::Call(call) if call.reply.source != ReplySource::Live => {
            vec![format!("… {}: {}", call.slot.agent, provenance(call))]
        }
        Event::Handoff(handoff) => verdict(handoff),
        _ => Vec::new(),
    }
}

pub fn whole(run: &Run, path: &Path) -> String {
    let mut title = format!("{}  {}  {}", run.start.name, run.status().words(), run.total.summary());
    if run.branches().len() > 1 {
        title.push_str(&format!("  (branch {} of {})", run.branch().id, run.branches().len()));
    }
    let mut lines = vec![title, String::new()];
    for (handoff, standing) in run.history() {
        lines.push(format!("{}  {}", headline(handoff), standing.word().unwrap_or("not decided")));
        lines.extend(run.calls_of(&handoff.calls).flat_map(call_lines));
        lines.extend((!handoff.repairs.is_empty()).then(|| format!("    repaired: {}", handoff.repairs.join(", "))));
        lines.extend(objections(handoff));
        lines.extend(json_report::note(standing).map(|note| format!("    review: {note}")));
        for decision in standing.decisions.iter().filter(|decision| decision.action != Action::Review) {
            let by = decision.by.as_deref().unwrap_or_default();
            lines.extend(
                (!decision.excuses.is_empty()).then(|| format!("    {by} overrode: {}", decision.excuses.join(", "))),
            );
            lines.extend(decision.note.as_ref().map(|note| format!("    {by}: {note}")));
        }
    }
    for due in run.branch().due.iter().filter(|due| !due.calls.is_empty()) {
        lines.push(format!("○ {}", due.slot.agent));
        lines.extend(run.calls_of(&due.calls).flat_map(call_lines));
    }
    if run.total.calls > 0 {
        lines.push(String::new());
        lines.extend(inspect::cost_table(run));
    }
    lines.push(String::new());
    lines.extend(run.output().as_ref().map(payload));
    lines.extend(run.error().map(|error| format!("Failed: {error}")));
    lines.extend(next_steps(run, path));
    lines.join("\n").trim_end().to_owned()
}

/// The commands that take a stopped run further.
pub fn next_steps(run: &Run, path: &Path) -> Vec<String> {
    let (file, branch) = (files::quoted(path), run.branch());
    let open = format!("  baton open {file}");
    match (run.status(), branch.held().next()) {
        (Status::Finished, _) => Vec::new(),
        (Status::NeedsReview, Some((id, _))) => vec![
            format!("{id} is held for review. Decide in the workbench, or decide here and resume:"),
            open,
            format!("  baton review approve {file} {id} [--payload FILE] [--force]"),
            format!("  baton resume {file}"),
        ],
        _ if branch.aborted.is_some() || branch.due.iter().any(|due| due.stop.is_some()) => {
            vec!["To look into it:".into(), open]
        }
        _ => vec!["To go on:".into(), format!("  baton resume {file}")],
    }
}
