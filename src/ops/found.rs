//! The findings of a run and of an edit, with those in the prompts that a pipeline is about to send.

use super::rules::Rules;
use crate::engine::{self, Engine};
use crate::findings::{self, Finding, Findings};
use crate::session::{Handoff, HandoffEvent, Run, State};

/// Of the handoffs that are open, so many are followed into their receivers' prompts.
const MOST_AHEAD: usize = 8;

pub fn findings_of(run: &Run) -> Findings {
    let open = Vec::from_iter(run.open_handoffs().filter(|(_, it)| it.state == State::Open).take(MOST_AHEAD));
    let pipeline =
        (run.driver().follows_a_pipeline() && !open.is_empty()).then(|| run.current_pipeline().ok()).flatten();
    let mut found = findings::of(run);
    if let Some(pipeline) = &pipeline {
        found.add(open.into_iter().filter_map(|(handoff, _)| Engine { run, pipeline }.fault_ahead(handoff)));
    }
    found
}

impl Rules {
    /// Those that `edit` would have in the place of `old`.
    pub fn findings_of_edit(&self, run: &Run, old: &Handoff, edit: HandoffEvent) -> Vec<Finding> {
        let (mut run, id) = (run.clone(), edit.id);
        let edit = HandoffEvent { links: old.links.clone(), conversation: old.conversation.clone(), ..edit };
        let is_applied = engine::replace(&run, old.id, edit).into_iter().all(|event| run.apply(event).is_ok());
        let Some((edit, _)) = run.find(id).filter(|_| is_applied) else { return Vec::new() };
        let ahead = self.pipeline().and_then(|pipeline| Engine { run: &run, pipeline }.fault_ahead(edit));
        findings::at(&run, id).into_iter().chain(ahead).collect()
    }
}
