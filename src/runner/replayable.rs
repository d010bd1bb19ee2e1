//! A fixture with today's version of its pipeline, and how a replay of it differs.

use std::sync::Arc;

use super::comparison::Comparison;
use super::{Live, Replay, ReplayPlan};
use crate::base::Result;
use crate::base::secrets::Key;
use crate::inspect::{self, Difference};
use crate::pipeline::{Budget, Pipeline};
use crate::session::Fixture;

pub struct Replayable {
    /// It has those keys and words again that are written in the pipeline.
    pub fixture: Fixture,
    pub pipeline: Pipeline,
    /// What must be masked in anything that is written or printed of it.
    keys: Vec<Key>,
}

impl Replayable {
    pub fn new(fixture: Fixture, pipeline: Pipeline, own_keys: &[Key]) -> Result<Self> {
        let (fixture, put_back) = fixture.with_words_of(&pipeline.source)?.with_keys_of(&pipeline.source, own_keys)?;
        Ok(Self { fixture, pipeline, keys: [own_keys, &put_back].concat() })
    }

    /// `model` takes the place of those that the pipeline names.
    pub async fn compare(self, live: Live, model: Option<String>) -> Result<Comparison> {
        let Self { fixture: stored, pipeline, keys } = self;
        // A budget is for what a run spends, and a test repeats what was spent already.
        let mut pipeline = Pipeline { budget: Budget::default(), ..pipeline };
        if stored.stop_among_arms().is_some() {
            // Room for the same turns in any order, and still a bound on a loop that has been added since.
            pipeline.steps = pipeline.steps.saturating_mul(1000);
        }
        // The same replies in which no loop was cut can only be cut now by a rule that Baton has gained since.
        pipeline.stop_on_repeat &= live.outdated
            || stored.handoffs.iter().flat_map(|it| &it.onward.sends).any(|send| send.takeover || send.stop.is_some());
        let plan = ReplayPlan {
            fixture: &stored,
            pipeline: &pipeline,
            live,
            moves_edits: true,
            model,
            log: None,
            watcher: Arc::new(drop),
        };
        let Replay { old, run: new, missing, live_calls, failure, expectations, counterparts, notes } =
            plan.run(std::future::pending()).await?;
        let mut today = Fixture::freeze_with(&new, Some(&pipeline))?;
        today.written_since.extend(stored.written_since.iter().cloned());
        today.keep_settings_of(&stored);
        let mut differences = inspect::fixture_changes((&stored, &old), (&today, &new));
        let missing =
            missing.map(|slot| format!("no reply is recorded for attempt {} of {}", slot.attempt, slot.agent));
        let lacks_reply = missing.is_some();
        differences.extend(missing.map(Difference::note));
        let objections = Vec::new();
        Ok(Comparison {
            stored,
            old,
            new,
            today,
            counterparts,
            differences,
            objections,
            lacks_reply,
            is_cut_off: lacks_reply,
            expectations,
            notes,
            live_calls,
            failure,
            keys,
        })
    }
}
