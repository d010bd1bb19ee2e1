//! What a fixture expects of its handoffs, and whether another run of the same pipeline meets it.

use crate::base::{Error, Result, text};
use crate::engine::{Condition, Engine};
use crate::pipeline::Pipeline;
use crate::session::{Fixture, FrozenHandoff, Handoff, HandoffId, Origin, Run};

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
    pub fn words(&self) -> String {
        match &self.objection {
            None if self.stale => format!("! {} {} meets `{}` only on a stale reply", self.id, self.agent, self.source),
            None => format!("✓ {} {} meets `{}`", self.id, self.agent, self.source),
            Some(objection) => format!("✗ {} {} misses what is expected: {objection}", self.id, self.agent),
        }
    }
}

/// What a turn ended on answers to what it ends on now, however many attempts that takes. Any other handoff
/// answers to the same attempt.
fn counterpart<'a>(old: &Run, id: HandoffId, new: &'a Run) -> Option<&'a Handoff> {
    let (stored, standing) = old.find(id)?;
    if !standing.is_replaced() {
        return new.latest_in(new.branch(), &stored.turn_id);
    }
    let place = |handoff: &Handoff| (handoff.slot.attempt, handoff.origin == Origin::Edit);
    let alike = |run: &'_ Run| -> Vec<HandoffId> {
        let alike =
            run.history().filter(|(handoff, _)| handoff.turn_id == stored.turn_id && place(handoff) == place(stored));
        alike.map(|(handoff, _)| handoff.id).collect()
    };
    let nth = alike(old).iter().position(|&other| other == id)?;
    new.find(*alike(new).get(nth)?).map(|(handoff, _)| handoff)
}

/// Each expression with the stored handoff that it is on. A mistake in one is found before any call.
pub fn read(fixture: &Fixture, pipeline: &Pipeline) -> Result<Vec<(HandoffId, Condition)>> {
    fixture.stray_expect.clone().map_or(Ok(()), Err)?;
    let written = fixture.handoffs.iter().flat_map(|frozen| frozen.expect.iter().map(move |source| (frozen, source)));
    let parse = |(frozen, source): (&FrozenHandoff, &String)| {
        let condition = Condition::parse(source, Some(pipeline), |agent| agent.name == frozen.from);
        Ok((frozen.id, condition.map_err(|error| error.prefixed(&format!("what {} expects, ", frozen.id)))?))
    };
    written.map(parse).collect()
}

pub fn judge(conditions: Vec<(HandoffId, Condition)>, old: &Run, engine: Engine<'_>) -> Vec<Expectation> {
    let judge = |(id, condition): (HandoffId, Condition)| {
        let now = counterpart(old, id, engine.run);
        let stale = now.and_then(|handoff| handoff.answer.as_ref()).is_some_and(|call| call.stale);
        let objection = match now {
            Some(handoff) => engine.objection(&condition, handoff),
            None => Some(format!("the run never gets there, so `{}` was not checked", condition.source())),
        };
        let agent = old.find(id).map(|(stored, _)| stored.slot.agent.clone()).unwrap_or_default();
        Expectation { id, agent, source: condition.source().to_owned(), objection, stale }
    };
    conditions.into_iter().map(judge).collect()
}

/// Moves what `old` expects onto the fixture that replaces it. People wrote those, so none may be lost.
pub fn carry_over(old: &Fixture, new: &mut Fixture) -> Result<()> {
    let mut expecting = old.handoffs.iter().filter(|frozen| !frozen.expect.is_empty()).peekable();
    if expecting.peek().is_none() {
        return Ok(());
    }
    let (before, after) = (old.thaw()?.0, new.thaw()?.0);
    for stored in expecting {
        let id = counterpart(&before, stored.id, &after).map(|handoff| handoff.id);
        let Some(frozen) = new.handoffs.iter_mut().find(|frozen| Some(frozen.id) == id) else {
            let cause = format!(
                "the fixture expects something of {} {}, and this run has no such handoff",
                stored.id, stored.from
            );
            return Err(Error::new(cause).hint("Take that `expect` out of the fixture first, or name another file."));
        };
        frozen.expect.extend(stored.expect.iter().cloned());
    }
    Ok(())
}

/// Adds an expression that holds in `run`, which the fixture was frozen from.
pub fn add(fixture: &mut Fixture, run: &Run, id: HandoffId, source: &str) -> Result<()> {
    let ids = text::join(fixture.handoffs.iter().map(|frozen| frozen.id), ", ");
    let (Some(frozen), Some((handoff, _))) = (fixture.handoffs.iter_mut().find(|frozen| frozen.id == id), run.find(id))
    else {
        return Err(Error::new(format!("the fixture has no handoff {id}")).hint(format!("Choose from: {ids}.")));
    };
    let pipeline = run.current_pipeline()?;
    let condition = Condition::parse(source, Some(&pipeline), |agent| agent.name == frozen.from)?;
    if let Some(objection) = (Engine { run, pipeline: &pipeline }).objection(&condition, handoff) {
        return Err(Error::new(format!("{id} does not meet it, so nothing was saved: {objection}"))
            .hint("Correct the expression, or take it out of the fixture."));
    }
    let source = condition.source().to_owned();
    frozen.expect.extend((!frozen.expect.contains(&source)).then_some(source));
    Ok(())
}
