//! A run in plain text, for a person.

use std::path::Path;

use serde_json::Value;

use crate::base::{files, json, text};
use crate::handoff::{Check, Verdict};
use crate::inspect::provenance;
use crate::session::{
    self, Action, Call, CallEvent, CallOutcome, Driver, Event, HandoffEvent, Item, Judged, PendingTool, ReplySource,
    Run, Status, ToolState, ToolUse, Totals,
};
use crate::{inspect, ops};

const MOST_HELD: usize = 10;

/// Plain text as itself, and anything else as JSON.
pub fn payload(payload: &Value) -> String {
    match json::text_of(payload).filter(|_| payload.is_object()) {
        Some(text) => text.trim_end().replace("\r\n", "\n"),
        None => json::escape_hidden(&json::pretty(payload)),
    }
}

pub fn headline(handoff: &HandoffEvent) -> String {
    if handoff.is_question() {
        return format!("? {} {}  question", handoff.id, handoff.route());
    }
    let (verdict, lineage) =
        (handoff.verdict.outcome(), handoff.lineage().map(|words| format!("  {words}")).unwrap_or_default());
    format!("{} {} {}  {}{lineage}", verdict.sign(), handoff.id, handoff.route(), verdict.word())
}

pub fn verdict(handoff: &HandoffEvent) -> Vec<String> {
    std::iter::once(headline(handoff)).chain(ops::objections(handoff)).collect()
}

fn tool_lines(call: &CallEvent, tool: &ToolUse) -> Vec<String> {
    let facts = [Some(call.tool_word().to_owned()), call.tool_source(), call.latency_ms.map(text::duration)];
    let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
    let output_text = call.error().map_or(&*call.reply.text, |error| &error.message);
    let mut lines = vec![format!("    {} {} {} · {facts}", call.tool_outcome().sign(), call.id, tool.summary())];
    lines.extend(tool.decisions.iter().map(|decision| format!("      {}", inspect::tool_decision_words(decision))));
    lines.extend((!output_text.is_empty()).then(|| format!("      {}", text::excerpt(output_text, 200))));
    lines
}

fn pending_line(call: &PendingTool) -> String {
    let state = match &call.state {
        ToolState::Held(why) => format!("waits: {why}"),
        ToolState::Approved => "approved, and not yet run".into(),
        ToolState::Started => "sent, with no result yet".into(),
    };
    format!("    ? {} {} · {state}", call.id, call.tool.summary())
}

fn call_lines(call: &Call) -> Vec<String> {
    if let Some(tool) = &call.tool {
        return tool_lines(call, tool);
    }
    let judging = call.check().map(|check| format!("judge of `{check}`: ")).unwrap_or_default();
    let mut lines =
        vec![format!("    {} {judging}{} · {}", call.id, provenance(call), Totals::of([call]).figures().join(" · "))];
    lines.extend(call.notes.iter().map(|note| format!("      ! {note}")));
    match &call.outcome {
        CallOutcome::Done => return lines,
        CallOutcome::Cancelled => lines.push("      cancelled".into()),
        CallOutcome::Failed(error) => lines.push(format!("      ✗ {}", error.message)),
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
        Event::Call(call) if let Some(tool) = &call.tool => tool_lines(call, tool),
        Event::Call(call) => {
            let mut lines = Vec::new();
            if call.reply.source != ReplySource::Live {
                lines.push(format!("… {}: {}", call.slot.agent, provenance(call)));
            }
            if let Some(Judged { handoff, check, verdict }) = &call.judged {
                lines.push(format!("    {} {handoff} {check}", check.result.sign()));
                let outcome = verdict.outcome();
                lines.extend(
                    (*verdict != Verdict::Pending).then(|| format!("{} {handoff}  {}", outcome.sign(), outcome.word())),
                );
            }
            lines
        }
        Event::Handoff(handoff) if !handoff.is_unchanged => verdict(handoff),
        Event::Decision { handoff, decision, .. } if decision.by.is_none() && decision.action != Action::Abort => {
            Vec::from_iter(inspect::decision_words(decision).map(|words| format!("! {handoff}: {words}")))
        }
        _ => Vec::new(),
    }
}

pub fn whole(run: &Run, path: &Path) -> String {
    let writer = session::Holder::of(path).map(|it| it.words).filter(|_| run.status() == Status::Paused);
    let status = writer.as_ref().map_or(run.status().words().into(), |writer| format!("in use by {writer}"));
    let mut title = format!("{}  {status}  {}", run.start.full_name(), run.total.summary());
    if run.branches().len() > 1 {
        title.push_str(&format!("  (branch {} of {})", run.branch().id, run.branches().len()));
    }
    title.extend((run.driver() == Driver::Resend).then_some("  made without the app"));
    let comments = |items: Vec<Item>| {
        let own = run.comments.iter().filter(move |comment| items.contains(&comment.on));
        own.map(|comment| format!("    {}", inspect::comment_words(comment)))
    };
    let (mut lines, conversations) = (vec![title, String::new()], run.conversations());
    let found = ops::findings_of(run);
    lines.extend(found.tally().map(|_| found.report().text() + "\n"));
    for (handoff, standing) in run.history() {
        let own_calls = handoff.calls.iter().copied().filter(|_| !handoff.is_rejudged);
        let version =
            handoff.pipeline.filter(|_| run.pipelines.len() > 1).map(|n| format!("  version {n}")).unwrap_or_default();
        let conversation = handoff.conversation.as_ref().filter(|_| conversations.len() > 1);
        let conversation = conversation.map(|name| format!("  conversation {name}")).unwrap_or_default();
        lines.push(format!(
            "{}  {}{version}{conversation}",
            headline(handoff),
            standing.word().unwrap_or("not decided")
        ));
        let links = inspect::link_lines(run, handoff)
            .into_iter()
            .filter(|_| handoff.slot.replaces.is_none() && !handoff.links.is_empty());
        lines.extend(links.map(|line| format!("    {line}")));
        lines.extend(run.calls_of(&handoff.calls).filter(|_| !handoff.is_rejudged).flat_map(call_lines));
        lines.extend((!handoff.repairs.is_empty()).then(|| format!("    repaired: {}", handoff.repairs.join(", "))));
        let is_restated = |check: &Check| found.at(Item::Handoff(handoff.id)).any(|it| it.restates(check));
        let notable = handoff.checks.iter().filter(|check| {
            let is_told = Check::OCCASIONAL.contains(&check.name.as_str()) || check.judged && !check.is_pending();
            is_told && !check.objects() && check.detail.is_some()
        });
        lines.extend(notable.map(|check| format!("    {check}")).chain(ops::objections_but(handoff, is_restated)));
        lines.extend(handoff.pending().filter(|it| it.detail.is_none()).map(|check| format!("    ? {check}: pending")));
        lines.extend(handoff.shown_checksum().map(|checksum| format!("    sha256 {checksum}")));
        lines.extend(handoff.mismatch().map(|mismatch| format!("    ✗ {mismatch}")));
        lines.extend(run.sticky.contains(&handoff.id).then(|| "    it sticks for the rest of its conversation".into()));
        lines.extend(standing.review_note().map(|note| format!("    review: {note}")));
        lines.extend(standing.decisions.iter().filter_map(inspect::decision_words).map(|words| format!("    {words}")));
        lines.extend(comments(Vec::from_iter(own_calls.map(Item::Tool).chain([Item::Handoff(handoff.id)]))));
    }
    for due in run.branch().due.iter().filter(|due| !due.calls.is_empty() || due.tool.is_some()) {
        lines.push(format!("○ {}", due.slot.agent));
        lines.extend(run.calls_of(&due.calls).flat_map(call_lines).chain(due.tool.as_ref().map(pending_line)));
        lines.extend(comments(
            due.calls.iter().chain(due.tool.iter().map(|it| &it.id)).copied().map(Item::Tool).collect(),
        ));
    }
    if run.branches().len() > 1 {
        lines.push(String::new());
        lines.extend(run.branch_tree().into_iter().map(|(depth, branch)| {
            let (mark, indent) = (if branch.id == run.branch().id { "●" } else { "○" }, "  ".repeat(depth));
            let facts = run.facts_of(branch).chain([run.status_of(branch).words().into()]);
            format!("{indent}{mark} {}  {}", branch.id, facts.collect::<Vec<_>>().join(", "))
        }));
    }
    if conversations.len() > 1 {
        lines.push(format!("\n{} conversations. --conversation picks one, here and in `save`.", conversations.len()));
        lines.extend(conversations.iter().map(|it| format!("  {}", it.summary())));
    }
    if run.total.calls > 0 {
        lines.push(String::new());
        lines.push(inspect::cost_report(run).text());
    }
    lines.push(String::new());
    lines.extend(run.output().as_ref().map(payload));
    lines.extend(run.error().map(|error| format!("Failed: {error}")));
    lines.extend(run.stop().map(|why| format!("Stopped {why}.")));
    lines.extend(next_steps(run, path).into_iter().filter(|_| writer.is_none()));
    lines.join("\n").trim_end().to_owned()
}

/// The commands that take a stopped run further.
pub fn next_steps(run: &Run, path: &Path) -> Vec<String> {
    let store = if run.uses_store(run.branch().id) { " --memory STORE" } else { "" };
    let (file, branch) = (files::quoted(path), run.branch());
    let open = format!("  baton open {file}{store}");
    match run.status() {
        Status::Finished => Vec::new(),
        Status::Stopped if run.start.imported.is_some() => Vec::new(),
        Status::Stopped => vec![
            "To take it further with the app, once that sends what you have edited:".into(),
            format!("  baton save {file} FIXTURE && baton test FIXTURE --record -- COMMAND"),
        ],
        _ if branch.driver == Driver::Resend && branch.forked.is_some() && branch.aborted.is_none() => {
            let held =
                branch.held().map(|(id, _)| format!("  baton review approve {file} {id} [--payload FILE] [--force]"));
            std::iter::once("To go on:".into()).chain(held).chain([format!("  baton resume {file}")]).collect()
        }
        _ if run.start.imported.is_some() || branch.driver == Driver::Resend => Vec::new(),
        _ if !run.driver().can_go_back() => {
            let held = branch
                .held()
                .take(MOST_HELD)
                .map(|(id, _)| format!("  baton review approve {file} {id} [--payload FILE]"));
            let again = format!("  baton proxy --replay {file} --from ID -- COMMAND");
            std::iter::once("To go on:".into()).chain(held).chain([again]).collect()
        }
        Status::NeedsReview => {
            let held = branch.held().filter_map(|(id, _)| run.find(id)).take(MOST_HELD);
            let (mut why, mut how) = (Vec::new(), Vec::new());
            for (handoff, standing) in held {
                let note = standing.review_note().map(|note| format!(": {}", note.trim_end_matches('.')));
                let (id, note) = (handoff.id, note.unwrap_or_default());
                why.push(if handoff.is_question() {
                    format!("{id} asks{note}")
                } else {
                    format!("{id} is held for review{note}{}", if note.ends_with(['?', '!']) { "" } else { "." })
                });
                how.push(match handoff.is_question() {
                    true => format!("  baton review answer {file} {id} TEXT"),
                    false if handoff.onward.unknown || handoff.payload.is_none() || handoff.mismatch().is_some() => {
                        format!("  baton review approve {file} {id}{store} --payload FILE")
                    }
                    false => format!("  baton review approve {file} {id}{store} [--payload FILE] [--force]"),
                });
                how.extend(handoff.can_be_sent_back().then(|| format!("  baton review retry {file} {id} --note TEXT")));
            }
            for (due, call) in branch.held_tools().take(MOST_HELD) {
                let (id, hold) = (call.id, call.hold().unwrap_or_default());
                why.push(format!("{id} waits, because {hold}: {} calls {}", due.slot.agent, call.tool.summary()));
                how.push(format!("  baton review approve {file} {id} [--payload FILE] [--result FILE]"));
                how.push(format!("  baton review deny {file} {id} [--note WHY]"));
            }
            let lead = vec!["Decide in the workbench, or decide here and resume:".into(), open];
            [why, lead, how, vec![format!("  baton resume {file}{store}")]].concat()
        }
        _ if branch.aborted.is_some() || branch.due.iter().any(|due| due.stop.is_some()) => {
            vec!["To look into it:".into(), open]
        }
        Status::Failed => vec!["To go on:".into(), format!("  baton resume {file}{store} [--model M] [--reload]")],
        Status::Paused => vec!["To go on:".into(), format!("  baton resume {file}{store}")],
    }
}
