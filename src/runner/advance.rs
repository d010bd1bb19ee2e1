//! Carries a run forward: decides what the rules decide, and keeps as many calls in flight as the pipeline allows.

use std::collections::BTreeSet;
use std::future::Future;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::dispatch::{AfterCall, NextAction, Task};
use super::{Runner, cache};
use crate::base::Result;
use crate::engine::{Engine, Hit, Request};
use crate::ops::{LOCK_PAUSE, Pace};
use crate::pipeline::Pipeline;
use crate::session::{Event, HandoffId, Slot};

/// What one call of `advance` keeps track of.
struct Advancing<'a> {
    pipeline: &'a Pipeline,
    pace: Pace,
    /// The handoffs that were open at the start. No breakpoint applies to them.
    seen: BTreeSet<HandoffId>,
    busy: Busy,
    hit: Option<Hit>,
}

/// The attempts that are not to be started now.
#[derive(Default)]
struct Busy {
    in_flight: Vec<Slot>,
    /// Those that were stopped, or whose call failed for good. The other arms go on.
    given_up: Vec<Slot>,
    /// Those that wait for a call with the same request to end.
    waiting: Vec<Slot>,
}

enum Progress {
    Made,
    Started(Box<Task>),
    /// Another process has the lock of the memory store.
    StoreBusy,
    None,
}

impl Runner {
    /// Goes on until `pace` says to stop, no arm can, or `cancel` completes. Gives the breakpoint that paused it, if
    /// one did. Whatever stops it, the calls in flight are logged first.
    pub async fn advance(&mut self, pace: Pace, cancel: impl Future<Output = ()>) -> Result<Option<Hit>> {
        let (pipeline, cancel) = (self.pipeline()?, cancel.shared());
        let seen = self.writer.run.branch().open.clone();
        let mut advancing = Advancing { pipeline: &pipeline, pace, seen, busy: Busy::default(), hit: None };
        let (mut running, mut starting, mut result) = (FuturesUnordered::new(), Vec::new(), Ok(()));
        self.dispatch.start_over();
        loop {
            let halted = result.is_err() || advancing.hit.is_some() || cancel.clone().now_or_never().is_some();
            let mut is_store_busy = false;
            match self.progress(&mut advancing, halted) {
                Ok(Progress::Made) => continue,
                Ok(Progress::Started(task)) => {
                    advancing.busy.in_flight.push(task.slot().clone());
                    starting.push(*task);
                    continue;
                }
                Ok(Progress::StoreBusy) => is_store_busy = true,
                Ok(Progress::None) => {}
                Err(error) => result = result.and(Err(error)),
            }
            // A model is asked once what led to that is written, so the sync takes place while it works.
            let (written, mut finished) = (self.writer.write(), None);
            starting.retain(|task| written.is_ok() || !task.is_a_request());
            let (asks, notices) =
                (starting.iter().any(Task::is_a_request), Vec::from_iter(starting.iter().filter_map(Task::notice)));
            running.extend(starting.drain(..).map(|task| task.run(self.writer.watcher.clone(), cancel.clone())));
            if asks {
                finished = running.next().now_or_never().flatten();
                tokio::task::yield_now().await;
            }
            result = result.and(written.and_then(|()| self.writer.sync()));
            notices.into_iter().for_each(&*self.writer.watcher);
            if finished.is_none() && (is_store_busy || !running.is_empty()) {
                tokio::select! {
                    Some(task) = running.next() => finished = Some(task),
                    Some(review) = self.reviews.next() => {
                        review.answer(self, true);
                        continue;
                    }
                    () = async { tokio::time::sleep(LOCK_PAUSE).await }, if is_store_busy => continue,
                }
            }
            let Some(task) = finished else { return result.map(|()| advancing.hit) };
            result = result.and(self.finish_task(&mut advancing, task));
        }
    }

    /// Does one thing. Once `halted`, it only makes handoffs of the replies that have come.
    fn progress(&mut self, advancing: &mut Advancing<'_>, halted: bool) -> Result<Progress> {
        let engine = Engine { run: &self.writer.run, pipeline: advancing.pipeline };
        let answered = engine.answered().next().cloned();
        if let Some(slot) = answered {
            return self.judge(advancing.pipeline, &slot).map(|()| Progress::Made);
        } else if let Some(event) = engine.consequence() {
            return self.writer.stage(event).map(|()| Progress::Made);
        } else if halted {
            return Ok(Progress::None);
        }
        if let Some(decision) = engine.released() {
            return self.publish_and_stage(decision);
        }
        let undecided = engine.undecided().next().filter(|_| advancing.pace == Pace::Continue);
        if let Some(id) = undecided {
            advancing.hit = engine.hit(if advancing.seen.contains(&id) { &[] } else { &self.breakpoints }, id);
            return if advancing.hit.is_none() {
                self.publish_and_stage(engine.policy(id))
            } else {
                Ok(Progress::Made)
            };
        }
        let Busy { in_flight, given_up, waiting } = &advancing.busy;
        let is_free = |slot: &Slot| !in_flight.iter().chain(given_up).chain(waiting).any(|busy| busy.stands_for(slot));
        if in_flight.len() >= advancing.pipeline.parallel {
            return Ok(Progress::None);
        }
        let judge = engine.judges(advancing.pace == Pace::Continue).find(is_free);
        if let Some(slot) = judge {
            let action = self.dispatch.judge(engine, slot);
            return self.take_action(advancing, action);
        }
        let Some(slot) = engine.ready().into_iter().find(is_free).filter(|_| advancing.pace != Pace::Judges) else {
            return Ok(Progress::None);
        };
        if let Some(action) = self.dispatch.check_tools(engine, &slot) {
            return self.take_action(advancing, action);
        }
        self.read_store(advancing.pipeline, &slot)?;
        let times = self.writer.run.missing_times(advancing.pipeline, Some(&slot));
        times.into_iter().try_for_each(|event| self.writer.stage(event))?;
        let (engine, replies) =
            (Engine { run: &self.writer.run, pipeline: advancing.pipeline }, self.writer.run.replies());
        let action = match engine.request(slot) {
            Request::Judge(slot) => return self.judge(advancing.pipeline, &slot).map(|()| Progress::Made),
            Request::Stop(slot, stop) => NextAction::Stop(slot, stop),
            Request::Call(slot, prompt) => self.dispatch.ask(engine, slot, prompt)?,
            Request::Tool(slot, tool) => {
                self.dispatch.tool(engine, slot, tool, replies.recording(), !replies.is_recording())?
            }
        };
        self.take_action(advancing, action)
    }

    fn publish_and_stage(&mut self, decision: Event) -> Result<Progress> {
        self.publish(decision)?
            .map_or(Ok(Progress::StoreBusy), |event| self.writer.stage(event).map(|()| Progress::Made))
    }

    fn take_action(&mut self, advancing: &mut Advancing<'_>, action: NextAction) -> Result<Progress> {
        match action {
            NextAction::Log(event) => self.follow(advancing, event)?,
            NextAction::Stop(slot, stop) => {
                advancing.busy.given_up.push(slot.clone());
                let event = Engine { run: &self.writer.run, pipeline: advancing.pipeline }.stop(slot, stop);
                event.map(|event| self.writer.stage(event)).transpose()?;
            }
            NextAction::Start(first, task) => {
                first.map(|event| self.writer.stage(event)).transpose()?;
                if !task.is_a_request() {
                    self.flush()?;
                }
                return Ok(Progress::Started(task));
            }
            NextAction::Wait(slot) => advancing.busy.waiting.push(slot),
        }
        Ok(Progress::Made)
    }

    fn judge(&mut self, pipeline: &Pipeline, slot: &Slot) -> Result<()> {
        let id = self.writer.run.next_id();
        let handoff = Engine { run: &self.writer.run, pipeline }.judge(slot, id)?;
        self.writer.stage(handoff.into())?;
        self.writer.run.handoffs.get(&id).and_then(|handoff| cache::keep(handoff));
        Ok(())
    }

    fn finish_task(&mut self, advancing: &mut Advancing<'_>, task: Task) -> Result<()> {
        let (engine, slot) = (Engine { run: &self.writer.run, pipeline: advancing.pipeline }, task.slot().clone());
        advancing.busy.in_flight.retain(|other| *other != slot);
        advancing.busy.waiting.clear();
        match self.dispatch.finish(engine, task) {
            Ok(event) => self.follow(advancing, event)?,
            Err(after_call) => advancing.busy.given_up.extend((after_call == AfterCall::GiveUp).then_some(slot)),
        }
        Ok(())
    }

    /// Stages an event, and what its outcome calls for.
    fn follow(&mut self, advancing: &mut Advancing<'_>, event: Event) -> Result<()> {
        let after_call =
            self.dispatch.after_call(Engine { run: &self.writer.run, pipeline: advancing.pipeline }, &event);
        let Event::Call(call) = &event else { return self.writer.stage(event) };
        let (slot, judged) = (call.slot.clone(), call.judged.as_ref().map(|judged| judged.handoff));
        // Whoever has stepped in at a tool call gets to see its result before the model does.
        let pauses = advancing.pace == Pace::Step && call.tool.as_ref().is_some_and(|tool| !tool.decisions.is_empty());
        self.writer.stage(event)?;
        judged.and_then(|id| cache::keep(self.writer.run.handoffs.get(&id)?));
        let hold = Engine { run: &self.writer.run, pipeline: advancing.pipeline }.hold_unjudged(&slot);
        match after_call {
            AfterCall::GoOn if !pauses => {}
            AfterCall::Report => self.judge(advancing.pipeline, &slot)?,
            AfterCall::Hold if let Some(hold) = hold => self.writer.stage(hold)?,
            _ => advancing.busy.given_up.push(slot),
        }
        Ok(())
    }
}
