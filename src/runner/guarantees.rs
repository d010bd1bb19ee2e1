//! Random sequences of everything that an operator can do, held against the guarantees in docs/architecture.md.
//!
//! The replies are scripted, and each holds a word of its own. What must hold is worked out here from the bytes
//! of the log and from those words, and not from what the engine says of itself.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Mutex;

use futures_util::FutureExt;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::engine::Choice;
use crate::handoff::Verdict;
use crate::ops::Pace;
use crate::pipeline::{Origin, Source};
use crate::session::{
    self, Action, Fixture, Handoff, HandoffId, Loaded, Log, RecordedReply, Reply, ReplySource, Start, State,
};

const AGENTS: [&str; 3] = ["a", "b", "c"];

/// The second version words one prompt differently, and lets `b` end the run.
fn pipeline(second: bool) -> Arc<Pipeline> {
    let (words, next) = if second { ("Again", "end") } else { ("Use", "c") };
    let text = format!(
        r#"
        limits.steps = 1000
        agents.a = {{ prompt = "Begin", contract = "note", next = "b" }}
        agents.b = {{ prompt = "{words} {{{{ received.word }}}}.", contract = "note", next = "{next}" }}
        agents.c = {{ prompt = "Use {{{{ received['word'] }}}}.", contract = "note" }}
        contracts.note.checks = [{{ name = "fit", test = "payload.fit" }}, {{ name = "neat", test = "payload.neat" }}]
        "#
    );
    Arc::new(
        Pipeline::restore(&Source { origin: Origin::Path("p.toml".into()), text, files: BTreeMap::new() }).unwrap(),
    )
}

/// Of the four kinds, only 0 passes both checks.
fn payload(word: String, kind: u8) -> Value {
    json!({"word": word, "fit": kind & 1 == 0, "neat": kind & 2 == 0})
}

fn failures_of(handoff: &Handoff) -> Vec<&'static str> {
    let Some(payload) = handoff.value() else { return vec!["parsed"] };
    ["fit", "neat"].into_iter().filter(|check| payload[check] != true).collect()
}

#[derive(Clone, Debug)]
pub(super) enum Op {
    Step,
    Continue,
    /// Each index picks a handoff or a branch, counted from the newest.
    Edit(usize, u8),
    Decide(usize, Action),
    Rerun(usize, bool),
    Fork(usize, Option<u8>, bool),
    Select(usize),
    Reopen {
        torn: bool,
    },
}

pub(super) fn op() -> impl Strategy<Value = Op> {
    let (recent, any_one) = (|| prop_oneof![3 => Just(0_usize), 1 => 0..6_usize], 0..20_usize);
    let actions =
        vec![Action::Retry, Action::Review, Action::Approve, Action::Override, Action::Abort, Action::Forward];
    prop_oneof![
        5 => Just(Op::Step),
        2 => Just(Op::Continue),
        3 => (recent(), prop_oneof![Just(0), 0..4_u8]).prop_map(|(at, kind)| Op::Edit(at, kind)),
        6 => (recent(), prop::sample::select(actions)).prop_map(|(at, action)| Op::Decide(at, action)),
        1 => (recent(), any::<bool>()).prop_map(|(at, second)| Op::Rerun(at, second)),
        2 => (any_one, prop::option::of(0..4_u8), any::<bool>())
            .prop_map(|(at, edit, second)| Op::Fork(at, edit, second)),
        1 => (0..6_usize).prop_map(Op::Select),
        2 => any::<bool>().prop_map(|torn| Op::Reopen { torn }),
    ]
}

/// A runner on a real file, and the copy of the run that a screen would fold from its updates.
pub(super) struct Harness {
    pub runner: Runner,
    pub screen: Arc<Mutex<Run>>,
}

impl Harness {
    pub fn watch(mut runner: Runner) -> Self {
        let (screen, path) = (Arc::new(Mutex::new(runner.run().clone())), runner.path().unwrap().to_owned());
        let shown = screen.clone();
        runner.watch(Arc::new(move |update| {
            let Update::Logged(events) = update else { return };
            let mut shown = shown.lock().unwrap();
            events.into_iter().for_each(|event| shown.apply(event).unwrap());
            assert_eq!(
                picture(&shown),
                picture(&Loaded::read(&path, |_, _| ()).unwrap().run),
                "7: shown before it was on disk"
            );
        }));
        Self { runner, screen }
    }

    /// `kinds` scripts each agent's attempts in turn. 4 is a reply with no JSON in it.
    fn start(path: &Path, kinds: &[u8]) -> Self {
        let attempts = AGENTS.iter().flat_map(|agent| (1..=4).map(move |attempt| (agent, attempt)));
        let replies = attempts.zip(kinds).map(|((agent, attempt), &kind)| {
            let text = if kind == 4 { "No.".into() } else { payload(format!("{agent}{attempt}"), kind).to_string() };
            let reply = Reply { text: text.into(), source: ReplySource::Scripted, ..Reply::default() };
            RecordedReply {
                is_overwritten: false,
                round: 0,
                tool: None,
                agent: agent.to_string(),
                turn_id: String::new(),
                attempt,
                reply,
                error: None,
            }
        });
        let (pipeline, start) = (pipeline(false), Start { to: vec!["a".into()], ..Start::default() });
        let replies = Event::Replies(Replies::Recording(replies.collect()));
        let opening = vec![Event::Start(start), Event::Pipeline(pipeline.source.clone()), replies];
        let mut runner = Runner::begin(opening, pipeline, Log::unlisted(path.to_owned()).unwrap()).unwrap();
        runner.flush().unwrap();
        Self::watch(runner)
    }

    pub fn advance(&mut self, pace: Pace) -> Result<()> {
        self.runner.advance(pace, std::future::pending()).now_or_never().unwrap().map(drop)
    }

    /// `turn` makes each hand edit's word its own.
    fn perform(&mut self, op: &Op, turn: usize) -> Result<()> {
        let run = self.runner.run();
        let pick =
            |ids: Vec<HandoffId>, at: usize| ids.iter().rev().cycle().nth(at).copied().unwrap_or(HandoffId::FIRST);
        let here = |at| pick(run.branch().order.clone(), at);
        let revision = |second| Revision { pipeline: Some(pipeline(second)), model: None };
        match *op {
            Op::Step => {
                if let Some(&handoff) = run.branch().open.first().filter(|_| run.branch().due.is_empty()) {
                    self.runner.try_to_decide(Choice { handoff, action: Action::Forward, note: None }, "tester")?;
                }
                self.advance(Pace::Step)
            }
            Op::Continue => self.advance(Pace::Continue),
            Op::Edit(at, kind) => self.runner.edit(here(at), payload(format!("hand{turn}"), kind), "tester").map(drop),
            Op::Decide(at, action) => {
                self.runner.try_to_decide(Choice { handoff: here(at), action, note: None }, "tester").map(drop)
            }
            Op::Rerun(at, second) => self.runner.redo(here(at), Redo::Rerun(None), revision(second)),
            Op::Fork(at, edit, second) => {
                let redo = edit.map_or(Redo::Rerun(None), |kind| Redo::Edit(payload(format!("hand{turn}"), kind)));
                self.runner.fork(pick(run.handoffs.keys().copied().collect(), at), redo, revision(second))
            }
            Op::Select(at) => self.runner.select(run.branches()[at % run.branches().len()].id),
            Op::Reopen { .. } => Ok(()),
        }
    }
}

/// All that a screen can show of one branch.
fn picture_of(run: &Run, branch: &session::Branch) -> String {
    let handoffs = run
        .history_of(branch)
        .map(|(it, standing)| format!("{} {:?} {:?} {standing:?}", it.id, it.payload, it.verdict));
    format!("{:?} {:?} {}", handoffs.collect::<Vec<_>>(), branch.due, branch.setup.version)
}

pub(super) fn picture(run: &Run) -> (BranchId, Vec<String>) {
    (run.branch().id, run.branches().iter().map(|branch| picture_of(run, branch)).collect())
}

pub(super) fn history_only_grows(before: &Run, after: &Run) {
    for (id, old) in &before.handoffs {
        assert_eq!(format!("{:?}", ***old), format!("{:?}", **after.handoffs[id]), "1: {id} was rewritten");
    }
    for (old, new) in before.branches().iter().zip(after.branches()) {
        assert!(new.order.starts_with(&old.order), "1: {} lost a handoff", old.id);
        if old.id != after.branch().id {
            assert_eq!(
                picture_of(before, old),
                picture_of(after, new),
                "2: {} was changed from another branch",
                old.id
            );
        }
    }
}

fn receivers_get_only_what_was_let_through(run: &Run) {
    for branch in run.branches() {
        let mut live_turns = HashMap::new();
        for (handoff, standing) in run.history_of(branch) {
            let failed: Vec<&str> = handoff.failures().map(|check| check.name.as_str()).collect();
            assert_eq!(failed, failures_of(handoff), "4: {} was not judged in full", handoff.id);
            assert_eq!(handoff.verdict == Verdict::Fail, !failed.is_empty());
            let ends = handoff.slot.agent == "c" || handoff.slot.agent == "b" && handoff.pipeline == Some(2);
            assert_eq!(handoff.to.is_empty(), ends, "4: the route of {} was not worked out again", handoff.id);
            if standing.is_forwarded() && !failed.is_empty() {
                let last = standing.decisions.last().unwrap();
                assert!(last.action == Action::Override && last.by.is_some() && last.excuses == failed, "5: {last:?}");
            }
            if standing.is_forwarded() && standing.decisions.iter().any(|decision| decision.action == Action::Review) {
                assert_ne!(standing.state, State::Forwarded, "5: {} got past its review", handoff.id);
            }
            if !standing.is_replaced() {
                assert_eq!(live_turns.insert(&handoff.slot.agent, handoff.id), None, "2: two pasts on {}", branch.id);
            }
            for input in run.inputs_of(&handoff.slot) {
                assert!(
                    branch.standing(input.id).unwrap().is_forwarded(),
                    "2: {} got {}, which was not forwarded",
                    handoff.id,
                    input.id
                );
                let (prompt, word) =
                    (&handoff.answer.as_ref().unwrap().messages[1].text, &input.value().unwrap()["word"]);
                assert!(
                    prompt.ends_with(&format!(" {}.", word.as_str().unwrap())),
                    "2: {prompt} was not written from {word}"
                );
            }
        }
    }
}

/// An agent is called once for each payload that it is sent, and once more for each retry or re-run that the log has.
fn no_call_is_repeated(log: &str) {
    let events = log.lines().skip(1).filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let mut owed = HashMap::from([("start".to_owned(), 1)]);
    for event in events.map(|entry| entry["event"].clone()) {
        let (decision, slot) = (&event["decision"], &event["call"]["slot"]);
        let key = match decision["decision"]["action"].as_str() {
            Some("retry" | "rerun") => Some(format!("again {}", decision["handoff"])),
            Some("forward" | "approve" | "override") => Some(format!("after {}", decision["handoff"])),
            _ => None,
        };
        key.into_iter().for_each(|key| *owed.entry(key).or_default() += 1);
        if !slot.is_null() {
            let key = match (&slot["replaces"], &slot["inputs"][0]) {
                (Value::Null, Value::Null) => "start".into(),
                (Value::Null, input) => format!("after {input}"),
                (old, _) => format!("again {old}"),
            };
            let left = owed.entry(key).or_default();
            *left -= 1;
            assert!(*left >= 0, "3: nobody asked for the call {slot}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn whatever_an_operator_does_the_guarantees_hold(
        kinds in prop::collection::vec(prop_oneof![Just(0), 0..5_u8], 12),
        ops in prop::collection::vec(op(), 1..40),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("s.jsonl");
        let mut harness = Harness::start(&path, &kinds);
        let mut log = std::fs::read_to_string(&path).unwrap();
        for (turn, op) in ops.iter().enumerate() {
            let before = harness.runner.run().clone();
            let done = harness.perform(op, turn);
            if let Op::Reopen { torn } = op {
                drop(harness);
                let tail = if *torn { r#"{"at":"2026-01-01T00:00:00Z","event":{"han"# } else { "" };
                std::fs::write(&path, [&log, tail].concat()).unwrap();
                harness = Harness::watch(Runner::open(&path).unwrap());
            }
            let (run, now) = (harness.runner.run(), std::fs::read_to_string(&path).unwrap());
            prop_assert!(now.starts_with(&log), "1: the log was rewritten");
            log = now[..now.rfind('\n').unwrap() + 1].to_owned();
            history_only_grows(&before, run);
            receivers_get_only_what_was_let_through(run);
            no_call_is_repeated(&log);
            if !matches!(op, Op::Step | Op::Continue) {
                prop_assert_eq!(run.calls.len(), before.calls.len(), "3: {:?} made a call", op);
            }
            if done.is_err() || matches!(op, Op::Reopen { .. }) {
                prop_assert_eq!(picture(run), picture(&before), "7: a refusal or a reopening changed the run");
            } else if matches!(op, Op::Edit(..) | Op::Fork(_, Some(_), _)) {
                let (edit, standing) = run.history().next_back().unwrap();
                prop_assert_eq!(&edit.value().unwrap()["word"], &format!("hand{turn}"));
                prop_assert!(standing.is_open() && run.branch().due.is_empty(), "4: editing forwarded it");
            }
            prop_assert_eq!(picture(run), picture(&harness.screen.lock().unwrap()), "7: the screen is behind");
            prop_assert_eq!(picture(run), picture(&Loaded::read(&path, |_, _| ()).unwrap().run), "7: the disk is behind");
            let runs_the_second = harness.runner.pipeline().unwrap().source.text.contains("Again");
            prop_assert_eq!(runs_the_second, run.branch().setup.version == 2);
        }
        let run = harness.runner.run();
        let (thawed, _) = Fixture::freeze(run).unwrap().thaw().unwrap();
        prop_assert_eq!(thawed.output(), run.output(), "its fixture ends elsewhere");
    }
}
