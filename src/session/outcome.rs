//! Where a branch stands: whether it has failed, waits or has finished, and with what.

use std::sync::Arc;

use serde_json::Value;

use super::{Branch, BranchId, CallOutcome, Due, Handoff, Output, Run, Status};
use crate::base::Error;
use crate::pipeline::route::{END, HUMAN};

impl Run {
    /// Why an awaited attempt has not arrived, if it was tried and failed.
    pub fn failure_of(&self, due: &Due) -> Option<Error> {
        match (&due.stop, self.last_try(due).map(|call| &call.outcome)) {
            (Some(stop), _) => Some(stop.error.clone()),
            _ if due.tool.is_some() => None,
            (None, Some(CallOutcome::Failed(error))) => Some(error.clone().prefixed(&format!("{}: ", due.slot.agent))),
            _ => None,
        }
    }

    /// Why the current branch has failed, if it has.
    pub fn error(&self) -> Option<Error> {
        self.error_of(self.branch())
    }

    fn error_of(&self, branch: &Branch) -> Option<Error> {
        let why = |id| Some(format!(": {}", self.handoffs.get(&id)?.onward.abort.as_ref()?));
        match (branch.aborted, &branch.output) {
            (Some(id), _) => Some(Error::new(format!("aborted at {id}{}", why(id).unwrap_or_default()))),
            (None, Some(Output::Error(error))) => Some(error.clone()),
            (None, _) => branch.due.iter().find_map(|due| self.failure_of(due)),
        }
    }

    /// Why the current branch has stopped short of its recording's end, if it has.
    pub fn stop(&self) -> Option<&Error> {
        if let Some(Output::Stopped(why)) = &self.branch().output { Some(why) } else { None }
    }

    pub fn status(&self) -> Status {
        self.status_of(self.branch())
    }

    pub fn status_of(&self, branch: &Branch) -> Status {
        if self.error_of(branch).is_some() {
            Status::Failed
        } else if let Some(Output::Stopped(_)) = branch.output {
            Status::Stopped
        } else if branch.held().next().is_some() || branch.held_tools().next().is_some() {
            Status::NeedsReview
        } else if branch.open.is_empty()
            && branch.due.is_empty()
            && (!branch.ends.is_empty() || branch.output.is_some())
        {
            Status::Finished
        } else {
            Status::Paused
        }
    }

    /// Only the first branch of a run that was started with a memory store reads and writes it.
    pub fn uses_store(&self, branch: BranchId) -> bool {
        self.start.writer.is_some() && branch == BranchId::FIRST
    }

    /// Says so where the run has a store, and the current branch has not.
    pub fn left_store(&self) -> Option<String> {
        let id = self.branch().id;
        (self.start.writer.is_some() && !self.uses_store(id))
            .then(|| format!("{id} is a fork, so it neither reads nor writes the memory store."))
    }

    /// The handoffs with which the arms of the current branch have ended, in route order.
    pub fn endings(&self) -> Vec<&Handoff> {
        let ends = self.branch().ends.iter().filter_map(|id| self.handoffs.get(id).map(Arc::as_ref));
        let mut ends: Vec<&Handoff> = ends.filter(|handoff| handoff.slot.prepares.is_none()).collect();
        ends.sort_by_cached_key(|handoff| {
            let position = handoff.to.iter().rposition(|name| [END, HUMAN].contains(&name.as_str()));
            ([&handoff.place[..], position.as_slice()].concat(), handoff.step)
        });
        ends
    }

    /// The handoff that a finished run ended with.
    pub fn ending(&self) -> Option<&Handoff> {
        self.endings().pop().filter(|_| self.status() == Status::Finished)
    }

    pub fn last_handoff(&self) -> Option<&Handoff> {
        self.handoffs.get(self.branch().order.last()?).map(Arc::as_ref)
    }

    pub fn output(&self) -> Option<Value> {
        match &self.branch().output {
            Some(Output::Value(value)) => Some(value.0.clone()),
            _ => self.ending()?.value(),
        }
    }
}
