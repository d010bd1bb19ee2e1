//! The findings of the run that is shown, which another thread works out again whenever the run changes.

use std::ops::Deref;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::row::Row;
use crate::base::json;
use crate::findings::{Finding, Findings};
use crate::ops::findings_of;
use crate::session::{Item, Run};

#[derive(Default)]
pub struct Found {
    findings: Findings,
    under_way: Option<oneshot::Receiver<(Findings, Duration)>>,
    /// Whether the run has changed since that began.
    is_outdated: bool,
    took: Duration,
}

impl Deref for Found {
    type Target = Findings;

    fn deref(&self) -> &Findings {
        &self.findings
    }
}

impl Found {
    /// Before anything is drawn, where that is quick.
    pub fn at_once(run: &Run) -> Self {
        Self { findings: findings_of(run), ..Self::default() }
    }

    pub fn is_under_way(&self) -> bool {
        self.under_way.is_some()
    }

    /// The run has changed.
    pub fn look_again(&mut self, run: &Run) {
        self.is_outdated = self.is_under_way();
        if !self.is_outdated {
            let (run, rest, (done, result)) = (run.clone(), self.took, oneshot::channel());
            // A long run that keeps growing would otherwise keep a core busy.
            let _ = json::thread().spawn(move || {
                std::thread::sleep(rest);
                let started = Instant::now();
                drop(done.send((findings_of(&run), started.elapsed())));
            });
            self.under_way = Some(result);
        }
    }

    /// Waits for the work that is under way, and gives whether the findings are others now. `None` where there is none.
    pub async fn arrived(&mut self, run: &Run) -> Option<bool> {
        let result = self.under_way.as_mut()?.await;
        self.under_way = None;
        let (findings, took) = result.unwrap_or_default();
        let has_changed = findings != std::mem::replace(&mut self.findings, findings.clone());
        self.took = took;
        if self.is_outdated {
            self.look_again(run);
        }
        Some(has_changed)
    }

    /// Those of a row, each with its index among all.
    pub fn of_row(&self, run: &Run, row: &Row) -> Vec<(usize, Finding)> {
        let all = self.all().iter().enumerate();
        all.filter(|(_, finding)| row_of(run, finding.at).as_ref() == Some(row))
            .map(|(index, it)| (index, it.clone()))
            .collect()
    }
}

/// A call that has made no handoff is shown in the row of its attempt.
pub fn row_of(run: &Run, item: Item) -> Option<Row> {
    match item {
        Item::Handoff(id) => Some(Row::Handoff(id)),
        Item::Tool(id) => {
            run.branch().due.iter().find(|due| due.calls.contains(&id)).map(|due| Row::Due(due.slot.clone()))
        }
    }
}
