//! What a replay of an app must know of when its calls were made. A fixture keeps this, and no times.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::{HandoffId, Run};
use crate::base::clock::Clock;
use crate::base::json;

impl Run {
    /// The dates and times in an app's requests that were today or now when they first came.
    pub(super) fn clock_readings(&self) -> BTreeSet<String> {
        let (mut readings, mut seen) = (BTreeSet::new(), HashSet::new());
        for call in self.calls.values().filter(|call| call.response.is_some()) {
            let Some(at) = call.started else { continue };
            let clock = Clock { at, utc_offset: self.start.utc_offset };
            let new = call.messages.iter().filter(|message| seen.insert(Arc::as_ptr(message)));
            let bodies = call.request.iter().map(|request| &request.body).chain(&call.own_request);
            for text in new.map(|message| message.raw.as_ref().unwrap_or(&message.text)).chain(bodies) {
                // In JSON, a line end would run into the date after it.
                readings.extend(clock.readings(&json::without_escaped_space(&text.spelled_out())).map(String::from));
            }
        }
        readings
    }

    /// For each reply that went to an app, the one before it, if their calls were under way at the same time.
    pub(super) fn overlaps(&self) -> HashMap<HandoffId, HandoffId> {
        let span = |(handoff, _): (&super::Handoff, _)| {
            let call = self
                .recorded_as(handoff)
                .answer
                .as_ref()
                .filter(|call| call.response.is_some() && !call.was_abandoned())?;
            call.span().map(|(start, end)| (call.id, handoff.id, start, end))
        };
        let mut spans = Vec::from_iter(self.history().filter(|(_, it)| it.is_forwarded()).filter_map(span));
        spans.sort_unstable();
        let overlap = |pair: &[(_, HandoffId, i64, i64)]| (pair[1].2 < pair[0].3).then_some((pair[1].1, pair[0].1));
        spans.windows(2).filter_map(overlap).collect()
    }
}
