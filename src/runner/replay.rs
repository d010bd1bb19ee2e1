//! Runs today's pipeline on a fixture's replies, edits and decisions, asking a model for some of them.

use std::future::Future;
use std::pin::pin;

use super::dispatch::{AfterCall, Dispatch, NextAction};
use super::expect::{self, Expectation};
use super::replayer::{NewHandoff, Replayer};
use super::{caller, recorded};
use crate::base::{Error, Result};
use crate::engine::{Prompt, Request};
use crate::ops::{Watcher, Writer};
use crate::pipeline::Pipeline;
use crate::session::{
    Call, CallEvent, Counterparts, Event, Fixture, HandoffId, Log, Purpose, RecordedReply, Replies, ReplySource, Run,
    Slot, ToolUse,
};

/// Names every agent.
pub const ALL_AGENTS: &str = "all";

/// What is asked again, and not taken from the recording.
#[derive(Clone, Default)]
pub struct Live {
    pub agents: Vec<String>,
    /// Each reply or result that is stale or missing. The run is then to take the fixture's place.
    pub outdated: bool,
    /// Each tool call that no person has decided.
    pub tools: bool,
}

impl Live {
    fn names(&self, agent: &str) -> bool {
        self.agents.iter().any(|name| name == agent)
    }

    /// Whether `agent` goes where the recording did not: past the point at which it was saved, or into a failure.
    fn roams(&self, agent: &str) -> bool {
        self.names(agent) && !self.outdated
    }

    /// Whether it may ask a model or run a tool for `agent` where the recording has nothing that fits.
    fn renews(&self, agent: &str) -> bool {
        self.names(agent) || self.outdated
    }
}

/// A replay that is about to be made.
pub struct ReplayPlan<'a> {
    pub fixture: &'a Fixture,
    pub pipeline: &'a Pipeline,
    pub live: Live,
    /// Whether a hand edit is made again on a payload that has changed.
    pub moves_edits: bool,
    /// In place of those that the pipeline names.
    pub model: Option<String>,
    /// Where to keep the new run as a session.
    pub log: Option<Log>,
    pub watcher: Watcher,
}

pub struct Replay {
    pub old: Run,
    pub run: Run,
    /// The attempt at which the replay had no reply to give.
    pub missing: Option<Slot>,
    pub live_calls: usize,
    /// Why a model could not be asked again.
    pub failure: Option<Error>,
    pub expectations: Vec<Expectation>,
    pub counterparts: Counterparts,
    /// What came of the hand edits whose payloads have changed.
    pub notes: Vec<String>,
}

impl ReplayPlan<'_> {
    pub async fn run(self, cancel: impl Future<Output = ()>) -> Result<Replay> {
        let Self { fixture, pipeline, live, moves_edits, model, log, watcher } = self;
        let (conditions, old, mut cancel) = (expect::read(fixture, Some(pipeline))?, fixture.run()?, pin!(cancel));
        let mut writer = Writer::new(Run::default(), Vec::new(), Ok(log));
        writer.watcher = watcher;
        let mut replayer =
            Replayer::begin(fixture, &old, pipeline, model.map_or(Replies::Pipeline, Replies::Model), writer)?;
        let mut live_agents = pipeline.agents.iter().filter(|agent| live.names(&agent.name));
        live_agents.try_for_each(|agent| caller::preflight_one(replayer.engine(), agent))?;

        replayer.moves_edits = moves_edits;

        let mut recording = old.recording();
        let is_run_again = |tool: &ToolUse| live.tools && tool.is_from_a_server() && tool.decisions.is_empty();
        recording.retain(|recorded| recorded.tool.as_ref().is_some_and(|tool| !is_run_again(tool)));
        let mut stored_turns = Vec::new();
        for recorded in &mut recording {
            recorded.is_overwritten =
                recorded.tool.as_ref().is_some_and(|it| fixture.written_since.contains(it.server()));
            stored_turns.push(std::mem::take(&mut recorded.turn_id));
        }
        let mut replay = ReplayInProgress {
            replayer,
            live,
            dispatch: Dispatch::default(),
            recording,
            stored_turns,
            left: Vec::new(),
            missing: None,
            live_calls: 0,
        };
        let mut failure = None;
        while let Some(call) = replay.next_call()? {
            if let Err(error) = replay.carry_out(call, cancel.as_mut()).await? {
                failure = error.or_else(|| replay.replayer.writer.run.error());
                break;
            }
        }
        replay.replayer.writer.flush()?;
        let ReplayInProgress { replayer, missing, live_calls, .. } = replay;
        let Replayer { writer: Writer { run, .. }, counterparts, notes, .. } = replayer;
        let expectations = expect::judge((fixture, conditions), [&old, &run], &counterparts, Some(pipeline));
        Ok(Replay { old, run, missing, live_calls, failure, expectations, counterparts, notes })
    }
}

/// A replay under way. It makes one attempt at a time.
struct ReplayInProgress<'a> {
    replayer: Replayer<'a>,
    live: Live,
    dispatch: Dispatch,
    /// The tool results. Each gets its turn and its agent once a turn of this run stands for its own.
    recording: Vec<RecordedReply>,
    stored_turns: Vec<String>,
    /// The attempts that go no further. The other arms do.
    left: Vec<Slot>,
    missing: Option<Slot>,
    live_calls: usize,
}

/// What needs a reply.
enum PendingCall<'a> {
    Ask(Slot, Prompt),
    Tool(Slot, ToolUse),
    /// With the agent whose handoff it judges, and the stored call.
    Judge(Slot, String, Option<&'a Call>),
}

/// An error is a reason to end the replay, where the run itself does not give it.
type Continuation = Result<(), Option<Error>>;

impl<'a> ReplayInProgress<'a> {
    /// Does all that needs no reply, up to the next attempt that does.
    fn next_call(&mut self) -> Result<Option<PendingCall<'a>>> {
        loop {
            if let Some(fresh) = self.replayer.fresh {
                match self.next_judge(fresh) {
                    None => self.replayer.settle()?,
                    judge => return Ok(judge),
                }
                continue;
            }
            let is_left = |slot: &Slot| self.left.iter().any(|it| it.stands_for(slot));
            let Some(slot) = self.replayer.engine().ready().into_iter().find(|slot| !is_left(slot)) else {
                match self.conclude()? {
                    true => continue,
                    false => return Ok(None),
                }
            };
            self.replayer.repeat_read(&slot)?;
            self.replayer.repeat_time(&slot)?;
            let (engine, was_left) = (self.replayer.engine(), self.replayer.was_left_at(&slot));
            let stopped = self.replayer.stop_at(&slot);
            match stopped.map_or_else(|| engine.request(slot.clone()), |stop| Request::Stop(slot.clone(), stop.clone()))
            {
                Request::Judge(slot) if engine.has_reply(&slot) || !was_left => self.replayer.judge(&slot)?,
                Request::Call(slot, prompt) if self.live.roams(&slot.agent) || !was_left => {
                    self.replayer.pair(&slot, Some(&prompt));
                    return Ok(Some(PendingCall::Ask(slot, prompt)));
                }
                Request::Tool(slot, tool) if self.live.roams(&slot.agent) || !was_left => {
                    self.find_results(&slot);
                    return Ok(Some(PendingCall::Tool(slot, tool)));
                }
                Request::Stop(slot, stop) if stopped.is_some() || !was_left => {
                    self.left.push(slot.clone());
                    self.replayer.stop(slot, stop)?;
                }
                // The fixture was saved at this point.
                Request::Judge(slot) | Request::Call(slot, _) | Request::Tool(slot, _) | Request::Stop(slot, _) => {
                    self.left.push(slot)
                }
            }
        }
    }

    fn find_results(&mut self, slot: &Slot) {
        self.replayer.pair(slot, None);
        let turn = self.replayer.writer.run.turn_id(slot);
        let stored = self.replayer.counterparts.old_turn(&turn);
        for (recorded, _) in
            self.recording.iter_mut().zip(&self.stored_turns).filter(|(_, it)| Some(it.as_str()) == stored)
        {
            (recorded.turn_id, recorded.agent) = (turn.clone(), slot.agent.clone());
        }
    }

    /// A check that nobody had judged when the fixture was saved stays pending.
    fn next_judge(&self, NewHandoff { id, stored, is_same }: NewHandoff<'a>) -> Option<PendingCall<'a>> {
        let (engine, old) = (self.replayer.engine(), self.replayer.old);
        let (handoff, _) = engine.run.find(id)?;
        handoff.pending().find_map(|check| {
            let slot = engine.judge_of(handoff, &check.name)?;
            let is_its = |call: &&Call| call.check() == Some(&check.name);
            let call = stored.and_then(|stored| old.calls_of(&stored.calls).find(is_its));
            let was_pending = is_same && stored.is_some_and(|it| it.pending().any(|it| it.name == check.name));
            let is_due = is_same && call.is_some() || !was_pending && handoff.failures().next().is_none();
            let is_tried = engine.run.calls_of(&handoff.calls).any(|call| is_its(&call)) || self.left.contains(&slot);
            let is_open = !is_tried || self.dispatch.caller.will_try_again(&slot);
            (is_due && is_open).then(|| PendingCall::Judge(slot, handoff.slot.agent.clone(), call))
        })
    }

    /// With no attempt to make. Gives `false` where nothing is left to do either.
    fn conclude(&mut self) -> Result<bool> {
        std::mem::take(&mut self.replayer.aborts).into_iter().try_for_each(|abort| self.replayer.apply(abort))?;
        let engine = self.replayer.engine();
        let leads_to_a_live_agent =
            |id: &HandoffId| engine.run.find(*id).is_some_and(|(it, _)| it.to.iter().any(|to| self.live.roams(to)));
        let undecided = engine.undecided().find(leads_to_a_live_agent).map(|id| engine.policy(id));
        match (engine.final_merge(), undecided.or_else(|| engine.consequence())) {
            (Some(slot), _) => self.replayer.judge(&slot)?,
            (None, Some(event)) => self.replayer.apply(event)?,
            (None, None) => return Ok(false),
        }
        Ok(true)
    }

    async fn carry_out(&mut self, call: PendingCall<'a>, cancel: impl Future<Output = ()>) -> Result<Continuation> {
        let (engine, old) = (self.replayer.engine(), self.replayer.old);
        let (slot, owner, prompt, stored) = match call {
            PendingCall::Tool(slot, tool) => {
                let may_run = self.live.renews(&slot.agent);
                let action = self.dispatch.tool(engine, slot.clone(), tool, &self.recording, may_run)?;
                if matches!(action, NextAction::Stop(..)) && !may_run {
                    return Ok(self.lacks_reply(slot));
                }
                return self.take_action(action, self.live.roams(&slot.agent), cancel).await;
            }
            PendingCall::Ask(slot, prompt) => {
                let calls = self.replayer.stored_reply(&slot).into_iter().flat_map(|it| old.calls_of(&it.calls));
                let stored =
                    calls.filter(|call| call.purpose == Purpose::Answer).nth(recorded::round(engine.run, &slot));
                (slot.clone(), slot.agent, Some(prompt), stored)
            }
            PendingCall::Judge(slot, owner, stored) => (slot.clone(), owner, engine.judge_prompt(&slot).ok(), stored),
        };
        let is_current = stored.zip(prompt.as_ref()).is_some_and(|(call, it)| it.is_answered_by(&call.reply));
        let action = match (stored, prompt) {
            (_, prompt) if self.live.names(&slot.agent) || self.live.renews(&owner) && !is_current => match prompt {
                Some(prompt) if owner == slot.agent => self.dispatch.ask(engine, slot, prompt)?,
                _ => self.dispatch.judge(engine, slot),
            },
            (Some(call), prompt) => {
                let exchange = CallEvent::recorded(call.reply.clone(), call.error().cloned());
                NextAction::Log(engine.call(slot, &prompt.unwrap_or_default(), exchange))
            }
            (None, _) => return Ok(self.lacks_reply(slot)),
        };
        let may_fail = self.live.roams(&owner) || stored.is_some_and(|call| call.error().is_some());
        self.take_action(action, may_fail, cancel).await
    }

    /// The other arms go on.
    fn lacks_reply(&mut self, slot: Slot) -> Continuation {
        self.left.push(self.missing.insert(slot).clone());
        Ok(())
    }

    /// A recording is not to be replaced by the failure of the call that was meant to renew it.
    async fn take_action(
        &mut self,
        action: NextAction,
        may_fail: bool,
        cancel: impl Future<Output = ()>,
    ) -> Result<Continuation> {
        let is_recorded = matches!(action, NextAction::Log(_));
        let event = match action {
            NextAction::Log(event) => event,
            NextAction::Wait(_) => return Ok(Err(None)),
            NextAction::Stop(slot, stop) => return self.replayer.stop(slot, stop).map(|()| Err(None)),
            NextAction::Start(first, task) => {
                first.map(|event| self.replayer.apply(event)).transpose()?;
                self.replayer.writer.flush()?;
                task.notice().into_iter().for_each(&*self.replayer.writer.watcher);
                let task = task.run(self.replayer.writer.watcher.clone(), cancel).await;
                match self.dispatch.finish(self.replayer.engine(), task) {
                    Ok(event) => event,
                    Err(after_call) => return Ok(if after_call == AfterCall::GoOn { Ok(()) } else { Err(None) }),
                }
            }
        };
        let after_call = self.dispatch.after_call(self.replayer.engine(), &event);
        self.replayer.apply(event.clone())?;
        let call = match event {
            Event::Call(call) => call,
            Event::Tool { call, .. } if !may_fail => {
                let cause = format!("a person must approve {}, which is not in the recording", call.tool.summary());
                return Ok(Err(Some(Error::new(cause).hint("Make a new run, and save that."))));
            }
            _ => return Ok(Ok(())),
        };
        self.live_calls +=
            usize::from(call.reply.source == ReplySource::Live && !self.dispatch.caller.will_try_again(&call.slot));
        Ok(match after_call {
            AfterCall::GoOn => Ok(()),
            AfterCall::Report if may_fail || is_recorded => Ok(self.replayer.judge(&call.slot)?),
            AfterCall::Hold if may_fail || is_recorded => Ok(()),
            AfterCall::Hold => Err(call.judged.map(|judged| Error::new(judged.check.to_string()))),
            AfterCall::Report | AfterCall::GiveUp => Err(None),
        })
    }
}
