//! Carries a run forward: decides what the rules decide, and keeps as many calls in flight as the pipeline allows.

use std::collections::BTreeSet;
use std::future::Future;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::dispatch::{Departure, Sequel, Trip};
use super::{Runner, cache};
use crate::base::Result;
use crate::engine::{Engine, Hit, Request};
use crate::ops::{LOCK_PAUSE, Pace};
use crate::pipeline::Pipeline;
use crate::session::{Event, HandoffId, Slot};

/// What one call of `advance` keeps track of.
struct Course<'a> {
    pipeline: &'a Pipeline,
    pace: Pace,
    /// The handoffs that were open at the start. No breakpoint applies to them.
    seen: BTreeSet<HandoffId>,
    in_flight: Vec<Slot>,
    /// The attempts that were stopped, or whose call failed for good. The other arms go on.
    given_up: Vec<Slot>,
    /// Those that wait for a call with the same request to end.
    parked: Vec<Slot>,
    hit: Option<Hit>,
}

enum Progress {
    Made,
    TakeOff(Box<Trip>),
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
        let mut course = Course {
            pipeline: &pipeline,
            pace,
            seen,
            in_flight: Vec::new(),
            given_up: Vec::new(),
            parked: Vec::new(),
            hit: None,
        };
        let (mut flights, mut departing, mut result) = (FuturesUnordered::new(), Vec::new(), Ok(()));
        self.dispatch.start_over();
        loop {
            let halted = result.is_err() || course.hit.is_some() || cancel.clone().now_or_never().is_some();
            let mut is_store_busy = false;
            match self.progress(&mut course, halted) {
                Ok(Progress::Made) => continue,
                Ok(Progress::TakeOff(trip)) => {
                    course.in_flight.push(trip.slot().clone());
                    departing.push(*trip);
                    continue;
                }
                Ok(Progress::StoreBusy) => is_store_busy = true,
                Ok(Progress::None) => {}
                Err(error) => result = result.and(Err(error)),
            }
            // A model is asked once what led to that is written, so the sync takes place while it works.
            let (written, mut landed) = (self.writer.write(), None);
            departing.retain(|trip| written.is_ok() || !trip.is_a_request());
            let (asks, notices) =
                (departing.iter().any(Trip::is_a_request), Vec::from_iter(departing.iter().filter_map(Trip::notice)));
            flights.extend(departing.drain(..).map(|trip| trip.fly(self.writer.watcher.clone(), cancel.clone())));
            if asks {
                landed = flights.next().now_or_never().flatten();
                tokio::task::yield_now().await;
            }
            result = result.and(written.and_then(|()| self.writer.sync()));
            notices.into_iter().for_each(&*self.writer.watcher);
            if is_store_busy && landed.is_none() {
                tokio::select! {
                    Some(trip) = flights.next() => landed = Some(trip),
                    () = tokio::time::sleep(LOCK_PAUSE) => continue,
                }
            }
            let landed = if landed.is_some() { landed } else { flights.next().await };
            let Some(trip) = landed else { return result.map(|()| course.hit) };
            result = result.and(self.land(&mut course, trip));
        }
    }

    /// Does one thing. Once `halted`, it only makes handoffs of the replies that have come.
    fn progress(&mut self, course: &mut Course<'_>, halted: bool) -> Result<Progress> {
        let engine = Engine { run: &self.writer.run, pipeline: course.pipeline };
        let answered = engine.answered().next().cloned();
        if let Some(slot) = answered {
            return self.judge(course.pipeline, &slot).map(|()| Progress::Made);
        } else if let Some(event) = engine.consequence() {
            return self.writer.stage(event).map(|()| Progress::Made);
        } else if halted {
            return Ok(Progress::None);
        }
        if let Some(decision) = engine.released() {
            return self.publish_and_stage(decision);
        }
        let undecided = engine.undecided().next().filter(|_| course.pace == Pace::Continue);
        if let Some(id) = undecided {
            course.hit = engine.hit(if course.seen.contains(&id) { &[] } else { &self.breakpoints }, id);
            return if course.hit.is_none() { self.publish_and_stage(engine.policy(id)) } else { Ok(Progress::Made) };
        }
        let is_free = |slot: &Slot| {
            !course.in_flight.iter().chain(&course.given_up).chain(&course.parked).any(|busy| busy.stands_for(slot))
        };
        if course.in_flight.len() >= course.pipeline.parallel {
            return Ok(Progress::None);
        }
        let judge = engine.judges(course.pace == Pace::Continue).find(is_free);
        if let Some(slot) = judge {
            let departure = self.dispatch.judge(engine, slot);
            return self.depart(course, departure);
        }
        let Some(slot) = engine.ready().into_iter().find(is_free).filter(|_| course.pace != Pace::Judges) else {
            return Ok(Progress::None);
        };
        if let Some(departure) = self.dispatch.survey(engine, &slot) {
            return self.depart(course, departure);
        }
        self.read_store(course.pipeline, &slot)?;
        let (engine, replies) =
            (Engine { run: &self.writer.run, pipeline: course.pipeline }, self.writer.run.replies());
        let departure = match engine.request(slot) {
            Request::Judge(slot) => return self.judge(course.pipeline, &slot).map(|()| Progress::Made),
            Request::Stop(slot, stop) => Departure::Stop(slot, stop),
            Request::Call(slot, prompt) => self.dispatch.ask(engine, slot, prompt)?,
            Request::Tool(slot, tool) => {
                self.dispatch.tool(engine, slot, tool, replies.recording(), !replies.is_recording())?
            }
        };
        self.depart(course, departure)
    }

    fn publish_and_stage(&mut self, decision: Event) -> Result<Progress> {
        self.publish(decision)?
            .map_or(Ok(Progress::StoreBusy), |event| self.writer.stage(event).map(|()| Progress::Made))
    }

    fn depart(&mut self, course: &mut Course<'_>, departure: Departure) -> Result<Progress> {
        match departure {
            Departure::Log(event) => self.follow(course, event)?,
            Departure::Stop(slot, stop) => {
                course.given_up.push(slot.clone());
                let event = Engine { run: &self.writer.run, pipeline: course.pipeline }.stop(slot, stop);
                event.map(|event| self.writer.stage(event)).transpose()?;
            }
            Departure::Fly(first, trip) => {
                first.map(|event| self.writer.stage(event)).transpose()?;
                if !trip.is_a_request() {
                    self.flush()?;
                }
                return Ok(Progress::TakeOff(trip));
            }
            Departure::Wait(slot) => course.parked.push(slot),
        }
        Ok(Progress::Made)
    }

    fn judge(&mut self, pipeline: &Pipeline, slot: &Slot) -> Result<()> {
        let id = self.writer.run.next_id();
        let handoff = Engine { run: &self.writer.run, pipeline }.judge(slot, id)?;
        self.writer.stage(self.writer.run.compact_handoff(handoff).into())?;
        self.writer.run.handoffs.get(&id).and_then(|handoff| cache::keep(handoff));
        Ok(())
    }

    fn land(&mut self, course: &mut Course<'_>, trip: Trip) -> Result<()> {
        let (engine, slot) = (Engine { run: &self.writer.run, pipeline: course.pipeline }, trip.slot().clone());
        course.in_flight.retain(|other| *other != slot);
        course.parked.clear();
        match self.dispatch.land(engine, trip) {
            Ok(event) => self.follow(course, event)?,
            Err(sequel) => course.given_up.extend((sequel == Sequel::GiveUp).then_some(slot)),
        }
        Ok(())
    }

    /// Stages an event, and what its outcome calls for.
    fn follow(&mut self, course: &mut Course<'_>, event: Event) -> Result<()> {
        let sequel = self.dispatch.sequel(Engine { run: &self.writer.run, pipeline: course.pipeline }, &event);
        let Event::Call(call) = &event else { return self.writer.stage(event) };
        let (slot, judged) = (call.slot.clone(), call.judged.as_ref().map(|judged| judged.handoff));
        // Whoever has stepped in at a tool call gets to see its result before the model does.
        let pauses = course.pace == Pace::Step && call.tool.as_ref().is_some_and(|tool| !tool.decisions.is_empty());
        self.writer.stage(event)?;
        judged.and_then(|id| cache::keep(self.writer.run.handoffs.get(&id)?));
        let hold = Engine { run: &self.writer.run, pipeline: course.pipeline }.hold_unjudged(&slot);
        match sequel {
            Sequel::GoOn if !pauses => {}
            Sequel::Report => self.judge(course.pipeline, &slot)?,
            Sequel::Hold if let Some(hold) = hold => self.writer.stage(hold)?,
            _ => course.given_up.push(slot),
        }
        Ok(())
    }
}
