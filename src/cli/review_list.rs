//! `review list`: what waits for a person, the longest wait first.

use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Exit, json_report, output};
use crate::base::{Result, clock, files, json, text};
use crate::inspect;
use crate::ops::{self, Held, Outlook, Scanner, Waiting};
use crate::session::{self, Action};

pub fn run(places: &[PathBuf], as_json: bool) -> Result<Exit> {
    let (mut scanner, mut all, mut skipped, mut decided) = (Scanner::new(places)?, Vec::new(), 0, 0);
    for (path, listing) in scanner.look() {
        match listing {
            Ok(listing) => {
                output::remarks(listing.notice.as_ref());
                decided += usize::from(listing.outlook == Outlook::GoesOn && !session::is_locked(&path));
                all.extend(listing.waiting);
            }
            Err(error) if scanner.is_named(&path) => return Err(error),
            Err(error) => {
                output::progress(&format!("skipped: {error}"));
                skipped += 1;
            }
        }
    }
    all.sort_by_key(|waiting| waiting.since);
    if as_json {
        output::document(&Value::from_iter(all.iter().map(entry)));
    } else if !all.is_empty() {
        output::result(&text::join(all.iter().flat_map(lines), "\n"));
    } else if skipped == 0 {
        output::progress("Nothing waits for review.");
    } else {
        output::progress(&format!(
            "Nothing waits for review, but {} could not be read.",
            text::count(skipped, "session")
        ));
    }
    if decided > 0 && !as_json && !places.is_empty() {
        output::progress(&format!("{} can go on with `baton resume`.", text::count(decided, "run")));
    }
    Ok(Exit::Done)
}

fn lines(item: &Waiting) -> Vec<String> {
    let age = item.since.map(|since| format!("  {}", clock::age(since))).unwrap_or_default();
    let mut lines =
        vec![format!("{} {}  {}  {}{age}", files::quoted(&item.session), item.id(), item.pipeline, item.route())];
    let label = if item.is_question() { "question" } else { "note" };
    lines.extend(item.note().map(|note| format!("    {label}: {}", text::excerpt(note, 500))));
    match &item.held {
        Held::Tool { call, .. } => lines.push(format!("    arguments: {}", text::excerpt(&call.tool.arguments, 2000))),
        Held::Handoff { handoff, .. } => {
            let payload = text::excerpt(handoff.payload.as_deref().unwrap_or("none could be read"), 100);
            lines.extend(ops::objections(handoff));
            lines.extend((!handoff.is_question()).then(|| format!("    payload: {payload}")));
        }
    }
    lines.extend(item.comments.iter().map(|comment| format!("    {}", inspect::comment_words(comment))));
    lines
}

fn entry(item: &Waiting) -> Value {
    let mut entry = json!({"session": item.session.to_string_lossy(), "id": item.id(), "pipeline": item.pipeline});
    let (kind, own) = match &item.held {
        Held::Tool { agent, call } => ("tool_call", json_report::held_tool(agent, call)),
        Held::Handoff { handoff, .. } => {
            let raw = handoff.answer.as_ref().filter(|_| handoff.payload.is_none()).map(|call| &call.reply.text);
            let mut own = json!({
                "from": handoff.slot.agent, "to": handoff.to, "note": item.note(), "verdict": handoff.verdict,
                "checks": json_report::checks(&handoff.checks), "raw": raw,
            });
            own["payload"] = handoff.value().into();
            (if handoff.is_question() { "question" } else { "handoff" }, own)
        }
    };
    json::extend(&mut entry, own);
    let command = |action: &Action| match (action, kind) {
        (Action::Approve, "question") => "answer",
        (Action::Approve, _) => "approve",
        (Action::Override, _) => "force",
        (Action::Retry, _) => "retry",
        (_, "tool_call") => "deny",
        _ => "abort",
    };
    let waited = item.since.map(|since| Timestamp::now().duration_since(since).as_secs().max(0));
    let shared = json!({
        "kind": kind, "failed_checks": json_report::checks(item.failures()), "since": item.since,
        "waited_seconds": waited, "comments": item.comments, "actions": Value::from_iter(item.actions.iter().map(command)),
    });
    json::extend(&mut entry, shared);
    entry["input"] = Value::Object((*item.input).clone());
    entry
}
