//! Gets the reply to one prompt, from a recording or from a model.

use std::future::Future;
use std::time::Instant;

use super::{Update, Watcher};
use crate::base::{Error, Result};
use crate::engine::{Engine, Prompt};
use crate::handoff::Format;
use crate::pipeline::Agent;
use crate::provider::{Answer, Client, Endpoint, Request};
use crate::session::{CallOutcome, Event, RecordedReply, Replies, Reply, ReplySource, Slot};

pub const CHOOSE_A_MODEL: &str = "Choose a model, such as --model ollama/llama3.2.";

/// The model that answers for `agent`, or `None` where a recording does.
pub fn model_for<'a>(replies: &'a Replies, agent: &'a Agent) -> Result<Option<&'a str>> {
    match (replies, &agent.model) {
        (Replies::Recording(_), _) => Ok(None),
        (Replies::Model(model), _) | (Replies::Pipeline, Some(model)) => Ok(Some(model)),
        (Replies::Pipeline, None) => Err(Error::new(format!("{} has no model", agent.name))
            .hint("Pass one, such as --model ollama/llama3.2, or set `model` in the pipeline.")),
    }
}

/// Makes the call for `slot`, and gives the event that logs it, however it ended.
pub async fn ask(
    engine: Engine<'_>,
    slot: Slot,
    prompt: Prompt,
    client: &mut Client,
    watcher: &mut Watcher,
    cancel: impl Future<Output = ()>,
) -> Result<Event> {
    let agent = engine.pipeline.agent(&slot.agent)?;
    let Some(model) = model_for(&engine.run.replies, agent)? else { return Ok(recorded(engine, slot, &prompt)) };
    let endpoint = Endpoint::resolve(model)?;
    watcher(Update::Calling { slot: slot.clone(), model: model.to_owned(), prompt: prompt.clone() });

    let contract = &agent.contract;
    let schema = (contract.format == Format::Json).then_some((contract.name.as_str(), &contract.schema.source));
    let request = Request { messages: &prompt.messages, schema };
    let (mut answer, mut told, started) = (Answer::default(), (0, 0), Instant::now());
    let grew = |answer: &Answer| {
        let (text, reasoning) = (&answer.text[told.0..], &answer.reasoning[told.1..]);
        if !text.is_empty() || !reasoning.is_empty() {
            watcher(Update::Streamed { text: text.to_owned(), reasoning: reasoning.to_owned() });
        }
        told = (answer.text.len(), answer.reasoning.len());
    };
    let outcome = tokio::select! {
        biased;
        result = client.call(&endpoint, &request, &mut answer, grew) => result.map_or_else(CallOutcome::Failed, |()| CallOutcome::Done),
        () = cancel => CallOutcome::Cancelled,
    };
    let Answer { text, reasoning, usage } = answer;
    let reply = Reply {
        model: model.to_owned(),
        source: ReplySource::Live,
        answers: prompt.fingerprint.clone(),
        text,
        reasoning,
        usage,
    };
    Ok(engine.call(slot, &prompt, reply, u64::try_from(started.elapsed().as_millis()).ok(), outcome))
}

/// Every action must work on a recording, so an attempt that it lacks gets the agent's nearest reply.
/// The call is marked stale if that reply answered another prompt.
fn recorded(engine: Engine<'_>, slot: Slot, prompt: &Prompt) -> Event {
    let recording: &[RecordedReply] =
        if let Replies::Recording(recording) = &engine.run.replies { recording } else { &[] };
    let seat = engine.run.seat(&slot);
    let own = recording.iter().filter(|recorded| recorded.agent == slot.agent);
    let nearest = own.min_by_key(|recorded| (recorded.seat != seat, recorded.attempt.abs_diff(slot.attempt)));
    let (reply, outcome) = match nearest {
        Some(recorded) => (recorded.reply.clone(), CallOutcome::Done),
        None => (
            Reply { source: ReplySource::Recorded, answers: prompt.fingerprint.clone(), ..Reply::default() },
            CallOutcome::Failed(Error::new("the recording has no reply from this agent").hint(CHOOSE_A_MODEL)),
        ),
    };
    engine.call(slot, prompt, reply, None, outcome)
}
