//! What a fixture expects of its handoffs, and whether another run meets it.

use super::judge::Judge;
use crate::base::{Error, Result, text};
use crate::engine::{Checked, Claim, Condition, OUTPUT};
use crate::expr::judge::Answer;
use crate::pipeline::Pipeline;
use crate::session::{Counterparts, Fixture, FrozenHandoff, Handoff, HandoffId, Run, Totals};

pub struct Expectation {
    /// The stored handoff that it is written on.
    pub id: HandoffId,
    pub agent: String,
    pub source: String,
    /// Why it does not hold.
    pub objection: Option<String>,
    /// The agent of a reply that it rests on, if that answered another prompt and so proves nothing of this one.
    pub stale: Option<String>,
    /// Those of a judge that it rests on.
    pub answers: Vec<Answer>,
    /// Set where a judge has yet to see what it is about.
    unjudged: Option<Claim>,
}

impl Expectation {
    pub fn is_met(&self) -> bool {
        self.objection.is_none() && self.stale.is_none() && self.unjudged.is_none()
    }

    pub fn words(&self) -> String {
        let Self { id, agent, source, .. } = self;
        match &self.objection {
            None if self.unjudged.is_some() => format!("✗ {id} {agent}: `{source}` has not been judged for this text"),
            None if let Some(whose) = &self.stale => {
                format!("✗ {id} {agent} meets `{source}` only on a stale reply of {whose}")
            }
            None => format!("✓ {id} {agent} meets `{source}`"),
            Some(objection) => format!("✗ {id} {agent} misses what is expected: {objection}"),
        }
    }
}

/// Has a model judge what the fixture has no answer for: `model`, or the one that judged before. Gives what that took.
pub async fn ask_the_judge(
    all: &mut [Expectation],
    fixture: &Fixture,
    run: &Run,
    model: Option<&str>,
) -> Result<Totals> {
    if all.iter().all(|it| it.unjudged.is_none()) {
        return Ok(Totals::default());
    }
    let mut judge = Judge::new(model.or(fixture.judged.last().map(|it| &*it.model)), run, &fixture.judged);
    for expectation in all {
        let Some(claim) = expectation.unjudged.take() else { continue };
        Checked { objection: expectation.objection, answers: expectation.answers, .. } = judge.settle(&claim).await?;
    }
    Ok(judge.spent)
}

/// One about an agent that the pipeline no longer has may be about any, since it may have been renamed.
fn parse(source: &str, agent: &str, pipeline: Option<&Pipeline>) -> Result<Condition> {
    let is_gone = pipeline.is_some_and(|pipeline| pipeline.agent(agent).is_err());
    Condition::expectation(source, pipeline, |it| it.name == agent || is_gone)
}

/// What is expected of the output goes with the end of the run, wherever that is now.
fn counterpart<'a>(
    condition: &Condition,
    id: HandoffId,
    [old, new]: [&'a Run; 2],
    counterparts: &Counterparts,
) -> Option<&'a Handoff> {
    let end = || new.ending().or_else(|| new.last_handoff()).filter(|_| condition.is_about_the_output());
    counterparts.handoff(old, id, new).or_else(end)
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

/// Calls no model.
pub fn judge(
    (fixture, conditions): (&Fixture, Vec<(HandoffId, Condition)>),
    [old, new]: [&Run; 2],
    counterparts: &Counterparts,
    pipeline: Option<&Pipeline>,
) -> Vec<Expectation> {
    let is_stale = |handoff: &&Handoff| handoff.answer.as_ref().is_some_and(|call| call.stale);
    let judge = |(id, condition): (HandoffId, Condition)| {
        let now = counterpart(&condition, id, [old, new], counterparts);
        let on_its_way = now.into_iter().flat_map(|it| std::iter::once(it).chain(new.ancestors(&it.slot)));
        let anywhere = new.history().map(|(it, _)| it).take_while(|_| condition.is_about_the_output());
        let stale = on_its_way.chain(anywhere).find(is_stale).map(|it| it.slot.agent.clone());
        let claim = now.map(|handoff| condition.put_to(handoff, new, pipeline));
        let unreached = || Checked {
            objection: Some(format!("the run never gets there, so `{}` was not checked", condition.source())),
            ..Checked::default()
        };
        let Checked { objection, answers, open } =
            claim.as_ref().map_or_else(unreached, |it| it.check(&fixture.judged));
        let agent = old.find(id).map(|(stored, _)| stored.slot.agent.clone()).unwrap_or_default();
        Expectation {
            id,
            agent,
            source: condition.source().to_owned(),
            objection,
            stale,
            answers,
            unjudged: open.and(claim),
        }
    };
    conditions.into_iter().map(judge).collect()
}

/// What `stored` expects, each with the handoff of `new` that it is now about. People wrote those, so none may be lost.
pub fn carried_over(
    stored: &Fixture,
    [old, new]: [&Run; 2],
    counterparts: &Counterparts,
) -> Result<Vec<(HandoffId, String)>> {
    let written = stored.handoffs.iter().flat_map(|frozen| frozen.expect.iter().map(move |source| (frozen, source)));
    let carry = |(frozen, source): (&FrozenHandoff, &String)| {
        let now = counterpart(&Condition::unchecked(source), frozen.id, [old, new], counterparts).ok_or_else(|| {
            let (id, agent) = (frozen.id, &frozen.from);
            Error::new(format!("the fixture expects something of {id} {agent}, and this run has no such handoff"))
                .hint("Take that `expect` out of the fixture first, or name another file.")
        })?;
        Ok((now.id, source.clone()))
    };
    written.map(carry).collect()
}

/// The handoff of `run`'s fixture that an id names, or the last of the agent with that name. Where one conversation of
/// several was changed, that is the one that is meant.
pub fn named(fixture: &Fixture, run: &Run, name: &str) -> Result<HandoffId> {
    let by_id = fixture.handoffs.iter().find(|frozen| name.parse::<HandoffId>().is_ok_and(|id| id == frozen.id));
    let is_changed = |id| run.find(id).is_some_and(|(it, _)| it.conversation.as_deref() == run.changed_conversation());
    let its = || fixture.handoffs.iter().filter(|frozen| frozen.from == name).max_by_key(|it| is_changed(it.id));
    let end = || run.ending().map(|it| it.id).or(fixture.handoffs.last().map(|it| it.id)).filter(|_| name == OUTPUT);
    by_id.or_else(its).map(|frozen| frozen.id).or_else(end).ok_or_else(|| {
        let known = text::join(fixture.handoffs.iter().map(|frozen| format!("{} {}", frozen.id, frozen.from)), ", ");
        Error::new(format!("the fixture has no handoff {name}, and no agent of that name"))
            .hint(format!("Choose from: {}.", text::excerpt(&known, 400)))
    })
}

/// Refuses an expression that does not hold for a handoff of `run`. With no `judge`, only the `known` answers count.
/// Gives those that it rests on.
pub fn require(
    run: &Run,
    (id, source): &(HandoffId, String),
    known: &[Answer],
    judge: Option<&mut Judge>,
) -> Result<Vec<Answer>> {
    let pipeline = run.driver().follows_a_pipeline().then(|| run.current_pipeline()).transpose()?;
    let (handoff, _) = run.locate(*id)?;
    let claim = parse(source, &handoff.slot.agent, pipeline.as_ref())?.put_to(handoff, run, pipeline.as_ref());
    let checked = match (claim.check(known), judge) {
        (Checked { open: Some(_), .. }, Some(judge)) => crate::base::runtime()?.block_on(judge.settle(&claim))?,
        (Checked { open: Some(_), .. }, None) => {
            return Err(
                Error::new(format!("a model must judge `{source}`, so nothing was saved")).hint("Use `baton save`.")
            );
        }
        (checked, _) => checked,
    };
    checked.objection.map_or(Ok(checked.answers), |objection| {
        Err(Error::new(format!("{id} does not meet it, so nothing was saved: {objection}"))
            .hint("Correct the expression, or take it out of the fixture."))
    })
}

pub fn add_answers(fixture: &mut Fixture, answers: impl IntoIterator<Item = Answer>) {
    for answer in answers {
        fixture.judged.extend((!fixture.judged.contains(&answer)).then_some(answer));
    }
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
