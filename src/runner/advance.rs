//! Carries a run forward: decides what the rules decide, and keeps as many calls in flight as the pipeline allows.

use std::collections::BTreeSet;
use std::future::Future;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::caller::{Flight, Sequel};
use super::{Pace, Runner, cache};
use crate::base::Result;
use crate::engine::{Engine, Hit, Request};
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
    TakeOff(Box<Flight>),
    None,
}

impl Runner {
    /// Goes on until `pace` says to stop, no arm can, or `cancel` completes. Gives the breakpoint that paused it, if
    /// one did. Whatever stops it, the calls in flight are logged first.
    pub async fn advance(&mut self, pace: Pace, cancel: impl Future<Output = ()>) -> Result<Option<Hit>> {
        let (pipeline, cancel) = (self.pipeline()?, cancel.shared());
        let seen = self.run.branch().open.clone();
        let mut course = Course {
            pipeline: &pipeline,
            pace,
            seen,
            in_flight: Vec::new(),
            given_up: Vec::new(),
            parked: Vec::new(),
            hit: None,
        };
        let (mut flights, mut result) = (FuturesUnordered::new(), Ok(()));
        self.caller.start_over();
        loop {
            let halted = result.is_err() || course.hit.is_some() || cancel.clone().now_or_never().is_some();
            match self.progress(&mut course, halted) {
                Ok(Progress::Made) => continue,
                Ok(Progress::TakeOff(flight)) => {
                    course.in_flight.push(flight.slot().clone());
                    flights.push(flight.fly(self.watcher.clone(), cancel.clone()));
                    continue;
                }
                Ok(Progress::None) => {}
                Err(error) => result = result.and(Err(error)),
            }
            result = result.and(self.flush());
            let Some(flight) = flights.next().await else { return result.map(|()| course.hit) };
            result = result.and(self.land(&mut course, flight));
        }
    }

    /// Does one thing. Once `halted`, it only makes handoffs of the replies that have come.
    fn progress(&mut self, course: &mut Course<'_>, halted: bool) -> Result<Progress> {
        let engine = Engine { run: &self.run, pipeline: course.pipeline };
        let answered = engine.answered().next().cloned();
        if let Some(slot) = answered {
            return self.judge(course.pipeline, &slot).map(|()| Progress::Made);
        } else if let Some(event) = engine.consequence() {
            return self.stage(event).map(|()| Progress::Made);
        } else if halted {
            return Ok(Progress::None);
        }
        let undecided = engine.undecided().next().filter(|_| course.pace == Pace::Continue);
        if let Some(id) = undecided {
            course.hit = engine.hit(if course.seen.contains(&id) { &[] } else { &self.breakpoints }, id);
            if course.hit.is_none() {
                let ruling = self.publish(engine.policy(id))?;
                self.stage(ruling)?;
            }
            return Ok(Progress::Made);
        }
        let is_free = |slot: &Slot| {
            !course.in_flight.iter().chain(&course.given_up).chain(&course.parked).any(|busy| busy.stands_for(slot))
        };
        let ready = (course.in_flight.len() < course.pipeline.parallel).then(|| engine.ready());
        let Some(slot) = ready.and_then(|ready| ready.into_iter().find(is_free)) else {
            return Ok(Progress::None);
        };
        self.read_store(course.pipeline, &slot)?;
        let engine = Engine { run: &self.run, pipeline: course.pipeline };
        match engine.request(slot) {
            Request::Judge(slot) => self.judge(course.pipeline, &slot)?,
            Request::Stop(slot, stop) => {
                course.given_up.push(slot.clone());
                engine.stop(slot, stop).map(|event| self.stage(event)).transpose()?;
            }
            Request::Call(slot, prompt) => match self.caller.begin(engine, slot.clone(), prompt)? {
                Some(flight) => return self.flush().map(|()| Progress::TakeOff(Box::new(flight))),
                None => course.parked.push(slot),
            },
        }
        Ok(Progress::Made)
    }

    fn judge(&mut self, pipeline: &Pipeline, slot: &Slot) -> Result<()> {
        let id = self.run.next_id();
        self.stage(Event::Handoff(Engine { run: &self.run, pipeline }.judge(slot, id)?))?;
        self.run.handoffs.get(&id).and_then(|handoff| cache::keep(handoff));
        Ok(())
    }

    fn land(&mut self, course: &mut Course<'_>, flight: Flight) -> Result<()> {
        let (engine, slot) = (Engine { run: &self.run, pipeline: course.pipeline }, flight.slot().clone());
        course.in_flight.retain(|other| *other != slot);
        course.parked.clear();
        let sent = self.caller.land(engine, flight).map(|event| self.stage(event)).transpose()?.is_some();
        match self.caller.sequel(Engine { run: &self.run, pipeline: course.pipeline }, &slot, sent) {
            Sequel::GoOn => {}
            Sequel::Report => self.judge(course.pipeline, &slot)?,
            Sequel::GiveUp => course.given_up.push(slot),
        }
        Ok(())
    }
}
