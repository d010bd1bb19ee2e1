//! A run and its store: reading before a turn, and writing as a handoff is forwarded. Only the first branch of the
//! run that was started with a store has one, so a fork, a replay or an experiment can never write to it.

use super::{Runner, now};
use crate::base::{Error, Result};
use crate::pipeline::Pipeline;
use crate::session::{Action, BranchId, Decision, Event, Reads, Slot};
use crate::store::{Change, Conflict, Store};

impl Runner {
    pub fn attach(&mut self, address: &str) -> Result<()> {
        if self.run.start.writer.is_none() {
            return Err(Error::new("this run began without a memory store")
                .hint("Leave out --memory, or start a new run with it."));
        }
        self.store = Some(Store::open(address)?);
        Ok(())
    }

    /// A session does not hold the address of its store, so that has to be given again.
    pub fn require_store(&self, branch: BranchId) -> Result<bool> {
        match (&self.store, self.run.uses_store(branch)) {
            (None, true) => Err(Error::new("this run keeps its memory in a store")
                .hint("Give the same --memory again to `resume`, `open` or `review approve`.")),
            (_, uses_one) => Ok(uses_one),
        }
    }

    pub(super) fn read_store(&mut self, pipeline: &Pipeline, slot: &Slot) -> Result<()> {
        let branch = self.run.branch();
        let keys: Vec<&String> =
            pipeline.agent(&slot.agent).into_iter().flat_map(|agent| agent.keys_in_use()).collect();
        if keys.is_empty()
            || branch.due_for(slot).is_none_or(|due| due.read.is_some())
            || !self.require_store(branch.id)?
        {
            return Ok(());
        }
        let (branch, entries) =
            (branch.id, self.store.as_mut().map(|store| store.read(&keys)).transpose()?.unwrap_or_default());
        self.stage(Event::Read { branch, slot: slot.clone(), entries })
    }

    /// Makes the writes that a decision lets through, and gives the decision to log. Where another writer got there
    /// first, that is another one: an agent with no model simply runs again, and anything else is for a person.
    pub(super) fn publish(&mut self, event: Event) -> Result<Event> {
        let Event::Decision { branch, handoff: id, decision } = &event else { return Ok(event) };
        let writing = self.run.handoffs.get(id).filter(|it| decision.action.forwards() && !it.memory.writes.is_empty());
        let Some(handoff) = writing.cloned() else { return Ok(event) };
        let decided = |decision| Event::Decision { branch: *branch, handoff: *id, decision };
        let mut conflict = None;
        if self.require_store(*branch)? {
            self.flush()?;
            let was_told = |it: &Decision| it.action == Action::Review && it.by.is_none();
            let overwrites = self.run.find(*id).is_some_and(|(_, standing)| standing.decisions.iter().any(was_told));
            let (start, pipeline) = (&self.run.start, self.pipeline()?);
            let (by, writer) =
                (format!("{}/{}", start.name, handoff.slot.agent), start.writer.as_deref().unwrap_or_default());
            let change = Change { version: 0, by, at: now(), id: format!("{writer}/{id}") };
            let read = if overwrites { &Reads::new() } else { &handoff.memory.read };
            conflict = self
                .store
                .as_mut()
                .map(|store| store.write(&handoff.memory.writes, read, &pipeline.memory, &change))
                .transpose()?
                .flatten();
        }
        let Some(Conflict { key, now: stored }) = conflict else {
            return Ok(decided(Decision { at: Some(now()), ..decision.clone() }));
        };
        let by = stored.by.map(|by| format!(" by {by}")).unwrap_or_default();
        let changed = format!(
            "`{key}` was changed in the store{by} after {id} read it, and is now at version {}",
            stored.version
        );
        Ok(decided(match handoff.answer.is_none() && handoff.by.is_none() {
            true => Decision::ruled(Action::Rerun, Some(changed)),
            false => Decision::ruled(
                Action::Review,
                Some(format!("{changed}. Approving overwrites that, and a re-run reads it")),
            ),
        }))
    }
}
