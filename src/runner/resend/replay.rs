//! What can be checked of an app's fixture without the app: its stored replies, or a model's new ones.

use std::future::Future;
use std::path::Path;

use super::fork::Again;
use super::resender::{Asking, Resender, run_of};
use super::target::Target;
use crate::base::{Result, files, text};
use crate::capture::{AppReply, Checker};
use crate::inspect::Difference;
use crate::ops::{Drive, Pace, Watcher};
use crate::protocol::Outline;
use crate::runner::{Expectation, Replay, TestResult, expect};
use crate::session::{Counterparts, Fixture, ReplySource, Run};

/// `new` has the turns of `old`, as far as it has got.
fn expectations(fixture: &Fixture, [old, new]: [&Run; 2]) -> Result<(Vec<Expectation>, Counterparts)> {
    let mut counterparts = Counterparts::new(old, |_| true);
    new.history().for_each(|(handoff, _)| counterparts.set(&handoff.turn_id, &handoff.turn_id));
    let expectations = expect::judge((fixture, expect::read(fixture, None)?), [old, new], &counterparts, None);
    Ok((expectations, counterparts))
}

/// What today's contracts refuse of the stored replies, and how many of those they are about.
fn breaches(run: &Run) -> Result<(Vec<String>, usize)> {
    let (checker, mut breaches, mut checked) = (Checker::of(run)?, Vec::new(), 0);
    for handoff in run.answered_on(run.branch()) {
        let (Some(call), Some(reply), agent) = (&handoff.answer, AppReply::of(handoff)?, &handoff.slot.agent) else {
            continue;
        };
        let outline = call.outline()?.1;
        if !checker.has_contract(agent, Outline(&outline)) {
            continue;
        }
        let decisions = run.branch().standing(handoff.id).into_iter().flat_map(|it| &it.decisions);
        let excused = Vec::from_iter(decisions.flat_map(|it| &it.excuses));
        let checks = checker.reply_lacking(&call.not_captured, agent, Outline(&outline), &reply).checks;
        let failed = checks.iter().filter(|check| check.failed() && !excused.contains(&&check.name));
        breaches.extend(failed.map(|check| format!("{} {agent}: the check `{}` fails", handoff.id, check.name)));
        checked += 1;
    }
    Ok((breaches, checked))
}

/// `None` where the fixture has nothing that could fail.
pub fn test(fixture: &Fixture, path: &Path) -> Result<Option<TestResult>> {
    let run = run_of(fixture)?;
    let ((expectations, _), (breaches, checked)) = (expectations(fixture, [&run, &run])?, breaches(&run)?);
    let counts = [(expectations.len(), "expectation", ""), (checked, "reply", " against today's contracts")];
    let done =
        text::join(counts.iter().filter(|it| it.0 > 0).map(|(n, noun, how)| text::count(*n, noun) + how), " and ");
    let faults = run.history().filter_map(|(handoff, _)| handoff.mismatch()).chain(breaches);
    let (differences, file) = (Vec::from_iter(faults.map(Difference::note)), files::quoted(path));
    let with_the_app = match fixture.imported {
        Some(_) => "It is from an import, which cannot answer an app.".into(),
        None => format!("`baton test {file} -- COMMAND` does."),
    };
    let notes = vec![
        format!("Checked on the stored replies: {done}."),
        format!("Not checked: whether the app sends these requests. {with_the_app}"),
        format!("Not checked: whether a model still answers so. `baton replay {file} --live all` does."),
    ];
    let has_passed = differences.is_empty() && expectations.iter().all(Expectation::is_met);
    let result =
        TestResult { has_passed, facts: fixture.caveats(), differences, expectations, notes, ..TestResult::default() };
    Ok((!done.is_empty()).then_some(result))
}

pub struct ReplayWithoutTheApp<'a> {
    pub fixture: &'a Fixture,
    /// The agents whose requests are sent again.
    pub live: Vec<String>,
    pub model: Option<&'a str>,
    pub session: Option<&'a Path>,
    pub watcher: Watcher,
}

impl ReplayWithoutTheApp<'_> {
    pub async fn run(self, cancel: impl Future<Output = ()>) -> Result<Replay> {
        let Self { fixture, live, model, session, watcher } = self;
        let old = run_of(fixture)?;
        expect::read(fixture, None)?;
        let asked = old.answered_on(old.branch()).filter(|it| it.payload.is_some() && live.contains(&it.slot.agent));
        let asked = Vec::from_iter(asked.map(|it| it.id));
        asked.iter().try_for_each(|id| Target::of(&Again::step(&old, *id)?, model).map(drop))?;
        let run = match asked.first() {
            None => old.clone(),
            Some(first) => {
                let mut resender = Resender::in_a_new_session(&old, session)?;
                resender.fork(*first, Again::Ask(Vec::new()), model)?;
                resender.watch(watcher);
                resender.asking = Asking::Agents(live);
                resender.advance(Pace::Continue, cancel).await?;
                resender.run().clone()
            }
        };
        let (expectations, counterparts) = expectations(fixture, [&old, &run])?;
        let live_calls = run.calls.values().filter(|call| call.reply.source == ReplySource::Live).count();
        Ok(Replay { old, run, missing: None, live_calls, failure: None, expectations, counterparts, notes: Vec::new() })
    }
}
