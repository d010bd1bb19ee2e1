//! Puts a payload alone to a fresh receiver, and has a judge go through what it says. No session is written to.

use std::collections::HashSet;

use futures_util::FutureExt;

use super::caller::Caller;
use super::recorded::CHOOSE_A_MODEL;
use crate::base::{Error, ErrorKind, Result};
use crate::engine::{Engine, ProbeRequest};
use crate::inspect::{Probe, ProbeResult};
use crate::ops::Watcher;
use crate::pipeline::{Agent, Pipeline};
use crate::provider::Endpoint;
use crate::session::{CallOutcome, Event, HandoffId, Replies, Run, Slot, Totals};

pub struct ProbePlan {
    /// On the branch of the handoff, with each call going to the model that its agent names.
    run: Run,
    pipeline: Pipeline,
    id: HandoffId,
    receivers: Vec<Slot>,
    model: Option<String>,
    judge: Option<String>,
}

impl ProbePlan {
    /// Whatever can be known to be wrong is refused before any call. Of the items for one agent, the first is probed.
    pub fn new(
        run: &Run,
        id: HandoffId,
        to: Option<&str>,
        model: Option<String>,
        judge: Option<String>,
    ) -> Result<Self> {
        let (handoff, branch) = run.locate(id)?;
        let pipeline = run.pipeline(branch.setup.version)?;
        if handoff.payload.is_none() {
            return Err(Error::new(format!("{id} has no payload")).hint("Probe another handoff."));
        }
        let (mut receivers, mut seen) = (handoff.next_attempts(), HashSet::new());
        receivers.retain(|slot| {
            pipeline.agent(&slot.agent).is_ok_and(Agent::calls_a_model) && seen.insert(slot.agent.clone())
        });
        if let Some(agent) = to.map(|name| pipeline.agent(name)).transpose()? {
            let routed = receivers.into_iter().find(|slot| slot.agent == agent.name);
            receivers = vec![routed.unwrap_or_else(|| Slot::first_attempt(&agent.name, vec![id], usize::MAX))];
        } else if receivers.is_empty() {
            return Err(Error::new(format!("{id} goes to no agent that has a model"))
                .hint("Probe an earlier handoff, or name one with --to."));
        }
        let model = model.or(branch.setup.replies.model().map(String::from));
        for slot in &receivers {
            let own = model.as_ref().or(pipeline.agent(&slot.agent)?.model.as_ref());
            let lacking =
                || Error::new(format!("a probe needs a live model to play {}", slot.agent)).hint(CHOOSE_A_MODEL);
            [own.ok_or_else(lacking)?].into_iter().chain(&judge).try_for_each(|it| Endpoint::resolve(it).map(drop))?;
        }
        let mut view = run.clone();
        for event in [Event::Select { branch: branch.id }, Event::Replies(Replies::Pipeline)] {
            view.apply(event).map_err(Error::new)?;
        }
        Ok(Self { run: view, pipeline, id, receivers, judge: judge.or(model.clone()), model })
    }

    pub async fn run(&self, watcher: Watcher, cancel: impl Future<Output = ()>) -> Result<Probe> {
        let (engine, handoff) = (Engine { run: &self.run, pipeline: &self.pipeline }, self.run.locate(self.id)?.0);
        let (mut caller, mut spent, cancel) = (Caller::default(), Totals::default(), cancel.shared());
        let mut ask = async |ProbeRequest { agent, prompt, .. }: &ProbeRequest| loop {
            let slot = Slot::first_attempt(&agent.name, vec![self.id], 0);
            let cancelled = || Error::new("the probe was cancelled");
            let call = caller.begin(&self.run, agent, slot, prompt.clone(), &[])?.ok_or_else(cancelled)?;
            call.notice().into_iter().for_each(&*watcher);
            let (slot, prompt, exchange) =
                caller.finish(call.run(watcher.clone(), cancel.clone()).await).ok_or_else(cancelled)?;
            let Event::Call(call) = engine.call(slot, &prompt, exchange) else { return Err(cancelled()) };
            spent.add(&call);
            match call.outcome {
                CallOutcome::Done => return Ok(call.reply),
                CallOutcome::Cancelled => return Err(cancelled()),
                CallOutcome::Failed(_) if caller.will_try_again(&call.slot) => {}
                CallOutcome::Failed(error) => return Err(error.prefixed(&format!("{}: ", agent.name))),
            }
        };
        let mut probe_receiver = async |slot: &Slot| {
            let receiver = engine.fresh_receiver(handoff, slot, self.model.as_deref())?;
            let played = ask(&receiver).await?;
            let mut points = receiver.read_points(&played.text)?;
            let judge = engine.probe_judge(handoff, slot, &points, self.judge.as_deref())?;
            let judged = ask(&judge).await?;
            judge.read_opinions(&judged.text, &mut points)?;
            Ok::<_, Error>(ProbeResult { receiver: slot.agent.clone(), models: [played.model, judged.model], points })
        };
        let mut results = Vec::new();
        for slot in &self.receivers {
            match probe_receiver(slot).await {
                Ok(result) => results.push(result),
                Err(error) => {
                    return Err(error.suffixed(&format!(" ({})", spent.summary())).of_kind(ErrorKind::Failed));
                }
            }
        }
        Ok(Probe { handoff: self.id, results, spent })
    }
}
