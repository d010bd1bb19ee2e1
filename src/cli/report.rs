//! A run in plain text, for a person.

use std::path::Path;

use serde_json::Value;

use crate::base::{files, json, text};
use crate::inspect;
use crate::session::{Call, CallEvent, CallOutcome, Event, HandoffEvent, ReplySource, Run, Status, Totals};

/// Plain text as itself, and anything else as JSON.
pub fn payload(payload: &Value) -> String {
    match payload["text"].as_str().filter(|_| payload.as_object().is_some_and(|map| map.len() == 1)) {
        Some(text) => text.trim_end().replace("\r\n", "\n"),
        None => json::escape_hidden(&json::pretty(payload)),
    }
}

fn headline(handoff: &HandoffEvent) -> String {
    let (verdict, lineage) =
        (handoff.verdict.outcome(), handoff.lineage().map(|words| format!("  {words}")).unwrap_or_default());
    format!("{} {} {}  {}{lineage}", verdict.sign(), handoff.id, handoff.route(), verdict.word())
}

pub fn objections(handoff: &HandoffEvent) -> impl Iterator<Item = String> {
    handoff.objections().map(|check| format!("    {} {check}", check.result.sign()))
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
        let version =
            handoff.pipeline.filter(|_| run.pipelines.len() > 1).map(|n| format!("  version {n}")).unwrap_or_default();
        lines.push(format!("{}  {}{version}", headline(handoff), standing.word().unwrap_or("not decided")));
        lines.extend(run.calls_of(&handoff.calls).flat_map(call_lines));
        lines.extend((!handoff.repairs.is_empty()).then(|| format!("    repaired: {}", handoff.repairs.join(", "))));
        lines.extend(objections(handoff));
        lines.extend(standing.review_note().map(|note| format!("    review: {note}")));
        lines.extend(standing.decisions.iter().filter_map(inspect::decision_words).map(|words| format!("    {words}")));
    }
    for due in run.branch().due.iter().filter(|due| !due.calls.is_empty()) {
        lines.push(format!("○ {}", due.slot.agent));
        lines.extend(run.calls_of(&due.calls).flat_map(call_lines));
    }
    if run.branches().len() > 1 {
        lines.push(String::new());
        lines.extend(run.branch_tree().into_iter().map(|(depth, branch)| {
            let (mark, indent) = (if branch.id == run.branch().id { "●" } else { "○" }, "  ".repeat(depth));
            let facts = run.cause_of(branch).into_iter().chain([run.status_of(branch).words().into()]);
            format!("{indent}{mark} {}  {}", branch.id, facts.collect::<Vec<_>>().join(", "))
        }));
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
