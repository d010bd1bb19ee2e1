//! Takes a branch from call to call without the app: which calls go to a model, and what is written of them.

use std::future::Future;
use std::path::Path;
use std::sync::Arc;

use futures_util::FutureExt;
use serde_json::Value;

use super::fork::{self, Again, call_for};
use super::send;
use super::target::Target;
use crate::base::{Error, ErrorKind, Result};
use crate::capture::carry::{self, Next, Step};
use crate::capture::{AppReply, COMPLETE, Checker, Verdicts};
use crate::engine;
use crate::handoff::Check;
use crate::ops::{Drive, Pace, Rules, Watcher, Writer};
use crate::pipeline::Checklists;
use crate::protocol::{Incomplete, Outline};
use crate::provider::{Client, Endpoint};
use crate::runner::redo::Draft;
use crate::session::{
    Action, BranchId, CallEvent, CallId, Decision, Driver, Event, Exact, FileKind, Fixture, HandoffEvent, HandoffId,
    Log, Origin, Output, Replies, ReplySource, Run, Slot, Text, catalog,
};

/// Which of the later calls go to a model.
#[derive(Clone, Default)]
pub enum Asking {
    /// Those whose request a change has reached.
    #[default]
    Changed,
    /// All that follow from the start of the branch, in its conversation alone.
    Following,
    /// Those of these agents. Any other keeps its reply, which is stale where its request has changed.
    Agents(Vec<String>),
}

pub struct Resender {
    writer: Writer,
    checker: Arc<Checker>,
    client: Client,
    pub asking: Asking,
}

impl Drive for Resender {
    fn writer(&self) -> &Writer {
        &self.writer
    }

    fn rules(&self) -> Result<Rules> {
        Ok(Rules::Requests(self.checker.clone()))
    }

    fn try_commit(&mut self, events: Vec<Event>) -> Result<bool> {
        self.writer.commit(events).map(|()| true)
    }

    fn edit(&mut self, id: HandoffId, payload: Value, by: &str) -> Result<HandoffId> {
        let (run, new) = (self.run(), self.run().next_id());
        match run.find(id).filter(|(_, standing)| standing.is_open() && run.driver() == Driver::Resend) {
            Some((old, _)) => self.writer.commit(vec![fork::edit(run, &self.rules()?, old, payload, by)?.into()]),
            None => self.fork(id, Again::Edit(payload), None),
        }
        .map(|()| new)
    }
}

/// The run of an app's fixture, with its contracts as they are today.
pub fn run_of(fixture: &Fixture) -> Result<Run> {
    let mut run = fixture.run()?;
    run.start.contracts = fixture.contracts_file.as_deref().map(Checklists::load).transpose()?.and_then(|it| it.source);
    Ok(run)
}

impl Resender {
    /// A session for writing, or a fixture as the beginning of a new one. Also gives what to tell of the file.
    pub fn open(path: &Path) -> Result<(Self, Option<String>)> {
        if !FileKind::of(path)?.is_session() {
            return Ok((Self::in_a_new_session(&run_of(&Fixture::read(path)?)?, None)?, None));
        }
        let (writer, notice) = Writer::open(path)?;
        writer.path()?;
        Ok((Self::new(writer)?, notice))
    }

    /// It begins with the current branch of `run`, and is not written until something happens in it.
    pub fn in_a_new_session(run: &Run, path: Option<&Path>) -> Result<Self> {
        let log = Log::new(path.map_or_else(|| catalog::new_path(&run.start.name), |path| Ok(path.to_owned()))?)?;
        let mut opening = Draft::of(&Run::default());
        opening.add(run.branch_as_events())?;
        Self::new(Writer::new(opening.run, opening.events, Ok(Some(log))))
    }

    /// For a run that has its names and links, and is kept nowhere.
    pub fn in_memory(mut run: Run) -> Result<Self> {
        run.start.keeps_labels = true;
        Self::new(Writer::new(run, Vec::new(), Ok(None)))
    }

    fn new(writer: Writer) -> Result<Self> {
        Ok(Self {
            checker: Arc::new(Checker::of(&writer.run)?),
            writer,
            client: Client::default(),
            asking: Asking::default(),
        })
    }

    pub fn path(&self) -> Result<&Path> {
        self.writer.path()
    }

    pub fn watch(&mut self, watcher: Watcher) {
        self.writer.watcher = watcher;
    }

    pub fn select(&mut self, branch: BranchId) -> Result<()> {
        let is_current = self.run().branch_named(branch)?.id == self.run().branch().id;
        if is_current { Ok(()) } else { self.writer.commit(vec![Event::Select { branch }]) }
    }

    /// Fails unless the current branch is made without the app.
    pub fn require_its_own_branch(&self) -> Result<()> {
        let branch = self.run().branch();
        if branch.driver == Driver::Resend && branch.forked.is_some() {
            return Ok(());
        }
        Err(Error::new(format!("{} is as it was recorded, so there is nothing to go on with", branch.id)).hint(
            "`baton fork FILE ID` asks a call again without the app, and `baton proxy --replay FILE --from ID -- COMMAND` with it.",
        ))
    }

    /// Does a handoff over on a new branch. No model is called yet.
    pub fn fork(&mut self, id: HandoffId, again: Again, model: Option<&str>) -> Result<()> {
        self.writer.commit(again.events(self.run(), &self.rules()?, id, model)?)
    }

    /// A request that is about to be sent takes the edit where it stands. Any other gets a new branch.
    pub fn edit_request(&mut self, id: HandoffId, edit: Text) -> Result<()> {
        match Again::is_awaited(self.run(), call_for(self.run(), id)?.id) {
            true => self.writer.commit(vec![Event::RequestEdit { branch: self.run().branch().id, of: None, edit }]),
            false => self.fork(id, Again::Ask(vec![edit]), None),
        }
    }

    /// For the calls of the current branch from here on.
    pub fn use_model(&mut self, model: &str) -> Result<()> {
        self.require_its_own_branch().and(Endpoint::resolve(model))?;
        let (branch, replies) = (self.run().branch().id, Some(Replies::Model(model.to_owned())));
        self.writer.commit(vec![Event::Setup { branch, pipeline: None, replies }])
    }

    /// Goes on until a step has made one call, the branch ends or stops, a call fails, or `cancel` completes.
    pub async fn advance(&mut self, pace: Pace, cancel: impl Future<Output = ()>) -> Result<()> {
        self.require_its_own_branch()?;
        let result = self.carry_on(pace, cancel).await;
        result.and(self.writer.flush())
    }

    async fn carry_on(&mut self, pace: Pace, cancel: impl Future<Output = ()>) -> Result<()> {
        let (cancel, branch, mut may_ask) = (cancel.shared(), self.run().branch().id, pace != Pace::Judges);
        let only =
            self.run().changed_conversation().filter(|_| matches!(self.asking, Asking::Following)).map(String::from);
        while self.run().branch().output.is_none() && self.run().branch().aborted.is_none() {
            let run = self.run();
            let event = match carry::next(run, only.as_deref())? {
                Next::Decide(id) if engine::allows(run, id, Action::Forward).is_ok() => {
                    run.new_decision(id, Decision::ruled(Action::Forward, None))
                }
                Next::Decide(_) if run.branch().held().next().is_some() => break,
                Next::Decide(id) => run.new_decision(id, Decision::ruled(Action::Hold, None)),
                Next::Stop(departure) => {
                    let last = run.last_handoff().map(|it| format!("after {} {}, ", it.id, it.slot.agent));
                    let why = Error::new(format!("{}{}", last.unwrap_or_default(), departure.why));
                    Event::Output { branch, output: Output::Stopped(why) }
                }
                Next::End => {
                    let changed = run.changed_conversation();
                    let last = run.answered_on(run.branch()).rfind(|it| it.conversation.as_deref() == changed);
                    let last = last.and_then(|it| it.value());
                    Event::Output { branch, output: Output::Value(Exact(last.unwrap_or_default())) }
                }
                Next::Call(step) if !self.is_asked(&step) => {
                    self.keep(&step)?;
                    continue;
                }
                Next::Call(_) if !may_ask || cancel.clone().now_or_never().is_some() => break,
                Next::Call(step) => {
                    run.spent.overrun(run.budget).map_or(Ok(()), |error| Err(error.of_kind(ErrorKind::Failed)))?;
                    let target = Target::of(&step, run.replies().model())?;
                    let sending = send::send((&mut self.writer, &mut self.client), &step, target, cancel.clone());
                    let Some(call) = sending.await? else { break };
                    self.add_handoff(&step, call)?;
                    may_ask = pace == Pace::Continue;
                    continue;
                }
            };
            self.writer.stage(event)?;
        }
        Ok(())
    }

    fn is_asked(&self, step: &Step) -> bool {
        let (run, branch) = (self.run(), self.run().branch());
        let is_new = || run.inputs_of(&step.slot).any(|it| branch.owns(it));
        step.slot.replaces.is_some()
            || match &self.asking {
                // A branch that keeps the reply at its start is there to ask all that follows.
                Asking::Changed if branch.forked.is_none_or(|(_, at)| !branch.has_forwarded(at)) => {
                    step.request.is_some()
                }
                Asking::Changed | Asking::Following => step.request.is_some() || is_new(),
                Asking::Agents(agents) => agents.contains(&step.slot.agent),
            }
    }

    /// Takes over the recorded reply, with any hand edit of it.
    fn keep(&mut self, step: &Step) -> Result<()> {
        let (run, is_unchanged) = (self.run(), step.request.is_none());
        let original = run.original_of(&step.recorded).unwrap_or(&step.recorded);
        let (mut events, mut calls, first) = (Vec::new(), original.calls.clone(), run.next_id());
        if let Some(request) = &step.request {
            let mut call = CallEvent {
                stale: true,
                response: step.call.response.clone(),
                ..CallEvent::recorded(step.call.reply.clone(), None)
            };
            call.reply.source =
                if call.reply.source == ReplySource::Scripted { call.reply.source } else { ReplySource::Recorded };
            calls = vec![run.next_call_id()];
            events.push(Event::Call(send::call_with(run, step, (step.call.outline()?.0, request), call).into()));
        }
        let copy = |old: &HandoffEvent, id, slot| {
            let mut copy = HandoffEvent {
                id,
                slot,
                branch: run.branch().id,
                links: step.links.clone(),
                is_unchanged,
                ..old.clone()
            };
            (copy.is_rerun, copy.in_place_of, copy.onward.as_recorded) = (false, Some(step.recorded.id), true);
            HandoffEvent { step: run.step(&copy.slot), ..copy }
        };
        events.push(HandoffEvent { origin: Origin::Call, calls, ..copy(original, first, step.slot.clone()) }.into());
        let mut last = first;
        if original.id != step.recorded.id {
            last = HandoffId::after(Some(&first));
            events.push(copy(&step.recorded, last, Slot { replaces: Some(first), ..step.slot.clone() }).into());
        }
        let decisions = run.first_branch().standing(step.recorded.id).into_iter().flat_map(|it| &it.decisions);
        events.extend(decisions.filter(|it| it.action.forwards()).map(|it| run.new_decision(last, it.clone())));
        events.into_iter().try_for_each(|event| self.writer.stage(event))
    }

    /// An app gets any reply that is not held, so this one goes on whatever its checks say.
    fn add_handoff(&mut self, step: &Step, id: CallId) -> Result<()> {
        let (run, Some(call)) = (self.run(), self.run().calls.get(&id)) else { return Ok(()) };
        let (outline, agent) = (call.outline()?.1, run.logged_agent(run.recorded_as(&step.recorded)));
        let reply = AppReply { text: call.reply.text.to_string(), calls: call.reply.tool_calls.clone() };
        let verdicts = self.checker.reply_lacking(&call.not_captured, agent, Outline(&outline), &reply);
        let mut verdicts: Verdicts = verdicts.with_stop_reason(call.reply.stop_reason.as_deref());
        if reply.text.trim().is_empty() && reply.calls.is_empty() {
            verdicts.checks.retain(|check| check.name != COMPLETE);
            verdicts.checks.push(Check::fail(COMPLETE, Incomplete::Empty.to_string()));
        }
        let handoff = HandoffEvent {
            calls: run.branch().due.first().map_or_else(|| vec![id], |due| due.calls.clone()),
            links: step.links.clone(),
            request_edits: step.edits.clone(),
            in_place_of: step.slot.replaces.is_none().then_some(step.recorded.id),
            ..verdicts.into_handoff(run, step.slot.clone(), Some(&reply.payload(Outline(&outline))))
        };
        let forwarded = run.new_decision(handoff.id, Decision::ruled(Action::Forward, None));
        let handoff = fork::routed(run, handoff)?;
        [handoff.into(), forwarded].into_iter().try_for_each(|event| self.writer.stage(event))
    }
}
