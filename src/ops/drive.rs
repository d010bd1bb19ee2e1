//! Deciding and editing a handoff, for any driver.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::rules::Rules;
use super::writer::Writer;
use crate::base::{Error, Result, text};
use crate::engine::{self, Amendment, Choice};
use crate::session::{Action, CallId, Event, HandoffEvent, HandoffId, Origin, Run};

/// Between tries for the lock of a memory store. To wait in the system instead would be to wait deaf to Ctrl-C.
pub const LOCK_PAUSE: Duration = Duration::from_millis(5);

/// Who is deciding, for the record.
pub fn operator() -> String {
    let named = |variable| std::env::var(variable).ok().filter(|name: &String| !name.is_empty());
    #[cfg(unix)]
    let unnamed = || format!("user {}", rustix::process::getuid().as_raw());
    #[cfg(not(unix))]
    let unnamed = || "operator".to_owned();
    ["USER", "USERNAME", "LOGNAME"].into_iter().find_map(named).unwrap_or_else(unnamed)
}

/// The time of a decision, to the second.
pub fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}

/// The latency of a call, as it is logged.
pub fn ms_since(started: Instant) -> Option<u64> {
    u64::try_from(started.elapsed().as_millis()).ok()
}

/// Fails unless `id` is an edit of a running app's request, or `is_being_edited` into one.
pub fn may_stick(run: &Run, id: HandoffId, is_being_edited: bool) -> Result<()> {
    let (handoff, _) = engine::find(run, id)?;
    if !run.driver().runs_by_itself() || run.branch().output.is_some() {
        Err(Error::new("only an edit in a running app can stick"))
    } else if handoff.answer.is_some() {
        Err(Error::new(format!("{id} is a reply, and the app keeps an edit of that by itself"))
            .hint("Only an edit of a request can stick."))
    } else if handoff.origin != Origin::Edit && !is_being_edited {
        Err(Error::new(format!("{id} is not edited, so nothing could stick")).hint("Edit it first."))
    } else {
        Ok(())
    }
}

/// A session that this process writes, with what drives it.
pub trait Drive {
    fn writer(&self) -> &Writer;
    fn run(&self) -> &Run {
        &self.writer().run
    }
    /// An error says why the run can only be looked at.
    fn rules(&self) -> Result<Rules>;
    /// Logs what a person did, and whatever follows from it at once. Gives `false`, and does nothing, while another
    /// process has the lock of the run's memory store.
    fn try_commit(&mut self, events: Vec<Event>) -> Result<bool>;
    /// Fails if forwarding the handoff needs something that this process has not been given.
    fn can_forward(&self, _handoff: &HandoffEvent) -> Result<()> {
        Ok(())
    }

    /// `false` as for [`Self::try_commit`].
    fn try_to_decide(&mut self, choice: Choice, by: &str) -> Result<bool> {
        self.try_commit(engine::decide(self.run(), choice, by, now())?)
    }

    /// Decides or changes a tool call. Nothing is run yet.
    fn amend(&mut self, _id: CallId, _amendments: Vec<Amendment>, _note: Option<String>, _by: &str) -> Result<()> {
        Err(self.run().driver().why_no_pipeline())
    }

    /// Gives the id of the edit. One of a handoff that is no longer open starts a branch, where the driver can go back.
    fn edit(&mut self, id: HandoffId, payload: Value, by: &str) -> Result<HandoffId> {
        let run = self.run();
        if !run.driver().can_go_back() {
            engine::allows(run, id, Action::Review)?;
        }
        let edit = self.rules()?.judge_edit(run, engine::find(run, id)?.0, payload, by)?;
        let new = edit.id;
        self.try_commit(engine::replace(run, id, edit)).map(|_| new)
    }

    /// Has the edit of a held request made again in the later requests of its conversation, or no longer.
    fn stick(&mut self, handoff: HandoffId, sticks: bool, by: &str) -> Result<()> {
        let sticky = &self.run().sticky;
        if sticks {
            may_stick(self.run(), handoff, false)?;
        } else if !sticky.contains(&handoff) {
            let hint = if sticky.is_empty() {
                "None does.".into()
            } else {
                format!("These do: {}.", text::join(sticky, ", "))
            };
            return Err(Error::new(format!("{handoff} is no edit that sticks")).hint(hint));
        }
        self.try_commit(vec![Event::Stick { handoff, sticks, by: by.to_owned() }]).map(drop)
    }

    /// Answers a question, and lets the answer through.
    fn answer(&mut self, id: HandoffId, text: &str, by: &str) -> Result<()> {
        if !self.run().find(id).is_some_and(|(handoff, standing)| handoff.is_question() && standing.is_open()) {
            return Err(Error::new(format!("{id} is no open question")).hint("`baton review list` shows what waits."));
        } else if text.trim().is_empty() {
            return Err(Error::new("an answer needs some words").hint("To end the run instead, abort it."));
        }
        let handoff = self.edit(id, json!({"text": text.trim()}), by)?;
        // An answer writes no memory, so it waits for no lock.
        self.try_to_decide(Choice { handoff, action: Action::Approve, note: None }, by).map(drop)
    }
}
