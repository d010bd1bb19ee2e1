//! An expression about one handoff, as a breakpoint, an expectation or a loop's `done` has it.

use serde_json::{Map, Value};

use super::Engine;
use crate::base::{Error, Result, text};
use crate::expr::{self, Expression, Scope};
use crate::handoff::Fields;
use crate::pipeline::{Agent, Pipeline};
use crate::session::{Handoff, HandoffEvent};

/// One that has been checked against a pipeline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition(Expression);

impl Condition {
    /// Refuses a name that no handoff of the agents that it is `about` can have: it would never hold, and never say
    /// why. With no pipeline, it sees only the handoff itself.
    pub fn parse(source: &str, pipeline: Option<&Pipeline>, about: impl Fn(&Agent) -> bool) -> Result<Self> {
        if let Some(pipeline) = pipeline {
            let located = |error: Error| error.prefixed(&format!("in `{}`: ", text::excerpt(source, 80)));
            pipeline.check_condition(source, about).map_err(located)?;
        } else {
            let paths = expr::variables(source, expr::Kind::Expression).map_err(|fault| fault.error)?;
            let known = ["payload", "raw", "verdict", "checks"];
            if let Some(name) = paths.iter().filter_map(|path| path.split('.').next()).find(|it| !known.contains(it)) {
                return Err(Error::new(format!("unknown variable `{name}`")).hint(text::suggest(name, known)));
            }
        }
        Ok(Self(Expression::new(source.trim())))
    }

    /// With no pipeline, replies have all kinds of shapes, so one that lacks what it reads does not meet it.
    pub fn holds_alone(&self, handoff: &HandoffEvent, raw: &str) -> Result<bool, String> {
        match expr::is_true(&self.0.source, &about(handoff, raw, Scope::for_checks())) {
            Err(undecided) if undecided.is_wrong_type => Err(undecided.why),
            truth => Ok(truth == Ok(true)),
        }
    }

    /// With no pipeline: why it does not hold.
    pub fn objection_alone(&self, handoff: &Handoff) -> Option<String> {
        let raw = handoff.answer.as_ref().map_or("", |call| &call.reply.text);
        self.0.objection(&about(handoff, raw, Scope::for_checks()))
    }

    pub fn source(&self) -> &str {
        &self.0.source
    }
}

impl Engine<'_> {
    /// Why the condition does not hold, with the values that it read.
    pub fn objection(&self, condition: &Condition, handoff: &Handoff) -> Option<String> {
        self.visible(handoff).map_or_else(|error| Some(error.message), |(_, scope)| condition.0.objection(&scope))
    }

    pub(super) fn holds(&self, condition: &Condition, handoff: &Handoff) -> Result<bool, String> {
        let (agent, scope) = self.visible(handoff).map_err(|error| error.message)?;
        self.is_met(&condition.0, agent, &scope)
    }

    /// A condition on fields that the agent never has is not about its handoffs, and a missing field is no fault.
    pub(super) fn is_met(&self, condition: &Expression, agent: &Agent, scope: &Scope) -> Result<bool, String> {
        let is_foreign = |path: &String| {
            let field = path.split('.').nth(1).unwrap_or_default();
            scope.lacks(path) && matches!(agent.contract.schema.fields(&[]), Fields::Only(own) if !own.contains(&field))
        };
        let mut fields = condition.reads.iter().filter(|path| path.starts_with("payload.")).peekable();
        if fields.peek().is_some() && fields.all(is_foreign) {
            return Ok(false);
        }
        match expr::is_true(&condition.source, scope) {
            Err(it) if !it.is_wrong_type && condition.reads.iter().any(|path| scope.lacks(path)) => Ok(false),
            truth => truth.map_err(|undecided| undecided.why),
        }
    }

    fn visible(&self, handoff: &Handoff) -> Result<(&Agent, Scope)> {
        let (agent, scope) = self.setting(&handoff.slot, handoff.id)?;
        Ok((agent, about(handoff, handoff.answer.as_ref().map_or("", |call| &call.reply.text), scope)))
    }
}

fn about(handoff: &HandoffEvent, raw: &str, scope: Scope) -> Scope {
    let checks: Map<String, Value> =
        handoff.checks.iter().map(|check| (check.name.clone(), check.result.word().into())).collect();
    (scope.with("payload", &handoff.value().unwrap_or_default()))
        .with("raw", &raw.into())
        .with("verdict", &handoff.verdict.outcome().word().into())
        .with("checks", &checks.into())
}
