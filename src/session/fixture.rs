//! Freezes the current branch of a run as a fixture, and thaws a fixture into events.

use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Arc;

use super::fixture_format::{FrozenCall, FrozenMessage, Lines};
use super::version::{CURRENT, FIXTURE};
use super::*;
use crate::base::{Error, Money, text};
use crate::pipeline::Pipeline;

/// Stands in for a person's name, which a file in version control has no use for.
const OPERATOR: &str = "operator";

impl Fixture {
    /// What a re-run has set aside is left out. It may have come from a prompt that no longer exists.
    pub fn freeze(run: &Run) -> Result<Self> {
        let aside = run.set_aside();
        let mut kept: Vec<_> = run.history().filter(|(handoff, _)| !aside.contains(&handoff.id)).collect();
        // The order in which parallel calls happened to end is no part of a fixture.
        kept.sort_by_key(|(handoff, _)| (handoff.step, &handoff.place, &handoff.seat));
        let branch = run.branch();
        let stopped = branch.due.iter().find(|due| due.stop.as_ref().is_some_and(|stop| stop.rule != Stop::BUDGET));
        let mut versions = BTreeMap::new();
        let mut contracts = BTreeMap::new();
        for (handoff, _) in &kept {
            let pipeline = match versions.entry(handoff.setup.version) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(run.pipeline(handoff.setup.version)?),
            };
            let definition = pipeline.agent(&handoff.slot.agent).map(|agent| &agent.contract.definition);
            if let Some(definition) = definition.ok().filter(|definition| !definition.is_null()) {
                contracts.insert(handoff.slot.agent.clone(), Exact(definition.clone()));
            }
        }
        Ok(Self {
            format: FIXTURE.into(),
            version: CURRENT,
            name: run.start.name.clone(),
            pipeline: run.source_of(run.branch().setup.version).map(|source| source.origin.clone()),
            input: run.start.input.clone(),
            start: run.start.to.clone(),
            sends: run.start.sends.clone(),
            first_values: run.first_values(),
            memory: timeless(&run.start.memory),
            handoffs: kept.into_iter().map(|(handoff, standing)| freeze_handoff(run, handoff, standing)).collect(),
            stop: stopped.and_then(|due| due.stop.clone()),
            stopped: stopped
                .filter(|due| branch.due.len() > 1 && due.slot.replaces.is_none_or(|old| !aside.contains(&old)))
                .map(|due| due.slot.clone()),
            output: branch.output.clone(),
            contracts,
            stray_expect: None,
        })
    }

    /// The run that the fixture froze, and the events that it is folded from.
    pub fn thaw(&self) -> Result<(Run, Vec<Event>)> {
        let (mut run, mut events) = (Run::default(), Vec::new());
        let mut add = |run: &mut Run, event: Event| {
            events.push(event.clone());
            run.apply(event).map_err(|why| {
                Error::new(format!("the fixture of {} is damaged: {why}", self.name))
                    .hint("Restore it from version control.")
            })
        };
        let branch = BranchId::FIRST;
        add(
            &mut run,
            Event::Start(Start {
                name: self.name.clone(),
                input: self.input.clone(),
                to: self.start.clone(),
                sends: self.sends.clone(),
                first_values: self.first_values.clone(),
                memory: self.memory.clone(),
                writer: None,
            }),
        )?;
        for frozen in &self.handoffs {
            let mut calls = Vec::new();
            for call in &frozen.calls {
                let call = call.thaw(&run, frozen.slot());
                calls.push(call.id);
                add(&mut run, Event::Call(Box::new(call)))?;
            }
            add(&mut run, Event::Handoff(frozen.thaw(calls)))?;
            for decision in frozen.decisions.iter().cloned() {
                add(&mut run, Event::Decision { branch, handoff: frozen.id, decision })?;
            }
        }
        if let (Some(stop), Some(due)) = (self.stop.clone(), run.branch().due.first()) {
            let slot = self.stopped.clone().unwrap_or_else(|| due.slot.clone());
            add(&mut run, Event::Stop { branch, slot, stop })?;
        }
        self.output.clone().map(|output| add(&mut run, Event::Output { branch, output })).transpose()?;
        Ok((run, events))
    }

    /// The step limit, where it stopped parallel arms. How far each had got by then was a matter of timing, so a replay
    /// takes that from the fixture.
    pub fn stop_among_arms(&self) -> Option<&Stop> {
        self.stop.as_ref().filter(|stop| stop.rule == Stop::STEPS && self.stopped.is_some())
    }

    /// Today's version of the pipeline that the fixture names.
    pub fn load_pipeline(&self) -> Result<Pipeline> {
        let origin = self.pipeline.as_ref().ok_or_else(|| Error::new("the fixture names no pipeline"))?;
        Pipeline::load(
            origin.require().map_err(|error| error.hint("If it has moved, correct `pipeline.path` in the fixture."))?,
        )
    }

    /// `1 hand edit, 1 stale reply`: what a reader should know before trusting it.
    pub fn caveats(&self) -> Vec<String> {
        let calls = || self.handoffs.iter().flat_map(|handoff| &handoff.calls);
        let counts = [
            (self.handoffs.iter().filter(|handoff| handoff.origin == Origin::Edit).count(), "hand edit"),
            (calls().filter(|call| call.stale).count(), "stale reply"),
            (calls().filter(|call| call.scripted).count(), "scripted reply"),
            (self.handoffs.iter().map(|handoff| handoff.expect.len()).sum(), "expectation"),
        ];
        counts.into_iter().filter(|(n, _)| *n > 0).map(|(n, noun)| text::count(n, noun)).collect()
    }
}

impl Run {
    /// The replies on the current branch, for answering another run.
    pub fn recording(&self) -> Vec<RecordedReply> {
        let aside = self.set_aside();
        let answered =
            self.history().filter(|(handoff, _)| handoff.origin != Origin::Edit && !aside.contains(&handoff.id));
        let recorded = |handoff: &Handoff| {
            let (agent, attempt) = (handoff.slot.agent.clone(), handoff.slot.attempt);
            Some(RecordedReply {
                agent,
                seat: handoff.seat.clone(),
                attempt,
                reply: handoff.answer.as_ref()?.reply.clone(),
                error: handoff.answer.as_ref()?.error().cloned(),
            })
        };
        answered.filter_map(|(handoff, _)| recorded(handoff)).collect()
    }
}

fn timeless(reads: &Reads) -> Reads {
    reads.iter().map(|(key, stored)| (key.clone(), Stored { at: None, ..stored.clone() })).collect()
}

fn freeze_handoff(run: &Run, handoff: &Handoff, standing: &Standing) -> FrozenHandoff {
    let Slot { agent, inputs, position, attempt, replaces, prepares, receiver } = handoff.slot.clone();
    let anonymous = |decision: &Decision| Decision {
        by: decision.by.as_ref().map(|_| OPERATOR.into()),
        at: None,
        ..decision.clone()
    };
    // A re-run stands as the first attempt, and keeps the mark that passed to it.
    let replaced = replaces.filter(|_| handoff.is_rerun).and_then(|old| run.find(old));
    let mark = replaced.and_then(|(old, _)| run.review_mark(old));
    FrozenHandoff {
        id: handoff.id,
        from: agent,
        to: handoff.to.clone(),
        origin: if handoff.is_rerun { Origin::Call } else { handoff.origin },
        expect: Vec::new(),
        inputs,
        position,
        replaces: replaces.filter(|_| !handoff.is_rerun),
        prepares,
        receiver,
        onward: handoff.onward.clone(),
        memory: MemoryUse { read: timeless(&handoff.memory.read), writes: handoff.memory.writes.clone() },
        step: handoff.step,
        attempt,
        calls: run.calls_of(&handoff.calls).next_back().map(freeze_call).into_iter().collect(),
        payload: handoff.value().map(Exact),
        span: handoff.span.clone(),
        repairs: handoff.repairs.clone(),
        verdict: handoff.verdict,
        checks: handoff.checks.clone(),
        decisions: mark.into_iter().chain(&standing.decisions).map(anonymous).collect(),
    }
}

fn freeze_call(call: &Call) -> FrozenCall {
    let message = |message: &Arc<Message>| FrozenMessage {
        role: message.role,
        text: Lines(message.text.clone()),
        added: Lines(message.added.clone()),
    };
    let Reply { model, source, answers, text, reasoning, usage, cost } = call.reply.clone();
    FrozenCall {
        purpose: call.purpose,
        model,
        scripted: source == ReplySource::Scripted,
        stale: call.stale,
        answers,
        prompt: call.messages.iter().map(message).collect(),
        reasoning: Lines(reasoning),
        raw: Lines(text),
        error: call.error().cloned(),
        usage,
        cost,
    }
}

impl FrozenHandoff {
    fn slot(&self) -> Slot {
        let Self { position, attempt, replaces, .. } = *self;
        let (prepares, receiver) = (self.prepares.clone(), self.receiver.clone());
        Slot { agent: self.from.clone(), inputs: self.inputs.clone(), position, attempt, replaces, prepares, receiver }
    }

    fn thaw(&self, calls: Vec<CallId>) -> HandoffEvent {
        HandoffEvent {
            id: self.id,
            branch: BranchId::FIRST,
            pipeline: None,
            slot: self.slot(),
            step: self.step,
            origin: self.origin,
            is_rerun: false,
            by: (self.origin == Origin::Edit).then(|| OPERATOR.into()),
            calls,
            payload: self.payload.as_ref().map(|payload| payload.0.to_string()),
            span: self.span.clone(),
            repairs: self.repairs.clone(),
            checks: self.checks.clone(),
            verdict: self.verdict,
            to: self.to.clone(),
            onward: self.onward.clone(),
            memory: self.memory.clone(),
        }
    }
}

impl FrozenCall {
    fn thaw(&self, run: &Run, slot: Slot) -> CallEvent {
        let Self { purpose, model, scripted, stale, answers, prompt, reasoning, raw, error, usage, cost } =
            self.clone();
        let message =
            |frozen: FrozenMessage| Arc::new(Message { role: frozen.role, text: frozen.text.0, added: frozen.added.0 });
        let messages: Vec<Arc<Message>> = prompt.into_iter().map(message).collect();
        let (source, free) =
            if scripted { (ReplySource::Scripted, Some(Money(0))) } else { (ReplySource::Recorded, None) };
        CallEvent {
            id: CallId::after(run.calls.keys().next_back()),
            branch: BranchId::FIRST,
            purpose,
            prompt: run.compact(&slot.agent, &messages),
            slot,
            request: None,
            notes: Vec::new(),
            reply: Reply { model, source, answers, text: raw.0, reasoning: reasoning.0, usage, cost: cost.or(free) },
            stale,
            cache: None,
            latency_ms: None,
            outcome: error.map_or(CallOutcome::Done, CallOutcome::Failed),
        }
    }
}
