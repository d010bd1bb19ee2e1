//! Scores one run of an experiment.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::FutureExt;

use super::judge::Judge;
use crate::base::{Error, text};
use crate::capture::{COMPLETE, carry};
use crate::engine::{Condition, Engine};
use crate::findings;
use crate::handoff::{Check, Outcome};
use crate::inspect::{Measure, Trial};
use crate::pipeline::Pipeline;
use crate::session::{Call, Handoff, Item, Origin, ReplySource, Run, Status, Totals};

pub struct Scoring<'a> {
    pub measures: &'a [Measure],
    pub expect: &'a [Condition],
    /// The model for those, in place of the run's last.
    pub judge: Option<&'a str>,
    pub side: usize,
    pub order: (usize, usize),
    pub session: PathBuf,
}

/// What a run has made itself, and not taken over from before the experiment.
struct Made<'a> {
    run: &'a Run,
    calls: Vec<&'a Call>,
    handoffs: Vec<&'a Handoff>,
    /// Those that count, each with its agent.
    checks: Vec<(&'a String, Vec<Check>)>,
    /// Where the run would have gone from its last handoff.
    leads_to: Option<String>,
}

/// How a run has done by its expectations.
#[derive(Default)]
struct Met {
    /// For each, why it does not hold. An error is why it could not be judged.
    objections: Vec<Result<Option<String>, String>>,
    /// On judging.
    spent: Totals,
}

impl Scoring<'_> {
    pub async fn of_a_pipeline(self, engine: Engine<'_>, cancel: impl Future<Output = ()>) -> Trial {
        let (run, is_new) = (engine.run, |call: &Call| call.reply.source == ReplySource::Live);
        let handoffs =
            Vec::from_iter(run.history().map(|(it, _)| it).filter(|it| it.answer.as_deref().is_some_and(is_new)));
        // A retry would hide the very failures that are being counted.
        let first_attempts = handoffs.iter().filter(|it| it.origin == Origin::Call);
        let checks = first_attempts.filter_map(|it| Some((&it.slot.agent, engine.check_again(it)?))).collect();
        let calls = run.calls.values().map(Arc::as_ref).filter(|call| is_new(call)).collect();
        let met = self.expectations(run, run.ending(), Some(engine.pipeline), cancel).await;
        self.trial(Made { run, calls, handoffs, checks, leads_to: None }, met)
    }

    pub async fn without_the_app(self, run: &Run, cancel: impl Future<Output = ()>) -> Trial {
        let branch = run.branch();
        let handoffs = Vec::from_iter(run.answered_on(branch).filter(|it| branch.owns(it)));
        let with_completeness = |handoff: &Handoff| {
            let is_complete = handoff.checks.iter().all(|check| check.name != COMPLETE);
            handoff.checks.iter().cloned().chain(is_complete.then(|| Check::pass(COMPLETE))).collect()
        };
        let checks = handoffs
            .iter()
            .filter(|it| it.branch == branch.id)
            .map(|it| (&it.slot.agent, with_completeness(it)))
            .collect();
        let last = handoffs.last().copied().filter(|_| matches!(run.status(), Status::Finished | Status::Stopped));
        let leads_to =
            run.stop().map(|_| last.and_then(|last| carry::departure_after(run, last)?.leads_to).unwrap_or("?".into()));
        let calls = run.calls.values().map(Arc::as_ref).filter(|call| call.branch == branch.id).collect();
        let met = self.expectations(run, last, None, cancel).await;
        self.trial(Made { run, calls, handoffs, checks, leads_to }, met)
    }

    /// `last` is `None` where the run has no end to put them to.
    async fn expectations(
        &self,
        run: &Run,
        last: Option<&Handoff>,
        pipeline: Option<&Pipeline>,
        cancel: impl Future<Output = ()>,
    ) -> Met {
        let mut met = Met::default();
        let Some(last) = last.filter(|_| !self.expect.is_empty()) else { return met };
        let (mut judge, cancel) = (Judge::new(self.judge, run, &[]), cancel.shared());
        for claim in self.expect.iter().map(|condition| condition.put_to(last, run, pipeline)) {
            let checked = tokio::select! {
                biased;
                checked = judge.settle(&claim) => checked,
                () = cancel.clone() => Err(Error::new("it was cancelled before it was judged")),
            };
            met.objections.push(checked.map(|checked| checked.objection).map_err(|error| error.to_string()));
        }
        Met { spent: judge.spent, ..met }
    }

    fn trial(self, made: Made<'_>, Met { objections, mut spent }: Met) -> Trial {
        let (Made { run, calls, handoffs, checks, leads_to }, mut expected) = (made, objections.iter());
        spent.merge(&Totals::of(calls.iter().copied()));
        // A run that could not be judged is no answer, and must not pass for one.
        let unjudged = objections.iter().find_map(|it| it.clone().err());
        let (status, found) = (run.status(), findings::of(run));
        let is_its_own = |at: Item| match at {
            Item::Handoff(id) => handoffs.iter().any(|it| it.id == id),
            Item::Tool(id) => calls.iter().any(|it| it.id == id),
        };
        let score = |measure: &Measure| match measure {
            Measure::Check { agent, name, .. } => {
                let turns = checks.iter().filter(|(sender, _)| *sender == agent).flat_map(|(_, checks)| checks);
                turns
                    .filter(|check| check.name == *name)
                    .map(|check| check.result == Outcome::Pass)
                    .reduce(|all, one| all && one)
            }
            Measure::NoFinding { kind, .. } => {
                let has_it = found.all().iter().any(|it| it.kind == *kind && is_its_own(it.at));
                (has_it || !checks.is_empty()).then_some(!has_it)
            }
            Measure::Finished => Some(status == Status::Finished),
            Measure::Expected(_) => expected.next().map_or(Some(false), |it| Some(it.as_ref().ok()?.is_none())),
            Measure::Route(_) => None,
        };
        let held = run.branch().held().find_map(|(id, _)| {
            let (handoff, standing) = run.find(id)?;
            match standing.review_note() {
                Some(note) => Some(format!("{id}: {note}")),
                None => Some(format!("{id} fails {}", handoff.failures().next()?)),
            }
        });
        let held_tool = || {
            run.branch().held_tools().next().map(|(_, it)| format!("{}: {} waits for approval", it.id, it.tool.name))
        };
        let unmet = || Some(text::join(objections.iter().flatten().flatten(), "; ")).filter(|all| !all.is_empty());
        Trial {
            side: self.side,
            order: self.order,
            status: if unjudged.is_some() { Status::Failed } else { status },
            error: run.error().map(|error| error.to_string()).or(unjudged),
            objection: held.or_else(held_tool).or_else(|| run.stop().map(ToString::to_string)).or_else(unmet),
            output: run.output(),
            got_a_reply: !checks.is_empty(),
            scores: self.measures.iter().map(score).collect(),
            route: matches!(status, Status::Finished | Status::Stopped).then(|| route(handoffs.clone(), leads_to)),
            spent,
            session: self.session,
        }
    }
}

/// `triage → billing`. Agents that work side by side have one place in it, and so have an agent's calls in a row.
fn route(mut handoffs: Vec<&Handoff>, leads_to: Option<String>) -> String {
    handoffs.retain(|it| it.slot.prepares.is_none());
    handoffs.sort_by_key(|it| (it.step, &it.slot.agent));
    handoffs.dedup_by_key(|it| (it.step, it.slot.agent.clone()));
    let each = |same: &[&Handoff]| text::join(same.iter().map(|it| &it.slot.agent), " + ");
    let mut places = Vec::from_iter(handoffs.chunk_by(|one, next| one.step == next.step).map(each).chain(leads_to));
    places.dedup();
    places.join(" → ")
}
