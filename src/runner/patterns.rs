//! Random sequences of what an operator can do, on every built-in pipeline with its recording.

use futures_util::FutureExt;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use super::guarantees::{Harness, Op, history_only_grows, op, picture};
use super::*;
use crate::engine::{self, Choice};
use crate::handoff::Verdict;
use crate::inspect;
use crate::ops::Pace;
use crate::pipeline::{Origin, builtin};
use crate::session::{Action, Fixture, HandoffId, Loaded, Log, State, Status};

fn start(builtin: &builtin::Builtin, path: &Path) -> Harness {
    let pipeline = Arc::new(Pipeline::load(&Origin::Builtin(builtin.name.into())).unwrap());
    let recording = Fixture::parse(builtin.recording, builtin.name).unwrap().thaw().unwrap().0.recording();
    let start = Event::Start(engine::start(&pipeline, pipeline.input.clone(), None).unwrap());
    let opening = vec![start, Event::Pipeline(pipeline.source.clone()), Event::Replies(Replies::Recording(recording))];
    let mut runner = Runner::begin(opening, pipeline, Log::unlisted(path.to_owned()).unwrap()).unwrap();
    runner.flush().unwrap();
    Harness::watch(runner)
}

/// An edit words each text differently, or else loses a field.
fn perform(harness: &mut Harness, op: &Op) -> Result<()> {
    let run = harness.runner.run();
    let here = |at: usize| run.branch().order.iter().rev().cycle().nth(at).copied().unwrap_or(HandoffId::FIRST);
    let edited = |id: HandoffId, kind: u8| {
        let mut fields = run.handoffs.get(&id).and_then(|it| it.value()?.as_object().cloned()).unwrap_or_default();
        match kind {
            0 => fields
                .values_mut()
                .filter(|it| it.as_str().is_some_and(|text| text.contains(' ')))
                .for_each(|it| *it = format!("{it} Truly.").into()),
            _ => drop(fields.keys().nth(usize::from(kind) - 1).cloned().map(|key| fields.remove(&key))),
        }
        Value::Object(fields)
    };
    match *op {
        Op::Step => {
            let can_go = |id: &HandoffId| engine::allows(run, *id, Action::Forward).is_ok();
            if let Some(handoff) = run.branch().open.iter().copied().rfind(can_go) {
                harness.runner.try_to_decide(Choice { handoff, action: Action::Forward, note: None }, "tester")?;
            }
            harness.advance(Pace::Step)
        }
        Op::Continue => harness.advance(Pace::Continue),
        Op::Edit(at, kind) | Op::Fork(at, Some(kind), _) => {
            harness.runner.edit(here(at), edited(here(at), kind), "tester").map(drop)
        }
        Op::Decide(at, action) => {
            harness.runner.try_to_decide(Choice { handoff: here(at), action, note: None }, "tester").map(drop)
        }
        Op::Rerun(at, _) => harness.runner.redo(here(at), Redo::Rerun(None), Revision::default()),
        Op::Fork(at, None, _) => harness.runner.fork(here(at), Redo::Rerun(None), Revision::default()),
        Op::Select(at) => harness.runner.select(run.branches()[at % run.branches().len()].id),
        Op::Reopen { .. } => Ok(()),
    }
}

fn only_what_was_let_through_is_received(run: &Run) {
    for (handoff, standing) in run.history() {
        if standing.is_forwarded() {
            assert!(
                handoff.verdict != Verdict::Fail || standing.state == State::Overridden,
                "{} is rejected",
                handoff.id
            );
            assert!(
                handoff.onward.review.is_none() || standing.state != State::Forwarded,
                "{} got past its review",
                handoff.id
            );
        }
        for (input, standing) in handoff.slot.inputs.iter().map(|&id| run.find(id).unwrap()) {
            assert!(standing.is_forwarded() || standing.state == State::Rerouted, "{} got {}", handoff.id, input.id);
        }
    }
    let mut turn_ids: Vec<&str> =
        run.history().filter(|(_, it)| !it.is_replaced()).map(|(it, _)| it.turn_id.as_str()).collect();
    turn_ids.sort_unstable();
    assert!(turn_ids.windows(2).all(|pair| pair[0] != pair[1]), "a turn was taken twice");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn every_pattern_steps_edits_forks_and_replays(
        which in 0..builtin::ALL.len(),
        ops in prop::collection::vec(op(), 1..24),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("s.jsonl");
        let mut harness = start(&builtin::ALL[which], &path);
        for op in &ops {
            let before = harness.runner.run().clone();
            let _ = perform(&mut harness, op);
            if matches!(op, Op::Reopen { .. }) {
                drop(harness);
                harness = Harness::watch(Runner::open(&path).unwrap());
            }
            history_only_grows(&before, harness.runner.run());
            only_what_was_let_through_is_received(harness.runner.run());
            prop_assert_eq!(picture(harness.runner.run()), picture(&harness.screen.lock().unwrap()));
        }
        prop_assert_eq!(picture(harness.runner.run()), picture(&Loaded::read(&path, |_, _| ()).unwrap().run));

        for _ in ["as it stands", "once it has gone as far as it can"] {
            let (fixture, pipeline) = (Fixture::freeze(harness.runner.run()).unwrap(), harness.runner.pipeline().unwrap());
            let (live, watcher) = (Live::default(), Arc::new(drop));
            let replaying = ReplayPlan { fixture: &fixture, pipeline: &pipeline, live, moves_edits: true, model: None, log: None, watcher };
            let replay = replaying.run(std::future::pending()).now_or_never().unwrap().unwrap();
            let changes = inspect::fixture_changes((&fixture, &replay.old), (&Fixture::freeze(&replay.run).unwrap(), &replay.run));
            prop_assert_eq!(Vec::from_iter(changes.iter().map(|it| format!("{} {:?}", it.what, it.lines))), [""; 0]);
            prop_assert_eq!((replay.missing, replay.run.output()), (None, harness.runner.run().output()));
            harness.advance(Pace::Continue).unwrap();
        }
        prop_assert_ne!(harness.runner.run().status(), Status::Paused, "it is stuck");
    }
}
