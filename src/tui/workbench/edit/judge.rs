//! Judges a text as it is typed. A large one is judged on another thread, so that no key waits for its verdict.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::target::Target;
use crate::base::json::{self, Invalid};
use crate::base::{Error, Result, nested};
use crate::findings::Finding;
use crate::handoff::{Check, Outcome};
use crate::ops::{self, Rules};
use crate::session::Run;
use crate::tui::workbench::row::Part;
use crate::tui::workbench::state::RunState;

/// Of the text and the payload that it is part of.
const LARGE: usize = 24 << 10;

/// What a text amounts to.
#[derive(Default)]
pub struct Judged {
    pub invalid: Option<Invalid>,
    pub left_out: Option<&'static str>,
    pub checks: Vec<Check>,
    pub receivers: String,
    pub findings: Vec<Finding>,
    /// The fields at fault, failures before warnings, each with whether it is missing.
    pub problems: Vec<(String, bool)>,
}

#[derive(Default)]
pub struct Judge {
    /// With the version of the text that it is for.
    latest: Option<(u64, Judged)>,
    running: Option<(u64, oneshot::Receiver<Judged>)>,
    /// The copy that the other thread reads.
    run: Option<Arc<Run>>,
    is_news: bool,
}

/// Findings take time, so they are worked out only where the handoff `has_findings`, or is an app's request.
fn judge(run: &Run, rules: &Result<Rules>, (part, has_findings): (Part, bool), target: &Target, text: &str) -> Judged {
    let read = target.read(text);
    let mut judged = Judged {
        invalid: read.as_ref().err().cloned(),
        left_out: read.as_ref().ok().and_then(|it| it.left_out),
        ..Judged::default()
    };
    let Some(old) = part.handoff(run) else { return judged };
    let checks = rules.as_ref().map_err(Error::clone).and_then(|rules| match &read {
        Ok(written) => rules.judge_edit(run, old, written.payload.clone(), &ops::operator()).map(|edit| {
            judged.receivers = edit.receivers();
            if has_findings || run.driver().holds_requests() && old.answer.is_none() {
                judged.findings = rules.findings_of_edit(run, old, edit.clone());
            }
            edit.checks
        }),
        Err(invalid) => Ok(rules.unreadable(old, invalid.reason.clone())),
    });
    judged.checks =
        checks.unwrap_or_else(|error| vec![Check::plain(Check::PARSED, Outcome::Fail, Some(error.to_string()))]);
    let failures_first = judged.checks.iter().filter(|check| check.failed()).chain(&judged.checks);
    for field in failures_first.flat_map(|check| &check.fields) {
        if judged.problems.iter().all(|(known, _)| known != field) {
            let is_missing = read.as_ref().is_ok_and(|written| nested::get(&written.payload, field).is_none());
            judged.problems.push((field.clone(), is_missing));
        }
    }
    judged
}

impl Judge {
    /// `None` until this very version has been judged.
    pub fn verdict_on(&self, version: u64) -> Option<&Judged> {
        self.latest.as_ref().filter(|(judged, _)| *judged == version).map(|(_, judged)| judged)
    }

    /// Each verdict once, when it is new.
    pub fn news(&mut self) -> Option<&Judged> {
        self.latest.as_ref().filter(|_| std::mem::take(&mut self.is_news)).map(|(_, judged)| judged)
    }

    /// Unless it `must_wait` for the verdict, that of a large text comes later.
    pub fn judge(
        &mut self,
        state: &RunState,
        part: Part,
        target: &Target,
        (version, text): (u64, &str),
        must_wait: bool,
    ) {
        let size = text.len().max(part.handoff(&state.run).and_then(|old| old.payload.as_deref()).map_or(0, str::len));
        let part = (part, state.findings.at(part.item()).next().is_some());
        if self.verdict_on(version).is_some() {
            return;
        }
        if must_wait || size < LARGE {
            (self.latest, self.running, self.is_news) =
                (Some((version, judge(&state.run, &state.rules, part, target, text))), None, true);
        } else if self.running.is_none() {
            let run = self.run.get_or_insert_with(|| Arc::new(state.run.clone())).clone();
            let (rules, target, text, (done, verdict)) =
                (state.rules.clone(), target.clone(), text.to_owned(), oneshot::channel());
            let _ = json::thread().spawn(move || drop(done.send(judge(&run, &rules, part, &target, &text))));
            self.running = Some((version, verdict));
        }
    }

    /// Waits for the other thread. `None` where it has nothing to do.
    pub async fn finished(&mut self) -> Option<()> {
        let judged = (&mut self.running.as_mut()?.1).await;
        let (version, _) = self.running.take()?;
        (self.latest, self.is_news) = (Some((version, judged.ok()?)), true);
        Some(())
    }
}
