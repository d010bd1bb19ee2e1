//! A run and its store: reading before a turn, and writing as a handoff is forwarded. Only the first branch of the
//! run that was started with a store has one, so a fork, a replay or an experiment can never write to it.

use super::Runner;
use crate::base::{Error, Result, text};
use crate::ops::{Update, now};
use crate::pipeline::Pipeline;
use crate::session::{Action, BranchId, Decision, Event, Handoff, Reads, Run, Slot, Stored};
use crate::store::{Change, Store, Written};

/// After this many tries for a store's lock, the person is told.
const QUIET_TRIES: u32 = 200;

impl Runner {
    /// Refuses any other store than the run's own, which may have moved.
    pub fn attach(&mut self, address: &str) -> Result<()> {
        let Some(writer) = &self.writer.run.start.writer else {
            return Err(Error::new("this run began without a memory store")
                .hint("Leave out --memory, or start a new run with it."));
        };
        let (mut store, start) = (Store::open(address)?, &self.writer.run.start);
        let changelogs = store.changelogs(&Vec::from_iter(start.memory.keys()))?;
        let is_known = |key: &String, change: &Change| {
            let was_read = |read: &Stored| read.version == change.version && read.at == Some(change.at);
            change.id.starts_with(writer) || reads_of(&self.writer.run).filter_map(|reads| reads.get(key)).any(was_read)
        };
        let has_a_trace = changelogs.iter().any(|(key, changes)| changes.iter().any(|change| is_known(key, change)));
        let is_in_place = start.store.as_ref().is_none_or(|fingerprint| *fingerprint == store.fingerprint());
        if !has_a_trace && !is_in_place {
            return Err(Error::new(format!("{} is not the memory store that this run began with", store.address()))
                .hint("Give the same --memory as then."));
        } else if changelogs.is_empty() && has_met_entries(&self.writer.run) {
            return Err(Error::new(format!("{} has none of the memory that this run has used", store.address()))
                .hint("Check --memory, or restore the store. A fork goes on without one."));
        }
        self.store = Some(store);
        Ok(())
    }

    /// A session does not hold the address of its store, so that has to be given again.
    pub fn require_store(&self, branch: BranchId) -> Result<bool> {
        match (&self.store, self.writer.run.uses_store(branch)) {
            (None, true) => Err(Error::new("this run keeps its memory in a store")
                .hint("Give the same --memory again to `resume`, `open` or `review`.")),
            (_, uses_one) => Ok(uses_one),
        }
    }

    pub(super) fn read_store(&mut self, pipeline: &Pipeline, slot: &Slot) -> Result<()> {
        let branch = self.writer.run.branch();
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
        self.writer.stage(Event::Read { branch, slot: slot.clone(), entries })
    }

    /// Makes the writes that a decision lets through, and gives the decision to log. Where another writer got there
    /// first, that is another one: an agent with no model simply runs again, and anything else is for a person.
    /// `None` while another process has the store's lock.
    pub(super) fn publish(&mut self, event: Event) -> Result<Option<Event>> {
        let Event::Decision { branch, handoff: id, decision } = &event else { return Ok(Some(event)) };
        let writing =
            self.writer.run.handoffs.get(id).filter(|it| decision.action.forwards() && !it.memory.writes.is_empty());
        let Some(handoff) = writing.cloned() else { return Ok(Some(event)) };
        let written = if self.require_store(*branch)? { self.write_to_store(&handoff)? } else { Written::Done };
        let decision = match written {
            Written::Busy => return Ok(None),
            Written::Done => Decision { at: Some(now()), ..decision.clone() },
            Written::Conflicts(conflicts) => after_conflicts(&handoff, conflicts),
        };
        Ok(Some(Event::Decision { branch: *branch, handoff: *id, decision }))
    }

    fn write_to_store(&mut self, handoff: &Handoff) -> Result<Written> {
        self.flush()?;
        let (start, pipeline) = (&self.writer.run.start, self.pipeline()?);
        // Whoever approves has been shown these, and no later ones.
        let decisions = self.writer.run.find(handoff.id).into_iter().flat_map(|(_, standing)| &standing.decisions);
        let mut seen = handoff.memory.read.clone();
        seen.extend(decisions.flat_map(|decision| decision.conflicts.clone()));
        let by = format!("{}/{}", start.name, handoff.slot.agent);
        let id = format!("{}/{}", start.writer.as_deref().unwrap_or_default(), handoff.id);
        let Some(store) = &mut self.store else { return Ok(Written::Done) };
        let written =
            store.write(&handoff.memory.writes, &seen, &pipeline.memory, &Change { version: 0, by, at: now(), id })?;
        self.tries_for_lock = if matches!(written, Written::Busy) { self.tries_for_lock.saturating_add(1) } else { 0 };
        if self.tries_for_lock == QUIET_TRIES {
            (self.writer.watcher)(Update::Notice(format!("Waiting for another process to unlock {}", store.address())));
        }
        Ok(written)
    }
}

fn after_conflicts(handoff: &Handoff, conflicts: Reads) -> Decision {
    let change = |(key, now): (&String, &Stored)| {
        let by = now.by.as_ref().map(|by| format!(" by {by}")).unwrap_or_default();
        let value = now.value.as_ref().map_or("gone".into(), |value| text::excerpt(&value.0.to_string(), 200));
        format!(
            "`{key}` was changed in the store{by} after {} read it, and is now {value} (version {})",
            handoff.id, now.version
        )
    };
    let changes = conflicts.iter().map(change).collect::<Vec<_>>().join("; ");
    if handoff.answer.is_none() && handoff.by.is_none() {
        return Decision::ruled(Action::Rerun, Some(changes));
    }
    let note = format!("{changes}. Approving overwrites that, and a re-run reads it");
    Decision { conflicts, ..Decision::ruled(Action::Review, Some(note)) }
}

fn reads_of(run: &Run) -> impl Iterator<Item = &Reads> {
    std::iter::once(&run.start.memory).chain(run.handoffs.values().map(|handoff| &handoff.memory.read))
}

/// Whether the run has found an entry in its store, or made one.
fn has_met_entries(run: &Run) -> bool {
    let first = run.branch_named(BranchId::FIRST).ok();
    let has_written =
        |it: &Handoff| !it.memory.writes.is_empty() && first.is_some_and(|first| first.has_forwarded(it.id));
    reads_of(run).flat_map(Reads::values).any(|read| read.version > 0)
        || run.handoffs.values().any(|it| has_written(it))
}
