//! A handoff's checks as a pane shows them.

use super::content::{Content, Item};
use crate::base::text;
use crate::handoff::{Check, Outcome, Verdict};
use crate::tui::theme::Tone;
use crate::tui::view::Document;

/// `4 passed, 1 warning`
fn tally(checks: &[Check]) -> String {
    let counted = |outcome: Outcome| match (checks.iter().filter(|check| check.result == outcome).count(), outcome) {
        (0, _) => None,
        (count, Outcome::Pass) => Some(format!("{count} passed")),
        (count, Outcome::Fail) => Some(format!("{count} failed")),
        (count, Outcome::Warn) => Some(text::count(count, "warning")),
        (count, Outcome::Pending) => Some(format!("{count} to judge")),
        (count, Outcome::Skip) => Some(format!("{count} not run")),
    };
    let outcomes = [Outcome::Pass, Outcome::Fail, Outcome::Warn, Outcome::Pending, Outcome::Skip];
    Vec::from_iter(outcomes.into_iter().filter_map(counted)).join(", ")
}

/// What needs attention comes first, below any `remarks`. The key of each item is the check's first field at fault.
pub fn content(checks: &[Check], receivers: &str, remarks: &[String]) -> Content {
    let (mut document, mut items) = (Document::default(), Vec::new());
    for remark in remarks {
        document.push(remark, Tone::Warn);
    }
    let mut ordered: Vec<&Check> = checks.iter().collect();
    ordered.sort_by_key(|check| (!check.failed(), !check.objects(), !check.is_pending(), check.name != Check::ROUTE));
    for check in ordered {
        let (tone, has_passed) = (Tone::from(check.result), check.result == Outcome::Pass);
        let start = document.push(&format!("{} ", check.result.sign()), tone).start;
        let is_a_route = has_passed && check.name == Check::ROUTE;
        let title = if is_a_route { format!("goes to {receivers}") } else { check.title() };
        document.append(&title, if has_passed { Tone::Text } else { tone });
        match &check.detail {
            Some(detail) if is_a_route => document.append(&format!(", because {detail}"), Tone::Text),
            Some(detail) if check.objects() || check.judged => document.append(&format!(": {detail}"), Tone::Text),
            Some(detail) => document.append(&format!(" ({detail})"), Tone::Muted),
            None if check.name == Check::SCHEMA && has_passed => document.append(" (right format)", Tone::Muted),
            None if check.is_pending() => document.append(": pending", Tone::Muted),
            None => 0..0,
        };
        let (key, place) = (check.fields.first().cloned(), start..document.text().len());
        let key = key.unwrap_or_else(|| check.name.replace('/', " "));
        items.push(Item { key, head: place.clone(), place, text_start: None, is_open: None });
    }
    Content { items, ..Content::new(document, Some((tally(checks), Verdict::of(checks).outcome().into()))) }
}
