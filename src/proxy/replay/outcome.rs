//! What a replay of an app comes to, once the app has ended.

use std::collections::HashMap;

use super::{Entry, Recording};
use crate::base::{Result, secrets};
use crate::inspect::Difference;
use crate::runner::{Comparison, expect};
use crate::session::{Call, Counterparts, Fixture, HandoffId, Output, ReplySource, Run};

impl Recording {
    /// Only at the end, since a later call may change what a turn is known by.
    fn counterparts(&self, new: &Run) -> Counterparts {
        let mut counterparts = Counterparts::new(&self.run, |_| true);
        for Entry { handoff, made, was_abandoned, .. } in &self.entries {
            let Some(made) = made.and_then(|id| new.handoffs.get(&id)) else {
                was_abandoned.then(|| counterparts.set(&handoff.turn_id, "abandoned"));
                continue;
            };
            counterparts.set(&handoff.turn_id, &made.turn_id);
            if let Some(old) = self.run.preparations(&handoff.slot).next() {
                let held = new.preparations(&made.slot).next().map(|it| it.turn_id.clone());
                counterparts.set(&old.turn_id, &held.unwrap_or_else(|| format!("not held: {}", old.id)));
            }
        }
        counterparts
    }

    /// Replies that are unused after a request was refused are no news.
    fn all_differences(&self) -> Vec<Difference> {
        let unused = self.entries.iter().filter(|entry| entry.is_awaited() && !self.has_refused);
        let unused =
            unused.map(|it| format!("{} {}: the app never made this request", it.handoff.id, it.handoff.slot.agent));
        self.differences.iter().cloned().chain(unused.map(Difference::note)).collect()
    }

    /// `new` is the run of the replay. Expectations are written in terms of the fixture, so they see its masks.
    fn expectations(&self, new: &Run) -> Result<Vec<expect::Expectation>> {
        let mut conditions = expect::read(&self.fixture, None)?;
        conditions.retain(|_| !self.has_refused && self.is_a_test());
        let has_masks = !conditions.is_empty() && !self.fixture.redacted.is_empty();
        let masked = has_masks.then(|| self.today(new)?.with_redaction()?.run()).transpose()?;
        let new = masked.as_ref().unwrap_or(new);
        Ok(expect::judge((&self.fixture, conditions), [&self.run, new], &self.counterparts(new), None))
    }

    /// Why the replay has failed, where no change is accepted.
    pub fn faults(&self, new: &Run) -> Result<Vec<String>> {
        let words = |it: Difference| it.lines.iter().fold(it.what.clone(), |all, line| format!("{all}\n  {line}"));
        let unmet = self.expectations(new)?.into_iter().filter(|it| !it.is_met()).map(|it| it.words());
        let faults = self.all_differences().into_iter().map(words).chain(unmet);
        Ok(faults.map(|fault| secrets::masked(&fault, &secrets::keys_in(&fault, &self.own_keys))).collect())
    }

    fn today(&self, new: &Run) -> Result<Fixture> {
        let mut today = Fixture::freeze(new)?;
        today.name.clone_from(&self.fixture.name);
        today.keep_settings_of(&self.fixture);
        today.ignore = self.ignore.iter().map(|pattern| pattern.as_str().to_owned()).collect();
        let counterparts = self.counterparts(new);
        let now = |id: HandoffId| Some(counterparts.handoff(&self.run, id, new)?.id);
        let pairs = self.fixture.handoffs.iter().filter_map(|it| Some((it.finished_after?, it.id)));
        let order: HashMap<_, _> = pairs.filter_map(|(earlier, id)| Some((now(id)?, now(earlier)?))).collect();
        for frozen in today.handoffs.iter_mut().filter(|_| self.keeps_order) {
            frozen.finished_after = order.get(&frozen.id).copied().or(frozen.finished_after);
        }
        Ok(today)
    }

    /// `ending` says how the app failed, if it did.
    pub fn comparison(self, new: Run, ending: Option<String>, objections: Vec<String>) -> Result<Comparison> {
        let mut differences = self.all_differences();
        let has_failed_before = matches!(self.run.branch().output, Some(Output::Error(_)));
        let ending = match ending {
            Some(words) if !has_failed_before => Some(words),
            None if has_failed_before => Some("the app no longer fails".into()),
            _ => None,
        };
        differences.extend(ending.filter(|_| !self.has_refused).map(Difference::note));
        let live = || new.calls.values().filter(|call| call.reply.source == ReplySource::Live);
        let is_last_try =
            |call: &Call| live().all(|later| later.id <= call.id || later.reply.answers != call.reply.answers);
        let failure = live().find_map(|call| call.error().filter(|_| is_last_try(call)).cloned());
        Ok(Comparison {
            today: self.today(&new)?,
            expectations: self.expectations(&new)?,
            counterparts: self.counterparts(&new),
            live_calls: live().count(),
            lacks_reply: self.lacks_reply,
            is_cut_off: self.has_refused,
            stored: self.fixture,
            old: self.run,
            notes: self.notes,
            keys: self.own_keys,
            new,
            differences,
            objections,
            failure,
        })
    }
}
