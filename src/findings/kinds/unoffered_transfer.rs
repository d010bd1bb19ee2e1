//! A reply calls a handoff tool that its request does not offer.

use crate::capture::is_a_handoff_tool;
use crate::findings::finding::Level;
use crate::findings::history::is_an_error;
use crate::findings::kind::{Found, Kind};
use crate::findings::turn::At;
use crate::session::ToolRequest;

pub const KIND: Kind = Kind::in_reply(
    "unoffered-transfer",
    "Offer that handoff, or take earlier transfers out of the history: a model copies the calls that it sees.",
    find,
)
.unless(&["cut-off"])
.by_itself();

fn find(turn: At<'_>) -> Option<Found> {
    let reply = turn.reply().filter(|_| !turn.outline().has_stored_prompt())?;
    // A pipeline's fixture and some traces do not list the tools, but they have the refusal.
    let is_refused =
        |call: &ToolRequest| turn.later(1).any(|next| next.result_of(call).is_some_and(|(_, it)| is_an_error(it)));
    let is_offered = |call: &ToolRequest| {
        if turn.knows_its_tools { turn.tools().contains(&call.name) } else { !is_refused(call) }
    };
    if let Some(call) = reply.calls.iter().find(|call| is_a_handoff_tool(&call.name) && !is_offered(call)) {
        let summary = format!("{} calls {}, which its request does not offer.", turn.agent, call.name);
        return Some(Found::new(Level::Fault, summary, [turn.call(call), turn.offered_tools()]));
    }
    let (call, _) = reply
        .handovers
        .iter()
        .find(|(_, it)| it.argument.is_some() && it.receiver == turn.agent && !it.sender_goes_on)?;
    Some(Found::new(Level::Hint, format!("{} transfers to itself.", turn.agent), [turn.call(call), turn.message(0)]))
}
