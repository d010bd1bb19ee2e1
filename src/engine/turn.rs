//! How far an attempt has got: whether its model is to be asked, a tool called, or its handoff made.

use serde_json::{Value, json};

use super::{Engine, Prompt};
use crate::base::{Error, Result, text};
use crate::expr::Scope;
use crate::handoff::Judgement;
use crate::pipeline::{Agent, Arguments, Kind};
use crate::protocol::{OUTPUT_REJECTED, StopReason};
use crate::session::{Call, HandoffId, Slot, Stop, ToolRequest, ToolStatus, ToolUse, rounds};

/// What must happen for an awaited attempt to arrive. A pause is a request that has not been carried out.
pub enum Request {
    Call(Slot, Prompt),
    Tool(Slot, ToolUse),
    /// A handoff can be made: a reply is logged, or none is needed.
    Judge(Slot),
    Stop(Slot, Stop),
}

pub(super) enum Next<'a> {
    Ask,
    /// With no request, the agent is that one call.
    Tool(Option<&'a ToolRequest>),
    Handoff,
    OverTheLimit,
}

impl<'a> Engine<'a> {
    /// The attempts whose reply is logged, and has not been made a handoff yet.
    pub fn answered(&self) -> impl Iterator<Item = &Slot> {
        let awaited = self.run.branch().due.iter();
        awaited.filter(|due| !due.calls.is_empty() && self.has_reply(&due.slot)).map(|due| &due.slot)
    }

    pub fn has_reply(&self, slot: &Slot) -> bool {
        let next = self.pipeline.agent(&slot.agent).map(|agent| self.next(agent, slot));
        matches!(next, Ok(Next::Handoff | Next::OverTheLimit))
    }

    /// For an attempt that is [ready](Self::ready).
    pub fn request(&self, slot: Slot) -> Request {
        if self.has_reply(&slot) {
            return Request::Judge(slot);
        } else if let Some(stop) = self.limit_reached(&slot) {
            return Request::Stop(slot, stop);
        }
        let slot = self.preparation(&slot).unwrap_or(slot);
        let request = self.pipeline.agent(&slot.agent).and_then(|agent| match self.next(agent, &slot) {
            _ if !agent.makes_calls() => Ok(Request::Judge(slot.clone())),
            Next::Tool(request) => Ok(Request::Tool(slot.clone(), self.wanted_tool(agent, &slot, request)?)),
            _ => Ok(Request::Call(slot.clone(), self.prompt(&slot)?)),
        });
        request.unwrap_or_else(|error| Request::Stop(slot, Stop { rule: "template".into(), error }))
    }

    pub(super) fn next(&self, agent: &Agent, slot: &Slot) -> Next<'a> {
        let calls = || self.run.calls_so_far(slot);
        match (&agent.kind, self.run.last_answer(slot)) {
            (Kind::Tool(_), _) if calls().any(|call| call.settled().is_some()) => Next::Handoff,
            (Kind::Tool(_), _) => Next::Tool(None),
            (_, None) => Next::Ask,
            (_, Some(last)) if !last.asks_for_tools() => Next::Handoff,
            (_, Some(last)) => {
                let settled = rounds(calls()).pop().map_or(0, |round| round.results.len());
                let most = agent.tools.most_calls + usize::from(agent.tools.receipt.is_some());
                match last.reply.tool_calls.get(settled) {
                    None => Next::Ask,
                    Some(_) if self.tool_calls(slot, None).len() >= most => Next::OverTheLimit,
                    request => Next::Tool(request),
                }
            }
        }
    }

    /// The settled tool calls of a turn, through its retries, up to an awaited attempt or the handoff `id`.
    pub(super) fn tool_calls(&self, slot: &Slot, id: Option<HandoffId>) -> Vec<(&'a Call, &'a ToolUse)> {
        let made = id.and_then(|id| self.run.handoffs.get(&id)).filter(|made| made.slot == *slot);
        let own = self.run.calls_of(made.map_or_else(|| self.run.calls_for(slot), |made| &made.calls));
        self.run.earlier_calls(slot).into_iter().chain(own).filter_map(|call| Some((call, call.settled()?))).collect()
    }

    /// The tool call that comes next. One that waits, or got no answer, is taken up as it was left.
    pub(super) fn wanted_tool(&self, agent: &Agent, slot: &Slot, request: Option<&ToolRequest>) -> Result<ToolUse> {
        let due = self.run.branch().due_for(slot);
        let unanswered = || self.run.last_try(due?).filter(|call| call.settled().is_none())?.tool.as_ref();
        if let Some(tool) = due.and_then(|due| Some(&due.tool.as_ref()?.tool)).or_else(unanswered) {
            return Ok(tool.clone());
        }
        let (name, arguments) = match (request, &agent.kind, agent.tools.listed.first()) {
            (Some(ToolRequest { name, arguments, .. }), ..) => {
                let listed = agent.tools.listed.iter().find(|tool| tool.alias == *name);
                (listed.map_or(name, |tool| &tool.name), arguments.to_string())
            }
            (None, Kind::Tool(arguments), Some(tool)) => {
                let arguments = evaluate(arguments, &self.prompt_scope(agent, slot)).map_err(|why| {
                    Error::new(format!("the arguments of {} cannot be worked out: {why}", agent.name))
                        .hint("Edit the payload that it receives, or correct `arguments` and reload.")
                })?;
                (&tool.name, arguments.to_string())
            }
            _ => return Err(Error::new(format!("{} has no tool", agent.name))),
        };
        Ok(ToolUse { name: name.clone(), arguments, ..ToolUse::default() })
    }

    /// The judgement of an attempt's last call.
    pub(super) fn read(&self, agent: &Agent, slot: &Slot, last: &Call, scope: &Scope) -> Judgement {
        let (contract, excerpt) = (&agent.contract, || text::excerpt(&last.reply.text, 400));
        match (last.error(), last.tool.as_ref().map(|tool| tool.status)) {
            (Some(error), _) => contract.unreadable(format!("the call failed: {}", error.message)),
            _ if matches!(self.next(agent, slot), Next::OverTheLimit) => contract.unreadable(format!(
                "there is no answer: the limit of {} a turn is reached, and the reply asks for another",
                text::count(agent.tools.most_calls, "tool call")
            )),
            _ if last.reply.stop_reason.as_deref() == Some(StopReason::OutputRejected.word()) => {
                let why = last.notes.iter().rfind(|note| note.starts_with(OUTPUT_REJECTED));
                contract.unreadable(why.map_or(OUTPUT_REJECTED, String::as_str).into())
            }
            (None, None | Some(ToolStatus::Ok)) => contract.judge_reply(&last.reply.text, scope),
            (None, Some(ToolStatus::Error)) => {
                contract.unreadable(format!("the tool reported an error: {}", excerpt()))
            }
            (None, Some(_)) => contract.unreadable(excerpt()),
        }
    }

    /// What checks and routes see as `tools`.
    pub(super) fn tools_seen(&self, slot: &Slot, id: HandoffId) -> Value {
        let entry = |(call, tool): (&Call, &ToolUse)| {
            let mut entry = json!({"name": tool.name, "status": tool.status, "result": call.reply.text});
            entry["arguments"] = tool.arguments_value();
            entry
        };
        self.tool_calls(slot, Some(id)).into_iter().map(entry).collect()
    }
}

fn evaluate(arguments: &Arguments, scope: &Scope) -> Result<Value, String> {
    match arguments {
        Arguments::Whole(expression) => expression.value(scope),
        Arguments::Each(fields) => fields.iter().map(|(name, it)| Ok((name, it.value(scope)?))).collect(),
    }
}
