//! Where a run that follows the pipeline's rules pauses for a person.

use super::{Condition, Engine};
use crate::base::{Error, Result, text};
use crate::findings::Finding;
use crate::handoff::{Outcome, Verdict};
use crate::pipeline::Pipeline;
use crate::pipeline::route::HUMAN;
use crate::session::{Action, HandoffEvent, HandoffId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Breakpoint {
    /// As it was typed.
    pub spec: String,
    on: On,
    /// Names that are inferred have no case to rely on.
    ignores_case: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum On {
    Agent { name: String, before: bool, after: bool },
    Check(Outcome),
    Finding,
    Condition(Condition),
}

/// A breakpoint that has paused the run, at a handoff that is not yet decided.
#[derive(Clone, Debug)]
pub struct Hit {
    pub handoff: HandoffId,
    pub spec: String,
    /// Why the expression could not be worked out, which pauses too.
    pub error: Option<String>,
    /// The fault that it has paused at.
    pub finding: Option<Box<Finding>>,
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
            (Breakpoint::FINDING, _) => Some(Self::Finding),
            (_, Some(("to", name))) => Some(agent(name, true, false)),
            (_, Some(("from", name))) => Some(agent(name, false, true)),
            _ => is_name(spec).then(|| agent(spec, true, true)),
        }
    }
}

impl Breakpoint {
    pub const WARN: &str = "warn";
    pub const FAIL: &str = "fail";
    pub const FINDING: &str = "finding";

    /// With no pipeline, the agents and their fields are not known until they run, so any name is taken.
    pub fn parse(spec: &str, pipeline: Option<&Pipeline>) -> Result<Self> {
        let spec = spec.trim();
        let on = match (On::shaped_like(spec), pipeline) {
            (_, Some(pipeline)) if pipeline.agent(spec).is_ok() => {
                On::Agent { name: spec.to_owned(), before: true, after: true }
            }
            (Some(On::Agent { name, before, after }), Some(pipeline)) => {
                require_agent(pipeline, &name, before, after)?;
                On::Agent { name, before, after }
            }
            (Some(On::Agent { name, before, after }), None) if !name.is_empty() && is_name(&name) => {
                On::Agent { name: name.to_lowercase().replace('-', "_"), before, after }
            }
            (Some(on @ (On::Check(_) | On::Finding)), _) => on,
            _ => On::Condition(Condition::parse(spec, pipeline, |_| true)?),
        };
        Ok(Self { spec: spec.to_owned(), on, ignores_case: pipeline.is_none() })
    }

    fn names(&self, agent: &str) -> bool {
        self.agent().is_some_and(|name| name == agent || self.ignores_case && name.eq_ignore_ascii_case(agent))
    }

    pub fn stops_before(&self, agent: &str) -> bool {
        matches!(self.on, On::Agent { before: true, .. }) && self.names(agent)
    }

    /// Whether it could stop at the agent's reply.
    pub fn may_stop_after(&self, agent: &str) -> bool {
        !matches!(self.on, On::Agent { after, .. } if !after || !self.names(agent))
    }

    /// The first that a handoff meets. `senders` are the names of its agent, and `receivers` are those that a stop here would come before.
    pub fn first_hit(
        breakpoints: &[Self],
        handoff: &HandoffEvent,
        [senders, receivers]: [&[String]; 2],
        holds: impl Fn(&Condition) -> Result<bool, String>,
    ) -> Option<Hit> {
        breakpoints.iter().find_map(|it| {
            let met = match &it.on {
                On::Agent { .. } => Ok(senders.iter().any(|name| it.may_stop_after(name))
                    || receivers.iter().any(|name| it.stops_before(name))),
                On::Check(result) => Ok(handoff.checks.iter().any(|check| check.result == *result)),
                On::Finding => Ok(false),
                On::Condition(condition) => holds(condition),
            };
            (met != Ok(false)).then(|| Hit { error: met.err(), ..it.hit(handoff.id) })
        })
    }

    /// `fault` is looked for only if one of them is `finding`.
    pub fn hit_by_a_fault(breakpoints: &[Self], id: HandoffId, fault: impl FnOnce() -> Option<Finding>) -> Option<Hit> {
        let breakpoint = breakpoints.iter().find(|it| it.on == On::Finding)?;
        Some(Hit { finding: Some(fault()?.into()), ..breakpoint.hit(id) })
    }

    pub fn hit(&self, handoff: HandoffId) -> Hit {
        Hit { handoff, spec: self.spec.clone(), error: None, finding: None }
    }

    pub fn agent(&self) -> Option<&str> {
        if let On::Agent { name, .. } = &self.on { Some(name) } else { None }
    }
}

impl Hit {
    pub fn words(&self) -> String {
        let error = self.error.as_ref().map(|why| format!(", which cannot be worked out: {why}"));
        let why = error.or_else(|| Some(format!(", for {}", self.finding.as_ref()?.headline().trim_end_matches('.'))));
        format!("Paused at {} by the breakpoint `{}`{}", self.handoff, self.spec, why.unwrap_or_default())
    }
}

fn require_agent(pipeline: &Pipeline, name: &str, before: bool, after: bool) -> Result<()> {
    if before && after {
        let known = pipeline.agents.iter().map(|agent| agent.name.as_str()).chain([
            Breakpoint::WARN,
            Breakpoint::FAIL,
            Breakpoint::FINDING,
        ]);
        let hint = format!("{} An expression reads like payload.risk == 'high'.", text::suggest(name, known));
        return Err(Error::new(format!("unknown breakpoint `{name}`")).hint(hint));
    }
    pipeline.agent(name)?;
    let is_sent_to = pipeline.agents.iter().flat_map(|it| pipeline.successors_of(it)).any(|next| next.name == name);
    if before && name != HUMAN && !is_sent_to {
        return Err(Error::new(format!("no agent sends to {name}")).hint(format!("from:{name} pauses after it.")));
    }
    Ok(())
}

impl Engine<'_> {
    /// The first breakpoint that an undecided handoff meets. One that is about to be held stops the run anyway.
    pub fn hit(&self, breakpoints: &[Breakpoint], id: HandoffId) -> Option<Hit> {
        let ruling = self.ruling(id);
        let handoff = self.run.handoffs.get(&id).filter(|_| ruling.action != Action::Hold)?;
        let receivers = if handoff.verdict == Verdict::Fail { ruling.to.as_slice() } else { &handoff.to };
        let agents = [std::slice::from_ref(&handoff.slot.agent), receivers];
        Breakpoint::first_hit(breakpoints, handoff, agents, |condition| self.holds(condition, handoff))
            .or_else(|| Breakpoint::hit_by_a_fault(breakpoints, id, || self.fault_at(handoff)))
    }
}
