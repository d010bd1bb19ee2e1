//! What a person may do with a tool call, and the events that record it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::tools::{own, tool_call, tool_state};
use super::{Choice, decide};
use crate::base::{Error, Result};
use crate::protocol;
use crate::session::{
    Action, CallId, Event, Handoff, Run, Slot, ToolAction, ToolDecision, ToolState, ToolStatus, ToolUse,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Amendment {
    /// A call that has its result is made again.
    Approve,
    Deny,
    Arguments(String),
    Result(String),
}

/// Where a tool call is on the current branch.
#[derive(Clone, Copy)]
pub enum ToolLocation<'a> {
    /// It has no result: it waits, or was sent and got no answer.
    Open(&'a Slot),
    /// It has its result, and its attempt goes on.
    InAttempt(&'a Slot),
    InHandoff(&'a Handoff),
}

pub fn find_tool(run: &Run, id: CallId) -> Result<(&ToolUse, ToolLocation<'_>)> {
    let logged = run.calls.get(&id).and_then(|call| Some((call, call.tool.as_ref()?)));
    let awaited = run.branch().due.iter().find_map(|due| match (&due.tool, logged) {
        (Some(call), _) if call.id == id => Some((&call.tool, ToolLocation::Open(&due.slot))),
        (None, Some((call, tool))) if due.calls.last() == Some(&id) && call.settled().is_none() => {
            Some((tool, ToolLocation::Open(&due.slot)))
        }
        (_, Some((_, tool))) if due.calls.contains(&id) => Some((tool, ToolLocation::InAttempt(&due.slot))),
        _ => None,
    });
    let made = || Some((logged?.1, ToolLocation::InHandoff(run.history().rfind(|(it, _)| it.calls.contains(&id))?.0)));
    awaited.or_else(made).ok_or_else(|| {
        Error::new(format!("the current branch has no tool call {id}")).hint("`baton show` lists those that it has.")
    })
}

/// The events after which the call is the next thing that its attempt does, and that attempt. The calls before it
/// are kept. Where it is part of a handoff, that is a re-run, and so on a new branch once the handoff is forwarded.
pub fn rewind(run: &Run, id: CallId, by: &str, at: Timestamp) -> Result<(Vec<Event>, Slot)> {
    let before = |calls: &[CallId]| calls.iter().copied().take_while(|&call| call != id).collect::<Vec<_>>();
    let (mut events, slot, calls) = match find_tool(run, id)?.1 {
        ToolLocation::Open(slot) => return Ok((Vec::new(), slot.clone())),
        ToolLocation::InAttempt(slot) => (Vec::new(), slot.clone(), before(run.calls_for(slot))),
        ToolLocation::InHandoff(handoff) => {
            let choice = Choice { handoff: handoff.id, action: Action::Rerun, note: Some(format!("from {id}")) };
            let earlier = run.earlier_calls(&handoff.slot).into_iter().skip_while(|call| !call.asks_for_tools());
            let earlier = earlier.filter(|call| call.asks_for_tools() || call.settled().is_some()).map(|call| call.id);
            let slot = Slot { attempt: 1, replaces: Some(handoff.id), ..handoff.slot.clone() };
            (decide(run, choice, by, at)?, slot, earlier.chain(before(&handoff.calls)).collect())
        }
    };
    let branch =
        events.iter().find_map(|event| if let Event::Select { branch } = event { Some(*branch) } else { None });
    events.push(Event::Rewind { branch: branch.unwrap_or(run.branch().id), slot: slot.clone(), calls });
    Ok((events, slot))
}

/// For the call that `slot` is about to make. Changed arguments wait for an approval, as an edit does.
pub fn amend(run: &Run, slot: Slot, mut tool: ToolUse, amendment: Amendment, decision: Attribution) -> Result<Event> {
    let Attribution { by, at, note } = decision;
    let note = note.filter(|note| !note.trim().is_empty());
    let action = match &amendment {
        Amendment::Approve => ToolAction::Approve,
        Amendment::Deny => ToolAction::Deny,
        Amendment::Arguments(_) => ToolAction::EditArguments,
        Amendment::Result(_) => ToolAction::EditResult,
    };
    tool.decisions.push(ToolDecision { action, by, at: Some(at), note: note.clone() });
    tool.status = if action == ToolAction::Deny { ToolStatus::Denied } else { ToolStatus::Ok };
    Ok(match amendment {
        Amendment::Approve => tool_state(run, slot, tool, ToolState::Approved),
        Amendment::Arguments(arguments) => {
            let arguments = serde_json::Value::from(protocol::parse_arguments(&arguments)?).to_string();
            let old = std::mem::replace(&mut tool.arguments, arguments);
            tool.asked.get_or_insert(old);
            tool_state(run, slot, tool, ToolState::Held("its arguments were edited".into()))
        }
        Amendment::Deny => {
            let why = note.map_or_else(|| ".".into(), |note| format!(": {note}"));
            tool_call(run, slot, tool, own(format!("A person did not allow this call{why}")))
        }
        Amendment::Result(text) => tool_call(run, slot, tool, own(text)),
    })
}

/// Who decided, when and why.
#[derive(Clone)]
pub struct Attribution {
    pub by: String,
    pub at: Timestamp,
    pub note: Option<String>,
}
