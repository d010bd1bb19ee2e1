//! Saving a run as a fixture.

use std::path::Path;

use super::replayable::Replayable;
use super::{Judge, Live, expect, own_keys};
use crate::base::files::Existing;
use crate::base::redaction::pattern;
use crate::base::{Error, ErrorKind, Progress, Result, files};
use crate::engine::Condition;
use crate::session::{Call, Counterparts, Due, FileKind, Fixture, Run, Stop};

#[derive(Default)]
pub struct Saving {
    /// Whether another fixture may be overwritten. No other file ever is.
    pub replace: bool,
    /// Whether a run may be saved that failed for want of a server.
    pub even_if_down: bool,
    /// Expressions, each after the id or the agent that it is about.
    pub expect: Vec<(String, String)>,
    /// Whether a model may be asked what they put to `judge(…)`.
    pub may_ask: bool,
    /// That model, in place of the run's last.
    pub judge: Option<String>,
    pub ignore: Vec<String>,
    pub redact: Vec<String>,
}

/// Why a run failed, where that was a server that did not do its work. One that refused the request has done it.
fn outage(run: &Run) -> Option<Error> {
    let is_one = |call: &Call| {
        let is_refusal = |error: &Error| ["HTTP 400", "HTTP 422"].iter().any(|status| error.message.contains(status));
        call.error().is_some_and(|error| !is_refusal(error))
            && call.reply.stop_reason.as_ref().is_none_or(|it| it == "server_error")
    };
    let is_down = |due: &&Due| {
        due.stop.as_ref().map_or_else(|| run.last_try(due).is_some_and(is_one), |stop| stop.rule == Stop::TOOLS)
    };
    let of_an_app = || {
        let last = run.calls.values().next_back().filter(|call| call.response.is_some() && is_one(call))?;
        last.error().filter(|_| !last.was_abandoned()).cloned()
    };
    run.branch().due.iter().filter(is_down).find_map(|due| run.failure_of(due)).or_else(of_an_app)
}

/// The fixture that saving at `path` would replace, if there is one that can be read.
fn existing(path: &Path, replace: bool) -> Result<Option<Fixture>> {
    let (name, word) = (path.display(), files::quoted(path));
    if !path.metadata().is_ok_and(|found| found.len() > 0) {
        Ok(None)
    } else if FileKind::of(path)? != FileKind::Fixture {
        Err(Error::new(format!("{name} exists and is not a fixture")).hint("Name another file."))
    } else if !replace {
        Err(Error::new(format!("{name} already exists"))
            .hint(format!("Name another file, or pass --force to replace {word}.")))
    } else {
        Ok(Fixture::read(path).ok())
    }
}

/// Refuses a pattern that masks nothing, and masks that a replay would trip over.
fn check_redaction(fixture: &Fixture, patterns: &[String]) -> Result<()> {
    for pattern in patterns {
        let mut alone = fixture.clone();
        (alone.redact, alone.redacted) = (vec![pattern.clone()], Default::default());
        if alone.with_redaction()?.redacted.is_empty() {
            let hint = "A pattern minds case unless it begins with (?i).";
            return Err(Error::new(format!("`{pattern}` matches nothing in this run, so nothing was saved")).hint(hint));
        }
    }
    let Some(pipeline) = (!patterns.is_empty()).then(|| fixture.load_pipeline().ok()).flatten() else { return Ok(()) };
    let first_fault = |fixture: Fixture| -> Result<Option<String>> {
        let replayable = Replayable::new(fixture, pipeline.clone(), &[])?;
        let replay = crate::base::runtime()?.block_on(replayable.compare(Live::default(), None))?;
        let unmet = replay.expectations.iter().filter(|it| it.objection.is_some()).map(|it| it.words());
        Ok(replay.differences.iter().map(|it| it.what.clone()).chain(unmet).next())
    };
    match (first_fault(fixture.clone())?, first_fault(fixture.clone().with_redaction()?)?) {
        (None, Some(fault)) => {
            Err(Error::new(format!("with those masks the run would not replay, so nothing was saved: {fault}"))
                .hint("Leave out of the pattern what the pipeline computes with, such as numbers or part of a word."))
        }
        _ => Ok(()),
    }
}

/// Freezes the current branch. What a fixture that it replaces expected or set is kept. Also says where keys were masked.
pub fn save(run: &Run, path: &Path, saving: &Saving, progress: &Progress) -> Result<(Fixture, Option<String>)> {
    let (mut fixture, mut expected, mut known) = (Fixture::freeze(run)?, Vec::new(), Vec::new());
    if fixture.handoffs.is_empty() {
        return Err(Error::new("there is no handoff to save yet").hint("Run a step first."));
    } else if let Some(error) = outage(run).filter(|_| !saving.even_if_down) {
        let hint =
            "A fixture of it would pass and check nothing from there on. Finish the run, or use `baton save --force`.";
        return Err(error
            .prefixed("nothing was saved, since the run ended on a failed call: ")
            .hint(hint)
            .of_kind(ErrorKind::Failed));
    } else if fixture.driver.follows_a_pipeline() && !saving.ignore.is_empty() {
        return Err(
            Error::new("--ignore is for the requests of an app").hint("A pipeline's prompts follow from its fixture.")
        );
    }
    if let Some(stored) = existing(path, saving.replace)? {
        fixture.keep_settings_of(&stored);
        if let Ok(old) = stored.run() {
            expected = expect::carried_over(&stored, [&old, run], &Counterparts::between(&old, run))?;
        }
        known = stored.judged;
    }
    let kept = expected.len();
    for (name, source) in &saving.expect {
        expected.push((expect::named(&fixture, run, name)?, source.clone()));
    }
    // One that was kept may have masks in it, and is checked by the next test.
    let checked = if fixture.redacted.is_empty() { &expected[..] } else { &expected[kept..] };
    fixture.judged = if fixture.redacted.is_empty() { Vec::new() } else { known.clone() };
    let model = saving.judge.as_deref().or(known.last().map(|it| &*it.model));
    let is_judged = checked.iter().any(|(_, source)| Condition::unchecked(source).is_judged());
    let mut judge = (saving.may_ask && is_judged).then(|| Judge::new(model, run, &known));
    for expectation in checked {
        expect::add_answers(&mut fixture, expect::require(run, expectation, &known, judge.as_mut())?);
    }
    expect::add(&mut fixture, expected);
    for (kept, given) in [(&mut fixture.ignore, &saving.ignore), (&mut fixture.redact, &saving.redact)] {
        given.iter().try_for_each(|source| pattern(source).map(drop))?;
        kept.retain(|source| !given.contains(source));
        kept.extend(given.iter().cloned());
    }
    check_redaction(&fixture, &saving.redact)?;
    progress.commit()?;
    let masked = fixture.write(path, &own_keys(), if saving.replace { Existing::Replace } else { Existing::Refuse })?;
    Ok((fixture, masked))
}
