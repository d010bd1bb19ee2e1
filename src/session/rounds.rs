//! The calls of an attempt as a conversation: each reply that asked for tools, with their results.

use std::collections::HashSet;

use super::{
    Action, Call, CallEvent, CallId, CallOutcome, Due, Event, Handoff, Message, PendingTool, Purpose, ReplySource,
    Role, Run, Slot, State, ToolRequest, ToolResult, ToolState, ToolStatus, ToolUse,
};
use crate::handoff::Outcome;

const NOT_RUN: &str = "Not run, because the limit on tool calls is reached.";

pub struct Round<'a> {
    pub asking: &'a Call,
    /// In the order of its requests, as far as they are settled.
    pub results: Vec<&'a Call>,
}

impl CallEvent {
    /// The tool call, if this is one that has its result.
    pub fn settled(&self) -> Option<&ToolUse> {
        self.tool.as_ref().filter(|_| self.outcome == CallOutcome::Done)
    }

    /// How a tool call went.
    pub fn tool_word(&self) -> &'static str {
        match (&self.outcome, self.settled()) {
            (_, Some(tool)) => tool.status.word(),
            (CallOutcome::Cancelled, _) => "cancelled",
            _ => "failed",
        }
    }

    /// The sign of how it went, as a check would have it.
    pub fn tool_outcome(&self) -> Outcome {
        match self.settled().map(|tool| tool.status) {
            Some(ToolStatus::Ok) => Outcome::Pass,
            Some(ToolStatus::Error | ToolStatus::Refused | ToolStatus::Denied) => Outcome::Warn,
            Some(ToolStatus::Violation) | None => Outcome::Fail,
        }
    }

    /// Where its result is from, unless the tool was run for it.
    pub fn tool_source(&self) -> Option<String> {
        let tool = self.settled()?;
        match (self.reuses, self.reply.source) {
            _ if tool.is_typed() => Some("typed by hand".into()),
            (_, source) if self.stale => Some(format!("stale: {} for other arguments", source.word())),
            (Some(earlier), _) => Some(format!("reused from {earlier}")),
            (None, ReplySource::Live | ReplySource::Own) => None,
            (None, source) => Some(source.word().into()),
        }
    }

    /// Whether it is an agent's whole reply.
    pub fn is_answer(&self) -> bool {
        self.purpose == Purpose::Answer && self.outcome == CallOutcome::Done
    }

    pub fn asks_for_tools(&self) -> bool {
        self.is_answer() && !self.reply.tool_calls.is_empty()
    }
}

pub fn rounds<'a>(calls: impl IntoIterator<Item = &'a Call>) -> Vec<Round<'a>> {
    let mut rounds: Vec<Round<'a>> = Vec::new();
    for call in calls {
        match rounds.last_mut() {
            _ if call.asks_for_tools() => rounds.push(Round { asking: call, results: Vec::new() }),
            Some(round) if call.settled().is_some() => round.results.push(call),
            _ => {}
        }
    }
    rounds
}

/// Adds the rounds to a prompt. The model sees the arguments that a tool really got, and each request has a result
/// and an id of its own, as servers demand.
pub fn add_rounds(messages: &mut Vec<Message>, rounds: &[Round<'_>]) {
    let mut ids: HashSet<String> = messages.iter().flat_map(|it| &it.tool_calls).map(|it| it.id.clone()).collect();
    for Round { asking, results } in rounds {
        let (mut tool_calls, mut answers) = (Vec::new(), Vec::new());
        for (index, request) in asking.reply.tool_calls.iter().enumerate() {
            let is_usable = !request.id.is_empty() && !ids.contains(&request.id);
            let id = if is_usable { request.id.clone() } else { format!("baton_{}", ids.len()) };
            ids.insert(id.clone());
            let (result, tool) = (results.get(index), results.get(index).and_then(|call| call.tool.as_ref()));
            let arguments = tool.map_or_else(|| request.arguments.clone(), |tool| tool.arguments.as_str().into());
            tool_calls.push(ToolRequest { id: id.clone(), name: request.name.clone(), arguments });
            answers.push(Message {
                result: Some(ToolResult { id, is_error: tool.is_none_or(|tool| tool.status != ToolStatus::Ok) }),
                ..Message::added(Role::Tool, result.map_or_else(|| NOT_RUN.into(), |call| call.reply.text.clone()))
            });
        }
        let assistant = Message::added(Role::Assistant, asking.reply.text.clone());
        messages.push(Message { tool_calls, carried: asking.reply.carried.clone(), ..assistant });
        messages.extend(answers);
    }
}

impl Run {
    /// The holds that are due where no process is writing the session: a call that was started will get no result.
    pub fn interruptions(&self) -> Vec<Event> {
        let hold = |due: &Due| {
            let started = due.tool.clone().filter(|call| call.state == ToolState::Started)?;
            let call = Box::new(PendingTool { state: ToolState::Held(PendingTool::INTERRUPTED.into()), ..started });
            Some(Event::Tool { branch: self.branch().id, slot: due.slot.clone(), call })
        };
        self.branch().due.iter().filter_map(hold).collect()
    }

    /// The calls that have been made so far for an awaited attempt.
    pub fn calls_for(&self, slot: &Slot) -> &[CallId] {
        self.branch().due_for(slot).map_or(&[], |due| &due.calls)
    }

    pub fn calls_so_far(&self, slot: &Slot) -> impl DoubleEndedIterator<Item = &Call> + use<'_> {
        self.calls_of(self.calls_for(slot))
    }

    /// The latest whole reply of the model in an awaited attempt.
    pub fn last_answer(&self, slot: &Slot) -> Option<&Call> {
        self.calls_so_far(slot).rfind(|call| call.is_answer())
    }

    /// The calls of the attempts that this one follows up on the current branch, oldest first. A re-run follows up none.
    pub fn earlier_calls(&self, slot: &Slot) -> Vec<&Call> {
        let followed = |slot: &Slot| {
            let (old, standing) = self.find(slot.replaces?)?;
            standing.asked_again().is_none_or(|it| it.action != Action::Rerun).then_some(old)
        };
        let mut attempts: Vec<&Handoff> = std::iter::successors(followed(slot), |old| followed(&old.slot)).collect();
        attempts.retain(|old| self.branch().standing(old.id).is_none_or(|it| it.state != State::Rejudged));
        attempts.into_iter().rev().flat_map(|old| self.calls_of(&old.calls)).collect()
    }

    /// The calls with these arguments that this turn has sent to the tool, in any attempt and on any branch.
    pub fn runs_of<'a>(
        &'a self,
        slot: &Slot,
        tool: &'a ToolUse,
    ) -> impl Iterator<Item = (&'a Call, &'a ToolUse)> + use<'a> {
        let ids = self.tool_runs.get(&self.turn_id(slot)).map_or(&[][..], Vec::as_slice);
        self.tool_calls_of(ids).filter(|(_, other)| other.is_like(tool))
    }

    /// Every call that went to a tool server, on whichever branch, in the order in which they ended.
    pub fn sent_to_tools(&self) -> impl DoubleEndedIterator<Item = (&Call, &ToolUse)> {
        self.tool_calls_of(&self.tool_order)
    }

    /// The calls that were sent and have no result, on whichever branch.
    pub fn tools_in_doubt(&self) -> impl Iterator<Item = (&Slot, &ToolUse)> {
        let awaited = self.branches().iter().flat_map(|branch| &branch.due);
        awaited.filter_map(|due| Some((&due.slot, &due.tool.as_ref().filter(|call| call.is_in_doubt())?.tool)))
    }

    pub fn tool_calls_of<'a>(&'a self, ids: &'a [CallId]) -> impl DoubleEndedIterator<Item = (&'a Call, &'a ToolUse)> {
        self.calls_of(ids).filter_map(|call| Some((call, call.tool.as_ref()?)))
    }
}
