//! What stands between an agent's request for a tool and the call: Baton's own answers, and holds.

use super::Engine;
use crate::base::text;
use crate::pipeline::{Agent, Receipt};
use crate::protocol;
use crate::session::{
    CallEvent, CallId, Event, PendingTool, Purpose, Reply, ReplySource, Run, Slot, ToolState, ToolStatus, ToolUse,
};

/// For a result that no server gave.
pub(super) fn own(text: String) -> CallEvent {
    CallEvent::recorded(Reply { source: ReplySource::Own, text: text.into(), ..Reply::default() }, None)
}

pub(super) fn pending<'a>(run: &'a Run, slot: &Slot) -> Option<&'a PendingTool> {
    run.branch().due_for(slot)?.tool.as_ref()
}

fn id_for(run: &Run, slot: &Slot) -> CallId {
    pending(run, slot).map_or_else(|| run.next_call_id(), |call| call.id)
}

/// The event that logs how a tool call ended.
pub fn tool_call(run: &Run, slot: Slot, tool: ToolUse, exchange: CallEvent) -> Event {
    let (id, stale) = (id_for(run, &slot), tool.is_from_a_server() && exchange.reply.answers != tool.fingerprint());
    let call = run.new_call(slot, &[], exchange);
    Event::Call(Box::new(CallEvent { id, purpose: Purpose::Tool, stale, tool: Some(tool), ..call }))
}

pub fn tool_state(run: &Run, slot: Slot, tool: ToolUse, state: ToolState) -> Event {
    Event::Tool { branch: run.branch().id, call: Box::new(PendingTool { id: id_for(run, &slot), tool, state }), slot }
}

impl Engine<'_> {
    /// The result of a call that goes to no server: a refusal, or a receipt.
    pub fn own_result(&self, agent: &Agent, slot: &Slot, tool: &ToolUse) -> Option<Event> {
        let refused = |status, why: String| (status, format!("Refused: {why}."));
        let violation = |why: String| (ToolStatus::Violation, format!("Violation: {why}."));
        let (name, receipt) = (text::excerpt(&tool.name, 80), agent.tools.receipt);
        let (status, text) = match (agent.tools.named(&tool.name), protocol::parse_arguments(&tool.arguments)) {
            (None, Ok(arguments)) if let Some(receipt) = receipt.filter(|_| tool.name == Receipt::TOOL) => {
                self.acknowledge(agent, receipt, slot, &arguments)
            }
            (None, _) if receipt.is_none() || tool.name != Receipt::TOOL => {
                violation(format!("`{name}` is not one of the tools of {}", agent.name))
            }
            (_, Err(error)) => refused(ToolStatus::Refused, error.message),
            (listed, Ok(_)) => match receipt.map(|_| self.receipt_of(slot, None).map(|(_, it)| it.status)) {
                Some(None) => violation(format!("{} must be called before {name}", Receipt::TOOL)),
                Some(Some(status)) if status != ToolStatus::Ok => {
                    refused(ToolStatus::Refused, "the handoff did not arrive whole, so no tool may act on it".into())
                }
                _ => violation(self.violation(agent, slot, listed?, tool)?),
            },
        };
        Some(tool_call(self.run, slot.clone(), ToolUse { status, ..tool.clone() }, own(text)))
    }

    /// Why a person must see the call before it is made. `approve` is whether the pipeline or the config asks for that.
    pub fn reason_to_hold(&self, agent: &Agent, slot: &Slot, tool: &ToolUse, approve: bool) -> Option<String> {
        if pending(self.run, slot).is_some_and(|call| call.state == ToolState::Approved) {
            return None;
        }
        let is_same_turn = |other: &Slot| self.run.turn_id(other) == self.run.turn_id(slot);
        let crashed = self.run.tools_in_doubt().any(|(other, sent)| sent.is_like(tool) && is_same_turn(other));
        match self.run.runs_of(slot, tool).last().filter(|(call, _)| call.settled().is_none()) {
            _ if crashed => Some(PendingTool::INTERRUPTED.into()),
            Some((call, _)) => {
                Some(format!("{} was the same call and got no answer, so it may have taken effect", call.id))
            }
            None => self.doubt(agent, slot, tool).or_else(|| approve.then(|| "this tool needs approval".into())),
        }
    }
}
