//! An expression about one handoff, as a breakpoint or an expectation has it.

use serde_json::{Map, Value};

use super::Engine;
use crate::base::{Error, Result, text};
use crate::expr::{self, Scope};
use crate::handoff::{self, Fields};
use crate::pipeline::{Agent, Pipeline};
use crate::session::Handoff;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    pub source: String,
    /// The dotted paths that it mentions.
    reads: Vec<String>,
}

impl Condition {
    /// Refuses a name that no handoff of the agents that it is `about` can have: it would never hold, and never say why.
    pub fn parse(source: &str, pipeline: &Pipeline, about: impl Fn(&Agent) -> bool) -> Result<Self> {
        let reads = pipeline.check_condition(source, about).map_err(|Error { cause, hint }| Error {
            cause: format!("in `{}`: {cause}", text::excerpt(source, 80)),
            hint,
        })?;
        Ok(Self { source: source.trim().to_owned(), reads })
    }
}

impl Engine<'_> {
    /// Why the condition does not hold, with the values that it read.
    pub fn objection(&self, condition: &Condition, handoff: &Handoff) -> Option<String> {
        match self.sight(handoff) {
            Ok(scope) => handoff::objection_of(&condition.source, &condition.reads, &scope),
            Err(error) => Some(error.cause),
        }
    }

    /// A condition on fields that the sender never has is not about its handoffs, and a missing field is no fault.
    pub(super) fn holds(&self, condition: &Condition, handoff: &Handoff) -> Result<bool, String> {
        let scope = self.sight(handoff).map_err(|error| error.cause)?;
        let is_missing = |path: &String| !matches!(expr::value(path, &scope), Ok(Some(_)));
        let schema = self.pipeline.agent(&handoff.slot.agent).map(|agent| agent.contract.schema.fields(&[]));
        let is_foreign = |path: &String| {
            let field = path.split('.').nth(1).unwrap_or_default();
            is_missing(path) && matches!(&schema, Ok(Fields::Only(own)) if !own.contains(&field))
        };
        let mut fields = condition.reads.iter().filter(|path| path.starts_with("payload.")).peekable();
        if fields.peek().is_some() && fields.all(is_foreign) {
            return Ok(false);
        }
        match expr::is_true(&condition.source, &scope) {
            Err(_) if condition.reads.iter().any(is_missing) => Ok(false),
            result => result,
        }
    }

    fn sight(&self, handoff: &Handoff) -> Result<Scope> {
        let checks: Map<String, Value> =
            handoff.checks.iter().map(|check| (check.name.clone(), check.result.word().into())).collect();
        Ok((self.setting(&handoff.slot)?.1)
            .with("payload", &handoff.value().unwrap_or_default())
            .with("raw", &handoff.answer.as_ref().map_or("", |call| &call.reply.text).into())
            .with("verdict", &handoff.verdict.outcome().word().into())
            .with("checks", &checks.into()))
    }
}
