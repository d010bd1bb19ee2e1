//! The session of a proxied run: its handoffs, and what people decide on them.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::judge::{Judge, Verdicts};
use crate::base::{Error, Result, json};
use crate::engine::{self, Choice};
use crate::handoff::Verdict;
use crate::runner::{self, Update, Watcher};
use crate::session::{
    Action, CallId, Event, Exact, HandoffEvent, HandoffId, Loaded, Log, MemoryUse, Onward, Origin, Run, Slot, Start,
};

pub struct Recorder {
    pub run: Run,
    pub judge: Arc<Judge>,
    pub watcher: Watcher,
    log: Log,
}

/// A reviewer's decision, which may come from another process.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub handoff: HandoffId,
    /// An override of a handoff that is not rejected is an approval.
    pub action: Action,
    /// To put in its place first.
    pub payload: Option<Exact>,
    pub note: Option<String>,
    pub by: String,
}

impl Recorder {
    pub fn begin(start: Start, judge: Judge, log: Log) -> Result<Self> {
        let mut recorder = Self { run: Run::default(), judge: Arc::new(judge), watcher: Arc::new(drop), log };
        recorder.commit(vec![Event::Start(start)]).map(|()| recorder)
    }

    /// For a session whose proxy has ended.
    pub fn open(path: &Path) -> Result<Self> {
        let (log, Loaded { run, damage, .. }) = Log::open(path)?;
        damage.map_or(Ok(()), Err)?;
        Ok(Self { judge: Arc::new(Judge::of(&run)?), run, watcher: Arc::new(drop), log })
    }

    pub fn path(&self) -> &Path {
        self.log.path()
    }

    /// If the write fails, the run is as it was.
    pub fn commit(&mut self, events: Vec<Event>) -> Result<()> {
        self.log.append(&events)?;
        events.iter().try_for_each(|event| self.run.apply(event.clone())).map_err(Error::new)?;
        (self.watcher)(Update::Logged(events));
        Ok(())
    }

    /// The next one.
    pub fn handoff(
        &self,
        slot: Slot,
        payload: Option<&Value>,
        verdicts: Verdicts,
        call: Option<CallId>,
    ) -> HandoffEvent {
        let Verdicts { checks, to } = verdicts;
        HandoffEvent {
            id: self.run.next_id(),
            branch: self.run.branch().id,
            pipeline: None,
            step: self.run.step(&slot),
            origin: if slot.replaces.is_some() { Origin::Retry } else { Origin::Call },
            is_rerun: slot.replaces.is_some() && slot.attempt == 1,
            slot,
            by: None,
            calls: call.into_iter().collect(),
            payload: payload.map(|payload| payload.to_string().into()),
            payload_is_reply: false,
            checksum: payload.map(json::checksum),
            span: None,
            repairs: Vec::new(),
            verdict: Verdict::of(&checks),
            checks,
            to,
            onward: Onward { app: true, ..Onward::default() },
            memory: MemoryUse::default(),
        }
    }

    fn edited(&self, id: HandoffId, payload: &Value, by: &str) -> Result<HandoffEvent> {
        super::allows(&self.run, id, Action::Review)?;
        let (old, _) = self.run.locate(id)?;
        let slot = Slot { replaces: Some(id), ..old.slot.clone() };
        let mut edit = self.handoff(slot, Some(payload), self.judge.edit(old, payload)?, None);
        (edit.origin, edit.is_rerun, edit.by) = (Origin::Edit, false, Some(by.to_owned()));
        edit.onward.unknown = Judge::unsendable(old, payload);
        Ok(edit)
    }

    pub fn edit(&mut self, id: HandoffId, payload: &Value) -> Result<()> {
        self.commit(vec![self.edited(id, payload, &runner::operator())?.into()])
    }

    pub fn decide(&mut self, choice: Choice, by: &str) -> Result<()> {
        super::allows(&self.run, choice.handoff, choice.action)?;
        self.commit(engine::decide(&self.run, choice, by, runner::now())?)
    }

    /// Gives what was done. One that is refused leaves the session as it was.
    pub fn obey(&mut self, Order { handoff: id, action, payload, note, by }: Order) -> Result<String> {
        super::allows(&self.run, id, Action::Review)?;
        let edit = payload.map(|payload| self.edited(id, &payload.0, &by)).transpose()?;
        let judged = edit.as_ref().map_or_else(|| self.run.locate(id).map(|(old, _)| &**old), Ok)?;
        let (handoff, failures) = (judged.id, judged.failures().map(ToString::to_string).collect::<Vec<_>>());
        if !failures.is_empty() && (action == Action::Approve || action.forwards() && judged.onward.unknown) {
            return Err(Error::new(format!("it is rejected, so nothing was approved: {}", failures.join("; ")))
                .hint("Correct it with --payload FILE, or override the failed checks with --force."));
        }
        let action = if action == Action::Override && failures.is_empty() { Action::Approve } else { action };
        edit.map(|edit| self.commit(vec![edit.into()])).transpose()?;
        self.decide(Choice { handoff, action, note }, &by)?;
        let word = self.run.find(handoff).and_then(|(_, standing)| standing.word()).unwrap_or_default();
        Ok(format!(
            "{handoff}{} is {word}.",
            if handoff == id { String::new() } else { format!(", your edit of {id},") }
        ))
    }
}
