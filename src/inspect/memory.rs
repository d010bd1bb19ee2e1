//! Shared memory as of one point of a run: each key with its version, its last writer and its changelog.

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::{Report, TextStyle};
use crate::base::{json, text};
use crate::session::{Handoff, HandoffId, Provenance, Run, Stored};

/// The changes that a report lists for one key.
const LATEST_CHANGES: usize = 20;

pub struct MemoryView {
    pub key: String,
    pub value: Value,
    /// Oldest first. The last is the one that gave the value.
    pub changes: Vec<MemoryChange>,
}

#[derive(Default)]
pub struct MemoryChange {
    pub version: u64,
    /// `first value`, `stored`, `set` or `append`.
    pub kind: &'static str,
    pub by: Option<String>,
    pub handoff: Option<HandoffId>,
    /// `None` also for a write that is not forwarded yet.
    pub at: Option<Timestamp>,
    pub value: Value,
}

impl MemoryView {
    /// What a handoff saw, with its own writes once it is forwarded. With none, where the current branch stands.
    pub fn all(run: &Run, at: Option<&Handoff>, first: &Map<String, Value>) -> Vec<Self> {
        let of_handoff = |handoff: &Handoff| run.memory_of(handoff, run.branch().has_forwarded(handoff.id), first);
        let memory = at.map_or_else(|| run.memory_now(first), of_handoff);
        let view = |key: &String| {
            let (stored, revisions) = memory.changelog(key);
            let made = |version, kind, value: &Value| MemoryChange {
                version,
                kind,
                value: value.clone(),
                ..MemoryChange::default()
            };
            let found = |version, it: &Stored, value| MemoryChange {
                by: it.by.clone(),
                at: it.at,
                ..made(version, "stored", value)
            };
            let in_store = stored.and_then(|it| Some(found(it.version, it, &it.value.as_ref()?.0)));
            let later = revisions.into_iter().map(|(version, revision)| {
                let (kind, id) = match &revision.source {
                    Provenance::Store(it) => return found(version, it, &revision.value),
                    Provenance::Set { by, .. } => ("set", *by),
                    Provenance::Append { by } => ("append", *by),
                };
                let by = run.find(id).map(|(writer, _)| writer.slot.agent.clone());
                let at = run.find(id).and_then(|(_, standing)| standing.decisions.last()?.at);
                MemoryChange { by, handoff: Some(id), at, ..made(version, kind, &revision.value) }
            });
            let start = in_store.or_else(|| Some(made(0, "first value", first.get(key)?)));
            Some(Self {
                key: key.clone(),
                value: memory.value(key)?,
                changes: start.into_iter().chain(later).collect(),
            })
        };
        memory.keys().into_iter().filter_map(view).collect()
    }
}

impl MemoryChange {
    fn words(&self) -> String {
        let who = [self.by.as_ref().map(|by| format!("by {by}")), self.handoff.map(|id| format!("in {id}"))];
        let when = self.at.map(|at| at.strftime("on %Y-%m-%d at %H:%M:%S UTC").to_string());
        let words = [Some(format!("v{} {}", self.version, self.kind))].into_iter().chain(who).chain([when]);
        words.flatten().collect::<Vec<_>>().join(" ")
    }
}

pub fn memory_report(run: &Run, at: Option<&Handoff>, first: &Map<String, Value>) -> Report {
    let (mut report, views) = (Report::default(), MemoryView::all(run, at, first));
    report.heading(
        at.map_or_else(|| "Memory now".into(), |handoff| format!("Memory as of {} {}", handoff.id, handoff.slot.agent)),
    );
    let unwritten = at.filter(|handoff| run.branch().standing(handoff.id).is_some_and(|it| it.is_open()));
    for write in unwritten.iter().flat_map(|handoff| &handoff.memory.writes) {
        let verb = if write.append { "append to" } else { "write" };
        let value = text::excerpt(&write.value.0.to_string(), 200);
        report.line(TextStyle::Warn, format!("Forwarding it will {verb} {}: {value}", write.key));
    }
    run.left_store().into_iter().for_each(|notice| _ = report.line(TextStyle::Warn, notice));
    if views.is_empty() {
        report.muted("No key has a value.");
    }
    for MemoryView { key, value, changes } in &views {
        report
            .gap()
            .heading(key)
            .add(TextStyle::Muted, format!("  {}", changes.last().map(MemoryChange::words).unwrap_or_default()));
        let shown = value.as_str().map_or_else(|| json::pretty(value), String::from);
        report.plain(format!("  {}", shown.replace('\n', "\n  ")));
        for change in changes.iter().rev().take(if changes.len() > 1 { LATEST_CHANGES } else { 0 }) {
            report.muted(format!("  - {}: {}", change.words(), text::excerpt(&json::plain(&change.value), 80)));
        }
        if changes.len() > LATEST_CHANGES {
            report.muted(format!("  and {}", text::count(changes.len() - LATEST_CHANGES, "earlier change")));
        }
    }
    report
}
