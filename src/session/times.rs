//! The times that `now()` gives. They are recorded, so that a replay and a re-run see the same.

use super::{Event, Run, Slot};
use crate::expr::TIME_FORMAT;
use crate::pipeline::Pipeline;

/// For a pipeline that needs it.
pub fn read_the_clock(pipeline: &Pipeline) -> Option<String> {
    pipeline.uses_the_time.then(|| jiff::ZonedDateTime::now().strftime(TIME_FORMAT).to_string())
}

impl Event {
    pub fn time_of_the_run(time: String) -> Self {
        Self::Time { turn: String::new(), time }
    }
}

impl Run {
    pub fn own_time(&self) -> Option<&String> {
        self.times.get("")
    }

    pub fn time_of(&self, slot: &Slot) -> Option<&str> {
        let own = (!self.times.is_empty()).then(|| self.times.get(&self.turn_id(slot))).flatten();
        own.or(self.own_time()).map(String::as_str)
    }

    /// The events that give the run, and any attempt, the present time where they have none yet.
    pub fn missing_times(&self, pipeline: &Pipeline, slot: Option<&Slot>) -> Vec<Event> {
        let Some(time) = read_the_clock(pipeline) else { return Vec::new() };
        let turns = [String::new()].into_iter().chain(slot.map(|slot| self.turn_id(slot)));
        turns
            .filter(|turn| !self.times.contains_key(turn))
            .map(|turn| Event::Time { turn, time: time.clone() })
            .collect()
    }
}
