//! What a fixture expects of its handoffs, and whether another run meets it.

use crate::base::{Error, Result, text};
use crate::engine::{Condition, Engine};
use crate::pipeline::Pipeline;
use crate::session::{Counterparts, Fixture, FrozenHandoff, Handoff, HandoffId, Run};

pub struct Expectation {
    /// The stored handoff that it is written on.
    pub id: HandoffId,
    pub agent: String,
    pub source: String,
    /// Why it does not hold.
    pub objection: Option<String>,
    /// The reply that it was put to answered another prompt, so it proves nothing of this one.
    pub stale: bool,
}

impl Expectation {
    pub fn is_met(&self) -> bool {
        self.objection.is_none() && !self.stale
    }

    pub fn words(&self) -> String {
        match &self.objection {
            None if self.stale => format!("✗ {} {} meets `{}` only on a stale reply", self.id, self.agent, self.source),
            None => format!("✓ {} {} meets `{}`", self.id, self.agent, self.source),
            Some(objection) => format!("✗ {} {} misses what is expected: {objection}", self.id, self.agent),
        }
    }
}

/// One about an agent that the pipeline no longer has may be about any, since it may have been renamed.
fn parse(source: &str, agent: &str, pipeline: Option<&Pipeline>) -> Result<Condition> {
    let is_gone = pipeline.is_some_and(|pipeline| pipeline.agent(agent).is_err());
    Condition::parse(source, pipeline, |it| it.name == agent || is_gone)
}

fn objection(condition: &Condition, handoff: &Handoff, run: &Run, pipeline: Option<&Pipeline>) -> Option<String> {
    match pipeline {
        Some(pipeline) => Engine { run, pipeline }.objection(condition, handoff),
        None => condition.objection_alone(handoff),
    }
}

/// Each expression with the stored handoff that it is on. A mistake in one is found before any call.
pub fn read(fixture: &Fixture, pipeline: Option<&Pipeline>) -> Result<Vec<(HandoffId, Condition)>> {
    fixture.stray_expect.clone().map_or(Ok(()), Err)?;
    let written = fixture.handoffs.iter().flat_map(|frozen| frozen.expect.iter().map(move |source| (frozen, source)));
    let each = |(frozen, source): (&FrozenHandoff, &String)| {
        let located = |error: Error| error.prefixed(&format!("what {} expects, ", frozen.id));
        Ok((frozen.id, parse(source, &frozen.from, pipeline).map_err(located)?))
    };
    written.map(each).collect()
}

pub fn judge(
    conditions: Vec<(HandoffId, Condition)>,
    [old, new]: [&Run; 2],
    counterparts: &Counterparts,
    pipeline: Option<&Pipeline>,
) -> Vec<Expectation> {
    let judge = |(id, condition): (HandoffId, Condition)| {
        let now = counterparts.handoff(old, id, new);
        let stale = now.and_then(|handoff| handoff.answer.as_ref()).is_some_and(|call| call.stale);
        let objection = match now {
            Some(handoff) => objection(&condition, handoff, new, pipeline),
            None => Some(format!("the run never gets there, so `{}` was not checked", condition.source())),
        };
        let agent = old.find(id).map(|(stored, _)| stored.slot.agent.clone()).unwrap_or_default();
        Expectation { id, agent, source: condition.source().to_owned(), objection, stale }
    };
    conditions.into_iter().map(judge).collect()
}

/// What `stored` expects, each with the handoff of `new` that it is now about. People wrote those, so none may be lost.
pub fn carried_over(
    stored: &Fixture,
    [old, new]: [&Run; 2],
    counterparts: &Counterparts,
) -> Result<Vec<(HandoffId, String)>> {
    let mut carried = Vec::new();
    for frozen in stored.handoffs.iter().filter(|frozen| !frozen.expect.is_empty()) {
        let Some(now) = counterparts.handoff(old, frozen.id, new) else {
            let cause = format!(
                "the fixture expects something of {} {}, and this run has no such handoff",
                frozen.id, frozen.from
            );
            return Err(Error::new(cause).hint("Take that `expect` out of the fixture first, or name another file."));
        };
        carried.extend(frozen.expect.iter().map(|source| (now.id, source.clone())));
    }
    Ok(carried)
}

/// The handoff of `run`'s fixture that an id names, or the last of the agent with that name. Where one conversation of
/// several was changed, that is the one that is meant.
pub fn named(fixture: &Fixture, run: &Run, name: &str) -> Result<HandoffId> {
    let by_id = fixture.handoffs.iter().find(|frozen| name.parse::<HandoffId>().is_ok_and(|id| id == frozen.id));
    let is_changed = |id| run.find(id).is_some_and(|(it, _)| it.conversation.as_deref() == run.changed_conversation());
    let its = || fixture.handoffs.iter().filter(|frozen| frozen.from == name).max_by_key(|it| is_changed(it.id));
    by_id.or_else(its).map(|frozen| frozen.id).ok_or_else(|| {
        let known = text::join(fixture.handoffs.iter().map(|frozen| format!("{} {}", frozen.id, frozen.from)), ", ");
        Error::new(format!("the fixture has no handoff {name}, and no agent of that name"))
            .hint(format!("Choose from: {}.", text::excerpt(&known, 400)))
    })
}

/// Refuses an expression that does not hold for a handoff of `run`.
pub fn require(run: &Run, id: HandoffId, source: &str) -> Result<()> {
    let pipeline = run.driver().follows_a_pipeline().then(|| run.current_pipeline()).transpose()?;
    let (handoff, _) = run.locate(id)?;
    let condition = parse(source, &handoff.slot.agent, pipeline.as_ref())?;
    objection(&condition, handoff, run, pipeline.as_ref()).map_or(Ok(()), |objection| {
        Err(Error::new(format!("{id} does not meet it, so nothing was saved: {objection}"))
            .hint("Correct the expression, or take it out of the fixture."))
    })
}

pub fn add(fixture: &mut Fixture, expected: Vec<(HandoffId, String)>) {
    for (id, source) in expected.into_iter().map(|(id, source)| (id, source.trim().to_owned())) {
        let frozen = fixture.handoffs.iter_mut().find(|frozen| frozen.id == id);
        frozen
            .filter(|frozen| !frozen.expect.contains(&source))
            .into_iter()
            .for_each(|it| it.expect.push(source.clone()));
    }
}
