//! Gets the reply to a prompt, from a recording or from a model, and decides what follows a failed call.
//!
//! Each try is a call of its own in the log, so nothing is retried unseen.

use std::future::Future;
use std::pin::pin;
use std::time::{Duration, Instant};

use super::{Update, Watcher};
use crate::base::{Error, Result, text};
use crate::engine::{Engine, Exchange, Prompt};
use crate::pipeline::Agent;
use crate::provider::{Answer, Client, Endpoint, Failure, Remedy};
use crate::session::{CallOutcome, Event, RecordedReply, Replies, Reply, ReplySource, Slot};

pub const CHOOSE_A_MODEL: &str = "Choose a model, such as --model ollama/llama3.2.";
/// The waits before each retry of one model, where the server names none.
const BACKOFF: [Duration; 3] = [Duration::from_millis(500), Duration::from_secs(1), Duration::from_secs(2)];
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// The models to try for `agent`, in order. Empty where a recording answers.
fn models_for<'a>(replies: &'a Replies, agent: &'a Agent) -> Result<Vec<&'a String>> {
    match (replies, &agent.model) {
        (Replies::Recording(_), _) => Ok(Vec::new()),
        (Replies::Model(model), _) => Ok(vec![model]),
        (Replies::Pipeline, Some(model)) => Ok(std::iter::once(model).chain(&agent.fallback).collect()),
        (Replies::Pipeline, None) => Err(Error::new(format!("{} has no model", agent.name))
            .hint("Pass one, such as --model ollama/llama3.2, or set `model` in the pipeline.")),
    }
}

/// Finds a missing model, key or price among the agents from `first` on, before any of them is paid for.
pub fn preflight(engine: Engine<'_>, first: &str) -> Result<()> {
    engine.pipeline.path_from(first).into_iter().try_for_each(|agent| preflight_one(engine, agent))
}

pub fn preflight_one(engine: Engine<'_>, agent: &Agent) -> Result<()> {
    for model in models_for(engine.run.replies(), agent)? {
        if !Endpoint::resolve(model)?.has_price() && engine.budget().usd.is_some() {
            return Err(Error::new(format!("the run has a money budget, and the price of {model} is unknown"))
                .hint("Add it under [prices] in config.toml, or use a token budget."));
        }
    }
    Ok(())
}

/// A try that is still to be made.
#[derive(Default)]
struct Try {
    /// An index into the agent's models.
    model: usize,
    retries: usize,
    wait: Duration,
    /// Why there is another try.
    reason: Option<String>,
}

#[derive(Default)]
pub struct Caller {
    client: Client,
    next: Option<(Slot, Try)>,
}

impl Caller {
    /// Whether the last call failed in a way that deserves another try.
    pub fn will_try_again(&self) -> bool {
        self.next.is_some()
    }

    pub fn start_over(&mut self) {
        self.next = None;
    }

    /// Makes one call for `slot`, and gives the event that logs it, however it ended.
    /// Gives `None` if it was cancelled before anything was sent.
    pub async fn ask(
        &mut self,
        engine: Engine<'_>,
        slot: Slot,
        prompt: Prompt,
        watcher: &mut Watcher,
        cancel: impl Future<Output = ()>,
    ) -> Result<Option<Event>> {
        let this = self.next.take().filter(|(failed, _)| *failed == slot).map(|(_, next)| next).unwrap_or_default();
        let agent = engine.pipeline.agent(&slot.agent)?;
        let models = models_for(engine.run.replies(), agent)?;
        let Some(&model) = models.get(this.model) else { return Ok(Some(recorded(engine, slot, &prompt))) };
        let request = self.client.prepare(model, agent, &prompt.messages)?;
        let notes: Vec<String> = this.reason.iter().chain(&request.notes).cloned().collect();
        watcher(Update::Calling {
            slot: slot.clone(),
            model: model.clone(),
            prompt: prompt.clone(),
            notes: notes.clone(),
            wait: this.wait,
        });

        let mut cancel = pin!(cancel);
        if !this.wait.is_zero() && tokio::time::timeout(this.wait, cancel.as_mut()).await.is_ok() {
            return Ok(None);
        }
        let (mut answer, mut told, started) = (Answer::default(), (0, 0), Instant::now());
        let grew = |answer: &Answer| {
            let (text, reasoning) =
                (answer.text.get(told.0..).unwrap_or_default(), answer.reasoning.get(told.1..).unwrap_or_default());
            if !text.is_empty() || !reasoning.is_empty() {
                watcher(Update::Streamed { text: text.to_owned(), reasoning: reasoning.to_owned() });
            }
            told = (answer.text.len(), answer.reasoning.len());
        };
        let ended = tokio::select! {
            biased;
            () = cancel => None,
            result = self.client.call(&request, agent, &mut answer, grew) => Some(result),
        };
        let outcome = match ended {
            None => CallOutcome::Cancelled,
            Some(Ok(())) => CallOutcome::Done,
            Some(Err(mut failure)) => {
                self.next = this.after(&mut failure, model, models.len()).map(|next| (slot.clone(), next));
                CallOutcome::Failed(failure.error)
            }
        };
        let (Answer { text, reasoning, usage }, answers) = (answer, prompt.fingerprint.clone());
        let reply = Reply {
            model: model.clone(),
            source: ReplySource::Live,
            answers,
            text,
            reasoning,
            usage,
            cost: request.endpoint.cost(&usage),
        };
        let latency_ms = u64::try_from(started.elapsed().as_millis()).ok();
        Ok(Some(engine.call(
            slot,
            &prompt,
            Exchange { reply, outcome, latency_ms, request: Some(request.sent), notes },
        )))
    }
}

impl Try {
    /// The same model again while that is worth it, then the next one.
    fn after(&self, failure: &mut Failure, model: &str, models: usize) -> Option<Self> {
        let cause = text::excerpt(&failure.error.cause, 200);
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

/// Every action must work on a recording, so an attempt that it lacks gets the agent's nearest reply.
/// The call is marked stale if that reply answered another prompt.
fn recorded(engine: Engine<'_>, slot: Slot, prompt: &Prompt) -> Event {
    let recording: &[RecordedReply] =
        if let Replies::Recording(recording) = engine.run.replies() { recording } else { &[] };
    let seat = engine.run.seat(&slot);
    let own = recording.iter().filter(|recorded| recorded.agent == slot.agent);
    let exchange = match own.min_by_key(|recorded| (recorded.seat != seat, recorded.attempt.abs_diff(slot.attempt))) {
        Some(nearest) => Exchange::recorded(nearest.reply.clone()),
        None => Exchange {
            outcome: CallOutcome::Failed(Error::new("the recording has no reply from this agent").hint(CHOOSE_A_MODEL)),
            ..Exchange::recorded(Reply {
                source: ReplySource::Recorded,
                answers: prompt.fingerprint.clone(),
                ..Reply::default()
            })
        },
    };
    engine.call(slot, prompt, exchange)
}
