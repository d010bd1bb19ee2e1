//! What a run's handoffs are held to. Judging an edit and reading a breakpoint need no more than this and the run.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use crate::base::Result;
use crate::capture::Checker;
use crate::engine::{Breakpoint, Engine};
use crate::handoff::{Check, FieldRule, Form, Outcome};
use crate::pipeline::{Agent, Pipeline};
use crate::session::{Handoff, HandoffEvent, Onward, Origin, Run, Slot};

#[derive(Clone)]
pub enum Rules {
    Pipeline(Arc<Pipeline>),
    /// What each request declares, and the user's contracts.
    Requests(Arc<Checker>),
}

impl Rules {
    pub fn pipeline(&self) -> Option<&Arc<Pipeline>> {
        if let Self::Pipeline(pipeline) = self { Some(pipeline) } else { None }
    }

    /// The handoff that would replace `old`. An edit is judged in full.
    pub fn judge_edit(&self, run: &Run, old: &Handoff, payload: Value, by: &str) -> Result<HandoffEvent> {
        let checker = match self {
            Self::Pipeline(pipeline) => return Engine { run, pipeline }.judge_edit(old, payload, by),
            Self::Requests(checker) => checker,
        };
        let slot = Slot { replaces: Some(old.id), ..old.slot.clone() };
        let edit = checker.edit(run, old, &payload)?.into_handoff(run, slot, Some(&payload));
        let onward = Onward { unknown: Checker::unsendable(old, &payload), ..edit.onward };
        Ok(HandoffEvent { origin: Origin::Edit, is_rerun: false, by: Some(by.to_owned()), onward, ..edit })
    }

    /// The checklist of an edit of `old` that cannot be read.
    pub fn unreadable(&self, old: &Handoff, why: String) -> Vec<Check> {
        match self.sender(old) {
            Some(agent) => agent.contract.unreadable(why).checks,
            None => vec![Check::plain(Check::PARSED, Outcome::Fail, Some(why))],
        }
    }

    fn sender(&self, handoff: &Handoff) -> Option<&Agent> {
        self.pipeline()?.agent(&handoff.slot.agent).ok()
    }

    /// The form in which a person writes an edit of `old`.
    pub fn form_of(&self, old: &Handoff) -> Form {
        self.sender(old).map_or_else(|| Checker::form_of(old), |agent| Form::of(&agent.contract))
    }

    /// The fields of `old` that Baton fills in, whatever an edit says.
    pub fn filled_fields(&self, old: &Handoff) -> impl Iterator<Item = &String> {
        self.sender(old).into_iter().flat_map(|agent| &agent.fill).map(|(name, _)| name)
    }

    pub fn field_rule(&self, old: &Handoff, pointer: &str) -> FieldRule {
        let rule = match self {
            Self::Pipeline(_) => self.sender(old).map(|agent| agent.contract.schema.rule_at(pointer)),
            Self::Requests(_) => Checker::field_rule(old, pointer),
        };
        rule.unwrap_or_default()
    }

    pub fn breakpoint(&self, spec: &str) -> Result<Breakpoint> {
        Breakpoint::parse(spec, self.pipeline().map(Arc::as_ref))
    }

    /// With no pipeline, agents are known only as they appear.
    pub fn agents<'a>(&'a self, run: &'a Run) -> Vec<&'a String> {
        if let Some(pipeline) = self.pipeline() {
            return pipeline.agents.iter().map(|agent| &agent.name).collect();
        }
        let answered = run.history().filter(|(it, _)| it.answer.is_some());
        Vec::from_iter(answered.flat_map(|(it, _)| it.to.iter().chain([&it.slot.agent])).collect::<BTreeSet<_>>())
    }
}
