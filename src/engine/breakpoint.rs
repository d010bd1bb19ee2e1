//! Where a run that follows the pipeline's rules pauses for a person.

use super::{Condition, Engine};
use crate::base::{Error, Result, text};
use crate::handoff::{Outcome, Verdict};
use crate::pipeline::Pipeline;
use crate::pipeline::route::HUMAN;
use crate::session::{Action, Handoff, HandoffEvent, HandoffId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Breakpoint {
    /// As it was typed.
    pub spec: String,
    on: On,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum On {
    Agent { name: String, before: bool, after: bool },
    Check(Outcome),
    Condition(Condition),
}

/// A breakpoint that has paused the run, at a handoff that is not yet decided.
#[derive(Clone, Debug)]
pub struct Hit {
    pub handoff: HandoffId,
    pub spec: String,
    /// Why the expression could not be worked out, which pauses too.
    pub fault: Option<String>,
}

fn is_name(word: &str) -> bool {
    word != "true" && word.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
}

impl On {
    /// By its form alone. `None` is an expression.
    fn shaped_like(spec: &str) -> Option<Self> {
        let agent = |name: &str, before, after| Self::Agent { name: name.trim().to_owned(), before, after };
        match (spec, spec.split_once(':')) {
            (Breakpoint::WARN | "warning", _) => Some(Self::Check(Outcome::Warn)),
            (Breakpoint::FAIL, _) => Some(Self::Check(Outcome::Fail)),
            (_, Some(("to", name))) => Some(agent(name, true, false)),
            (_, Some(("from", name))) => Some(agent(name, false, true)),
            _ => is_name(spec).then(|| agent(spec, true, true)),
        }
    }
}

impl Breakpoint {
    pub const WARN: &str = "warn";
    pub const FAIL: &str = "fail";

    pub fn parse(spec: &str, pipeline: &Pipeline) -> Result<Self> {
        let spec = spec.trim();
        let is_sent_to = |name: &str| {
            name == HUMAN
                || pipeline.agents.iter().flat_map(|it| pipeline.successors_of(it)).any(|next| next.name == name)
        };
        let on = match On::shaped_like(spec) {
            _ if pipeline.agent(spec).is_ok() => On::Agent { name: spec.to_owned(), before: true, after: true },
            Some(On::Agent { before: true, after: true, .. }) => {
                let known = pipeline.agents.iter().map(|agent| agent.name.as_str()).chain([Self::WARN, Self::FAIL]);
                let hint = format!("{} An expression reads like payload.risk == 'high'.", text::suggest(spec, known));
                return Err(Error::new(format!("unknown breakpoint `{spec}`")).hint(hint));
            }
            Some(On::Agent { name, before, after }) => {
                pipeline.agent(&name)?;
                if before && !is_sent_to(&name) {
                    let hint = format!("from:{name} pauses after it.");
                    return Err(Error::new(format!("no agent sends to {name}")).hint(hint));
                }
                On::Agent { name, before, after }
            }
            Some(on) => on,
            None => On::Condition(Condition::parse(spec, pipeline, |_| true)?),
        };
        Ok(Self { spec: spec.to_owned(), on })
    }

    /// An app's agents and fields are not known until it runs, so any name is taken.
    pub fn parse_for_an_app(spec: &str) -> Result<Self> {
        let spec = spec.trim();
        let on = match On::shaped_like(spec) {
            Some(On::Agent { name, before, after }) if !name.is_empty() && is_name(&name) => {
                On::Agent { name: name.to_lowercase().replace('-', "_"), before, after }
            }
            Some(on @ On::Check(_)) => on,
            _ => On::Condition(Condition::parse_for_an_app(spec)?),
        };
        Ok(Self { spec: spec.to_owned(), on })
    }

    /// Whether it holds an app's request.
    pub fn stops_before(&self, agent: &str) -> bool {
        matches!(&self.on, On::Agent { name, before: true, .. } if name.eq_ignore_ascii_case(agent))
    }

    /// Whether it could hold the reply.
    pub fn may_stop_after(&self, agent: &str) -> bool {
        !matches!(&self.on, On::Agent { name, after, .. } if !after || !name.eq_ignore_ascii_case(agent))
    }

    pub fn hit_in_an_app(&self, handoff: &HandoffEvent, raw: &str) -> Option<Hit> {
        let met = match &self.on {
            On::Agent { .. } => Ok(self.may_stop_after(&handoff.slot.agent)),
            On::Check(result) => Ok(handoff.checks.iter().any(|check| check.result == *result)),
            On::Condition(condition) => condition.holds_in_an_app(handoff, raw),
        };
        (met != Ok(false)).then(|| Hit { handoff: handoff.id, spec: self.spec.clone(), fault: met.err() })
    }

    pub fn agent(&self) -> Option<&str> {
        if let On::Agent { name, .. } = &self.on { Some(name) } else { None }
    }
}

impl Hit {
    pub fn words(&self) -> String {
        let fault = self.fault.as_ref().map(|why| format!(", which cannot be worked out: {why}")).unwrap_or_default();
        format!("Paused at {} by the breakpoint `{}`{fault}", self.handoff, self.spec)
    }
}

impl Engine<'_> {
    /// The first breakpoint that an undecided handoff meets. One that is about to be held stops the run anyway.
    pub fn hit(&self, breakpoints: &[Breakpoint], id: HandoffId) -> Option<Hit> {
        let handoff = self.run.handoffs.get(&id).filter(|_| self.ruling(id).action != Action::Hold)?;
        breakpoints.iter().find_map(|breakpoint| match self.meets(&breakpoint.on, handoff) {
            Ok(false) => None,
            met => Some(Hit { handoff: id, spec: breakpoint.spec.clone(), fault: met.err() }),
        })
    }

    fn meets(&self, on: &On, handoff: &Handoff) -> Result<bool, String> {
        Ok(match on {
            On::Agent { name, before, after } => {
                let arrives = match handoff.verdict {
                    Verdict::Fail => self.ruling(handoff.id).to.as_ref() == Some(name),
                    _ => handoff.to.contains(name),
                };
                *before && arrives || *after && handoff.slot.agent == *name
            }
            On::Check(result) => handoff.checks.iter().any(|check| check.result == *result),
            On::Condition(condition) => self.holds(condition, handoff)?,
        })
    }
}
