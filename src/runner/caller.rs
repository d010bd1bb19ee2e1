//! Gets the reply to a prompt, from a recording, the cache or a model, and decides what follows a failed call.
//!
//! Each try is a call of its own in the log, so nothing is retried unseen.

use std::future::Future;
use std::pin::pin;
use std::time::{Duration, Instant};

use super::{cache, recorded};
use crate::base::{Error, Result, text};
use crate::engine::{Engine, Prompt};
use crate::mcp::Settings;
use crate::ops::{Update, Watcher, Work, ms_since};
use crate::pipeline::{Agent, HelperStep, Pipeline};
use crate::protocol::{Answer, ToolDefinition};
use crate::provider::{Client, Endpoint, Failure, Remedy, Request, Sent};
use crate::session::{CallEvent, CallOutcome, Replies, Reply, ReplySource, Run, Slot};

/// The waits before each retry of one model, where the server names none.
const BACKOFF: [Duration; 3] = [Duration::from_millis(500), Duration::from_secs(1), Duration::from_secs(2)];
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// The models to try for `agent`, in order. Empty where a recording answers.
pub fn models_for<'a>(replies: &'a Replies, agent: &'a Agent) -> Result<Vec<&'a String>> {
    match (replies, &agent.model) {
        _ if !agent.calls_a_model() => Ok(Vec::new()),
        (Replies::Recording(_), _) => Ok(Vec::new()),
        (Replies::Model(model), _) => Ok(vec![model]),
        (Replies::Pipeline, Some(model)) => Ok(std::iter::once(model).chain(&agent.fallback).collect()),
        (Replies::Pipeline, None) => Err(Error::new(format!("{} has no model", agent.name))
            .hint("Pass one, such as --model ollama/llama3.2, or set `model` in the pipeline.")),
    }
}

/// Finds a missing model, key, price or tool server among the agents from `first` on, before any of them is paid for.
pub fn preflight(engine: Engine<'_>, first: Vec<&str>) -> Result<()> {
    engine.pipeline.reach(first).into_iter().try_for_each(|agent| preflight_one(engine, agent))
}

/// The agent, and those that Baton asks on its account.
pub fn callers_for<'a>(pipeline: &'a Pipeline, agent: &'a Agent) -> impl Iterator<Item = &'a Agent> {
    let judges = pipeline.judges_of(&agent.name).map(|(judge, _)| judge);
    std::iter::once(agent).chain(pipeline.helper(&agent.name, HelperStep::Summary)).chain(judges)
}

pub fn preflight_one(engine: Engine<'_>, agent: &Agent) -> Result<()> {
    let (replies, callers) = (engine.run.replies(), callers_for(engine.pipeline, agent));
    for tool in agent.tools.listed.iter().filter(|_| !replies.is_recording()) {
        Settings::of(tool.parts().0)?;
    }
    for model in callers.map(|caller| models_for(replies, caller)).collect::<Result<Vec<_>>>()?.concat() {
        if !Endpoint::resolve(model)?.has_price() && engine.budget().usd.is_some() {
            return Err(Error::new(format!("the run has a money budget, and the price of {model} is unknown"))
                .hint("Add it under [prices] in config.toml, or use a token budget."));
        }
    }
    Ok(())
}

/// A try that is still to be made.
#[derive(Default)]
pub(super) struct Try {
    /// An index into the agent's models.
    model: usize,
    retries: usize,
    pub wait: Duration,
    /// Why there is another try.
    pub reason: Option<String>,
}

#[derive(Default)]
pub struct Caller {
    client: Client,
    /// The attempts whose last call failed in a way that deserves another try.
    next: Vec<(Slot, Try)>,
    /// Set for one real run. An experiment or a replay is there to ask afresh.
    pub uses_cache: bool,
    /// The digests of the requests in flight whose replies the cache may get.
    awaited: Vec<String>,
}

/// One call, which owns all that it needs, so that several can be in flight.
pub struct ModelCall {
    slot: Slot,
    prompt: Prompt,
    state: State,
}

enum State {
    Unsent(Box<Outgoing>),
    /// With its latency in milliseconds.
    Sent(Box<Outgoing>, Box<Sent>, Option<u64>),
    /// A recording or the cache had the reply.
    Answered(Box<CallEvent>),
}

struct Outgoing {
    request: Request,
    model: String,
    /// How many models the agent has.
    models: usize,
    this: Try,
    notes: Vec<String>,
    /// Its key in the cache, where that was looked in.
    digest: Option<String>,
}

impl Caller {
    pub fn will_try_again(&self, slot: &Slot) -> bool {
        self.next.iter().any(|(failed, _)| failed == slot)
    }

    pub fn start_over(&mut self) {
        self.next.clear();
        self.awaited.clear();
    }

    /// `None` where the same request is in flight, and its reply is worth waiting for.
    pub fn begin(
        &mut self,
        run: &Run,
        agent: &Agent,
        slot: Slot,
        prompt: Prompt,
        tools: &[ToolDefinition],
    ) -> Result<Option<ModelCall>> {
        let this =
            self.next.extract_if(.., |(failed, _)| *failed == slot).next().map(|(_, next)| next).unwrap_or_default();
        let models = models_for(run.replies(), agent)?;
        let Some(&model) = models.get(this.model) else {
            let exchange = recorded::reply(run.replies().recording(), run, &slot, &prompt);
            return Ok(Some(ModelCall::answered(slot, prompt, exchange)));
        };
        let request = self.client.prepare(Endpoint::locate(model)?, &agent.into(), &prompt.messages, tools)?;
        let prompt = Prompt { messages: request.messages.clone(), ..prompt };
        let digest =
            (self.uses_cache && agent.cache && slot.replaces.is_none() && this.retries == 0).then(|| request.digest());
        if let Some(reply) = digest.as_deref().and_then(cache::find) {
            let reply = Reply { answers: prompt.fingerprint.clone(), ..reply };
            let exchange = CallEvent { reply, request: Some(request.sent), cache: digest, ..CallEvent::default() };
            return Ok(Some(ModelCall::answered(slot, prompt, exchange)));
        } else if this.reason.is_none() && digest.as_ref().is_some_and(|digest| self.awaited.contains(digest)) {
            return Ok(None);
        }
        self.awaited.extend(digest.clone());
        let notes = this.reason.iter().chain(&request.notes).cloned().collect();
        let outgoing = Outgoing { request, model: model.clone(), models: models.len(), this, notes, digest };
        Ok(Some(ModelCall { slot, prompt, state: State::Unsent(Box::new(outgoing)) }))
    }

    /// Gives how the call went, however it ended, or `None` if it was cancelled before anything was sent.
    pub fn finish(&mut self, ModelCall { slot, prompt, state }: ModelCall) -> Option<(Slot, Prompt, CallEvent)> {
        let (outgoing, Sent { answer, carried, result, rejection, .. }, latency_ms) = match state {
            State::Unsent(_) => return None,
            State::Answered(exchange) => return Some((slot, prompt, *exchange)),
            State::Sent(outgoing, sent, latency) => (*outgoing, *sent, latency),
        };
        let Outgoing { request, model, models, this, mut notes, digest: cache } = outgoing;
        let cost = request.endpoint.cost(&answer);
        let Answer { text, reasoning, tool_calls, usage, stop_reason, .. } = answer;
        notes.extend(rejection);
        self.awaited.retain(|awaited| Some(awaited) != cache.as_ref());
        let outcome = match result {
            None => CallOutcome::Cancelled,
            Some(Ok(())) => CallOutcome::Done,
            Some(Err(mut failure)) => {
                self.client.learn(&request, &slot.agent, &failure);
                self.next.extend(this.after(&mut failure, &model, models).map(|next| (slot.clone(), next)));
                CallOutcome::Failed(failure.error)
            }
        };
        let (text, answers) = (text.into(), prompt.fingerprint.clone());
        let (reasoning, provider) = (reasoning.into(), Some(request.endpoint.provider.clone()));
        let reply = Reply {
            model,
            source: ReplySource::Live,
            answers,
            text,
            reasoning,
            stop_reason,
            provider,
            tool_calls,
            carried,
            usage,
            cost,
            ..Reply::default()
        };
        let call =
            CallEvent { reply, outcome, latency_ms, request: Some(request.sent), notes, cache, ..CallEvent::default() };
        Some((slot, prompt, call))
    }
}

impl ModelCall {
    pub fn answered(slot: Slot, prompt: Prompt, exchange: CallEvent) -> Self {
        Self { slot, prompt, state: State::Answered(Box::new(exchange)) }
    }

    pub fn slot(&self) -> &Slot {
        &self.slot
    }

    pub fn is_unsent(&self) -> bool {
        matches!(self.state, State::Unsent(_))
    }

    pub fn notice(&self) -> Option<Update> {
        let State::Unsent(outgoing) = &self.state else { return None };
        let Outgoing { request, model, notes, this, .. } = &**outgoing;
        let body = request.body.clone();
        let work = Work::Ask {
            model: model.clone(),
            prompt: self.prompt.clone(),
            body: Box::new(move || body.clone()),
            notes: notes.clone(),
        };
        Some(Update::Calling { slot: self.slot.clone(), work, wait: this.wait })
    }

    pub async fn run(self, watcher: Watcher, cancel: impl Future<Output = ()>) -> Self {
        let Self { slot, prompt, state: State::Unsent(outgoing) } = self else { return self };
        let (wait, mut cancel) = (outgoing.this.wait, pin!(cancel));
        if !wait.is_zero() && tokio::time::timeout(wait, cancel.as_mut()).await.is_ok() {
            return Self { slot, prompt, state: State::Unsent(outgoing) };
        }
        let (mut shown, started) = ((0, 0), Instant::now());
        let grew = |answer: &Answer| {
            if let Some((text, reasoning)) = answer.since(&mut shown) {
                watcher(Update::Streamed { slot: slot.clone(), text, reasoning });
            }
        };
        let sent = outgoing.request.send(grew, cancel).await;
        Self { slot, prompt, state: State::Sent(outgoing, Box::new(sent), ms_since(started)) }
    }
}

impl Try {
    /// The same model again while that is worth it, then the next one.
    pub fn after(&self, failure: &mut Failure, model: &str, models: usize) -> Option<Self> {
        let cause = text::excerpt(&failure.error.message, 200);
        let again = |retries, wait, reason| Some(Self { model: self.model, retries, wait, reason: Some(reason) });
        match (failure.remedy, BACKOFF.get(self.retries)) {
            (Remedy::Adapt(_), _) => {
                return again(self.retries, Duration::ZERO, format!("sent in another form, after: {cause}"));
            }
            (Remedy::Wait(Some(wait)), _) if wait > LONGEST_WAIT => {
                failure.error.hint =
                    Some(format!("The server asks for a wait of {} s. Try again after that.", wait.as_secs()));
            }
            (Remedy::Wait(named), Some(&backoff)) => {
                let reason = format!("retry {} of {}, after: {cause}", self.retries + 1, BACKOFF.len());
                return again(self.retries + 1, named.unwrap_or(backoff), reason);
            }
            _ => {}
        }
        let reason = Some(format!("fallback, after {model} failed: {cause}"));
        (self.model + 1 < models).then(|| Self { model: self.model + 1, reason, ..Self::default() })
    }
}
