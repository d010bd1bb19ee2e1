//! A handoff's checks and findings as a pane shows them.

use std::ops::Range;

use super::content::{Content, Item};
use crate::base::text;
use crate::findings::Finding;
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

pub fn finding_key(index: usize, evidence: Option<usize>) -> String {
    format!("finding {index}{}", evidence.map(|it| format!(" {it}")).unwrap_or_default())
}

/// Undoes `finding_key`.
pub fn finding_of(key: &str) -> Option<(usize, Option<usize>)> {
    let mut numbers = key.strip_prefix("finding ")?.split(' ').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next().and_then(Result::ok)))
}

fn add_findings(document: &mut Document, items: &mut Vec<Item>, findings: &[(usize, Finding)]) {
    let mut add = |key: String, place: Range<usize>| {
        items.push(Item { key, head: place.clone(), place, text_start: None, is_open: None })
    };
    for (index, finding) in findings {
        let start =
            document.push(&format!("{} {}", finding.level.sign(), finding.kind), finding.level.style().into()).start;
        add(finding_key(*index, None), start..document.append(&format!(": {}", finding.summary), Tone::Text).end);
        for (number, excerpt) in finding.evidence.iter().enumerate() {
            add(finding_key(*index, Some(number)), document.push(&format!("  → {excerpt}"), Tone::Muted));
            document.keep_on_one_row();
        }
        let repeats = finding.repeats().map(|repeats| format!(" {repeats}")).unwrap_or_default();
        document.push(&format!("  Usual cure: {}{repeats}", finding.cure), Tone::Muted);
    }
}

fn add_check(document: &mut Document, check: &Check, receivers: &str) -> Item {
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
    Item { key, head: place.clone(), place, text_start: None, is_open: None }
}

/// What needs attention comes first, below any `remarks`. The key of each item is the check's first field at fault.
pub fn content(checks: &[Check], receivers: &str, remarks: &[String], findings: &[(usize, Finding)]) -> Content {
    let (mut document, mut items) = (Document::default(), Vec::new());
    for remark in remarks {
        document.push(remark, Tone::Warn);
    }
    let mut ordered: Vec<&Check> =
        checks.iter().filter(|it| findings.iter().all(|(_, finding)| !finding.restates(it))).collect();
    ordered.sort_by_key(|check| (!check.failed(), !check.objects(), !check.is_pending(), check.name != Check::ROUTE));
    let (failed, others) = ordered.split_at(ordered.partition_point(|check| check.failed()));
    items.extend(failed.iter().map(|check| add_check(&mut document, check, receivers)));
    add_findings(&mut document, &mut items, findings);
    items.extend(others.iter().map(|check| add_check(&mut document, check, receivers)));
    let worst = findings.iter().map(|(_, finding)| finding.level).min();
    let found = (!findings.is_empty()).then(|| text::count(findings.len(), "finding"));
    let note = text::join(found.into_iter().chain([tally(checks)]).filter(|it| !it.is_empty()), ", ");
    let tone = match Verdict::of(checks).outcome() {
        Outcome::Fail => Tone::Fail,
        outcome => worst.map_or(outcome.into(), |level| level.style().into()),
    };
    Content { items, ..Content::new(document, Some((note, tone))) }
}
