//! Decisions and comments in words: who, when and why.

use jiff::Timestamp;

use crate::session::{Action, Comment, Decision, ToolDecision};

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

pub fn comment_words(comment: &Comment) -> String {
    signed(&comment.by, "commented", Some(comment.at), Some(&comment.text))
}

fn signed(by: &str, did: &str, at: Option<Timestamp>, note: Option<&str>) -> String {
    let when = at.map(|at| at.strftime(" on %Y-%m-%d at %H:%M UTC").to_string()).unwrap_or_default();
    format!("{by} {did}{when}{}", note.map(|note| format!(": {note}")).unwrap_or_default())
}
