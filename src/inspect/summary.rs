//! A payload and a decision in words, for someone who has to judge them at a glance.

use jiff::Timestamp;
use serde_json::Value;

use super::{Report, TextStyle};
use crate::base::{json, text};
use crate::session::{Action, Decision, ToolDecision};

const MOST_FIELDS: usize = 12;
const MOST_ITEMS: usize = 3;
const LONGEST_VALUE: usize = 240;

fn plain(value: &Value) -> String {
    match value {
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
        Value::Object(map) => {
            let entries = map.iter().map(|(key, item)| (key, plain(item))).filter(|(_, text)| !text.is_empty());
            entries.map(|(key, text)| format!("{key}: {text}")).collect::<Vec<_>>().join("; ")
        }
        other => json::plain(other),
    }
}

/// The first fields of a payload, without JSON's punctuation.
pub fn summary(payload: &Value) -> Report {
    let mut report = Report::default();
    let short = |value: &Value| Some(text::excerpt(&plain(value), LONGEST_VALUE)).filter(|text| !text.is_empty());
    let Some(fields) = payload.as_object().filter(|fields| !fields.is_empty()) else {
        report.line(TextStyle::Plain, short(payload).unwrap_or_else(|| "(empty)".into()));
        return report;
    };
    for (name, value) in fields.iter().take(MOST_FIELDS) {
        report.line(TextStyle::Heading, format!("{}:", text::excerpt(name, 40)));
        match (value, short(value)) {
            (_, None) => drop(report.add(TextStyle::Muted, " (empty)")),
            (Value::Array(items), _) if items.len() > 1 => {
                for item in items.iter().take(MOST_ITEMS) {
                    report.line(TextStyle::Plain, format!("  - {}", short(item).unwrap_or_default()));
                }
                if items.len() > MOST_ITEMS {
                    report.line(TextStyle::Muted, format!("  and {} more", items.len() - MOST_ITEMS));
                }
            }
            (_, Some(text)) => drop(report.add(TextStyle::Plain, format!(" {text}"))),
        }
    }
    if fields.len() > MOST_FIELDS {
        report.line(TextStyle::Muted, format!("and {}", text::count(fields.len() - MOST_FIELDS, "more field")));
    }
    report
}

/// Who decided, when and why. A plain step, and what Baton does as a matter of course, need no such line.
pub fn decision_words(decision: &Decision) -> Option<String> {
    let did = match decision.action {
        Action::Forward | Action::Hold | Action::Judge => return None,
        Action::Reroute => return Some(format!("Baton sent a report of its failure to {}", decision.to.as_ref()?)),
        Action::Approve => "approved".into(),
        Action::Override => format!("overrode {}", decision.excuses.join(", ")),
        Action::Retry => "retried".into(),
        Action::Rerun => "ran it again".into(),
        Action::Review => "asked for a review".into(),
        Action::Abort => "aborted".to_owned(),
    };
    let by = decision.by.as_deref().or(decision.note.as_ref().map(|_| "Baton"))?;
    Some(signed(by, &did, decision.at, decision.note.as_deref()))
}

pub fn tool_decision_words(decision: &ToolDecision) -> String {
    signed(&decision.by, decision.action.words(), decision.at, decision.note.as_deref())
}

fn signed(by: &str, did: &str, at: Option<Timestamp>, note: Option<&str>) -> String {
    let when = at.map(|at| at.strftime(" on %Y-%m-%d at %H:%M UTC").to_string()).unwrap_or_default();
    format!("{by} {did}{when}{}", note.map(|note| format!(": {note}")).unwrap_or_default())
}
