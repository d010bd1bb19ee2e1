//! Freezes the current branch of a run as a fixture, and thaws a fixture into events.

use std::collections::btree_map::{BTreeMap, Entry};
use std::collections::{BTreeSet, HashMap, HashSet};

use super::frozen_call::Freezer;
use super::version::{CURRENT, FIXTURE};
use super::*;
use crate::base::{Error, Result, json, text};
use crate::pipeline::Pipeline;

impl Fixture {
    /// What a re-run has set aside is left out. It may have come from a prompt that no longer exists.
    pub fn freeze(run: &Run) -> Result<Self> {
        Self::freeze_with(run, None)
    }

    /// `only` is the pipeline of a run that has had no other, where that is at hand.
    pub fn freeze_with(run: &Run, only: Option<&Pipeline>) -> Result<Self> {
        let aside = run.set_aside();
        let mut kept: Vec<_> = run.history().filter(|(handoff, _)| !aside.contains(&handoff.id)).collect();
        let branch = run.branch();
        // The order in which a pipeline's parallel calls happened to end is no part of a fixture.
        if branch.driver.follows_a_pipeline() {
            kept.sort_by_key(|(handoff, _)| (handoff.step, &handoff.place, &handoff.turn_id));
        }
        let stopped = branch.due.iter().find(|due| due.stop.as_ref().is_some_and(Stop::is_repeatable));
        let mut calls = Freezer::new(branch.driver);
        let mut versions = BTreeMap::new();
        let (mut contracts, mut tools) = (BTreeMap::new(), BTreeMap::new());
        for (handoff, _) in kept.iter().filter(|_| branch.driver.follows_a_pipeline()) {
            let pipeline = match (only, versions.entry(handoff.setup.version)) {
                (Some(pipeline), _) => pipeline,
                (None, Entry::Occupied(known)) => known.into_mut(),
                (None, Entry::Vacant(new)) => new.insert(run.pipeline(handoff.setup.version)?),
            };
            let Ok(agent) = pipeline.agent(&handoff.slot.agent) else { continue };
            let definition = Some(&agent.contract.definition).filter(|definition| !definition.is_null());
            contracts.extend(definition.map(|it| (handoff.slot.agent.clone(), Exact(it.clone()))));
            tools.extend(agent.tools.definition().map(|it| (handoff.slot.agent.clone(), Exact(it))));
        }
        let overtaken = run.overlaps();
        Ok(Self {
            format: FIXTURE.into(),
            version: CURRENT,
            name: run.start.name.clone(),
            pipeline: run.source_of(run.branch().setup.version).map(|source| source.origin.clone()),
            driver: branch.driver,
            without_app: branch.driver == Driver::Resend,
            imported: run.start.imported.clone(),
            contracts_file: run.start.contracts.as_ref().and_then(|source| Some(source.origin.file()?.to_owned())),
            ignore: Vec::new(),
            clock: run.clock_readings(),
            redact: Vec::new(),
            redacted: BTreeMap::new(),
            input: run.start.input.clone(),
            start: run.start.to.clone(),
            sends: run.start.sends.clone(),
            first_values: only.map_or_else(|| run.first_values(), |pipeline| pipeline.memory.clone()),
            memory: timeless(&run.start.memory),
            written_since: written_since(run, kept.iter().map(|(handoff, _)| *handoff)),
            time: run.own_time().cloned(),
            handoffs: kept
                .into_iter()
                .map(|(handoff, standing)| FrozenHandoff {
                    finished_after: overtaken.get(&handoff.id).copied(),
                    ..freeze_handoff(run, handoff, standing, &mut calls)
                })
                .collect(),
            stop: stopped.and_then(|due| due.stop.clone()),
            stopped: stopped
                .filter(|due| branch.due.len() > 1 && due.slot.replaces.is_none_or(|old| !aside.contains(&old)))
                .map(|due| due.slot.clone()),
            output: branch.output.clone(),
            judged: Vec::new(),
            contracts,
            tools,
            lacks_tools: false,
            masks: Default::default(),
            stray_expect: None,
        })
    }

    /// The run that the fixture froze, and the events that it is folded from.
    pub fn thaw(&self) -> Result<(Run, Vec<Event>)> {
        let mut events = Vec::new();
        self.thaw_with(|event| events.push(event.clone())).map(|run| (run, events))
    }

    pub fn run(&self) -> Result<Run> {
        self.thaw_with(|_| ())
    }

    pub fn thaw_with(&self, mut note: impl FnMut(&Event)) -> Result<Run> {
        let mut run = Run::default();
        let damaged = |why: String| {
            Error::new(format!("the fixture of {} is damaged: {why}", self.name))
                .hint("Restore it from version control.")
        };
        let mut add = |run: &mut Run, event: Event| {
            note(&event);
            run.apply(event).map_err(damaged)
        };
        let mut ids = HashMap::new();
        let branch = BranchId::FIRST;
        let start = Start {
            name: self.name.clone(),
            input: self.input.clone(),
            to: self.start.clone(),
            sends: self.sends.clone(),
            first_values: self.first_values.clone(),
            memory: self.memory.clone(),
            driver: self.driver,
            without_app: self.without_app,
            imported: self.imported.clone(),
            keeps_labels: !self.driver.follows_a_pipeline(),
            ..Start::default()
        };
        add(&mut run, Event::Start(start))?;
        self.time.clone().map(|time| add(&mut run, Event::time_of_the_run(time))).transpose()?;
        for frozen in &self.handoffs {
            let mut calls = Vec::new();
            let time = frozen.time.clone().map(|time| Event::Time { turn: run.turn_id(&frozen.slot()), time });
            time.map(|event| add(&mut run, event)).transpose()?;
            let (judges, own): (Vec<_>, Vec<_>) =
                frozen.calls.iter().enumerate().partition(|(_, it)| it.check.is_some());
            for (index, call) in own {
                let call = call.thaw(&run, frozen, &calls, &ids).map_err(damaged)?;
                ids.insert((frozen.id, index), call.id);
                calls.push(call.id);
                add(&mut run, Event::Call(Box::new(call)))?;
            }
            add(&mut run, Event::from(frozen.thaw(calls)))?;
            for (index, call) in judges {
                let call = call.thaw(&run, frozen, &[], &ids).map_err(damaged)?;
                ids.insert((frozen.id, index), call.id);
                add(&mut run, Event::Call(Box::new(call)))?;
            }
            for decision in frozen.decisions.iter().cloned() {
                add(&mut run, Event::Decision { branch, handoff: frozen.id, decision })?;
            }
        }
        if let (Some(stop), Some(due)) = (self.stop.clone(), run.branch().due.first()) {
            let slot = self.stopped.clone().unwrap_or_else(|| due.slot.clone());
            add(&mut run, Event::Stop { branch, slot, stop })?;
        }
        self.output.clone().map(|output| add(&mut run, Event::Output { branch, output })).transpose()?;
        Ok(run)
    }

    /// The step limit, where it stopped parallel arms. How far each had got by then was a matter of timing, so a replay
    /// takes that from the fixture.
    pub fn stop_among_arms(&self) -> Option<&Stop> {
        self.stop.as_ref().filter(|stop| stop.rule == Stop::STEPS && self.stopped.is_some())
    }

    /// Today's version of the pipeline that the fixture names.
    pub fn load_pipeline(&self) -> Result<Pipeline> {
        let origin = self.pipeline.as_ref().ok_or_else(|| self.driver.why_no_pipeline())?;
        let hint = "If it has moved, `baton test --pipeline FILE --update` tells the fixture where it is.";
        Pipeline::load(origin.require().map_err(|error| error.hint(hint))?)
    }

    /// Takes over what a person has set in the fixture that it replaces.
    pub fn keep_settings_of(&mut self, old: &Self) {
        (self.ignore, self.redact, self.redacted) = (old.ignore.clone(), old.redact.clone(), old.redacted.clone());
    }

    /// `1 hand edit, 1 stale reply`: what a reader should know before trusting it.
    pub fn caveats(&self) -> Vec<String> {
        let calls = || self.handoffs.iter().flat_map(|handoff| &handoff.calls);
        let counts = [
            (self.handoffs.iter().filter(|handoff| handoff.origin == Origin::Edit).count(), "hand edit"),
            (self.handoffs.iter().filter(|handoff| !handoff.request_edits.is_empty()).count(), "edited request"),
            (calls().filter(|call| call.tool.as_ref().is_some_and(ToolUse::is_typed)).count(), "typed tool result"),
            (calls().filter(|call| call.stale).count(), "stale reply"),
            (calls().filter(|call| call.scripted).count(), "scripted reply"),
            (self.handoffs.iter().map(|handoff| handoff.expect.len()).sum(), "expectation"),
        ];
        let counts = counts.into_iter().filter(|(n, _)| *n > 0).map(|(n, noun)| text::count(n, noun));
        self.without_app.then(|| "made without the app".into()).into_iter().chain(counts).collect()
    }
}

impl Run {
    /// The replies and tool results on the current branch, for answering another run.
    pub fn recording(&self) -> Vec<RecordedReply> {
        let (aside, mut recording) = (self.set_aside(), Vec::new());
        for (handoff, _) in self.history().filter(|(handoff, _)| !aside.contains(&handoff.id)) {
            let mut round = 0;
            for call in self.calls_that_count(handoff) {
                let slot = if call.judged.is_some() { &call.slot } else { &handoff.slot };
                recording.push(RecordedReply {
                    agent: slot.agent.clone(),
                    turn_id: self.turn_id(slot),
                    attempt: slot.attempt,
                    round: if call.purpose == Purpose::Answer { round } else { 0 },
                    tool: call.tool.clone(),
                    reply: call.reply.clone(),
                    error: call.error().cloned(),
                    is_overwritten: false,
                });
                round += usize::from(call.purpose == Purpose::Answer);
            }
        }
        recording
    }

    /// A handoff's calls, less the tries that failed and were made again.
    pub fn calls_that_count<'a>(&'a self, handoff: &'a Handoff) -> Vec<&'a Call> {
        let calls: Vec<&Call> = self.calls_of(&handoff.calls).collect();
        let counts = |(index, call): &(usize, &&Call)| {
            let is_last = || calls[index + 1..].iter().all(|later| later.check() != call.check());
            match &call.outcome {
                CallOutcome::Done if call.judged.is_none() => true,
                outcome => *outcome != CallOutcome::Cancelled && is_last(),
            }
        };
        calls.iter().enumerate().filter(counts).map(|(_, call)| *call).collect()
    }
}

/// The servers that had a write which is not among the calls of `kept`, after one that is.
fn written_since<'a>(run: &'a Run, kept: impl Iterator<Item = &'a Handoff>) -> BTreeSet<String> {
    let kept: HashSet<CallId> =
        kept.flat_map(|it| run.calls_of(&it.calls)).map(|it| it.reuses.unwrap_or(it.id)).collect();
    let (mut used, mut written) = (HashSet::new(), BTreeSet::new());
    for (call, tool) in run.sent_to_tools() {
        if kept.contains(&call.id) {
            used.insert(tool.server());
        } else if !tool.read_only && used.contains(tool.server()) {
            written.insert(tool.server().to_owned());
        }
    }
    written
}

fn timeless(reads: &Reads) -> Reads {
    reads.iter().map(|(key, stored)| (key.clone(), Stored { at: None, ..stored.clone() })).collect()
}

fn freeze_handoff(run: &Run, handoff: &Handoff, standing: &Standing, calls: &mut Freezer) -> FrozenHandoff {
    // One that was judged again stands where it first stood.
    let first = run.first_judged(handoff);
    let Slot { agent, inputs, position, attempt, replaces, prepares, receiver } = first.slot.clone();
    let anonymous = |decision: &Decision| Decision {
        by: decision.by.as_ref().map(|_| OPERATOR.into()),
        at: None,
        conflicts: Reads::new(),
        ..decision.clone()
    };
    // A re-run stands as the first attempt, and keeps the mark that passed to it.
    let replaced =
        handoff.slot.replaces.filter(|_| first.is_rerun || handoff.is_rejudged).and_then(|old| run.find(old));
    let mark = replaced.and_then(|(old, _)| run.review_mark(old));
    // What came of asking the judges is in the checks and the decisions after it.
    let decisions = standing
        .decisions
        .iter()
        .filter(|it| it.action != Action::Judge)
        .chain(standing.awaits_judges().filter(|_| handoff.pending().next().is_some()));
    FrozenHandoff {
        id: handoff.id,
        from: agent,
        to: handoff.to.clone(),
        origin: if first.is_rerun { Origin::Call } else { handoff.origin },
        expect: Vec::new(),
        inputs,
        links: handoff.links.clone(),
        conversation: handoff.conversation.clone(),
        position,
        replaces: replaces.filter(|_| !first.is_rerun),
        prepares,
        receiver,
        finished_after: None,
        onward: handoff.onward.clone(),
        memory: MemoryUse { read: timeless(&handoff.memory.read), writes: handoff.memory.writes.clone() },
        step: handoff.step,
        attempt,
        time: run.times.get(&handoff.turn_id).cloned(),
        calls: calls.freeze(handoff.id, &run.calls_that_count(handoff)),
        checksum: handoff.checksum.clone(),
        payload: handoff.payload.clone().filter(|payload| json::parse(payload).is_ok()),
        first_edit: handoff.first_edit.clone(),
        request_edits: handoff.request_edits.clone(),
        span: handoff.span.clone(),
        repairs: handoff.repairs.clone(),
        verdict: handoff.verdict,
        checks: handoff.checks.clone(),
        decisions: mark.into_iter().chain(decisions).map(anonymous).collect(),
    }
}

impl FrozenHandoff {
    pub(super) fn slot(&self) -> Slot {
        let Self { position, attempt, replaces, .. } = *self;
        let (prepares, receiver) = (self.prepares.clone(), self.receiver.clone());
        Slot { agent: self.from.clone(), inputs: self.inputs.clone(), position, attempt, replaces, prepares, receiver }
    }

    fn thaw(&self, calls: Vec<CallId>) -> HandoffEvent {
        HandoffEvent {
            id: self.id,
            slot: self.slot(),
            step: self.step,
            origin: self.origin,
            by: (self.origin == Origin::Edit).then(|| OPERATOR.into()),
            calls,
            payload: self.payload.clone(),
            checksum: self.checksum.clone(),
            first_edit: self.first_edit.clone(),
            request_edits: self.request_edits.clone(),
            span: self.span.clone(),
            repairs: self.repairs.clone(),
            checks: self.checks.clone(),
            verdict: self.verdict,
            to: self.to.clone(),
            onward: self.onward.clone(),
            memory: self.memory.clone(),
            links: self.links.clone(),
            conversation: self.conversation.clone(),
            ..HandoffEvent::default()
        }
    }
}
