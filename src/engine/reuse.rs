//! When the result of an earlier tool call may stand in for making it again: only while no different write has
//! reached its server since.

use super::Engine;
use super::tools::pending;
use crate::pipeline::{Agent, Kind};
use crate::session::{Call, CallId, RecordedReply, ReplySource, Slot, ToolStatus, ToolUse};

impl<'a> Engine<'a> {
    /// The result that this turn has had for the same call already, in another attempt or on another branch. Each
    /// serves an attempt once, so that an agent which polls gets news.
    pub fn earlier_result<'t>(&self, agent: &Agent, slot: &Slot, wanted: &'t ToolUse) -> Option<&'t Call>
    where
        'a: 't,
    {
        let is_retry = slot.attempt > 1;
        if pending(self.run, slot).is_some() || is_retry && matches!(agent.kind, Kind::Tool(_)) {
            return None;
        }
        let used: Vec<CallId> = self.run.calls_so_far(slot).map(|it| it.reuses.unwrap_or(it.id)).collect();
        let is_outdated = |earlier: &Call| {
            let mut since = self.run.sent_to_tools().rev().take_while(|(call, _)| call.id != earlier.id);
            since.any(|(call, tool)| self.outdates(&call.slot.agent, tool, wanted)) || self.may_be_changing(wanted)
        };
        let usable = self.run.runs_of(slot, wanted).find(|(call, tool)| {
            let may_work_now = is_retry && tool.status == ToolStatus::Error;
            call.settled().is_some() && !used.contains(&call.id) && !may_work_now && !is_outdated(call)
        });
        usable.map(|(call, _)| call)
    }

    /// Whether the result at `index` of a recording is too old for a replay that may run tools. `wanted` is its call.
    pub fn is_recording_outdated(
        &self,
        recording: &[RecordedReply],
        index: usize,
        slot: &Slot,
        wanted: &ToolUse,
    ) -> bool {
        let is_live = |call: &Call| matches!(call.reply.source, ReplySource::Live | ReplySource::Cached);
        let mut in_this_run = self.run.sent_to_tools().filter(|(call, _)| is_live(call));
        // A recorded reply is followed by the writes that followed it then. A new one need not be.
        let is_asked_anew = match self.run.last_answer(slot) {
            Some(asking) => is_live(asking),
            None => self.run.calls.values().any(|call| is_live(call)),
        };
        let outdated_it_then = |later: &RecordedReply| {
            later.tool.as_ref().is_some_and(|tool| tool.is_from_a_server() && self.outdates(&later.agent, tool, wanted))
        };
        let is_overwritten = recording.get(index).is_some_and(|recorded| recorded.is_overwritten);
        in_this_run.any(|(call, tool)| self.outdates(&call.slot.agent, tool, wanted))
            || is_asked_anew && (is_overwritten || recording.iter().skip(index + 1).any(outdated_it_then))
    }

    /// Whether a write is under way, or was when Baton stopped.
    fn may_be_changing(&self, wanted: &ToolUse) -> bool {
        self.run.tools_in_doubt().any(|(slot, tool)| self.outdates(&slot.agent, tool, wanted))
    }

    /// Whether `agent`'s call `later` is a write to the server of `earlier`, and not that same call.
    fn outdates(&self, agent: &str, later: &ToolUse, earlier: &ToolUse) -> bool {
        let listed = self.pipeline.agent(agent).ok().and_then(|agent| agent.tools.named(&later.name));
        let is_read_only = listed.and_then(|listed| listed.read_only).unwrap_or(later.read_only);
        !is_read_only && later.server() == earlier.server() && !later.is_like(earlier)
    }
}
