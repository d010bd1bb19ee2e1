//! Finds what a recording has for a call.

use crate::base::Error;
use crate::engine::{Engine, Prompt};
use crate::session::{CallEvent, RecordedReply, Reply, ReplySource, Run, Slot, ToolUse};

pub const CHOOSE_A_MODEL: &str = "Choose a model, such as --model ollama/llama3.2.";

/// How many replies its model has given in an attempt.
pub fn round(run: &Run, slot: &Slot) -> usize {
    run.calls_so_far(slot).filter(|call| call.is_answer()).count()
}

/// Every action must work on a recording, so an attempt that it lacks gets the agent's nearest reply.
/// The call is marked stale if that reply answered another prompt.
pub fn reply(recording: &[RecordedReply], run: &Run, slot: &Slot, prompt: &Prompt) -> CallEvent {
    let (turn_id, round) = (run.turn_id(slot), round(run, slot));
    let own = recording.iter().filter(|recorded| recorded.agent == slot.agent && recorded.tool.is_none());
    let distance = |it: &&RecordedReply| {
        (
            it.turn_id != turn_id,
            it.attempt.abs_diff(slot.attempt),
            it.round.abs_diff(round),
            !prompt.is_answered_by(&it.reply),
        )
    };
    match own.min_by_key(distance) {
        Some(nearest) => CallEvent::recorded(nearest.reply.clone(), nearest.error.clone()),
        None => CallEvent::recorded(
            Reply { source: ReplySource::Recorded, answers: prompt.fingerprint.clone(), ..Reply::default() },
            Some(Error::new("the recording has no reply from this agent").hint(CHOOSE_A_MODEL)),
        ),
    }
}

/// What came of the same call, with any change that a person made to it. Where the tool `may_run`, the result must
/// still hold. Where it may not, and the recording has only a call of it with other arguments, it is the result of that.
pub fn result(
    recording: &[RecordedReply],
    engine: Engine<'_>,
    slot: &Slot,
    wanted: &ToolUse,
    may_run: bool,
) -> Option<(ToolUse, CallEvent)> {
    let (run, turn_id) = (engine.run, engine.run.turn_id(slot));
    let nth = |is_it: &dyn Fn(&ToolUse) -> bool| {
        let made = run.tool_calls_of(run.calls_for(slot)).filter(|(_, tool)| is_it(tool)).count();
        let own = recording.iter().enumerate().filter(|(_, it)| it.turn_id == turn_id && it.agent == slot.agent);
        let mut own: Vec<_> =
            own.filter_map(|(index, it)| Some((index, it, it.tool.as_ref().filter(|tool| is_it(tool))?))).collect();
        own.sort_by_key(|(_, it, _)| it.attempt.abs_diff(slot.attempt));
        own.get(made).copied()
    };
    let exchange = |it: &RecordedReply| CallEvent::recorded(it.reply.clone(), it.error.clone());
    if let Some((index, same, tool)) = nth(&|tool| tool.answers(wanted)) {
        let still_holds =
            || same.reply.answers == tool.fingerprint() && !engine.is_recording_outdated(recording, index, slot, tool);
        return (!may_run || !tool.is_from_a_server() || still_holds()).then(|| (tool.clone(), exchange(same)));
    }
    let (_, other, tool) = nth(&|tool| tool.name == wanted.name)?;
    let stale = ToolUse { status: tool.status, read_only: tool.read_only, ..wanted.clone() };
    (!may_run && tool.is_from_a_server()).then(|| (stale, exchange(other)))
}
